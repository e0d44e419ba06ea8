#include "Graph/Normalisation.h"

#include "Backend/Signature.h"
#include "Builder/Control.h"
#include "Builder/Dim.h"
#include "Builder/Passes.h"
#include "Dialect/RT/RTOps.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Utils.h"

using namespace mlir;

namespace tenon {
namespace {

void wrapScalars(func::FuncOp function) {
  Block &body = function.front();
  BuilderScope scope(&body.front());
  for (BlockArgument argument : body.getArguments()) {
    Type type = argument.getType();
    if (!type.isIntOrIndexOrFloat())
      continue;
    argument.setType(RankedTensorType::get({}, type));
    auto scalar = create<tensor::ExtractOp>(argument, ValueRange());
    argument.replaceAllUsesExcept(scalar, scalar);
    function.setArgAttr(argument.getArgNumber(), attribute::kScalar,
                        builder().getUnitAttr());
  }
  Operation *exit = body.getTerminator();
  builder().setInsertionPoint(exit);
  for (OpOperand &result : exit->getOpOperands()) {
    Type type = result.get().getType();
    if (!type.isIntOrIndexOrFloat())
      continue;
    result.set(create<tensor::FromElementsOp>(RankedTensorType::get({}, type),
                                              result.get()));
    function.setResultAttr(result.getOperandNumber(), attribute::kScalar,
                           builder().getUnitAttr());
  }
  function.setType(builder().getFunctionType(body.getArgumentTypes(),
                                             exit->getOperandTypes()));
}

ValueRange firstCompared(Value condition) {
  Operation *op = condition.getDefiningOp();
  while (isa_and_nonnull<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op))
    op = op->getOperand(0).getDefiningOp();
  return isa_and_nonnull<arith::CmpIOp>(op) ? ValueRange(op->getOperands())
                                            : ValueRange();
}

void convertAssertion(cf::AssertOp op) {
  BuilderScope scope(op);
  std::string message = op.getMsg().str(), place = describe(op.getLoc());
  // Without its folder, so that a source gives one library wherever it lies.
  if (auto file = op.getLoc()->findInstanceOf<FileLineColRange>();
      file && StringRef(place).starts_with(file.getFilename()))
    place.erase(0, file.getFilename().getValue().rfind('/') + 1);
  if (!place.empty() && !StringRef(message).contains(place))
    message = place + ": " + message;
  bool printsValues =
      op.getMsg().contains("{0}") || op.getMsg().contains("{1}");
  create<rt::CheckOp>(op.getArg(), message,
                      printsValues ? firstCompared(op.getArg()) : ValueRange());
  op.erase();
}

void resolveSize(tensor::DimOp op) {
  BuilderScope scope(op);
  std::optional<int64_t> axis = op.getConstantIndex();
  auto type = dyn_cast<RankedTensorType>(op.getSource().getType());
  if (!axis || !type || *axis < 0 || *axis >= type.getRank())
    return;
  op.replaceAllUsesWith(dimOf(op.getSource(), *axis).scalar().value());
  op.erase();
}

/// A constant of one value need not be stored.
void expandSplat(arith::ConstantOp op) {
  auto splat = dyn_cast<SplatElementsAttr>(op.getValue());
  auto type = dyn_cast<RankedTensorType>(op.getType());
  if (!splat || !type || type.getNumElements() <= 1)
    return;
  BuilderScope scope(op);
  Value value = create<arith::ConstantOp>(splat.getSplatValue<TypedAttr>());
  Value empty = create<tensor::EmptyOp>(type, ValueRange());
  op.replaceAllUsesWith(create<linalg::FillOp>(value, empty).getResult(0));
  op.erase();
}

void checkEqual(const Dim &a, const Dim &b, StringRef what) {
  if (a == b)
    return;
  check(a.scalar() == b.scalar(), what + " are {0} and {1}, but must be equal");
}

void checkOperandSizes(linalg::LinalgOp op) {
  SmallVector<std::optional<Dim>> loops(op.getNumLoops());
  SmallVector<std::pair<AffineExpr, Dim>> windows;
  for (OpOperand &operand : op->getOpOperands())
    for (auto [axis, index] :
         llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults())) {
      Dim size = dimOf(operand.get(), axis);
      auto loop = dyn_cast<AffineDimExpr>(index);
      if (!loop)
        windows.emplace_back(index, size);
      else if (loops[loop.getPosition()])
        checkEqual(*loops[loop.getPosition()], size, "two sizes of one loop");
      else
        loops[loop.getPosition()] = size;
    }
  if (windows.empty() || !op.hasDynamicShape())
    return;
  SmallVector<Value> first, last;
  Scalar isEmpty = constant(0, builder().getI1Type());
  for (const std::optional<Dim> &size : loops) {
    first.push_back(indexConstant(0));
    last.push_back((*size - 1).scalar());
    isEmpty = isEmpty || size->scalar() == 0;
  }
  for (auto &[index, size] : windows)
    for (ArrayRef<Value> corner : {ArrayRef(first), ArrayRef(last)}) {
      Scalar position =
          affine::expandAffineExpr(builder(), location(), index, corner, {});
      check(position.asUnsigned() < size.scalar() || isEmpty,
            "an operand is read at {0}, but its size is {1}");
    }
}

