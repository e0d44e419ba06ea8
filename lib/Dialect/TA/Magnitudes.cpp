#include "Dialect/TA/Magnitudes.h"

#include "Dialect/TA/Estimates.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/SetVector.h"

#include <cmath>

using namespace mlir;

namespace tenon::ta {
namespace {

Scalar asDouble(Scalar number) { return cast(number, builder().getF64Type()); }

Magnitudes atMost(Scalar most) { return {asDouble(0), most, flag(false)}; }

Scalar magnitudeOf(Scalar number) {
  if (isComplex(number.type()))
    return max(abs(realPart(number)), abs(imaginaryPart(number)));
  return abs(number.isFloat() ? number : asDouble(number));
}

/// Negative for a complex number, which has no sign to rely on.
Scalar signedValueOf(Scalar number) {
  return isComplex(number.type()) ? asDouble(-1) : asDouble(number);
}

Magnitudes ofScalar(Scalar number) {
  Scalar size = asDouble(magnitudeOf(number));
  return {size, size, signedValueOf(number) >= 0};
}

/// The bounds overflow and underflow where a number of the type would.
Magnitudes roundedTo(Type type, Magnitudes x) {
  Type part = partType(getElementTypeOrSelf(type));
  if (!isa<FloatType>(part))
    return atMost(asDouble(0x1p64));
  return {asDouble(cast(x.least, part)), asDouble(cast(x.most, part)),
          x.hasNoNegative};
}

Magnitudes productOf(Magnitudes a, Magnitudes b, Type type) {
  if (isComplex(type))
    return atMost(a.most * b.most * 2);
  // With a zero among the factors, `least` is NaN if the other is infinite.
  return {a.least * b.least, a.most * b.most,
          a.hasNoNegative && b.hasNoNegative};
}

Magnitudes either(Magnitudes a, Magnitudes b) {
  return {min(a.least, b.least), max(a.most, b.most),
          a.hasNoNegative && b.hasNoNegative};
}

/// Reads a tensor, and bounds a function of its entries.
Magnitudes measure(Value tensor, function_ref<Scalar(Scalar)> function) {
  SmallVector<Value> sizes = extentsOf(tensor);
  Operand all{tensor, listOf(llvm::maskTrailingOnes<LabelSet>(sizes.size()))};
  auto reduced = [&](Reduction reduction, Scalar (*part)(Scalar)) {
    auto op = create<ReduceOp>(
        RankedTensorType::get({}, builder().getF64Type()), tensor, sizes,
        indexingMaps(all, {}, sizes.size()), Value(), reduction);
    Element entry =
        addElementArguments(op.getBody(), tensor, {!isSparse(tensor)})[0];
    {
      InBlock inside(&op.getBody().front());
      create<YieldOp>(asDouble(part(function(entry.value))).value(),
                      entry.present.value());
    }
    return Scalar(create<tensor::ExtractOp>(op, ValueRange()).getResult());
  };
  return {reduced(Reduction::Min, magnitudeOf),
          max(reduced(Reduction::Max, magnitudeOf), 0),
          reduced(Reduction::Min, signedValueOf) >= 0};
}

/// The one argument of its body that a value varies with, if there is just one.
BlockArgument soleSourceOf(Value value) {
  Block *body = value.getParentBlock();
  SetVector<Value> sources;
  sources.insert(value);
  BlockArgument sole;
  for (size_t next = 0; next < sources.size(); ++next) {
    Value source = sources[next];
    Operation *op = source.getDefiningOp();
    if (source.getParentBlock() != body)
      continue;
    if (op ? isa<IndexOp, LookupOp>(op) : bool(sole))
      return {};
    if (op)
      sources.insert_range(op->getOperands());
    else
      sole = mlir::cast<BlockArgument>(source);
  }
  return sole && sole.getArgNumber() % 2 == 0 ? sole : BlockArgument();
}

/// Builds a body's value again, from those that are already `known`.
Value rebuild(Value value, DenseMap<Value, Value> &known) {
  if (Value found = known.lookup(value))
    return found;
  Operation *op = value.getDefiningOp();
  if (!op || !isComputation(op->getParentOp()))
    return value;
  Value built =
      repeat(*op, llvm::map_to_vector(op->getOperands(), [&](Value x) {
        return rebuild(x, known);
      }));
  return known[value] = built;
}

} // namespace

Scalar Magnitudes::areFinite() const { return most < INFINITY; }

Magnitudes MagnitudeFinder::of(Value value, Operation *user) {
  if (auto found = known.find(value); found != known.end())
    return found->second;
  bool isInBody = value.getParentBlock()->getParentOp() == user;
  Operation *place = unstored.contains(value) ? value.getDefiningOp() : user;
  BuilderScope scope(place);
  if (!isInBody && !unstored.contains(value))
    return isa<RankedTensorType>(value.getType())
               ? measure(value, std::identity())
               : ofScalar(value);
  Magnitudes found = isInBody ? ofBodyValue(value, user) : ofResult(place);
  return known[value] = found;
}

Magnitudes MagnitudeFinder::ofResult(Operation *op) {
  Computation computation = describe(op);
  Type type = op->getResult(0).getType();
  SmallVector<Value> factors;
  if (op->getNumRegions())
    factors.push_back(op->getRegion(0).front().getTerminator()->getOperand(0));
  else
    for (const Operand &input : computation.inputs)
      factors.push_back(input.tensor);
  if (computation.alpha)
    factors.push_back(computation.alpha);

  Magnitudes term = of(factors[0], op);
  for (Value factor : llvm::drop_begin(factors))
    term = roundedTo(type, productOf(term, of(factor, op), type));
  for (auto [label, size] : llvm::enumerate(computation.sizes))
    if (!llvm::is_contained(computation.result.labels, label))
      term = {asDouble(0), term.most * asDouble(size), term.hasNoNegative};
  // Where there is no term, the result is zero.
  if (!presenceOf(op).holds([](int) { return false; }) ||
      (op->getNumRegions() &&
       Scalar(op->getRegion(0).front().getTerminator()->getOperand(1))
               .constantInteger() != 1))
    term.least = asDouble(0);
  return roundedTo(type, term);
}

Magnitudes MagnitudeFinder::ofBodyValue(Value value, Operation *user) {
  BlockArgument source = soleSourceOf(value);
  Value tensor = source ? user->getOperand(source.getArgNumber() / 2) : Value();
  if (value == source)
    return of(tensor, user);
  // Any function of one dense operand is measured as it is.
  if (source && !isSparse(tensor) && !unstored.contains(tensor))
    return measure(tensor, [&](Scalar element) {
      DenseMap<Value, Value> built{{source, element}};
      return rebuild(value, built);
    });
  Operation *step = value.getDefiningOp();
  return roundedTo(value.getType(),
                   step ? derive(step, user) : atMost(asDouble(1)));
}

Magnitudes MagnitudeFinder::derive(Operation *step, Operation *user) {
  auto at = [&](int operand) { return of(step->getOperand(operand), user); };
  if (step->hasTrait<OpTrait::ConstantLike>())
    return ofScalar(builder().clone(*step)->getResult(0));
  if (isa<LookupOp, arith::ExtFOp, arith::TruncFOp, arith::SIToFPOp>(step))
    return at(0);
  if (isa<arith::MulFOp, complex::MulOp>(step))
    return productOf(at(0), at(1), step->getResult(0).getType());
  if (isa<arith::SelectOp>(step))
    return either(at(1), at(2));
  if (isa<arith::MinimumFOp, arith::MaximumFOp>(step))
    return either(at(0), at(1));
  if (isa<complex::CreateOp>(step))
    return atMost(either(at(0), at(1)).most);
  if (isa<arith::SubFOp, complex::AddOp, complex::SubOp>(step))
    return atMost(at(0).most + at(1).most);
  if (isa<complex::ReOp, complex::ImOp, complex::NegOp, complex::ConjOp>(step))
    return atMost(at(0).most);
  if (isa<math::TanhOp, math::SinOp, math::CosOp>(step))
    return atMost(at(0).most * 0 + 1);
  if (!isa<arith::AddFOp, arith::DivFOp, arith::NegFOp, math::AbsFOp,
           math::SqrtOp, math::ExpOp>(step))
    return atMost(asDouble(INFINITY));

  Magnitudes a = at(0);
  if (isa<arith::NegFOp, math::AbsFOp>(step))
    return {a.least, a.most, flag(isa<math::AbsFOp>(step))};
  if (isa<math::SqrtOp>(step))
    return {select(a.hasNoNegative, sqrt(a.least), 0),
            select(a.hasNoNegative, sqrt(a.most), INFINITY), a.hasNoNegative};
  // The margin is for the error of a fast exponential.
  if (isa<math::ExpOp>(step))
    return {exp(-a.most) / 2, exp(a.most) * 2, flag(true)};
  Magnitudes b = at(1);
  Scalar hasNoNegative = a.hasNoNegative && b.hasNoNegative;
  if (isa<arith::DivFOp>(step))
    return {select(b.areDivisors(), a.least / b.most, 0), a.most / b.least,
            hasNoNegative};
  return {select(hasNoNegative, a.least + b.least, 0), a.most + b.most,
          hasNoNegative};
}

} // namespace tenon::ta
