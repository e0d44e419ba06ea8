// The product of constant sparse weights and a dense matrix, for kernels that
// come from Linalg.

#ifndef TENON_CONVERSION_ITTOSCF_SPARSEPRODUCT_H
#define TENON_CONVERSION_ITTOSCF_SPARSEPRODUCT_H

#include "Conversion/ITToSCF/Memory.h"

namespace tenon::it {

/// The nonzeros of a matrix as CSR, with 32-bit indices.
struct SparseRows {
  /// Of f32 or f64 elements; strides count elements.
  static SparseRows of(const void *data, mlir::Type element, int64_t rows,
                       int64_t columns, int64_t rowStride,
                       int64_t columnStride);

  mlir::ElementsAttr positions, coordinates, values;
};

/// Takes `lanes` elements of the product, from `column` on, in one row.
using Epilogue = llvm::function_ref<void(Scalar row, Scalar column, Scalar sums,
                                         Lanes lanes)>;

/// Inside an `rt.parallel`, emits some rows of `weights[n, k] * dense[k, m]`.
/// `weights` are the three buffers of a SparseRows, and `dense` is contiguous.
void emitSparseProduct(mlir::ValueRange weights, mlir::Value dense,
                       Scalar rowBegin, Scalar rowEnd, int64_t vectorBytes,
                       Epilogue epilogue);

} // namespace tenon::it

#endif // TENON_CONVERSION_ITTOSCF_SPARSEPRODUCT_H
