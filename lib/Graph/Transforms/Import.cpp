// Reads Linalg and tensor operations as stages. The operations are left where
// they are, and die once the stages' results replace theirs.

#include "Graph/Transforms/Steps.h"

#include "IR/Hints.h"
#include "IR/RT/RTOps.h"
#include "Support/Error.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tenon::tuned {
namespace {

bool isScalarType(Type type) {
  return type.isF32() || type.isF64() || type.isF16() || type.isBF16() ||
         type.isIndex() ||
         (type.isSignlessInteger() && type.getIntOrFloatBitWidth() <= 64);
}

bool isUsable(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return isScalarType(type);
  return isScalarType(tensor.getElementType()) && tensor.getRank() <= 16 &&
         !llvm::is_contained(tensor.getShape(), 0);
}

bool isReshape(Operation *op) {
  return isa_and_nonnull<tensor::ExpandShapeOp, tensor::CollapseShapeOp,
                         tensor::CastOp>(op);
}

std::optional<Linear> toLinear(AffineExpr expr, ArrayRef<Linear> counters) {
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return counters[dim.getPosition()];
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return Linear(constant.getValue());
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (!binary)
    return std::nullopt;
  std::optional<Linear> a = toLinear(binary.getLHS(), counters);
  std::optional<Linear> b = toLinear(binary.getRHS(), counters);
  if (a && b && expr.getKind() == AffineExprKind::Add)
    return *a + *b;
  if (a && b && expr.getKind() == AffineExprKind::Mul)
    return *a * b->offset;
  return std::nullopt;
}

class Importer {
public:
  Graph import(Block &block) {
    DenseSet<Operation *> imported;
    for (Operation &op : block)
      if (op.getNumResults() && isa<TensorType>(op.getResult(0).getType()) &&
          importOp(&op))
        imported.insert(&op);
    for (Operation *op : imported)
      for (Value result : op->getResults())
        if (llvm::any_of(result.getUsers(), [&](Operation *user) {
              return !imported.contains(block.findAncestorOpInBlock(*user));
            }))
          buffers[result]->tensor = result;
    return std::move(graph);
  }

private:
  /// The stage at hand, with what the values of its body have become.
  Stage stage;
  SmallVector<Linear> counters;
  DenseMap<Value, int> nodes;
  DenseMap<Value, Linear> indices;
  Block *body = nullptr;

  Graph graph;
  DenseMap<Value, Buffer *> buffers;
  DenseSet<Value> computed;
  /// By their first parts.
  DenseMap<Value, SmallVector<tensor::ConcatOp>> concatenations;

  Buffer *bufferOf(Value tensor) {
    Buffer *&buffer = buffers[tensor];
    if (buffer)
      return buffer;
    buffer = graph.addBuffer(getElementTypeOrSelf(tensor), dimsOf(tensor));
    Value source = tensor;
    while (isReshape(source.getDefiningOp()))
      source = source.getDefiningOp()->getOperand(0);
    ElementsAttr elements;
    if (matchPattern(source, m_Constant(&elements)) &&
        product(buffer->shape).isConstant())
      buffer->constant = Elements::of(elements);
    else
      buffer->tensor = tensor;
    return buffer;
  }

  Buffer *resultBuffer(Value result) {
    computed.insert(result);
    return buffers[result] =
               graph.addBuffer(getElementTypeOrSelf(result), dimsOf(result));
  }

  void begin(Operation *op) {
    stage = {.anchor = op, .sources = {op->getLoc()}};
    counters.clear();
    nodes.clear();
    indices.clear();
    body = nullptr;
  }

  void finish(const Access &target, int value) {
    Stage &added = graph.stages.emplace_back(stage);
    added.stores.push_back({target, value});
    added.prune();
  }

  /// Notes why the operation at hand cannot be a stage, and gives false.
  template <typename... Parts> bool refuse(const Parts &...reason) {
    stage.anchor->setAttr(kNoStage, StringAttr::get(stage.anchor->getContext(),
                                                    concatenate(reason...)));
    return false;
  }

  bool requireUsable(TypeRange types) {
    for (Type type : types)
      if (!isUsable(type))
        return refuse("stages do not take the type ",
                      llvm::formatv("{0}", type).str());
    return true;
  }

  bool importOp(Operation *op) {
    begin(op);
    if (isReshape(op) && !computed.contains(op->getOperand(0)))
      return false;
    return TypeSwitch<Operation *, bool>(op)
        .Case<linalg::LinalgOp, tensor::GenerateOp, tensor::SplatOp,
              tensor::ExpandShapeOp, tensor::CollapseShapeOp, tensor::CastOp,
              tensor::ExtractSliceOp, tensor::InsertSliceOp, tensor::PadOp,
              tensor::ConcatOp>([&](auto typed) {
          return requireUsable(op->getOperandTypes()) &&
                 requireUsable(op->getResultTypes()) && read(typed);
        })
        .Default([](Operation *) { return false; });
  }

