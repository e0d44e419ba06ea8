#ifndef TENON_BUILDER_MEMORY_H
#define TENON_BUILDER_MEMORY_H

#include "Builder/Scalar.h"

namespace tenon {

/// A number that changes. It lives in a register once LLVM has seen it.
class Variable {
public:
  Variable() = default;
  /// Only inside an `rt.parallel`.
  explicit Variable(Scalar initial);

  Scalar get() const;
  void set(Scalar value) const;
  mlir::Type type() const;

private:
  mlir::Value cell;
};

enum class CacheLevel { First, Second };
/// `index` may be out of bounds.
void prefetch(mlir::Value memory, Scalar index,
              CacheLevel level = CacheLevel::Second);

} // namespace tenon

#endif // TENON_BUILDER_MEMORY_H
