#include "Builder/Reshape.h"

#include "Support/Error.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tenon {
namespace {

SmallVector<OpFoldResult> folded(ArrayRef<Dim> dims) {
  return llvm::map_to_vector(dims, std::mem_fn(&Dim::fold));
}

bool areAll(ArrayRef<Dim> dims, int64_t value) {
  return llvm::all_of(dims, [&](const Dim &dim) { return dim == value; });
}

/// Whether `part` is `whole` cut to some length above 1, as a slice of a table
/// of positions is. Then it is 1 only where `whole` is.
bool isCapped(const Dim &part, const Dim &whole) {
  auto sides = part.asMin();
  auto caps = [&](const Dim &size, const Dim &cap) {
    return cap.constant() > 1 && (size == whole || isCapped(size, whole));
  };
  return sides && (caps(sides->first, sides->second) ||
                   caps(sides->second, sides->first));
}

/// What two sizes that agree or are 1 broadcast to; the product makes 0 win.
Dim broadcastOf(const Dim &a, const Dim &b) { return min(max(a, b), a * b); }

/// Whether `whole` came from broadcasting `part` with other sizes.
bool wasBroadcast(const Dim &part, const Dim &whole) {
  auto sides = whole.asMin();
  auto sources = sides ? sides->first.asMax() : std::nullopt;
  if (!sources || whole != broadcastOf(sources->first, sources->second))
    return false;
  return sources->first == part || sources->second == part ||
         wasBroadcast(part, sources->first) ||
         wasBroadcast(part, sources->second);
}

/// Whether `size` may be 1 at run time while `target` is not.
bool mayStretch(const Dim &size, const Dim &target) {
  return size != target && !size.isConstant() && !(size.lowerBound() > 1) &&
         !isCapped(size, target) && !isCapped(target, size);
}

constexpr const char *kBroadcastClash = "sizes {0} and {1} do not broadcast";

Dim broadcastSizes(const Dim &a, const Dim &b) {
  if (a == b || b == 1 || wasBroadcast(b, a))
    return a;
  if (a == 1 || wasBroadcast(a, b))
    return b;
  bool first = mayStretch(a, b), second = mayStretch(b, a);
  if (!first && !second)
    return unify(a, b, kBroadcastClash);
  Scalar fits = create<arith::CmpIOp>(arith::CmpIPredicate::eq,
                                      a.scalar().value(), b.scalar().value())
                    .getResult();
  if (first)
    fits = fits || a.scalar() == 1;
  if (second)
    fits = fits || b.scalar() == 1;
  require(fits, kBroadcastClash);
  return first && second ? broadcastOf(a, b) : first ? b : a;
}

/// Splits two shapes into the most runs of axes that provably hold the same
/// number of elements.
std::pair<SmallVector<ReassociationIndices>, SmallVector<ReassociationIndices>>
matchAxes(ArrayRef<Dim> from, ArrayRef<Dim> to) {
  SmallVector<ReassociationIndices> sources, targets;
  int64_t sourceRank = from.size(), targetRank = to.size();
  for (int64_t i = 0, j = 0; i < sourceRank;) {
    auto findEnds = [&]() -> std::pair<int64_t, int64_t> {
      for (int64_t endI = i + 1; endI < sourceRank; ++endI)
        for (int64_t endJ = j + 1; endJ < targetRank; ++endJ)
          if (product(from.slice(i, endI - i)) ==
              product(to.slice(j, endJ - j)))
            return {endI, endJ};
      return {sourceRank, targetRank};
    };
    auto [endI, endJ] = findEnds();
    sources.emplace_back(ArrayRef(axisRange(i, endI)));
    targets.emplace_back(ArrayRef(axisRange(j, endJ)));
    i = endI;
    j = endJ;
  }
  return {sources, targets};
}

RankedTensorType collapsedType(ArrayRef<Dim> shape, Type element,
                               ArrayRef<ReassociationIndices> groups) {
  return tensor::CollapseShapeOp::inferCollapsedType(
      tensorType(shape, element), SmallVector<ReassociationIndices>(groups));
}

} // namespace

Dims broadcastShapes(ArrayRef<Dim> a, ArrayRef<Dim> b) {
  size_t rank = std::max(a.size(), b.size());
  Dims left = join<Dim>(Dims(rank - a.size(), 1), a),
       right = join<Dim>(Dims(rank - b.size(), 1), b);
  for (size_t axis = 0; axis < rank; ++axis)
    left[axis] = broadcastSizes(left[axis], right[axis]);
  return left;
}

