// A dense temporary of mostly zeros gets a sparse twin, and keeps its meaning:
// an entry everywhere. Those who read the twin take a missing entry as a stored
// zero, and skip what such a zero would only make zero. That is right unless it
// meets an infinity, a NaN or a zero divisor, so the call looks for those
// first:
//
//   T = 2 * A               y = if all of x is finite:
//   y = T * x                     T' = 2 * A, sparse; T' * x
//                               else:
//                                 T = 2 * A, dense; T * x
//
// A reader that could tell the two apart in any other way, such as one that
// gives a sparse result its entries, stays with the dense tensor.

#include "Builder/Control.h"
#include "Dialect/TA/Estimates.h"
#include "Dialect/TA/Magnitudes.h"
#include "Dialect/TA/Passes.h"
#include "Dialect/TA/SkippedZeros.h"
#include "IR/Blocks.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tenon::ta {
namespace {

/// A fallback repeats the operations that lead to it, so their depth has a
/// bound, which keeps a long program's code linear.
constexpr int kDeepest = 24;

/// Whether a missing term is the same to the operation as one that is zero.
bool addsOrMaps(Operation *op) {
  if (auto tc = dyn_cast<TcOp>(op))
    return tc.getReduction() == Reduction::Add &&
           tc.getPairing() == Pairing::Mul;
  if (auto sum = dyn_cast<ReduceOp>(op))
    return sum.getReduction() == Reduction::Add;
  return isa<MultOp, CopyOp, TransposeOp, ElementwiseOp>(op);
}

/// Whether nothing can tell if the result stores its zeros.
bool mayDropZeros(Operation *op) {
  return addsOrMaps(op) && (!isSparse(op->getResult(0)) || op->hasAttr(kLoose));
}

/// Whether it is a minimum or maximum in which every element takes part.
bool isFullExtremum(Operation *op) {
  auto extremum = dyn_cast<ReduceOp>(op);
  return extremum && !isSparse(extremum.getType()) && !extremum.getAlpha() &&
         llvm::is_contained({Reduction::Min, Reduction::Max},
                            extremum.getReduction()) &&
         Scalar(extremum.getBody().front().getTerminator()->getOperand(1))
                 .constantInteger() == 1;
}

/// Whether it is a product that only goes on into another.
bool isInnerLink(Operation *op) {
  return isa<MultOp>(op) && op->hasAttr(kIntermediate) && op->hasOneUse() &&
         isa<MultOp>(*op->user_begin());
}

/// Stores a dense result sparse, if that has a level that lists.
bool makeSparse(Operation *op) {
  Computation computation = describe(op);
  const Labels &kept = computation.result.labels;
  Layout layout =
      intermediateLayout(computation.inputs, kept, setOf(kept), false);
  if (layout.format.isDense())
    return false;
  for (auto [level, label] : llvm::enumerate(layout.labels))
    layout.format.levels[level].dimension =
        llvm::find(kept, label) - kept.begin();
  unsigned width = 32;
  for (const Operand &input : computation.inputs)
    width = std::max(width, indexWidthOf(input.tensor.getType()));
  Value result = op->getResult(0);
  result.setType(withFormat(result.getType(), layout.format, width));
  op->setAttr(kIntermediate, builder().getUnitAttr());
  op->setAttr(kLoose, builder().getUnitAttr());
  return true;
}

struct Twin {
  Operation *op;
  /// Whether, in this call, it has the values of the original.
  Scalar isFaithful;
  /// How many twins it is computed through. Beyond the first, some of the zeros
  /// that it leaves out may be negative.
  int depth = 1;
};

class Chooser {
public:
  void visit(Operation *op) {
    BuilderScope scope(op);
    Computation computation = describe(op);
    if (computation.inputs.empty())
      return;
    if (computation.touchesSparse())
      noteEntries(op, expectedDensity(op));
    bool isLink = isInnerLink(op);
    if (std::optional<Twin> twin = readingTwins(op, computation))
      return place(op, *twin, isLink);
    if (!computation.touchesSparse() || !isMostlyZeros(op))
      return;
    Operation *copy = builder().clone(*op);
    if (!makeSparse(copy))
      return;
    LabelSet wide =
        structuralLabels({copy->getResult(0), computation.result.labels});
    leaveUnstored(op, wide, 0, copy);
    keep(op, {copy, flag(true)});
  }

