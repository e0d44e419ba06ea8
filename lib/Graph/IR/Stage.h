// The form in which the tuned path sees a program. Indices are linear in the
// loops, so fusing, reshaping and changing a layout only replace one index by
// another. docs/graph.md has an example and a glossary.

#ifndef TENON_GRAPH_IR_STAGE_H
#define TENON_GRAPH_IR_STAGE_H

#include "Graph/IR/Nest.h"

namespace tenon::tuned {

/// Marks a stage as a matrix product: its term is `left * right`, of two loads
/// that may be widened; the right one may also be decoded from narrow
/// constants. Elements of the left operand are broadcast, and the
/// right one gives vectors.
struct Product {
  /// In what form the kernel finds the right operand.
  enum class Packing {
    /// As it came. Such a product runs as vector loops.
    None,
    /// In strips, from compile time or from an earlier stage.
    Strips,
    /// As it came, and the kernel packs both operands block by block.
    Blocks,
    /// As a constant's nonzeros.
    Sparse
  };

  /// The loop along the vectors. The left operand does not depend on it.
  int column;
  Packing packing = Packing::None;
  /// For narrow integers, the reduction loop whose steps lie side by side in
  /// one lane and are multiplied by one instruction; otherwise -1.
  int laneLoop = -1;
  /// Where the right operand has several codes in a byte, the reduction loop
  /// that goes through them; otherwise -1.
  int fieldLoop = -1;
  /// For bytes, the largest magnitude that the sum of two neighbouring products
  /// in a lane can have. x86 adds them in 16 bits.
  int64_t mostPairSum = 0;
  /// Where constant weights let that pass 16 bits: a byte for each step of each
  /// strip, which is 1 if it can there, and the share of those that are.
  struct Saturation {
    Buffer *flags = nullptr;
    double share = 0;
  } saturation;
  /// Whether the kernel has to compute the right operand from what is stored.
  bool isDecoded = false;
  /// Where the sum `isBalanced`: for each column of the strips, the sum of the
  /// products within its pairs of weights.
  Buffer *pairSums = nullptr;
};

/// A loop nest on buffers' axes, with its place in the program.
struct Stage : Nest<Access> {
  /// The operation of the block before which the stage may run.
  mlir::Operation *anchor = nullptr;
  /// The source's operations that it computes, which name it in profiles.
  llvm::SmallVector<mlir::Location, 2> sources;
  /// Where it is set, the stage runs only if this buffer's one element is NaN.
  Buffer *onlyIfNaN = nullptr;
  std::optional<Product> product;

  /// The buffers whose memory it reads, each once.
  llvm::SmallVector<Buffer *> inputs() const;
  /// Its first source, or its first and its last.
  std::string name() const;

  bool isProduct(Product::Packing packing) const {
    return product && product->packing == packing;
  }
  // Of a product.
  const Access &left() const { return operand(0); }
  const Access &right() const { return operand(1); }

private:
  const Access &operand(int side) const;
};

using Node = Stage::Node;
using Store = Stage::Store;

/// A stage once all layouts are fixed, which is what kernels are planned and
/// emitted from. Each access is one address. Loops and nodes keep their
/// numbers, but where two loops run through memory as one in every access, the
/// inner takes both extents and the outer is left with 1.
struct FlatStage : Nest<FlatAccess> {
  static FlatStage of(const Stage &stage);
};

using FlatNode = FlatStage::Node;

/// "first", "first, second" or "first ... last".
std::string nameOfAll(llvm::ArrayRef<mlir::Location> sources);

} // namespace tenon::tuned

#endif // TENON_GRAPH_IR_STAGE_H
