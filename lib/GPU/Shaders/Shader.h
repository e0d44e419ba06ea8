#ifndef TENON_GPU_SHADERS_SHADER_H
#define TENON_GPU_SHADERS_SHADER_H

#include "GPU/Shaders/Arguments.h"
#include "Graph/IR/Nest.h"
#include "mlir/IR/BuiltinOps.h"

#include <map>

namespace tenon::gpu {

using runtime::kGroupThreads;

// An address is an i64.
Scalar loadAt(Scalar address, mlir::Type type, int64_t alignment);
void storeAt(Scalar address, Scalar value, int64_t alignment);

/// A buffer in the device's memory. Positions count elements.
class Memory {
public:
  Memory() = default;
  Memory(Scalar start, mlir::Type element) : start(start), element(element) {}

  /// In the form in which shaders hold the element type. The constant `offset`
  /// can become part of the instruction.
  Scalar load(Scalar position, int64_t offset = 0) const;
  void store(Scalar value, Scalar position, int64_t offset = 0) const;
  /// The bits of `count` elements that take 4, 8 or 16 bytes, in one load.
  /// Their place has to be a multiple of `count`.
  llvm::SmallVector<Scalar> loadBits(Scalar position, int64_t offset,
                                     int64_t count) const;

private:
  Scalar addressOf(Scalar position, int64_t offset) const;

  Scalar start;
  mlir::Type element;
};

/// An array that the threads of a workgroup share.
struct Shared {
  mlir::Value pointer(Scalar position) const;
  Scalar load(Scalar position) const;
  void store(Scalar value, Scalar position) const;

  mlir::Value array;
  /// Whether the shader follows Vulkan's memory model, which has to be told
  /// that other threads see an access.
  bool isExplicit;
};

/// The shape of cooperative matrices: [rows, depth] times [depth, columns].
struct MatrixShape {
  int64_t rows = 0, columns = 0, depth = 0;
};

/// A compute shader that is being built. While it lives, the builder's values
/// go to the code of one thread of a workgroup of `kGroupThreads`. Counters and
/// positions are i32.
class Shader {
public:
  Shader(Arguments &arguments, MatrixShape matrices);

  /// An argument's 64 bits.
  Scalar slot(int number) { return word(1 + number); }
  Scalar count(const Dim &size);
  /// As an i64.
  Scalar wide(const Dim &size);
  /// A scalar of the host's code.
  Scalar outer(mlir::Value value);
  Memory memory(mlir::Value buffer, Use use);
  Shared shared(mlir::Type element, int64_t count);

  /// The workgroup's number.
  Scalar group() const { return groupNumber; }
  /// Within the workgroup. Subgroups have consecutive numbers.
  Scalar thread();
  // The device chooses the subgroups' size, which divides the workgroup's.
  Scalar lane();
  Scalar subgroup();
  Scalar subgroupSize();
  Scalar subgroups();

  /// Waits for the whole workgroup, and shows it what was shared.
  void barrier() const;
  /// Gives all lanes the result of a Reduce node over their values.
  Scalar reduceInSubgroup(const tuned::NodeBase &reduction, Scalar value);
  /// The value of the lane whose number differs by the bits of `mask`.
  static Scalar exchange(Scalar value, Scalar mask);

  /// A builtin module that holds one `spirv.module`, whose function still has
  /// operations of `arith`, `math` and `scf`.
  mlir::ModuleOp module() { return *holder; }
  const MatrixShape matrices;
  int64_t sharedBytes = 0;

private:
  /// Builds at the function's start, where all its code sees the value.
  Scalar once(std::string name, llvm::function_ref<Scalar()> build);
  mlir::Value declare(mlir::Type pointer, llvm::StringRef name,
                      llvm::StringRef builtIn = {});
  Scalar builtIn(llvm::StringRef name);
  /// Word 0 is the number of workgroups, and the slots follow.
  Scalar word(int number);

  Arguments &arguments;
  mlir::OwningOpRef<mlir::ModuleOp> holder;
  mlir::OpBuilder own;
  BuilderScope scope;
  mlir::Operation *main = nullptr, *guard = nullptr;
  std::map<std::string, Scalar> known;
  Scalar groupNumber;
  int sharedCount = 0;
};

inline Scalar i32(int64_t value) {
  return constant(value, builder().getI32Type());
}

} // namespace tenon::gpu

#endif // TENON_GPU_SHADERS_SHADER_H
