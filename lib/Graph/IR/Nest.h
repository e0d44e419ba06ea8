// What a stage computes: loops, the scalars of one iteration, and where they
// are stored. `Stage` and `FlatStage` differ in how they name an element.

#ifndef TENON_GRAPH_IR_NEST_H
#define TENON_GRAPH_IR_NEST_H

#include "Graph/IR/Buffer.h"

namespace tenon::tuned {

struct Loop {
  Dim extent;
  bool isReduction = false;
  /// Of a reduction loop: it belongs to the InnerSum, and not to the Reduce.
  bool isInner = false;

  bool operator==(const Loop &) const = default;
};

/// What a softmax gives for a row that has no weights, because all its scores
/// are minus infinity or one is not a number.
enum class EmptyRow { NaN, ZeroIfMasked, Zero };

/// All of a node but its indices.
struct NodeBase {
  enum class Kind {
    /// `attribute`.
    Constant,
    /// `outer`, a scalar that is computed before the stage.
    Outer,
    /// The value of `index`.
    Index,
    /// The element at `access`. A gather has operands, which are added to the
    /// indices of `gatheredAxes`.
    Load,
    /// The operation `name` of `arith` or `math`, with `attribute` as its
    /// properties.
    Apply,
    /// Its operand over all reduction loops, combined by the operation `name`.
    /// That operand is the stage's term, and what follows is its epilogue.
    Reduce,
    /// Only in attention, whose term is `softmax(score) * value`. The score is
    /// a function of one sum of `query * key`, over the inner loops.
    InnerSum,
    /// Its operand's softmax along the one loop of the Reduce.
    Softmax
  };
  Kind kind;
  mlir::Type type;
  /// The numbers of earlier nodes.
  llvm::SmallVector<int, 2> operands;
  std::optional<mlir::OperationName> name;
  mlir::Attribute attribute;
  mlir::Value outer;
  llvm::SmallVector<int, 1> gatheredAxes;
  /// Of a Reduce: its rounding error must depend on its own terms alone.
  bool hasLocalError = false;
  /// Of a Reduce: its term is `float(left * right + offset) * scale`. The scale
  /// is the same throughout a block of the depth, and the offset, if there is
  /// one, is 0 but at a block's first step. So a block can be summed as
  /// integers, and scaled once.
  bool sumsBlocks = false;
  /// Of a Reduce: its term is `(left * scale) * right`, where the scale is a
  /// constant that leaves all of `right` near 1.
  bool isBalanced = false;
  /// Of a Softmax.
  EmptyRow emptyRow = EmptyRow::NaN;

