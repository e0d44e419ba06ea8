#ifndef TENON_GPU_SHADERS_ARGUMENTS_H
#define TENON_GPU_SHADERS_ARGUMENTS_H

#include "Builder/Dim.h"
#include "runtime/Shaders.h"

namespace tenon::gpu {

using runtime::Use;

/// What one kernel takes from the host, in the order of first use. Its variants
/// share them. Each function gives the number of a slot.
class Arguments {
public:
  int buffer(mlir::Value memory, Use use);
  /// A size that the shader holds in 32 bits.
  int count(const Dim &size);
  /// The same in 64 bits.
  int wide(const Dim &size);
  /// The bits of any scalar.
  int scalar(mlir::Value value);

  llvm::SmallVector<runtime::Slot> slots() const;
  /// Builds the operands of an `rt.dispatch`, in the host's code.
  llvm::SmallVector<mlir::Value> build() const;

private:
  struct Entry {
    runtime::Slot slot;
    /// Null for a size.
    mlir::Value value;
    Dim size;
  };
  int add(const Entry &entry);

  llvm::SmallVector<Entry> entries;
};

/// Builds the size of a buffer, as an index.
Scalar bytesOf(mlir::Value buffer);

} // namespace tenon::gpu

#endif // TENON_GPU_SHADERS_ARGUMENTS_H
