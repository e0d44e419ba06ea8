#include "Conversion/TAToIT/TAToIT.h"

#include "Conversion/TAToLinalg/ComplexProduct.h"
#include "Dialect/IT/Tree.h"
#include "Dialect/TA/Estimates.h"
#include "Dialect/TA/Passes.h"
#include "Dialect/TA/Window.h"
#include "IR/Blocks.h"
#include "IR/Diagnostics.h"

using namespace mlir;

namespace tenon::ta {
namespace {

using it::Access;

it::TreeOp lowerComputation(const Computation &computation) {
  auto type = mlir::cast<RankedTensorType>(computation.result.tensor.getType());
  SmallVector<Value> shape;
  for (unsigned label : computation.result.labels)
    shape.push_back(computation.sizes[label]);
  return it::buildTree(
      type, shape, computation.reduction.value_or(Reduction::Add),
      [&](Value out) {
        it::buildLoops(computation.sizes, [&](it::Labels labels) {
          auto access = [&](Value tensor, const Labels &used) {
            return Access::plain(tensor,
                                 llvm::map_to_vector(used, [&](unsigned l) {
                                   return labels[l];
                                 }));
          };
          SmallVector<Access> inputs;
          for (const Operand &input : computation.inputs)
            inputs.push_back(access(input.tensor, input.labels));
          it::buildStatement(access(out, computation.result.labels), inputs,
                             computation.reduction, [&](ArrayRef<Element> in) {
                               Element term = computation.body(
                                   in, llvm::to_vector_of<Scalar>(labels));
                               if (computation.alpha)
                                 term.value = term.value * computation.alpha;
                               return term;
                             });
        });
      });
}

Access through(const Window &window, Value tensor, ValueRange labels) {
  Access access{tensor};
  for (const Window::Axis &axis : window.axes)
    access.subscripts.push_back(
        {axis.label < 0 ? axis.position : labels[axis.label], axis.step,
         axis.begin});
  return access;
}

it::TreeOp lowerSlice(SliceOp op) {
  // Here a label that comes twice is two ranges, not a diagonal.
  Window window(op.getSubscripts());
  SmallVector<Value> lengths;
  for (Window::Axis &axis : window.axes)
    if (axis.label >= 0) {
      axis.label = lengths.size();
      lengths.push_back(axis.length);
    }
  return it::buildTree(op.getType(), lengths, Reduction::Add, [&](Value out) {
    it::buildLoops(lengths, [&](it::Labels labels) {
      it::buildCopy(Access::plain(out, labels),
                    through(window, op.getTensor(), labels));
    });
  });
}

/// Moves the new entries to their places, then merges them with the old ones
/// that lie outside the window.
it::TreeOp lowerSet(SetOp op) {
  Window window(op.getSubscripts());
  SmallVector<Value> sizes = extentsOf(op.getTensor());
  Format exact = formatOf(op.getType());
  exact.blockRows = exact.blockColumns = 1;
  for (int64_t level = 0; level < exact.rank; ++level)
    exact.levels[level].kind = LevelKind::Compressed;
  unsigned width = std::max(indexWidthOf(op.getType()),
                            indexWidthOf(op.getValue().getType()));
  Value first;
  if (window.lengths.empty() && op.getValue().getType().getRank())
    first = indexConstant(0);
  Value placed = it::buildTree(
      withFormat(op.getType(), exact, width), sizes, Reduction::Add,
      [&](Value out) {
        it::buildLoops(window.lengths, [&](it::Labels labels) {
          it::buildCopy(
              through(window, out, labels),
              Access::plain(op.getValue(), first ? it::Labels{first} : labels));
        });
      });
  return it::buildTree(op.getType(), sizes, Reduction::Add, [&](Value out) {
    it::buildLoops(sizes, [&](it::Labels labels) {
      it::buildStatement(
          Access::plain(out, labels),
          {Access::plain(placed, labels),
           Access::plain(op.getTensor(), labels)},
          {}, [&](ArrayRef<Element> in) -> Element {
            Scalar inside =
                window.locate(llvm::to_vector_of<Scalar>(labels)).first;
            return {select(in[0].present, in[0].value, in[1].value),
                    in[0].present || (in[1].present && !inside)};
          });
    });
  });
}

/// Linalg's kernels know only real numbers.
bool needsComplexLoops(Operation *op) {
  auto makesComplex = [](Operation *inner) {
    return llvm::any_of(inner->getResultTypes(),
                        [](Type type) { return isComplex(type); });
  };
  return isComputation(op) && !isLargeComplexProduct(op) &&
         (describe(op).touchesComplex() || containsAny(op, makesComplex));
}

/// The dimensions of a dense result over which a sparse tensor picks from it,
/// and how many picks it makes.
struct Sample {
  SmallVector<unsigned> axes;
  double entries = 0;
};

/// The operations that are still to be converted, the last first.
struct Pending {
  SmallVector<Operation *> operations;
  DenseMap<Operation *, Sample> samples;
};

/// Notes the dense inputs of a new tree that are worth computing entry by
/// entry. One that has other readers is copied for this one.
void findSampled(it::TreeOp tree, const Sample &own, Pending &pending) {
  it::ComputeOp statement = it::resultStatement(tree);
  SmallVector<Access> inputs = it::inputsOf(statement);
  it::Labels labels = it::labelsAround(statement);
  auto numbered = [&](const Access &access) {
    return llvm::map_to_vector(access.subscripts,
                               [&](const it::Subscript &subscript) {
                                 return it::depthOf(subscript.index);
                               });
  };
  auto setOfAccess = [&](const Access &access) {
    LabelSet set = 0;
    for (int label : numbered(access))
      set |= label < 0 ? 0 : setOf(label);
    return set;
  };

  SmallVector<std::pair<LabelSet, double>> patterns{{0, own.entries}};
  for (unsigned axis : own.axes)
    patterns[0].first |= setOf(numbered(it::targetOf(statement))[axis]);
  planner::Sizes sizes = typicalSizes(
      llvm::map_to_vector(labels, it::sizeOf), [&](unsigned label) {
        return (patterns[0].first >> label & 1) ||
               llvm::any_of(inputs, [&](const Access &in) {
                 return in.isStructural(labels[label]);
               });
      });
  it::Presence presence = it::presenceOf(statement);
  for (auto [index, input] : llvm::enumerate(inputs))
    if (isSparse(input.tensor) && presence.needs(index)) {
      planner::StoredOperand pattern =
          planned(input.tensor, numbered(input), sizes);
      patterns.emplace_back(pattern.structuralLabels(), pattern.entries);
    }

  for (auto [index, input] : llvm::enumerate(inputs)) {
    Operation *producer = input.tensor.getDefiningOp();
    if (isSparse(input.tensor) || !isComputation(producer) ||
        !input.isPermutation() || producer->getBlock() != tree->getBlock() ||
        isTimedApart(producer, tree))
      continue;
    // What other readers need is computed anyway, so a copy must save much.
    double copies = producer->hasOneUse() ? 1 : planner::kSparseFrom;
    Sample sample;
    for (auto [listed, entries] : patterns) {
      LabelSet shared = listed & setOfAccess(input);
      if ((llvm::popcount(shared) < 2 && (shared != listed || copies > 1)) ||
          !planner::isWorthSampling(entries * copies, shared,
                                    describe(producer).reduction.has_value(),
                                    sizes))
        continue;
      sample = {{}, entries};
      for (auto [axis, label] : llvm::enumerate(numbered(input)))
        if (shared >> label & 1)
          sample.axes.push_back(axis);
    }
    if (sample.axes.empty())
      continue;
    if (copies > 1) {
      BuilderScope scope(tree);
      producer = pending.operations.emplace_back(builder().clone(*producer));
      statement->setOperand(index + 1, producer->getResult(0));
    }
    pending.samples[producer] = sample;
  }
}

} // namespace

void convertToIndexTrees(func::FuncOp function) {
  prepareForLowering(function);
  Pending pending;
  function.walk([&](Operation *op) {
    if (isComputation(op) || isa<SliceOp, SetOp>(op))
      pending.operations.push_back(op);
  });
  if (pending.operations.empty())
    return;
  while (!pending.operations.empty()) {
    Operation *op = pending.operations.pop_back_val();
    Sample sample = pending.samples.lookup(op);
    pending.samples.erase(op);
    auto sparse = [](Type type) { return isSparse(type); };
    if (op->use_empty()) {
      op->erase();
      continue;
    }
    BuilderScope scope(op);
    if (sample.axes.empty() && llvm::none_of(op->getOperandTypes(), sparse) &&
        !isSparse(op->getResult(0)) && !needsComplexLoops(op))
      continue;
    it::TreeOp tree = isComputation(op)  ? lowerComputation(describe(op))
                      : isa<SliceOp>(op) ? lowerSlice(mlir::cast<SliceOp>(op))
                                         : lowerSet(mlir::cast<SetOp>(op));
    tree->setDiscardableAttrs(op->getDiscardableAttrDictionary());
    if (!sample.axes.empty())
      tree->setAttr(kSampled, builder().getUnitAttr());
    if (auto elementwise = dyn_cast<ElementwiseOp>(op))
      tree.setMethod(elementwise.getMethod());
    op->replaceAllUsesWith(tree);
    builder().setInsertionPoint(tree);
    op->erase();
    findSampled(tree, sample, pending);
  }
  eraseDeadOperations(function);
}

} // namespace tenon::ta
