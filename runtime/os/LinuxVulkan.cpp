// Apart from Linux.cpp, so that only a library for a GPU needs libdl.

#include "runtime/os/Linux.h"

extern "C" {
void *dlopen(const char *, int);
void *dlsym(void *, const char *);
}

namespace tenon::runtime::os {

void *findVulkan() {
  constexpr int kBindNow = 2;
  void *loader = dlopen("libvulkan.so.1", kBindNow);
  return loader ? dlsym(loader, "vkGetInstanceProcAddr") : nullptr;
}

const char *environmentVariable(const char *name) { return getenv(name); }

} // namespace tenon::runtime::os
