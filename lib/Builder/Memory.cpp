#include "Builder/Memory.h"

#include "Builder/Control.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace tenon {

Variable::Variable(Scalar initial)
    : cell(onStack(MemRefType::get({}, initial.type()))) {
  set(initial);
}

Type Variable::type() const {
  return mlir::cast<MemRefType>(cell.getType()).getElementType();
}

Scalar Variable::get() const {
  return create<memref::LoadOp>(cell, ValueRange()).getResult();
}

void Variable::set(Scalar value) const {
  auto vector = dyn_cast<VectorType>(type());
  create<memref::StoreOp>(
      splat(value.withType(type()), vector ? vector.getNumElements() : 0)
          .value(),
      cell, ValueRange());
}

void prefetch(Value memory, Scalar index, CacheLevel level) {
  create<memref::PrefetchOp>(memory, index.value(), /*isWrite=*/false,
                             /*localityHint=*/level == CacheLevel::First ? 3
                                                                         : 2,
                             /*isDataCache=*/true);
}

} // namespace tenon
