#include "Kernels/Math.h"

#include "Kernels/Elementary.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tenon::tuned {
namespace {

std::optional<double> constantOf(Scalar x) {
  APFloat value(0.0);
  if (!matchPattern(x.value(), m_ConstantFloat(&value)) || value.isNaN())
    return std::nullopt;
  return value.convertToDouble();
}

/// `maximumf` or `minimumf`, except that of 0 and -0 it may give either.
Scalar extreme(bool isMaximum, Scalar a, Scalar b) {
  if (constantOf(a))
    std::swap(a, b);
  Scalar chosen = isMaximum ? atLeast(a, b) : atMost(a, b);
  if (constantOf(b))
    return chosen;
  if (!chosen.lanes() || !(a.elementType().isF32() || a.elementType().isF64()))
    return select(isNaN(b), b, chosen);
  // A comparison's mask is itself a NaN, and takes no blend to apply.
  Type bits = builder().getIntegerType(a.elementType().getIntOrFloatBitWidth());
  return bitcast(select(isNaN(b), -1, bitcast(chosen, bits)), a.elementType());
}

Scalar expand(const NodeBase &node, ArrayRef<Scalar> operands) {
  Scalar x = operands[0];
  if (node.is<arith::MaximumFOp, arith::MinimumFOp>())
    return extreme(node.is<arith::MaximumFOp>(), x, operands[1]);
  if (node.is<math::PowFOp>() && constantOf(operands[1]) == 2)
    return x * x;
  if (node.is<math::PowFOp>() && constantOf(operands[1]) == 3)
    return x * x * x;
  if (node.is<math::PowFOp>() && constantOf(operands[1]) == 0.5)
    return select(x == -INFINITY, INFINITY, abs(sqrt(x)));
  return inlineFunction(node, operands);
}

} // namespace

Scalar applyOperation(const NodeBase &node, ArrayRef<Scalar> operands,
                      int64_t lanes) {
  if (Scalar expanded = expand(node, operands); !expanded.isNull())
    return expanded;
  OperationState state(location(), *node.name);
  for (Scalar operand : operands)
    state.addOperands(splat(operand, lanes).value());
  state.addTypes(withLanes(node.type, lanes));
  state.propertiesAttr = node.attribute;
  return builder().create(state)->getResult(0);
}

Scalar combine(const NodeBase &reduction, Scalar a, Scalar b) {
  NodeBase step{Node::Kind::Apply, reduction.type, {}, reduction.name};
  return applyOperation(step, {a, b}, std::max(a.lanes(), b.lanes()));
}

} // namespace tenon::tuned