Access broadcastAccess(const Tensor &x, ArrayRef<Dim> shape) {
  int64_t skipped = shape.size() - x.rank();
  Dims stretched = x.shape();
  Subscripts subscripts;
  for (auto [axis, target] : llvm::enumerate(shape.drop_front(skipped))) {
    bool repeats = x.size(axis) == 1 && target != 1;
    subscripts.push_back(repeats ? builder().getAffineConstantExpr(0)
                                 : loop(skipped + axis));
    if (mayStretch(x.size(axis), target))
      stretched[axis] = target;
  }
  if (stretched == x.shape())
    return {x, subscripts};
  // Linalg does not broadcast a dynamic size, so the stride is 0 or 1.
  Tensor copy = generate(stretched, x.element(), [&](Position position) {
    Scalars source(position);
    for (int64_t axis : llvm::seq(x.rank()))
      if (stretched[axis] != x.size(axis))
        source[axis] = source[axis] * toIndex(x.size(axis).scalar() != 1);
    return x.at(source);
  });
  return {copy, subscripts};
}

void requireBroadcast(const Tensor &x, ArrayRef<Dim> shape) {
  if (x.rank() > int64_t(shape.size()))
    fail("a tensor of rank ", x.rank(), " does not broadcast to rank ",
         shape.size());
  for (auto [size, target] : llvm::zip(x.shape(), shape.take_back(x.rank())))
    requireEqual(broadcastSizes(size, target), target,
                 "size {0} does not broadcast to size {1}");
}

Tensor broadcastTo(const Tensor &x, const Dims &shape) {
  if (x.shape() == shape)
    return x;
  requireBroadcast(x, shape);
  return compute(shape, x.element(), broadcastAccess(x, shape),
                 [](Operands in, Position) { return in[0]; });
}

Tensor withShape(const Tensor &x, const Dims &shape, const Twine &name) {
  if (x.rank() != int64_t(shape.size()))
    fail(name.str(), " has rank ", x.rank(), " where rank ", shape.size(),
         " is needed");
  for (int64_t axis : llvm::seq(x.rank()))
    requireEqual(x.size(axis), shape[axis],
                 name + " has size {0} along axis " + Twine(axis) +
                     " where {1} is needed");
  return {x.value(), x.element(), shape};
}

Tensor reshape(const Tensor &x, const Dims &shape) {
  if (x.shape() == shape)
    return x;
  RankedTensorType type = tensorType(shape, x.element());
  // Views are never allocated, so nothing else would notice `x` overflowing.
  if (llvm::any_of(shape, [&](const Dim &size) {
        return size != 1 && !llvm::is_contained(x.shape(), size);
      }))
    requireCountable(x.shape());
  requireEqual(x.count(), product(shape),
               "{0} elements cannot be reshaped to a shape that holds {1}");
  if (x.count() == 0 || product(shape) == 0)
    return empty(shape, x.element());
  if (x.isKnown() && isFew(shape))
    return fromElements(shape, x.element(), elementsOf(x));
  if (shape.empty()) {
    Tensor ones(x.value(), x.element(), Dims(x.rank(), 1));
    return {create<tensor::CollapseShapeOp>(type, ones.value(),
                                            ArrayRef<ReassociationIndices>()),
            x.element(), shape};
  }
  if (x.rank() == 0) {
    Dims ones(shape.size(), 1);
    return {create<tensor::ExpandShapeOp>(
                tensorType(ones, x.element()), x.value(),
                ArrayRef<ReassociationIndices>(), folded(ones)),
            x.element(), shape};
  }

  auto [sources, targets] = matchAxes(x.shape(), shape);
  Value value = x.value();
  if (int64_t(sources.size()) < x.rank())
    value = create<tensor::CollapseShapeOp>(value, sources);
  if (targets.size() < shape.size()) {
    if (Type middle = collapsedType(shape, x.element(), targets);
        middle != value.getType())
      value = create<tensor::CastOp>(middle, value);
    value = create<tensor::ExpandShapeOp>(type, value, targets, folded(shape));
  }
  return {value, x.element(), shape};
}

Tensor flatten(const Tensor &x) { return reshape(x, {x.count()}); }

Tensor unsqueeze(const Tensor &x, ArrayRef<int64_t> axes) {
  Integers added = normalizeAxes(axes, x.rank() + axes.size());
  llvm::sort(added);
  Dims shape = x.shape();
  for (int64_t axis : added)
    shape.insert(shape.begin() + axis, 1);
  return reshape(x, shape);
}

