#include "Driver/Algebra.h"

#include "Conversion/ITToSCF/ITToSCF.h"
#include "Conversion/TAToIT/TAToIT.h"
#include "Conversion/TAToLinalg/TAToLinalg.h"
#include "Dialect/IT/ITOps.h"
#include "Dialect/IT/Passes.h"
#include "Dialect/TA/Passes.h"
#include "Driver/Step.h"
#include "Driver/Verification.h"
#include "IR/Diagnostics.h"

using namespace mlir;

namespace tenon {
namespace {

using FunctionStep = Step<func::FuncOp>;

/// From `ta` to finished trees beside dense `ta` operations.
constexpr FunctionStep kToTrees[] = {
    {"ta-choose-formats",
     "Estimate entries, and store temporaries of mostly zeros sparse",
     ta::chooseFormats},
    {"ta-order-chains",
     "Rewrite chains of ta.mult as ta.tc in the cheapest order",
     ta::orderChains},
    {"ta-group-labels",
     "Split labels at the edges of blocks, and merge those that stay together",
     ta::groupLabels},
    {"convert-ta-to-it", "Build index trees for operations on sparse tensors",
     ta::convertToIndexTrees},
    {"it-fuse", "Merge statements where that repeats no work", it::fuse},
    {"it-update-in-place", "Write only the changed elements of dense tensors",
     it::updateInPlace},
    {"it-order-loops", "Order loops by cost, and move producers into them",
     it::orderLoops},
    {"it-convert-operands",
     "Convert tensors whose levels run against the loops", it::convertOperands},
    {"it-add-workspaces", "Collect the terms of reductions in workspaces",
     it::addWorkspaces},
    {"it-apply-masks", "Skip the terms that a mask would drop", it::applyMasks},
    {"it-add-lookups", "Scatter rows that would be merged again and again",
     it::addLookups}};

constexpr FunctionStep kToLinalg{"convert-ta-to-linalg",
                                 "Lower operations on dense tensors to Linalg",
                                 ta::convertToLinalg};
constexpr FunctionStep kToLoops{
    "convert-it-to-scf", "Emit index trees as loops, and expand sparse values",
    [](func::FuncOp function) { it::convertToSCF(function, 0); }};

} // namespace

void lowerAlgebra(ModuleOp module, const Options &options, Level last) {
  module.getContext()->loadDialect<it::ITDialect>();
  for (func::FuncOp function : module.getOps<func::FuncOp>()) {
    for (const FunctionStep &step : kToTrees) {
      step.run(function);
      verifyInTests(function);
    }
    if (last > Level::IT)
      ta::convertToLinalg(function);
  }
}

void lowerTrees(ModuleOp module, int64_t vectorBytes,
                it::TreeLowering special) {
  if (module.getContext()->getLoadedDialect<it::ITDialect>())
    for (func::FuncOp function : module.getOps<func::FuncOp>())
      it::convertToSCF(function, vectorBytes, special);
}

bool hasTrees(ModuleOp module) {
  return containsAny(module, llvm::IsaPred<it::TreeOp>);
}

void registerAlgebraPasses() {
  llvm::for_each(kToTrees, registerStep<func::FuncOp>);
  registerStep(kToLinalg);
  registerStep(kToLoops);
}

} // namespace tenon
