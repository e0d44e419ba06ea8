#ifndef TENON_BUILDER_TENSOR_H
#define TENON_BUILDER_TENSOR_H

#include "Builder/Dim.h"
#include "Builder/ElementType.h"
#include "mlir/IR/BuiltinTypes.h"

namespace tenon {

using Scalars = llvm::SmallVector<Scalar, 4>;
/// A position in a tensor: an `index` for each axis.
using Position = llvm::ArrayRef<Scalar>;
using Integers = llvm::SmallVector<int64_t>;

/// A ranked tensor in generated code, with what its MLIR type leaves out: its
/// real element type, and how its sizes relate to those of other tensors.
class Tensor {
public:
  Tensor() = default;
  /// Reads the sizes from the IR. `element` defaults to the value's own.
  explicit Tensor(mlir::Value value, mlir::Type element = {});
  /// The value is cast if `shape` is more or less static than its type.
  Tensor(mlir::Value value, mlir::Type element, Dims shape);

  explicit operator bool() const { return bool(ssa); }
  mlir::Value value() const { return ssa; }
  mlir::Type element() const { return realElement; }
  bool isFloat() const { return isa<mlir::FloatType>(realElement); }

  const Dims &shape() const { return sizes; }
  int64_t rank() const { return sizes.size(); }
  /// A negative axis counts from the end. Throws where there is no such axis.
  const Dim &size(int64_t axis) const;
  Dim count() const { return product(sizes); }

  /// The stored element at a position, which has to be in range.
  Scalar at(Position position) const;
  /// The same bits as another type with the same storage.
  Tensor as(mlir::Type element) const { return {ssa, element, sizes}; }

  /// Whether this is a few constants or sizes. Primitives work such tensors out
  /// element by element as they build, so arithmetic on shapes leaves no code.
  bool isKnown() const;

private:
  mlir::Value ssa;
  mlir::Type realElement;
  Dims sizes;
};

using Tensors = llvm::SmallVector<Tensor, 2>;

/// The most elements that a known tensor has.
inline constexpr int64_t kMaxKnownElements = 64;
/// Whether a tensor of this shape is small enough to be known.
bool isFew(llvm::ArrayRef<Dim> shape);

/// Throws for a shape that no tensor can have.
mlir::RankedTensorType tensorType(llvm::ArrayRef<Dim> shape,
                                  mlir::Type element);
/// `value` as a tensor type that is more or less static. Throws for any other.
mlir::Value castTo(mlir::Type type, mlir::Value value);

/// Its elements are not defined.
Tensor empty(const Dims &shape, mlir::Type element);
Tensor full(const Dims &shape, mlir::Type element, Scalar value);
/// The attribute's element type is the real one; its data is not copied.
Tensor constantTensor(mlir::ElementsAttr elements);
Tensor constantTensor(llvm::ArrayRef<int64_t> values);
Tensor constantTensor(llvm::ArrayRef<double> values, mlir::Type element);
/// A tensor of static shape, from its elements in row-major order.
Tensor fromElements(const Dims &shape, mlir::Type element,
                    llvm::ArrayRef<Scalar> elements);
/// An i64 vector.
Tensor fromDims(llvm::ArrayRef<Dim> entries);

/// All elements of a tensor of static shape, in row-major order.
Scalars elementsOf(const Tensor &tensor);
/// The element of a tensor that has to have just one.
Scalar onlyElement(const Tensor &tensor);
/// An integer as a size, as far as possible in terms of other sizes.
Dim toDim(Scalar integer);
Dims toDims(const Tensor &integers);
std::optional<Integers> toConstants(llvm::ArrayRef<Dim> dims);
std::optional<double> constantReal(Scalar x);

/// These throw where the sizes are constants, and otherwise check at run time.
/// `{0}` and `{1}` in the message print `a` and `b`.
void requireEqual(const Dim &a, const Dim &b, const llvm::Twine &message);
void requireAtMost(const Dim &a, const Dim &b, const llvm::Twine &message);
void require(Scalar condition, const llvm::Twine &message);
/// Requires that the product of `sizes` cannot wrap around. Most shapes follow
/// from those of tensors that exist, and get no check.
void requireCountable(llvm::ArrayRef<Dim> sizes);
/// `requireEqual`, giving the one of the two about which more is known.
Dim unify(const Dim &a, const Dim &b, const llvm::Twine &message);

/// Counts a negative axis from the end. Throws where it is out of range.
int64_t normalizeAxis(int64_t axis, int64_t rank);
/// The same for each of several, which have to differ.
Integers normalizeAxes(llvm::ArrayRef<int64_t> axes, int64_t rank);
/// `begin`, `begin + 1`, ... up to `end`.
Integers axisRange(int64_t begin, int64_t end);
/// The permutation that moves one axis, and keeps the others in their order.
Integers axesAfterMoving(int64_t rank, int64_t from, int64_t to);

/// Lists joined end to end: `join<Dim>(batch, rows, columns)`.
template <typename T, typename... Parts>
llvm::SmallVector<T, 4> join(const Parts &...parts) {
  llvm::SmallVector<T, 4> all;
  auto add = [&](const auto &part) {
    if constexpr (requires { part.begin(); })
      all.append(part.begin(), part.end());
    else
      all.push_back(part);
  };
  (add(parts), ...);
  return all;
}

/// A copy of a shape or a position with one entry changed.
template <typename List, typename T>
auto replaced(const List &list, int64_t axis, const T &entry) {
  auto copy = join<typename List::value_type>(list);
  copy[axis] = entry;
  return copy;
}

} // namespace tenon

#endif // TENON_BUILDER_TENSOR_H
