// A view is a stage that only moves elements. Inlining it costs its readers
// nothing, however many there are. Stages of constants are folded in the same
// sweep, since each kind uncovers more of the other.
//
// A decoder is a stage that widens or unpacks narrow constants. It is not
// folded but inlined like a view, so that weights stay as narrow as they came.

#include "Graph/Transforms/Steps.h"

#include "Graph/Analysis/Costs.h"
#include "Graph/Analysis/Evaluator.h"
#include "Graph/Transforms/ConstantParts.h"
#include "Graph/Transforms/Extraction.h"
#include "Graph/Transforms/Inlining.h"
#include "Support/Bug.h"

using namespace mlir;

namespace tenon::tuned {
namespace {

bool isDecoder(const Stage &stage) {
  using namespace cost::narrow;
  const Buffer *source = nullptr;
  for (const Buffer *input : stage.inputs()) {
    if (!input->constant)
      return false;
    if (!source || input->constant->bytes > source->constant->bytes)
      source = input;
  }
  if (!source || stage.reduction() >= 0 || source->element.isInteger(1) ||
      elementBytes(source->element) > 2 ||
      std::ssize(stage.nodes) > cost::fusion::kMostNodes ||
      llvm::any_of(stage.nodes, isLongFunction))
    return false;
  const Buffer &result = *stage.output();
  int64_t count = typical(product(result.shape)),
          stored = typical(product(source->shape));
  // Even a few bytes stay, since a product of them is an integer one.
  return (count > kFewElements || source->element.isInteger(8)) &&
         count <= stored * kMostFields &&
         (count > stored ||
          elementBytes(result.element) > elementBytes(source->element)) &&
         canEvaluate(stage);
}

/// A product of two constants is folded, which is far quicker on plain loads.
void decodeConstantFactors(Graph &graph, Stage &stage) {
  if (stage.multiplication() < 0 || stage.hasPlainFactors() ||
      !canEvaluate(stage))
    return;
  SmallVector<std::pair<int, int>> decoded;
  for (int side : {0, 1}) {
    int factor = stage.factor(side);
    Access whole = newBuffer(graph, stage, stage.nodes[factor].type,
                             loopsIn(stage, stage.dependences()[factor]));
    if (*product(whole.buffer->shape).constant() > cost::folding::kFreeElements)
      return stage.prune();
    evaluateInto(stage, factor, whole);
    decoded.emplace_back(factor, stage.load(whole));
  }
  stage.replace(decoded);
}

/// Evaluates stages within one budget for them all. A limit on each alone would
/// let a chain of folds double in size at every step.
class Folder {
public:
  explicit Folder(const Graph &graph) {
    for (const Buffer &buffer : graph.buffers)
      if (buffer.constant)
        elementsLeft +=
            cost::folding::kFoldsOfEachWeight * typical(product(buffer.shape));
  }

  /// Takes all the stages that write one buffer.
  bool fold(ArrayRef<const Stage *> writers) {
    const Buffer &output = *writers.front()->output();
    int64_t elements = typical(product(output.shape));
    if (elements > elementsLeft ||
        !(output.isWhole ? evaluate(*writers.front()) : evaluateParts(writers)))
      return false;
    elementsLeft -= elements;
    return true;
  }

private:
  int64_t elementsLeft = cost::folding::kFreeElements;
};

} // namespace

void inlineViews(Graph &graph) {
  graph.removeDeadStages();
  Folder folder(graph);
  DenseMap<Buffer *, const Stage *> views;
  DenseMap<Buffer *, SmallVector<const Stage *, 1>> writers;
  for (const Stage &stage : graph.stages)
    writers[stage.output()].push_back(&stage);
  for (auto stage = graph.stages.begin(); stage != graph.stages.end();) {
    Activity activity("at " + stage->name());
    inlineAll(*stage, [&](const Node &load) {
      const Stage *view = views.lookup(load.access.buffer);
      return load.isPlainLoad() || (view && !view->isView()) ? view : nullptr;
    });
    // Codes that could not be inlined, such as an odd count of packed zero
    // points, are unpacked now, so that their reader may still be a decoder.
    for (Buffer *input : stage->inputs())
      if (const Stage *decoder = views.lookup(input);
          decoder && !decoder->isView() && input->element.isInteger(8) &&
          evaluateAnySize(*decoder))
        views.erase(input);
    // A view of a constant is left for its reader to pack.
    bool isView = stage->isView() && stage->output()->isWhole;
    if (!isView) {
      inlineScalarConstants(*stage);
      decodeConstantFactors(graph, *stage);
    }
    bool isInlined = isView || isDecoder(*stage);
    if (isInlined)
      views[stage->output()] = &*stage;
    ArrayRef<const Stage *> all = writers[stage->output()];
    bool isFolded = !isInlined && all.back() == &*stage && folder.fold(all);
    stage = isFolded ? graph.stages.erase(stage) : std::next(stage);
  }
  graph.stages.remove_if(
      [](Stage &stage) { return stage.output()->constant.has_value(); });
  graph.removeDeadStages();
  graph.stages.remove_if([&](Stage &stage) {
    return stage.output()->isWhole && folder.fold(&stage);
  });
}

} // namespace tenon::tuned
