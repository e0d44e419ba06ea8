#ifndef TENON_DRIVER_TUNING_H
#define TENON_DRIVER_TUNING_H

#include "Driver/Options.h"
#include "Target/Target.h"
#include "mlir/IR/BuiltinOps.h"

namespace tenon {

/// Where `tune` prints, if anywhere.
struct Listing {
  llvm::raw_ostream *graph = nullptr, *schedule = nullptr;
};

/// Replaces the tensor operations of normalised Linalg with fused, vectorised
/// kernels, and notes on the module what is stored sparse and what is left as
/// plain loops or, for a GPU, on the CPU.
void tune(mlir::ModuleOp module, const Target &target, const Options &options,
          Listing listing = {});

// The names that `Options::skippedSteps` and `Options::printedSteps` may hold.
std::vector<std::string> skippableSteps();
std::vector<std::string> printableSteps();

} // namespace tenon

#endif // TENON_DRIVER_TUNING_H