  /// Moves into each guarded branch what is computed for it alone, so that it
  /// can be fused and ordered as a whole.
  void finish(func::FuncOp function) {
    eraseDeadOperations(function);
    function.walk([&](scf::IfOp guard) {
      if (!guards.contains(guard))
        return;
      Block *branch = guard.thenBlock();
      for (Operation *op = &branch->back(); op; op = op->getPrevNode())
        for (Value operand : op->getOperands())
          if (Operation *source = operand.getDefiningOp();
              unstored.contains(operand) &&
              source->getBlock() == guard->getBlock() &&
              !isTimedApart(source, guard) &&
              llvm::all_of(operand.getUsers(), [&](Operation *user) {
                return user->getBlock() == branch;
              }))
            source->moveBefore(firstUserOf(operand));
    });
  }

private:
  static Operation *firstUserOf(Value value) {
    return *llvm::min_element(value.getUsers(), [](Operation *a, Operation *b) {
      return a->isBeforeInBlock(b);
    });
  }

  static bool isMostlyZeros(Operation *op) {
    return !isSparse(op->getResult(0)) && addsOrMaps(op) &&
           expectedDensity(op) * planner::kSparseFrom < 1;
  }

  void keep(Operation *original, const Twin &twin) {
    noteEntries(twin.op, expectedDensity(twin.op));
    twins[original->getResult(0)] = twin;
    unstored.insert(original->getResult(0));
    unstored.insert(twin.op->getResult(0));
  }

  /// The operation again, on the twins of its inputs, if it has any and can
  /// take them.
  std::optional<Twin> readingTwins(Operation *op,
                                   const Computation &computation) {
    Twin twin{nullptr, flag(true)};
    SmallVector<unsigned> replaced;
    IRMapping mapping;
    LabelSet wide = 0;
    for (auto [number, input] : llvm::enumerate(computation.inputs)) {
      auto found = twins.find(input.tensor);
      if (found == twins.end())
        continue;
      replaced.push_back(number);
      mapping.map(input.tensor, found->second.op->getResult(0));
      twin.isFaithful = twin.isFaithful && found->second.isFaithful;
      twin.depth = std::max(twin.depth, found->second.depth + 1);
      wide |= structuralLabels({mapping.lookup(input.tensor), input.labels});
    }
    if (replaced.empty() || (!op->getNumRegions() && !mayDropZeros(op)))
      return std::nullopt;
    leaveUnstored(op, wide, 0);
    twin.op = builder().clone(*op, mapping);
    if (op->getNumRegions())
      return adaptBody(op, twin, replaced, mapping);

    auto requireFinite = [&](Value factor) {
      if (!isa<IntegerType>(getElementTypeOrSelf(op->getResult(0))))
        twin.isFaithful =
            twin.isFaithful && magnitudes.of(factor, op).areFinite();
    };
    for (unsigned number : replaced)
      if (computation.inputs.size() == 2)
        requireFinite(computation.inputs[1 - number].tensor);
    if (computation.alpha)
      requireFinite(computation.alpha);
    return twin;
  }

  std::optional<Twin> adaptBody(Operation *op, Twin twin,
                                ArrayRef<unsigned> replaced,
                                const IRMapping &mapping) {
    DenseMap<Operation *, Operation *> originals;
    for (auto [original, copy] : mapping.getOperationMap())
      originals[copy] = original;
    SkippedZeros skipped =
        readMissingAsZeros(twin.op->getRegion(0).front(), replaced,
                           mayDropZeros(op) || isFullExtremum(op));
    if (skipped.showsSigns && twin.depth > 2)
      return std::nullopt;
    for (auto [use, isDivisor] : skipped.assumptions) {
      Magnitudes met = magnitudes.of(
          originals[use->getOwner()]->getOperand(use->getOperandNumber()), op);
      twin.isFaithful =
          twin.isFaithful && (isDivisor ? met.areDivisors() : met.areFinite());
    }
    if (Value alpha = describe(op).alpha)
      twin.isFaithful = twin.isFaithful && magnitudes.of(alpha, op).areFinite();
    eraseDeadOperations(twin.op);
    if (isFullExtremum(op) && !isFullExtremum(twin.op))
      twin.op = withDroppedZeros(mlir::cast<ReduceOp>(twin.op));
    return twin;
  }

