#include "GPU/Schedule/Widening.h"

#include "Graph/Transforms/Inlining.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tenon::gpu {

using namespace tuned;

static bool onlyWidens(const Stage &stage) {
  return stage.output()->isWhole && stage.nodes.size() == 2 &&
         stage.nodes[0].isPlainLoad() &&
         elementBytes(stage.nodes[0].type) == 2 &&
         stage.nodes[1].is<mlir::arith::ExtFOp>();
}

void widenOnLoad(Graph &graph) {
  llvm::DenseMap<Buffer *, const Stage *> widening;
  for (Stage &stage : graph.stages) {
    inlineAll(stage, [&](const Node &load) {
      return load.isPlainLoad() ? widening.lookup(load.access.buffer) : nullptr;
    });
    if (onlyWidens(stage))
      widening[stage.output()] = &stage;
  }
  graph.removeDeadStages();
}

} // namespace tenon::gpu
