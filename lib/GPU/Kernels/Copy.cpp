#include "GPU/Kernels/Copy.h"

#include "Builder/Control.h"
#include "GPU/Shaders/Dispatch.h"

using namespace mlir;

namespace tenon::gpu {

static void emitCopy(Shader &shader) {
  auto argument = [&](uint64_t runtime::CopyArguments::*member) {
    static constexpr runtime::CopyArguments kSlots = {0, 1, 2, 3, 4, 5, 6};
    return shader.slot(int(kSlots.*member));
  };
  using runtime::CopyArguments;
  Type word = builder().getI32Type(), address = builder().getI64Type();
  Scalar unit = shader.group() * kGroupThreads + shader.thread();
  ifThen(unit < cast(argument(&CopyArguments::units), word), [&] {
    Scalar length = cast(argument(&CopyArguments::rowUnits), word),
           unitBytes = argument(&CopyArguments::unitBytes);
    Scalar row = cast(unit.asUnsigned() / length, address),
           within = cast(unit.asUnsigned() % length, address) * unitBytes;
    Scalar from = argument(&CopyArguments::from) + within +
                  row * argument(&CopyArguments::fromStride),
           to = argument(&CopyArguments::to) + within +
                row * argument(&CopyArguments::toStride);
    for (int64_t bytes : {1, 2, 4, 16})
      ifThen(unitBytes == bytes, [&] {
        Type type = bytes > 4 ? withLanes(word, bytes / 4)
                              : builder().getIntegerType(8 * bytes);
        storeAt(to, loadAt(from, type, bytes), bytes);
      });
  });
}

ElementsAttr compileCopyKernel(MLIRContext *context) {
  OpBuilder nowhere(context);
  BuilderScope scope(nowhere, nowhere.getUnknownLoc());
  SPIRVCompiler compiler;
  Arguments arguments;
  for (int64_t slot : llvm::seq(sizeof(runtime::CopyArguments) / 8))
    arguments.wide(slot);
  return compileKernel(compiler, arguments, emitCopy);
}

} // namespace tenon::gpu
