#include "Backend/RuntimeLowering.h"

#include "Builder/Scalar.h"
#include "IR/Diagnostics.h"
#include "IR/RT/RTOps.h"
#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "runtime/Program.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tenon {
namespace {

constexpr StringLiteral kNumber = "tenon.number";

constexpr int64_t kStatusOffset = offsetof(runtime::ContextHead, status),
                  kThreadsOffset = offsetof(runtime::ContextHead, threads),
                  kWeightsOffset = offsetof(runtime::ContextHead, weights);

Value convert(Value value, Type type) {
  if (value.getType() == type)
    return value;
  return create<UnrealizedConversionCastOp>(type, value).getResult(0);
}

int64_t numberOf(Operation *op) {
  return op->getAttrOfType<IntegerAttr>(kNumber).getInt();
}

class RuntimeLowering {
public:
  explicit RuntimeLowering(ModuleOp module)
      : module(module), converter(module.getContext()),
        pointer(LLVM::LLVMPointerType::get(module.getContext())),
        word(IntegerType::get(module.getContext(), 64)) {}

  void lower(func::FuncOp function) {
    Block &entry = function.front();
    BuilderScope scope(&entry.front());
    // Static stack slots must not be made again in each round of a loop.
    for (auto slot : collect<memref::AllocaOp>(function))
      if (slot->getNumOperands() == 0 && slot->getBlock() != &entry)
        slot->moveBefore(&entry.front());
    builder().setInsertionPointToStart(&entry);
    isKernel = function.isPrivate();
    if (isKernel)
      unpackArguments(entry);
    else
      context = entry.addArgument(pointer, location());
    function.setType(builder().getFunctionType(entry.getArgumentTypes(), {}));
    function.setPublic();
    auto size = create<LLVM::ConstantOp>(word, 0);
    scratch = create<LLVM::AllocaOp>(pointer, builder().getI8Type(), size, 64);
    scratchBytes = 8;

    SmallVector<Operation *> ops = collect<Operation *>(function);
    exit = builder().createBlock(&function.getBody(), function.end());
    create<func::ReturnOp>();
    // From the end, so that splitting a block moves each operation once.
    for (Operation *op : llvm::reverse(ops)) {
      if (!isa_and_nonnull<rt::RTDialect>(op->getDialect()))
        continue;
      BuilderScope here(op);
      TypeSwitch<Operation *>(op)
          .Case<rt::CheckOp, rt::AllocateOp, rt::ReleaseOp, rt::ConstantOp,
                rt::ViewOp, rt::WorkersOp, rt::LaunchOp, rt::DispatchOp,
                rt::CallOp>(
              [&](auto typed) { op->replaceAllUsesWith(lowerOp(typed)); })
          .Default(
              [&](auto) { failAt(op->getLoc(), "this cannot be lowered"); });
      op->erase();
    }
    size.setValueAttr(builder().getI64IntegerAttr(scratchBytes));
  }

private:
  using Results = SmallVector<Value, 1>;

  Value number(int64_t value) { return create<LLVM::ConstantOp>(word, value); }
  Value offset(Value base, LLVM::GEPArg bytes) {
    return create<LLVM::GEPOp>(pointer, builder().getI8Type(), base,
                               ArrayRef<LLVM::GEPArg>(bytes));
  }
  Value load(Type type, Value base, int32_t bytes) {
    return create<LLVM::LoadOp>(type, offset(base, bytes), 4);
  }
  Value lowered(Value value) {
    return convert(value, converter.convertType(value.getType()));
  }
  Value addressOf(Value buffer) {
    return MemRefDescriptor(lowered(buffer))
        .bufferPtr(builder(), location(), converter,
                   cast<MemRefType>(buffer.getType()));
  }

  Value bufferAt(Value address, Type type, ValueRange dynamicSizes) {
    auto buffer = cast<MemRefType>(type);
    OpBuilder &b = builder();
    auto fields =
        MemRefDescriptor::poison(b, location(), converter.convertType(type));
    fields.setAllocatedPtr(b, location(), address);
    fields.setAlignedPtr(b, location(), address);
    fields.setConstantOffset(b, location(), 0);
    Value stride = number(1);
    for (int64_t axis : llvm::reverse(llvm::seq(buffer.getRank()))) {
      Value size = buffer.isDynamicDim(axis)
                       ? lowered(dynamicSizes[buffer.getDynamicDimIndex(axis)])
                       : number(buffer.getDimSize(axis));
      fields.setSize(b, location(), axis, size);
      fields.setStride(b, location(), axis, stride);
      if (axis)
        stride = create<LLVM::MulOp>(stride, size);
    }
    return convert(fields, type);
  }

