#include "Kernels/RegisterTile.h"

#include "Kernels/Vectors.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tenon::tuned {

Values RegisterTile::zeros(int64_t sets) const {
  return Values(size() * sets, sequence->zero());
}

Scalar RegisterTile::broadcast(const Address &first) const {
  if (micro.laneDepth == 1)
    return splat(loadVector(first.memory, first.index, 0), micro.lanes);
  // As one integer, which takes one instruction.
  Value elements = loadVector(first.memory, first.index, micro.laneDepth);
  Type word = builder().getIntegerType(micro.laneDepth *
                                       micro.left.getIntOrFloatBitWidth());
  Value joined = create<vector::ExtractOp>(
      create<vector::BitCastOp>(VectorType::get(1, word), elements), 0);
  return create<vector::BitCastOp>(
             VectorType::get(micro.rightElements(), micro.left),
             splat(joined, micro.lanes).value())
      .getResult();
}

void RegisterTile::accumulate(MutableArrayRef<Value> sums,
                              function_ref<Address(int64_t)> left,
                              function_ref<Scalar(int64_t)> right) const {
  keepOrder();
  SmallVector<Sequence::Operand> columns;
  for (int64_t vector : llvm::seq(vectors))
    columns.push_back(sequence->prepare(right(vector), micro.signsRight));
  for (int64_t row : llvm::seq(rows)) {
    Sequence::Operand factor =
        sequence->prepare(broadcast(left(row)), micro.signsLeft);
    for (auto [sum, column] : llvm::zip(sums.slice(row * vectors), columns))
      sum = sequence->accumulate(sum, factor, column);
  }
}

void RegisterTile::accumulatePair(
    MutableArrayRef<Value> sums, function_ref<Address(int64_t, int64_t)> left,
    function_ref<Scalar(int64_t, int64_t)> right) const {
  keepOrder();
  SmallVector<std::array<Scalar, 2>> columns;
  for (int64_t vector : llvm::seq(vectors))
    columns.push_back({right(vector, 0), right(vector, 1)});
  for (int64_t row : llvm::seq(rows)) {
    keepOrder();
    Scalar first = broadcast(left(row, 0)), second = broadcast(left(row, 1));
    for (auto [sum, column] : llvm::zip(sums.slice(row * vectors), columns)) {
      Scalar factor = first + column[1];
      sum = multiplyAdd(factor, second + column[0], sum);
    }
  }
}

Values RegisterTile::finish(ArrayRef<Value> running) const {
  Values sums(running.take_front(size()));
  for (size_t index : llvm::seq(size(), running.size()))
    sums[index % size()] = Scalar(sums[index % size()]) + running[index];
  for (Value &sum : sums)
    sum = sequence->finish(sum);
  return sums;
}

Values RegisterTile::load(const Address &first) const {
  Values sums;
  for (size_t index : llvm::seq(size()))
    sums.push_back(loadVector(first.memory, first.index + index * micro.lanes,
                              micro.lanes));
  return sums;
}

void RegisterTile::store(ArrayRef<Value> sums, const Address &first) const {
  for (size_t index : llvm::seq(size()))
    storeVector(sums[index], first.memory, first.index + index * micro.lanes);
}

} // namespace tenon::tuned
