#include "Kernels/NodeEmitter.h"

#include "Builder/Control.h"
#include "Graph/Analysis/Costs.h"
#include "IR/RT/RTOps.h"
#include "Kernels/ByteTables.h"
#include "Kernels/Iteration.h"
#include "Kernels/Math.h"
#include "Kernels/Vectors.h"
#include "Support/Bug.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tenon::tuned {
namespace {

Scalar toMemory(Scalar x) {
  return x.elementType().isInteger(1) ? cast(x, builder().getI8Type()) : x;
}

/// The byte that indexes a table of 256 bytes, if the node is such a load; or
/// -1.
int codesLookedUp(const FlatStage &stage, const FlatNode &node) {
  if (node.kind != Node::Kind::Load || node.operands.size() != 1 ||
      !node.type.isInteger(8) || node.access.buffer->shape != Dims{256} ||
      node.access.address != Linear())
    return -1;
  const FlatNode &position = stage.nodes[node.operands[0]];
  return position.is<arith::IndexCastUIOp>() &&
                 stage.nodes[position.operands[0]].type.isInteger(8)
             ? position.operands[0]
             : -1;
}

} // namespace

NodeEmitter::NodeEmitter(const FlatStage &stage, const Surroundings &around,
                         int vectorLoop, int64_t lanes)
    : stage(&stage), around(&around), vectorLoop(lanes ? vectorLoop : -1),
      lanes(lanes),
      dependences(std::make_shared<std::vector<uint64_t>>(stage.dependences())),
      counters(stage.loops.size()) {}

NodeEmitter NodeEmitter::at(int loop, Scalar counter) const {
  NodeEmitter inner = *this;
  inner.counters[loop] = counter;
  return inner;
}

NodeEmitter NodeEmitter::atPosition(ArrayRef<int> loops,
                                    Scalar position) const {
  NodeEmitter inner = *this;
  for (auto [loop, counter] :
       llvm::zip(loops, delinearise(position, *stage, loops)))
    inner.counters[loop] = counter;
  return inner;
}

/// Equal for the points at which the node has the same value.
NodeEmitter::Key NodeEmitter::keyOf(int node, const Steps &steps) const {
  const FlatNode &own = stage->nodes[node];
  // A load is known by its offset, since overlapping windows reach one element
  // from several points.
  Dim offset;
  if (own.isPlainLoad())
    for (const auto &[loop, step] : own.access.address.terms)
      offset += step * steps[loop];
  if (own.isPlainLoad() && offset.isConstant())
    return {node, {*offset.constant()}};
  Steps relevant = steps;
  for (int loop : llvm::seq<int>(steps.size()))
    relevant[loop] *= dependsOn(node, maskOf(loop));
  // The extra entry keeps this apart from an offset.
  relevant.push_back(0);
  return {node, relevant};
}

Scalar NodeEmitter::value(int node, const Steps &steps) {
  Key key = keyOf(node, steps);
  if (auto found = known.find(key); found != known.end())
    return found->second;
  Scalar result = compute(node, steps);
  return known[key] = result;
}

void NodeEmitter::bind(int node, const Steps &steps, Scalar value) {
  known[keyOf(node, steps)] = value;
}

Scalar NodeEmitter::evaluate(const Linear &index, const Steps &steps,
                             int without) {
  Scalar &base = bases[&index];
  if (base.isNull()) {
    base = index.offset.scalar();
    for (const auto &[loop, step] : index.terms) {
      invariant(!counters[loop].isNull(),
                "an index is needed outside its loop ", loop);
      if (loop != without)
        base = base + counters[loop] * step.scalar();
    }
  }
  Dim offset;
  for (const auto &[loop, step] : index.terms)
    if (loop != without)
      offset += step * steps[loop];
  return (base + offset.scalar()).asUnsigned(false);
}

Scalar NodeEmitter::address(const FlatAccess &access, const Steps &steps) {
  Scalar position = evaluate(access.address, steps, access.stripLoop);
  if (int loop = access.stripLoop; loop >= 0) {
    Scalar column = (counters[loop] + steps[loop]).asUnsigned();
    int64_t width = access.buffer->strips->width;
    position = position + column / width * access.stripStride.scalar() +
               column % width * access.step(loop).scalar();
  }
  return position.asUnsigned(false);
}

Scalar NodeEmitter::laneOffsets(const Dim &step) const {
  return laneNumbers(builder().getIndexType(), lanes) * step.scalar();
}

Value NodeEmitter::maskOrAll() const {
  return mask ? mask
              : constant(true, withLanes(builder().getI1Type(), lanes)).value();
}