  void declare(StringRef name, ArrayRef<Type> parameters, Type result) {
    if (!functions.insert(name).second)
      return;
    InBlock inside(module.getBody());
    create<LLVM::LLVMFuncOp>(
        name, LLVM::LLVMFunctionType::get(
                  result ? result : builder().getType<LLVM::LLVMVoidType>(),
                  parameters));
  }

  Value call(StringRef name, SmallVector<Value> operands, Type result = {}) {
    operands.insert(operands.begin(), context);
    declare(name, llvm::to_vector(ValueRange(operands).getTypes()), result);
    return create<LLVM::CallOp>(result ? TypeRange(result) : TypeRange(), name,
                                operands)
        .getResult();
  }

  /// Building goes on before the same operation, in a new block.
  void branchUnless(Value condition, Block *otherwise) {
    Block *block = builder().getInsertionBlock();
    Block *rest = block->splitBlock(builder().getInsertionPoint());
    builder().setInsertionPointToEnd(block);
    create<cf::CondBranchOp>(condition, rest, ValueRange(), otherwise,
                             ValueRange(), ArrayRef<int32_t>{2000, 1});
    builder().setInsertionPointToStart(rest);
  }

  void exitIfFailed() {
    Scalar status = load(builder().getI32Type(), context, kStatusOffset);
    branchUnless(status == 0, exit);
  }

  /// Stores values one after another in the function's scratch space.
  void pack(ValueRange values) {
    int64_t bytes = 0;
    for (Value value : values) {
      create<LLVM::StoreOp>(value, offset(scratch, int32_t(bytes)), 4);
      bytes += slotBytes(value.getType());
    }
    scratchBytes = std::max(scratchBytes, bytes);
  }

  int64_t slotBytes(Type type) const {
    return llvm::alignTo(layout.getTypeSize(type).getFixedValue(), 8);
  }

  /// Passed to a kernel as its address and its dynamic sizes.
  static MemRefType asContiguous(Type type) {
    auto buffer = dyn_cast<MemRefType>(type);
    return buffer && buffer.getLayout().isIdentity() ? buffer : nullptr;
  }

  void unpackArguments(Block &entry) {
    Value packed = entry.insertArgument(0U, pointer, location());
    int32_t bytes = 0;
    auto next = [&](Type type) {
      bytes += slotBytes(type);
      return load(type, packed, bytes - slotBytes(type));
    };
    context = next(pointer);
    for (Value argument : entry.getArguments().drop_front(4)) {
      Type type = argument.getType();
      MemRefType buffer = asContiguous(type);
      Value value = next(buffer ? pointer : converter.convertType(type));
      SmallVector<Value> sizes;
      while (buffer && sizes.size() < buffer.getNumDynamicDims())
        sizes.push_back(next(word));
      argument.replaceAllUsesWith(buffer ? bufferAt(value, type, sizes)
                                         : convert(value, type));
    }
    entry.eraseArguments(4, entry.getNumArguments() - 4);
  }

  Results lowerOp(rt::LaunchOp op) {
    SmallVector<Value> values = {context};
    for (Value argument : op.getArguments()) {
      MemRefType buffer = asContiguous(argument.getType());
      values.push_back(buffer ? addressOf(argument) : lowered(argument));
      for (int64_t axis = 0; buffer && axis < buffer.getRank(); ++axis)
        if (buffer.isDynamicDim(axis))
          values.push_back(MemRefDescriptor(lowered(argument))
                               .size(builder(), location(), axis));
    }
    pack(values);
    // The kernel may be in this module, and is not yet in the LLVM dialect.
    std::string kernel = concatenate(kDeclared.str(), op.getKernel().str());
    declare(kernel, {pointer, word, word, word}, {});
    if (isKernel)
      create<LLVM::CallOp>(
          TypeRange(), kernel,
          ValueRange{scratch, number(0), lowered(op.getCount()), number(0)});
    else
      call("tenon_launch", {create<LLVM::AddressOfOp>(pointer, kernel), scratch,
                            lowered(op.getCount()), lowered(op.getGrain()),
                            number(numberOf(op)), lowered(op.getFlops())});
    exitIfFailed();
    return {};
  }

  Results lowerOp(rt::DispatchOp op) {
    pack(llvm::map_to_vector(op.getArguments(), [&](Value argument) {
      return isa<MemRefType>(argument.getType()) ? addressOf(argument)
                                                 : argument;
    }));
    call("tenon_device_dispatch",
         {addressOf(op.getShader()), scratch, lowered(op.getGroups()),
          number(numberOf(op)), lowered(op.getFlops())});
    exitIfFailed();
    return {};
  }

