#include "Driver/Algebra.h"

#include "Builder/Passes.h"
#include "Conversion/ITToSCF/ITToSCF.h"
#include "Conversion/TAToIT/TAToIT.h"
#include "Conversion/TAToLinalg/TAToLinalg.h"
#include "Dialect/IT/ITOps.h"
#include "Dialect/IT/Passes.h"
#include "Dialect/RT/RTOps.h"
#include "Dialect/TA/Passes.h"
#include "Kernels/Target.h"

using namespace mlir;

namespace tenon {
namespace {

struct Step {
  const char *flag, *summary;
  void (*run)(func::FuncOp);
};

/// From `ta` to finished trees beside dense `ta` operations.
constexpr Step kToTrees[] = {
    {"ta-order-chains",
     "Rewrite chains of ta.mult as ta.tc in the cheapest order",
     ta::orderChains},
    {"convert-ta-to-it", "Build index trees for operations on sparse tensors",
     ta::convertToIndexTrees},
    {"it-fuse", "Merge statements where that repeats no work", it::fuse},
    {"it-order-loops", "Order loops by cost, and move producers into them",
     it::orderLoops},
    {"it-convert-operands",
     "Convert tensors whose levels run against the loops", it::convertOperands},
    {"it-add-workspaces", "Collect the terms of reductions in workspaces",
     it::addWorkspaces},
    {"it-apply-masks", "Skip the terms that a mask would drop", it::applyMasks},
    {"it-add-lookups", "Scatter rows that would be merged again and again",
     it::addLookups}};

constexpr Step kToLinalg{"convert-ta-to-linalg",
                         "Lower operations on dense tensors to Linalg",
                         ta::convertToLinalg};
constexpr Step kToLoops{
    "convert-it-to-scf", "Emit index trees as loops, and expand sparse values",
    [](func::FuncOp function) { it::convertToSCF(function, 0); }};

void addDialects(DialectRegistry &registry) {
  registry
      .insert<arith::ArithDialect, cf::ControlFlowDialect, it::ITDialect,
              linalg::LinalgDialect, math::MathDialect, memref::MemRefDialect,
              rt::RTDialect, scf::SCFDialect, ta::TADialect,
              tensor::TensorDialect, vector::VectorDialect>();
}

/// Each step's address tells its pass from the others.
class StepPass : public OperationPass<func::FuncOp> {
public:
  explicit StepPass(const Step &step)
      : OperationPass(TypeID::getFromOpaquePointer(&step)), step(step) {}

  std::unique_ptr<Pass> clonePass() const override {
    return std::make_unique<StepPass>(*this);
  }
  StringRef getName() const override { return step.flag; }
  StringRef getArgument() const override { return step.flag; }
  StringRef getDescription() const override { return step.summary; }
  void getDependentDialects(DialectRegistry &registry) const override {
    addDialects(registry);
  }

  void runOnOperation() override {
    try {
      step.run(getOperation());
    } catch (const Error &error) {
      emitError(UnknownLoc::get(&getContext()), error.what());
      signalPassFailure();
    }
  }

private:
  const Step &step;
};

} // namespace

void lowerAlgebra(ModuleOp module, const Options &options, Level last) {
  module.getContext()->loadDialect<it::ITDialect>();
  int64_t vectorBytes =
      Target::choose(options.triple, options.cpus).front().vectorBytes;
  for (func::FuncOp function : module.getOps<func::FuncOp>()) {
    for (const Step &step : kToTrees)
      step.run(function);
    if (last == Level::IT)
      continue;
    ta::convertToLinalg(function);
    it::convertToSCF(function, options.optimise ? vectorBytes : 0);
  }
}

void registerAlgebraPasses() {
  auto add = [](const Step &step) {
    registerPass([&step] { return std::make_unique<StepPass>(step); });
  };
  llvm::for_each(kToTrees, add);
  add(kToLinalg);
  add(kToLoops);
}

} // namespace tenon
