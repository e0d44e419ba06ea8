#ifndef TENON_KERNELS_ITERATION_H
#define TENON_KERNELS_ITERATION_H

#include "Builder/Control.h"
#include "Graph/IR/Stage.h"

namespace tenon::tuned {

/// Runs over `[begin, end)` of a loop of length `whole`, `count` vectors of
/// `lanes` at a time; with 0 lanes, `count` single steps. `begin` and `end` are
/// multiples of that, or `whole`. At the loop's end `body` gets fewer vectors,
/// and last a partial one with a mask. With `overlapsTail` that one starts
/// earlier instead, if the loop has a whole vector.
Values forVectors(Scalar begin, Scalar end, const Dim &whole, int64_t lanes,
                  int64_t count, Values carried,
                  llvm::function_ref<Values(Scalar first, int64_t count,
                                            mlir::Value mask, Values)>
                      body,
                  bool overlapsTail = false);

/// Divides indices that are not negative, which is quicker than `/`.
Scalar divide(Scalar a, Scalar b);
/// Takes an index apart by mixed radices, the most significant first.
llvm::SmallVector<Scalar> digitsOf(Scalar number,
                                   llvm::ArrayRef<Scalar> radices);
/// Takes a flat position apart into the counters of `loops`, outermost first.
template <typename A>
llvm::SmallVector<Scalar> delinearise(Scalar position, const Nest<A> &stage,
                                      llvm::ArrayRef<int> loops) {
  return digitsOf(position, llvm::map_to_vector(loops, [&](int loop) {
                    return stage.extent(loop).scalar();
                  }));
}

/// The length of the block of at most `steps` that begins at `start`. The
/// schedule planned for it as `AnyBlock::length`.
Dim blockLength(const Dim &whole, Scalar start, const Dim &steps);

/// Lets a loop run for at most `steps` from `start`.
void narrow(FlatStage &stage, int loop, Scalar start, int64_t steps);

/// The number of threads in the call.
Dim workerCount();

} // namespace tenon::tuned

#endif // TENON_KERNELS_ITERATION_H
