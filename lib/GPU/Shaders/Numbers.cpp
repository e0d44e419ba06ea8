#include "GPU/Shaders/Numbers.h"

#include "Builder/HalfBits.h"
#include "GPU/Shaders/Functions.h"
#include "Kernels/Math.h"
#include "Support/Error.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tenon::gpu {
namespace {

using namespace arith;
using namespace math;
using tuned::NodeBase;

bool isHalf(Type type) { return type.isF16() || type.isBF16(); }

/// Whether the result is one of the operands, or differs only in its sign.
bool isExact(const NodeBase &node) {
  return node.is<SelectOp, NegFOp, AbsFOp, CopySignOp, MaximumFOp, MinimumFOp,
                 MaxNumFOp, MinNumFOp>();
}

bool isUnsigned(const NodeBase &node) {
  return node.is<IndexCastUIOp, UIToFPOp, MaxUIOp, MinUIOp, DivUIOp, RemUIOp,
                 CeilDivUIOp, ShRUIOp>();
}

/// Keeps the low bits, also of a boolean.
Scalar resized(Scalar x, Type type) {
  return cast(type.isInteger(1) ? x & 1 : x, type).asUnsigned(false);
}

/// SPIR-V has only logic on booleans, so the rest is done in 32 bits.
Scalar applyToBooleans(const NodeBase &node, ArrayRef<Scalar> operands) {
  Type wide = builder().getI32Type();
  NodeBase widened = node;
  if (!node.is<CmpIOp>())
    widened.type = wide;
  // Signed or not, -1 is on the same side of 0 as a boolean's true.
  auto all = llvm::map_to_vector(
      operands, [&](Scalar x) { return select(x, constant(-1, wide), 0); });
  Scalar result = tuned::applyOperation(widened, all, 0);
  return node.is<CmpIOp>() ? result : resized(result, node.type);
}

/// Null for an operation that is no conversion.
Scalar convert(const NodeBase &node, Type from, Scalar x) {
  Type to = node.type;
  if (node.is<BitcastOp>())
    return fromStored(bitcast(toStored(x, from), storedType(to)), to);
  if (from.isInteger(1) && node.is<IndexCastOp, ExtSIOp, SIToFPOp>())
    return select(x, constant(-1, heldType(to)), 0);
  if (node.is<IndexCastOp, IndexCastUIOp>())
    return resized(x.asUnsigned(isUnsigned(node)), heldType(to));
  if (node.is<ExtFOp>())
    return cast(x, to);
  if (isHalf(to) && node.is<TruncFOp, SIToFPOp, UIToFPOp>())
    return floatOfHalfBits(nearestHalfBits(x.asUnsigned(isUnsigned(node)), to),
                           to);
  if (to.isInteger(1) && node.is<FPToSIOp, FPToUIOp>())
    return abs(x) >= 1;
  return {};
}

/// Those that the CPU's kernels compute without f64 or libm.
bool hasShortPower(ArrayRef<Scalar> operands) {
  APFloat exponent(0.0);
  return matchPattern(operands[1].value(), m_ConstantFloat(&exponent)) &&
         llvm::is_contained({0.5, 2.0, 3.0}, exponent.convertToDouble());
}

/// Null for an operation that the CPU's kernels compute in the same way.
Scalar expand(const NodeBase &node, ArrayRef<Scalar> operands) {
  Scalar x = operands[0];
  auto withSign = [&](Scalar y) -> Value {
    return create<CopySignOp>(y.value(), x.value());
  };
  if (node.is<SinOp, CosOp, TanOp>()) {
    auto [sine, cosine] = sineAndCosine(x);
    return node.is<SinOp>() ? sine : node.is<CosOp>() ? cosine : sine / cosine;
  }
  if (node.is<PowFOp>() && !hasShortPower(operands))
    return power(x, operands[1]);
  if (node.is<RemFOp>())
    return floatRemainder(x, operands[1]);
  if (node.is<IPowIOp>())
    return integerPower(x, operands[1]);
  if (node.is<RsqrtOp>())
    return 1 / sqrt(x);
  if (node.is<math::TruncOp>())
    return withSign(floor(abs(x)));
  if (node.is<RoundOp>()) {
    Scalar whole = floor(abs(x));
    return withSign(select(abs(x) - whole >= 0.5, whole + 1, whole));
  }
  if (!node.is<FloorDivSIOp, CeilDivSIOp, CeilDivUIOp>())
    return {};
  Scalar a = x.asUnsigned(isUnsigned(node)),
         b = operands[1].asUnsigned(isUnsigned(node));
  Scalar quotient = a / b, isCut = quotient * b != a,
         isPositive = (a < 0) == (b < 0);
  return node.is<FloorDivSIOp>()
             ? select(isCut && !isPositive, quotient - 1, quotient)
             : select(isCut && isPositive, quotient + 1, quotient);
}

} // namespace

