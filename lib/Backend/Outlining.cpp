#include "Backend/Outlining.h"

#include "Builder/Control.h"
#include "Builder/Passes.h"
#include "Dialect/RT/RTOps.h"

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

size_t hashOf(Region &region) {
  llvm::hash_code hash(0);
  region.walk([&](Operation *op) {
    hash = llvm::hash_combine(hash, op->getName(), op->hashProperties());
  });
  return hash;
}

} // namespace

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

void serialiseKernels(ModuleOp module) {
  IRRewriter rewriter(module.getContext());
  for (rt::ParallelOp op : collect<rt::ParallelOp>(module)) {
    BuilderScope scope(op);
    Value zero = indexConstant(0);
    auto any = create<scf::IfOp>((Scalar(op.getCount()) > 0).value(), false);
    op.getBody()->getTerminator()->erase();
    rewriter.inlineBlockBefore(op.getBody(), any.thenYield(),
                               {zero, op.getCount(), zero});
    op.erase();
  }
  for (rt::WorkersOp op : collect<rt::WorkersOp>(module)) {
    BuilderScope scope(op);
    rewriter.replaceOp(op, indexConstant(1).value());
  }
}

} // namespace tenon
