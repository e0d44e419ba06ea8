#include "GPU/Coherence.h"

#include "Builder/Runtime.h"
#include "GPU/Schedule/Schedule.h"
#include "GPU/Shaders/Arguments.h"
#include "IR/Diagnostics.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace tenon::gpu {
namespace {

struct Touch {
  bool reads = false, writes = false;
};

bool isBuffer(Value value) { return isa<MemRefType>(value.getType()); }

/// Whether it gives another view of its operands, or asks only for a size.
bool touchesNoElements(Operation *op) {
  return !op->getNumRegions() && isMemoryEffectFree(op) &&
         !isa<memref::ExtractAlignedPointerAsIndexOp>(op) &&
         !op->hasTrait<OpTrait::IsTerminator>();
}

/// Adds what `use` does, and what is done through the views that it makes. An
/// operation that does not say is taken to do both.
void addTouch(OpOperand &use, Touch &touch) {
  Operation *op = use.getOwner();
  if (touchesNoElements(op)) {
    for (Value view : llvm::make_filter_range(op->getResults(), isBuffer))
      for (OpOperand &next : view.getUses())
        addTouch(next, touch);
    return;
  }
  bool reads = isa<memref::PrefetchOp>(op) ||
               hasEffect<MemoryEffects::Read>(op, use.get()),
       writes = !isa<memref::PrefetchOp>(op) &&
                hasEffect<MemoryEffects::Write>(op, use.get());
  touch.reads |= reads || !writes;
  touch.writes |= writes || !reads;
}

void fetchOperands(Operation *op) {
  llvm::MapVector<Value, Touch> touches;
  auto add = [&](OpOperand *use) {
    if (isBuffer(use->get()) &&
        !underlying(use->get()).getDefiningOp<rt::ConstantOp>())
      addTouch(*use, touches[use->get()]);
  };
  llvm::for_each(llvm::make_pointer_range(op->getOpOperands()), add);
  visitUsedValuesDefinedAbove(op->getRegions(), add);
  bool reads = false, isAny = false;
  for (auto [buffer, touch] : touches) {
    if (touch.reads || touch.writes)
      callRuntime("tenon_device_fetch",
                  {buffer, bytesOf(buffer), int64_t(touch.writes)});
    reads |= touch.reads;
    isAny |= touch.reads || touch.writes;
  }
  if (isAny)
    callRuntime("tenon_device_wait", {int64_t(reads)});
}

/// Gives whether the load was one of a flag that only checks use.
bool deferCheck(memref::LoadOp load) {
  Value flag = underlying(load.getMemRef());
  SmallVector<rt::CheckOp> checks = checksOf(load);
  if (checks.empty() || product(dimsOf(flag)) != 1 ||
      llvm::none_of(flag.getUsers(), llvm::IsaPred<rt::DispatchOp>))
    return false;
  std::string message = checks.front().getMessage().str() + '\0';
  auto type =
      RankedTensorType::get({std::ssize(message)}, builder().getI8Type());
  Value text = create<rt::ConstantOp>(
      rt::bufferType(type),
      DenseElementsAttr::getFromRawBuffer(
          type, ArrayRef(message.data(), message.size())));
  callRuntime("tenon_device_check", {flag, text});
  Operation *test = *load->user_begin();
  Value holds = constant(true, builder().getI1Type());
  test->getResult(0).replaceAllUsesWith(holds);
  load.replaceAllUsesWith(constant(0, load.getType()).value());
  load.erase();
  return true;
}

/// The runtime copies a state by itself, on the side that is up to date.
bool isCopyOfState(Operation *op) {
  auto call = dyn_cast<rt::CallOp>(op);
  return call &&
         llvm::is_contained({"tenon_state_append", "tenon_state_written"},
                            call.getCallee());
}

/// Whether the operations inside have to be taken one by one. A loop that is
/// the host's alone fetches its buffers once, before it starts.
bool isSharedControl(Operation *op) {
  if (isa<scf::IfOp, scf::IndexSwitchOp>(op))
    return true;
  return op->getNumRegions() && !isa<rt::ParallelOp>(op) &&
         containsAny(op, [](Operation *inner) {
           auto call = dyn_cast<rt::CallOp>(inner);
           return isa<rt::DispatchOp>(inner) ||
                  (call && (call.getCallee().starts_with("tenon_state") ||
                            call.getCallee().starts_with("tenon_variable")));
         });
}

bool isContiguous(Type type) {
  return mlir::cast<MemRefType>(type).getLayout().isIdentity();
}

void keepCoherent(Region &region) {
  for (Block &block : region)
    for (Operation &op :
         llvm::make_early_inc_range(block.without_terminator())) {
      BuilderScope scope(&op);
      auto load = dyn_cast<memref::LoadOp>(op);
      auto copy = dyn_cast<memref::CopyOp>(op);
      if (isSharedControl(&op)) {
        for (Region &inner : op.getRegions())
          keepCoherent(inner);
      } else if (isa<rt::ReleaseOp, memref::DeallocOp>(op)) {
        Value buffer = op.getOperand(0);
        callRuntime("tenon_device_forget", {buffer, bytesOf(buffer)});
      } else if (copy && llvm::all_of(op.getOperandTypes(), isContiguous)) {
        callRuntime("tenon_device_copy", {copy.getTarget(), copy.getSource(),
                                          bytesOf(copy.getSource())});
        copy.erase();
      } else if (!isa<rt::DispatchOp>(op) && !touchesNoElements(&op) &&
                 !isCopyOfState(&op) && !(load && deferCheck(load))) {
        fetchOperands(&op);
      }
    }
}

} // namespace

void keepCoherent(ModuleOp module) {
  for (func::FuncOp function : module.getOps<func::FuncOp>())
    keepCoherent(function.getBody());
}

} // namespace tenon::gpu
