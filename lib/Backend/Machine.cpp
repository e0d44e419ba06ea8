#include "Backend/Machine.h"

#include "Backend/NarrowIndices.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

namespace tenon {
namespace {

void initialiseTargets() {
#define TENON_INITIALISE(name)                                                 \
  LLVMInitialize##name##TargetInfo();                                          \
  LLVMInitialize##name##Target();                                              \
  LLVMInitialize##name##TargetMC();                                            \
  LLVMInitialize##name##AsmPrinter()
  [[maybe_unused]] static const bool done = [] {
    TENON_INITIALISE(X86);
    TENON_INITIALISE(AArch64);
    TENON_INITIALISE(ARM);
    TENON_INITIALISE(WebAssembly);
    // For the runtime's few lines of assembly.
    LLVMInitializeX86AsmParser();
    LLVMInitializeAArch64AsmParser();
    // A register tile is emitted in an order that fits the registers. Where
    // general registers run short, LLVM's scheduler would put off its
    // multiply-adds to free some, and spill their vectors instead.
    llvm::cl::getRegisteredOptions()["misched-regpressure"]->addOccurrence(
        0, "", "false");
    return true;
  }();
#undef TENON_INITIALISE
}

/// Where the runtime tests the CPU, this is the baseline, since the CPU's own
/// name would bring in features that it cannot test for.
std::string cpuFor(const Target &target) {
  return target.isX86()       ? "x86-64"
         : target.isCortexM() ? target.cpu
                              : "generic";
}

std::string featuresFor(const Target &target, Effort effort) {
  std::vector<std::string> names = target.featureNames();
  // LLVM's vectorisers overrate these instructions, which are slower than
  // separate loads on AMD's cores and on Intel's with recent microcode.
  if (target.isX86() && effort == Effort::Full)
    names.insert(names.end(), {"prefer-no-gather", "prefer-no-scatter"});
  return names.empty() ? "" : "+" + llvm::join(names, ",+");
}

std::string pipelineFor(const Target &target, Effort effort) {
  if (effort == Effort::Glue)
    return "function(instsimplify,dce)";
  // Before instcombine, which would truncate each address's whole index.
  std::string narrow =
      target.platform->hasShortPointers()
          ? "function(sroa,early-cse,simplifycfg,loop-simplify,"
            "narrow-indices,adce),"
          : "";
  if (effort == Effort::Full)
    return narrow + (target.isCortexM() ? "default<Os>" : "default<O2>");
  return narrow + "function(sroa,early-cse,simplifycfg,loop-mssa(loop-rotate,"
                  "licm),instcombine<no-verify-fixpoint>,simplifycfg)";
}

/// For Helium, LLVM 22 joins a conversion and a product by a power of two into
/// one instruction, and may then encode a register as its exponent. A fence,
/// which costs nothing, keeps the two apart.
void fenceConversions(llvm::Function &function) {
  for (llvm::Instruction &op :
       llvm::make_early_inc_range(llvm::instructions(function))) {
    if (!op.getType()->isVectorTy())
      continue;
    llvm::IRBuilder<> builder(&op);
    auto *call = llvm::dyn_cast<llvm::IntrinsicInst>(&op);
    if (llvm::isa<llvm::SIToFPInst, llvm::UIToFPInst>(op)) {
      llvm::Value *floats = builder.Insert(op.clone());
      op.replaceAllUsesWith(
          builder.CreateArithmeticFence(floats, op.getType()));
      op.eraseFromParent();
    } else if (llvm::isa<llvm::FPToSIInst, llvm::FPToUIInst>(op) ||
               (call && llvm::is_contained({llvm::Intrinsic::fptosi_sat,
                                            llvm::Intrinsic::fptoui_sat},
                                           call->getIntrinsicID()))) {
      llvm::Value *floats = op.getOperand(0);
      op.setOperand(0,
                    builder.CreateArithmeticFence(floats, floats->getType()));
    }
  }
}

/// For AVX-512, LLVM 22 joins a truncation to its masked store. If the mask has
/// one lane it then stores that alone, but at its width before the truncation.
/// So such a store is made a scalar one here.
void storeSingleLanes(llvm::Function &function) {
  for (llvm::Instruction &op :
       llvm::make_early_inc_range(llvm::instructions(function))) {
    auto *call = llvm::dyn_cast<llvm::IntrinsicInst>(&op);
    if (!call || call->getIntrinsicID() != llvm::Intrinsic::masked_store)
      continue;
    llvm::Value *vector = call->getArgOperand(0);
    auto *type = llvm::cast<llvm::FixedVectorType>(vector->getType());
    auto *mask = llvm::dyn_cast<llvm::Constant>(call->getArgOperand(2));
    llvm::SmallVector<unsigned> lanes;
    for (unsigned lane = 0; mask && lane < type->getNumElements(); ++lane)
      if (llvm::Constant *bit = mask->getAggregateElement(lane);
          bit && bit->isOneValue())
        lanes.push_back(lane);
    if (lanes.size() != 1)
      continue;
    llvm::IRBuilder<> builder(call);
    llvm::Value *address = builder.CreateConstGEP1_64(
        type->getElementType(), call->getArgOperand(1), lanes[0]);
    builder.CreateAlignedStore(builder.CreateExtractElement(vector, lanes[0]),
                               address, llvm::Align(1));
    call->eraseFromParent();
  }
}

} // namespace

Machine::Machine(const Target &target, Effort effort)
    : target(target), effort(effort) {
  initialiseTargets();
  const Platform &platform = *target.platform;
  llvm::Triple triple(platform.triple);
  llvm::TargetOptions options;
  options.UseInitArray = true;
  // A firmware's linker can then drop what it does not call.
  options.FunctionSections = options.DataSections = !platform.hasThreads();
  if (target.isCortexM())
    options.FloatABIType = llvm::FloatABI::Hard;
  std::string error;
  machine.reset(
      llvm::TargetRegistry::lookupTarget(triple, error)
          ->createTargetMachine(
              triple, cpuFor(target), featuresFor(target, effort), options,
              platform.hasThreads() ? llvm::Reloc::PIC_ : llvm::Reloc::Static,
              std::nullopt,
              // Unoptimised code is too large for these platforms.
              effort == Effort::Glue && !platform.hasShortPointers()
                  ? llvm::CodeGenOptLevel::None
                  : llvm::CodeGenOptLevel::Default));
}

Machine::~Machine() = default;

std::string Machine::dataLayout() const {
  return machine->createDataLayout().getStringRepresentation();
}

void Machine::adopt(llvm::Module &module) const {
  module.setTargetTriple(machine->getTargetTriple());
  module.setDataLayout(machine->createDataLayout());
  for (llvm::Function &function : module) {
    if (function.isDeclaration())
      continue;
    function.setDoesNotThrow();
    // Windows walks the stack by these tables, for debuggers and crash reports.
    if (target.platform->system == System::Windows)
      function.setUWTableKind(llvm::UWTableKind::Default);
    if (target.isCortexM())
      function.addFnAttr(llvm::Attribute::OptimizeForSize);
  }
}

void Machine::optimise(llvm::Module &module) const {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder passes(machine.get());
  passes.registerModuleAnalyses(modules);
  passes.registerCGSCCAnalyses(components);
  passes.registerFunctionAnalyses(functions);
  passes.registerLoopAnalyses(loops);
  passes.crossRegisterProxies(loops, functions, components, modules);
  passes.registerPipelineParsingCallback(
      [](llvm::StringRef name, llvm::FunctionPassManager &manager,
         llvm::ArrayRef<llvm::PassBuilder::PipelineElement>) {
        if (name == "narrow-indices")
          manager.addPass(NarrowIndices());
        return name == "narrow-indices";
      });
  llvm::ModulePassManager manager;
  llvm::cantFail(
      passes.parsePassPipeline(manager, pipelineFor(target, effort)));
  manager.run(module, modules);
  if (target.is(Architecture::ArmV81M))
    llvm::for_each(module, fenceConversions);
  if (target.isX86())
    llvm::for_each(module, storeSingleLanes);
}

std::string Machine::emit(llvm::Module &module, CodeForm form) const {
  llvm::SmallString<0> code;
  llvm::raw_svector_ostream stream(code);
  if (form == CodeForm::LLVM) {
    module.print(stream, nullptr);
    return code.str().str();
  }
  llvm::legacy::PassManager manager;
  // Otherwise LLVM would call what the triple's libraries lack.
  manager.add(new llvm::TargetLibraryInfoWrapperPass(module.getTargetTriple()));
  machine->addPassesToEmitFile(manager, stream, nullptr,
                               form == CodeForm::Object
                                   ? llvm::CodeGenFileType::ObjectFile
                                   : llvm::CodeGenFileType::AssemblyFile);
  manager.run(module);
  return code.str().str();
}

} // namespace tenon
