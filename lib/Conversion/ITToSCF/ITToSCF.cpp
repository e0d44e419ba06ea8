#include "Conversion/ITToSCF/ITToSCF.h"

#include "Conversion/ITToSCF/Expanded.h"
#include "Dialect/IT/Tree.h"
#include "Dialect/TA/Computation.h"
#include "Dialect/TA/Parts.h"
#include "IR/Blocks.h"
#include "IR/Diagnostics.h"
#include "IR/RT/RTOps.h"
#include "IR/Signature.h"
#include "Support/Sparse.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tenon::it {
namespace {

/// Across a call or a loop, a sparse tensor is its header and its arrays. The
/// header holds the sizes, then whether the arrays are known to be canonical.
SmallVector<Type> flatTypes(TypeRange types) {
  SmallVector<Type> flat;
  for (Type type : types) {
    if (!ta::isSparse(type)) {
      flat.push_back(type);
      continue;
    }
    auto tensor = mlir::cast<RankedTensorType>(type);
    flat.push_back(RankedTensorType::get(
        {tensor.getRank() + 1}, IntegerType::get(type.getContext(), 64)));
    flat.append(arrayTypesOf(tensor));
  }
  return flat;
}

/// The attributes that tell a library's table about a sparse value's arrays.
void describeArrays(Type type, DictionaryAttr given,
                    SmallVector<DictionaryAttr> &all) {
  NamedAttrList first(given);
  if (!ta::isSparse(type))
    return all.push_back(first.getDictionary(type.getContext()));
  Builder b(type.getContext());
  auto tensor = mlir::cast<RankedTensorType>(type);
  Format format = ta::formatOf(type);
  if (Attribute dims = first.erase(attribute::kDims))
    first.set(attribute::kShapeDims, dims);
  first.set(attribute::kKind, b.getStringAttr("sparse"));
  first.set(attribute::kFormat, b.getStringAttr(formatName(format)));
  first.set(attribute::kArrays, b.getI64IntegerAttr(format.arrayCount()));
  first.set(attribute::kShape,
            TypeAttr::get(RankedTensorType::get(tensor.getShape(),
                                                tensor.getElementType())));
  first.set(attribute::kPart, b.getStringAttr("shape"));
  all.push_back(first.getDictionary(b.getContext()));
  auto add = [&](const Twine &part) {
    all.push_back(b.getDictionaryAttr(
        b.getNamedAttr(attribute::kPart, b.getStringAttr(part))));
  };
  for (auto [number, level] : llvm::enumerate(format)) {
    if (level.hasPositions())
      add("positions" + Twine(number));
    if (level.hasCoordinates())
      add("coordinates" + Twine(number));
  }
  add("values");
  if (isComplex(type)) {
    NamedAttrList values(all.back());
    values.set(attribute::kElement, TypeAttr::get(tensor.getElementType()));
    all.back() = values.getDictionary(b.getContext());
  }
}

class Expander {
public:
  Expander(int64_t vectorBytes, TreeLowering special)
      : vectorBytes(vectorBytes), special(special) {}

  void run(func::FuncOp function) {
    expandSignature(function);
    expandRegions(function);
    for (Operation *op : llvm::reverse(replaced)) {
      op->dropAllUses();
      op->erase();
    }
    function.walk([](Block *block) {
      block->eraseArguments(
          [](BlockArgument argument) { return ta::isSparse(argument); });
    });
    function->removeAttr(ta::kChecked);
    eraseDeadOperations(function);
    ta::splitIntoParts(function);
  }

private:
  static void expandSignature(func::FuncOp function) {
    SmallVector<DictionaryAttr> arguments, results;
    for (auto [index, type] : llvm::enumerate(function.getArgumentTypes()))
      describeArrays(type, function.getArgAttrDict(index), arguments);
    for (auto [index, type] : llvm::enumerate(function.getResultTypes()))
      describeArrays(type, function.getResultAttrDict(index), results);
    function.setType(FunctionType::get(function.getContext(),
                                       flatTypes(function.getArgumentTypes()),
                                       flatTypes(function.getResultTypes())));
    function.setAllArgAttrs(arguments);
    function.setAllResultAttrs(results);
  }

