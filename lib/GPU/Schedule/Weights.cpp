#include "GPU/Schedule/Weights.h"

#include "Graph/Analysis/Costs.h"
#include "Graph/Transforms/Extraction.h"
#include "Graph/Transforms/Fields.h"

using namespace mlir;

namespace tenon::gpu {
namespace {

using namespace tuned;

/// The loops that the load runs with: the parallel ones, then those of `depth`.
SmallVector<int> orderOf(const Stage &stage, int load, ArrayRef<int> depth) {
  uint64_t own = stage.nodes[load].access.loops();
  SmallVector<int> loops = loopsIn(stage, own & ~maskOf(depth));
  llvm::copy_if(depth, std::back_inserter(loops),
                [&](int loop) { return own & maskOf(loop); });
  return loops;
}

/// Whether each line of the load is one run of memory already.
bool isInOrder(const Stage &stage, int load, ArrayRef<int> depth) {
  Linear address = stage.nodes[load].access.address();
  Dim step = 1;
  for (int loop : llvm::reverse(depth))
    if (address.step(loop) != 0 &&
        address.step(loop) != std::exchange(step, step * stage.extent(loop)))
      return false;
  return true;
}

Formula stored(Graph &graph, Stage &stage, Formula value, ArrayRef<int> loops) {
  Access target = newBuffer(graph, stage, value.type(), loops);
  evaluateInto(stage, value.node, target);
  return load(stage, target);
}

/// Gives what takes the place of a load of codes, if they can share bytes.
Formula inFields(Graph &graph, Stage &stage, int codes,
                 SmallVector<int> &depth) {
  int last = depth.back();
  std::optional<FieldFormat> format =
      stage.nodes[codes].type.isInteger(8) &&
              (stage.nodes[codes].access.loops() & maskOf(last))
          ? fieldFormatOf(stage, codes)
          : std::nullopt;
  std::optional<Dim> bytes =
      format ? exactQuotient(stage.extent(last), format->perByte())
             : std::nullopt;
  if (!format || !bytes)
    return {};
  int fieldLoop = stage.split(last, *bytes, format->perByte());
  Formula byte =
      joinFields(stage, Access(stage.nodes[codes].access), fieldLoop, *format);
  SmallVector<int> loops = orderOf(stage, codes, depth);
  llvm::erase(loops, fieldLoop);
  depth.push_back(fieldLoop);
  return fieldOf(stored(graph, stage, byte, loops), fieldLoop, *format);
}

void orderProduct(Graph &graph, Stage &stage) {
  SmallVector<int> depth = stage.reductionLoops();
  sortByStep(depth, stage.left().address());
  SmallVector<std::pair<int, int>> replacements;
  std::vector<bool> inWeights = stage.needs(stage.factor(1));
  for (int load : llvm::seq<int>(inWeights.size())) {
    Node node = stage.nodes[load];
    if (!inWeights[load] || !node.isPlainLoad() ||
        !node.access.buffer->constant || !(node.access.loops() & maskOf(depth)))
      continue;
    // A window on constants would be stored many times over.
    SmallVector<int> loops = orderOf(stage, load, depth);
    if (stage.count(loops).constant().value_or(INT64_MAX) >
            *product(node.access.buffer->shape).constant() ||
        !isEvaluable(stage, load))
      continue;
    Formula ordered = load == stage.factorLoad(1)
                          ? inFields(graph, stage, load, depth)
                          : Formula();
    if (!ordered && !isInOrder(stage, load, depth))
      ordered = stored(graph, stage, {&stage, load}, loops);
    if (ordered)
      replacements.emplace_back(load, ordered.node);
  }
  stage.replace(replacements);
}

} // namespace

void orderWeights(Graph &graph) {
  graph.forEachProduct(
      [&](Graph::Position stage) { orderProduct(graph, *stage); });
  packTables(graph);
  graph.removeDeadStages();
}

} // namespace tenon::gpu
