// Apart from Linux.cpp, so that only a library for a GPU needs libdl.

#include "runtime/os/Linux.h"

extern "C" {
void *dlopen(const char *, int);
void *dlsym(void *, const char *);
}

namespace tenon::runtime::os {

void *findVulkan() {
  // A fully static program has no symbols to look up. glibc would let it open
  // the loader, which then crashes on a second copy of the C library.
  if (!dlsym(nullptr, "malloc"))
    return nullptr;
  constexpr int kBindNow = 2;
  void *loader = dlopen("libvulkan.so.1", kBindNow);
  return loader ? dlsym(loader, "vkGetInstanceProcAddr") : nullptr;
}

const char *environmentVariable(const char *name) { return getenv(name); }

} // namespace tenon::runtime::os
