// A tile by cooperative matrices, which multiply f16 and add in f32. Four
// subgroups take a quarter of it each.
//
// At least one operand is f16 already. If the other is f32, it is not rounded
// to that: each of its lines is scaled by a power of two into the range of f16,
// and split into two f16 pieces, which keep 21 of its 24 bits.

#include "GPU/Kernels/Tile.h"

#include "Kernels/Iteration.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"

#include <cmath>

using namespace mlir;

namespace tenon::gpu {
namespace {

using spirv::CooperativeMatrixLayoutKHR, spirv::CooperativeMatrixUseKHR;

constexpr int64_t kDepth = Tile::kDepth;
/// From line to line in shared memory: padded, and a multiple of 16 bytes.
constexpr int64_t kStride = kDepth + 8;

spirv::MemoryAccessAttr sharedAccess() {
  return builder().getAttr<spirv::MemoryAccessAttr>(
      spirv::MemoryAccess::NonPrivatePointer);
}

/// One operand of the tile in shared memory, as [piece, line, step].
class Halves {
public:
  Halves(const Tile &tile, const Tile::Operand &operand)
      : pieces(operand.side.isHalf ? 1 : 2), tile(tile), operand(operand),
        lines(operand.side.tile),
        numbers(tile.shader.shared(builder().getF16Type(),
                                   pieces * lines * kStride)) {
    if (pieces > 1)
      findScale();
  }

  void put(ArrayRef<Value> fetched) const {
    Type f16 = builder().getF16Type();
    Scalar first = operand.line * kStride + operand.firstStep;
    for (auto [step, number] : llvm::enumerate(fetched)) {
      Scalar x = pieces > 1 ? number * scale : Scalar(number);
      if (pieces == 1) {
        numbers.store(cast(x, f16), first + step);
        continue;
      }
      // Cut by its bits, since a driver may drop a conversion there and back.
      Scalar high = bitcast(bitcast(x, builder().getI32Type()) & -(1 << 13),
                            x.type()),
             isFinite = abs(x) < INFINITY;
      numbers.store(cast(select(isFinite, high, x), f16), first + step);
      numbers.store(cast(select(isFinite, x - high, 0), f16),
                    first + (lines * kStride + step));
    }
  }

  Value load(Type type, int64_t piece, Scalar line, int64_t step,
             CooperativeMatrixLayoutKHR layout) const {
    return create<spirv::KHRCooperativeMatrixLoadOp>(
        type,
        numbers.pointer(line * kStride + (piece * lines * kStride + step)),
        layout, i32(kStride).value(), sharedAccess(), IntegerAttr());
  }

  /// A sum of this line, as it would be without the scale.
  Scalar unscaled(Scalar sum, Scalar line) const {
    return pieces > 1 ? sum * powerOfTwo(exponents.load(line) - kLargest) : sum;
  }

  const int64_t pieces;

private:
  /// The exponent that a line's largest number gets; f16 has room up to 15.
  static constexpr int64_t kLargest = 14;

  static Scalar powerOfTwo(Scalar exponent) {
    return bitcast((exponent + 127) << 23, builder().getF32Type());
  }

  /// Reads the line once beforehand, for its largest finite number.
  void findScale() {
    Shader &shader = tile.shader;
    Type integer = builder().getI32Type();
    Scalar most =
        forLoop(tile.depth.begin, tile.depth.end, kDepth, {i32(kLargest - 126)},
                [&](Scalar block, const Values &now) -> Values {
                  Scalar largest = now[0];
                  for (Scalar x : tile.fetch(operand, block)) {
                    Scalar exponent = (bitcast(x, integer) >> 23 & 255) - 127;
                    largest =
                        select(exponent < 128, max(largest, exponent), largest);
                  }
                  return {largest};
                })[0];
    exponents = shader.shared(integer, kGroupThreads);
    Scalar slice = tuned::divide(operand.firstStep, operand.steps());
    exponents.store(most, slice * lines + operand.line);
    shader.barrier();
    for (int64_t other = 0; other < kGroupThreads; other += lines)
      most = max(most, exponents.load(operand.line + other));
    shader.barrier();
    ifThen(slice == 0, [&] { exponents.store(most, operand.line); });
    scale = powerOfTwo(kLargest - most);
  }