void checkSlice(OffsetSizeAndStrideOpInterface op, Value whole) {
  for (auto [axis, offset, size, stride] : llvm::enumerate(
           op.getMixedOffsets(), op.getMixedSizes(), op.getMixedStrides())) {
    Dim first = Dim::of(offset), count = Dim::of(size);
    for (const Dim &index : {first, first + (count - 1) * Dim::of(stride)})
      check(index.scalar().asUnsigned() < dimOf(whole, axis).scalar() ||
                count.scalar() == 0,
            "a slice reaches index {0}, but the size is {1}");
  }
}

void checkIndices(Value tensor, ValueRange indices) {
  for (auto [axis, index] : llvm::enumerate(indices))
    check(Scalar(index, true) < dimOf(tensor, axis).scalar(),
          "the index {0} is out of range for the size {1}");
}

} // namespace

void checkAssumptions(ModuleOp module) {
  for (Operation *op : collect<Operation *>(module)) {
    BuilderScope scope(op);
    TypeSwitch<Operation *>(op)
        .Case<linalg::LinalgOp>(checkOperandSizes)
        .Case([](tensor::ExtractOp op) {
          checkIndices(op.getTensor(), op.getIndices());
        })
        .Case([](tensor::InsertOp op) {
          checkIndices(op.getDest(), op.getIndices());
        })
        .Case([](tensor::ExtractSliceOp op) { checkSlice(op, op.getSource()); })
        .Case([](tensor::InsertSliceOp op) { checkSlice(op, op.getDest()); })
        .Case<tensor::CastOp, tensor::ExpandShapeOp, tensor::ReshapeOp>(
            [](Operation *op) {
              Value from = op->getOperand(0), to = op->getResult(0);
              auto type = dyn_cast<RankedTensorType>(to.getType());
              if (!type || !isa<RankedTensorType>(from.getType()))
                return;
              if (isa<tensor::CastOp>(op)) {
                for (auto [axis, size] : llvm::enumerate(type.getShape()))
                  if (ShapedType::isStatic(size))
                    checkEqual(dimOf(from, axis), size, "the sizes of a cast");
                return;
              }
              builder().setInsertionPointAfter(op);
              checkEqual(product(dimsOf(from)), product(dimsOf(to)),
                         "the numbers of elements in a reshape");
            });
  }
}

void normalise(ModuleOp module) {
  for (func::FuncOp function : module.getOps<func::FuncOp>())
    wrapScalars(function);
  llvm::for_each(collect<cf::AssertOp>(module), convertAssertion);
  if (llvm::any_of(collect<Operation *>(module), [](Operation *op) {
        return op->hasTrait<OpTrait::Elementwise>() &&
               llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>);
      }))
    runPasses(module, "convert-elementwise-to-linalg");
  if (llvm::any_of(collect<Operation *>(module),
                   llvm::IsaPred<affine::AffineApplyOp, affine::AffineMinOp,
                                 affine::AffineMaxOp>))
    runPasses(module, "lower-affine");
  llvm::for_each(collect<tensor::DimOp>(module), resolveSize);
  llvm::for_each(collect<arith::ConstantOp>(module), expandSplat);
  runPasses(module, "cse");
}

} // namespace tenon
