// Lowers in program order, and each operator works out its result's sizes, so
// there is no separate inference. Other dialects' operations stay where they
// are.

#include "Conversion/TOSAToLinalg/TOSAToLinalg.h"

#include "Conversion/TOSAToLinalg/Operator.h"
#include "Conversion/TOSAToLinalg/Variables.h"
#include "IR/Blocks.h"
#include "IR/Diagnostics.h"
#include "IR/Elements.h"
#include "IR/Hints.h"
#include "IR/Signature.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Verifier.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tenon {
namespace tosa_lowering {
namespace {

constexpr StringLiteral kRoundsOnce = "tenon.rounds_once";

const Lowerings &lowerings() {
  static const Lowerings all = [] {
    Lowerings table;
    for (auto add : {addElementwise, addWindows, addReductions, addMovement})
      add(table);
    return table;
  }();
  return all;
}

Type elementOf(Value value) {
  return computedType(getElementTypeOrSelf(value));
}

/// TOSA's arithmetic is signed, and would misread the top bit.
void refuseUnsigned(Operation *op) {
  using namespace tosa;
  bool takesBytes =
      isa<Conv2DOp, Conv3DOp, DepthwiseConv2DOp, TransposeConv2DOp, MatMulOp>(
          op);
  if (!takesBytes &&
      !isa<AbsOp, ArgMaxOp, ArithmeticRightShiftOp, AvgPool2dOp, GreaterOp,
           GreaterEqualOp, IntDivOp, MaxPool2dOp, MaximumOp, MinimumOp, MulOp,
           NegateOp, ReduceMaxOp, ReduceMinOp, ResizeOp, TableOp>(op))
    return;
  for (Value operand : op->getOperands())
    if (Type element = getElementTypeOrSelf(operand);
        element.isUnsignedInteger() && !(takesBytes && element.isInteger(8)))
      fail("it takes no unsigned integers; rescale or cast them first");
}

/// Checks what the source declares of a tensor's shape, and learns from it.
Tensor conform(const Tensor &x, Type declared) {
  auto ranked = dyn_cast<RankedTensorType>(declared);
  if (!ranked)
    return x;
  Dims shape = x.shape();
  shape.resize(ranked.getRank());
  for (auto [size, known] : llvm::zip(shape, ranked.getShape()))
    if (ShapedType::isStatic(known))
      size = known;
  return withShape(x, shape, "the result");
}

Value withType(const Tensor &x, Type type) {
  Value value = conform(x, type).value();
  if (getElementTypeOrSelf(value) != getElementTypeOrSelf(type))
    fail(llvm::formatv("only TOSA's operators can take a {0}", type).str());
  return value.getType() == type ? value : create<tensor::CastOp>(type, value);
}

/// Marks the sums that `op` was lowered to, which lie between `before` and it.
void keepErrorsLocal(Operation *before, Operation *op) {
  for (Operation *built = op->getPrevNode(); built != before;
       built = built->getPrevNode())
    built->walk([](linalg::LinalgOp nest) {
      if (nest.getNumReductionLoops())
        nest->setAttr(attribute::kLocalError, UnitAttr::get(nest.getContext()));
    });
}

class Lowering {
public:
  explicit Lowering(ModuleOp module) : variables(module) {}

  void lower(func::FuncOp function) {
    Block &body = function.front();
    for (BlockArgument argument : body.getArguments()) {
      auto type = dyn_cast<TensorType>(argument.getType());
      if (!type)
        continue;
      if (!type.hasRank())
        failAt(function.getLoc(), "argument ", argument.getArgNumber(),
               " has no rank; give its shape with --shape");
      Type element = computedType(type.getElementType());
      if (storageType(element) != type.getElementType())
        function.setArgAttr(
            argument.getArgNumber(), attribute::kElement,
            TypeAttr::get(withoutQuantisation(type.getElementType())));
      adopt(argument, type.clone(storageType(element)));
    }
    variables.beginFunction(function);
    lower(body);
    variables.endFunction(function);
    function.setType(
        FunctionType::get(function.getContext(), body.getArgumentTypes(),
                          body.getTerminator()->getOperandTypes()));
  }

  /// Of a tensor, or the entries of a shape, if all have been found constant.
  std::optional<Integers> sizesOf(Value value) const {
    if (shapes.contains(value))
      return toConstants(shapes.lookup(value));
    return tensors.contains(value) ? toConstants(tensors.lookup(value).shape())
                                   : std::nullopt;
  }

