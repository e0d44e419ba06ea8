#ifndef TENON_DRIVER_SPECIALISATION_H
#define TENON_DRIVER_SPECIALISATION_H

#include "Driver/Options.h"
#include "mlir/IR/BuiltinOps.h"

namespace tenon {

/// Applies the options' entry, dimensions, shapes and fixed inputs to the
/// functions of a source. Throws for a name that none of them has.
void specialise(mlir::ModuleOp module, const Options &options);

} // namespace tenon

#endif // TENON_DRIVER_SPECIALISATION_H
