#ifndef TENON_RUNTIME_THREADPOOL_H
#define TENON_RUNTIME_THREADPOOL_H

#include "tenon/abi.h"

namespace tenon::runtime {

inline constexpr int kMaxThreads = 256;

/// TENON_NUM_THREADS, else the cores that affinity and the cgroup allow.
int defaultThreads();

/// TenonPool::run. While the pool works for one caller, others run alone.
void runOnPool(TenonTask task, void *argument, int64_t count, int64_t grain,
               int32_t threads);

} // namespace tenon::runtime

#endif // TENON_RUNTIME_THREADPOOL_H