  void finish(ModuleOp module) {
    for (Operation *op : lowered)
      op->dropAllReferences();
    for (Operation *op : lowered)
      op->remove();
    for (Operation *op : lowered)
      op->erase();
    variables.finish(module);
  }

private:
  /// Gives a block's argument its stored type. Its users keep a stand-in of the
  /// type that they were written for, which tells them its signedness.
  void adopt(BlockArgument argument, Type stored) {
    auto builder = OpBuilder::atBlockBegin(argument.getOwner());
    Operation *standIn = UnrealizedConversionCastOp::create(
        builder, argument.getLoc(), argument.getType(), ValueRange());
    Type element = elementOf(argument);
    argument.replaceAllUsesWith(standIn->getResult(0));
    argument.setType(stored);
    tensors[standIn->getResult(0)] = Tensor(argument, element);
    lowered.push_back(standIn);
  }

  Tensor tensorOf(Value value) const {
    if (Tensor known = tensors.lookup(value))
      return known;
    auto widened = value.getDefiningOp<tensor::CastOp>();
    if (widened && !isa<RankedTensorType>(value.getType()))
      return tensorOf(widened.getSource());
    if (!isa<RankedTensorType>(value.getType()) ||
        getElementTypeOrSelf(value) != storageType(elementOf(value)))
      fail(llvm::formatv("an operand of type {0} is not supported",
                         value.getType())
               .str());
    return Tensor(value, elementOf(value));
  }

  Tensors tensorsOf(ValueRange values) const {
    return llvm::map_to_vector<2>(values,
                                  [&](Value value) { return tensorOf(value); });
  }

  void lower(Block &block) {
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
      BuilderScope scope(op);
      if (isa<tosa::YieldOp, tosa::VariableOp>(op))
        continue;
      bool isOwn = op->getName().getDialectNamespace() == "tosa";

      try {
        isOwn ? lowerOwn(op) : bridge(op);
      } catch (const Placed &) {
        throw;
      } catch (const Error &error) {
        throw Placed(concatenate(describe(op->getLoc()), ": ",
                                 op->getName().getStringRef().str(), ": ",
                                 error.what()));
      }
    }
  }

  /// An error that already names its operation.
  struct Placed : Error {
    using Error::Error;
  };

  /// Hands lowered values to an operation of another dialect.
  void bridge(Operation *op) {
    for (OpOperand &operand : op->getOpOperands()) {
      Tensor x = tensors.lookup(operand.get());
      Type declared = operand.get().getType();
      if (isa<tosa::shapeType>(declared))
        fail("only TOSA's operators can take a shape");
      if (!x)
        continue;
      auto function = dyn_cast<func::FuncOp>(op->getParentOp());
      if (!function || !isa<func::ReturnOp>(op)) {
        operand.set(withType(x, declared));
        continue;
      }
      if (Type real = getElementTypeOrSelf(declared);
          real != storageType(x.element()))
        function.setResultAttr(operand.getOperandNumber(), attribute::kElement,
                               TypeAttr::get(withoutQuantisation(real)));
      operand.set(x.value());
    }
    for (Region &region : op->getRegions())
      for (Block &block : region)
        lower(block);
  }

  void lowerOwn(Operation *op) {
    refuseUnsigned(op);
    Operator node{op};
    for (Value operand : op->getOperands()) {
      bool isShape = isa<tosa::shapeType>(operand.getType());
      if (isShape && !shapes.contains(operand))
        fail("a shape must come from a shape operator");
      node.tensors.push_back(isShape ? Tensor() : tensorOf(operand));
      node.shapes.push_back(shapes.lookup(operand));
    }
    lowered.push_back(op);
    if (op->getNumResults() == 1 &&
        isa<tosa::shapeType>(op->getResult(0).getType())) {
      shapes[op->getResult(0)] = lowerShape(node);
      return;
    }
    auto known = lowerings().find(op->getName().stripDialect());
    Operation *before = op->getPrevNode();
    Tensors results;
    if (node.flag(kRoundsOnce))
      results = {lowerRoundingOnce(node)};
    else if (known != lowerings().end())
      results = known->second(node);
    else if (isa<tosa::IfOp>(op))
      results = lowerBranch(node);
    else if (isa<tosa::WhileOp>(op))
      results = lowerLoop(node);
    else if (isa<tosa::VariableReadOp, tosa::VariableWriteOp>(op))
      results = variables.access(node);
    else if (auto custom = dyn_cast<tosa::CustomOp>(op))
      fail("the custom operator \"", custom.getOperatorName().str(),
           "\" is not supported");
    else
      fail("this operator is not in TOSA 1.0, and is not supported");
    // The specification has no other bound for a matmul.
    if (node.flag("local_bound") || isa<tosa::MatMulOp>(op))
      keepErrorsLocal(before, op);
    for (auto [result, x] : llvm::zip(op->getResults(), results)) {
      if (x.element() != elementOf(result))
        fail("the result must have elements of type ",
             elementName(x.element()));
      tensors[result] = conform(x, result.getType());
    }
  }

