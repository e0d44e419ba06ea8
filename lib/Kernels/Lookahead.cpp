#include "Kernels/Lookahead.h"

#include "Builder/Control.h"
#include "Target/CostModel.h"

using namespace mlir;

namespace tenon::tuned {

Lookahead::Lookahead(const Group &group, ArrayRef<Stage> blocks,
                     const Dim &tiles, const Surroundings &around) {
  for (const Group::Stream &stream : group.prefetched) {
    const Stage &block = blocks[stream.member];
    const Access &access = accessOf(block, stream);
    // What is new to the next block starts where this one ends.
    Run run{
        around.memoryOf(access.buffer),
        access.address().offset + spanOf(block, access), group.strideOf(stream),
        cost::kCacheLine / elementBytes(access.buffer->element), stream.lines};
    if (!run.lines)
      run.share = (ceilDiv(run.length, tiles * run.line) * run.line).scalar();
    runs.push_back(run);
  }
  tilesDone = Variable(indexConstant(0));
}

void Lookahead::advance() const {
  Scalar count = tilesDone.get();
  tilesDone.set(count + 1);
  for (const Run &run : runs) {
    // Vector loops would wait even for L2, which a product's tiles do not.
    for (int64_t line : llvm::seq(run.lines))
      prefetch(run.memory,
               run.start.scalar() + (count * run.lines + line) * run.line,
               CacheLevel::First);
    if (!run.lines)
      shortLoop(count * run.share,
                min((count + 1) * run.share, run.length.scalar()), run.line,
                [&](Scalar offset) {
                  prefetch(run.memory, run.start.scalar() + offset);
                });
  }
}

} // namespace tenon::tuned