  Results lowerOp(rt::CheckOp op) {
    Block *failure = builder().createBlock(exit);
    SmallVector<Value> values;
    for (Scalar value : op.getValues())
      values.push_back(cast(value, word));
    pack(values);
    std::string name = concatenate("message.", messages++);
    Value text = create<LLVM::AddressOfOp>(pointer, name);
    call("tenon_fail",
         {number(op.getStatus()), text, scratch, number(values.size())});
    create<cf::BranchOp>(exit);

    builder().setInsertionPointToEnd(module.getBody());
    std::string message = op.getMessage().str() + '\0';
    create<LLVM::GlobalOp>(
        LLVM::LLVMArrayType::get(builder().getI8Type(), message.size()), true,
        LLVM::Linkage::Private, name, builder().getStringAttr(message));
    builder().setInsertionPoint(op);
    branchUnless(op.getCondition(), failure);
    return {};
  }

  Results lowerOp(rt::AllocateOp op) {
    // A size that overflows, or is negative, asks for more than there is.
    MemRefType type = op.getType();
    uint64_t fixed = elementBytes(type.getElementType());
    for (int64_t size : type.getShape())
      if (ShapedType::isStatic(size))
        fixed = llvm::SaturatingMultiply(fixed, uint64_t(size));
    Scalar bytes = constant(int64_t(fixed), word);
    for (Scalar size : op.getSizes()) {
      auto wide = create<arith::MulUIExtendedOp>(bytes.value(),
                                                 cast(size, word).value());
      bytes = select(Scalar(wide.getHigh()) == 0, wide.getLow(), -1);
    }
    Value address = op.getOutput()
                        ? call("tenon_allocate_output",
                               {number(*op.getOutput()), bytes}, pointer)
                        : call("tenon_allocate", {bytes}, pointer);
    exitIfFailed();
    return {bufferAt(address, type, op.getSizes())};
  }

  Results lowerOp(rt::ReleaseOp op) {
    call("tenon_release", {MemRefDescriptor(lowered(op.getBuffer()))
                               .alignedPtr(builder(), location())});
    return {};
  }

  Results lowerOp(rt::ConstantOp op) {
    Value weights = load(pointer, context, kWeightsOffset);
    return {bufferAt(offset(weights, number(numberOf(op))), op.getType(), {})};
  }

  Results lowerOp(rt::ViewOp op) {
    Value address = offset(addressOf(op.getSource()), lowered(op.getOffset()));
    return {bufferAt(address, op.getType(), op.getSizes())};
  }

  Results lowerOp(rt::WorkersOp op) {
    return {toIndex(load(builder().getI32Type(), context, kThreadsOffset))};
  }

  Results lowerOp(rt::CallOp op) {
    SmallVector<Value> operands;
    for (Value operand : op.getArguments())
      operands.push_back(isa<MemRefType>(operand.getType()) ? addressOf(operand)
                                                            : lowered(operand));
    Type type = op.getNumResults() ? op.getType(0) : Type();
    auto buffer = dyn_cast_or_null<MemRefType>(type);
    if (op.getNumResults() > 1 || (buffer && !buffer.hasStaticShape()))
      failAt(op.getLoc(), "the runtime returns one scalar or static buffer");
    Value result = call(op.getCallee(), operands,
                        buffer ? pointer
                        : type ? converter.convertType(type)
                               : Type());
    if (!op.getCallee().starts_with("tenon_input") &&
        !op.getCallee().starts_with("tenon_set_output") &&
        op.getCallee() != "tenon_device_forget")
      exitIfFailed();
    if (!type)
      return {};
    return {buffer ? bufferAt(result, type, {}) : convert(result, type)};
  }

  ModuleOp module;
  LLVMTypeConverter converter;
  DataLayout layout;
  Type pointer, word;
  llvm::StringSet<> functions;
  int64_t messages = 0;

  // Of the function at hand.
  bool isKernel = false;
  Value context, scratch;
  int64_t scratchBytes = 0;
  Block *exit = nullptr;
};

} // namespace

void numberResources(ModuleOp module, Weights &weights,
                     std::vector<std::string> &labels) {
  Builder builder(module);
  for (rt::ConstantOp op : collect<rt::ConstantOp>(module))
    op->setAttr(kNumber, builder.getI64IntegerAttr(weights.add(op.getValue())));
  for (Operation *op : collect<Operation *>(module))
    TypeSwitch<Operation *>(op).Case<rt::LaunchOp, rt::DispatchOp>(
        [&](auto kernel) {
          op->setAttr(kNumber, builder.getI64IntegerAttr(labels.size()));
          labels.push_back(kernel.getLabel().str());
        });
}

void lowerRuntimeOps(ModuleOp module) {
  RuntimeLowering lowering(module);
  for (func::FuncOp function : collect<func::FuncOp>(module))
    if (!function.isExternal())
      lowering.lower(function);
}

} // namespace tenon