  Expanded expand(Value tensor) {
    if (ta::isSparse(tensor))
      return expanded.at(tensor);
    return {mlir::cast<RankedTensorType>(tensor.getType()),
            ta::extentsOf(tensor),
            {ta::toParts(tensor)}};
  }

  Expanded lower(TreeOp tree) {
    auto arraysOf = [&](Value tensor) { return expand(tensor); };
    std::optional<Expanded> result =
        special ? special(tree, arraysOf) : std::nullopt;
    return result ? *result : lowerTree(tree, arraysOf, vectorBytes);
  }

  SmallVector<Value> flatten(ValueRange values) {
    SmallVector<Value> flat;
    for (Value value : values) {
      if (!ta::isSparse(value)) {
        flat.push_back(value);
        continue;
      }
      const Expanded &tensor = expanded.at(value);
      Type word = builder().getI64Type();
      SmallVector<Value> header;
      for (Value size : tensor.sizes)
        header.push_back(cast(size, word));
      header.push_back(constant(1, word));
      flat.push_back(create<tensor::FromElementsOp>(header));
      flat.append(tensor.arrays);
    }
    return flat;
  }

  /// Gives `value` the first of `flat`, or as many as a sparse one has.
  ValueRange bind(Value value, ValueRange flat) {
    if (!ta::isSparse(value)) {
      value.replaceAllUsesWith(flat[0]);
      return flat.drop_front();
    }
    Expanded tensor{mlir::cast<RankedTensorType>(value.getType())};
    for (auto [axis, size] : llvm::enumerate(tensor.type.getShape()))
      tensor.sizes.push_back(
          ShapedType::isStatic(size)
              ? indexConstant(size)
              : toIndex(create<tensor::ExtractOp>(flat[0],
                                                  indexConstant(axis).value())
                            .getResult()));
    tensor.arrays = flat.slice(1, arrayTypesOf(tensor.type).size());
    expanded[value] = tensor;
    return flat.drop_front(1 + tensor.arrays.size());
  }

  void define(Operation *op, const Expanded &result) {
    if (ta::isSparse(op->getResult(0)))
      expanded[op->getResult(0)] = result;
    else
      op->getResult(0).replaceAllUsesWith(
          ta::fromParts(result.arrays[0], result.type));
  }

  void expandRegions(Operation *op) {
    for (Region &region : op->getRegions())
      for (Block &block : region) {
        SmallVector<Operation *> operations(llvm::make_pointer_range(block));
        for (BlockArgument argument : llvm::to_vector(block.getArguments())) {
          if (!ta::isSparse(argument))
            continue;
          if (!block.isEntryBlock() ||
              !isa<func::FuncOp, scf::ForOp, scf::WhileOp>(op))
            failAt(op->getLoc(),
                   "a sparse tensor cannot be an argument of this block");
          BuilderScope scope(operations.front());
          SmallVector<Value> flat;
          for (Type type : flatTypes(argument.getType()))
            flat.push_back(block.insertArgument(argument.getArgNumber(), type,
                                                argument.getLoc()));
          bind(argument, flat);
        }
        for (Operation *inner : operations)
          expandOperation(inner);
      }
  }