Tensor squeeze(const Tensor &x, ArrayRef<int64_t> axes) {
  Integers removed = normalizeAxes(axes, x.rank());
  Dims ones = x.shape(), shape;
  for (int64_t axis : llvm::seq(x.rank())) {
    if (!llvm::is_contained(removed, axis))
      shape.push_back(x.size(axis));
    else
      ones[axis] =
          unify(x.size(axis), 1,
                "axis " + Twine(axis) + " has size {0} and cannot be removed");
  }
  return reshape({x.value(), x.element(), ones}, shape);
}

Tensor alongAxis(const Tensor &vector, int64_t axis, int64_t rank) {
  return reshape(
      vector,
      join<Dim>(vector.count(), Dims(rank - normalizeAxis(axis, rank) - 1, 1)));
}

Tensor transpose(const Tensor &x, ArrayRef<int64_t> permutation) {
  if (int64_t(permutation.size()) != x.rank())
    fail("the permutation has ", permutation.size(),
         " axes but the tensor has ", x.rank());
  Integers order = normalizeAxes(permutation, x.rank());
  if (llvm::is_sorted(order))
    return x;
  Dims shape;
  Subscripts subscripts(x.rank());
  for (auto [target, source] : llvm::enumerate(order)) {
    shape.push_back(x.size(source));
    subscripts[source] = loop(target);
  }
  return compute(shape, x.element(), {{x, subscripts}},
                 [](Operands in, Position) { return in[0]; });
}

Tensor moveAxis(const Tensor &x, int64_t from, int64_t to) {
  return transpose(x, axesAfterMoving(x.rank(), from, to));
}

Tensor slice(const Tensor &x, const Dims &starts, const Dims &sizes,
             const Dims &steps) {
  if (sizes == x.shape() && areAll(starts, 0) && areAll(steps, 1))
    return x;
  if (product(sizes) == 0)
    return empty(sizes, x.element());
  bool plain = !x.isKnown() || !isFew(sizes);
  for (int64_t axis : llvm::seq(x.rank())) {
    plain &= steps[axis].constant() > 0;
    // MLIR refuses what it can see to be out of range, even behind a check.
    Dim last =
        starts[axis] + (sizes[axis].constant().value_or(1) - 1) * steps[axis];
    plain &= !(x.size(axis).isConstant() &&
               last.constant() >= x.size(axis).constant());
  }
  if (plain)
    return {create<tensor::ExtractSliceOp>(x.value(), folded(starts),
                                           folded(sizes), folded(steps)),
            x.element(), sizes};
  return generateFrom(x, sizes, x.element(), [&](Position position) {
    Scalars source;
    for (auto [index, start, step] : llvm::zip(position, starts, steps))
      source.push_back(start.scalar() + index * step.scalar());
    return x.at(source);
  });
}

Tensor slice(const Tensor &x, int64_t axis, const Dim &start, const Dim &size,
             const Dim &step) {
  axis = normalizeAxis(axis, x.rank());
  return slice(x, replaced(Dims(x.rank(), 0), axis, start),
               replaced(x.shape(), axis, size),
               replaced(Dims(x.rank(), 1), axis, step));
}

Tensor take(const Tensor &x, int64_t axis, const Dim &index) {
  return squeeze(slice(x, axis, index, 1), axis);
}

Tensor reverse(const Tensor &x, int64_t axis) {
  return slice(x, axis, x.size(axis) - 1, x.size(axis), -1);
}

Tensors split(const Tensor &x, int64_t axis, ArrayRef<Dim> sizes) {
  Dims starts{0};
  for (const Dim &size : sizes) {
    requireAtMost(0, size, "a part has the negative size {1}");
    requireAtMost(size, x.size(axis),
                  "a part has size {0} but the axis only {1}");
    starts.push_back((starts.back() + max(size, 0)).shortened());
  }
  requireEqual(starts.back(), x.size(axis),
               "the parts add up to {0} but the axis has size {1}");
  Tensors parts;
  for (auto [start, size] : llvm::zip(starts, sizes))
    parts.push_back(slice(x, axis, start, max(size, 0)));
  return parts;
}

Tensor overwrite(const Tensor &x, int64_t axis, const Dim &start,
                 const Tensor &part) {
  return overwrite(x, replaced(Dims(x.rank(), 0), axis, start), part);
}

