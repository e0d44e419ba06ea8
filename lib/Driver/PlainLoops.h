#ifndef TENON_DRIVER_PLAINLOOPS_H
#define TENON_DRIVER_PLAINLOOPS_H

#include "mlir/IR/BuiltinOps.h"

namespace tenon {

/// After tuning: "place: reason" for each operation that is left to run as
/// plain loops, in program order and each once.
std::vector<std::string> describePlainLoops(mlir::ModuleOp module);

/// The same for the kernels that a front end has written out for the CPU. Only
/// before tuning, which makes more of them.
std::vector<std::string> describeCPUKernels(mlir::ModuleOp module);

} // namespace tenon

#endif // TENON_DRIVER_PLAINLOOPS_H
