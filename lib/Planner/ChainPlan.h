// Plans a chain of products as a whole. The count of terms only proposes
// orders. Each is then weighed as the loops that it would become, with the
// merges, conversions and temporaries that the later steps would give it.

#ifndef TENON_PLANNER_CHAINPLAN_H
#define TENON_PLANNER_CHAINPLAN_H

#include "Planner/ChainOrder.h"

namespace tenon::planner {

struct Chain {
  std::vector<StoredOperand> factors;
  StoredOperand result;
  Sizes sizes;
  /// As for `intermediateOf`.
  LabelSet affordable = 0;
  bool exact = false;
  /// Whether no size is a guess, so that it is safe to spend memory by them.
  bool knowsSizes = false;
  /// As for `cheapestOrders`.
  Factor sample = {};
};

struct PlannedProduct {
  /// Factors are numbered from 0, and each product takes the next number.
  unsigned left, right;
  StoredOperand result;
};

/// The last product gives the chain's result.
std::vector<PlannedProduct> planChain(const Chain &chain);

} // namespace tenon::planner

#endif // TENON_PLANNER_CHAINPLAN_H
