// The orders in which to multiply a chain of tensors with the fewest terms.

#ifndef TENON_PLANNER_CHAINORDER_H
#define TENON_PLANNER_CHAINORDER_H

#include "Planner/Operands.h"

namespace tenon::planner {

struct Factor {
  LabelSet labels;
  /// The share of its elements that are entries.
  double density = 1;
  /// Along its other labels it has all entries or none.
  LabelSet listed = ~LabelSet(0);
};

struct ChainStep {
  /// Factors are numbered from 0, and each step's result takes the next number.
  unsigned left, right;
  LabelSet labels;
  /// Of its result.
  double density = 1;
};

struct ChainOrder {
  std::vector<ChainStep> steps;
  /// Multiplications, and the entries of the intermediate results.
  double cost = 0;
};

/// The best first, and at most `count` of them. The search is exact for up to
/// 10 factors, and greedy beyond. Takes two or more. The result is read only at
/// the entries of `sample`, and so is any product that has all its labels.
std::vector<ChainOrder> cheapestOrders(const std::vector<Factor> &factors,
                                       LabelSet result, const Sizes &sizes,
                                       size_t count, Factor sample = {});
ChainOrder cheapestOrder(const std::vector<Factor> &factors, LabelSet result,
                         const Sizes &sizes);

} // namespace tenon::planner

#endif // TENON_PLANNER_CHAINORDER_H
