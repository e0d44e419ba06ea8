#include "Builder/Compute.h"

#include "Builder/Reshape.h"
#include "Support/Error.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tenon {
namespace {

using Body = function_ref<Scalar(Scalar, Operands, Position)>;

AffineMap mapOf(int64_t loopCount, ArrayRef<AffineExpr> subscripts) {
  return AffineMap::get(loopCount, 0, subscripts, builder().getContext());
}

Scalar store(Scalar x, Type element) {
  return cast(x, storageType(element)).asUnsigned(element.isUnsignedInteger());
}

/// The value of a constant whose elements are all alike, or null.
Scalar uniformValue(const Tensor &tensor) {
  SplatElementsAttr elements;
  if (!matchPattern(tensor.value(), m_Constant(&elements)))
    return {};
  return {create<arith::ConstantOp>(elements.getSplatValue<TypedAttr>()),
          tensor.element().isUnsignedInteger()};
}

/// Runs the loops now, with the body folding each element.
Tensor unroll(const Dims &shape, Type element, Scalar initial,
              const Dims &reduced, ArrayRef<Access> inputs, Body body) {
  Integers sizes = staticShape(join<Dim>(shape, reduced)),
           counters(sizes.size());
  Scalars results;
  for (int64_t left = *product(shape).constant(); left > 0; --left) {
    Scalar running = initial;
    for (int64_t steps = *product(reduced).constant(); steps > 0; --steps) {
      Scalars operands, position;
      for (const Access &input : inputs)
        operands.push_back(input.tensor.at(join<Scalar>(
            mapOf(sizes.size(), input.subscripts).compose(counters))));
      for (int64_t counter : counters)
        position.push_back(indexConstant(counter));
      running = store(body(running, operands, position), element);
      for (int64_t axis = sizes.size() - 1;
           axis >= 0 && ++counters[axis] == sizes[axis]; --axis)
        counters[axis] = 0;
    }
    results.push_back(running);
  }
  return fromElements(shape, element, results);
}

void hoistInvariants(linalg::GenericOp generic) {
  for (Operation &op :
       llvm::make_early_inc_range(generic.getBody()->without_terminator()))
    if (!isa<linalg::IndexOp, tensor::ExtractOp>(op) && !op.getNumRegions() &&
        isPure(&op) && llvm::none_of(op.getOperands(), [&](Value operand) {
          return operand.getParentBlock() == generic.getBody();
        }))
      op.moveBefore(generic);
}

Tensor emitGeneric(const Tensor &initial, const Dims &reduced,
                   ArrayRef<Access> inputs, Body body) {
  int64_t rank = initial.rank(), loopCount = rank + reduced.size();
  if (initial.count() == 0 || product(reduced) == 0)
    return initial;
  SmallVector<Value> values;
  SmallVector<AffineMap> maps;
  Scalars operands;
  for (const Access &input : inputs) {
    if (int64_t(input.subscripts.size()) != input.tensor.rank())
      fail("a tensor has rank ", input.tensor.rank(), " where rank ",
           input.subscripts.size(), " is needed");
    operands.push_back(reduced.empty() ? uniformValue(input.tensor) : Scalar());
    if (operands.back().isNull()) {
      values.push_back(input.tensor.value());
      maps.push_back(mapOf(loopCount, input.subscripts));
    }
  }
  // Linalg takes each loop's length from an operand, as its own pools do.
  auto isMeasured = [&](AffineExpr counter) {
    return llvm::any_of(maps, [&](AffineMap map) {
      return llvm::is_contained(map.getResults(), counter);
    });
  };
  if (!llvm::all_of(loops(rank, loopCount), isMeasured)) {
    values.push_back(empty(reduced, initial.element()).value());
    maps.push_back(mapOf(loopCount, loops(rank, loopCount)));
  }
  maps.push_back(mapOf(loopCount, loops(0, rank)));
  SmallVector<utils::IteratorType> iterators(rank,
                                             utils::IteratorType::parallel);
  iterators.resize(loopCount, utils::IteratorType::reduction);
  auto generic = create<linalg::GenericOp>(initial.value().getType(), values,
                                           initial.value(), maps, iterators);

  Block &block = generic.getRegion().emplaceBlock();
  for (Value operand : generic->getOperands())
    block.addArgument(getElementTypeOrSelf(operand), location());
  {
    InBlock inside(&block);
    unsigned next = 0;
    for (auto [operand, input] : llvm::zip(operands, inputs))
      if (operand.isNull())
        operand = {block.getArgument(next++),
                   input.tensor.element().isUnsignedInteger()};
    Scalars position;
    for (int64_t number : llvm::seq(loopCount))
      position.push_back(create<linalg::IndexOp>(number).getResult());
    Scalar running(block.getArguments().back(),
                   initial.element().isUnsignedInteger());
    create<linalg::YieldOp>(
        store(body(running, operands, position), initial.element()).value());
    for (Scalar counter : position)
      if (counter.value().use_empty())
        counter.value().getDefiningOp()->erase();
  }
  hoistInvariants(generic);
  return {generic.getResult(0), initial.element(), initial.shape()};
}

bool areKnown(ArrayRef<Access> inputs) {
  return !inputs.empty() && llvm::all_of(inputs, [](const Access &input) {
    return input.tensor.isKnown();
  });
}

} // namespace

