#include "Dialect/IT/Passes.h"
#include "Dialect/IT/Tree.h"
#include "IR/Diagnostics.h"

using namespace mlir;

namespace tenon::it {
namespace {

/// Whether the statement has terms where no input but `spared` lists the label.
/// A sum that is taken inside that loop has an entry where it has terms.
bool holdsUnlisted(ComputeOp statement, Value label, int spared = -1) {
  SmallVector<Access> inputs = inputsOf(statement);
  return presenceOf(statement).holds([&](int input) {
    Value tensor = inputs[input].tensor;
    if (isWorkspace(tensor) && inputs[input].subscripts.empty() &&
        llvm::is_contained(labelsAround(tensor.getDefiningOp()), label))
      return holdsUnlisted(writerOf(tensor), label);
    return input == spared || !inputs[input].lists(label);
  });
}

/// How many loops a row of the input stays the same inside, if another input
/// can drive the loop along it; otherwise 0.
int loopsSaved(ComputeOp statement, ArrayRef<Access> inputs, int input) {
  const Access &access = inputs[input];
  auto row = access.tensor.getDefiningOp<WorkspaceOp>();
  if (row ? row.getLookup() || access.subscripts.size() != 1
          : !ta::isSparse(access.tensor))
    return 0;
  // A selection's one entry is best left to drive the loop.
  if (Operation *op = access.tensor.getDefiningOp();
      op && op->hasAttr(ta::kSelection))
    return 0;
  SmallVector<Subscript, 4> levels = access.byLevel();
  Subscript last = levels.pop_back_val();
  if (!last.isPlain() || !(row || access.lists(last.index)))
    return 0;
  int parents = row ? labelsAround(row).size() - 1 : -1;
  for (const Subscript &subscript : levels)
    parents = std::max(parents, depthOf(subscript.index));
  bool isNeededToDrive = holdsUnlisted(statement, last.index, input);
  return isNeededToDrive ? 0 : std::max(0, depthOf(last.index) - parents - 1);
}

/// Gives the statement that replaces this one, or null if there is no gain.
ComputeOp addLookup(ComputeOp statement) {
  SmallVector<Access> inputs = inputsOf(statement);
  int best = 0, saved = 0;
  for (int input : llvm::seq<int>(inputs.size()))
    if (int loops = loopsSaved(statement, inputs, input); loops > saved)
      std::tie(best, saved) = std::pair(input, loops);
  if (!saved)
    return {};
  if (auto row = inputs[best].tensor.getDefiningOp<WorkspaceOp>()) {
    row.setLookup(true);
    return statement;
  }

  int depth = depthOf(inputs[best].byLevel().back().index);
  BuilderScope scope(splitAt(labelsAround(statement)[depth - saved]));
  Access access = inputsOf(statement)[best];
  Value column = access.byLevel().back().index;
  WorkspaceOp lookup =
      buildWorkspace(getElementTypeOrSelf(access.tensor), sizeOf(column));
  lookup.setLookup(true);
  buildLoops(sizeOf(column), [&](Labels fresh) {
    IRMapping renamed;
    renamed.map(column, fresh[0]);
    buildCopy(Access::plain(lookup, fresh), access.renamed(renamed));
  });
  return replaceAccess(statement, best + 1, Access::plain(lookup, column));
}

} // namespace

void addLookups(func::FuncOp function) {
  for (ComputeOp statement : collect<ComputeOp>(function))
    while ((statement = addLookup(statement)))
      ;
}

} // namespace tenon::it