  /// TOSA has neither a quotient nor a square root, and spells each as a pair.
  Tensor lowerRoundingOnce(const Operator &node) const {
    Operation *op = node.op;
    if (isa<tosa::MulOp>(op))
      if (auto inverse = op->getOperand(1).getDefiningOp<tosa::ReciprocalOp>())
        return mapTo(node.resultType(),
                     {node.input(0), tensorOf(inverse.getInput1())},
                     [](Operands in) { return safeDivide(in[0], in[1]); });
    if (isa<tosa::ReciprocalOp>(op))
      if (auto root = op->getOperand(0).getDefiningOp<tosa::RsqrtOp>())
        return mapTo(node.resultType(), tensorOf(root.getInput1()),
                     [](Operands in) { return sqrt(in[0]); });
    fail(kRoundsOnce.str(),
         " is for a product with a reciprocal, or the reciprocal of an rsqrt");
  }

  /// Gives what the block yields.
  Tensors lowerBody(Block &block) {
    lower(block);
    return tensorsOf(block.getTerminator()->getOperands());
  }

  /// Moves a lowered block's operations, and leaves the builder after them.
  static void moveBody(Block &from, Block &to) {
    to.getOperations().splice(to.end(), from.getOperations(), from.begin(),
                              std::prev(from.end()));
    builder().setInsertionPointToEnd(&to);
  }

  static SmallVector<Value> withTypes(const Tensors &values, TypeRange types) {
    if (values.size() != types.size())
      fail("a region yields ", values.size(), " values where ", types.size(),
           " are needed");
    SmallVector<Value> converted;
    for (auto [x, type] : llvm::zip(values, types))
      converted.push_back(withType(x, type));
    return converted;
  }

  static Tensors resultsOf(Operation *replacement, Operation *original) {
    Tensors results;
    for (auto [value, declared] :
         llvm::zip(replacement->getResults(), original->getResults()))
      results.emplace_back(value, elementOf(declared));
    return results;
  }

  Tensors lowerBranch(const Operator &node) {
    SmallVector<Tensors, 2> yielded;
    Variables::Numbers carried = variables.writtenIn(node.op);
    auto before = llvm::map_to_vector(variables.valuesOf(carried),
                                      std::mem_fn(&Tensor::value));
    for (Region &region : node.op->getRegions()) {
      for (auto [argument, x] :
           llvm::zip(region.getArguments(), llvm::drop_begin(node.tensors)))
        tensors[argument] = x;
      variables.setValues(carried, before);
      yielded.push_back(lowerBody(region.front()));
      yielded.back().append(variables.valuesOf(carried));
    }
    SmallVector<Type> types;
    for (auto [a, b] : llvm::zip(yielded[0], yielded[1])) {
      if (a.rank() != b.rank())
        fail("the branches give ranks ", a.rank(), " and ", b.rank());
      Integers shape = staticShape(a.shape());
      for (auto [size, other] : llvm::zip(shape, staticShape(b.shape())))
        size = size == other ? size : ShapedType::kDynamic;
      types.push_back(RankedTensorType::get(shape, storageType(a.element())));
    }
    auto branch = create<scf::IfOp>(types, onlyElement(node.input(0)).value(),
                                    true, true);
    OpBuilder::InsertionGuard guard(builder());
    for (auto [from, to, values] :
         llvm::zip(node.op->getRegions(), branch->getRegions(), yielded)) {
      moveBody(from.front(), to.front());
      create<scf::YieldOp>(withTypes(values, types));
    }
    variables.setValues(carried, branch.getResults());
    return resultsOf(branch, node.op);
  }

