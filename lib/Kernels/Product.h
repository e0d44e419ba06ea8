#ifndef TENON_KERNELS_PRODUCT_H
#define TENON_KERNELS_PRODUCT_H

#include "Kernels/Stage.h"

namespace tenon::tuned {

/// A stage that sums products of two loads, each of which is used many times.
struct Product {
  /// The load whose elements are broadcast, and the one that gives vectors.
  int left, right;
  /// The loop along those vectors, on which `left` does not depend.
  int column;

  static std::optional<Product> of(const Stage &stage);
};

/// Whether an axis runs with both a parallel and a reduced loop.
bool hasWindow(const Stage &stage, const Access &access);

/// Whether a stage's right operand is in strips, ready for `planContraction`.
bool isPackedProduct(const Stage &stage);

/// About how long a product takes in register tiles with vectors of `lanes`.
Dim tiledCycles(const Stage &stage, int64_t lanes);

} // namespace tenon::tuned

#endif // TENON_KERNELS_PRODUCT_H
