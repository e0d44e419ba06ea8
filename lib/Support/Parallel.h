#ifndef TENON_SUPPORT_PARALLEL_H
#define TENON_SUPPORT_PARALLEL_H

#include <cstdint>
#include <functional>

namespace tenon {

/// Runs `work` for each index below `count`, on all cores. Throws what the
/// lowest index that failed threw.
void forEachInParallel(int64_t count, const std::function<void(int64_t)> &work);

} // namespace tenon

#endif // TENON_SUPPORT_PARALLEL_H
