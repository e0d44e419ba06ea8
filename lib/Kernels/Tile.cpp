#include "Kernels/Tile.h"

#include "Kernels/Math.h"

using namespace mlir;

namespace tenon::tuned {
namespace {

Scalar toMemory(Scalar x) {
  return x.elementType().isInteger(1) ? cast(x, builder().getI8Type()) : x;
}

/// Swaps ever smaller blocks across the diagonal.
void transpose(MutableArrayRef<Scalar> rows) {
  int64_t lanes = rows.size();
  for (int64_t block = lanes / 2; block; block /= 2) {
    SmallVector<int64_t> low, high;
    for (int64_t lane : llvm::seq(lanes)) {
      low.push_back(lane & block ? lanes + lane - block : lane);
      high.push_back(low.back() + block);
    }
    for (int64_t row : llvm::seq(lanes)) {
      if (row & block)
        continue;
      Value a = rows[row], b = rows[row + block];
      rows[row] = create<vector::ShuffleOp>(a, b, low).getResult();
      rows[row + block] = create<vector::ShuffleOp>(a, b, high).getResult();
    }
  }
}

} // namespace

bool isLikelyUnit(const Dim &step) {
  bool onlyFlags = true;
  step.forEachLeaf([&](Value leaf) {
    auto widened = leaf.getDefiningOp<arith::IndexCastUIOp>();
    onlyFlags &= widened && widened.getIn().getType().isInteger(1);
  });
  return onlyFlags && step.estimate(1) == 1;
}

Type memoryType(Type element) {
  return element.isInteger(1) ? IntegerType::get(element.getContext(), 8)
                              : element;
}

Scalar loadVector(Value memory, Scalar index, int64_t lanes) {
  if (!lanes)
    return create<memref::LoadOp>(memory, index.value()).getResult();
  return create<vector::LoadOp>(
             VectorType::get(lanes, getElementTypeOrSelf(memory)), memory,
             index.value())
      .getResult();
}

void storeVector(Scalar value, Value memory, Scalar index) {
  if (value.lanes())
    create<vector::StoreOp>(value.value(), memory, index.value());
  else
    create<memref::StoreOp>(value.value(), memory, index.value());
}

void prefetch(Value memory, Scalar index) {
  create<memref::PrefetchOp>(memory, index.value(), /*isWrite=*/false,
                             /*localityHint=*/2, /*isDataCache=*/true);
}

Tile::Tile(const Stage &stage, int vectorLoop, int64_t lanes)
    : stage(&stage), vectorLoop(lanes ? vectorLoop : -1), lanes(lanes),
      dependences(std::make_shared<std::vector<uint64_t>>(stage.dependences())),
      counters(stage.loops.size()) {}

Tile Tile::at(int loop, Scalar counter) const {
  Tile inner = *this;
  inner.counters[loop] = counter;
  return inner;
}

Tile::Key Tile::keyOf(int node, const Steps &steps) const {
  const Node &own = stage->nodes[node];
  // Overlapping windows reach one element by several ways.
  Dim offset;
  if (own.isPlainLoad())
    for (const auto &[loop, step] : own.access.indices[0].terms)
      offset += step * steps[loop];
  if (own.isPlainLoad() && offset.isConstant())
    return {node, {*offset.constant()}};
  Steps relevant = steps;
  for (int loop : llvm::seq<int>(steps.size()))
    relevant[loop] *= dependsOn(node, maskOf(loop));
  relevant.push_back(0);
  return {node, relevant};
}

Scalar Tile::value(int node, const Steps &steps) {
  Key key = keyOf(node, steps);
  if (auto found = known.find(key); found != known.end())
    return found->second;
  Scalar result = compute(node, steps);
  return known[key] = result;
}

void Tile::bind(int node, const Steps &steps, Scalar value) {
  known[keyOf(node, steps)] = value;
}

Scalar Tile::address(const Access &access, const Steps &steps) {
  const Linear &index = access.indices[0];
  Scalar &base = bases[&access];
  if (base.isNull()) {
    base = index.offset.scalar();
    for (const auto &[loop, step] : index.terms)
      if (loop != access.stripLoop)
        base = base + counters[loop] * step.scalar();
  }
  Dim offset;
  for (const auto &[loop, step] : index.terms)
    if (loop != access.stripLoop)
      offset += step * steps[loop];
  Scalar position = base + offset.scalar();
  if (int loop = access.stripLoop; loop >= 0) {
    Scalar column = (counters[loop] + steps[loop]).asUnsigned();
    int64_t width = access.buffer->stripWidth();
    position = position + column / width * access.stripStride.scalar() +
               column % width * index.step(loop).scalar();
  }
  return position.asUnsigned(false);
}

Scalar Tile::laneOffsets(const Dim &step) const {
  return laneNumbers(builder().getIndexType(), lanes) * step.scalar();
}

Value Tile::maskOrAll() const {
  return mask ? mask
              : constant(true, withLanes(builder().getI1Type(), lanes)).value();
}

void Tile::loadTransposed(int number, Steps steps) {
  const Access &access = stage->nodes[number].access;
  SmallVector<Scalar> rows;
  steps[crossLoop] = 0;
  for (Steps row = steps; int64_t(rows.size()) < lanes; ++row[vectorLoop])
    rows.push_back(
        loadVector(access.buffer->memory, address(access, row), lanes));
  transpose(rows);
  for (Scalar row : rows) {
    bind(number, steps, cast(row, stage->nodes[number].type));
    ++steps[crossLoop];
  }
}

Scalar Tile::load(int number, const Steps &steps) {
  const Node &node = stage->nodes[number];
  Value memory = node.access.buffer->memory;
  const Linear &index = node.access.indices[0];
  Dim step = index.step(vectorLoop);
  if (crossLoop >= 0 && !mask && node.isPlainLoad() && step != 0 && step != 1 &&
      index.step(crossLoop) == 1) {
    loadTransposed(number, steps);
    return value(number, steps);
  }

  Scalar position = address(node.access, steps), offsets;
  for (auto [operand, axis] : llvm::zip(node.operands, node.gatheredAxes)) {
    Scalar part =
        value(operand, steps) * node.access.buffer->strides()[axis].scalar();
    if (part.lanes())
      offsets = offsets.isNull() ? part : offsets + part;
    else
      position = position + part;
  }
  if (offsets.isNull() && step == 0)
    return cast(loadVector(memory, position, 0), node.type);

  auto type = VectorType::get(lanes, memoryType(node.type));
  auto contiguous = [&]() -> Values {
    if (!mask)
      return {loadVector(memory, position, lanes)};
    return {create<vector::MaskedLoadOp>(type, memory, position.value(), mask,
                                         constant(0, type).value())};
  };
  auto scattered = [&]() -> Values {
    if (!offsets.isNull() || mask) {
      Scalar all =
          offsets.isNull() ? laneOffsets(step) : offsets + laneOffsets(step);
      return {create<vector::GatherOp>(type, memory, position.value(),
                                       all.value(), maskOrAll(),
                                       constant(0, type).value())};
    }
    // Faster than a gather instruction on most processors.
    SmallVector<Value> elements;
    for (int64_t lane : llvm::seq(lanes))
      elements.push_back(
          loadVector(memory, position + (step * lane).scalar(), 0));
    return {create<vector::FromElementsOp>(type, elements)};
  };
  Values loaded = offsets.isNull() && isLikelyUnit(step)
                      ? ifElse(step.scalar() == 1, contiguous, scattered)
                      : scattered();
  return cast(Scalar(loaded[0]), node.type);
}

Scalar Tile::compute(int number, const Steps &steps) {
  const Node &node = stage->nodes[number];
  if (node.kind == Node::Kind::Constant)
    return create<arith::ConstantOp>(mlir::cast<TypedAttr>(node.attribute))
        .getResult();
  if (node.kind == Node::Kind::Outer)
    return node.outer;
  if (node.kind == Node::Kind::Load)
    return load(number, steps);
  if (node.kind == Node::Kind::Index) {
    Dim step = node.access.indices[0].step(vectorLoop);
    Scalar first = address(node.access, steps);
    return step == 0 ? first : first + laneOffsets(step);
  }

  SmallVector<Scalar> operands;
  int64_t width = 0;
  for (int operand : node.operands)
    width =
        std::max(width, operands.emplace_back(value(operand, steps)).lanes());
  // A lane that does not exist must not divide by zero.
  if (mask && width &&
      node.is<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
              arith::FloorDivSIOp, arith::CeilDivSIOp, arith::CeilDivUIOp>())
    operands[1] = select(mask, operands[1], 1);
  return applyOperation(node, operands, width);
}

void Tile::store(const Steps &steps) {
  for (const Store &store : stage->stores) {
    int64_t lanes = vectorLoop >= 0 && stage->loops[vectorLoop].isReduction
                        ? 0
                        : this->lanes;
    Scalar stored = splat(toMemory(value(store.value, steps)), lanes);
    Scalar position = address(store.access, steps);
    Value memory = store.access.buffer->memory;
    Dim step = store.access.indices[0].step(vectorLoop);
    // Strips are padded, and their readers take whole vectors.
    bool isMasked = mask && store.access.stripLoop < 0;
    if (!lanes || (step == 1 && !isMasked))
      storeVector(stored, memory, position);
    else if (step == 1)
      create<vector::MaskedStoreOp>(memory, position.value(), mask,
                                    stored.value());
    else if (isMasked)
      create<vector::ScatterOp>(Type(), memory, position.value(),
                                laneOffsets(step).value(), mask,
                                stored.value());
    else
      for (int64_t lane : llvm::seq(lanes))
        storeVector(create<vector::ExtractOp>(stored.value(), lane).getResult(),
                    memory, position + (step * lane).scalar());
  }
}

void Tile::storeTogether(ArrayRef<Point> points) {
  const Stage &stage = *points[0].tile->stage;
  int64_t lanes = points[0].tile->lanes;
  std::vector<bool> inTerm = stage.needs(stage.reduction());
  for (ArrayRef<Point> batch; !points.empty();
       points = points.drop_front(batch.size())) {
    batch = points.take_front(
        std::bit_floor(std::min<size_t>(points.size(), kInterleaved)));
    for (auto [number, node] : llvm::enumerate(stage.nodes)) {
      if (batch.size() == 1 || !lanes || inTerm[number] ||
          node.operands.size() != 1 || costOf(node) < kLongFunction ||
          !batch[0].tile->dependsOn(int(number),
                                    maskOf(batch[0].tile->vectorLoop)))
        continue;
      Values parts;
      for (const Point &point : batch)
        parts.push_back(
            splat(point.tile->value(node.operands[0], point.steps), lanes));
      for (size_t first = 0; first + 1 < parts.size(); first += 2)
        parts.push_back(create<vector::ShuffleOp>(
            parts[first], parts[first + 1],
            llvm::to_vector(llvm::seq(2 * Scalar(parts[first]).lanes()))));
      Value wide =
          applyOperation(node, Scalar(parts.back()), lanes * batch.size());
      for (auto [index, point] : llvm::enumerate(batch))
        point.tile->bind(int(number), point.steps,
                         lanesOf(wide, index * lanes, lanes));
    }
    for (const Point &point : batch)
      point.tile->store(point.steps);
  }
}

void keepOrder() {
  create<LLVM::FenceOp>(LLVM::AtomicOrdering::acquire, "singlethread");
}

Scalar lanesOf(Value vector, int64_t first, int64_t count) {
  return create<vector::ShuffleOp>(
             vector, vector, llvm::to_vector(llvm::seq(first, first + count)))
      .getResult();
}

int64_t costOf(const Node &node) {
  if (node.kind == Node::Kind::Constant || node.kind == Node::Kind::Outer)
    return 0;
  if (node.is<arith::DivFOp, math::SqrtOp, math::RsqrtOp>())
    return 6;
  bool isFunction = node.kind == Node::Kind::Apply &&
                    node.name->getDialectNamespace() == "math" &&
                    !node.is<math::AbsFOp, math::FmaOp, math::RoundEvenOp,
                             math::FloorOp, math::CeilOp>();
  return isFunction ? kLongFunction : 1;
}

TypedAttr identityOf(const Node &reduction) {
  Type type = reduction.type;
  if (isa<FloatType>(type)) {
    double identity = reduction.reducesBy<arith::MulFOp>()       ? 1
                      : reduction.reducesBy<arith::MaximumFOp>() ? -INFINITY
                      : reduction.reducesBy<arith::MinimumFOp>() ? INFINITY
                                                                 : 0;
    return FloatAttr::get(type, identity);
  }
  unsigned bits = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  APInt identity(bits, reduction.reducesBy<arith::MulIOp>());
  if (reduction.reducesBy<arith::MaxSIOp>())
    identity = APInt::getSignedMinValue(bits);
  if (reduction.reducesBy<arith::MinSIOp>())
    identity = APInt::getSignedMaxValue(bits);
  if (reduction.reducesBy<arith::MinUIOp>() ||
      reduction.reducesBy<arith::AndIOp>())
    identity = APInt::getAllOnes(bits);
  return IntegerAttr::get(type, identity);
}

Scalar combine(const Node &reduction, Scalar a, Scalar b) {
  Node step{Node::Kind::Apply, reduction.type, {}, reduction.name};
  return applyOperation(step, {a, b}, std::max(a.lanes(), b.lanes()));
}

Values forBundles(Scalar begin, Scalar end, const Dim &whole, int64_t lanes,
                  int64_t count, Values carried,
                  function_ref<Values(Scalar, int64_t, Value, Values)> body) {
  int64_t unit = std::max<int64_t>(lanes, 1);
  auto roundedDown = [&](int64_t step) {
    return exactQuotient(whole, step) ? whole : floorDiv(whole, step) * step;
  };
  auto run = [&](Scalar from, const Dim &to, int64_t size) {
    carried = forLoop(from, to == whole ? end : min(end, to.scalar()),
                      size * unit, carried, [&](Scalar first, Values values) {
                        return body(first, size, {}, std::move(values));
                      });
  };
  auto ifReached = [&](const Dim &first, int64_t size, Value mask) {
    auto emit = [&] { return body(first.scalar(), size, mask, carried); };
    carried = ifElse(end > first.scalar(), emit, [&] { return carried; });
  };

  Dim bundles = roundedDown(count * unit), units = roundedDown(unit);
  if (bundles != 0)
    run(begin, bundles, count);
  if (std::optional<int64_t> left = (units - bundles).constant(); left > 0)
    ifReached(bundles, *left / unit, {});
  else if (!left)
    run(bundles.scalar(), units, 1);
  if (units != whole)
    ifReached(units, 1, firstLanes((whole - units).scalar(), lanes));
  return carried;
}

Scalar divide(Scalar a, Scalar b) {
  return (a.asUnsigned() / b).asUnsigned(false);
}

SmallVector<Scalar> digitsOf(Scalar number, ArrayRef<Scalar> radices) {
  SmallVector<Scalar> digits(radices.size(), number);
  for (size_t index = radices.size(); index-- > 1;) {
    Scalar rest = divide(number, radices[index]);
    digits[index] = (number - rest * radices[index]).asUnsigned(false);
    digits[0] = number = rest;
  }
  return digits;
}

SmallVector<Scalar> delinearise(Scalar position, const Stage &stage,
                                ArrayRef<int> loops) {
  return digitsOf(position, llvm::map_to_vector(loops, [&](int loop) {
                    return stage.loops[loop].extent.scalar();
                  }));
}

} // namespace tenon::tuned
