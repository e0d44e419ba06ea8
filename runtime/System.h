// All that the runtime asks of an operating system, beyond Libc.h. Each system
// has a file in runtime/os, and defines the parts that its capabilities name.

#ifndef TENON_RUNTIME_SYSTEM_H
#define TENON_RUNTIME_SYSTEM_H

#include "runtime/Atomic.h"

#include <stddef.h>

namespace tenon::runtime {

/// The room for a failed call's message.
inline constexpr size_t kMessageBytes = kHasHeap ? 1024 : 160;

namespace os {

/// Since any fixed moment.
int64_t nanoseconds();
/// Several times cheaper to read, but it may tick only every few milliseconds.
int64_t coarseNanoseconds();
/// Gives false where the system has no random numbers.
bool drawRandom(uint64_t &bits);
/// This thread's own `kMessageBytes`, at first zeros; null if there is no room.
char *threadMessage();
/// Runs `handler` when the library is unloaded. At the process's exit other
/// threads may still be in calls.
void atUnload(void (*handler)(bool mayBeExit));

/// Never 0, and different in each child of a fork.
uint32_t processGeneration();
/// A fork waits while these enclose a change, where the system allows that.
void deferForks();
void allowForks();

// Standard output, which all systems with a heap have.

void print(const char *text);
/// As printf's %f if `isFixed`, or else its %g.
void print(double number, bool isFixed);
/// Gives false if something could not be written.
bool flushOutput();

// With kHasThreads.

using Thread = uintptr_t;
/// The host's signal handlers do not run on it, but for those of faults.
bool startThread(Thread &thread, void *(*body)(void *), void *argument);
void joinThread(Thread thread);
/// Keeps them on the cores that the process may use now.
void placeThreads(const Thread *threads, int count, bool areNew);
void yield();
/// May also return for no reason.
void sleepWhile(Atomic<int> &word, int value);
void wakeAll(Atomic<int> &word);
/// The cores that the process may run on; 0 if that is unknown.
int allowedCores();
/// How many cores' time it may take; 0 if there is no limit. Slow.
int coreQuota();

// On Linux and Windows, for a GPU.

/// `vkGetInstanceProcAddr` of the system's Vulkan loader, which stays loaded;
/// null where there is none.
void *findVulkan();
/// Null where the environment has no such variable.
const char *environmentVariable(const char *name);

// With kManagesPages.

/// Memory that `free` takes; null where it cannot be had.
void *allocateAligned(size_t bytes, size_t alignment);
/// Zeros that cost nothing until they are written; or null.
char *mapPages(size_t bytes);
void unmapPages(void *pages, size_t bytes);
/// Any access to them then faults.
bool forbidPages(void *pages, size_t bytes);
enum class Advice { HugePages, NoHugePages, NotNeeded };
void advise(void *pages, size_t bytes, Advice advice);
/// For tests: whether each buffer should lie between forbidden pages.
bool wantsGuardPages();

// Where the C library has no malloc, for os/Heap.cpp.

/// Gives `bytes` or more for good, and says how many; or null.
char *moreMemory(size_t &bytes);

} // namespace os
} // namespace tenon::runtime

#endif // TENON_RUNTIME_SYSTEM_H
