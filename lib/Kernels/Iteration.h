#ifndef TENON_KERNELS_ITERATION_H
#define TENON_KERNELS_ITERATION_H

#include "Builder/Control.h"
#include "Kernels/Stage.h"

namespace tenon::tuned {

/// Runs over `[begin, end)` of a loop of length `whole`, in bundles of `count`
/// vectors of `lanes`, or points for 0 lanes. `begin` and `end` are multiples
/// of a bundle, or `whole`. What is left comes in smaller bundles, then under a
/// mask.
Values forBundles(Scalar begin, Scalar end, const Dim &whole, int64_t lanes,
                  int64_t count, Values carried,
                  llvm::function_ref<Values(Scalar first, int64_t count,
                                            mlir::Value mask, Values)>
                      body);

/// Of indices that are not negative, which is quicker.
Scalar divide(Scalar a, Scalar b);
/// Takes an index apart by mixed radices, the most significant first.
llvm::SmallVector<Scalar> digitsOf(Scalar number,
                                   llvm::ArrayRef<Scalar> radices);
/// Takes a flat position apart into the counters of `loops`, outermost first.
llvm::SmallVector<Scalar> delinearise(Scalar position, const Stage &stage,
                                      llvm::ArrayRef<int> loops);

/// The length of the block of a loop that begins at `start`.
Dim blockLength(const Dim &whole, Scalar start, int64_t block);

} // namespace tenon::tuned

#endif // TENON_KERNELS_ITERATION_H