  /// Measuring an input would have it stored. That is too dear for one that is
  /// as large as a twin's original, over the `wide` labels, and would fix the
  /// order of a chain. `twin` may read the inputs too.
  void leaveUnstored(Operation *op, LabelSet wide, int depth,
                     Operation *twin = nullptr) {
    for (const Operand &input : describe(op).inputs) {
      Operation *source = input.tensor.getDefiningOp();
      if (!isComputation(source) || !addsOrMaps(source) ||
          !llvm::hasSingleElement(llvm::make_filter_range(
              source->getUsers(),
              [&](Operation *user) { return user != twin; })) ||
          depth == kDeepest ||
          !(isInnerLink(source) ||
            (!isSparse(input.tensor) &&
             llvm::popcount(setOf(input.labels) & wide) > 1)) ||
          !unstored.insert(input.tensor).second)
        continue;
      LabelSet own = 0;
      for (auto [inner, outer] :
           llvm::zip(describe(source).result.labels, input.labels))
        own |= wide >> outer & 1 ? setOf(inner) : 0;
      leaveUnstored(source, own, depth + 1);
    }
  }

  /// Keeps the twin for later readers, has it replace the operation, or drops
  /// it.
  void place(Operation *op, const Twin &twin, bool isLink) {
    if (twin.isFaithful.constantInteger() == 0)
      return;
    if (twin.depth < kDeepest &&
        ((isMostlyZeros(twin.op) && makeSparse(twin.op)) || isLink))
      return keep(op, twin);
    double density = expectedDensity(twin.op);
    noteEntries(twin.op, density);
    // A dense result as large as the twin's original would save nothing.
    Computation computation = describe(op);
    bool isSmaller = llvm::any_of(computation.inputs, [&](const Operand &in) {
      return twins.contains(in.tensor) &&
             in.labels.size() > computation.result.labels.size();
    });
    if (!isSmaller && !computation.reduction &&
        !(isSparse(op->getResult(0)) && density < 1))
      return;

    Value result = ifElse(
        twin.isFaithful,
        [&] { return Values{builder().clone(*twin.op)->getResult(0)}; },
        [&] {
          IRMapping mapping;
          return Values{repeatFromStored(op, mapping)};
        })[0];
    if (auto guard = result.getDefiningOp<scf::IfOp>()) {
      guards.insert(guard);
      if (Attribute entries = twin.op->getAttr(kEntries))
        guard->setAttr(kEntries, entries);
    }
    op->getResult(0).replaceAllUsesWith(result);
  }

  Value repeatFromStored(Operation *op, IRMapping &mapping) {
    for (Value operand : op->getOperands())
      if (unstored.contains(operand) && !mapping.contains(operand))
        repeatFromStored(operand.getDefiningOp(), mapping);
    return builder().clone(*op, mapping)->getResult(0);
  }

  /// By the result of the original.
  DenseMap<Value, Twin> twins;
  /// The twins, their originals, and the inputs that no check may read.
  DenseSet<Value> unstored;
  MagnitudeFinder magnitudes{unstored};
  DenseSet<Operation *> guards;
};

} // namespace

void chooseFormats(func::FuncOp function) {
  prepareForLowering(function);
  SmallVector<Operation *> computations;
  function.walk([&](Operation *op) {
    if (isComputation(op))
      computations.push_back(op);
  });
  if (computations.empty())
    return;
  Chooser chooser;
  for (Operation *op : computations)
    chooser.visit(op);
  chooser.finish(function);
}

} // namespace tenon::ta
