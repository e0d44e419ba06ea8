#include "Conversion/TOSAToLinalg/TOSAToLinalg.h"

#include "Builder/Control.h"
#include "Builder/Dim.h"
#include "Builder/Passes.h"

using namespace mlir;

namespace tenon {

/// Upstream reads out of bounds where dynamic sizes do not broadcast.
static void checkBroadcast(Operation *op) {
  BuilderScope scope(op);
  for (auto [position, a] : llvm::enumerate(op->getOperands()))
    for (Value b : op->getOperands().take_front(position)) {
      auto first = dyn_cast<RankedTensorType>(a.getType());
      auto second = dyn_cast<RankedTensorType>(b.getType());
      if (!first || !second || first.getRank() != second.getRank())
        continue;
      for (int64_t axis : llvm::seq(first.getRank())) {
        Scalar x = dimOf(b, axis).scalar(), y = dimOf(a, axis).scalar();
        check(x == y || x == 1 || y == 1,
              op->getName().getStringRef() +
                  ": sizes {0} and {1} do not broadcast");
      }
    }
}

void convertTOSAToLinalg(ModuleOp module) {
  runPasses(module, "func.func(tosa-infer-shapes)");
  for (Operation *op : collect<Operation *>(module))
    if (op->hasTrait<OpTrait::tosa::TosaElementwiseOperator>())
      checkBroadcast(op);
  runPasses(module, "func.func(tosa-to-scf,tosa-to-linalg-named,tosa-to-linalg,"
                    "tosa-to-arith{include-apply-rescale},tosa-to-tensor),cse");
}

} // namespace tenon
