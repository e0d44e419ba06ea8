#ifndef TENON_DRIVER_DESCRIPTION_H
#define TENON_DRIVER_DESCRIPTION_H

#include "Backend/Weights.h"
#include "mlir/IR/BuiltinOps.h"

namespace tenon {

/// How often each operation stands in a source.
std::map<std::string, int64_t> countOperations(mlir::ModuleOp module);

/// Appends `text` to the list `key` of what a library will say of itself.
void addNote(mlir::ModuleOp module, llvm::StringRef key, llvm::StringRef text);

/// The JSON in a library's table. `notes` is a dictionary of more members.
std::string describeLibrary(const std::map<std::string, int64_t> &operations,
                            mlir::Attribute notes,
                            const std::vector<Target> &targets,
                            const Weights &weights, bool optimised);

} // namespace tenon

#endif // TENON_DRIVER_DESCRIPTION_H
