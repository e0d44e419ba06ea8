#ifndef TENON_GRAPH_TRANSFORMS_TOOMCOOK_H
#define TENON_GRAPH_TRANSFORMS_TOOMCOOK_H

#include "Graph/IR/Formula.h"

namespace tenon::tuned {

using Formulas = llvm::SmallVector<Formula, 8>;

/// The transforms of F(m, r), which gives `m` results of a filter with `r` taps
/// by `m + r - 1` multiplications, one at each point. The points are the first
/// of 0, 1, -1, 2, -2, 1/2 and -1/2, and infinity.
class ToomCook {
public:
  static constexpr int64_t kMostPoints = 8;

  ToomCook(int64_t results, int64_t taps);

  /// From as many neighbouring inputs as there are points.
  Formulas transformInput(const Formulas &inputs) const;
  /// The share of a tap in the weight at a point.
  double share(int64_t point, int64_t tap) const;
  /// From the product at each point.
  Formulas transformProducts(const Formulas &products) const;

private:
  int64_t results, taps;
  llvm::ArrayRef<double> finite;
};

} // namespace tenon::tuned

#endif // TENON_GRAPH_TRANSFORMS_TOOMCOOK_H
