// The arrays and variables of a generated kernel.

#ifndef TENON_CONVERSION_ITTOSCF_MEMORY_H
#define TENON_CONVERSION_ITTOSCF_MEMORY_H

#include "Builder/Control.h"
#include "Builder/Memory.h"

namespace tenon::it {

/// How many consecutive elements an access takes at once.
struct Lanes {
  /// 0 for a scalar.
  int64_t count = 0;
  /// Where given, the lanes that exist.
  mlir::Value mask;
  /// Where given, the elements are held rotated by so many lanes: the last ones
  /// stand first. An access then falls into pieces that start that much
  /// earlier, of which the first `piece` lanes and the rest can each lie on
  /// whole cache lines. Only for real numbers, with no mask.
  mlir::Value rotation;
  int64_t piece = 0;
};

/// A flat array. Its elements are as `Numbers` holds them, and a complex one
/// takes two of the memref's.
class Buffer {
public:
  Buffer() = default;
  /// Without an `element` type, it has the memref's.
  explicit Buffer(mlir::Value memref, mlir::Type element = {})
      : memref(memref), element(element) {}
  static Buffer allocate(mlir::Type element, Scalar length);
  /// On the stack; only inside an `rt.parallel`.
  static Buffer local(mlir::Type element, int64_t length);
  /// The elements of a contiguous buffer of any rank.
  static Buffer flatten(mlir::Value memref, mlir::Type element = {});

  mlir::Value value() const { return memref; }
  /// The same memory with these sizes, and an axis for complex elements' parts.
  mlir::Value shaped(mlir::RankedTensorType type, mlir::ValueRange sizes) const;
  mlir::Type elementType() const;
  Scalar length() const;
  /// How many elements its start lies beyond that of a cache line.
  Scalar misalignment() const;
  Buffer slice(Scalar begin, Scalar length) const;

  Scalar load(Scalar at, const Lanes &lanes = {}) const;
  Scalar loadIndex(Scalar at) const { return toIndex(load(at)); }
  /// An even number of neighbours, none of them negative.
  llvm::SmallVector<Scalar> loadIndices(Scalar at, int64_t count) const;
  /// A vector of the elements at these places, as many as a power of two.
  Scalar gather(llvm::ArrayRef<Scalar> places) const;
  /// An index is narrowed to the element type.
  void store(Scalar at, Scalar element, const Lanes &lanes = {}) const;
  void fill(Scalar element) const;
  /// The same on the thread pool.
  void fillInParallel(Scalar element) const;
  /// Raises each element, none of them negative, to the greatest before it.
  void takeRunningMaximum() const;
  void release() const;

private:
  Scalar loadRotated(Scalar at, const Lanes &lanes) const;
  void storeRotated(Scalar at, Scalar numbers, const Lanes &lanes) const;

  mlir::Value memref;
  mlir::Type element;
};

/// Those of a tensor's sizes that its type leaves open.
llvm::SmallVector<mlir::Value> dynamicSizesOf(mlir::RankedTensorType type,
                                              mlir::ValueRange sizes);

/// `ifElse` for one number.
Scalar choose(Scalar condition, llvm::function_ref<Scalar()> then,
              llvm::function_ref<Scalar()> otherwise);
/// The first index in [begin, end) at which `reached` holds, or `end`; from
/// there on it must hold.
Scalar firstWhere(Scalar begin, Scalar end,
                  llvm::function_ref<Scalar(Scalar)> reached);
/// The first index in [begin, end) at which `holds` fails, or `end`.
Scalar advanceWhile(Scalar begin, Scalar end,
                    llvm::function_ref<Scalar(Scalar)> holds);
/// Ends the call where the product is beyond any memory.
Scalar checkedProduct(Scalar a, Scalar b);

} // namespace tenon::it

#endif // TENON_CONVERSION_ITTOSCF_MEMORY_H
