// Builds a small convolutional network that tells vertical from horizontal
// stripes, runs it, and writes it as a library.

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "tenon/Compiler.h"

using namespace mlir;

int main() {
  MLIRContext context;
  context.loadDialect<func::FuncDialect, tosa::TosaDialect>();
  ImplicitLocOpBuilder b(UnknownLoc::get(&context), &context);
  OwningOpRef<ModuleOp> module = ModuleOp::create(b);
  auto tensor = [&](ArrayRef<int64_t> shape) {
    return RankedTensorType::get(shape, b.getF32Type());
  };
  auto constant = [&](ArrayRef<int64_t> shape,
                      ArrayRef<float> values) -> Value {
    return tosa::ConstOp::create(b, tensor(shape),
                                 DenseElementsAttr::get(tensor(shape), values));
  };
  auto sizes = [&](ArrayRef<int64_t> values) {
    return b.getDenseI64ArrayAttr(values);
  };

  b.setInsertionPointToEnd(module->getBody());
  auto function = func::FuncOp::create(
      b, "stripes",
      b.getFunctionType(tensor({1, 8, 8, 1}), tensor({1, 1, 1, 2})));
  b.setInsertionPointToEnd(function.addEntryBlock());
  // Tenon infers the shapes in between.
  Type open = UnrankedTensorType::get(b.getF32Type());
  Value zero = constant({1}, 0),
        edges = constant({2, 2, 2, 1}, {1, -1, 1, -1, 1, 1, -1, -1});
  TypeAttr sums = TypeAttr::get(b.getF32Type());
  Value x = tosa::Conv2DOp::create(b, open, function.getArgument(0), edges,
                                   constant({2}, {0, 0}), zero, zero,
                                   sizes({0, 0, 0, 0}), sizes({1, 1}),
                                   sizes({1, 1}), sums, b.getBoolAttr(false));
  x = tosa::AbsOp::create(b, open, x);
  x = tosa::AvgPool2dOp::create(b, tensor({1, 1, 1, 2}), x, zero, zero,
                                sizes({7, 7}), sizes({1, 1}),
                                sizes({0, 0, 0, 0}), sums);
  func::ReturnOp::create(b, x);

  llvm::ExitOnError orExit;
  std::vector<float> image(64);
  for (size_t pixel = 0; pixel < image.size(); ++pixel)
    image[pixel] = float(pixel % 2);
  auto results =
      orExit(orExit(tenon::compile(*module))
                 .call("stripes", {{TENON_F32, {1, 8, 8, 1}, image.data()}}));
  ArrayRef<float> scores = results[0].elements<float>();
  llvm::outs() << "vertical " << int(scores[0]) << ", horizontal "
               << int(scores[1]) << "\n";
  orExit(tenon::compileToLibrary(*module, "stripes.so"));
}
