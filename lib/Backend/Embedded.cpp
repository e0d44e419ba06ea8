#include "Backend/Embedded.h"

namespace tenon {
namespace {

// clang-format off
const unsigned char kX86Runtime[] = {
#embed <x86_64/runtime.a>
};
const unsigned char kX86Libc[] = {
#embed <x86_64/libc.so>
};
const unsigned char kX86Libm[] = {
#embed <x86_64/libm.so>
};
const unsigned char kArmRuntime[] = {
#embed <aarch64/runtime.a>
};
const unsigned char kArmLibc[] = {
#embed <aarch64/libc.so>
};
const unsigned char kArmLibm[] = {
#embed <aarch64/libm.so>
};
const unsigned char kTableHeader[] = {
#embed <tenon/abi.h>
};
// clang-format on

template <size_t kSize>
std::string_view view(const unsigned char (&bytes)[kSize]) {
  return {reinterpret_cast<const char *>(bytes), kSize};
}

} // namespace

EmbeddedFiles embeddedFiles(Architecture architecture) {
  if (architecture == Architecture::X86_64)
    return {view(kX86Runtime), view(kX86Libc), view(kX86Libm)};
  return {view(kArmRuntime), view(kArmLibc), view(kArmLibm)};
}

std::string_view embeddedTableHeader() { return view(kTableHeader); }

} // namespace tenon
