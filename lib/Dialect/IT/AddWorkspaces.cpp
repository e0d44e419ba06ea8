#include "Dialect/IT/Passes.h"
#include "Dialect/IT/Tree.h"

using namespace mlir;

namespace tenon::it {
namespace {

/// Collects the terms of the loops from `first` inward in a workspace, which
/// the result then takes. It is a row if one of those loops is the result's.
void collect(ComputeOp statement, Value first, std::optional<Reduction> outer) {
  size_t depth = depthOf(first);
  IndicesOp loops = splitAt(first);
  Access target = targetOf(statement);
  Labels row;
  Labels around = labelsAround(statement);
  for (Value label : llvm::drop_begin(around, depth))
    if (target.uses(label))
      row.push_back(label);

  BuilderScope scope(loops);
  SmallVector<Value> sizes = llvm::map_to_vector(row, sizeOf);
  Value workspace = buildWorkspace(getElementTypeOrSelf(target.tensor),
                                   row.empty() ? Value() : sizes[0]);
  replaceAccess(statement, 0, Access::plain(workspace, row));
  builder().setInsertionPointAfter(loops);
  buildLoops(sizes, [&](Labels fresh) {
    IRMapping renamed;
    renamed.map(row, fresh);
    buildCopy(target.renamed(renamed), Access::plain(workspace, fresh), outer);
  });
}

void addWorkspace(TreeOp tree) {
  ComputeOp statement = resultStatement(tree);
  Access target = targetOf(statement);
  Labels labels = labelsAround(statement);
  auto isKept = [&](Value label) { return target.uses(label); };
  auto *firstReduced = llvm::find_if_not(labels, isKept);
  // The generator keeps a result of rank 0 in a register itself.
  if (!statement.getReduction() || firstReduced == labels.end() ||
      target.subscripts.empty())
    return;
  if (ta::isSparse(target.tensor)) {
    if (std::count_if(firstReduced, labels.end(), isKept) <= 1)
      collect(statement, *firstReduced, {});
    return;
  }
  auto *innerReduced = llvm::find_if(llvm::reverse(labels), isKept).base();
  if (innerReduced != labels.end())
    collect(statement, *innerReduced,
            innerReduced == firstReduced ? std::nullopt
                                         : statement.getReduction());
}

} // namespace

void addWorkspaces(func::FuncOp function) { function.walk(addWorkspace); }

} // namespace tenon::it