  Tensors lowerLoop(const Operator &node) {
    Block &test = node.op->getRegion(0).front(),
          &step = node.op->getRegion(1).front();
    SmallVector<Type> types;
    for (auto [argument, x] : llvm::zip(step.getArguments(), node.tensors)) {
      auto declared = dyn_cast<RankedTensorType>(argument.getType());
      types.push_back(RankedTensorType::get(
          declared ? Integers(declared.getShape())
                   : Integers(x.rank(), ShapedType::kDynamic),
          storageType(x.element())));
    }
    Variables::Numbers carried = variables.writtenIn(node.op);
    Tensors initial = node.tensors;
    for (const Tensor &x : variables.valuesOf(carried))
      types.push_back(initial.emplace_back(x).value().getType());
    auto loop = create<scf::WhileOp>(types, withTypes(initial, types));
    OpBuilder::InsertionGuard guard(builder());
    for (auto [from, region] : {std::pair(&test, &loop.getBefore()),
                                std::pair(&step, &loop.getAfter())}) {
      Block *to = builder().createBlock(
          region, {}, types, SmallVector<Location>(types.size(), location()));
      for (auto [old, argument] :
           llvm::zip(from->getArguments(), to->getArguments()))
        tensors[old] = Tensor(argument, elementOf(old));
      variables.setValues(carried, to->getArguments());
      Tensors yielded = lowerBody(*from), written = variables.valuesOf(carried);
      moveBody(*from, *to);
      if (from == &step) {
        yielded.append(written);
        create<scf::YieldOp>(withTypes(yielded, types));
        continue;
      }
      create<scf::ConditionOp>(
          onlyElement(yielded.front()).value(),
          join<Value>(to->getArguments().drop_back(carried.size()),
                      llvm::map_range(written, std::mem_fn(&Tensor::value))));
    }
    variables.setValues(carried, loop.getResults());
    return resultsOf(loop, node.op);
  }

  DenseMap<Value, Tensor> tensors;
  DenseMap<Value, Dims> shapes;
  Variables variables;
  SmallVector<Operation *> lowered;
};

} // namespace
} // namespace tosa_lowering

Type withoutQuantisation(Type element) {
  auto quantised = dyn_cast<quant::QuantizedType>(element);
  if (!quantised)
    return element;
  return IntegerType::get(
      element.getContext(), quantised.getStorageTypeIntegralWidth(),
      quantised.isSigned() ? IntegerType::Signless : IntegerType::Unsigned);
}

/// Lowers a copy to learn the sizes. Gives whether a region's arguments
/// changed.
static bool refineShapes(ModuleOp module) {
  IRMapping copies;
  OwningOpRef<ModuleOp> copy = cast<ModuleOp>(module->clone(copies));
  tosa_lowering::Lowering lowering(*copy);
  for (func::FuncOp function : collect<func::FuncOp>(*copy))
    lowering.lower(function);
  for (Operation *op : collect<Operation *>(module))
    for (Value result : op->getResults()) {
      std::optional<Integers> sizes = lowering.sizesOf(copies.lookup(result));
      BuilderScope scope(op);
      if (auto tensor = dyn_cast<TensorType>(result.getType()); sizes && tensor)
        result.setType(tensor.clone(*sizes));
      else if (sizes && !isa<tosa::ConstShapeOp>(op))
        result.replaceAllUsesWith(create<tosa::ConstShapeOp>(
            result.getType(), builder().getIndexTensorAttr(*sizes)));
    }
  lowering.finish(*copy);

  bool hasChanged = false;
  for (Operation *op : collect<Operation *>(module)) {
    if (!isa<tosa::IfOp, tosa::WhileOp>(op))
      continue;
    for (Region &region : op->getRegions())
      for (auto [argument, type] : llvm::zip(
               region.getArguments(),
               op->getOperands().drop_front(isa<tosa::IfOp>(op)).getTypes())) {
        hasChanged |= argument.getType() != type;
        argument.setType(type);
      }
  }
  return hasChanged;
}

void fixTOSAShapes(ModuleOp module) {
  while (refineShapes(module)) {
  }
  // MLIR lets these have a size of -1.
  for (Operation *op : collect<Operation *>(module))
    if (isa<tosa::ReshapeOp, tosa::SliceOp>(op))
      if (auto result = cast<ShapedType>(op->getResult(0).getType());
          result.hasStaticShape()) {
        BuilderScope scope(op);
        OpOperand &sizes = op->getOpOperands().back();
        sizes.set(create<tosa::ConstShapeOp>(
            sizes.get().getType(),
            builder().getIndexTensorAttr(result.getShape())));
      }
  for (tensor::CastOp widening : collect<tensor::CastOp>(module))
    widening.replaceAllUsesWith(widening.getSource());
  for (func::FuncOp function : collect<func::FuncOp>(module))
    function.setType(
        FunctionType::get(module.getContext(), function.getArgumentTypes(),
                          function.front().back().getOperandTypes()));
  eraseDeadOperations(module);
  withDiagnostics(module.getContext(), [&] { return verify(module); });
}

void convertTOSAToLinalg(ModuleOp module) {
  tosa_lowering::Lowering lowering(module);
  for (func::FuncOp function : collect<func::FuncOp>(module))
    lowering.lower(function);
  lowering.finish(module);
}

} // namespace tenon
