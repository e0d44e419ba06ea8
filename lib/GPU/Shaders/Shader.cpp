#include "GPU/Shaders/Shader.h"

#include "Builder/Control.h"
#include "GPU/Shaders/Numbers.h"
#include "IR/Elements.h"
#include "Support/Error.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"

using namespace mlir;

namespace tenon::gpu {
namespace {

using spirv::MemoryAccess, spirv::Scope, spirv::StorageClass;

spirv::MemoryAccessAttr accessOf(MemoryAccess access) {
  return builder().getAttr<spirv::MemoryAccessAttr>(access);
}

Value pointerAt(Scalar address, Type to) {
  return create<spirv::ConvertUToPtrOp>(
      spirv::PointerType::get(to, StorageClass::PhysicalStorageBuffer),
      address.value());
}

Scalar extract(Value vector, int32_t index) {
  return create<spirv::CompositeExtractOp>(vector, ArrayRef(index)).getResult();
}

} // namespace

Scalar loadAt(Scalar address, Type type, int64_t alignment) {
  return create<spirv::LoadOp>(pointerAt(address, type),
                               accessOf(MemoryAccess::Aligned),
                               builder().getI32IntegerAttr(alignment))
      .getResult();
}

void storeAt(Scalar address, Scalar value, int64_t alignment) {
  create<spirv::StoreOp>(pointerAt(address, value.type()), value.value(),
                         accessOf(MemoryAccess::Aligned),
                         builder().getI32IntegerAttr(alignment));
}

Scalar Memory::addressOf(Scalar position, int64_t offset) const {
  int64_t bytes = elementBytes(element);
  Scalar wide =
      create<spirv::SConvertOp>(start.type(), position.value()).getResult();
  return start + wide * bytes + offset * bytes;
}

Scalar Memory::load(Scalar position, int64_t offset) const {
  return fromStored(loadAt(addressOf(position, offset), storedType(element),
                           elementBytes(element)),
                    element);
}

void Memory::store(Scalar value, Scalar position, int64_t offset) const {
  Scalar stored = toStored(value, element);
  storeAt(addressOf(position, offset), stored, elementBytes(element));
}

SmallVector<Scalar> Memory::loadBits(Scalar position, int64_t offset,
                                     int64_t count) const {
  int64_t bytes = elementBytes(element), words = count * bytes / 4;
  Value all = loadAt(addressOf(position, offset),
                     withLanes(builder().getI32Type(), words > 1 ? words : 0),
                     count * bytes);
  SmallVector<Scalar> elements;
  for (int32_t index : llvm::seq<int32_t>(words)) {
    Scalar word = (words > 1 ? extract(all, index) : Scalar(all)).asUnsigned();
    for (int64_t byte = 0; byte < 4; byte += bytes)
      elements.push_back(
          cast(word >> 8 * byte, builder().getIntegerType(8 * bytes)));
  }
  return elements;
}

Value Shared::pointer(Scalar position) const {
  return create<spirv::AccessChainOp>(
      array, position.withType(builder().getI32Type()).value());
}

Scalar Shared::load(Scalar position) const {
  return create<spirv::LoadOp>(
             pointer(position),
             isExplicit ? accessOf(MemoryAccess::NonPrivatePointer) : nullptr)
      .getResult();
}

void Shared::store(Scalar value, Scalar position) const {
  create<spirv::StoreOp>(pointer(position), value.value(),
                         isExplicit ? accessOf(MemoryAccess::NonPrivatePointer)
                                    : nullptr,
                         IntegerAttr());
}

Shader::Shader(Arguments &arguments, MatrixShape matrices)
    : matrices(matrices), arguments(arguments),
      holder(ModuleOp::create(builder().getUnknownLoc())),
      own(OpBuilder::atBlockBegin(holder->getBody())),
      scope(own, own.getUnknownLoc()) {
  own.getContext()->loadDialect<spirv::SPIRVDialect>();
  auto spirv = create<spirv::ModuleOp>(
      spirv::AddressingModel::PhysicalStorageBuffer64,
      matrices.rows ? spirv::MemoryModel::Vulkan : spirv::MemoryModel::GLSL450);
  own.setInsertionPointToStart(spirv.getBody());
  auto function = create<spirv::FuncOp>("main", own.getFunctionType({}, {}));
  main = function;
  own.setInsertionPointToStart(function.addEntryBlock());
  own.setInsertionPoint(guard = create<spirv::ReturnOp>());

  // The runtime lays many workgroups out in rows, and the last may be too long.
  Value place = builtIn("WorkgroupId"), sizes = builtIn("NumWorkgroups");
  groupNumber = extract(place, 1) * extract(sizes, 0) + extract(place, 0);
  Scalar exists = groupNumber < cast(word(0), own.getI32Type());
  auto branch = create<scf::IfOp>(exists.value(), false);
  guard = branch;
  own.setInsertionPointToStart(branch.thenBlock());
}

Scalar Shader::once(std::string name, function_ref<Scalar()> build) {
  Scalar &value = known[std::move(name)];
  if (value.isNull()) {
    OpBuilder::InsertionGuard back(own);
    own.setInsertionPoint(guard);
    value = build();
  }
  return value;
}

Value Shader::declare(Type pointer, StringRef name, StringRef builtIn) {
  OpBuilder before(main);
  auto global =
      spirv::GlobalVariableOp::create(before, location(), pointer, name);
  if (!builtIn.empty())
    global.setBuiltIn(builtIn);
  return create<spirv::AddressOfOp>(global);
}

Scalar Shader::builtIn(StringRef name) {
  return once(name.str(), [&] {
    Type type = withLanes(own.getI32Type(), name.contains("Workgroup") ? 3 : 0);
    return create<spirv::LoadOp>(
               declare(spirv::PointerType::get(type, StorageClass::Input), name,
                       name))
        .getResult();
  });
}

Scalar Shader::word(int number) {
  Type i64 = own.getI64Type();
  Scalar address = once("arguments", [&] {
    spirv::StructType::StructDecorationInfo block(spirv::Decoration::Block,
                                                  own.getUnitAttr());
    Value constants = declare(
        spirv::PointerType::get(spirv::StructType::get({i64}, {0}, {}, {block}),
                                StorageClass::PushConstant),
        "arguments");
    Value first =
        create<spirv::ConstantOp>(own.getI32Type(), own.getI32IntegerAttr(0));
    return create<spirv::LoadOp>(create<spirv::AccessChainOp>(constants, first))
        .getResult();
  });
  return once(concatenate(number),
              [&] { return Memory(address, i64).load(i32(0), number); });
}

Scalar Shader::count(const Dim &size) {
  // The runtime refuses a count that is too large, if the kernel ever runs.
  if (size.isConstant() && std::abs(*size.constant()) <= runtime::kLargestCount)
    return i32(*size.constant());
  return cast(slot(arguments.count(size)), own.getI32Type());
}

Scalar Shader::wide(const Dim &size) {
  return size.isConstant() ? constant(*size.constant(), own.getI64Type())
                           : slot(arguments.wide(size));
}

Scalar Shader::outer(Value value) {
  Type type = value.getType(), stored = storedType(type);
  Scalar bits = cast(slot(arguments.scalar(value)),
                     own.getIntegerType(stored.getIntOrFloatBitWidth()));
  return fromStored(bitcast(bits, stored), type);
}

Memory Shader::memory(Value buffer, Use use) {
  return {slot(arguments.buffer(buffer, use)),
          mlir::cast<MemRefType>(buffer.getType()).getElementType()};
}

Shared Shader::shared(Type element, int64_t count) {
  sharedBytes += count * elementBytes(element);
  std::string name = concatenate("shared", sharedCount++);
  Type type = spirv::PointerType::get(spirv::ArrayType::get(element, count),
                                      StorageClass::Workgroup);
  return {once(name, [&] { return declare(type, name); }), matrices.rows != 0};
}

Scalar Shader::lane() { return builtIn("SubgroupLocalInvocationId"); }
Scalar Shader::subgroup() { return builtIn("SubgroupId"); }
Scalar Shader::subgroupSize() { return builtIn("SubgroupSize"); }
Scalar Shader::subgroups() { return builtIn("NumSubgroups"); }
Scalar Shader::thread() {
  return once("thread", [&] { return subgroup() * subgroupSize() + lane(); });
}

void Shader::barrier() const {
  using enum spirv::MemorySemantics;
  spirv::MemorySemantics semantics = AcquireRelease | WorkgroupMemory;
  create<spirv::ControlBarrierOp>(
      Scope::Workgroup, Scope::Workgroup,
      matrices.rows ? semantics | MakeAvailable | MakeVisible : semantics);
}

Scalar Shader::exchange(Scalar value, Scalar mask) {
  Type type = value.type();
  if (type.getIntOrFloatBitWidth() < 32)
    return cast(exchange(cast(value, builder().getI32Type()), mask), type);
  return create<spirv::GroupNonUniformShuffleXorOp>(type, Scope::Subgroup,
                                                    value.value(), mask.value())
      .getResult();
}

Scalar Shader::reduceInSubgroup(const tuned::NodeBase &reduction,
                                Scalar value) {
  constexpr auto kAll = spirv::GroupOperation::Reduce;
  if (reduction.reducesBy<arith::AddFOp>() && value.type().isF32())
    return create<spirv::GroupNonUniformFAddOp>(value.type(), Scope::Subgroup,
                                                kAll, value.value(), Value())
        .getResult();
  // The built-in maxima would lose a NaN, so all else takes a butterfly.
  return whileLoop(
      {i32(1), value},
      [&](const Values &now) { return Scalar(now[0]) < subgroupSize(); },
      [&](const Values &now) -> Values {
        return {Scalar(now[0]) * 2,
                combine(reduction, now[1], exchange(now[1], now[0]))};
      })[1];
}

} // namespace tenon::gpu