AffineExpr loop(int64_t number) { return builder().getAffineDimExpr(number); }

Subscripts loops(int64_t begin, int64_t end) {
  return llvm::map_to_vector<4>(axisRange(begin, end), loop);
}

Tensor compute(const Dims &shape, Type element, ArrayRef<Access> inputs,
               function_ref<Scalar(Operands, Position)> body) {
  auto step = [&](Scalar, Operands operands, Position position) {
    return body(operands, position);
  };
  if (isFew(shape) && areKnown(inputs))
    return unroll(shape, element, {}, {}, inputs, step);
  return emitGeneric(empty(shape, element), {}, inputs, step);
}

Tensor accumulate(const Tensor &initial, const Dims &reduced,
                  ArrayRef<Access> inputs, Body body) {
  auto fill = initial.value().getDefiningOp<linalg::FillOp>();
  if (fill && isFew(join<Dim>(initial.shape(), reduced)) && areKnown(inputs))
    return unroll(initial.shape(), initial.element(),
                  store(fill.value(), initial.element()), reduced, inputs,
                  body);
  return emitGeneric(initial, reduced, inputs, body);
}

Tensor generate(const Dims &shape, Type element,
                function_ref<Scalar(Position)> body) {
  return compute(shape, element, {},
                 [&](Operands, Position position) { return body(position); });
}

Tensor generateFrom(ArrayRef<Tensor> sources, const Dims &shape, Type element,
                    function_ref<Scalar(Position)> body) {
  if (!isFew(shape) || !llvm::all_of(sources, std::mem_fn(&Tensor::isKnown)))
    return generate(shape, element, body);
  return unroll(
      shape, element, {}, {}, {},
      [&](Scalar, Operands, Position position) { return body(position); });
}

Tensor mapTo(Type element, ArrayRef<Tensor> inputs,
             function_ref<Scalar(Operands)> body) {
  Dims shape;
  for (const Tensor &input : inputs)
    shape = broadcastShapes(shape, input.shape());
  SmallVector<Access> accesses;
  for (const Tensor &input : inputs)
    accesses.push_back(broadcastAccess(input, shape));
  return compute(shape, element, accesses, [&](Operands stored, Position) {
    Scalars operands;
    for (auto [x, input] : llvm::zip(stored, inputs))
      operands.push_back(
          convert(x, input.element(), widenedType(input.element())));
    Scalar result = body(operands);
    bool isStored = result.isLiteral() || result.type() == storageType(element);
    return isStored ? result : convert(result, result.type(), element);
  });
}

Tensor map(const Tensor &x, function_ref<Scalar(Scalar)> body) {
  return mapTo(x.element(), x, [&](Operands in) { return body(in[0]); });
}

Tensor map(const Tensor &a, const Tensor &b,
           function_ref<Scalar(Scalar, Scalar)> body) {
  return mapTo(a.element(), {a, b},
               [&](Operands in) { return body(in[0], in[1]); });
}

Tensor convert(const Tensor &x, Type element, Narrowing narrowing) {
  if (x.element() == element)
    return x;
  return compute(x.shape(), element, {{x, loops(0, x.rank())}},
                 [&](Operands in, Position) {
                   return convert(in[0], x.element(), element, narrowing);
                 });
}

Tensor widen(const Tensor &x) { return convert(x, widenedType(x.element())); }

Tensor asFloat(const Tensor &x) {
  return x.isFloat() ? widen(x) : convert(x, builder().getF64Type());
}

Tensor operator+(const Tensor &a, const Tensor &b) {
  return map(a, b, std::plus<>());
}
Tensor operator-(const Tensor &a, const Tensor &b) {
  return map(a, b, std::minus<>());
}
Tensor operator*(const Tensor &a, const Tensor &b) {
  return map(a, b, std::multiplies<>());
}
Tensor operator/(const Tensor &a, const Tensor &b) {
  return map(a, b, safeDivide);
}

Tensor operator+(const Tensor &a, Scalar b) {
  return map(a, [&](Scalar x) { return x + cast(b, x.type()); });
}
Tensor operator*(const Tensor &a, Scalar b) {
  return map(a, [&](Scalar x) { return x * cast(b, x.type()); });
}
Tensor operator/(const Tensor &a, Scalar b) {
  return map(a, [&](Scalar x) { return safeDivide(x, cast(b, x.type())); });
}

Tensor where(const Tensor &condition, const Tensor &a, const Tensor &b) {
  Dims shape =
      broadcastShapes(broadcastShapes(a.shape(), b.shape()), condition.shape());
  return compute(
      shape, a.element(),
      {broadcastAccess(condition, shape), broadcastAccess(a, shape),
       broadcastAccess(b, shape)},
      [](Operands in, Position) { return select(in[0], in[1], in[2]); });
}

Tensor exp(const Tensor &x) {
  return map(x, [](Scalar v) { return exp(v); });
}
Tensor log(const Tensor &x) {
  return map(x, [](Scalar v) { return log(v); });
}
Tensor sqrt(const Tensor &x) {
  return map(x, [](Scalar v) { return sqrt(v); });
}

} // namespace tenon
