#include "Conversion/ONNXToLinalg/ONNXToLinalg.h"
#include "Driver/Registration.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int main(int argc, char **argv) {
  if (argc == 2 && llvm::StringRef(argv[1]) == "--onnx-operators") {
    llvm::outs() << tenon::describeONNXOperators();
    return 0;
  }
  mlir::DialectRegistry registry;
  tenon::registerDialects(registry);
  tenon::registerPasses();
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "Tenon's MLIR driver\n", registry));
}