Tensor overwrite(const Tensor &x, const Dims &starts, const Tensor &part) {
  if (part.count() == 0 || x.count() == 0)
    return x;
  return {create<tensor::InsertSliceOp>(part.value(), x.value(), folded(starts),
                                        folded(part.shape()),
                                        folded(Dims(x.rank(), 1))),
          x.element(), x.shape()};
}

/// Where many parts have open lengths, each one's place would repeat a long
/// formula. Here the places are running sums, computed once.
static Tensor concatByInsertion(ArrayRef<Tensor> parts, int64_t axis,
                                const Dims &shape) {
  Dims starts{0};
  for (const Tensor &part : parts)
    starts.push_back((starts.back() + part.size(axis)).shortened(0));
  Tensor whole =
      empty(replaced(shape, axis, max(starts.back(), 0)), parts[0].element());
  for (auto [part, start] : llvm::zip(parts, starts))
    whole = overwrite(
        whole, axis, start,
        {part.value(), part.element(), replaced(shape, axis, part.size(axis))});
  return whole;
}

Tensor concat(ArrayRef<Tensor> parts, int64_t axis) {
  const Tensor &first = parts.front();
  axis = normalizeAxis(axis, first.rank());
  Dims shape = replaced(first.shape(), axis, 0);
  Tensors filled;
  for (const Tensor &part : parts) {
    if (part.rank() != first.rank())
      fail("tensors of ranks ", first.rank(), " and ", part.rank(),
           " cannot be joined");
    if (part.element() != first.element())
      fail("tensors of ", elementName(first.element()), " and ",
           elementName(part.element()), " cannot be joined");
    for (int64_t other : llvm::seq(first.rank()))
      shape[other] =
          other == axis
              ? shape[axis] + part.size(axis)
              : unify(shape[other], part.size(other),
                      "the tensors to join have sizes {0} and {1} along axis " +
                          Twine(other));
    if (part.size(axis) != 0)
      filled.push_back(part);
  }
  if (product(shape) == 0)
    return empty(shape, first.element());
  if (isFew(shape) && llvm::all_of(filled, std::mem_fn(&Tensor::isKnown))) {
    Scalars elements;
    int64_t rows = *product(ArrayRef(shape).take_front(axis)).constant();
    auto lists = llvm::map_to_vector<2>(filled, elementsOf);
    for (int64_t row : llvm::seq(rows))
      for (ArrayRef<Scalar> list : lists)
        llvm::append_range(
            elements, list.slice(row * list.size() / rows, list.size() / rows));
    return fromElements(shape, first.element(), elements);
  }
  if (constexpr int64_t kLongestSum = 24; shape[axis].isLongerThan(kLongestSum))
    return concatByInsertion(filled, axis, shape);
  SmallVector<Value> values;
  for (const Tensor &part : filled)
    values.push_back(Tensor(part.value(), part.element(),
                            replaced(shape, axis, part.size(axis)))
                         .value());
  return {values.size() == 1 ? values[0]
                             : create<tensor::ConcatOp>(axis, values),
          first.element(), shape};
}

Tensor stack(ArrayRef<Tensor> parts, int64_t axis) {
  return concat(
      llvm::map_to_vector<2>(
          parts, [&](const Tensor &part) { return unsqueeze(part, axis); }),
      axis);
}

Tensor pad(const Tensor &x, const Dims &before, const Dims &after,
           Scalar value) {
  if (areAll(before, 0) && areAll(after, 0))
    return x;
  Dims shape;
  for (auto [low, size, high] : llvm::zip_equal(before, x.shape(), after))
    shape.push_back(low + size + high);
  if (x.count() == 0)
    return full(shape, x.element(), value);
  tensorType(shape, x.element());
  Value stored = value.withType(storageType(x.element()));
  return {create<tensor::PadOp>(Type(), x.value(), folded(before),
                                folded(after), stored),
          x.element(), shape};
}

Tensor tile(const Tensor &x, const Dims &repeats) {
  Dims spread, shape;
  Subscripts subscripts;
  for (auto [size, repeat] : llvm::zip_equal(x.shape(), repeats)) {
    if (repeat != 1)
      spread.push_back(repeat);
    subscripts.push_back(loop(spread.size()));
    spread.push_back(size);
    shape.push_back(size * repeat);
  }
  if (spread == x.shape())
    return x;
  requireCountable(spread);
  return reshape(compute(spread, x.element(), {{x, subscripts}},
                         [](Operands in, Position) { return in[0]; }),
                 shape);
}

} // namespace tenon
