// Turns each group into an rt.compute, which gives it its buffers' memory,
// around one rt.parallel, which shares out its tasks.

#include "Kernels/Emission.h"

#include "IR/Diagnostics.h"
#include "IR/RT/RTOps.h"
#include "Kernels/GroupWork.h"
#include "Kernels/Iteration.h"
#include "Support/Bug.h"
#include "Target/CostModel.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tenon::tuned {
namespace {

/// The operations that are really done, for profiles.
Dim flopsOf(const Stage &stage) {
  std::vector<bool> inTerm = stage.needs(stage.reduction());
  int64_t term = 0, epilogue = 0;
  for (auto [number, node] : llvm::enumerate(stage.nodes))
    (inTerm[number] ? term : epilogue) += node.name.has_value();
  SmallVector<int> parallel = stage.parallelLoops();
  if (stage.isProduct(Product::Packing::Sparse)) {
    int column = stage.product->column;
    llvm::erase(parallel, column);
    return stage.count(parallel) *
           (stage.right().buffer->sparse->values->shape[0] * 2 +
            stage.extent(column) * epilogue);
  }
  if (stage.isAttention()) {
    uint64_t scored = stage.dependences()[stage.factor(0)];
    Dim products = stage.count(parallel);
    llvm::erase_if(parallel,
                   [&](int loop) { return !(scored & maskOf(loop)); });
    return (products +
            stage.count(parallel) * stage.count(stage.innerLoops())) *
           stage.count(stage.reductionLoops()) * 2;
  }
  // Widening the operands is a part of a register tile's multiply-add.
  if (stage.isProduct(Product::Packing::Strips))
    term = 2;
  return stage.count(parallel) *
         (stage.count(stage.reductionLoops()) * term + epilogue);
}

Value constantFor(const Buffer &buffer) {
  auto type =
      RankedTensorType::get(staticShape(buffer.storedShape()), buffer.element);
  return create<arith::ConstantOp>(buffer.constant->toAttribute(type));
}

Value emptyTensor(Type element, const Dims &shape) {
  return create<tensor::EmptyOp>(staticShape(shape), element,
                                 dynamicSizes(shape));
}

/// Moves each `tensor.dim` out of the body, which may use no tensors.
void hoistSizes(rt::ComputeOp compute) {
  OpBuilder outside(compute);
  DenseMap<std::pair<Value, int64_t>, Value> sizes;
  for (tensor::DimOp op : collect<tensor::DimOp>(compute)) {
    Value &size = sizes[{op.getSource(), *op.getConstantIndex()}];
    if (!size)
      size = tensor::DimOp::create(outside, op.getLoc(), op.getSource(),
                                   *op.getConstantIndex());
    op.replaceAllUsesWith(size);
    op.erase();
  }
}

class Emitter {
public:
  explicit Emitter(const Target &target) : target(target) {}

  void emit(const Group &group) {
    Activity activity("emitting the kernel of " + group.name());
    BuilderScope scope(group.members.back().stage->anchor);
    SetVector<Buffer *> read, written;
    for (const Group::Member &member : group.members) {
      read.insert_range(member.stage->inputs());
      if (const auto *tiled = std::get_if<TiledPlan>(&member.plan);
          tiled && tiled->saturation)
        read.insert(tiled->saturation);
      if (const auto &product = member.stage->product;
          product && product->pairSums)
        read.insert(product->pairSums);
      written.insert(member.stage->output());
    }
    read.set_subtract(written);
    for (auto [whole, part] : group.privateParts())
      written.remove(whole);

    SmallVector<Value> inputs, inits;
    for (Buffer *buffer : read)
      inputs.push_back(tensorToRead(buffer));
    for (Buffer *buffer : written)
      inits.push_back(tensorToWrite(buffer));
    Dim scratchBytes = scratchBytesOf(group);
    if (scratchBytes != 0)
      inits.push_back(
          emptyTensor(builder().getI8Type(), {workerCount(), scratchBytes}));
    auto compute = create<rt::ComputeOp>(inputs, inits);
    for (auto [buffer, result] : llvm::zip(written, compute.getResults()))
      latest[buffer] = result;

    InBlock inside(compute.getBody());
    Surroundings around{target, DenseMap<const Buffer *, Value>()};
    for (auto [buffer, argument] :
         llvm::zip(llvm::concat<Buffer *const>(read, written),
                   compute.getBody()->getArguments()))
      around.memories[buffer] = flatView(argument, indexConstant(0), *buffer);
    if (scratchBytes != 0)
      around.scratch = compute.getBody()->getArguments().back();
    emitTasks(group, scratchBytes, around);
    create<rt::YieldOp>();
    hoistSizes(compute);
  }

