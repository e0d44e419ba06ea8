#include "Dialect/IT/Passes.h"
#include "Dialect/IT/Tree.h"
#include "IR/Diagnostics.h"

using namespace mlir;

namespace tenon::it {
namespace {

/// Collects the terms of the loops from `first` inward in a workspace, which
/// the result then takes by the statement that this gives. It is a row if one
/// of those loops is the result's, and of blocks if several are.
ComputeOp collectTerms(ComputeOp statement, Value first,
                       std::optional<Reduction> outer) {
  int depth = depthOf(first);
  IndicesOp loops = splitAt(first);
  Access target = targetOf(statement);
  Labels row;
  SmallVector<int64_t> block;
  for (const Format::Level &level : target.format()) {
    Value label = target.subscripts[level.dimension].index;
    if (depthOf(label) < depth || llvm::is_contained(row, label))
      continue;
    if (!row.empty())
      block.push_back(mlir::cast<ShapedType>(target.tensor.getType())
                          .getDimSize(level.dimension));
    row.push_back(label);
  }

  BuilderScope scope(loops);
  SmallVector<Value> sizes = llvm::map_to_vector(row, sizeOf);
  Value workspace = buildWorkspace(getElementTypeOrSelf(target.tensor),
                                   row.empty() ? Value() : sizes[0], block);
  replaceAccess(statement, 0, Access::plain(workspace, row));
  builder().setInsertionPointAfter(loops);
  ComputeOp copy;
  buildLoops(sizes, [&](Labels fresh) {
    IRMapping renamed;
    renamed.map(row, fresh);
    copy = buildCopy(target.renamed(renamed), Access::plain(workspace, fresh),
                     outer);
  });
  return copy;
}

void addWorkspace(TreeOp tree) {
  ComputeOp statement = resultStatement(tree);
  Access target = targetOf(statement);
  Labels labels = labelsAround(statement);
  std::optional<Reduction> reduction = statement.getReduction();
  auto isKept = [&](Value label) { return target.uses(label); };
  auto *firstReduced = llvm::find_if_not(labels, isKept);
  // The generator keeps a result of rank 0 in a register itself.
  if (!reduction || firstReduced == labels.end() || target.subscripts.empty())
    return;
  auto scattered = std::count_if(firstReduced, labels.end(), isKept);
  auto rows = std::count_if(firstReduced, labels.end(), [&](Value label) {
    return target.isStructural(label);
  });
  bool isSparse = ta::isSparse(target.tensor);
  // Gathered rows have one term for each entry, and are already in order.
  if (isSparse && target.format().sparseDepth() == target.format().rank &&
      llvm::all_of(labels, [&](Value label) {
        return isKept(label) || isSelected(label, statement);
      }))
    return statement.setReduction(std::nullopt);
  bool addsToBlocks =
      scattered > rows && reduction == Reduction::Add && target.isPermutation();
  if (isSparse && !addsToBlocks) {
    if (scattered <= 1)
      collectTerms(statement, *firstReduced, {});
    return;
  }
  // The sums inside the last of the result's loops stay in registers.
  auto *innerReduced = llvm::find_if(llvm::reverse(labels), isKept).base();
  if (innerReduced != labels.end())
    statement =
        collectTerms(statement, *innerReduced,
                     scattered || updateOf(tree) ? reduction : std::nullopt);
  if (rows == 1)
    collectTerms(statement,
                 labelsAround(statement)[firstReduced - labels.begin()], {});
}

/// In a sum over two loops, multiplies by the dense factors that the inner loop
/// leaves the same only once it has ended.
void takeOutFactors(ComputeOp statement) {
  Access target = targetOf(statement);
  Labels labels = labelsAround(statement);
  if (statement.getReduction() != Reduction::Add ||
      !isWorkspace(target.tensor) || !target.subscripts.empty() ||
      labels.size() < labelsAround(target.tensor.getDefiningOp()).size() + 2)
    return;
  auto findFactors = [&] {
    SmallVector<Access> found;
    for (auto [number, input] : llvm::enumerate(inputsOf(statement)))
      if (!ta::isSparse(input.tensor) && !isWorkspace(input.tensor) &&
          !input.uses(labelsAround(statement).back()) &&
          isLinearIn(statement, number))
        found.push_back(input);
    return found;
  };
  if (findFactors().empty())
    return;

  IndicesOp inner = splitAt(labels.back());
  SmallVector<Access> inputs = inputsOf(statement), factors = findFactors();
  BuilderScope scope(inner);
  Access sum{buildWorkspace(getElementTypeOrSelf(target.tensor))};
  builder().setInsertionPoint(statement);
  buildStatement(sum, inputs, Reduction::Add, [&](ArrayRef<Element> in) {
    SmallVector<Element> rest(in);
    for (auto [element, input] : llvm::zip(rest, inputs))
      if (llvm::is_contained(factors, input))
        element.value = constant(1, element.value.type());
    return repeatBody(statement, rest);
  });
  statement.erase();
  factors.push_back(sum);
  builder().setInsertionPointAfter(inner);
  buildStatement(target, factors, Reduction::Add, [](ArrayRef<Element> in) {
    Element product = in.back();
    for (const Element &factor : in.drop_back())
      product.value = product.value * factor.value;
    return product;
  });
}

} // namespace

void addWorkspaces(func::FuncOp function) {
  function.walk(addWorkspace);
  llvm::for_each(collect<ComputeOp>(function), takeOutFactors);
}

} // namespace tenon::it
