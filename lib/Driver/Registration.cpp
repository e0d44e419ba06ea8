#include "Driver/Registration.h"

#include "Conversion/ONNXToLinalg/ONNXToLinalg.h"
#include "Dialect/ONNX/ONNXOps.h"
#include "Dialect/RT/RTOps.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"

using namespace mlir;

namespace tenon {

void registerDialects(DialectRegistry &registry) {
  registerAllDialects(registry);
  registerAllExtensions(registry);
  registry.insert<onnx::ONNXDialect, rt::RTDialect>();
}

void registerPasses() { registerPass(createConvertONNXToLinalgPass); }

} // namespace tenon
