#ifndef TENON_BACKEND_HEADER_H
#define TENON_BACKEND_HEADER_H

#include "Backend/Interface.h"

namespace tenon {

/// The library's header, for C99 and C++.
std::string writeHeader(const Interface &interface);

} // namespace tenon

#endif // TENON_BACKEND_HEADER_H