void NodeEmitter::loadTransposed(int number, Steps steps) {
  const FlatAccess &access = stage->nodes[number].access;
  SmallVector<Scalar> rows;
  steps[transposedLoop] = 0;
  for (Steps row = steps; int64_t(rows.size()) < lanes; ++row[vectorLoop])
    rows.push_back(loadVector(around->memoryOf(access.buffer),
                              address(access, row), lanes));
  transpose(rows);
  for (Scalar row : rows) {
    bind(number, steps, cast(row, stage->nodes[number].type));
    ++steps[transposedLoop];
  }
}

Scalar NodeEmitter::load(int number, const Steps &steps) {
  const FlatNode &node = stage->nodes[number];
  Value memory = around->memoryOf(node.access.buffer);
  const Linear &index = node.access.address;
  Dim step = index.step(vectorLoop);
  if (transposedLoop >= 0 && !mask && node.isPlainLoad() && step != 0 &&
      step != 1 && index.step(transposedLoop) == 1) {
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

  if (offsets.isNull() && isShuffledStep(step, lanes) &&
      (!mask || elementBytes(node.type) >= 4))
    return cast(loadEvery(*step.constant(), memory, position, lanes, mask),
                node.type);

  auto type = VectorType::get(lanes, memoryType(node.type));
  auto contiguous = [&]() -> Values {
    if (!mask)
      return {loadVector(memory, position, lanes)};
    return {create<vector::MaskedLoadOp>(type, memory, position.value(), mask,
                                         constant(0, type).value())};
  };
  auto scattered = [&]() -> Values {
    auto allOffsets = [&]() -> Value {
      return offsets.isNull() ? laneOffsets(step) : offsets + laneOffsets(step);
    };
    if (mask || (!offsets.isNull() && !around->target.isX86()))
      return {create<vector::GatherOp>(type, memory, position.value(),
                                       allOffsets(), maskOrAll(),
                                       constant(0, type).value())};
    // Loads lane by lane, which is faster than a gather instruction on most
    // processors.
    SmallVector<Value> elements;
    if (offsets.isNull()) {
      for (int64_t lane : llvm::seq(lanes))
        elements.push_back(
            loadVector(memory, position + (step * lane).scalar(), 0));
    } else {
      // From a view, so that points with the same offsets share their
      // extraction.
      Type element = type.getElementType();
      Value all = allOffsets(),
            from = create<rt::ViewOp>(
                MemRefType::get(ShapedType::kDynamic, element), memory,
                (position * elementBytes(element)).value(),
                indexConstant(0).value());
      for (int64_t lane : llvm::seq(lanes))
        elements.push_back(loadVector(
            from, create<vector::ExtractOp>(all, lane).getResult(), 0));
    }
    return {create<vector::FromElementsOp>(type, elements)};
  };
  Values loaded = offsets.isNull() && isLikelyUnit(step)
                      ? ifElse(step.scalar() == 1, contiguous, scattered)
                      : scattered();
  return cast(Scalar(loaded[0]), node.type);
}

/// Tests in narrow lanes whether a scalar equals the vectors' own index, as a
/// one-hot row does. Null for any other node.
Scalar NodeEmitter::compareWithCounter(const FlatNode &node,
                                       const Steps &steps) {
  if (!lanes || !node.is<arith::CmpIOp>() ||
      mlir::cast<DictionaryAttr>(node.attribute)
              .getAs<arith::CmpIPredicateAttr>("predicate")
              .getValue() != arith::CmpIPredicate::eq)
    return {};
  for (int side : {0, 1}) {
    const FlatNode &counter = stage->nodes[node.operands[side]];
    int other = node.operands[1 - side];
    if (counter.kind != Node::Kind::Index ||
        counter.index.step(vectorLoop) != 1 ||
        dependsOn(other, maskOf(vectorLoop)))
      continue;
    Scalar wanted = value(other, steps);
    if (wanted.lanes())
      continue;
    Scalar lane =
        min((wanted - evaluate(counter.index, steps)).asUnsigned(), lanes);
    Type narrow = builder().getI32Type();
    return laneNumbers(narrow, lanes) == cast(lane, narrow).asUnsigned(false);
  }
  return {};
}

Scalar NodeEmitter::compute(int number, const Steps &steps) {
  const FlatNode &node = stage->nodes[number];
  if (node.kind == Node::Kind::Constant)
    return create<arith::ConstantOp>(mlir::cast<TypedAttr>(node.attribute))
        .getResult();
  if (node.kind == Node::Kind::Outer)
    return node.outer;
  if (int codes = codesLookedUp(*stage, node); codes >= 0)
    if (Scalar found = lookUpInRegisters(around->memoryOf(node.access.buffer),
                                         value(codes, steps), around->target);
        !found.isNull())
      return found;
  if (node.kind == Node::Kind::Load)
    return load(number, steps);
  if (node.kind == Node::Kind::Index) {
    Dim step = node.index.step(vectorLoop);
    Scalar first = evaluate(node.index, steps);
    return step == 0 ? first : first + laneOffsets(step);
  }

  invariant(node.kind == Node::Kind::Apply,
            "a reduction is used before it is computed");
  if (Scalar equal = compareWithCounter(node, steps); !equal.isNull())
    return equal;
  SmallVector<Scalar> operands;
  int64_t width = 0;
  for (int operand : node.operands)
    width =
        std::max(width, operands.emplace_back(value(operand, steps)).lanes());
  // A masked-off lane may hold 0, so it divides by 1 instead.
  if (mask && width &&
      node.is<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
              arith::FloorDivSIOp, arith::CeilDivSIOp, arith::CeilDivUIOp>())
    operands[1] = select(mask, operands[1], 1);
  return applyOperation(node, operands, width);
}

void NodeEmitter::store(const Steps &steps) {
  for (const FlatStage::Store &store : stage->stores) {
    int64_t lanes = vectorLoop >= 0 && stage->loops[vectorLoop].isReduction
                        ? 0
                        : this->lanes;
    Scalar stored = splat(toMemory(value(store.value, steps)), lanes);
    Scalar position = address(store.access, steps);
    Value memory = around->memoryOf(store.access.buffer);
    Dim step = store.access.step(vectorLoop);
    // A store to strips ignores the mask and fills their padding too, since a
    // product reads whole vectors from them.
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

void NodeEmitter::storeInterleaved(ArrayRef<Steps> points) {
  const FlatStage::Store &store = stage->stores[0];
  Value memory = around->memoryOf(store.access.buffer);
  Scalar position = address(store.access, points[0]);
  int64_t count = std::ssize(points);
  for (int64_t part : llvm::seq(count)) {
    // For each lane of this part, the lane of its point.
    SmallVector<int64_t> sources;
    for (int64_t lane : llvm::seq(lanes))
      sources.push_back((part * lanes + lane) / count);
    Value merged;
    for (auto [point, steps] : llvm::enumerate(points)) {
      Value own = splat(toMemory(value(store.value, steps)), lanes);
      SmallVector<int64_t> taken = llvm::to_vector(llvm::seq(lanes));
      for (int64_t lane : llvm::seq(lanes))
        if ((part * lanes + lane) % count == int64_t(point))
          taken[lane] = lanes + sources[lane];
      merged = create<vector::ShuffleOp>(merged ? merged : own, own, taken);
    }
    if (mask)
      create<vector::MaskedStoreOp>(
          memory, (position + part * lanes).value(),
          create<vector::ShuffleOp>(mask, mask, sources), merged);
    else
      storeVector(merged, memory, position + part * lanes);
  }
}

SmallVector<NodeEmitter::Point> NodeEmitter::pointsAt(ArrayRef<Steps> points) {
  return llvm::map_to_vector(
      points, [&](const Steps &steps) { return Point{this, steps}; });
}

void NodeEmitter::computeFunctions(ArrayRef<Point> points, bool ofTerm) {
  const NodeEmitter &any = *points[0].nodes;
  int64_t lanes = any.lanes;
  if (points.size() == 1 || !lanes)
    return;
  std::vector<bool> inTerm = any.stage->needs(any.stage->reduction());
  for (auto [number, node] : llvm::enumerate(any.stage->nodes)) {
    if (inTerm[number] != ofTerm || node.operands.size() != 1 ||
        !isLongFunction(node) ||
        !any.dependsOn(int(number), maskOf(any.vectorLoop)))
      continue;
    // Joins the operands into one long vector, which LLVM splits into
    // interleaved chains.
    Values parts;
    for (const Point &point : points)
      parts.push_back(
          splat(point.nodes->value(node.operands[0], point.steps), lanes));
    parts.resize(std::bit_ceil(parts.size()), Value(parts.back()));
    for (size_t first = 0; first + 1 < parts.size(); first += 2)
      parts.push_back(create<vector::ShuffleOp>(
          parts[first], parts[first + 1],
          llvm::to_vector(llvm::seq(2 * Scalar(parts[first]).lanes()))));
    Value wide = applyOperation(node, Scalar(parts.back()),
                                Scalar(parts.back()).lanes());
    for (auto [index, point] : llvm::enumerate(points))
      point.nodes->bind(int(number), point.steps,
                        lanesOf(wide, index * lanes, lanes));
  }
}

void NodeEmitter::storeTogether(ArrayRef<Point> points) {
  for (ArrayRef<Point> batch; !points.empty();
       points = points.drop_front(batch.size())) {
    batch = points.take_front(llvm::divideCeil(
        points.size(),
        llvm::divideCeil(points.size(), cost::node::kInterleaved)));
    computeFunctions(batch, false);
    for (const Point &point : batch)
      point.nodes->store(point.steps);
  }
}

} // namespace tenon::tuned
