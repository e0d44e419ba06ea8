#ifndef TENON_SUPPORT_ERROR_H
#define TENON_SUPPORT_ERROR_H

#include <sstream>
#include <stdexcept>
#include <string>

namespace tenon {

/// Bad input or a failed run. The thrower gives the cause; whoever knows the
/// place adds it.
class Error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

template <typename... Parts> std::string concatenate(const Parts &...parts) {
  std::ostringstream text;
  ((text << parts), ...);
  return text.str();
}

template <typename... Parts> [[noreturn]] void fail(const Parts &...parts) {
  throw Error(concatenate(parts...));
}

} // namespace tenon

#endif // TENON_SUPPORT_ERROR_H
