#ifndef TENON_FRONTEND_TA_IMPORT_H
#define TENON_FRONTEND_TA_IMPORT_H

#include "Frontend/TA/Settings.h"
#include "mlir/IR/BuiltinOps.h"

namespace tenon::ta {

/// Each gives a module of the `ta` dialect, or throws an error with a caret.
/// `dims` fixes `[?]` labels.
mlir::OwningOpRef<mlir::ModuleOp> importProgram(
    const std::string &name, std::string_view text, const Settings &settings,
    const std::map<std::string, int64_t> &dims, mlir::MLIRContext *context);
/// Statements with no declarations become the one function, `kernel`.
mlir::OwningOpRef<mlir::ModuleOp>
importStatements(std::string_view text, const Settings &settings,
                 const std::map<std::string, int64_t> &dims,
                 mlir::MLIRContext *context);

} // namespace tenon::ta

#endif // TENON_FRONTEND_TA_IMPORT_H
