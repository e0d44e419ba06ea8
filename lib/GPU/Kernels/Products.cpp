// Matrix products and convolutions alike. An operand is any formula of its
// lines and the depth, so a window or the decoding of a weight happens on the
// way to shared memory. A workgroup has one tile of one part:
//
//   for each block of 16 steps of the depth
//     each thread stores its numbers of both operands in shared memory
//     each thread starts to load those of the next block
//     for each step of the block
//       each thread's 8 x 4 sums += its rows' numbers * its columns'
//   the sums go to shared memory
//   for each row, with neighbouring threads on neighbouring columns
//     store the epilogue

#include "GPU/Kernels/Tile.h"

using namespace mlir;

namespace tenon::gpu {
namespace {

constexpr int64_t kDepth = Tile::kDepth;
/// Between the steps of the depth in shared memory, so that threads which store
/// the same line hit different banks.
constexpr int64_t kPadding = 4;

/// Those of NVIDIA and AMD, of Intel's two kinds, and of Mesa's software
/// device.
constexpr MatrixShape kShapes[] = {
    {16, 16, 16}, {8, 16, 16}, {8, 8, 16}, {8, 8, 8}};

void multiplyInRegisters(const Tile &tile) {
  Shader &shader = tile.shader;
  int64_t rows = tile.plan.rows.tile, columns = tile.plan.columns.tile;
  int64_t rowStride = rows + kPadding, columnStride = columns + kPadding,
          columnStart = kDepth * rowStride;
  // The sums take the operands' place at the end.
  Shared shared = shader.shared(
      tile.type, std::max(columnStart + kDepth * columnStride, rows * columns));

  // The threads form a grid, with more of them along the longer side.
  int64_t across = columns >= rows ? 16 : 8, width = columns / across,
          height = rows * across / kGroupThreads;
  SmallVector<Scalar> grid =
      digitsOf(shader, shader.thread(), {kGroupThreads / across, across});
  Scalar top = grid[0] * height, left = grid[1] * width;

  auto put = [&](const Tile::Operand &operand, ArrayRef<Value> numbers,
                 int64_t start, int64_t stride) {
    Scalar first = operand.firstStep * stride + operand.line;
    for (auto [step, number] : llvm::enumerate(numbers))
      shared.store(number, first + (start + step * stride));
  };
  auto multiplyStep = [&](Scalar step, Values sums) {
    SmallVector<Scalar> right;
    for (int64_t column : llvm::seq(width))
      right.push_back(
          shared.load(step * columnStride + left + (columnStart + column)));
    for (int64_t row : llvm::seq(height)) {
      Scalar factor = shared.load(step * rowStride + top + row);
      for (int64_t column : llvm::seq(width))
        sums[row * width + column] =
            multiplyAdd(factor, right[column], sums[row * width + column]);
    }
    return sums;
  };
  Values sums = tile.forBlocks(
      Values(height * width, constant(0, tile.type)),
      [&](ArrayRef<Value> ofRows, ArrayRef<Value> ofColumns) {
        put(tile.rows, ofRows, 0, rowStride);
        put(tile.columns, ofColumns, columnStart, columnStride);
      },
      [&](const Values &now) {
        return forLoop(i32(0), kDepth, 1, now, multiplyStep);
      });

  for (auto [index, sum] : llvm::enumerate(sums))
    shared.store(sum, top * columns + left +
                          (index / width * columns + index % width));
  shader.barrier();
  tile.deliver([&](Scalar row, Scalar column) {
    return shared.load(row * columns + column);
  });
}

} // namespace

void dispatch(Dispatcher &dispatcher, const Work &work,
              const ProductPlan &plan) {
  dispatcher.dispatch(
      groupsOf(work.kernel.stage, plan) * work.kernel.parts,
      [&](Shader &shader) {
        Tile tile(shader, work, plan);
        shader.matrices.rows ? multiplyMatrices(tile)
                             : multiplyInRegisters(tile);
      },
      ArrayRef(kShapes).take_front(plan.triesMatrices ? std::size(kShapes)
                                                      : 0));
}

} // namespace tenon::gpu
