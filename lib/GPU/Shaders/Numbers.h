// The scalars of a shader. An index is an i64 there, since it may hold a user's
// data. An f16 or a bf16 is the f32 of the same value, so no device needs
// arithmetic on them.

#ifndef TENON_GPU_SHADERS_NUMBERS_H
#define TENON_GPU_SHADERS_NUMBERS_H

#include "Graph/IR/Nest.h"

namespace tenon::gpu {

/// The type in which a shader holds a number.
mlir::Type heldType(mlir::Type type);
/// The type in which it loads and stores one.
mlir::Type storedType(mlir::Type type);
Scalar fromStored(Scalar stored, mlir::Type type);
Scalar toStored(Scalar held, mlir::Type type);
/// As `fromStored`, from an integer. With `isQuick` an f16 is widened by the
/// device's instruction, which may take a subnormal one for 0.
Scalar fromBits(Scalar bits, mlir::Type type, bool isQuick);
Scalar heldConstant(mlir::TypedAttr value);
/// The nearest number of `type`.
Scalar roundedTo(mlir::Type type, Scalar held);

/// Why shaders cannot hold the type; empty if they can.
std::string whyNotHeld(mlir::Type type);
/// Why they cannot compute an Apply node; empty if they can.
std::string whyNotApplied(const tuned::NodeBase &node, mlir::Type operandType);

/// Computes an Apply node. `operandType` is that of its first operand.
Scalar apply(const tuned::NodeBase &node, mlir::Type operandType,
             llvm::ArrayRef<Scalar> operands);
/// One step of a Reduce node.
Scalar combine(const tuned::NodeBase &reduction, Scalar a, Scalar b);
/// The Reduce node that combines numbers of `type` by `Op`.
template <typename Op> tuned::NodeBase reductionBy(mlir::Type type) {
  return {tuned::NodeBase::Kind::Reduce,
          type,
          {},
          mlir::OperationName(Op::getOperationName(), type.getContext())};
}

} // namespace tenon::gpu

#endif // TENON_GPU_SHADERS_NUMBERS_H
