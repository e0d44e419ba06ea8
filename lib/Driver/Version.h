#ifndef TENON_DRIVER_VERSION_H
#define TENON_DRIVER_VERSION_H

#include <string>

namespace tenon {

const char *version();
/// Bytes that differ between any two builds of the running program.
std::string buildIdentity();

} // namespace tenon

#endif // TENON_DRIVER_VERSION_H
