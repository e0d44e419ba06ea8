// Compiles a module that was built with MLIR's own builder. It may mix the
// tosa, linalg, onnx and ta dialects. Nothing here throws or exits: a failure
// is a value that holds MLIR's diagnostics.

#ifndef TENON_COMPILER_H
#define TENON_COMPILER_H

#include "mlir/IR/BuiltinOps.h"
#include "tenon/abi.h"
#include "llvm/Support/Error.h"

#include <memory>
#include <string>
#include <vector>

namespace tenon {

struct CompileOptions {
  /// False is -O0.
  bool optimise = true;
  /// As --cpu and --target; by default this machine.
  std::vector<std::string> cpus;
  std::string target;
  /// For `compile`; 0 is TENON_NUM_THREADS, or else all cores.
  int threads = 0;
  /// As --device: "cpu" or "vulkan".
  std::string device = "cpu";
};

/// A contiguous array. An argument is borrowed; a result keeps its own memory.
struct HostArray {
  TenonType type = TENON_F32;
  std::vector<int64_t> shape;
  const void *data = nullptr;
  std::shared_ptr<void> owner;

  template <typename T> llvm::ArrayRef<T> elements() const {
    size_t count = 1;
    for (int64_t size : shape)
      count *= size;
    return {static_cast<const T *>(data), count};
  }
};

class Library;

/// Loaded code. Copies share it, and several threads may call it at once.
class Executable {
public:
  explicit Executable(std::shared_ptr<Library> library)
      : library(std::move(library)) {}

  /// Calls a public function of the module.
  llvm::Expected<std::vector<HostArray>>
  call(llvm::StringRef function, llvm::ArrayRef<HostArray> arguments) const;

private:
  std::shared_ptr<Library> library;
};

/// Neither changes the module.
llvm::Expected<Executable> compile(mlir::ModuleOp module,
                                   const CompileOptions &options = {});
/// Writes NAME.so, and NAME.h beside it.
llvm::Error compileToLibrary(mlir::ModuleOp module, llvm::StringRef path,
                             const CompileOptions &options = {});

} // namespace tenon

#endif // TENON_COMPILER_H
