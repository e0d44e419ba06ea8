#include "Driver/PlainLoops.h"

#include "Graph/Transforms/Steps.h"
#include "IR/Diagnostics.h"
#include "IR/Hints.h"
#include "IR/RT/RTOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace tenon {
namespace {

bool isKernel(Operation *op) {
  return isa<rt::ComputeOp, rt::ParallelOp>(op) ||
         op->hasAttr(attribute::kIndependent);
}

bool computesElements(Operation *op) {
  return isa<linalg::LinalgOp, tensor::GenerateOp, tensor::SplatOp,
             tensor::PadOp, tensor::ConcatOp, tensor::ExtractSliceOp,
             tensor::InsertSliceOp>(op);
}

bool hasNoElements(Type type) {
  auto shaped = dyn_cast<ShapedType>(type);
  return shaped && shaped.hasRank() && llvm::is_contained(shaped.getShape(), 0);
}

/// Why `op` runs as plain loops; empty if it does not, though parts of it may.
std::string reasonFor(Operation *op) {
  if (computesElements(op)) {
    // With an empty result, or an empty reduction, it only fills or copies.
    if (llvm::any_of(op->getResultTypes(), hasNoElements) ||
        llvm::any_of(op->getOperandTypes(), hasNoElements))
      return "";
    if (auto reason = op->getAttrOfType<StringAttr>(tuned::kNoStage))
      return reason.str();
    return op->getNumResults()
               ? "it is inside " +
                     op->getParentOp()->getName().getStringRef().str()
               : "it works on buffers";
  }
  // A loop around kernels is the program's own control flow.
  if (isa<LoopLikeOpInterface>(op) && !containsAny(op, isKernel) &&
      containsAny(op, llvm::IsaPred<tensor::ExtractOp, tensor::InsertOp,
                                    memref::LoadOp, memref::StoreOp>))
    return "it takes one element after another, on one thread";
  return "";
}

std::string reasonForKernel(Operation *op) {
  if (op->hasAttr(attribute::kIndependent))
    return "it sorts, scans, scatters or otherwise goes step by step";
  bool isSparse =
      isa<rt::ComputeOp>(op) &&
      containsAny(op, llvm::IsaPred<rt::ParallelOp, LoopLikeOpInterface>);
  return isSparse ? "it is sparse, and no CSR matrix times a dense tensor" : "";
}

/// A line for each outermost operation that has a reason.
std::vector<std::string> describe(ModuleOp module,
                                  std::string (*reasonOf)(Operation *),
                                  bool withKernels) {
  std::vector<std::string> lines;
  llvm::StringSet<> seen;
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isKernel(op) && !withKernels)
      return WalkResult::skip();
    std::string reason = reasonOf(op);
    if (reason.empty())
      return WalkResult::advance();
    std::string place = nameOf(op->getLoc());
    std::string line =
        (place.empty() ? op->getName().getStringRef().str() : place) + ": " +
        reason;
    if (seen.insert(line).second)
      lines.push_back(line);
    return WalkResult::skip();
  });
  return lines;
}

} // namespace

std::vector<std::string> describePlainLoops(ModuleOp module) {
  return describe(module, reasonFor, /*withKernels=*/false);
}

std::vector<std::string> describeCPUKernels(ModuleOp module) {
  return describe(module, reasonForKernel, /*withKernels=*/true);
}

} // namespace tenon
