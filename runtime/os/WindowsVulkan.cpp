#include "runtime/System.h"

extern "C" {
__attribute__((dllimport)) void *LoadLibraryA(const char *);
__attribute__((dllimport)) void *GetProcAddress(void *, const char *);
char *getenv(const char *);
}

namespace tenon::runtime::os {

void *findVulkan() {
  void *loader = LoadLibraryA("vulkan-1.dll");
  return loader ? GetProcAddress(loader, "vkGetInstanceProcAddr") : nullptr;
}

const char *environmentVariable(const char *name) { return getenv(name); }

} // namespace tenon::runtime::os
