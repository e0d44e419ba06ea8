#ifndef TENON_DRIVER_DESCRIPTION_H
#define TENON_DRIVER_DESCRIPTION_H

#include "Backend/Weights.h"
#include "Driver/Options.h"
#include "mlir/IR/BuiltinOps.h"

namespace tenon {

/// How often each operation stands in a source.
std::map<std::string, int64_t> countOperations(mlir::ModuleOp module);

/// Has the library say `lines` of itself, as the list `key`, if there are any.
void addNotes(mlir::ModuleOp module, llvm::StringRef key,
              llvm::ArrayRef<std::string> lines);

/// The JSON in a library's table. `notes` is a dictionary of more members.
std::string describeLibrary(const std::map<std::string, int64_t> &operations,
                            mlir::Attribute notes,
                            const std::vector<Target> &targets,
                            const Weights &weights, const Options &options);

} // namespace tenon

#endif // TENON_DRIVER_DESCRIPTION_H
