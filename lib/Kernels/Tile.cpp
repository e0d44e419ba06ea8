#include "Kernels/Tile.h"

#include "Builder/Control.h"
#include "Kernels/Math.h"
#include "Kernels/Vectors.h"

using namespace mlir;

namespace tenon::tuned {
namespace {

Scalar toMemory(Scalar x) {
  return x.elementType().isInteger(1) ? cast(x, builder().getI8Type()) : x;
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

} // namespace tenon::tuned
