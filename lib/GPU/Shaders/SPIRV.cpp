#include "GPU/Shaders/SPIRV.h"

#include "Builder/Control.h"
#include "IR/Diagnostics.h"
#include "IR/Hashing.h"
#include "mlir/Conversion/ArithToSPIRV/ArithToSPIRV.h"
#include "mlir/Conversion/MathToSPIRV/MathToSPIRV.h"
#include "mlir/Conversion/SCFToSPIRV/SCFToSPIRV.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/Dialect/SPIRV/IR/TargetAndABI.h"
#include "mlir/Dialect/SPIRV/Transforms/SPIRVConversion.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Target/SPIRV/Serialization.h"
#include "mlir/Transforms/CSE.h"

#include <cmath>
#include <cstring>

using namespace mlir;

namespace tenon::gpu {
namespace {

using spirv::Capability;

Scalar fma(Scalar a, Scalar b, Scalar c) {
  return create<math::FmaOp>(a.value(), b.value(), c.value()).getResult();
}

/// The driver may neither fuse nor reorder arithmetic, since rounding to a code
/// and the elementary functions count on each step. So what may be fused is
/// fused here.
void fuseMultiplyAdd(arith::AddFOp sum) {
  auto product = sum.getLhs().getDefiningOp<arith::MulFOp>();
  if (!product || sum.getFastmath() != arith::FastMathFlags::contract ||
      product.getFastmath() != arith::FastMathFlags::contract)
    return;
  BuilderScope scope(sum);
  sum.replaceAllUsesWith(
      fma(product.getLhs(), product.getRhs(), sum.getRhs()).value());
  sum.erase();
}

/// MLIR's conversion of an `scf.for` leaves its results undefined if it runs no
/// round. That of an `scf.while` does not.
void turnIntoWhile(scf::ForOp loop) {
  BuilderScope scope(loop);
  Values initial = {loop.getLowerBound()};
  llvm::append_range(initial, loop.getInitArgs());
  Values results = whileLoop(
      initial,
      [&](const Values &now) { return Scalar(now[0]) < loop.getUpperBound(); },
      [&](const Values &now) {
        Block *body = loop.getBody(), *target = builder().getBlock();
        for (auto [argument, value] : llvm::zip(body->getArguments(), now))
          argument.replaceAllUsesWith(value);
        target->getOperations().splice(builder().getInsertionPoint(),
                                       body->getOperations(), body->begin(),
                                       body->getTerminator()->getIterator());
        Values next = {Scalar(now[0]) + loop.getStep()};
        llvm::append_range(next, loop.getYieldedValues());
        return next;
      });
  loop.replaceAllUsesWith(ArrayRef(results).drop_front());
  loop.erase();
}

/// Mesa 22 gets the comparison of a constant with a sign-extended i32 wrong. It
/// does not recognise an extension that is made of shifts.
void extendByShifts(arith::ExtSIOp extension) {
  if (!extension.getIn().getType().isInteger(32))
    return;
  BuilderScope scope(extension);
  Scalar wide =
      cast(Scalar(extension.getIn()).asUnsigned(), extension.getType());
  extension.replaceAllUsesWith(((wide << 32).asUnsigned(false) >> 32).value());
  extension.erase();
}

/// Vulkan has no remainder of negative numbers, and MLIR's stand-in gives that
/// of the least integer the wrong sign.
void subtractQuotient(arith::RemSIOp remainder) {
  BuilderScope scope(remainder);
  Scalar x = remainder.getLhs(), divisor = remainder.getRhs();
  remainder.replaceAllUsesWith((x - x / divisor * divisor).value());
  remainder.erase();
}

constexpr StringLiteral kRoundsExactly = "roundsExactly";

/// Vulkan lets a quotient or a root be off by 2.5 units in the last place, so
/// 6 / 3 could be cut to 1. One step of Newton's method mends that, unless the
/// runtime says that the device has no need.
void refine(Operation *op) {
  BuilderScope scope(op);
  builder().setInsertionPointAfter(op);
  Value rough = op->getResult(0);
  SmallVector<OpOperand *> uses(llvm::make_pointer_range(rough.getUses()));
  Scalar x = op->getOperand(0), guess = rough;
  bool isRoot = isa<math::SqrtOp>(op);
  Scalar divisor = isRoot ? guess : Scalar(op->getOperand(1));
  Scalar step = fma(-guess, divisor, x) / (isRoot ? divisor * 2 : divisor);
  Scalar isExact =
      create<spirv::ReferenceOfOp>(builder().getI1Type(), kRoundsExactly)
          .getResult();
  Value better =
      select(!isExact && abs(step) < abs(guess), guess + step, guess);
  for (OpOperand *use : uses)
    use->set(better);
}

bool usesDoubles(Operation *module) {
  return containsAny(module, [](Operation *op) {
    return llvm::any_of(op->getResultTypes(),
                        [](Type type) { return type.isF64(); });
  });
}

/// runtime/vulkan/Candidates.cpp asks a device for the same.
spirv::VerCapExtAttr requirements(MLIRContext *context, bool hasDoubles,
                                  bool hasMatrices) {
  SmallVector<Capability> capabilities = {
      Capability::Shader,
      Capability::Int8,
      Capability::Int16,
      Capability::Int64,
      Capability::StorageBuffer8BitAccess,
      Capability::StorageBuffer16BitAccess,
      Capability::PhysicalStorageBufferAddresses,
      Capability::GroupNonUniformArithmetic,
      Capability::GroupNonUniformShuffle,
      Capability::SignedZeroInfNanPreserve};
  SmallVector<spirv::Extension> extensions;
  if (hasDoubles)
    capabilities.push_back(Capability::Float64);
  if (hasMatrices) {
    capabilities.append({Capability::Float16, Capability::VulkanMemoryModel,
                         Capability::CooperativeMatrixKHR});
    extensions.push_back(spirv::Extension::SPV_KHR_cooperative_matrix);
  }
  return spirv::VerCapExtAttr::get(spirv::Version::V_1_6, capabilities,
                                   extensions, context);
}

void convertToDialect(spirv::ModuleOp module) {
  MLIRContext *context = module.getContext();
  auto environment =
      spirv::TargetEnvAttr::get(requirements(context, true, true),
                                spirv::getDefaultResourceLimits(context));
  SPIRVTypeConverter types(environment);
  ScfToSPIRVContext loops;
  RewritePatternSet patterns(context);
  arith::populateArithToSPIRVPatterns(types, patterns);
  populateMathToSPIRVPatterns(types, patterns);
  populateSCFToSPIRVPatterns(types, loops, patterns);
  ConversionTarget target(*context);
  // The patterns also offer OpenCL's instructions, which Vulkan does not have.
  target.addDynamicallyLegalDialect<spirv::SPIRVDialect>([](Operation *op) {
    return !op->getName().stripDialect().starts_with("CL.");
  });
  withDiagnostics(context, [&] {
    return applyFullConversion(module, target, std::move(patterns));
  });
}

/// SPIR-V wants all of a function's variables at its start.
void hoistVariables(spirv::FuncOp function) {
  for (spirv::VariableOp variable : collect<spirv::VariableOp>(function))
    if (variable != &function.front().front())
      variable->moveBefore(&function.front().front());
}

/// The conversion makes a loop's whole body its continue block. Drivers expect
/// only the jump back there, and unroll nothing else.
void separateContinueBlock(spirv::LoopOp loop) {
  Block *body = loop.getContinueBlock();
  Block *jump = body->splitBlock(body->getTerminator());
  OpBuilder end = OpBuilder::atBlockEnd(body);
  spirv::BranchOp::create(end, loop.getLoc(), jump);
}

void declareEntryPoint(spirv::FuncOp function, ArrayRef<int32_t> floatWidths) {
  BuilderScope scope(function);
  builder().setInsertionPointAfter(function);
  SmallVector<Attribute> interface;
  for (auto global : function->getBlock()->getOps<spirv::GlobalVariableOp>())
    interface.push_back(SymbolRefAttr::get(global));
  create<spirv::EntryPointOp>(spirv::ExecutionModel::GLCompute, function,
                              interface);
  create<spirv::ExecutionModeOp>(function, spirv::ExecutionMode::LocalSize,
                                 ArrayRef<int32_t>{kGroupThreads, 1, 1});
  for (int32_t width : floatWidths)
    create<spirv::ExecutionModeOp>(
        function, spirv::ExecutionMode::SignedZeroInfNanPreserve, width);
}

std::vector<uint32_t> translate(Shader &shader) {
  auto module = *shader.module().getOps<spirv::ModuleOp>().begin();
  auto function = *module.getOps<spirv::FuncOp>().begin();
  BuilderScope scope(function);
  create<spirv::SpecConstantOp>(kRoundsExactly, builder().getBoolAttr(false))
      ->setAttr("spec_id", builder().getI32IntegerAttr(0));
  llvm::for_each(collect<arith::AddFOp>(function), fuseMultiplyAdd);
  llvm::for_each(collect<arith::ExtSIOp>(function), extendByShifts);
  llvm::for_each(collect<arith::RemSIOp>(function), subtractQuotient);
  IRRewriter rewriter(module);
  DominanceInfo dominance(module);
  eliminateCommonSubExpressions(rewriter, dominance, module);
  for (Operation *op : collect<Operation *>(function))
    if (isa<arith::DivFOp, math::SqrtOp>(op))
      refine(op);

  const MatrixShape &matrices = shader.matrices;
  bool hasDoubles = usesDoubles(function);
  llvm::for_each(collect<scf::ForOp>(function), turnIntoWhile);
  convertToDialect(module);
  hoistVariables(function);
  llvm::for_each(collect<spirv::LoopOp>(function), separateContinueBlock);
  for (Operation *op : collect<Operation *>(function))
    if (isa<spirv::FAddOp, spirv::FSubOp, spirv::FMulOp>(op))
      op->setAttr("no_contraction", builder().getUnitAttr());
  SmallVector<int32_t> floatWidths = {32};
  if (hasDoubles)
    floatWidths.push_back(64);
  if (matrices.rows)
    floatWidths.push_back(16);
  declareEntryPoint(function, floatWidths);
  module.setVceTripleAttr(
      requirements(module.getContext(), hasDoubles, matrices.rows));

  SmallVector<uint32_t> code;
  withDiagnostics(module.getContext(), [&] {
    return spirv::serialize(module, code, {.emitSymbolName = false});
  });
  runtime::ShaderVariant variant = {hasDoubles,
                                    uint32_t(shader.sharedBytes),
                                    uint32_t(matrices.rows),
                                    uint32_t(matrices.columns),
                                    uint32_t(matrices.depth),
                                    uint32_t(code.size())};
  std::vector<uint32_t> words(sizeof variant / sizeof(uint32_t));
  std::memcpy(words.data(), &variant, sizeof variant);
  llvm::append_range(words, code);
  return words;
}

} // namespace

const std::vector<uint32_t> &SPIRVCompiler::compile(Shader &shader) {
  Region &body = shader.module().getBodyRegion();
  size_t hash = hashOf(body);
  for (auto &[key, earlier] : llvm::make_range(known.equal_range(hash)))
    if (OperationEquivalence::isRegionEquivalentTo(
            &earlier.source->getBodyRegion(), &body,
            OperationEquivalence::IgnoreLocations))
      return earlier.words;
  Compiled compiled{shader.module().clone()};
  compiled.words = translate(shader);
  return known.emplace(hash, std::move(compiled))->second.words;
}

} // namespace tenon::gpu
