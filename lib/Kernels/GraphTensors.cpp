#include "Kernels/GraphTensors.h"

#include "IR/Diagnostics.h"
#include "Support/Bug.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tenon::tuned {

static Value constantFor(const Buffer &buffer) {
  auto type =
      RankedTensorType::get(staticShape(buffer.storedShape()), buffer.element);
  return create<arith::ConstantOp>(buffer.constant->toAttribute(type));
}

Value emptyTensor(Type element, const Dims &shape) {
  return create<tensor::EmptyOp>(staticShape(shape), element,
                                 dynamicSizes(shape));
}

void hoistSizes(rt::ComputeOp compute) {
  OpBuilder outside(compute);
  DenseMap<std::pair<Value, int64_t>, Value> sizes;
  for (tensor::DimOp op : collect<tensor::DimOp>(compute)) {
    Value &size = sizes[{op.getSource(), *op.getConstantIndex()}];
    if (!size)
      size = tensor::DimOp::create(outside, op.getLoc(), op.getSource(),
                                   *op.getConstantIndex());
    op.replaceAllUsesWith(size);
    op.erase();
  }
}

Value GraphTensors::tensorToRead(const Buffer *buffer) const {
  if (Value tensor = latest.lookup(buffer))
    return tensor;
  invariant(buffer->constant || buffer->tensor, "buffer %", buffer->number,
            " is read before it is written");
  return buffer->constant ? constantFor(*buffer) : buffer->tensor;
}

Value GraphTensors::tensorToWrite(const Buffer *buffer) const {
  if (Value tensor = latest.lookup(buffer))
    return tensor;
  return buffer->initial ? buffer->initial
                         : emptyTensor(buffer->element, buffer->storedShape());
}

void GraphTensors::compute(ArrayRef<Buffer *> read, ArrayRef<Buffer *> written,
                           Value scratch, function_ref<void(ValueRange)> body) {
  SmallVector<Value> inputs, inits;
  for (Buffer *buffer : read)
    inputs.push_back(tensorToRead(buffer));
  for (Buffer *buffer : written)
    inits.push_back(tensorToWrite(buffer));
  if (scratch)
    inits.push_back(scratch);
  auto op = create<rt::ComputeOp>(inputs, inits);
  for (auto [buffer, result] : llvm::zip(written, op.getResults()))
    latest[buffer] = result;

  InBlock inside(op.getBody());
  body(op.getBody()->getArguments());
  create<rt::YieldOp>();
  hoistSizes(op);
}

void GraphTensors::handOver(const Graph &graph) const {
  for (const Buffer &buffer : graph.buffers) {
    if (!buffer.tensor || (!buffer.constant && !latest.contains(&buffer)))
      continue;
    Value tensor = buffer.tensor;
    BuilderScope scope(tensor.getDefiningOp());
    Value result =
        buffer.constant ? constantFor(buffer) : latest.lookup(&buffer);
    if (result.getType() != tensor.getType())
      result = create<tensor::CastOp>(tensor.getType(), result);
    tensor.replaceAllUsesWith(result);
  }
}

} // namespace tenon::tuned
