// The compiler from top to bottom. The longer phases have their own lists of
// steps: Frontends.cpp, Algebra.cpp and Tuning.cpp here, and LLVMLowering.cpp
// and CodeGeneration.cpp in lib/Backend.

#include "Driver/Pipeline.h"

#include "Backend/CodeGeneration.h"
#include "Backend/EntryPoints.h"
#include "Backend/Header.h"
#include "Backend/Interruption.h"
#include "Backend/LLVMLowering.h"
#include "Backend/Linking.h"
#include "Backend/Outlining.h"
#include "Backend/RuntimeLowering.h"
#include "Backend/StaticArena.h"
#include "Backend/Table.h"
#include "Backend/Threading.h"
#include "Bufferization/Arena.h"
#include "Bufferization/BufferAssignment.h"
#include "Bufferization/Drafts.h"
#include "Bufferization/PlainBuffers.h"
#include "Driver/Algebra.h"
#include "Driver/Description.h"
#include "Driver/Registration.h"
#include "Driver/States.h"
#include "Driver/Tuning.h"
#include "Driver/TypicalSizes.h"
#include "Driver/Verification.h"
#include "Frontend/TOSA/Flatbuffer.h"
#include "GPU/Coherence.h"
#include "GPU/Kernels/Copy.h"
#include "GPU/Kernels/SparseRows.h"
#include "IR/Diagnostics.h"
#include "Support/Bug.h"
#include "Support/File.h"
#include "Support/Stopwatch.h"
#include "Transforms/Inlining.h"
#include "Transforms/LastPosition.h"
#include "Transforms/Normalisation.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/Module.h"

using namespace mlir;

