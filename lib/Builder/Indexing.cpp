#include "Builder/Indexing.h"

#include "Builder/Control.h"
#include "Builder/Reduce.h"
#include "Builder/Reshape.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tenon {

Tensor checkedIndices(const Tensor &indices, const Dim &size) {
  Tensor wide = convert(indices, builder().getI64Type());
  Scalar limit = cast(size.scalar(), wide.element());
  requireAll(
      wide, [&](Scalar index) { return index >= -limit && index < limit; },
      size.isConstant() ? "an index is out of range for size " +
                              std::to_string(*size.constant())
                        : "an index is out of range");
  // Clamped, so that no read strays even if it runs ahead of the check.
  return map(wide, [&](Scalar index) {
    return max(min(select(index < 0, index + limit, index), limit - 1), 0);
  });
}

/// As `compute` over `indices`, but known only if `x` is too.
static Tensor lookUp(const Tensor &x, const Dims &shape, const Tensor &indices,
                     int64_t firstAxis,
                     function_ref<Scalars(Scalar, Position)> source) {
  if (indices.isKnown())
    return generateFrom(x, shape, x.element(), [&](Position at) {
      return x.at(
          source(toIndex(indices.at(at.slice(firstAxis, indices.rank()))), at));
    });
  return compute(shape, x.element(),
                 {{indices, loops(firstAxis, firstAxis + indices.rank())}},
                 [&](Operands in, Position at) {
                   return x.at(source(toIndex(in[0]), at));
                 });
}

Tensor gather(const Tensor &x, int64_t axis, const Tensor &indices) {
  ArrayRef<Dim> sizes = x.shape();
  Dims shape = join<Dim>(sizes.take_front(axis), indices.shape(),
                         sizes.drop_front(axis + 1));
  if (indices.isKnown() && indices.count() == 1)
    return reshape(slice(x, axis, toDims(indices)[0], 1), shape);
  return lookUp(x, shape, indices, axis, [&](Scalar index, Position at) {
    return join<Scalar>(at.take_front(axis), index,
                        at.drop_front(axis + indices.rank()));
  });
}

Tensor gatherElements(const Tensor &x, int64_t axis, const Tensor &indices) {
  return lookUp(x, indices.shape(), indices, 0, [&](Scalar index, Position at) {
    return replaced(at, axis, index);
  });
}

Tensor withElement(const Tensor &x, Position position, Scalar element) {
  if (x.count() == 0)
    return x;
  Value stored = cast(element, storageType(x.element()));
  return {create<tensor::InsertOp>(stored, x.value(), join<Value>(position)),
          x.element(), x.shape()};
}

Tensors forEachPosition(const Dims &shape, const Tensors &initial,
                        function_ref<Tensors(Position, Tensors)> body) {
  if (shape.empty())
    return body({}, initial);
  if (product(shape) == 0)
    return initial;
  auto valuesOf = [](const Tensors &tensors) {
    return Values(llvm::map_range(tensors, std::mem_fn(&Tensor::value)));
  };
  auto tensorsOf = [&](const Values &values) {
    Tensors tensors;
    for (auto [value, first] : llvm::zip(values, initial))
      tensors.emplace_back(value, first.element(), first.shape());
    return tensors;
  };
  return tensorsOf(forLoop(0, shape[0].scalar(), 1, valuesOf(initial),
                           [&](Scalar index, const Values &carried) {
                             return valuesOf(forEachPosition(
                                 Dims(ArrayRef(shape).drop_front()),
                                 tensorsOf(carried),
                                 [&](Position rest, const Tensors &now) {
                                   return body(join<Scalar>(index, rest), now);
                                 }));
                           }));
}

Tensor scatter(const Tensor &x, const Tensor &updates,
               function_ref<Scalars(Position)> target,
               function_ref<Scalar(Scalar, Scalar)> combine) {
  return forEachPosition(
      updates.shape(), {x}, [&](Position from, const Tensors &now) -> Tensors {
        Scalars to = target(from);
        return {
            withElement(now[0], to, combine(now[0].at(to), updates.at(from)))};
      })[0];
}

Tensor scan(const Tensor &x, int64_t axis,
            function_ref<Scalar(Scalar, Scalar)> combine) {
  return forEachPosition(
      replaced(x.shape(), axis, max(x.size(axis) - 1, 0)), {x},
      [&](Position before, const Tensors &now) -> Tensors {
        Scalars here = replaced(before, axis, before[axis] + 1);
        return {withElement(now[0], here,
                            combine(now[0].at(before), now[0].at(here)))};
      })[0];
}

Tensor positionsOfTrue(const Tensor &mask) {
  Type i64 = builder().getI64Type();
  if (mask.isKnown())
    if (std::optional<Integers> flags = toConstants(toDims(mask)))
      return constantTensor(
          llvm::filter_to_vector(axisRange(0, flags->size()),
                                 [&](int64_t at) { return (*flags)[at]; }));
  // Every position is written, and only those that are true are kept.
  Tensor room = full({mask.size(0) + 1}, i64, 0);
  Values done = forLoop(
      0, mask.size(0).scalar(), 1, {room.value(), indexConstant(0)},
      [&](Scalar at, Values now) -> Values {
        Scalar count = now[1];
        return {withElement({now[0], i64, room.shape()}, count, at).value(),
                count + toIndex(mask.at(at))};
      });
  return slice({done[0], i64, room.shape()}, 0, 0, max(Dim::of(done[1]), 0));
}

// A merge sort in which each element of a merged run is found by itself, with a
// binary search for how many of those before it come from the left run.
Tensor sortedOrder(const Dims &shape,
                   function_ref<Scalar(Position, Position)> precedes) {
  Type i64 = builder().getI64Type();
  Tensor unsorted = generate(shape, i64, [](Position at) { return at.back(); });
  if (product(shape) == 0)
    return unsorted;
  Scalar length = shape.back().scalar();
  auto merge = [&](const Tensor &order, Scalar width, Position at) {
    Position row = at.drop_back();
    auto item = [&](Scalar index) {
      return join<Scalar>(
          row, toIndex(order.at(join<Scalar>(row, min(index, length - 1)))));
    };
    Scalar rank = at.back() % (width * 2), left = at.back() - rank;
    Scalar right = min(left + width, length), end = min(right + width, length);
    Values bounds = whileLoop(
        {max(rank - (end - right), 0), min(rank, right - left)},
        [](Values range) { return Scalar(range[0]) < range[1]; },
        [&](Values range) -> Values {
          Scalar middle = (Scalar(range[0]) + range[1]) / 2;
          Scalar enough =
              precedes(item(right + rank - middle - 1), item(left + middle));
          return {select(enough, range[0], middle + 1),
                  select(enough, middle, range[1])};
        });
    Scalar nextLeft = left + bounds[0], nextRight = right + rank - bounds[0];
    Scalars first = item(nextLeft), second = item(nextRight);
    return select(nextLeft >= right ||
                      (nextRight < end && precedes(second, first)),
                  second.back(), first.back());
  };
  Values sorted = whileLoop(
      {indexConstant(1), unsorted.value()},
      [&](Values now) { return Scalar(now[0]) < length; },
      [&](Values now) -> Values {
        Tensor order(now[1], i64, shape);
        return {Scalar(now[0]) * 2, generate(shape, i64, [&](Position at) {
                                      return merge(order, now[0], at);
                                    }).value()};
      });
  return {sorted[1], i64, shape};
}

Scalar sortsBefore(Scalar a, Scalar b) {
  return a.isFloat() ? a < b || (isNaN(b) && !isNaN(a)) : a < b;
}

} // namespace tenon