  template <typename... Ops> bool is() const {
    return kind == Kind::Apply &&
           ((name->getTypeID() == mlir::TypeID::get<Ops>()) || ...);
  }
  template <typename Op> bool reducesBy() const {
    return kind == Kind::Reduce && name->getTypeID() == mlir::TypeID::get<Op>();
  }
  bool isPlainLoad() const { return kind == Kind::Load && operands.empty(); }
  /// Of a Reduce: its value where there are no terms.
  mlir::TypedAttr identity() const;
  bool operator==(const NodeBase &) const = default;
};

/// A loop nest with at most one reduction. Loops and nodes are known by their
/// numbers. A loop of extent 1 keeps its number, but is in no index.
template <typename AccessType> struct Nest {
  /// A set of loops is one 64-bit mask.
  static constexpr size_t kMaxLoops = 60;

  /// A scalar that is computed in each iteration of the loops it depends on.
  struct Node : NodeBase {
    AccessType access;
    Linear index;
    bool operator==(const Node &) const = default;
  };

  struct Store {
    AccessType access;
    int value;
  };

  /// In no order: the schedule nests them.
  llvm::SmallVector<Loop, 4> loops;
  /// Operands come before their users.
  std::vector<Node> nodes;
  /// All go to one buffer. Only Winograd's transforms have more than one.
  llvm::SmallVector<Store, 1> stores;

  const Dim &extent(int loop) const { return loops[loop].extent; }
  /// The loops of one kind whose extent is not 1.
  llvm::SmallVector<int> activeLoops(bool isReduction) const;
  llvm::SmallVector<int> parallelLoops() const { return activeLoops(false); }
  llvm::SmallVector<int> reductionLoops() const { return activeLoops(true); }
  /// The inner loops are in neither of those lists.
  llvm::SmallVector<int> innerLoops() const;
  /// The product of those loops' extents.
  Dim count(llvm::ArrayRef<int> loops) const;
  /// The counters of all loops.
  llvm::SmallVector<Linear> counters() const;

  Buffer *output() const { return stores.front().access.buffer; }
  /// The access that stands for all stores where their steps are asked for.
  /// Several stores differ only in their offsets.
  const AccessType &result() const { return stores.front().access; }
  /// The Reduce node, or -1.
  int reduction() const { return firstOf(NodeBase::Kind::Reduce); }
  int firstOf(NodeBase::Kind kind) const;
  bool isAttention() const { return firstOf(NodeBase::Kind::Softmax) >= 0; }
  /// The multiplication in a reduction of products, or -1.
  int multiplication() const;
  /// Its operand 0 or 1.
  int factor(int side) const { return nodes[multiplication()].operands[side]; }
  /// The load that a factor only widens or balances, perhaps with its sign bit
  /// flipped; otherwise -1.
  int widenedLoad(int side) const;
  /// That load, or the main one of a factor that is decoded from constants.
  int factorLoad(int side) const;
  /// Whether the term multiplies two loads as they are.
  bool hasPlainFactors() const;
  /// Where the reduction `sumsBlocks`, a bit for each loop that counts blocks.
  uint64_t blockLoops() const;
  /// There, the choice between a block's offset and 0; or -1.
  int blockOffset() const;
  /// For each node, whether it reads nothing but constants.
  std::vector<bool> constants() const;
  /// For each node, a bit for each loop that it depends on.
  std::vector<uint64_t> dependences() const;
  /// For each node, whether `root` needs it. -1 needs none.
  std::vector<bool> needs(int root) const;
  /// Whether it only moves elements, or writes a constant or an index.
  bool isView() const { return nodes.size() == 1 && stores.size() == 1; }
  /// Whether it loads nothing, or only the one value for a pad's border.
  bool isFill() const;

  /// Gives the loop's counter.
  Linear addLoop(const Dim &extent, bool isReduction = false);
  // These give the node's number, which is that of an equal one if there is
  // any.
  int add(Node node);
  int load(const AccessType &access);
  int constant(mlir::TypedAttr value);
  /// The result has the type of the last operand.
  int apply(mlir::OperationName name, llvm::ArrayRef<int> operands);
  template <typename Op> int apply(llvm::ArrayRef<int> operands) {
    return apply(nameOf<Op>(operands.back()), operands);
  }
  template <typename Op> int reduce(int term) {
    return add(
        {{NodeBase::Kind::Reduce, nodes[term].type, {term}, nameOf<Op>(term)}});
  }

  /// Adds node `root` of another nest, whose loops become `loops`. `known` maps
  /// its nodes that are already here, or are to be replaced, to ours.
  int copy(const Nest &from, int root, llvm::ArrayRef<Linear> loops,
           llvm::SmallDenseMap<int, int> &known);
  /// Drops nodes that no store needs, and merges those that have become equal.
  /// Nodes get new numbers.
  void prune();
  /// Makes the users of node `old` use `replacement`, which may come later, and
  /// prunes.
  void replace(int old, int replacement) { replace({{old, replacement}}); }
  /// The same for several at once. The replacements themselves are not changed.
  void replace(llvm::ArrayRef<std::pair<int, int>> replacements);

  /// Those of the loads, then those of the stores.
  void forEachAccess(llvm::function_ref<void(AccessType &)> visit);
  /// Those of the accesses and of the Index nodes.
  void forEachIndex(llvm::function_ref<void(Linear &)> visit);
  void substitute(int loop, const Linear &replacement);
  /// Makes `loop` two. It keeps the outer part; gives the new inner loop.
  int split(int loop, const Dim &outer, const Dim &inner);
  /// Makes one loop of each two of `chosen` that run as one in every index. The
  /// inner takes both extents, and the outer is left with 1. It keeps off the
  /// loops in the mask `fixed`.
  void mergeLoops(llvm::ArrayRef<int> chosen, uint64_t fixed = 0);
  /// Lets `loop` run for only `length` steps, from `start`.
  void narrow(int loop, const Dim &start, const Dim &length);

private:
  template <typename Op> mlir::OperationName nameOf(int neighbour) const {
    return {Op::getOperationName(), nodes[neighbour].type.getContext()};
  }
};

extern template struct Nest<Access>;
extern template struct Nest<FlatAccess>;

} // namespace tenon::tuned

#endif // TENON_GRAPH_IR_NEST_H