Type heldType(Type type) {
  Builder types(type.getContext());
  return type.isIndex() ? types.getI64Type()
         : isHalf(type) ? types.getF32Type()
                        : type;
}

Type storedType(Type type) {
  Builder types(type.getContext());
  return type.isInteger(1) ? types.getI8Type()
         : isHalf(type)    ? types.getI16Type()
                           : heldType(type);
}

Scalar fromStored(Scalar stored, Type type) {
  return isHalf(type) ? floatOfHalfBits(stored, type)
                      : cast(stored, heldType(type));
}

Scalar toStored(Scalar held, Type type) {
  return isHalf(type) ? nearestHalfBits(held, type)
                      : cast(held, storedType(type));
}

Scalar fromBits(Scalar bits, Type type, bool isQuick) {
  if (!isQuick || !type.isF16())
    return fromStored(bitcast(bits, storedType(type)), type);
  Value pair = create<spirv::GLUnpackHalf2x16Op>(
      withLanes(builder().getF32Type(), 2),
      cast(bits.asUnsigned(), builder().getI32Type()).value());
  return create<spirv::CompositeExtractOp>(pair, ArrayRef{0}).getResult();
}

Scalar heldConstant(TypedAttr value) {
  Type type = heldType(value.getType());
  if (type == value.getType())
    return create<ConstantOp>(value).getResult();
  if (auto real = dyn_cast<FloatAttr>(value))
    return constant(real.getValueAsDouble(), type);
  return constant(mlir::cast<IntegerAttr>(value).getInt(), type);
}

Scalar roundedTo(Type type, Scalar held) {
  return isHalf(type) ? fromStored(toStored(held, type), type) : held;
}

std::string whyNotHeld(Type type) {
  bool isHeld = type.isIndex() || isHalf(type) || type.isF32() ||
                type.isF64() ||
                (type.isSignlessInteger() &&
                 llvm::is_contained({1U, 8U, 16U, 32U, 64U},
                                    type.getIntOrFloatBitWidth()));
  return isHeld ? "" : llvm::formatv("shaders have no {0}", type).str();
}

std::string whyNotApplied(const NodeBase &node, Type operandType) {
  std::string name = node.name->stripDialect().str();
  if (operandType.isF64() && node.is<SinOp, CosOp, TanOp, PowFOp>())
    return concatenate("shaders have no ", name, " of an f64");
  bool isKnown =
      isExact(node) ||
      node.is<AddFOp, SubFOp, MulFOp, DivFOp, RemFOp, CmpFOp, AddIOp, SubIOp,
              MulIOp, DivSIOp, DivUIOp, RemSIOp, RemUIOp, FloorDivSIOp,
              CeilDivSIOp, CeilDivUIOp, MaxSIOp, MinSIOp, MaxUIOp, MinUIOp,
              AndIOp, OrIOp, XOrIOp, ShLIOp, ShRSIOp, ShRUIOp, CmpIOp, ExtFOp,
              TruncFOp, ExtSIOp, ExtUIOp, TruncIOp, SIToFPOp, UIToFPOp,
              FPToSIOp, FPToUIOp, IndexCastOp, IndexCastUIOp, BitcastOp>() ||
      node.is<AbsIOp, FloorOp, CeilOp, RoundOp, RoundEvenOp, math::TruncOp,
              SqrtOp, RsqrtOp, CbrtOp, FmaOp, PowFOp, IPowIOp, ExpOp, Exp2Op,
              ExpM1Op, LogOp, Log2Op, Log10Op, Log1pOp, SinOp, CosOp, TanOp,
              AsinOp, AcosOp, AtanOp, Atan2Op, SinhOp, CoshOp, TanhOp, AsinhOp,
              AcoshOp, AtanhOp, ErfOp>() ||
      (node.is<CountLeadingZerosOp>() && operandType.isInteger(32));
  return isKnown ? "" : "shaders have no " + name;
}

Scalar apply(const NodeBase &node, Type operandType,
             ArrayRef<Scalar> operands) {
  if (Scalar converted = convert(node, operandType, operands[0]);
      !converted.isNull())
    return converted.value();
  if (operandType.isInteger(1) &&
      !node.is<SelectOp, AndIOp, OrIOp, XOrIOp, ExtUIOp, UIToFPOp>())
    return applyToBooleans(node, operands).value();
  NodeBase held = node;
  held.type = heldType(node.type);
  auto plain =
      llvm::map_to_vector(operands, [](Scalar x) { return Scalar(x.value()); });
  Scalar result = expand(held, plain);
  if (result.isNull())
    result = tuned::applyOperation(held, plain, 0);
  return (isExact(node) ? result : roundedTo(node.type, result)).value();
}

Scalar combine(const NodeBase &reduction, Scalar a, Scalar b) {
  Type type = heldType(reduction.type);
  return apply({NodeBase::Kind::Apply, type, {}, reduction.name}, type, {a, b});
}

} // namespace tenon::gpu
