#include "Backend/NarrowFloats.h"

#include "Builder/HalfBits.h"
#include "IR/Diagnostics.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace tenon {
namespace {

Scalar widen(Scalar x) {
  return floatOfHalfBits(bitcast(x, builder().getI16Type()), x.elementType());
}
Scalar narrow(Scalar x, Type type) {
  return bitcast(nearestHalfBits(x, type), type);
}

class Expansion {
public:
  explicit Expansion(const Target &target)
      : expandsHalves(target.is(Architecture::Wasm32)),
        expandsArithmetic(!target.platform->choosesCpu()) {}

  /// Null for an operation that stays.
  Value expand(Operation *op) const {
    if (!(op->hasTrait<OpTrait::Elementwise>() ||
          isa<vector::ReductionOp>(op)) ||
        op->getNumResults() != 1 || isa<arith::SelectOp, arith::BitcastOp>(op))
      return {};
    Type result = getElementTypeOrSelf(op->getResult(0));
    if (!isNarrow(result) &&
        llvm::none_of(op->getOperandTypes(),
                      [&](Type type) { return isNarrow(type); }))
      return {};
    Scalar first = op->getOperand(0);
    if (isa<arith::ExtFOp>(op))
      return cast(widen(first), result);
    if (isa<arith::TruncFOp, arith::SIToFPOp, arith::UIToFPOp>(op))
      return narrow(first.asUnsigned(isa<arith::UIToFPOp>(op)), result);
    return expandsArithmetic ? inFloats(op, result) : Value();
  }

  bool isNarrow(Type type) const {
    Type element = getElementTypeOrSelf(type);
    return element.isBF16() || (element.isF16() && expandsHalves);
  }

  bool expandsHalves, expandsArithmetic;

private:
  Value inFloats(Operation *op, Type result) const {
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      return isNarrow(operand.getType()) ? widen(operand).value() : operand;
    });
    Operation *copy = builder().clone(*op);
    copy->setOperands(operands);
    Value value = copy->getResult(0);
    if (!isNarrow(result))
      return value;
    value.setType(withLanes(builder().getF32Type(), Scalar(value).lanes()));
    return narrow(value, result);
  }
};

} // namespace

void expandNarrowFloats(ModuleOp module, const Target &target) {
  Expansion expansion(target);
  for (Operation *op : collect<Operation *>(module)) {
    BuilderScope scope(op);
    if (Value replacement = expansion.expand(op)) {
      op->getResult(0).replaceAllUsesWith(replacement);
      op->erase();
    }
  }
}

void eraseNarrowFloats(ModuleOp module, const Target &target) {
  Expansion expansion(target);
  if (!expansion.expandsArithmetic)
    return;
  Type bits = IntegerType::get(module.getContext(), 16);
  AttrTypeReplacer replacer;
  replacer.addReplacement(
      [&](FloatType type) { return expansion.isNarrow(type) ? bits : type; });
  replacer.addReplacement([&](FloatAttr number) -> Attribute {
    if (!expansion.isNarrow(number.getType()))
      return number;
    return IntegerAttr::get(bits, number.getValue().bitcastToAPInt());
  });
  replacer.addReplacement([&](DenseFPElementsAttr numbers) -> Attribute {
    return expansion.isNarrow(numbers.getType()) ? numbers.bitcast(bits)
                                                 : numbers;
  });
  replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
}

} // namespace tenon
