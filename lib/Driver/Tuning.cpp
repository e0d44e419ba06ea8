// The tuned path, from top to bottom. docs/graph.md follows an example.

#include "Driver/Tuning.h"

#include "Driver/Description.h"
#include "Driver/PlainLoops.h"
#include "Driver/Verification.h"
#include "GPU/Emission.h"
#include "GPU/Schedule/Weights.h"
#include "GPU/Schedule/Widening.h"
#include "Graph/IR/Printer.h"
#include "Graph/IR/Verifier.h"
#include "Graph/Transforms/Steps.h"
#include "IR/Blocks.h"
#include "IR/Hints.h"
#include "Kernels/Emission.h"
#include "Support/Bug.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;
using namespace tenon::tuned;

namespace tenon {
namespace {

struct GraphStep {
  const char *name;
  void (*run)(Graph &);
  /// The device that it is for, unless it is for all.
  std::optional<Device> only;
};

constexpr GraphStep kSteps[] = {
    // Folds constants too. Reshapes and transposes are now only indices.
    {"inline-views", inlineViews},
    {"widen-on-load", gpu::widenOnLoad, Device::Vulkan},
    {"keep-codes", keepCodes, Device::CPU},
    {"place", placeInPlace},
    {"fuse", fuse},
    {"fold-requantisations", foldRequantisations, Device::CPU},
    {"find-attention", findAttention},
    // From here on a product's columns are fixed.
    {"find-products", findProducts},
    {"fold-scales", foldScales},
    // After that, since it rounds the weights.
    {"compress-weights", compressWeights},
    {"interleave-groups", interleaveGroups, Device::CPU},
    {"winograd", applyWinograd, Device::CPU},
    // Again, since Winograd's tiles may need a wider pad.
    {"place", placeInPlace, Device::CPU},
    // From here on every stride is known.
    {"choose-layouts", chooseLayouts},
    {"store-sparse", storeSparse, Device::CPU},
    {"pack", packOperands, Device::CPU},
    {"balance", balanceProducts, Device::CPU},
    {"order-weights", gpu::orderWeights, Device::Vulkan}};

constexpr char kImport[] = "import", kChain[] = "chain", kGroup[] = "group",
               kAll[] = "all";

/// "entry.0", or a loop or branch in it.
std::string titleOf(Block &block) {
  Operation *owner = block.getParentOp();
  if (auto function = dyn_cast<func::FuncOp>(owner))
    return function.getName().str();
  return concatenate(nameOf(owner->getLoc()), ", region ",
                     block.getParent()->getRegionNumber(), " of ",
                     owner->getName().getStringRef().str());
}

/// Whether the block is inside a loop that the CPU's threads share.
bool runsOnThreads(Block &block) {
  for (Operation *op = block.getParentOp(); op; op = op->getParentOp())
    if (op->hasAttr(attribute::kIndependent))
      return true;
  return false;
}

class Tuner {
public:
  Tuner(const Target &target, const Options &options, Listing listing)
      : target(target), options(options), listing(listing) {
    this->target.prefersSmallCode = options.prefersSmall || target.isCortexM();
  }

  void tune(Block &block) {
    Graph graph;
    run(kImport, graph, block, [&] { graph = importBlock(block); });
    if (graph.stages.empty())
      return;
    graph.preferences = {.signsBothBytes = !target.isX86(),
                         .keepsWeightsSmall = target.prefersSmallCode,
                         .pairsProducts = target.addsBesideMultiplying &&
                                          !target.prefersSmallCode &&
                                          options.cpus.size() <= 1,
                         .weights = options.weights};
    Device device = runsOnThreads(block) ? Device::CPU : options.device;
    for (const GraphStep &step : kSteps)
      if (!options.skippedSteps.contains(step.name) &&
          step.only.value_or(device) == device)
        run(step.name, graph, block, [&] { step.run(graph); });
    if (listing.graph) {
      *listing.graph << "graph of " << titleOf(block) << "\n";
      Printer(*listing.graph).print(graph);
    }
    noteSparseLayers(graph);

    // Only from here on does the target matter.
    if (device == Device::Vulkan)
      return emitForGPU(graph, block);
    Schedule schedule = Schedule::choose(graph, target, joining());
    list(schedule, block);
    emitKernels(graph, schedule, target);
  }

  std::vector<std::string> sparseLayers;
  /// The stages that no shader can compute, each with the reason.
  std::vector<std::string> refused;

private:
  void list(const auto &schedule, Block &block) const {
    if (!listing.schedule)
      return;
    *listing.schedule << "schedule of " << titleOf(block) << "\n";
    schedule.print(*listing.schedule);
  }

  void emitForGPU(Graph &graph, Block &block) {
    gpu::Schedule schedule = gpu::Schedule::choose(graph);
    list(schedule, block);
    for (const gpu::Schedule::Placed &placed : schedule.stages)
      if (!placed.refusal.empty())
        refused.push_back(placed.stage->name() + ": " + placed.refusal);
    gpu::emitKernels(graph, schedule, target, shaders);
  }

  void run(const char *name, const Graph &graph, Block &block,
           function_ref<void()> step) const {
    Activity activity(concatenate("in the graph's step \"", name, "\""));
    step();
    if (!graph.stages.empty() && (options.printedSteps.contains(name) ||
                                  options.printedSteps.contains(kAll))) {
      std::string text =
          concatenate("graph of ", titleOf(block), " after ", name, "\n");
      llvm::raw_string_ostream stream(text);
      Printer(stream).print(graph);
      options.printStep(text);
    }
    if (verifiesSteps())
      verify(graph);
  }

  Schedule::Joining joining() const {
    using enum Schedule::Joining;
    return options.skippedSteps.contains(kGroup)   ? None
           : options.skippedSteps.contains(kChain) ? Groups
                                                   : GroupsAndChains;
  }

  void noteSparseLayers(const Graph &graph) {
    for (const Stage &stage : graph.stages)
      if (stage.isProduct(Product::Packing::Sparse))
        sparseLayers.push_back(concatenate(
            nameOf(stage.sources.front()), ": ",
            std::lround(100 * (1 - stage.right().buffer->sparse->density)),
            "% zeros"));
  }

  Target target;
  const Options &options;
  Listing listing;
  gpu::SPIRVCompiler shaders;
};

std::vector<std::string> stepNamesAnd(std::vector<std::string> before,
                                      std::vector<std::string> after) {
  for (const GraphStep &step : kSteps)
    if (!llvm::is_contained(before, step.name))
      before.emplace_back(step.name);
  llvm::append_range(before, after);
  return before;
}

} // namespace

void tune(ModuleOp module, const Target &target, const Options &options,
          Listing listing) {
  Tuner tuner(target, options, listing);
  std::vector<std::string> onCPU = describeCPUKernels(module);
  for (Block *block : blocksOnTensors(module)) {
    tuner.tune(*block);
    eraseDeadOperationsButLoops(*block);
  }
  addNotes(module, "sparse_layers", tuner.sparseLayers);
  std::vector<std::string> plain = describePlainLoops(module);
  if (options.device == Device::CPU)
    return addNotes(module, "plain_loops", plain);
  llvm::append_range(onCPU, llvm::concat<std::string>(tuner.refused, plain));
  addNotes(module, "cpu_parts", onCPU);
}

std::vector<std::string> skippableSteps() {
  return stepNamesAnd({}, {kChain, kGroup});
}

std::vector<std::string> printableSteps() {
  return stepNamesAnd({kImport}, {kAll});
}

} // namespace tenon