  /// Where the value is linear in the loops.
  std::optional<Linear> indexOf(Value value) {
    if (auto found = indices.find(value); found != indices.end())
      return found->second;
    if (value.getType().isIndex() &&
        (value.getParentBlock() != body || matchPattern(value, m_Constant())))
      return Linear(Dim::of(value));
    return std::nullopt;
  }

  int nodeOf(Value value) {
    if (auto found = nodes.find(value); found != nodes.end())
      return found->second;
    TypedAttr constant;
    if (matchPattern(value, m_Constant(&constant)) &&
        isa<IntegerAttr, FloatAttr>(constant))
      return stage.constant(constant);
    if (std::optional<Linear> index = indexOf(value))
      return stage.add({{Node::Kind::Index, value.getType()}, {}, *index});
    return stage.add(
        {{.kind = Node::Kind::Outer, .type = value.getType(), .outer = value}});
  }

  std::optional<Linear> linearResult(Operation *op) {
    if (auto index = dyn_cast<linalg::IndexOp>(op))
      return counters[index.getDim()];
    if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
      return std::nullopt;
    std::optional<Linear> a = indexOf(op->getOperand(0)),
                          b = indexOf(op->getOperand(1));
    if (!a || !b)
      return std::nullopt;
    if (!isa<arith::MulIOp>(op))
      return *a + *b * (isa<arith::SubIOp>(op) ? -1 : 1);
    if (a->terms.empty())
      std::swap(a, b);
    return b->terms.empty() ? std::optional(*a * b->offset) : std::nullopt;
  }

  bool readBodyOp(Operation *op) {
    std::string name = op->getName().getStringRef().str();
    if (op->getNumRegions())
      return refuse("each element takes a loop or a branch of its own (", name,
                    ")");
    if (isa<rt::CheckOp>(op))
      return refuse("each element has a check of its own, as for an index that "
                    "may be out of range");
    if (op->getNumResults() != 1 || !isScalarType(op->getResult(0).getType()))
      return refuse("its ", name, " does not give one number");
    Value result = op->getResult(0);
    if (isa<arith::ConstantOp>(op))
      return true;
    if (std::optional<Linear> index = linearResult(op))
      return indices.try_emplace(result, *index).second;

    Node node{{Node::Kind::Apply, result.getType()}};
    if (auto extract = dyn_cast<tensor::ExtractOp>(op)) {
      if (!requireUsable(extract.getTensor().getType()))
        return false;
      node.kind = Node::Kind::Load;
      node.access.buffer = bufferOf(extract.getTensor());
      for (auto [axis, value] : llvm::enumerate(extract.getIndices())) {
        std::optional<Linear> index = indexOf(value);
        node.access.indices.push_back(index.value_or(Linear()));
        if (!index) {
          node.operands.push_back(nodeOf(value));
          node.gatheredAxes.push_back(int(axis));
        }
      }
    } else if (isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) &&
               llvm::all_of(op->getOperandTypes(), isScalarType)) {
      node.name = op->getName();
      node.attribute = op->getPropertiesAsAttribute();
      for (Value operand : op->getOperands())
        node.operands.push_back(nodeOf(operand));
    } else {
      return refuse("stages do not compute ", name);
    }
    nodes[result] = stage.add(std::move(node));
    return true;
  }

  std::optional<Access> accessOf(Buffer *buffer, AffineMap map) const {
    Access access{buffer};
    for (AffineExpr expr : map.getResults()) {
      std::optional<Linear> index = toLinear(expr, counters);
      if (!index)
        return std::nullopt;
      access.indices.push_back(*index);
    }
    return access;
  }

  /// The last operation of a body that only combines its running value with a
  /// term, in an order that does not matter.
  static Operation *combinerOf(linalg::LinalgOp op) {
    BlockArgument running = op.getRegionOutputArgs().front();
    Operation *last =
        op.getBlock()->getTerminator()->getOperand(0).getDefiningOp();
    bool combines =
        op.getNumDpsInits() == 1 && running.hasOneUse() &&
        *running.user_begin() == last && last->hasOneUse() &&
        isa<arith::AddFOp, arith::MulFOp, arith::MaximumFOp, arith::MinimumFOp,
            arith::AddIOp, arith::MulIOp, arith::MaxSIOp, arith::MinSIOp,
            arith::MaxUIOp, arith::MinUIOp, arith::AndIOp, arith::OrIOp,
            arith::XOrIOp>(last);
    return combines ? last : nullptr;
  }

