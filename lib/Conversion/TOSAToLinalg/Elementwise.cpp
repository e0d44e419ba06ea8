#include "Builder/Activation.h"
#include "Conversion/TOSAToLinalg/Operator.h"

using namespace mlir;

namespace tenon::tosa_lowering {
namespace {

/// Over the first `count` operands. Their ranks can differ only where the
/// source left them open, which older TOSA allowed.
Tensor each(const Operator &node, size_t count,
            function_ref<Scalar(Operands)> body) {

  return mapTo(node.resultType(), ArrayRef(node.tensors).take_front(count),
               body);
}

Scalar shiftAmount(Scalar amount) {
  return amount & (amount.type().getIntOrFloatBitWidth() - 1);
}

Tensors shiftRight(const Operator &node) {
  return {each(node, 2, [&](Operands in) {
    Scalar amount = shiftAmount(in[1]), shifted = in[0] >> amount;
    return node.flag("round")
               ? shifted +
                     select(amount > 0, in[0] >> shiftAmount(amount - 1) & 1, 0)
               : shifted;
  })};
}

Tensors multiply(const Operator &node) {
  Scalar shift = onlyElement(node.input(2));
  bool shifts = node.input(0).element().isInteger(32);
  require(shifts ? shift >= 0 && shift <= 63 : shift == 0,
          "the shift must be from 0 to 63 for i32, and otherwise 0");
  Type type = widenedType(node.resultType());
  return {each(node, 2, [&](Operands in) {
    Scalar product = cast(in[0], type) * cast(in[1], type);
    if (!shifts || shift.constantInteger() == 0)
      return product;
    return select(shift == 0, product,
                  cast(applyScale(in[0], in[1], shift, false), type));
  })};
}

Tensors negate(const Operator &node) {
  Scalar before = node.zeroPoint(1), after = node.zeroPoint(2);
  Type i32 = builder().getI32Type();
  return {each(node, 1, [&](Operands in) {
    if (in[0].isFloat() || in[0].type().getIntOrFloatBitWidth() >= 32)
      return -in[0];
    return saturate(cast(before, i32) - cast(in[0], i32) + cast(after, i32),
                    node.resultType());
  })};
}

Tensors clampBetween(const Operator &node) {
  bool isUnsigned = tosa_lowering::isUnsigned(node.op->getOperand(0));
  auto bound = [&](StringRef name, Type type) {
    Attribute value = node.op->getAttr(name);
    if (auto real = dyn_cast<FloatAttr>(value))
      return constant(real.getValueAsDouble(), type);
    return constant(node.integer(name), type).asUnsigned(isUnsigned);
  };
  return {each(node, 1, [&](Operands in) {
    Scalar x = in[0].asUnsigned(isUnsigned);
    return min(extreme(true, node.ignoresNaN(), x, bound("min_val", x.type())),
               bound("max_val", x.type()));
  })};
}

Tensors lookUp(const Operator &node) {
  const Tensor &table = node.input(1, 1);
  bool isByte = node.input(0).element().isInteger(8);
  if (!isByte && !node.input(0).element().isInteger(16))
    fail("a table takes i8 or i16");
  requireEqual(table.size(0), isByte ? 256 : 513,
               "the table has {0} entries but needs {1}");
  Type i32 = builder().getI32Type();
  return {each(node, 1, [&](Operands in) {
    if (isByte)
      return table.at(toIndex(cast(in[0], i32) + 128));
    Scalar x = cast(in[0], i32) + 32768, index = toIndex(x >> 7);
    Scalar base = cast(table.at(index), i32);
    return (base << 7) + (cast(table.at(index + 1), i32) - base) * (x & 127);
  })};
}

Tensors lowerCast(const Operator &node) {
  Type to = node.resultType();
  auto real = [](Value value, Type computed) {
    return tosa_lowering::isUnsigned(value)
               ? builder().getIntegerType(computed.getIntOrFloatBitWidth(),
                                          false)
               : computed;
  };
  Tensor x =
      node.input(0).as(real(node.op->getOperand(0), node.input(0).element()));
  Type wanted = real(node.op->getResult(0), to);
  if (x.isFloat() && to.isInteger() && !to.isInteger(1))
    x = map(widen(x), [&](Scalar value) {
      value = roundEven(value);
      unsigned bits = to.getIntOrFloatBitWidth();
      if (bits >= 32)
        return value;
      return wanted.isUnsignedInteger()
                 ? clamp(value, 0, llvm::maxUIntN(bits))
                 : clamp(value, llvm::minIntN(bits), llvm::maxIntN(bits));
    });
  return {convert(x, wanted, {.saturate = false}).as(to)};
}

Tensors rescale(const Operator &node) {
  auto op = mlir::cast<tosa::RescaleOp>(node.op);
  const Tensor &x = node.input(0);
  Type i64 = builder().getI64Type();
  auto zeroPoint = [&](size_t index, bool isUnsigned) {
    Scalar point = onlyElement(node.input(index)).asUnsigned(isUnsigned);
    Scalar wide = cast(point, i64);
    if (!point.type().isInteger(8))
      require(isUnsigned && point.type().isInteger(16)
                  ? wide == 0 || wide == 32768
                  : wide == 0,
              "a zero point must be 0 unless its type has 8 bits, or 32768 for "
              "u16");
    return wide;
  };
  bool fromUnsigned =
      op.getInputUnsigned() || tosa_lowering::isUnsigned(op.getInput());
  bool toUnsigned =
      op.getOutputUnsigned() || tosa_lowering::isUnsigned(op.getResult());
  Scalar before = zeroPoint(3, fromUnsigned), after = zeroPoint(4, toUnsigned);
  // Inexact rounding may be any that is close enough, and so the single one.
  bool roundsTwice = op.getRoundingMode() == tosa::RoundingMode::DOUBLE_ROUND;
  if (roundsTwice && !op.getScale32())
    fail("double rounding needs scale32");

  SmallVector<Access> inputs = {{x, loops(0, x.rank())}};
  for (size_t index : {1, 2}) {
    Dims channels = {op.getPerChannel() ? x.size(-1) : 1};
    Tensor factors = withShape(node.input(index), channels,
                               index == 1 ? "the multiplier" : "the shift");
    inputs.push_back(broadcastAccess(
        op.getPerChannel() ? factors : reshape(factors, {}), x.shape()));
  }
  return {
      compute(x.shape(), node.resultType(), inputs, [&](Operands in, Position) {
        Scalar centred = cast(in[0].asUnsigned(fromUnsigned), i64) - before;
        return saturate(applyScale(centred, in[1], in[2], roundsTwice) + after,
                        node.resultType(), toUnsigned);
      })};
}

} // namespace

void addElementwise(Lowerings &lowerings) {
  auto unary = [&](StringRef name, Scalar (*body)(Scalar)) {
    lowerings[name] = [=](const Operator &node) -> Tensors {
      return {each(node, 1, [&](Operands in) { return body(in[0]); })};
    };
  };
  auto binary = [&](StringRef name, Scalar (*body)(Scalar, Scalar)) {
    lowerings[name] = [=](const Operator &node) -> Tensors {
      return {each(node, 2, [&](Operands in) { return body(in[0], in[1]); })};
    };
  };
  unary("abs", abs);
  unary("bitwise_not", operator~);
  unary("ceil", ceil);
  unary("clz", [](Scalar x) {
    if (x.isFloat())
      fail("the operand must have integers");
    return apply<math::CountLeadingZerosOp>(x);
  });
  unary("cos", apply<math::CosOp>);
  unary("erf", erf);
  unary("exp", exp);
  unary("floor", floor);
  unary("log", log);
  unary("logical_not", operator~);
  unary("reciprocal", [](Scalar x) { return safeDivide(1, x); });
  unary("rsqrt", [](Scalar x) { return 1 / sqrt(x); });
  unary("sigmoid", sigmoid);
  unary("sin", apply<math::SinOp>);
  unary("tanh", tanh);
  binary("add", operator+);
  binary("bitwise_and", operator&);
  binary("bitwise_or", operator|);
  binary("bitwise_xor", operator^);
  binary("equal", operator==);
  binary("greater", operator>);
  binary("greater_equal", operator>=);
  binary("intdiv", safeDivide);
  binary("logical_and", operator&);
  binary("logical_left_shift",
         [](Scalar a, Scalar b) { return a << shiftAmount(b); });
  binary("logical_or", operator|);
  binary("logical_right_shift",
         [](Scalar a, Scalar b) { return a.asUnsigned() >> shiftAmount(b); });
  binary("logical_xor", operator^);
  binary("pow", pow);
  binary("sub", operator-);
  for (bool isLarger : {false, true})
    lowerings[isLarger ? "maximum" : "minimum"] =
        [=](const Operator &node) -> Tensors {
      return {each(node, 2, [&](Operands in) {
        return extreme(isLarger, node.ignoresNaN(), in[0], in[1]);
      })};
    };
  lowerings["select"] = [](const Operator &node) -> Tensors {
    return {where(node.input(0), node.input(1), node.input(2))};
  };
  lowerings["arithmetic_right_shift"] = shiftRight;
  lowerings["cast"] = lowerCast;
  lowerings["clamp"] = clampBetween;
  lowerings["mul"] = multiply;
  lowerings["negate"] = negate;
  lowerings["rescale"] = rescale;
  lowerings["table"] = lookUp;
}

} // namespace tenon::tosa_lowering
