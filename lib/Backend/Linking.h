#ifndef TENON_BACKEND_LINKING_H
#define TENON_BACKEND_LINKING_H

#include "Backend/Weights.h"

namespace tenon {

/// Writes the library whole or not at all, and `path`.weights if it needs one.
void link(const std::vector<std::string> &objects, const Weights &weights,
          Architecture architecture, const std::string &path);

} // namespace tenon

#endif // TENON_BACKEND_LINKING_H
