#include "Backend/Outlining.h"

#include "Builder/Control.h"
#include "Builder/Dim.h"
#include "IR/Diagnostics.h"
#include "IR/Hashing.h"
#include "IR/RT/RTOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tenon {
namespace {

/// Turns what the region uses from outside into arguments, but for constants.
SmallVector<Value> isolate(Region &region) {
  Block &body = region.front();
  SmallVector<Value> captured;
  DenseMap<Value, Value> inner;
  SmallVector<OpOperand *> uses;
  visitUsedValuesDefinedAbove(region,
                              [&](OpOperand *use) { uses.push_back(use); });
  auto builder = OpBuilder::atBlockBegin(&body);
  for (OpOperand *use : uses) {
    Value outer = use->get();
    Value &replacement = inner[outer];
    if (!replacement && outer.getDefiningOp<arith::ConstantOp>())
      replacement = builder.clone(*outer.getDefiningOp())->getResult(0);
    if (!replacement) {
      replacement = body.addArgument(outer.getType(), outer.getLoc());
      captured.push_back(outer);
    }
    use->set(replacement);
  }
  return captured;
}

/// A kernel that runs once, or not at all unless `runs`. Its results come back
/// through the stack.
void wrap(Operation *op, Scalar runs) {
  auto cells = llvm::map_to_vector(op->getResultTypes(), [](Type type) {
    return create<memref::AllocaOp>(MemRefType::get({}, type)).getResult();
  });
  OpBuilder after(op->getNextNode());
  for (auto [result, cell] : llvm::zip(op->getResults(), cells))
    result.replaceAllUsesWith(
        memref::LoadOp::create(after, op->getLoc(), cell, ValueRange()));
  parallel(toIndex(runs), indexConstant(1), nameOf(op->getLoc()),
           [&](Scalar, Scalar, Scalar) {
             op->moveBefore(&*builder().getInsertionPoint());
             for (auto [result, cell] : llvm::zip(op->getResults(), cells))
               create<memref::StoreOp>(result, cell, ValueRange());
           });
}

bool isSmallLoop(Operation *op) {
  constexpr int64_t kMostOperations = 1000;
  int64_t operations = 0;
  return isa<LoopLikeOpInterface>(op) &&
         llvm::all_of(op->getResultTypes(), MemRefType::isValidElementType) &&
         !op->walk<WalkOrder::PreOrder>([&](Operation *inner) {
              return isa<rt::ParallelOp, rt::DispatchOp>(inner) ||
                             ++operations > kMostOperations
                         ? WalkResult::interrupt()
                         : WalkResult::advance();
            }).wasInterrupted();
}

} // namespace

Scalar hasWork(Operation *op) {
  Scalar all = constant(true, builder().getI1Type());
  if (auto nest = dyn_cast<linalg::LinalgOp>(op))
    for (OpOperand &operand : nest->getOpOperands())
      for (auto [axis, index] :
           llvm::enumerate(nest.getMatchingIndexingMap(&operand).getResults()))
        if (isa<AffineDimExpr>(index))
          all = all && dimOf(operand.get(), axis).scalar() != 0;
  return all;
}

void wrapLoopsInKernels(ModuleOp module) {
  SmallVector<Operation *> loops;
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    bool isKernel = isa<linalg::LinalgOp>(op) || isSmallLoop(op);
    if (isKernel)
      loops.push_back(op);
    return isKernel || isa<rt::ParallelOp>(op) ? WalkResult::skip()
                                               : WalkResult::advance();
  });
  for (Operation *op : loops) {
    BuilderScope scope(op);
    wrap(op, hasWork(op));
  }
}

void outlineKernels(ModuleOp module) {
  std::map<size_t, SmallVector<func::FuncOp>> kernels;
  int64_t count = 0;
  for (rt::ParallelOp op : collect<rt::ParallelOp>(module)) {
    BuilderScope scope(op);
    Region &region = op.getRegion();
    SmallVector<Value> arguments = isolate(region);
    region.front().getTerminator()->erase();
    {
      InBlock inside(&region.front());
      create<func::ReturnOp>();
    }

    SmallVector<func::FuncOp> &similar = kernels[hashOf(region)];
    auto *same = llvm::find_if(similar, [&](func::FuncOp kernel) {
      return OperationEquivalence::isRegionEquivalentTo(
          &kernel.getBody(), &region, OperationEquivalence::IgnoreLocations);
    });
    if (same == similar.end()) {
      InBlock inside(module.getBody());
      auto kernel = create<func::FuncOp>(
          concatenate("kernel.", count++),
          builder().getFunctionType(region.getArgumentTypes(), {}));
      kernel.setPrivate();
      kernel->setDiscardableAttrs(op->getDiscardableAttrDictionary());
      kernel.getBody().takeBody(region);
      same = &similar.emplace_back(kernel);
    }
    Value flops = op.getFlops() ? op.getFlops() : indexConstant(0).value();
    create<rt::LaunchOp>(same->getName(), op.getLabel(), op.getCount(),
                         op.getGrain(), flops, arguments);
    op.erase();
  }
}

void runKernelsWhole(ModuleOp module) {
  serialiseKernels(module);
  for (rt::ParallelOp op : collect<rt::ParallelOp>(module)) {
    BuilderScope scope(op);
    Value zero = indexConstant(0), whole[] = {zero, op.getCount(), zero};
    for (auto [argument, value] :
         llvm::zip(op.getBody()->getArguments(), whole))
      argument.replaceAllUsesWith(value);
  }
}

void serialiseKernels(ModuleOp module) {
  for (rt::ParallelOp op : collect<rt::ParallelOp>(module))
    op.getGrainMutable().assign(op.getCount());
  for (rt::WorkersOp op : collect<rt::WorkersOp>(module)) {
    BuilderScope scope(op);
    op.replaceAllUsesWith(indexConstant(1).value());
    op.erase();
  }
}

} // namespace tenon
