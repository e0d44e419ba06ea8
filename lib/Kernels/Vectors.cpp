#include "Kernels/Vectors.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tenon::tuned {

Type memoryType(Type element) {
  return element.isInteger(1) ? IntegerType::get(element.getContext(), 8)
                              : element;
}

Scalar loadVector(Value memory, Scalar index, int64_t lanes) {
  if (!lanes)
    return create<memref::LoadOp>(memory, index.value()).getResult();
  return create<vector::LoadOp>(
             VectorType::get(lanes, getElementTypeOrSelf(memory)), memory,
             index.value())
      .getResult();
}

Scalar loadEvery(int64_t step, Value memory, Scalar index, int64_t lanes,
                 Value mask) {
  auto type = VectorType::get(lanes, getElementTypeOrSelf(memory));
  if (step == 2 && lanes == 8 && !mask && type.getElementTypeBitWidth() == 32) {
    // AVX2 shuffles within halves, then by pairs. Left to itself, LLVM takes
    // twice as many instructions.
    Value halves = create<vector::ShuffleOp>(
        loadVector(memory, index, lanes).value(),
        loadVector(memory, index + (lanes - 1), lanes).value(),
        ArrayRef<int64_t>{0, 2, 9, 11, 4, 6, 13, 15});
    Value pairs = create<vector::BitCastOp>(
        VectorType::get(4, builder().getF64Type()), halves);
    return create<vector::BitCastOp>(
               type, create<vector::ShuffleOp>(pairs, pairs,
                                               ArrayRef<int64_t>{0, 2, 1, 3}))
        .getResult();
  }
  Value picked = constant(0, type);
  for (int64_t part : llvm::seq(step)) {
    int64_t first = std::min(part * lanes, (lanes - 1) * step + 1 - lanes);
    // For each lane of the result and of the part, where it is in the other.
    SmallVector<int64_t> taken = llvm::to_vector(llvm::seq(lanes)),
                         wanted(lanes, lanes);
    for (int64_t lane : llvm::seq(lanes))
      if (int64_t place = lane * step - first; lane * step / lanes == part) {
        taken[lane] = lanes + place;
        wanted[place] = lane;
      }
    Value loaded =
        mask ? create<vector::MaskedLoadOp>(
                   type, memory, (index + first).value(),
                   create<vector::ShuffleOp>(
                       mask, constant(false, mask.getType()).value(), wanted),
                   constant(0, type).value())
             : loadVector(memory, index + first, lanes).value();
    picked = create<vector::ShuffleOp>(picked, loaded, taken);
  }
  return picked;
}

void storeVector(Scalar value, Value memory, Scalar index) {
  if (value.lanes())
    create<vector::StoreOp>(value.value(), memory, index.value());
  else
    create<memref::StoreOp>(value.value(), memory, index.value());
}

void keepOrder() {
  create<LLVM::FenceOp>(LLVM::AtomicOrdering::acquire, "singlethread");
}

Scalar lanesOf(Value vector, int64_t first, int64_t count) {
  return create<vector::ShuffleOp>(
             vector, vector, llvm::to_vector(llvm::seq(first, first + count)))
      .getResult();
}

/// Swaps ever smaller blocks across the diagonal.
void transpose(MutableArrayRef<Scalar> rows) {
  int64_t lanes = rows.size();
  for (int64_t block = lanes / 2; block; block /= 2) {
    SmallVector<int64_t> low, high;
    for (int64_t lane : llvm::seq(lanes)) {
      low.push_back(lane & block ? lanes + lane - block : lane);
      high.push_back(low.back() + block);
    }
    for (int64_t row : llvm::seq(lanes)) {
      if (row & block)
        continue;
      Value a = rows[row], b = rows[row + block];
      rows[row] = create<vector::ShuffleOp>(a, b, low).getResult();
      rows[row + block] = create<vector::ShuffleOp>(a, b, high).getResult();
    }
  }
}

} // namespace tenon::tuned
