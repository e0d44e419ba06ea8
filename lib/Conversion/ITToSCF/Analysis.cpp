#include "Conversion/ITToSCF/Analysis.h"

#include "IR/Diagnostics.h"
#include "mlir/Dialect/Complex/IR/Complex.h"

using namespace mlir;

namespace tenon::it {

SmallVector<ComputeOp> statementsInside(Operation *op) {
  return collect<ComputeOp>(op);
}

bool declares(Operation *op, Value target) {
  return isWorkspace(target) && op->isAncestor(target.getDefiningOp());
}

TreeAnalysis::TreeAnalysis(TreeOp tree)
    : tree(tree), result(resultStatement(tree)) {
  for (ComputeOp statement : statementsInside(tree)) {
    for (const Access &input : inputsOf(statement))
      if (!llvm::is_contained(accesses, input))
        accesses.push_back(input);
    auto note = [&](Value flag) {
      if (!llvm::is_contained(flags, flag))
        flags.push_back(flag);
      return Presence(true);
    };
    ta::presenceOf(statement.getBody(), Presence::of, note);
    for (Value source : sourcesOf(yieldOf(statement).present, statement))
      if (auto argument = dyn_cast<BlockArgument>(source);
          argument && argument.getParentRegion() == &statement.getBody() &&
          argument.getArgNumber() % 2 == 0)
        noteDeciding(inputsOf(statement)[argument.getArgNumber() / 2]);
  }
  for (WorkspaceOp row : collect<WorkspaceOp>(tree))
    if (ComputeOp writer = writerOf(row);
        row.getSize() && !writer.getReduction() &&
        labelsAround(writer).size() != labelsAround(row).size() + 1)
      failAt(writer.getLoc(),
             "without a reduction, a row is written by one loop");
  if (ta::isSparse(tree.getType()))
    checkResultOrder();
  else
    accesses.push_back(targetOf(result));
}

void TreeAnalysis::noteDeciding(const Access &input) {
  for (const Subscript &subscript : input.subscripts)
    deciding.insert(subscript.index);
  if (!isWorkspace(input.tensor) || !deciding.insert(input.tensor).second)
    return;
  ComputeOp writer = writerOf(input.tensor);
  deciding.insert_range(labelsAround(writer));
  for (const Access &inner : inputsOf(writer))
    noteDeciding(inner);
}

void TreeAnalysis::checkResultOrder() const {
  Access target = targetOf(result);
  Format format = target.format();
  SetVector<Value> wanted;
  for (auto [level, subscript] : llvm::enumerate(target.byLevel()))
    if (isLabel(subscript.index) && int64_t(level) < format.sparseDepth())
      wanted.insert(subscript.index);
  Labels loops = labelsAround(result);
  llvm::erase_if(loops, [&](Value label) {
    return !target.uses(label) && isSelected(label, result);
  });
  bool addsToBlocks = ComputeOp(result).getReduction() == Reduction::Add &&
                      format.sparseDepth() < format.rank;
  if (!format.isAppendable() ||
      !llvm::equal(wanted, ArrayRef(loops).take_front(wanted.size())) ||
      !llvm::all_of(loops, [&](Value label) {
        return addsToBlocks || target.uses(label);
      }))
    failAt(result->getLoc(),
           "the loops do not give the sparse result's entries once "
           "each and in order; run --it-order-loops, "
           "--it-convert-operands and --it-add-workspaces");
}

int TreeAnalysis::numberOf(const Access &access) const {
  return llvm::find(accesses, access) - accesses.begin();
}

SmallVector<int> TreeAnalysis::accessesInside(Operation *op) const {
  SetVector<int> numbers;
  for (ComputeOp statement : statementsInside(op)) {
    for (const Access &input : inputsOf(statement))
      if (!declares(op, input.tensor))
        numbers.insert(numberOf(input));
    if (statement == result && !ta::isSparse(tree->getResult(0)))
      numbers.insert(accesses.size() - 1);
  }
  return SmallVector<int>(numbers.getArrayRef());
}

bool TreeAnalysis::readsValues(const Access &access) const {
  for (ComputeOp statement : statementsInside(tree))
    for (auto [number, input] : llvm::enumerate(inputsOf(statement)))
      if (input == access &&
          !statement.getBody().getArgument(2 * number).use_empty())
        return true;
  return false;
}

bool TreeAnalysis::isPicked(const Access &access) const {
  if (!ta::isSparse(access.tensor) || !access.format().levels[0].hasPositions())
    return false;
  Value label = access.byLevel()[0].index;
  if (depthOf(label) < 1)
    return false;
  Presence presence = presenceOf(loopsOf(label));
  for (auto [number, other] : llvm::enumerate(accesses))
    if (auto row = other.tensor.getDefiningOp<WorkspaceOp>();
        presence.needs(number) &&
        (row ? other.isStructural(label) && !isLookup(row)
             : other.lists(label) && other.byLevel()[0].index != label))
      return true;
  return false;
}

Presence TreeAnalysis::presenceOf(ComputeOp statement, Operation *scope) const {
  SmallVector<Access> inputs = inputsOf(statement);
  return ta::presenceOf(
      statement.getBody(),
      [&](int input) {
        Value tensor = inputs[input].tensor;
        if (declares(scope, tensor))
          return presenceOf(writerOf(tensor), scope);
        return Presence::of(numberOf(inputs[input]));
      },
      [&](Value flag) {
        return Presence::of(accesses.size() +
                            (llvm::find(flags, flag) - flags.begin()));
      });
}

Presence TreeAnalysis::presenceOf(Operation *op) const {
  Presence presence;
  for (ComputeOp statement : statementsInside(op))
    if (!declares(op, statement.getTensors()[0]))
      presence = presence | presenceOf(statement, op);
  return presence;
}

bool TreeAnalysis::isUniform(Value label) const {
  return !deciding.contains(label) &&
         llvm::none_of(
             statementsInside(loopsOf(label)), [&](ComputeOp statement) {
               return sourcesOf(yieldOf(statement).present, statement)
                          .contains(label) ||
                      llvm::any_of(accessesOf(statement),
                                   [&](const Access &access) {
                                     return access.isStructural(label);
                                   });
             });
}

bool TreeAnalysis::isAlikeAlong(ComputeOp statement, Value label) const {
  Element result = yieldOf(statement);
  return !deciding.contains(label) &&
         !sourcesOf(result.present, statement).contains(label) &&
         !sourcesOf(result.value, statement).contains(label) &&
         llvm::all_of(statement.getBody().front().without_terminator(),
                      [](Operation &op) {
                        return !op.getNumOperands() ||
                               op.hasTrait<OpTrait::Vectorizable>() ||
                               isa<complex::ComplexDialect>(op.getDialect());
                      });
}

bool TreeAnalysis::isVectorisable(Value label) const {
  Operation *loops = loopsOf(label);
  auto isContiguous = [&](const Access &access) {
    SmallVector<Subscript, 4> levels = access.byLevel();
    return llvm::all_of(levels, [&](const Subscript &subscript) {
      return subscript.index != label ||
             (&subscript == &levels.back() && subscript.step == 1);
    });
  };
  auto suits = [&](ComputeOp statement) {
    Access target = targetOf(statement);
    std::optional<Reduction> reduction = statement.getReduction();
    bool takesLanes =
        target.uses(label) || (target.subscripts.empty() &&
                               (declares(loops, target.tensor) ||
                                (reduction && reduction != Reduction::Any)));
    return takesLanes && llvm::all_of(accessesOf(statement), isContiguous) &&
           isAlikeAlong(statement, label);
  };
  return isUniform(label) && llvm::all_of(statementsInside(loops), suits);
}

/// The label with which the row is read, if it is read in one way only.
static std::optional<int> soleRead(const TreeAnalysis &analysis, Value row) {
  auto reads = [&](const Access &access) { return access.tensor == row; };
  if (llvm::count_if(analysis.accesses, reads) != 1)
    return std::nullopt;
  return llvm::find_if(analysis.accesses, reads) - analysis.accesses.begin();
}

bool TreeAnalysis::isLookup(WorkspaceOp row) const {
  std::optional<int> read = soleRead(*this, row);
  if (row.getLookup() || !read)
    return true;
  Operation *loops = loopsOf(accesses[*read].subscripts[0].index);
  return loops->isAncestor(row) || !presenceOf(loops).mentions(*read);
}

/// Whether the row drives the loop that reads it, and `matters` holds of no
/// other access there.
static bool isReadAlone(const TreeAnalysis &analysis, WorkspaceOp row,
                        function_ref<bool(const Access &, Value)> matters) {
  int read = *soleRead(analysis, row);
  Value label = analysis.accesses[read].subscripts[0].index;
  return analysis.presenceOf(loopsOf(label)).needs(read) &&
         llvm::none_of(analysis.accessesInside(loopsOf(label)), [&](int other) {
           return other != read && matters(analysis.accesses[other], label);
         });
}

bool TreeAnalysis::needsSorting(WorkspaceOp row, bool appends) const {
  if (isLookup(row))
    return false;
  auto isMerged = [&](const Access &other, Value label) {
    auto workspace = other.tensor.getDefiningOp<WorkspaceOp>();
    return workspace ? other.isStructural(label) && !isLookup(workspace)
                     : other.lists(label);
  };
  Value label = accesses[*soleRead(*this, row)].subscripts[0].index;
  return !isReadAlone(*this, row, isMerged) ||
         (appends && ta::isSparse(tree->getResult(0)) &&
          targetOf(result).uses(label));
}

bool TreeAnalysis::onlyLengthCounts(WorkspaceOp row) const {
  if (isLookup(row) ||
      !isReadAlone(*this, row, std::mem_fn(&Access::isStructural)))
    return false;
  const Subscript &read = accesses[*soleRead(*this, row)].subscripts[0];
  SmallVector<ComputeOp> readers = statementsInside(loopsOf(read.index));
  return read.isPlain() && readers.size() == 1 && readers[0] == result &&
         !sourcesOf(yieldOf(result).present, result).contains(read.index) &&
         !deciding.contains(read.index);
}

bool TreeAnalysis::isDrained(WorkspaceOp row) const {
  if (isa<TreeOp>(row->getParentOp()) || !onlyLengthCounts(row))
    return false;
  Value label = accesses[*soleRead(*this, row)].subscripts[0].index;
  return size_t(depthOf(label)) == labelsAround(row).size() &&
         loopsOf(label)->getBlock() == row->getBlock() &&
         !ComputeOp(result).getReduction();
}

bool TreeAnalysis::takesListedOnly(WorkspaceOp row) const {
  ComputeOp writer = writerOf(row);
  Value label = targetOf(writer).subscripts[0].index;
  return !presenceOf(writer, tree).holds([&](int access) {
    return access >= int(accesses.size()) ||
           !ta::isSparse(accesses[access].tensor) ||
           !accesses[access].lists(label);
  });
}

} // namespace tenon::it
