// What the generator needs to know of a tree before it walks it.

#ifndef TENON_CONVERSION_ITTOSCF_ANALYSIS_H
#define TENON_CONVERSION_ITTOSCF_ANALYSIS_H

#include "Dialect/IT/Tree.h"

namespace tenon::it {

class TreeAnalysis {
public:
  /// Throws where the tree lacks a workspace or a conversion that it needs.
  explicit TreeAnalysis(TreeOp tree);

  /// The distinct inputs of all statements, and a dense result.
  llvm::SmallVector<Access> accesses;
  /// Flags from outside the tree that decide on entries. A `Presence` numbers
  /// them after the accesses.
  llvm::SmallVector<mlir::Value> flags;
  int numberOf(const Access &access) const;
  llvm::SmallVector<int> accessesInside(mlir::Operation *op) const;

  /// Whether any statement takes its values, and not just its pattern.
  bool readsValues(const Access &access) const;

  /// Whether an inner loop picks coordinates of its first level, which is
  /// compressed, from another's lists. A merge would start over with each.
  bool isPicked(const Access &access) const;

  /// Where running `op` has an effect, over the numbers of the accesses.
  Presence presenceOf(mlir::Operation *op) const;

  /// Whether every coordinate of the label has the same entries under it.
  bool isUniform(mlir::Value label) const;
  /// Whether the statement's body can take a vector of its inputs' values along
  /// the label, and gives all of them an entry or none.
  bool isAlikeAlong(ComputeOp statement, mlir::Value label) const;
  /// Whether its loop can take several coordinates at once.
  bool isVectorisable(mlir::Value label) const;
  /// Whether no loop steps through a row workspace's list.
  bool isLookup(WorkspaceOp row) const;
  /// Whether a row's list must be in order, in a run that `appends` to a
  /// result.
  bool needsSorting(WorkspaceOp row, bool appends) const;
  /// Whether a statement's entries depend on the row's values.
  bool valuesDecideEntries(WorkspaceOp row) const {
    return deciding.contains(row.getResult());
  }
  /// Whether each of the row's entries gives the result one, wherever it is.
  bool onlyLengthCounts(WorkspaceOp row) const;
  /// Whether the one loop that reads the row visits each entry exactly once.
  bool isDrained(WorkspaceOp row) const;
  /// Whether only coordinates that an operand lists get into the row.
  bool takesListedOnly(WorkspaceOp row) const;

  TreeOp tree;
  ComputeOp result;

private:
  void noteDeciding(const Access &input);
  Presence presenceOf(ComputeOp statement, mlir::Operation *scope) const;
  void checkResultOrder() const;

  /// The workspaces with whose values entries come and go, as under a dense
  /// mask, and the labels along which any such values vary.
  llvm::DenseSet<mlir::Value> deciding;
};

llvm::SmallVector<ComputeOp> statementsInside(mlir::Operation *op);
/// Whether `op` holds the workspace's declaration; never for the result.
bool declares(mlir::Operation *op, mlir::Value target);

} // namespace tenon::it

#endif // TENON_CONVERSION_ITTOSCF_ANALYSIS_H
