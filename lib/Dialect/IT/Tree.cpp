#include "Dialect/IT/Tree.h"

#include "Dialect/TA/Passes.h"
#include "IR/Blocks.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"

using namespace mlir;

namespace tenon::it {

IndicesOp loopsOf(Value index) {
  auto argument = dyn_cast<BlockArgument>(index);
  return argument ? dyn_cast<IndicesOp>(argument.getOwner()->getParentOp())
                  : nullptr;
}

bool isLabel(Value index) { return bool(loopsOf(index)); }

Value sizeOf(Value label) {
  return loopsOf(label)
      .getSizes()[mlir::cast<BlockArgument>(label).getArgNumber()];
}

Labels labelsAround(Operation *op) {
  Labels labels;
  while (auto loops = dyn_cast_or_null<IndicesOp>(op = op->getParentOp()))
    labels.insert(labels.begin(), loops.getBody()->args_begin(),
                  loops.getBody()->args_end());
  return labels;
}

int depthOf(Value index) {
  if (!isLabel(index))
    return -1;
  return labelsAround(loopsOf(index)).size() +
         mlir::cast<BlockArgument>(index).getArgNumber();
}

bool isWorkspace(Value tensor) {
  return bool(tensor.getDefiningOp<WorkspaceOp>());
}

RankedTensorType blocksTypeOf(RankedTensorType matrix) {
  Format format = ta::formatOf(matrix), blocks = Format::dense(4);
  blocks.levels[1].kind = LevelKind::Compressed;
  return ta::tensorType({ShapedType::kDynamic, ShapedType::kDynamic,
                         format.blockRows, format.blockColumns},
                        matrix.getElementType(), blocks,
                        ta::indexWidthOf(matrix));
}

Access Access::plain(Value tensor, ValueRange labels) {
  Access access{tensor};
  for (Value label : labels)
    access.subscripts.push_back({label});
  return access;
}

bool Access::isPlain() const {
  return llvm::all_of(subscripts, std::mem_fn(&Subscript::isPlain));
}

bool Access::isPermutation() const {
  return isPlain() && llvm::all_of(subscripts, [&](const Subscript &subscript) {
           return llvm::count(subscripts, subscript) == 1;
         });
}

bool Access::uses(Value label) const {
  return llvm::any_of(subscripts,
                      [&](const Subscript &s) { return s.index == label; });
}

SmallVector<Subscript, 4> Access::byLevel() const {
  SmallVector<Subscript, 4> ordered;
  for (const Format::Level &level : format())
    ordered.push_back(subscripts[level.dimension]);
  return ordered;
}

bool Access::lists(Value label) const {
  return llvm::any_of(format(), [&](const Format::Level &level) {
    return level.hasCoordinates() && subscripts[level.dimension].index == label;
  });
}

bool Access::isStructural(Value label) const {
  if (isWorkspace(tensor))
    return !subscripts.empty() && subscripts[0].index == label;
  Format stored = format();
  return std::any_of(stored.begin(), stored.begin() + stored.sparseDepth(),
                     [&](const Format::Level &level) {
                       return subscripts[level.dimension].index == label;
                     });
}

Access Access::renamed(const IRMapping &renamed) const {
  Access access = *this;
  for (Subscript &subscript : access.subscripts)
    subscript.index = renamed.lookupOrDefault(subscript.index);
  return access;
}

SmallVector<Access> accessesOf(ComputeOp statement) {
  SmallVector<Access> accesses;
  size_t next = 0;
  for (Value tensor : statement.getTensors()) {
    Access &access = accesses.emplace_back(Access{tensor});
    for (int64_t rank = mlir::cast<ShapedType>(tensor.getType()).getRank();
         rank--; ++next)
      access.subscripts.push_back({statement.getIndices()[next],
                                   statement.getSteps()[next],
                                   statement.getOffsets()[next]});
  }
  return accesses;
}

SmallVector<Access> inputsOf(ComputeOp statement) {
  SmallVector<Access> accesses = accessesOf(statement);
  accesses.erase(accesses.begin());
  return accesses;
}

Access targetOf(ComputeOp statement) { return accessesOf(statement)[0]; }

ComputeOp writerOf(Value target) {
  for (OpOperand &use : target.getUses())
    if (use.getOperandNumber() == 0)
      return mlir::cast<ComputeOp>(use.getOwner());
  return {};
}

UpdateOp updateOf(TreeOp tree) {
  auto update =
      tree->hasOneUse() ? dyn_cast<UpdateOp>(*tree->user_begin()) : nullptr;
  return update && update.getTree() == tree.getResult() ? update : nullptr;
}

bool isSimple(TreeOp tree) {
  Block *block = resultStatement(tree)->getBlock();
  return llvm::hasSingleElement(*tree.getBody()) &&
         llvm::hasSingleElement(*block) &&
         labelsAround(&block->front()).size() ==
             (block == tree.getBody() ? 0 : block->getNumArguments());
}

Element yieldOf(ComputeOp statement) {
  auto yield = mlir::cast<YieldOp>(statement.getBody().front().getTerminator());
  return {yield.getValue(), yield.getPresent()};
}

static bool isAlwaysPresent(const Access &access) {
  return !ta::isSparse(access.tensor) && !isWorkspace(access.tensor);
}

Presence presenceOf(ComputeOp statement) {
  SmallVector<Access> inputs = inputsOf(statement);
  return ta::presenceOf(statement.getBody(), [&](int input) {
    return isAlwaysPresent(inputs[input]) ? Presence(true)
                                          : Presence::of(input);
  });
}

bool isSelected(Value label, ComputeOp statement) {
  auto isOutside = [&](const Subscript &subscript) {
    return depthOf(subscript.index) < depthOf(label);
  };
  for (auto [number, input] : llvm::enumerate(inputsOf(statement)))
    if (Operation *op = input.tensor.getDefiningOp();
        op && op->hasAttr(ta::kSelection) &&
        input.subscripts.back().index == label &&
        llvm::all_of(ArrayRef(input.subscripts).drop_back(), isOutside) &&
        presenceOf(statement).needs(number))
      return true;
  return false;
}

SetVector<Value> sourcesOf(Value value, ComputeOp statement) {
  SetVector<Value> visited, sources;
  visited.insert(value);
  for (size_t next = 0; next < visited.size(); ++next) {
    Operation *op = visited[next].getDefiningOp();
    if (op && op->getParentOp() == statement)
      visited.insert_range(op->getOperands());
    else
      sources.insert(visited[next]);
  }
  return sources;
}

Value lastMultipleOf(Value value) {
  while (value.hasOneUse() &&
         isa<arith::MulFOp, arith::MulIOp, arith::NegFOp, complex::MulOp,
             complex::NegOp>(*value.user_begin()))
    value = value.user_begin()->getResult(0);
  return value;
}

bool isLinearIn(ComputeOp statement, unsigned input) {
  Value value = lastMultipleOf(statement.getBody().getArgument(2 * input));
  return value.hasOneUse() && isa<YieldOp>(*value.user_begin());
}

TreeOp soleProducer(ComputeOp consumer, const Access &input) {
  auto producer = input.tensor.getDefiningOp<TreeOp>();
  auto tree = consumer->getParentOfType<TreeOp>();
  if (!producer || !producer->hasOneUse() ||
      producer->getBlock() != tree->getBlock() || !isSimple(producer) ||
      !targetOf(resultStatement(producer)).isPermutation() ||
      ta::isTimedApart(producer, tree) ||
      producer.getBackground() !=
          resultStatement(producer).getReduction().value_or(Reduction::Add))
    return {};
  Format format = input.format();
  bool keepsEntries = format.isDense() || format.isExact() ||
                      producer->hasAttr(ta::kIntermediate);
  return keepsEntries ? producer : nullptr;
}

TreeOp buildTree(RankedTensorType type, ValueRange sizes, Reduction background,
                 function_ref<void(Value)> body) {
  auto tree = create<TreeOp>(type, sizes, background, ta::MaskMethod::Auto);
  Block &block = tree.getRegion().emplaceBlock();
  InBlock inside(&block);
  body(block.addArgument(type, location()));
  return tree;
}

void buildLoops(ValueRange sizes, function_ref<void(Labels)> body) {
  if (sizes.empty())
    return body({});
  Block &block = create<IndicesOp>(sizes).getRegion().emplaceBlock();
  for (Value size : sizes)
    block.addArgument(size.getType(), location());
  InBlock inside(&block);
  body(Labels(block.getArguments()));
}

ComputeOp buildStatement(const Access &target, ArrayRef<Access> inputs,
                         std::optional<Reduction> reduction,
                         function_ref<Element(ArrayRef<Element>)> body) {
  auto statement = create<ComputeOp>(
      ValueRange(), ValueRange(), ArrayRef<int64_t>(), ArrayRef<int64_t>(),
      reduction ? ta::ReductionAttr::get(builder().getContext(), *reduction)
                : nullptr);
  SmallVector<Element> elements = ta::addElementArguments(
      statement.getBody(),
      llvm::map_to_vector(inputs,
                          [](const Access &input) { return input.tensor; }),
      llvm::map_to_vector(inputs, isAlwaysPresent));
  for (auto [index, input] : llvm::enumerate(inputs))
    elements[index] = elements[llvm::find(inputs, input) - inputs.begin()];
  Block &block = statement.getBody().front();
  {
    InBlock inside(&block);
    Element result = body(elements);
    create<YieldOp>(
        result.value.withType(getElementTypeOrSelf(target.tensor)).value(),
        result.present.value());
  }
  eraseDeadOperations(statement);

  SmallVector<Access> kept{target};
  for (const Access &input : inputs) {
    unsigned first = 2 * (kept.size() - 1);
    if (block.getArgument(first).use_empty() &&
        block.getArgument(first + 1).use_empty())
      block.eraseArguments(first, 2);
    else
      kept.push_back(input);
  }
  SmallVector<int64_t> steps, offsets;
  for (const Access &access : kept) {
    statement.getTensorsMutable().append(access.tensor);
    for (const Subscript &subscript : access.subscripts) {
      statement.getIndicesMutable().append(subscript.index);
      steps.push_back(subscript.step);
      offsets.push_back(subscript.offset);
    }
  }
  statement.setSteps(steps);
  statement.setOffsets(offsets);
  return statement;
}

Element repeatBody(ComputeOp statement, ArrayRef<Element> inputs,
                   const IRMapping &renamed) {
  return ta::inlineBody(statement.getBody(), inputs, [&](Value value) {
    return renamed.lookupOrNull(value);
  });
}

ComputeOp buildCopy(const Access &target, const Access &input,
                    std::optional<Reduction> reduction) {
  return buildStatement(target, input, reduction,
                        [](ArrayRef<Element> in) { return in[0]; });
}

WorkspaceOp buildWorkspace(Type element, Value size, ArrayRef<int64_t> block) {
  SmallVector<int64_t> shape(size ? 1 : 0, ShapedType::kDynamic);
  llvm::append_range(shape, block);
  return create<WorkspaceOp>(RankedTensorType::get(shape, element), size,
                             false);
}

ComputeOp replaceAccess(ComputeOp statement, unsigned number,
                        const Access &access) {
  SmallVector<Access> accesses = accessesOf(statement);
  accesses[number] = access;
  BuilderScope scope(statement);
  ComputeOp replacement = buildStatement(
      accesses[0], ArrayRef(accesses).drop_front(), statement.getReduction(),
      [&](ArrayRef<Element> in) { return repeatBody(statement, in); });
  statement.erase();
  return replacement;
}

IndicesOp splitAt(Value label) {
  IndicesOp outer = loopsOf(label);
  unsigned first = mlir::cast<BlockArgument>(label).getArgNumber();
  unsigned count = outer.getSizes().size() - first;
  if (first == 0)
    return outer;
  Block *block = outer.getBody();
  BuilderScope scope(&block->front());
  buildLoops(outer.getSizes().drop_front(first), [&](Labels labels) {
    Block *inner = builder().getInsertionBlock();
    inner->getOperations().splice(inner->end(), block->getOperations(),
                                  std::next(block->begin()), block->end());
    for (auto [index, moved] : llvm::enumerate(labels))
      block->getArgument(first + index).replaceAllUsesWith(moved);
  });
  block->eraseArguments(first, count);
  outer.getSizesMutable().erase(first, count);
  return mlir::cast<IndicesOp>(block->front());
}

} // namespace tenon::it
