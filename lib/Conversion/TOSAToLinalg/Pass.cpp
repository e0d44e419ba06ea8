#include "Conversion/TOSAToLinalg/TOSAToLinalg.h"

#include "Dialect/RT/RTOps.h"
#include "Support/Error.h"
#include "Transforms/Inlining.h"

using namespace mlir;

namespace tenon {
namespace {

struct ConvertTOSAToLinalg
    : PassWrapper<ConvertTOSAToLinalg, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ConvertTOSAToLinalg)

  StringRef getArgument() const override { return "convert-tosa-to-linalg"; }
  StringRef getDescription() const override {
    return "Inline calls and lower TOSA to Linalg on tensors, with run-time "
           "checks";
  }
  void getDependentDialects(DialectRegistry &registry) const override {
    registry
        .insert<arith::ArithDialect, cf::ControlFlowDialect,
                linalg::LinalgDialect, math::MathDialect, memref::MemRefDialect,
                rt::RTDialect, scf::SCFDialect, tensor::TensorDialect>();
  }
  void runOnOperation() override {
    try {
      inlineCalls(getOperation());
      convertTOSAToLinalg(getOperation());
    } catch (const Error &error) {
      emitError(UnknownLoc::get(&getContext()), error.what());
      signalPassFailure();
    }
  }
};

} // namespace

std::unique_ptr<Pass> createConvertTOSAToLinalgPass() {
  return std::make_unique<ConvertTOSAToLinalg>();
}

} // namespace tenon