namespace tenon {
namespace {

/// One operation that Tenon's own bufferizer does not know sends the whole
/// module to upstream's, which has no arena. The library then says so.
void bufferizeTuned(ModuleOp module, Device device) {
  Operation *unknown = firstUnassignable(module);
  bool hasArena = !unknown;
  if (hasArena) {
    assignBuffers(module);
    computeInDrafts(module);
  } else {
    addNotes(
        module, "bufferizer_fallback",
        concatenate(nameOf(unknown->getLoc()), ": ", whyUnassignable(unknown)));
    bufferizePlainly(module);
  }
  // Before the arena, which leaves no releases.
  if (device == Device::Vulkan)
    gpu::keepCoherent(module);
  if (hasArena)
    planArenas(module);
}

void checkDeviceSuits(const Platform &platform, const Options &options) {
  if (options.device == Device::CPU)
    return;
  if (!options.optimise)
    fail("--device vulkan does not go with -O0, which is the reference");
  if (platform.system != System::Linux && platform.system != System::Windows)
    fail("--device vulkan is for Linux and Windows, not for ", platform.name);
}

/// From normalised Linalg on tensors to kernels and entry points on buffers.
void lowerToKernels(ModuleOp module, const Target &target,
                    const Options &options) {
  Stopwatch stopwatch("kernels");
  Activity activity("making kernels for " + target.cpu);
  if (!options.optimise && options.weights != tuned::WeightFormat::AsGiven)
    fail("--weights does not go with -O0, which is the reference");
  const Platform &platform = *target.platform;
  checkDeviceSuits(platform, options);
  if (!platform.hasHeap())
    checkNeedsNoSystem(module, platform);
  if (options.optimise)
    tune(module, target, options);
  if (!options.optimise || !platform.hasThreads())
    serialiseKernels(module);
  verifyInTests(module);
  if (options.optimise)
    bufferizeTuned(module, options.device);
  else
    bufferizePlainly(module);
  // From here on there are no tensors.
  if (options.optimise && platform.hasThreads())
    threadLoops(module);
  lowerToLoops(module);
  connectEntryPoints(module);
  if (!platform.hasThreads())
    runKernelsWhole(module);
  outlineKernels(module);
  verifyInTests(module);
}

/// Refuses to print a program in a front end's dialect that it never is in.
void checkPassesThrough(ModuleOp module, Level stage) {
  MLIRContext *context = module.getContext();
  bool isTOSA = containsAny(module, [](Operation *op) {
    return op->getName().getDialectNamespace() == "tosa";
  });
  // A program of these two may be left with no operation of its dialect.
  bool isONNX = context->getLoadedDialect("onnx"),
       isAlgebra = context->getLoadedDialect("ta");
  const char *wanted =
      stage == Level::ONNX && !isONNX              ? "ONNX"
      : stage == Level::TOSA && !isTOSA && !isONNX ? "TOSA"
      : (stage == Level::TA || stage == Level::IT) && !isAlgebra
          ? "tensor algebra"
          : nullptr;
  if (wanted)
    fail(
        "the source is not ", wanted,
        " and is never converted to it; every source can be emitted as linalg");
}

void checkOptionsSuit(const Platform &platform, const Options &options) {
  if (options.arenaBytes && platform.hasHeap())
    fail("--arena is for a target with no heap, and ", platform.name,
         " has one");
  const std::string &name = options.name;
  if (!name.empty() &&
      (toIdentifier(name) != name || llvm::isDigit(name[0]) || name == "tenon"))
    fail("--name takes a name in C of letters, digits and single underscores, "
         "other than tenon; not \"",
         name, "\"");
}

} // namespace

/// Names the source in errors that do not, and in the report of a bug.
template <typename Step> auto Compilation::inSource(Step step) {
  Activity activity("compiling " +
                    (sourceName.empty() ? "the program" : sourceName));
  try {
    return step();
  } catch (const NeedsValues &) {
    throw;
  } catch (const Error &error) {
    if (sourceName.empty() || StringRef(error.what()).starts_with(sourceName))
      throw;
    fail(sourceName, ": ", error.what());
  }
}

Compilation::Compilation(const Source &source, Options settings)
    : ownContext(makeContext()), options(std::move(settings)),
      sourceName(source.path), naming(namingFor(source)) {
  Stopwatch stopwatch("reading");
  module =
      inSource([&] { return readSource(source, options, ownContext.get()); });
  inSource([&] { markTypicalSizes(*module, options.typical); });
  operationCounts = countOperations(*module);
}

Compilation::Compilation(ModuleOp original, Options settings)
    : options(std::move(settings)) {
  loadDialects(*original.getContext());
  withDiagnostics(original.getContext(), [&] { return verify(original); });
  module = original.clone();
  operationCounts = countOperations(*module);
}

void Compilation::lowerSource() {
  Stopwatch stopwatch("front ends");
  Activity activity("lowering the source to Linalg");
  inSource([&] { lowerFrontends(*module, options, Level::Linalg); });
}

void Compilation::lowerSparse(ModuleOp variant, const Target &target) {
  Stopwatch stopwatch("sparse kernels");
  inSource([&] {
    gpu::SPIRVCompiler shaders;
    auto forGPU = std::bind_front(gpu::lowerSparseRows, std::ref(shaders));
    lowerTrees(variant, options.optimise ? target.vectorBytes : 0,
               options.device == Device::Vulkan ? it::TreeLowering(forGPU)
                                                : nullptr);
    inlineCalls(variant);
    verifyInTests(variant);
  });
}

ModuleOp Compilation::linalg() {
  if (std::exchange(isLinalg, true))
    return *module;
  lowerSource();
  std::vector<Target> targets = Target::choose(options.triple, options.cpus);
  if (targets.size() > 1 && hasTrees(*module))
    withTrees = module->clone();
  lowerSparse(*module, targets.front());
  return *module;
}

std::vector<Signature> Compilation::prepare(ModuleOp variant) {
  return inSource([&] {
    Stopwatch stopwatch("normalising");
    for (func::FuncOp function : variant.getOps<func::FuncOp>())
      Signature::of(function);
    normalise(variant);
    keepLastPositions(variant, options.lastOnly);
    pollInLoops(variant);
    std::vector<Signature> signatures = declareEntryPoints(variant);
    // From here on a state's result may be a stand-in with other sizes.
    states = declareStates(variant, signatures, options.states);
    verifyInTests(variant);
    return signatures;
  });
}

OwningOpRef<ModuleOp> Compilation::variantFor(ArrayRef<Target> targets,
                                              size_t index) {
  if (!withTrees)
    return index + 1 < targets.size() ? module->clone() : module.release();
  if (index == 0)
    return module.release();
  OwningOpRef<ModuleOp> variant = withTrees->clone();
  lowerSparse(*variant, targets[index]);
  prepare(*variant);
  return variant;
}

std::string Compilation::printTuning(Level stage, const Target &target) {
  if (!options.optimise)
    fail("-O0 has no graph and no schedule");
  prepare(linalg());
  std::string text;
  llvm::raw_string_ostream stream(text);
  Listing listing;
  (stage == Level::Graph ? listing.graph : listing.schedule) = &stream;
  inSource([&] { tune(*module, target, options, listing); });
  return text;
}

std::string Compilation::print(Level stage, Encoding encoding) {
  Target target = Target::choose(options.triple, options.cpus).front();
  if (stage == Level::Graph || stage == Level::Schedule)
    return printTuning(stage, target);
  bool converts =
      stage == Level::TOSA && (encoding == Encoding::Flatbuffer ||
                               module->getContext()->getLoadedDialect("onnx"));
  if (stage < Level::Linalg) {
    inSource([&] {
      checkPassesThrough(*module, stage);
      if (converts)
        notes = convertToTOSA(*module, options);
      lowerFrontends(*module, options, stage);
    });
  } else if (stage == Level::Linalg) {
    linalg();
  } else {
    prepare(linalg());
    inSource([&] { lowerToKernels(*module, target, options); });
  }

  if (stage > Level::Loops) {
    Weights weights;
    std::vector<std::string> labels;
    numberResources(*module, weights, labels);
    CodeForm form = stage == Level::LLVM ? CodeForm::LLVM : CodeForm::Assembly;
    Activity activity("generating code for " + target.cpu);
    return llvm::join(generateCode(*module, target, {form, options.optimise}),
                      "\n");
  }
  if (encoding == Encoding::Flatbuffer)
    return inSource([&] { return writeTOSAFile(*module); });
  std::string text;
  llvm::raw_string_ostream stream(text);
  OpPrintingFlags flags;
  // The locations are the nodes' names.
  if (converts)
    flags.enableDebugInfo();
  if (stage == Level::Loops)
    flags.elideLargeElementsAttrs().elideLargeResourceString();
  if (encoding == Encoding::Bytecode)
    withDiagnostics(module->getContext(),
                    [&] { return writeBytecodeToFile(*module, stream); });
  else
    module->print(stream, flags);
  return text;
}

void Compilation::writeLibrary(const std::filesystem::path &path) {
  std::vector<Target> targets = Target::choose(options.triple, options.cpus);
  const Platform &platform = *targets.front().platform;
  LibraryFile file(path, platform);
  checkOptionsSuit(platform, options);
  std::vector<Signature> signatures = prepare(linalg());
  Interface interface(options.name.empty() ? path.stem().string()
                                           : options.name,
                      std::move(signatures), states, naming);
  OutputFile header(std::filesystem::path(path).replace_extension(".h"));
  std::optional<StaticArena> arena;
  if (!platform.hasHeap() && !options.arenaBytes)
    arena.emplace(*module, interface, platform);
  int64_t arenaBytes = options.arenaBytes;

  Weights weights;
  std::vector<std::string> objects, kernelNames;
  Attribute described;
  MLIRContext *mlirContext = module->getContext();
  for (auto [index, target] : llvm::enumerate(targets))
    inSource([&] {
      OwningOpRef<ModuleOp> variant = variantFor(targets, index);
      lowerToKernels(*variant, target, options);
      if (arena)
        arenaBytes = arena->measure(*variant);
      if (index == 0)
        described = (*variant)->getAttr(attribute::kDescription);
      Stopwatch stopwatch("LLVM");
      Activity generating("generating code for " + target.cpu);
      numberResources(*variant, weights, kernelNames);
      llvm::append_range(objects,
                         generateCode(*variant, target,
                                      {CodeForm::Object, options.optimise,
                                       variantSuffix(index)}));
    });

  Stopwatch stopwatch("linking");
  Activity activity("linking " + path.string());
  std::optional<int64_t> copyShader;
  if (options.device == Device::Vulkan) {
    copyShader = weights.add(gpu::compileCopyKernel(mlirContext));
    kernelNames.emplace_back("copies to, from and on the GPU");
  }
  std::string description =
      describeLibrary(operationCounts, described, targets, weights, options);
  llvm::LLVMContext context;
  llvm::Module table("table", context);
  defineTable(table, interface, targets, weights, arenaBytes, copyShader,
              kernelNames, description);
  // First, so that a library is never left beside an older header.
  header.write(writeHeader(interface, arenaBytes));
  header.flush();
  link(file, interface, std::move(objects), table, weights, targets.front());
  header.commit();
}

} // namespace tenon