  bool read(linalg::LinalgOp op) {
    if (op.getNumLoops() > Stage::kMaxLoops / 2)
      return refuse("it has more than ", Stage::kMaxLoops / 2, " loops");
    if (!op.hasPureTensorSemantics())
      return refuse("it works on buffers");
    body = op.getBlock();
    for (auto [loop, kind] : llvm::enumerate(op.getIteratorTypesArray())) {
      // The result's size first, so that the stage is seen to fill it.
      std::optional<Dim> extent;
      for (OpOperand &operand : llvm::reverse(op->getOpOperands()))
        if (auto axis = op.getMatchingIndexingMap(&operand).getResultPosition(
                getAffineDimExpr(loop, op.getContext())))
          if (Dim size = dimOf(operand.get(), *axis);
              !extent ||
              (size.isConstant() && kind == utils::IteratorType::reduction))
            extent = size;
      if (!extent)
        return refuse("no operand gives the length of loop ", loop);
      counters.push_back(
          stage.addLoop(*extent, kind == utils::IteratorType::reduction));
    }

    SmallVector<Access, 1> targets;
    for (OpOperand &operand : op->getOpOperands()) {
      BlockArgument argument = op.getMatchingBlockArgument(&operand);
      bool isTensor = isa<TensorType>(operand.get().getType());
      std::optional<Access> access =
          accessOf(nullptr, op.getMatchingIndexingMap(&operand));
      if (!access)
        return refuse("an index is not linear in the loops");
      if (op.isDpsInit(&operand) && !fillsOnce(*access, operand.get()))
        return refuse("it does not write each element of its result once");
      if (op.isDpsInit(&operand))
        targets.push_back(*access);
      if (!argument || argument.use_empty())
        continue;
      auto fill = operand.get().getDefiningOp<linalg::FillOp>();
      if (fill && fill.value().getType() == argument.getType()) {
        nodes[argument] = nodeOf(fill.value());
      } else if (isTensor) {
        access->buffer = bufferOf(operand.get());
        nodes[argument] = stage.load(*access);
      } else {
        nodes[argument] = nodeOf(operand.get());
      }
    }

    Operation *combiner = nullptr;
    if (!stage.reductionLoops().empty() && !(combiner = combinerOf(op)))
      return refuse(op.getNumDpsInits() > 1
                        ? "its reduction has several results"
                        : "its reduction is not a plain sum, product, minimum, "
                          "maximum or bitwise operation");
    for (Operation &inner : body->without_terminator())
      if (&inner != combiner && !readBodyOp(&inner))
        return false;
    if (combiner)
      nodes[combiner->getResult(0)] =
          reduce(combiner, op.getRegionOutputArgs().front());
    for (auto [target, result, value] : llvm::zip(
             targets, op->getResults(), body->getTerminator()->getOperands())) {
      target.buffer = resultBuffer(result);
      finish(target, nodeOf(value));
    }
    return true;
  }

  /// Whether each parallel loop runs along one whole axis.
  bool fillsOnce(const Access &access, Value tensor) const {
    uint64_t seen = 0;
    for (auto [index, size] : llvm::zip(access.indices, dimsOf(tensor))) {
      std::optional<int> loop = index.asLoop();
      if (index.offset != 0 || (seen & index.loops()) ||
          (loop ? stage.extent(*loop) != size
                : !index.terms.empty() || size != 1))
        return false;
      seen |= index.loops();
    }
    return seen == maskOf(stage.parallelLoops());
  }

  int reduce(Operation *combiner, Value running) {
    int term = nodeOf(combiner->getOperand(combiner->getOperand(0) == running));
    Node node{
        {Node::Kind::Reduce, running.getType(), {term}, combiner->getName()}};
    node.hasLocalError = stage.anchor->hasAttr(attribute::kLocalError);
    int sum = stage.add(node), initial = nodeOf(running);
    if (stage.nodes[initial].kind == Node::Kind::Constant &&
        stage.nodes[initial].attribute == node.identity())
      return sum;
    return stage.apply(*node.name, {sum, initial});
  }

  bool read(tensor::GenerateOp op) {
    body = &op.getBody().front();
    Buffer shape{{}, dimsOf(op)};
    Access target = sweep(stage, &shape);
    for (auto [argument, counter] :
         llvm::zip(body->getArguments(), target.indices))
      indices[argument] = counter;
    for (Operation &inner : body->without_terminator())
      if (!readBodyOp(&inner))
        return false;
    target.buffer = resultBuffer(op);
    finish(target, nodeOf(body->getTerminator()->getOperand(0)));
    return true;
  }

