#include "GPU/Shaders/Arguments.h"

#include "IR/Elements.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace tenon::gpu {

using Kind = runtime::Slot::Kind;

Scalar bytesOf(Value buffer) {
  return (product(dimsOf(buffer)) * elementBytes(getElementTypeOrSelf(buffer)))
      .scalar();
}

int Arguments::add(const Entry &entry) {
  for (auto [number, known] : llvm::enumerate(entries))
    if (known.slot.kind == entry.slot.kind && known.value == entry.value &&
        known.size == entry.size)
      return int(number);
  entries.push_back(entry);
  return int(entries.size()) - 1;
}

int Arguments::buffer(Value memory, Use use) {
  auto bytes = uint16_t(elementBytes(getElementTypeOrSelf(memory)));
  return add({{Kind::Buffer, use, bytes}, memory});
}

int Arguments::count(const Dim &size) { return add({{Kind::Count}, {}, size}); }
int Arguments::wide(const Dim &size) { return add({{Kind::Bits}, {}, size}); }
int Arguments::scalar(Value value) { return add({{Kind::Bits}, value}); }

SmallVector<runtime::Slot> Arguments::slots() const {
  return llvm::map_to_vector(entries,
                             [](const Entry &entry) { return entry.slot; });
}

SmallVector<Value> Arguments::build() const {
  SmallVector<Value> operands;
  for (const auto &[slot, value, size] : entries) {
    if (slot.kind == Kind::Buffer)
      operands.push_back(value);
    Scalar word = slot.kind == Kind::Buffer ? bytesOf(value)
                  : value                   ? Scalar(value)
                                            : size.scalar();
    if (word.isFloat())
      word = bitcast(
          word, builder().getIntegerType(word.type().getIntOrFloatBitWidth()));
    operands.push_back(cast(word, builder().getI64Type()));
  }
  return operands;
}

} // namespace tenon::gpu
