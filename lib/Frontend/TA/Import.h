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

/// The tensors of statements with no declarations.
struct Outline {
  struct Tensor {
    std::string name;
    /// For each dimension, its label where it first comes, or none.
    std::vector<std::string> labels;
  };
  /// Those that are read before they are written, and those that are written.
  std::vector<Tensor> inputs, written;
  /// The target of the last assignment.
  std::string result;
  int accessCount = 0;
};
Outline outlineStatements(std::string_view text);

} // namespace tenon::ta

#endif // TENON_FRONTEND_TA_IMPORT_H
