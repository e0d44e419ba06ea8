#include "Driver/Registration.h"

#include "Dialect/RT/RTOps.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"

using namespace mlir;

namespace tenon {

void registerDialects(DialectRegistry &registry) {
  registerAllDialects(registry);
  registerAllExtensions(registry);
  registry.insert<rt::RTDialect>();
}

void registerPasses() {}

} // namespace tenon