  void expandOperation(Operation *op) {
    auto sparse = [](Type type) { return ta::isSparse(type); };
    if (!isa_and_nonnull<ITDialect, ta::TADialect>(op->getDialect()) &&
        llvm::none_of(op->getOperandTypes(), sparse) &&
        llvm::none_of(op->getResultTypes(), sparse))
      return expandRegions(op);
    BuilderScope scope(op);
    replaced.push_back(op);
    TypeSwitch<Operation *>(op)
        .Case([&](TreeOp tree) {
          if (!updateOf(tree))
            define(op, lower(tree));
        })
        .Case([&](UpdateOp update) {
          define(op, lower(update.getTree().getDefiningOp<TreeOp>()));
        })
        .Case([&](BlocksOp view) {
          define(op, {view.getType(), view.getSizes(),
                      expand(view.getInput()).arrays});
        })
        .Case([&](ConvertOp conversion) {
          define(op, emitConversion(expand(conversion.getInput()),
                                    conversion.getType(),
                                    conversion.getPermutation()));
        })
        .Case([&](AssembleOp assembly) {
          Expanded result{assembly.getType(), assembly.getSizes()};
          for (auto [array, type] :
               llvm::zip(assembly.getArrays(), arrayTypesOf(result.type)))
            result.arrays.push_back(
                createOrFold<tensor::CastOp>(type, ta::toParts(array)));
          define(op, result);
        })
        .Case([&](ta::PrintOp print) { emitPrint(expand(print.getTensor())); })
        .Case([&](ta::TimeOp time) {
          time.replaceAllUsesWith(
              callRuntime("tenon_seconds", {}, time.getType()));
        })
        .Case([&](ta::PrintElapsedOp print) {
          callRuntime("tenon_print_elapsed", print.getSeconds(), {});
        })
        .Case([&](tensor::DimOp dim) {
          SmallVector<Value> sizes = expand(dim.getSource()).sizes;
          Scalar size = sizes[0];
          for (auto [axis, other] : llvm::enumerate(sizes))
            size = select(Scalar(dim.getIndex()) == axis, other, size);
          dim.replaceAllUsesWith(size.value());
        })
        .Case([&](tensor::CastOp conversion) {
          if (!ta::isSparse(conversion.getType()) ||
              conversion.getSource().getType() !=
                  ta::withFormat(conversion.getSource().getType(),
                                 ta::formatOf(conversion.getType()),
                                 ta::indexWidthOf(conversion.getType())))
            failAt(op->getLoc(), "a cast cannot change a format; use ta.copy");
          Expanded result = expand(conversion.getSource());
          result.type = mlir::cast<RankedTensorType>(conversion.getType());
          define(op, result);
        })
        .Case<scf::YieldOp, scf::ConditionOp, func::ReturnOp>([&](auto) {
          op->setOperands(flatten(op->getOperands()));
          replaced.pop_back();
        })
        .Case<scf::ForOp, scf::WhileOp, scf::IfOp, func::CallOp>(
            [&](auto) { rebuild(op); })
        .Case([&](arith::ConstantOp) {
          failAt(op->getLoc(), "a sparse tensor cannot be a constant, as --fix "
                               "makes it; leave it an input");
        })
        .Default([&](Operation *) {
          failAt(op->getLoc(), op->getName().getStringRef().str(),
                 op->getName().getDialectNamespace() == "ta"
                     ? " must first go through --convert-ta-to-it and "
                       "--convert-ta-to-linalg"
                     : " cannot take or give a sparse tensor");
        });
  }

  static Value callRuntime(StringRef name, ValueRange arguments,
                           TypeRange results) {
    auto compute = create<rt::ComputeOp>(ValueRange(), ValueRange(), results);
    InBlock inside(compute.getBody());
    create<rt::YieldOp>(
        create<rt::CallOp>(results, name, arguments).getResults());
    return results.empty() ? Value() : compute.getResult(0);
  }

  void rebuild(Operation *op) {
    Operation *flat = builder().insert(Operation::create(
        op->getLoc(), op->getName(), flatTypes(op->getResultTypes()),
        flatten(op->getOperands()), op->getRawDictionaryAttrs(),
        op->getPropertiesStorage(), {}, op->getNumRegions()));
    for (auto [to, from] : llvm::zip(flat->getRegions(), op->getRegions()))
      to.takeBody(from);
    expandRegions(flat);
    ValueRange rest = flat->getResults();
    for (Value result : op->getResults())
      rest = bind(result, rest);
  }

  int64_t vectorBytes;
  TreeLowering special;
  DenseMap<Value, Expanded> expanded;
  SmallVector<Operation *> replaced;
};

} // namespace

void convertToSCF(func::FuncOp function, int64_t vectorBytes,
                  TreeLowering special) {
  eraseDeadOperations(function);
  Expander(vectorBytes, special).run(function);
}

} // namespace tenon::it
