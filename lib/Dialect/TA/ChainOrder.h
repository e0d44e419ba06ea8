// The cheapest order in which to multiply a chain of tensors. It knows no IR.

#ifndef TENON_DIALECT_TA_CHAINORDER_H
#define TENON_DIALECT_TA_CHAINORDER_H

#include <cstdint>
#include <vector>

namespace tenon::ta {

/// Sets of labels are bit masks.
struct Factor {
  uint64_t labels;
  /// The share of its elements that are entries.
  double density = 1;
};

struct ChainStep {
  /// Factors are numbered from 0, and each step's result takes the next number.
  unsigned left, right;
  uint64_t labels;
};

struct ChainOrder {
  std::vector<ChainStep> steps;
  /// Multiplications, and the entries of the intermediate results.
  double cost = 0;
};

/// Exact for up to 10 factors, and greedy beyond. Takes two or more.
ChainOrder cheapestOrder(const std::vector<Factor> &factors, uint64_t result,
                         const std::vector<double> &sizes);

} // namespace tenon::ta

#endif // TENON_DIALECT_TA_CHAINORDER_H
