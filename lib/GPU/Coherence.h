#ifndef TENON_GPU_COHERENCE_H
#define TENON_GPU_COHERENCE_H

#include "mlir/IR/BuiltinOps.h"

namespace tenon::gpu {

/// On buffers, and before they are given places in an arena: tells the runtime
/// wherever the host's own code reads, writes, copies or releases one. The
/// runtime sees what kernels do for itself, and so knows when bytes have to
/// move. A check of a kernel's flag no longer waits for it.
void keepCoherent(mlir::ModuleOp module);

} // namespace tenon::gpu

#endif // TENON_GPU_COHERENCE_H