  const Tile &tile;
  const Tile::Operand &operand;
  int64_t lines;
  Shared numbers, exponents;
  Scalar scale;
};

} // namespace

void multiplyMatrices(const Tile &tile) {
  using enum CooperativeMatrixLayoutKHR;
  Shader &shader = tile.shader;
  MatrixShape shape = shader.matrices;
  auto typeOf = [](Type element, int64_t rows, int64_t columns,
                   CooperativeMatrixUseKHR use) {
    return spirv::CooperativeMatrixType::get(element, rows, columns,
                                             spirv::Scope::Subgroup, use);
  };
  Type f16 = builder().getF16Type();
  Type leftType = typeOf(f16, shape.rows, shape.depth,
                         CooperativeMatrixUseKHR::MatrixA),
       rightType = typeOf(f16, shape.depth, shape.columns,
                          CooperativeMatrixUseKHR::MatrixB),
       sumType = typeOf(tile.type, shape.rows, shape.columns,
                        CooperativeMatrixUseKHR::MatrixAcc);

  int64_t rows = tile.plan.rows.tile, columns = tile.plan.columns.tile;
  int64_t down = rows / 2 / shape.rows, across = columns / 2 / shape.columns;
  // The largest array comes first, so that all start at multiples of 16 bytes.
  Shared results = shader.shared(tile.type, rows * columns);
  Halves left(tile, tile.rows), right(tile, tile.columns);
  Scalar hasQuarter = shader.subgroup() < runtime::kMatrixSubgroups;
  auto rowOf = [&](int64_t index) {
    return (shader.subgroup() >> 1) * (rows / 2) + index * shape.rows;
  };
  auto columnOf = [&](int64_t index) {
    return (shader.subgroup() & 1) * (columns / 2) + index * shape.columns;
  };

  auto multiplyStep = [&](int64_t step, Values &sums) {
    for (int64_t ofRight : llvm::seq(right.pieces)) {
      Values others;
      for (int64_t column : llvm::seq(across))
        others.push_back(right.load(rightType, ofRight, columnOf(column), step,
                                    ColumnMajor));
      for (int64_t ofLeft : llvm::seq(left.pieces))
        for (int64_t row : llvm::seq(down)) {
          Value one = left.load(leftType, ofLeft, rowOf(row), step, RowMajor);
          for (auto [other, sum] : llvm::zip(
                   others, MutableArrayRef(sums).drop_front(row * across)))
            sum = create<spirv::KHRCooperativeMatrixMulAddOp>(one, other, sum);
        }
    }
  };
  Value zero = create<spirv::CompositeConstructOp>(
      sumType, constant(0, tile.type).value());
  Values sums = tile.forBlocks(
      Values(down * across, zero),
      [&](ArrayRef<Value> ofRows, ArrayRef<Value> ofColumns) {
        left.put(ofRows);
        right.put(ofColumns);
      },
      [&](const Values &now) {
        auto multiplyBlock = [&] {
          Values next = now;
          for (int64_t step = 0; step < kDepth; step += shape.depth)
            multiplyStep(step, next);
          return next;
        };
        return ifElse(hasQuarter, multiplyBlock, [&] { return now; });
      });

  ifThen(hasQuarter, [&] {
    for (auto [index, sum] : llvm::enumerate(sums))
      create<spirv::KHRCooperativeMatrixStoreOp>(
          results.pointer(rowOf(index / across) * columns +
                          columnOf(index % across)),
          sum, RowMajor, i32(columns).value(), sharedAccess(), IntegerAttr());
  });
  shader.barrier();
  tile.deliver([&](Scalar row, Scalar column) {
    Scalar sum = results.load(row * columns + column);
    return right.unscaled(left.unscaled(sum, row), column);
  });
}

} // namespace tenon::gpu
