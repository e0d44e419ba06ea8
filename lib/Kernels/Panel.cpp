#include "Kernels/Panel.h"

#include "Builder/Control.h"
#include "Builder/Memory.h"
#include "IR/RT/RTOps.h"
#include "Kernels/Iteration.h"
#include "Kernels/Sequences.h"
#include "Kernels/Vectors.h"
#include "Target/CostModel.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tenon::tuned {

Panel::Panel(const FlatStage &stage, const TiledPlan &plan,
             const Surroundings &around, const NodeEmitter &nodes,
             Scalar firstColumn)
    : stage(&stage), plan(&plan), around(&around),
      right(&stage.nodes[stage.factorLoad(1)].access),
      memory(around.memoryOf(right->buffer)), offset(indexConstant(0)) {
  const Dim &count = stage.extent(plan.column);
  int64_t lanes = plan.micro.lanes, stripWidth = right->buffer->strips->width;
  bool isWhole = exactQuotient(count, plan.width()).has_value();
  Dim lastVector = (ceilDiv(count, lanes) - 1) * lanes;
  for (int64_t number : llvm::seq(plan.vectors)) {
    // A vector past the last column repeats the last, and is not stored.
    Scalar first = firstColumn + number * lanes;
    NodeEmitter own = nodes.at(
        plan.column, isWhole ? first : min(first, lastVector.scalar()));
    columns.push_back(plan.fieldLoop < 0 ? own
                                         : own.at(plan.fieldLoop, offset));
    for (int loop : stage.reductionLoops())
      own = own.at(loop, offset);
    // Vectors of one strip are a constant apart, which saves a register.
    bool followsLast = isWhole && plan.width() % stripWidth == 0 &&
                       number * lanes % stripWidth;
    starts.push_back(followsLast ? starts.back() + plan.micro.rightElements()
                                 : own.address(*right, own.origin()));
  }
}

/// It lies as [depth, field, vector, lanes].
Panel Panel::decoded() const {
  Panel copy = *this;
  copy.isCopy = true;
  copy.memory = create<rt::ViewOp>(
      MemRefType::get(ShapedType::kDynamic, plan->micro.right), around->scratch,
      around->scratchOffset.value(), indexConstant(0).value());
  for (auto [number, start] : llvm::enumerate(copy.starts))
    start = indexConstant(int64_t(number) * copy.vectorLength());
  return copy;
}

Dim Panel::stepOf(int loop) const {
  if (!isCopy)
    return right->step(loop);
  Dim step = plan->fields * plan->vectors * vectorLength();
  for (int inner : llvm::reverse(plan->wholeDepth())) {
    if (inner == loop)
      break;
    step *= stage->extent(inner);
  }
  return step;
}

Panel Panel::at(int loop, Scalar counter) const {
  Panel inner = *this;
  inner.offset = offset + counter * stepOf(loop).scalar();
  for (NodeEmitter &nodes : inner.columns)
    nodes = nodes.at(loop, counter);
  return inner;
}

void Panel::hoistOutOf(ArrayRef<int> inner) {
  if (!evaluatesNodes())
    return;
  uint64_t varying =
      maskOf(inner) | (plan->fieldLoop < 0 ? 0 : maskOf(plan->fieldLoop));
  for (NodeEmitter &nodes : columns)
    for (auto [number, isNeeded] :
         llvm::enumerate(stage->needs(stage->factor(1))))
      if (isNeeded && !nodes.dependsOn(int(number), varying))
        nodes.value(int(number), nodes.origin());
}

Scalar Panel::vector(int64_t number, int64_t step, int64_t field) {
  if (evaluatesNodes()) {
    Steps steps = columns[number].origin();
    if (step)
      steps[plan->depth.back()] = step;
    if (field)
      steps[plan->fieldLoop] = field;
    return splat(columns[number].value(stage->factor(1), steps),
                 plan->micro.lanes);
  }
  int64_t length = vectorLength();
  Dim further = (step ? stepOf(plan->depth.back()) * step : 0) +
                (isCopy ? field * plan->vectors * length : 0);
  Scalar elements =
      loadVector(memory, starts[number] + offset + further.scalar(), length);
  if (isCopy || plan->fields == 1)
    return elements;
  int64_t bits = 8 / plan->fields;
  return (elements.asUnsigned() >> field * bits) & ((1 << bits) - 1);
}

Scalar Panel::maySaturate(int64_t step) const {
  Scalar here =
      divide(offset, kStripBytes) +
      (step ? floorDiv(stepOf(plan->depth.back()), kStripBytes) * step : 0)
          .scalar();
  // Vectors that are known to share a strip share its flags.
  int64_t inStrip = kStripBytes / plan->micro.rightElements(),
          apart = plan->vectors % inStrip ? 1 : inStrip;
  Scalar flags;
  for (int64_t number = 0; number < plan->vectors; number += apart) {
    Scalar own = loadVector(around->memoryOf(plan->saturation),
                            divide(starts[number], kStripBytes) + here, 0);
    flags = number ? flags | own : own;
  }
  return flags != 0;
}

Scalar Panel::pairSums(int64_t number) const {
  return loadVector(around->memoryOf(plan->pairSums),
                    divide(starts[number], stage->count(plan->depth).scalar()),
                    plan->micro.lanes);
}

void Panel::prefetch(Scalar position, int64_t lines) const {
  int64_t line = cost::kCacheLine / elementBytes(right->buffer->element);
  for (int64_t number : llvm::seq(lines))
    tenon::prefetch(around->memoryOf(right->buffer), position + number * line);
}

void Panel::decode() const {
  Panel(*this).decodeInto(decoded(), plan->wholeDepth());
}

void Panel::decodeInto(const Panel &copy, ArrayRef<int> loops) {
  if (loops.empty()) {
    for (int64_t number : llvm::seq(plan->vectors))
      for (int64_t field : llvm::seq(plan->fields)) {
        Scalar elements = vector(number, 0, field),
               place = copy.starts[number] + copy.offset +
                       field * plan->vectors * copy.vectorLength();
        Sequence::Operand parts =
            plan->copiedVectors == 1
                ? Sequence::Operand{elements}
                : Sequence::of(plan->micro)
                      ->prepare(elements, plan->micro.signsRight);
        for (auto [index, part] : llvm::enumerate(parts))
          storeVector(
              create<mlir::vector::BitCastOp>(elements.type(), part.value())
                  .getResult(),
              copy.memory, place + int64_t(index) * vectorLength());
      }
    return;
  }
  hoistOutOf(loops);
  int loop = loops.front();
  forLoop(indexConstant(0), stage->extent(loop).scalar(), 1,
          [&](Scalar counter) {
            at(loop, counter)
                .decodeInto(copy.at(loop, counter), loops.drop_front());
          });
}

} // namespace tenon::tuned
