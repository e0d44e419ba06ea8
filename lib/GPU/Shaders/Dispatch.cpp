#include "GPU/Shaders/Dispatch.h"

#include "IR/RT/RTOps.h"

#include <cstring>

using namespace mlir;

namespace tenon::gpu {

template <typename T>
static void appendWords(std::vector<uint32_t> &words, ArrayRef<T> items) {
  size_t start = words.size(), bytes = items.size() * sizeof(T);
  words.resize(start + bytes / sizeof(uint32_t));
  std::memcpy(words.data() + start, items.data(), bytes);
}

ElementsAttr compileKernel(SPIRVCompiler &compiler, Arguments &arguments,
                           ShaderBody body, ArrayRef<MatrixShape> shapes) {
  std::vector<uint32_t> variants, words;
  for (size_t index : llvm::seq_inclusive<size_t>(0, shapes.size())) {
    Shader shader(arguments,
                  index < shapes.size() ? shapes[index] : MatrixShape());
    body(shader);
    llvm::append_range(variants, compiler.compile(shader));
  }
  SmallVector<runtime::Slot> slots = arguments.slots();
  appendWords<runtime::ShaderHeader>(
      words, runtime::ShaderHeader{uint32_t(slots.size()),
                                   uint32_t(shapes.size() + 1)});
  appendWords<runtime::Slot>(words, slots);
  llvm::append_range(words, variants);
  return DenseIntElementsAttr::get(
      RankedTensorType::get({std::ssize(words)}, builder().getI32Type()),
      ArrayRef(words));
}

void Dispatcher::dispatch(const Dim &groups, ShaderBody body,
                          ArrayRef<MatrixShape> shapes) {
  if (groups == 0)
    return;
  Arguments arguments;
  ElementsAttr words = compileKernel(compiler, arguments, body, shapes);
  Value shader = create<rt::ConstantOp>(rt::bufferType(words.getType()), words);
  Value count = groups.scalar(), work = std::exchange(flops, 0).scalar();
  create<rt::DispatchOp>(label, shader, count, work, arguments.build());
}

void withScratch(Type element, const Dim &count,
                 function_ref<void(Value)> body) {
  Value memory = create<rt::AllocateOp>(
      MemRefType::get(staticShape(count), element), dynamicSizes(count));
  body(memory);
  create<rt::ReleaseOp>(memory);
}

} // namespace tenon::gpu
