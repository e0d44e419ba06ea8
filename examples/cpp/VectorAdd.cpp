// Builds vector_add with MLIR's builder, compiles it with one call, and runs
// it.

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/IR/Verifier.h"
#include "tenon/Compiler.h"

using namespace mlir;

int main() {
  MLIRContext context;
  context.loadDialect<func::FuncDialect, tosa::TosaDialect>();
  ImplicitLocOpBuilder builder(UnknownLoc::get(&context), &context);
  OwningOpRef<ModuleOp> module = ModuleOp::create(builder);

  Type vector =
      RankedTensorType::get({ShapedType::kDynamic}, builder.getF32Type());
  builder.setInsertionPointToEnd(module->getBody());
  auto function = func::FuncOp::create(
      builder, "vector_add", builder.getFunctionType({vector, vector}, vector));
  builder.setInsertionPointToEnd(function.addEntryBlock());
  Value sum = tosa::AddOp::create(builder, vector, function.getArgument(0),
                                  function.getArgument(1));
  func::ReturnOp::create(builder, sum);
  if (failed(verify(*module)))
    return 1;
  module->print(llvm::outs());

  llvm::ExitOnError orExit;
  tenon::Executable executable = orExit(tenon::compile(*module));
  float a[] = {1, 2, 3}, b[] = {10, 20, 30};
  auto results = orExit(executable.call(
      "vector_add", {{TENON_F32, {3}, a}, {TENON_F32, {3}, b}}));
  for (float element : results[0].elements<float>())
    llvm::outs() << int(element) << " ";

  auto clash =
      executable.call("vector_add", {{TENON_F32, {3}, a}, {TENON_F32, {2}, b}});
  llvm::outs() << "\nwith 3 and 2 elements: " << toString(clash.takeError())
               << "\n";
}
