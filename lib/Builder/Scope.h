#ifndef TENON_BUILDER_SCOPE_H
#define TENON_BUILDER_SCOPE_H

#include "mlir/IR/Builders.h"

namespace tenon {

/// Says where the builder's values put their operations, on this thread, for
/// as long as it lives. This is what lets `a + b` emit IR.
class BuilderScope {
public:
  BuilderScope(mlir::OpBuilder &builder, mlir::Location location);
  /// Builds before `op`, at its location.
  explicit BuilderScope(mlir::Operation *op);
  BuilderScope(const BuilderScope &) = delete;
  ~BuilderScope();

private:
  friend mlir::OpBuilder &builder();
  friend mlir::Location location();

  mlir::OpBuilder own;
  mlir::OpBuilder &active;
  mlir::Location place;
  BuilderScope *outer;
};

mlir::OpBuilder &builder();
mlir::Location location();

template <typename Op, typename... Arguments>
Op create(Arguments &&...arguments) {
  return Op::create(builder(), location(),
                    std::forward<Arguments>(arguments)...);
}

/// As `create`, for an operation of one result, which may fold away.
template <typename Op, typename... Arguments>
mlir::Value createOrFold(Arguments &&...arguments) {
  return builder().createOrFold<Op>(location(),
                                    std::forward<Arguments>(arguments)...);
}

/// Builds inside `block`, before its terminator if it has one, until the end
/// of the C++ scope.
class InBlock {
public:
  explicit InBlock(mlir::Block *block);

private:
  mlir::OpBuilder::InsertionGuard guard;
};

} // namespace tenon

#endif // TENON_BUILDER_SCOPE_H
