// Reads and builds the parts of an index tree.

#ifndef TENON_DIALECT_IT_TREE_H
#define TENON_DIALECT_IT_TREE_H

#include "Dialect/IT/ITOps.h"
#include "Dialect/TA/Element.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/SetVector.h"

namespace tenon::it {

using planner::Presence;
using ta::Element;
using ta::Reduction;
using Labels = llvm::SmallVector<mlir::Value, 4>;

/// The nest that has the label; null for any other index.
IndicesOp loopsOf(mlir::Value index);
bool isLabel(mlir::Value index);
mlir::Value sizeOf(mlir::Value label);
/// The labels of the loops around an operation, outermost first.
Labels labelsAround(mlir::Operation *op);
/// The number of loops around a label's own; -1 for a fixed position.
int depthOf(mlir::Value index);
bool isWorkspace(mlir::Value tensor);

/// What `it.blocks` makes of a BCSR matrix.
mlir::RankedTensorType blocksTypeOf(mlir::RankedTensorType matrix);

struct Subscript {
  /// The offset of a label that is as long as the dimension.
  static constexpr int64_t kWhole = -1;

  mlir::Value index;
  int64_t step = 1, offset = kWhole;

  bool isPlain() const { return offset == kWhole && isLabel(index); }
  Scalar coordinateAt(Scalar at) const {
    return at * step + std::max<int64_t>(offset, 0);
  }
  bool operator==(const Subscript &) const = default;
};

struct Access {
  mlir::Value tensor;
  llvm::SmallVector<Subscript, 4> subscripts;

  static Access plain(mlir::Value tensor, mlir::ValueRange labels);
  bool isPlain() const;
  /// Plain, and with no label twice.
  bool isPermutation() const;
  bool uses(mlir::Value label) const;
  Format format() const { return ta::formatOf(tensor.getType()); }
  /// The subscripts in the order of the levels that store them.
  llvm::SmallVector<Subscript, 4> byLevel() const;
  /// Whether a level that is not dense stores the label.
  bool lists(mlir::Value label) const;
  /// Whether its entries can come and go along the label.
  bool isStructural(mlir::Value label) const;
  /// The same with each index replaced, where `renamed` has it.
  Access renamed(const mlir::IRMapping &renamed) const;
  bool operator==(const Access &) const = default;
};

/// The target, then the inputs.
llvm::SmallVector<Access> accessesOf(ComputeOp statement);
llvm::SmallVector<Access> inputsOf(ComputeOp statement);
Access targetOf(ComputeOp statement);
/// The statement that writes a workspace, or a tree's argument.
ComputeOp writerOf(mlir::Value target);
inline ComputeOp resultStatement(TreeOp tree) {
  return writerOf(tree.getBody()->getArgument(0));
}
/// The `it.update` that the tree is for, or null.
UpdateOp updateOf(TreeOp tree);
/// Whether it is still one statement in at most one nest.
bool isSimple(TreeOp tree);

/// A superset of where the statement has entries, over its inputs' numbers.
Presence presenceOf(ComputeOp statement);
/// Whether the label takes at most one coordinate in each visit of its loop,
/// since a selection lists it.
bool isSelected(mlir::Value label, ComputeOp statement);
/// The body's arguments, and the values from outside, that `value` depends on.
llvm::SetVector<mlir::Value> sourcesOf(mlir::Value value, ComputeOp statement);
Element yieldOf(ComputeOp statement);
/// Follows a value that nothing else uses through its products.
mlir::Value lastMultipleOf(mlir::Value value);
/// Whether the statement's value is the input's times something else.
bool isLinearIn(ComputeOp statement, unsigned input);

/// The simple tree that computes an input for this statement alone, if its
/// entries are the same whether they are stored or not.
TreeOp soleProducer(ComputeOp consumer, const Access &input);

/// `body` takes the argument that stands for the result.
TreeOp buildTree(mlir::RankedTensorType type, mlir::ValueRange sizes,
                 Reduction background,
                 llvm::function_ref<void(mlir::Value)> body);
/// Builds no operation for no sizes.
void buildLoops(mlir::ValueRange sizes, llvm::function_ref<void(Labels)> body);
/// Equal inputs are merged, and those that `body` ignores are dropped.
ComputeOp
buildStatement(const Access &target, llvm::ArrayRef<Access> inputs,
               std::optional<Reduction> reduction,
               llvm::function_ref<Element(llvm::ArrayRef<Element>)> body);
/// The body of `statement`, with labels renamed, on other elements.
Element repeatBody(ComputeOp statement, llvm::ArrayRef<Element> inputs,
                   const mlir::IRMapping &renamed = {});
/// Builds `target = input`, or its reduction.
ComputeOp buildCopy(const Access &target, const Access &input,
                    std::optional<Reduction> reduction = {});
/// A scalar, or with a `size` a row whose entries each have the shape `block`.
WorkspaceOp buildWorkspace(mlir::Type element, mlir::Value size = {},
                           llvm::ArrayRef<int64_t> block = {});
/// Replaces the statement by one with another access; 0 is the target.
ComputeOp replaceAccess(ComputeOp statement, unsigned number,
                        const Access &access);
/// Splits a nest so that the label's loop starts one, which it returns.
IndicesOp splitAt(mlir::Value label);

} // namespace tenon::it

#endif // TENON_DIALECT_IT_TREE_H
