// Operators that sort or pick elements, so that a size depends on the data.
#include "Builder/Indexing.h"
#include "Conversion/ONNXToLinalg/Families.h"

using namespace mlir;

namespace tenon::onnx {
namespace {

/// The coordinates, as `[rank, count]`, of offsets into a tensor of `shape`.
Tensor unravel(const Tensor &offsets, const Dims &shape) {
  Tensors rows{empty({0, offsets.size(0)}, offsets.element())};
  for (auto [axis, size] : llvm::enumerate(shape)) {
    Tensor within =
        offsets / product(ArrayRef(shape).drop_front(axis + 1)).scalar();
    rows.push_back(unsqueeze(map(within,
                                 [&](Scalar x) {
                                   return safeRemainder(
                                       x, cast(size.scalar(), x.type()));
                                 }),
                             0));
  }
  return concat(rows, 0);
}

Tensor nonZero(Node &node) {
  Tensor x = node.input(0);
  return unravel(positionsOfTrue(flatten(convert(x, builder().getI1Type()))),
                 x.shape());
}

Tensor compress(Node &node) {
  Tensor x = node.has("axis") ? node.input(0) : flatten(node.input(0));
  int64_t axis = node.has("axis") ? node.axis("axis", 0) : 0;
  return gather(
      x, axis, checkedIndices(positionsOfTrue(node.input(1, 1)), x.size(axis)));
}

/// The positions of the first `k` of each row, in order. Each place of a short
/// list takes one pass over the row, which beats sorting all of it.
Tensor firstInOrder(const Tensor &rows, const Dim &k,
                    function_ref<Scalar(Scalar, Scalar)> precedes) {
  constexpr int64_t kShortList = 16;
  if (!k.isConstant() || k.constant() > kShortList)
    return slice(sortedOrder(rows.shape(),
                             [&](Position a, Position b) {
                               return precedes(rows.at(a), rows.at(b));
                             }),
                 -1, 0, k);
  Dims shape = replaced(rows.shape(), rows.rank() - 1, k);
  return forEachPosition(
      shape, {full(shape, builder().getI64Type(), 0)},
      [&](Position place, const Tensors &now) -> Tensors {
        auto valueAt = [&](Scalar index) {
          return rows.at(join<Scalar>(place.drop_back(), index));
        };
        Scalar previous = toIndex(now[0].at(
                   join<Scalar>(place.drop_back(), max(place.back() - 1, 0)))),
               bound = valueAt(previous);
        Values best = forLoop(
            0, rows.size(-1).scalar(), 1, {indexConstant(-1), bound},
            [&](Scalar index, Values sofar) -> Values {
              Scalar value = valueAt(index),
                     leader(sofar[1], value.isUnsigned());
              Scalar remains = place.back() == 0 || precedes(bound, value) ||
                               (index > previous && !precedes(value, bound));
              Scalar leads =
                  remains && (Scalar(sofar[0]) < 0 || precedes(value, leader));
              return {select(leads, index, sofar[0]),
                      select(leads, value, leader)};
            });
        return {withElement(now[0], place, best[0])};
      })[0];
}

Data topK(Node &node) {
  node.ignore({"sorted"});
  int64_t axis = node.axis("axis", -1);
  bool largest = node.flag("largest", true);
  Tensor rows = moveAxis(node.input(0), axis, -1);
  Dim k = asSize(node.has("k") ? node.integer("k") : node.dim(1));
  requireAtMost(k, rows.size(-1),
                "K is {0} but the axis has only {1} elements");
  Tensor order = firstInOrder(rows, k, [&](Scalar a, Scalar b) {
    return largest ? sortsBefore(b, a) : sortsBefore(a, b);
  });
  return {moveAxis(gatherElements(rows, rows.rank() - 1, order), -1, axis),
          moveAxis(order, -1, axis)};
}

/// `result[places[i]] = values[i]`, for a permutation `places`.
Tensor permuted(const Tensor &values, const Tensor &places) {
  return scatter(
      full(places.shape(), values.element(), 0), values,
      [&](Position at) { return Scalars{toIndex(places.at(at))}; },
      [](Scalar, Scalar value) { return value; });
}

Data unique(Node &node) {
  Type i1 = builder().getI1Type(), i64 = builder().getI64Type();
  Tensor x = node.has("axis") ? node.input(0) : flatten(node.input(0));
  if (!x.element().isIntOrFloat())
    fail("strings cannot be sorted");
  int64_t axis = node.has("axis") ? node.axis("axis", 0) : 0;
  Tensor moved = moveAxis(widen(x), axis, 0);
  Dim count = x.size(axis),
      width = product(ArrayRef(moved.shape()).drop_front());
  Tensor rows = reshape(moved, {count, width});
  // From the last column to the first, so that the first difference decides.
  auto precedes = [&](Position a, Position b) -> Scalar {
    return forLoop(0, width.scalar(), 1, {constant(false, i1)},
                   [&](Scalar step, Values later) -> Values {
                     Scalar column = (width - 1).scalar() - step,
                            left = rows.at({a[0], column}),
                            right = rows.at({b[0], column});
                     return {sortsBefore(left, right) ||
                             (!sortsBefore(right, left) && Scalar(later[0]))};
                   })[0];
  };
  Tensor order = sortedOrder({count}, precedes);
  Tensor opens = generate({count}, i1, [&](Position at) {
    return at[0] == 0 || precedes(toIndex(order.at(max(at[0] - 1, 0))),
                                  toIndex(order.at(at)));
  });
  Tensor starts = positionsOfTrue(opens), firsts = gather(order, 0, starts);
  Tensor counts =
      slice(concat({starts, fromDims(count)}, 0), 0, 1, starts.size(0)) -
      starts;
  Tensor groups =
      permuted(scan(convert(opens, i64), 0, std::plus<>()) + -1, order);
  if (!node.flag("sorted", true)) {
    Tensor byFirst = sortedOrder(firsts.shape(), [&](Position a, Position b) {
      return firsts.at(a) < firsts.at(b);
    });
    groups = gather(permuted(generate(byFirst.shape(), i64,
                                      [](Position at) { return at[0]; }),
                             byFirst),
                    0, groups);
    counts = gather(counts, 0, byFirst);
    firsts = gather(firsts, 0, byFirst);
  }
  return {gather(x, axis, firsts), firsts, groups, counts};
}

/// Intersection over union, of two boxes of one image.
Scalar overlap(const Tensor &boxes, Scalar image, Scalar a, Scalar b,
               bool centred) {
  Scalars areas(3, constant(1, boxes.element()));
  for (int axis : {0, 1}) {
    Scalars low, high;
    for (auto [index, box] : llvm::enumerate(Scalars{a, b})) {
      Scalar first = boxes.at({image, box, axis}),
             second = boxes.at({image, box, axis + 2});
      low.push_back(centred ? first - second / 2 : min(first, second));
      high.push_back(centred ? first + second / 2 : max(first, second));
      areas[index] = areas[index] * (high.back() - low.back());
    }
    areas[2] = areas[2] * max(min(high[0], high[1]) - max(low[0], low[1]), 0);
  }
  return select(areas[2] > 0, areas[2] / (areas[0] + areas[1] - areas[2]), 0);
}

Tensor nonMaxSuppression(Node &node) {
  Type i64 = builder().getI64Type();
  Tensor scores = node.input(1, 3),
         boxes = withShape(node.input(0), {scores.size(0), scores.size(2), 4},
                           "boxes");
  bool centred = node.flag("center_point_box");
  Scalar limit = (node.has(2) ? node.dim(2) : 0).scalar(),
         allowed = node.has(3) ? onlyElement(node.input(3)) : 0;
  Tensor order = sortedOrder(scores.shape(), [&](Position a, Position b) {
    return sortsBefore(scores.at(b), scores.at(a));
  });
  Scalar least = node.has(4) ? onlyElement(node.input(4)) : Scalar();

  // For each image and class: the boxes that are kept, then -1s; and their
  // number.
  Tensors state{full(scores.shape(), i64, -1),
                full({scores.size(0), scores.size(1)}, i64, 0)};
  Tensor kept = forEachPosition(
      scores.shape(), state, [&](Position at, const Tensors &now) -> Tensors {
        Scalar box = toIndex(order.at(at)),
               count = toIndex(now[1].at(at.drop_back())),
               keeps = count < limit;
        if (!least.isNull())
          keeps = keeps && scores.at({at[0], at[1], box}) > least;
        keeps = forLoop(
            0, select(keeps, count, 0), 1, {keeps},
            [&](Scalar other, Values still) -> Values {
              return {Scalar(still[0]) &&
                      !(overlap(boxes, at[0], box,
                                toIndex(now[0].at({at[0], at[1], other})),
                                centred) > allowed)};
            })[0];
        return {
            withElement(now[0], {at[0], at[1], count}, select(keeps, box, -1)),
            withElement(now[1], at.drop_back(), count + toIndex(keeps))};
      })[0];
  Tensor places = positionsOfTrue(flatten(mapTo(
      builder().getI1Type(), kept, [](Operands in) { return in[0] >= 0; })));
  return moveAxis(concat({slice(unravel(places, scores.shape()), 0, 0, 2),
                          unsqueeze(gather(flatten(kept), 0, places), 0)},
                         0),
                  1, 0);
}

} // namespace

Lowerings selectionLowerings() {
  return {
      {"Compress", compress}, {"NonMaxSuppression", nonMaxSuppression},
      {"NonZero", nonZero},   {"TopK", topK},
      {"Unique", unique},
  };
}

} // namespace tenon::onnx
