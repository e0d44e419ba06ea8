#ifndef TENON_GPU_KERNELS_TILE_H
#define TENON_GPU_KERNELS_TILE_H

#include "Builder/Control.h"
#include "GPU/Kernels/Parts.h"

namespace tenon::gpu {

/// One workgroup's share of a product: which lines it has, how its threads load
/// their operands, and how its results leave. Products.cpp sketches its loops.
class Tile {
public:
  static constexpr int64_t kDepth = ProductPlan::kDepth;

  /// Each thread loads consecutive steps of the depth of one line.
  struct Operand {
    /// The steps that each thread has in a block of the depth.
    int64_t steps() const { return side.tile * kDepth / kGroupThreads; }

    const ProductPlan::Side &side;
    /// The tile's first line; and this thread's line and step within a block.
    Scalar firstLine, line, firstStep;
    Nodes nodes;
  };

  Tile(Shader &shader, const Work &work, const ProductPlan &plan);

  /// This thread's numbers of the block that starts at `block`. Those beyond
  /// the part's end are zeros.
  Values fetch(const Operand &operand, Scalar block) const;
  /// Goes through the part's blocks. `stage` puts this thread's numbers of both
  /// operands in shared memory, and `multiply` then gives the next sums.
  Values forBlocks(Values sums,
                   llvm::function_ref<void(llvm::ArrayRef<mlir::Value> rows,
                                           llvm::ArrayRef<mlir::Value> columns)>
                       stage,
                   llvm::function_ref<Values(Values)> multiply) const;
  /// Once the workgroup has shared its sums: stores what follows from them.
  void
  deliver(llvm::function_ref<Scalar(Scalar row, Scalar column)> sumAt) const;

  Shader &shader;
  const Work &work;
  const ProductPlan &plan;
  /// The part, the step of the batch, and the tile's numbers along both sides.
  llvm::SmallVector<Scalar> place;
  Operand rows, columns;
  Work::Range depth;
  /// Of the operands and the sums.
  mlir::Type type;

private:
  Operand operandFor(const ProductPlan::Side &side, Scalar number) const;
};

/// Computes the tile with the shader's cooperative matrices.
void multiplyMatrices(const Tile &tile);

} // namespace tenon::gpu

#endif // TENON_GPU_KERNELS_TILE_H