  /// Has the users of the tensor that a buffer stands for use what the graph
  /// made of it.
  void handOver(const Buffer &buffer) const {
    if (!buffer.tensor || (!buffer.constant && !latest.contains(&buffer)))
      return;
    Value tensor = buffer.tensor;
    BuilderScope scope(tensor.getDefiningOp());
    Value result =
        buffer.constant ? constantFor(buffer) : latest.lookup(&buffer);
    if (result.getType() != tensor.getType())
      result = create<tensor::CastOp>(tensor.getType(), result);
    tensor.replaceAllUsesWith(result);
  }

private:
  Value tensorToRead(const Buffer *buffer) const {
    if (Value tensor = latest.lookup(buffer))
      return tensor;
    invariant(buffer->constant || buffer->tensor, "buffer %", buffer->number,
              " is read before it is written");
    return buffer->constant ? constantFor(*buffer) : buffer->tensor;
  }

  Value tensorToWrite(const Buffer *buffer) const {
    if (Value tensor = latest.lookup(buffer))
      return tensor;
    return buffer->initial
               ? buffer->initial
               : emptyTensor(buffer->element, buffer->storedShape());
  }

  static void emitTasks(const Group &group, const Dim &scratchBytes,
                        Surroundings &around) {
    const Group::Member &first = group.members[0];
    std::optional<FlatStage> alone;
    if (group.members.size() == 1)
      alone = FlatStage::of(*first.stage);
    std::unique_ptr<Work> work = alone ? Work::of(*alone, first.plan, around)
                                 : group.bands ? makeChainWork(group, around)
                                               : makeGroupWork(group, around);

    Scalar tasks = work->tasks().scalar();
    if (alone)
      tasks = select(isNeeded(*first.stage, around), tasks, 0);
    // The fewest tasks that a thread takes. Too little work for two stays on
    // one.
    Scalar cycles = max(group.cycles.scalar(), 1);
    Scalar grain =
        select(cycles < 2 * cost::kThreadShare, tasks,
               (tasks * cost::kThreadShare).asUnsigned() / cycles + 1);
    Dim flops;
    for (const Group::Member &member : group.members)
      if (alone || !member.stage->onlyIfNaN)
        flops += flopsOf(*member.stage);
    if (work->hasBeginning())
      scheduledParallel(workerCount().scalar(), workerCount().scalar(),
                        group.name(), [&](Scalar begin, Scalar end, Scalar) {
                          shortLoop(begin, end, 1, [&](Scalar worker) {
                            around.scratchOffset =
                                worker * scratchBytes.scalar();
                            work->emitBeginning();
                          });
                        });
    scheduledParallel(
        tasks, grain, group.name(),
        [&](Scalar begin, Scalar end, Scalar worker) {
          around.scratchOffset = worker * scratchBytes.scalar();
          work->emit(begin, end);
        },
        flops.scalar());
    if (work->hasEnding())
      scheduledParallel(min(tasks, 1), indexConstant(1), group.name(),
                        [&](Scalar, Scalar, Scalar) { work->emitEnding(); });
  }

  const Target &target;
  /// Each buffer as its latest writer left it.
  DenseMap<const Buffer *, Value> latest;
};

} // namespace

void emitKernels(const Graph &graph, const Schedule &schedule,
                 const Target &target) {
  Emitter emitter(target);
  for (const Group &group : schedule.groups)
    emitter.emit(group);
  for (const Buffer &buffer : graph.buffers)
    emitter.handOver(buffer);
}

} // namespace tenon::tuned