  bool read(tensor::SplatOp op) {
    Access target = sweep(stage, resultBuffer(op));
    finish(target, nodeOf(op.getInput()));
    return true;
  }

  /// The access to the coarser tensor of a reshape, from that to the finer.
  static Access merged(const Access &fine,
                       ArrayRef<ReassociationIndices> groups, Buffer *coarse) {
    Access access{coarse};
    for (const ReassociationIndices &group : groups) {
      Linear index;
      for (int64_t axis : group)
        index = index * fine.buffer->shape[axis] + fine.indices[axis];
      access.indices.push_back(index);
    }
    return access;
  }

  bool read(tensor::ExpandShapeOp op) {
    Access target = sweep(stage, resultBuffer(op));
    finish(target, stage.load(merged(target, op.getReassociationIndices(),
                                     bufferOf(op.getSrc()))));
    return true;
  }

  bool read(tensor::CollapseShapeOp op) {
    Access source = sweep(stage, bufferOf(op.getSrc()));
    finish(merged(source, op.getReassociationIndices(), resultBuffer(op)),
           stage.load(source));
    return true;
  }

  bool read(tensor::CastOp op) {
    Access target = sweep(stage, resultBuffer(op));
    finish(target, stage.load({bufferOf(op.getSource()), target.indices}));
    return true;
  }

  /// The access to the whole tensor, from that to its slice.
  template <typename Op>
  static Access sliced(Op op, const Access &part, Buffer *whole) {
    Access access{whole};
    llvm::SmallBitVector dropped = op.getDroppedDims();
    const Linear *next = part.indices.begin();
    for (auto [axis, offset, stride] :
         llvm::enumerate(op.getMixedOffsets(), op.getMixedStrides()))
      access.indices.push_back((dropped[axis] ? Linear() : *next++) *
                                   Dim::of(stride) +
                               Dim::of(offset));
    return access;
  }

  bool read(tensor::ExtractSliceOp op) {
    Access target = sweep(stage, resultBuffer(op));
    finish(target, stage.load(sliced(op, target, bufferOf(op.getSource()))));
    return true;
  }

  bool read(tensor::InsertSliceOp op) {
    Access source = sweep(stage, bufferOf(op.getSource()));
    Buffer *result = resultBuffer(op);
    result->isWhole = false;
    result->initial = op.getDest();
    if (computed.contains(op.getDest()))
      buffers[op.getDest()]->tensor = op.getDest();
    finish(sliced(op, source, result), stage.load(source));
    return true;
  }

  void copyInto(Buffer *target, Value part, ArrayRef<Dim> starts) {
    begin(stage.anchor);
    target->isWhole = false;
    Access source = sweep(stage, bufferOf(part)), shifted{target};
    for (auto [index, start] : llvm::zip(source.indices, starts))
      shifted.indices.push_back(index + start);
    finish(shifted, stage.load(source));
  }

  bool read(tensor::PadOp op) {
    Value value = op.getConstantPaddingValue();
    if (!value)
      return refuse("its padding is not one value");
    Buffer *result = resultBuffer(op);
    Dims starts = llvm::map_to_vector<4>(op.getMixedLowPad(), Dim::of);
    nodeOf(value);
    graph.fillAround(graph.stages.end(), stage, result, starts,
                     bufferOf(op.getSource())->shape);
    copyInto(result, op.getSource(), starts);
    return true;
  }

  /// Where an earlier concatenation has the same first parts, it stands for
  /// them. Each then lies within the next, and a part is written only once.
  SmallVector<Value> partsOf(tensor::ConcatOp op) {
    SmallVector<Value> parts = op.getInputs();
    SmallVector<tensor::ConcatOp> &alike = concatenations[parts.front()];
    auto earlier =
        llvm::find_if(llvm::reverse(alike), [&](tensor::ConcatOp own) {
          size_t count = own.getInputs().size();
          return own.getDim() == op.getDim() && count < parts.size() &&
                 llvm::equal(own.getInputs(),
                             ArrayRef(parts).take_front(count));
        });
    if (earlier != alike.rend()) {
      parts.erase(parts.begin() + 1,
                  parts.begin() + earlier->getInputs().size());
      parts.front() = earlier->getResult();
    }
    alike.push_back(op);
    return parts;
  }

  bool read(tensor::ConcatOp op) {
    Buffer *result = resultBuffer(op);
    Dims starts(result->shape.size());
    for (Value part : partsOf(op)) {
      copyInto(result, part, starts);
      starts[op.getDim()] += dimOf(part, op.getDim());
    }
    return true;
  }
};

} // namespace

Graph importBlock(Block &block) { return Importer().import(block); }

} // namespace tenon::tuned
