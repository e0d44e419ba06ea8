#include "Conversion/ONNXToTOSA/Movement.h"

#include "Conversion/ONNXToTOSA/Formulas.h"
#include "Support/Error.h"

using namespace mlir;

namespace tenon::to_tosa {

namespace {

/// More runs of neighbours than this are gathered, and not sliced one by one.
constexpr size_t kMostRuns = 8;

/// The order in which a reshape can leave the elements where they are, if each
/// run of axes that it merges lies in memory as it does in the shape.
std::optional<Integers> orderAfter(const Term &x, ArrayRef<int64_t> shape) {
  Integers stored = llvm::filter_to_vector<6>(
      x.order, [&](int64_t axis) { return x.shape[axis] != 1; });
  Integers axes = stored, order;
  llvm::sort(axes);
  if (axes == stored)
    return axisRange(0, std::ssize(shape));
  // For each new axis, where its run starts in memory. Those of size 1 go
  // first.
  Integers places(shape.size(), -1);
  int64_t taken = 1, given = 1, start = 0, last = 0;
  size_t next = 0;
  for (int64_t axis : axes) {
    int64_t place = llvm::find(stored, axis) - stored.begin();
    if (taken == given)
      start = place;
    else if (place != last + 1)
      return std::nullopt;
    last = place;
    for (taken *= x.shape[axis]; given < taken; given *= shape[next++])
      places[next] = shape[next] == 1 ? -1 : start;
  }
  order = axisRange(0, std::ssize(shape));
  llvm::sort(order, [&](int64_t a, int64_t b) {
    return std::pair(places[a], a) < std::pair(places[b], b);
  });
  return order;
}

/// Each step `repeats` times in a row.
Term repeat(const Term &x, int64_t axis, int64_t repeats) {
  return reshape(tile(unsqueeze(x, axis + 1),
                      replaced(Integers(x.rank() + 1, 1), axis + 1, repeats)),
                 replaced(x.shape, axis, x.size(axis) * repeats));
}

Term takeEvery(const Term &x, int64_t axis, int64_t first, int64_t step,
               int64_t count) {
  if (step == 0)
    return tile(slice(x, axis, first, 1),
                replaced(Integers(x.rank(), 1), axis, count));
  if (step < 0)
    return reverse(takeEvery(x, axis, first + step * (count - 1), -step, count),
                   axis);
  // Whole groups of `step`, of which one column is taken.
  int64_t start =
      std::clamp<int64_t>(x.size(axis) - step * count,
                          std::max<int64_t>(first - step + 1, 0), first);
  Term groups = pad(x, axis, -start, start + step * count - x.size(axis));
  if (step == 1)
    return groups;
  Integers split(replaced(x.shape, axis, count));
  split.insert(split.begin() + axis + 1, step);
  return squeeze(slice(reshape(groups, split), axis + 1, first - start, 1),
                 axis + 1);
}

Term gatherAny(const Term &x, int64_t axis, const Term &indices) {
  Term front = moveAxis(x, axis, 0);
  // The other axes may stay in the order that they have.
  Integers rest = front.order;
  llvm::erase(rest, 0);
  Integers sizes = permuted(front.shape, rest);
  Term rows = gatherRows(reshape(transpose(front, join<int64_t>(0, rest)),
                                 {1, x.size(axis), countOf(sizes)}),
                         reshape(indices, {1, indices.count()}));
  Integers back(x.rank(), 0);
  for (auto [place, own] : llvm::enumerate(rest))
    back[own] = int64_t(place) + 1;
  Term all =
      transpose(reshape(rows, join<int64_t>(indices.count(), sizes)), back);
  ArrayRef<int64_t> shape = x.shape;
  return reshape(moveAxis(all, 0, axis),
                 join<int64_t>(shape.take_front(axis), indices.shape,
                               shape.drop_front(axis + 1)));
}

} // namespace

Term transpose(const Term &x, ArrayRef<int64_t> axes) {
  Integers shape = permuted(x.shape, axes);
  if (x.constant)
    return {x.constant->view(shape, permuted(stridesOf(x.shape), axes)), shape};
  return {x.value, Integers(llvm::map_range(x.order, [&](int64_t axis) {
            return llvm::find(axes, axis) - axes.begin();
          }))};
}

Term moveAxis(const Term &x, int64_t from, int64_t to) {
  return transpose(x, axesAfterMoving(x.rank(), from, to));
}

Term reshape(const Term &x, ArrayRef<int64_t> shape) {
  if (x.constant)
    return {*x.constant, shape};
  if (x.shape == shape)
    return x;
  std::optional<Integers> kept = orderAfter(x, shape);
  Integers order = kept.value_or(axisRange(0, std::ssize(shape)));
  Value source = kept ? x.value : x.stored();
  if (Operation *earlier = source.getDefiningOp();
      earlier && earlier->getName().getStringRef() == "tosa.reshape")
    source = earlier->getOperand(0);
  Integers sizes = permuted(shape, order);
  if (cast<ShapedType>(source.getType()).getShape() == ArrayRef(sizes))
    return {source, order};
  return emit("reshape", x.element(), shape, order,
              {source, shapeOperand(sizes)});
}

Term flatten(const Term &x) { return reshape(x, {x.count()}); }

Term withRank(const Term &x, int64_t rank) {
  return reshape(x, join<int64_t>(Integers(rank - x.rank(), 1), x.shape));
}

Term unsqueeze(const Term &x, int64_t axis) {
  Integers shape = x.shape;
  axis = normalizeAxis(axis, x.rank() + 1);
  shape.insert(shape.begin() + axis, 1);
  if (x.constant || axis == 0)
    return reshape(x, shape);
  // Just inside the axis before it, so that the two can be merged again.
  Integers order(llvm::map_range(
      x.order, [&](int64_t own) { return own + (own >= axis); }));
  order.insert(llvm::find(order, axis - 1) + 1, axis);
  return emit("reshape", x.element(), shape, order,
              {x.value, shapeOperand(permuted(shape, order))});
}

Term squeeze(const Term &x, int64_t axis) {
  Integers shape = x.shape;
  shape.erase(shape.begin() + normalizeAxis(axis, x.rank()));
  return reshape(x, shape);
}

Term alongAxis(const Term &x, int64_t axis, int64_t rank) {
  return reshape(
      x, replaced(Integers(rank, 1), normalizeAxis(axis, rank), x.count()));
}

Term slice(const Term &x, ArrayRef<int64_t> starts, ArrayRef<int64_t> sizes) {
  if (x.shape == sizes)
    return x;
  if (countOf(sizes) == 0)
    return literal(x.element(), 0, sizes);
  if (x.constant) {
    Integers strides = stridesOf(x.shape);
    int64_t first = 0;
    for (auto [start, stride] : llvm::zip(starts, strides))
      first += start * stride;
    return {x.constant->view(sizes, strides, first), sizes};
  }
  return emit("slice", x.element(), sizes, x.order,
              {x.value, shapeOperand(permuted(starts, x.order)),
               shapeOperand(permuted(sizes, x.order))});
}

Term slice(const Term &x, int64_t axis, int64_t start, int64_t size) {
  axis = normalizeAxis(axis, x.rank());
  return slice(x, replaced(Integers(x.rank(), 0), axis, start),
               replaced(x.shape, axis, size));
}

Term reverse(const Term &x, int64_t axis) {
  axis = normalizeAxis(axis, x.rank());
  if (x.size(axis) <= 1)
    return x;
  if (!x.constant)
    return emit("reverse", x.element(), x.shape, x.order, x.value,
                axisAttribute(x.place(axis)));
  Integers strides = stridesOf(x.shape);
  return {x.constant->view(x.shape, replaced(strides, axis, -strides[axis]),
                           (x.size(axis) - 1) * strides[axis]),
          x.shape};
}

Term concat(ArrayRef<Term> given, int64_t axis) {
  // The longest list of tensors at level 8K.
  constexpr size_t kMostParts = 64;
  Terms parts = llvm::filter_to_vector<2>(
      given, [](const Term &part) { return part.count() > 0; });
  if (parts.size() <= 1)
    return parts.empty() ? given[0] : parts[0];
  axis = normalizeAxis(axis, parts[0].rank());
  Integers shape(replaced(parts[0].shape, axis, 0)), ends;
  for (const Term &part : parts)
    ends.push_back(shape[axis] += part.size(axis));
  Type element = parts[0].element();
  if (llvm::all_of(parts, [](const Term &part) { return part.constant; })) {
    int64_t inner = stridesOf(shape)[axis];
    return tabulate(element, shape, [&](int64_t position) {
      int64_t step = position / inner % shape[axis];
      size_t number = llvm::upper_bound(ends, step) - ends.begin();
      int64_t size = parts[number].size(axis),
              row = position / inner / shape[axis] * size + step -
                    (ends[number] - size);
      return (*parts[number].constant)[row * inner + position % inner];
    });
  }
  if (ArrayRef<Term> all = parts; all.size() > kMostParts)
    return concat({concat(all.take_front(all.size() / 2), axis),
                   concat(all.drop_front(all.size() / 2), axis)},
                  axis);
  Integers order = leadingOrder(parts);
  return emit("concat", element, shape, order,
              llvm::map_to_vector(
                  parts, [&](const Term &part) { return part.stored(order); }),
              axisAttribute(llvm::find(order, axis) - order.begin()));
}

Term pad(const Term &x, ArrayRef<int64_t> before, ArrayRef<int64_t> after,
         const Term &value) {
  Integers starts, sizes, shape, amounts;
  for (auto [size, low, high] : llvm::zip_equal(x.shape, before, after)) {
    starts.push_back(std::max<int64_t>(-low, 0));
    sizes.push_back(std::max<int64_t>(
        size - starts.back() + std::min<int64_t>(high, 0), 0));
    shape.push_back(size + low + high);
  }
  Term y = slice(x, starts, sizes);
  if (y.shape == shape)
    return y;
  if (y.count() == 0)
    return broadcastTo(reshape(value, {}), shape);
  if (!y.constant && value.constant) {
    for (int64_t axis : y.order)
      amounts.append({std::max<int64_t>(before[axis], 0),
                      std::max<int64_t>(after[axis], 0)});
    return emit("pad", y.element(), shape, y.order,
                {y.value, shapeOperand(amounts), flatten(value).stored()});
  }
  for (int64_t axis : llvm::seq(x.rank())) {
    auto border = [&](int64_t size) {
      return broadcastTo(reshape(value, {}),
                         replaced(y.shape, axis, std::max<int64_t>(size, 0)));
    };
    y = concat({border(before[axis]), y, border(after[axis])}, axis);
  }
  return y;
}

Term pad(const Term &x, int64_t axis, int64_t before, int64_t after,
         double value) {
  Integers none(x.rank(), 0);
  axis = normalizeAxis(axis, x.rank());
  return pad(x, replaced(none, axis, before), replaced(none, axis, after),
             literal(x.element(), value));
}

Term tile(const Term &x, ArrayRef<int64_t> repeats) {
  Integers shape, split, strides;
  for (auto [size, count, stride] :
       llvm::zip_equal(x.shape, repeats, stridesOf(x.shape))) {
    shape.push_back(size * count);
    split.append({count, size});
    strides.append({0, stride});
  }
  if (shape == x.shape)
    return x;
  if (countOf(shape) == 0)
    return literal(x.element(), 0, shape);
  if (x.constant)
    return {x.constant->view(split, strides), shape};
  return emit("tile", x.element(), shape, x.order,
              {x.value, shapeOperand(permuted(repeats, x.order))});
}

Term broadcastTo(const Term &x, ArrayRef<int64_t> shape) {
  Term ranked = withRank(x, std::ssize(shape));
  Integers repeats;
  for (auto [size, wanted] : llvm::zip(ranked.shape, shape))
    repeats.push_back(size == wanted ? 1 : wanted);
  return tile(ranked, repeats);
}

Integers progression(int64_t first, int64_t step, int64_t count) {
  return Integers(llvm::map_range(
      llvm::seq(count), [&](int64_t index) { return first + index * step; }));
}

Term take(const Term &x, int64_t axis, ArrayRef<int64_t> indices) {
  axis = normalizeAxis(axis, x.rank());
  int64_t size = x.size(axis), count = std::ssize(indices);
  for (int64_t index : indices)
    if (index < 0 || index >= size)
      fail("index ", index, " is out of range for an axis of size ", size);
  auto shape = replaced(x.shape, axis, count);
  if (countOf(shape) == 0)
    return literal(x.element(), 0, shape);
  if (int64_t inner = stridesOf(x.shape)[axis]; x.constant)
    return tabulate(x.element(), shape, [&](int64_t position) {
      int64_t row = position / inner;
      return (*x.constant)[(row / count * size + indices[row % count]) * inner +
                           position % inner];
    });
  if (int64_t repeats = count / size;
      size > 1 && repeats > 1 && count % size == 0 &&
      llvm::all_of(llvm::seq(count),
                   [&](int64_t at) { return indices[at] == at / repeats; }))
    return repeat(x, axis, repeats);

  Terms runs;
  for (ArrayRef<int64_t> rest = indices; !rest.empty();) {
    if (runs.size() == kMostRuns)
      return gatherAny(x, axis, listOf(indices));
    int64_t step = rest.size() > 1 ? rest[1] - rest[0] : 1, length = 1;
    while (length < std::ssize(rest) && rest[length] - rest[length - 1] == step)
      ++length;
    if (length == 2 && std::abs(step) > 1)
      step = length = 1;
    runs.push_back(takeEvery(x, axis, rest[0], step, length));
    rest = rest.drop_front(length);
  }
  return concat(runs, axis);
}

Term gather(const Term &x, int64_t axis, const Term &indices) {
  axis = normalizeAxis(axis, x.rank());
  if (!indices.constant)
    return gatherAny(x, axis, indices);
  Integers known;
  for (int64_t position : llvm::seq(indices.count()))
    known.push_back(int64_t((*indices.constant)[position]));
  ArrayRef<int64_t> shape = x.shape;
  return reshape(take(x, axis, known),
                 join<int64_t>(shape.take_front(axis), indices.shape,
                               shape.drop_front(axis + 1)));
}

Term gatherRows(const Term &x, const Term &indices) {
  if (x.element().isInteger(1))
    return convert(gatherRows(convert(x, integerType(8)), indices),
                   x.element());
  Integers shape{x.size(0), indices.size(1), x.size(2)};
  if (x.constant && indices.constant)
    return gather(reshape(x, {x.size(0) * x.size(1), x.size(2)}), 0,
                  indices + iota(x.size(0), 0, 2) * x.size(1));
  return emit("gather", x.element(), shape, {0, 1, 2},
              {x.stored(), indices.stored()});
}

Term scatterRows(const Term &x, const Term &indices, const Term &rows) {
  if (Type byte = integerType(8); x.element().isInteger(1))
    return convert(scatterRows(convert(x, byte), indices, convert(rows, byte)),
                   x.element());
  if (rows.count() == 0)
    return x;
  return emit("scatter", x.element(), x.shape, {0, 1, 2},
              {x.stored(), indices.stored(), rows.stored()});
}

} // namespace tenon::to_tosa
