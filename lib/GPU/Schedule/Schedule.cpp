#include "GPU/Schedule/Schedule.h"

#include "GPU/Shaders/Numbers.h"
#include "IR/Diagnostics.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Matchers.h"
#include "runtime/Shaders.h"

using namespace mlir;

namespace tenon::gpu {
namespace {

using tuned::Buffer, tuned::Node, tuned::Stage;

std::string whyNoShader(const Stage &stage) {
  for (const Node &node : stage.nodes) {
    std::string reason = whyNotHeld(node.type);
    if (reason.empty() && node.kind == Node::Kind::Apply)
      reason = whyNotApplied(node, stage.nodes[node.operands[0]].type);
    if (!reason.empty())
      return reason;
  }
  SmallVector<Buffer *> buffers = stage.inputs();
  buffers.push_back(stage.output());
  for (const Buffer *buffer : buffers)
    if (product(buffer->shape).constant() > runtime::kLargestCount)
      return "a tensor is too large for shaders, which count in 32 bits";
  return "";
}

/// The elements that the host's own code reads of the buffer, one by one.
SmallVector<Value> hostReadsOf(const Buffer &buffer) {
  SmallVector<Value> reads;
  if (buffer.tensor)
    for (Operation *user : buffer.tensor.getUsers())
      if (isa<tensor::ExtractOp>(user) &&
          !user->getParentOfType<linalg::LinalgOp>() &&
          !user->getParentOfType<tensor::GenerateOp>())
        reads.push_back(user->getResult(0));
  return reads;
}

/// Whether the tensor is an input, or was made by the host's own code.
bool startsOnHost(Value tensor) {
  while (isa_and_nonnull<tensor::ExpandShapeOp, tensor::CollapseShapeOp,
                         tensor::CastOp>(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  Operation *source = tensor.getDefiningOp();
  return source ? isa<tensor::FromElementsOp>(source)
                : isa<func::FuncOp>(tensor.getParentBlock()->getParentOp());
}

/// A decoder finds the place in its cache from its inputs' integers. Were that
/// done on the device, the host would wait for it in each layer. So where the
/// host reads such a number, the stages that lead to it stay on the CPU, and so
/// do the checks on the inputs that it would otherwise wait for.
DenseSet<const Stage *> bookkeepingOf(const tuned::Graph &graph) {
  DenseSet<const Buffer *> written, fromDevice, needed;
  for (const Stage &stage : graph.stages)
    written.insert(stage.output());
  auto isOnHost = [&](const Buffer *buffer) {
    return written.contains(buffer)
               ? !fromDevice.contains(buffer) && !buffer->initial
               : buffer->constant || startsOnHost(buffer->tensor);
  };
  for (const Stage &stage : graph.stages)
    if (stage.product || !llvm::all_of(stage.inputs(), isOnHost) ||
        llvm::any_of(stage.nodes, [](const Node &node) {
          return !node.type.isIntOrIndex();
        }))
      fromDevice.insert(stage.output());

  bool readsNumbers = false;
  for (const Stage &stage : graph.stages)
    for (Value read : hostReadsOf(*stage.output()))
      if (isOnHost(stage.output())) {
        needed.insert(stage.output());
        readsNumbers |= checksOf(read).empty();
      }
  DenseSet<const Stage *> kept;
  for (const Stage &stage : llvm::reverse(graph.stages))
    if (readsNumbers && needed.contains(stage.output())) {
      kept.insert(&stage);
      needed.insert_range(stage.inputs());
    }
  return kept;
}

} // namespace

SmallVector<rt::CheckOp> checksOf(Value flag) {
  auto test = flag.hasOneUse() ? dyn_cast<arith::CmpIOp>(*flag.user_begin())
                               : arith::CmpIOp();
  if (!test || !flag.getType().isInteger(32) ||
      test.getPredicate() != arith::CmpIPredicate::eq ||
      !matchPattern(test.getRhs(), m_Zero()))
    return {};
  SmallVector<rt::CheckOp> checks;
  for (Operation *user : test->getUsers()) {
    auto check = dyn_cast<rt::CheckOp>(user);
    if (!check || !check.getValues().empty() || check.getStatus() != 1 ||
        check->getBlock() != flag.getParentBlock())
      return {};
    checks.push_back(check);
  }
  llvm::sort(checks,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  return checks;
}

Schedule Schedule::choose(const tuned::Graph &graph) {
  DenseSet<const Stage *> bookkeeping = bookkeepingOf(graph);
  Schedule schedule;
  for (const Stage &stage : graph.stages) {
    Placed &placed = schedule.stages.emplace_back(&stage);
    if (!bookkeeping.contains(&stage) &&
        (placed.refusal = whyNoShader(stage)).empty())
      placed.plan = planStage(stage);
  }
  return schedule;
}

} // namespace tenon::gpu
