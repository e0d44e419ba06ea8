// How a kernel holds its elements. A real number is a scalar, or one lane of a
// vector. A complex number is two neighbouring lanes, as it is in memory, so
// loads, stores, sums and choices are those of real vectors.

#ifndef TENON_CONVERSION_ITTOSCF_NUMBERS_H
#define TENON_CONVERSION_ITTOSCF_NUMBERS_H

#include "Dialect/TA/Element.h"

namespace tenon::it {

/// Arithmetic on elements of one type. 0 lanes are one element.
class Numbers {
public:
  Numbers() = default;
  /// Of a tensor's elements, or of a number.
  explicit Numbers(mlir::Type type);
  explicit Numbers(mlir::Value value) : Numbers(value.getType()) {}

  mlir::Type element() const { return type; }
  /// The lanes that one element takes.
  int64_t parts() const { return isComplex(type) ? 2 : 1; }
  int64_t bytes() const;
  mlir::Type held(int64_t lanes) const;
  int64_t lanesOf(Scalar x) const;

  /// Repeats one element; several are left as they are.
  Scalar spread(Scalar x, int64_t lanes) const;
  /// A vector of single elements, as many as a power of two.
  Scalar join(llvm::ArrayRef<Scalar> elements) const;
  Scalar laneOf(Scalar vector, int64_t lane) const;
  /// From a flag for each element to one for each of its lanes.
  Scalar spreadMask(Scalar mask) const;
  Scalar select(Scalar condition, Scalar a, Scalar b) const;
  Scalar identity(ta::Reduction reduction, int64_t lanes = 0) const;
  Scalar multiply(Scalar a, Scalar b) const;
  Scalar reduce(ta::Reduction reduction, Scalar partial, Scalar term) const;
  /// The same for a statement's term, which with no reduction is the result.
  Scalar accumulate(std::optional<ta::Reduction> reduction, Scalar partial,
                    Scalar term) const;
  /// Combines a vector's halves until `lanes` elements are left.
  Scalar reduceLanes(ta::Reduction reduction, Scalar vector,
                     int64_t lanes) const;

private:
  mlir::Type type;
};

/// Lane n of the result is lane `source(n)` of `a` followed by `b`.
Scalar shuffle(Scalar a, Scalar b, int64_t lanes,
               llvm::function_ref<int64_t(int64_t)> source);

/// `ta::repeat`, on operands that are held so.
mlir::Value repeatHeld(mlir::Operation &op,
                       llvm::ArrayRef<mlir::Value> operands);
/// A complex scalar from outside the kernel, as the kernel holds it.
Scalar hold(Scalar complex);

} // namespace tenon::it

#endif // TENON_CONVERSION_ITTOSCF_NUMBERS_H
