// Where terms become operations: sums, products and assignments.

#include "Frontend/TA/Term.h"

#include "IR/Blocks.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tenon::ta {
namespace {

Labels without(Labels labels, LabelSet dropped) {
  llvm::erase_if(labels, [&](unsigned label) { return dropped >> label & 1; });
  return labels;
}

/// 1 at each entry that the term stores, or at each that counts.
Term ones(Term x, Type type, bool storedOnly) {
  return {.type = type,
          .labels = x.labels,
          .leaves = x.leaves,
          .body =
              [=](ArrayRef<Element> in) {
                Entry entry = x.body(in);
                Scalar present = storedOnly ? entry.isStored : entry.counts;
                return Entry{constant(1, type), present, present};
              },
          .selects = x.selects};
}

Value markIntermediate(Operation *op, bool exact) {
  if (!exact && isSparse(op->getResult(0)))
    op->setAttr(kLoose, builder().getUnitAttr());
  op->setAttr(kIntermediate, builder().getUnitAttr());
  return op->getResult(0);
}

bool hasZeroIdentity(Reduction reduction) {
  return reduction == Reduction::Add || reduction == Reduction::Any;
}

/// Where it has no entry, it counts as the reduction's identity.
Term filledWithIdentity(Term x, Reduction reduction) {
  if (hasZeroIdentity(reduction))
    return x;
  x.fills = true;
  x.body = [inner = x.body, reduction](ArrayRef<Element> in) {
    Entry entry = inner(in);
    return Entry{select(entry.isStored, entry.value,
                        identityOf(reduction, entry.value.type())),
                 flag(true), entry.isStored};
  };
  return x;
}

bool isCertain(Value condition) {
  return !condition || Scalar(condition).constantInteger() == 1;
}

/// Dense tensors have all their entries or, beside a scalar that is no entry or
/// after an empty sum, none. Null where a sparse tensor decides.
Value conditionOf(const Term &x) {
  if (x.isNumber() || x.hasGaps())
    return x.hasTerms;
  SmallVector<Element> zeros;
  for (const Operand &leaf : x.leaves)
    zeros.push_back(
        {constant(0, getElementTypeOrSelf(leaf.tensor)), flag(true)});
  return x.body(zeros).isStored;
}

/// Its value must already be zero where there are no terms, unless it fills.
Term onlyIf(Term x, Value hasTerms) {
  if (isCertain(hasTerms))
    return x;
  x.hasTerms =
      x.hasTerms ? Value(Scalar(x.hasTerms) && Scalar(hasTerms)) : hasTerms;
  x.body = [inner = x.body, hasTerms, fills = x.fills](ArrayRef<Element> in) {
    Entry entry = inner(in);
    if (!fills)
      entry.counts = entry.counts && Scalar(hasTerms);
    entry.isStored = entry.isStored && Scalar(hasTerms);
    return entry;
  };
  return x;
}

/// A scalar's value and whether it has terms take a pass each. Two passes over
/// a product would have it stored, and cut its chain. So a sum over such a term
/// first keeps one label, which this gives, and the passes are over a vector.
LabelSet lastToSum(const Term &x) {
  auto isProduct = [](const Operand &leaf) {
    return isa_and_nonnull<MultOp, TcOp>(leaf.tensor.getDefiningOp()) &&
           leaf.tensor.getDefiningOp()->hasAttr(kIntermediate);
  };
  if (x.fills || x.labels.size() < 2 || llvm::none_of(x.leaves, isProduct))
    return 0;
  for (const Operand &leaf : x.leaves)
    if (isSparse(leaf.tensor))
      return setOf(
          leaf.labels[formatOf(leaf.tensor.getType()).levels[0].dimension]);
  return 0;
}

} // namespace

void TermBuilder::buildBody(Operation *op, const Term &x,
                            bool storedOnly) const {
  Region &region = op->getRegion(0);
  SmallVector<Element> elements = addElementArguments(
      region,
      llvm::map_to_vector(x.leaves,
                          [](const Operand &leaf) { return leaf.tensor; }),
      llvm::map_to_vector(x.leaves, [](const Operand &leaf) {
        return !isSparse(leaf.tensor);
      }));
  SmallVector<Operand> inputs = describe(op).inputs;
  InBlock inside(&region.front());
  for (auto [element, input] : llvm::zip(elements, inputs))
    if (coordinateLeaves.contains(input.tensor))
      element.value = create<IndexOp>(builder().getIndexType(), input.labels[0])
                          .getResult();
  Entry entry = x.body(elements);
  create<YieldOp>(entry.value.value(),
                  (storedOnly ? entry.isStored : entry.counts).value());
  eraseDeadOperations(op);
}

Layout TermBuilder::layoutFor(const Term &x, const Labels &kept,
                              bool exact) const {
  Layout layout = intermediateLayout(x.leaves, kept, affordable, exact);
  if (!exact || !x.selects)
    return layout;
  // Its entries come and go along the labels of dense operands too.
  for (auto [level, label] : llvm::enumerate(layout.labels))
    layout.format.levels[level].kind =
        level == 0 && kept.size() > 1 && (affordable & setOf(label))
            ? LevelKind::Dense
            : LevelKind::Compressed;
  return layout;
}

RankedTensorType TermBuilder::typeFor(const Labels &labels, Type element,
                                      const Format &format) {
  return tensorType(staticShapeOf(llvm::map_to_vector(
                        labels, [&](unsigned label) { return sizes[label]; })),
                    element, format, indexWidth);
}

TermBuilder::Renumbered TermBuilder::renumber(ArrayRef<Operand> inputs,
                                              const Labels &result) const {
  Renumbered op;
  Labels used;
  auto own = [&](Labels labels) {
    for (unsigned &label : labels) {
      if (!llvm::is_contained(used, label)) {
        used.push_back(label);
        op.sizes.push_back(sizes[label]);
      }
      label = llvm::find(used, label) - used.begin();
    }
    return labels;
  };
  Labels kept = own(result);
  SmallVector<Operand> operands;
  for (const Operand &input : inputs) {
    op.inputs.push_back(input.tensor);
    operands.push_back({input.tensor, own(input.labels)});
  }
  op.maps = indexingMaps(operands, kept, used.size());
  return op;
}

Term TermBuilder::asLeaf(Term x, bool exact, bool storedOnly) {
  if (x.isLeaf)
    return x;
  Layout layout = layoutFor(x, x.labels, exact);
  Renumbered parts = renumber(x.leaves, layout.labels);
  auto op = create<ElementwiseOp>(typeFor(layout.labels, x.type, layout.format),
                                  parts.inputs, parts.sizes, parts.maps,
                                  Value(), MaskMethod::Auto);
  buildBody(op, x, storedOnly);
  return onlyIf(Term::ofTensor({markIntermediate(op, exact), layout.labels}),
                exact ? conditionOf(x) : Value());
}

Term TermBuilder::resultOf(Value result, const Labels &kept,
                           Reduction reduction, LabelSet labels, bool exact) {
  Term x =
      kept.empty()
          ? Term::ofScalar(
                create<tensor::ExtractOp>(result, ValueRange()).getResult())
          : Term::ofTensor({result, kept});
  x.isFresh = x.isLeaf;
  if (isSparse(result))
    return filledWithIdentity(x, reduction);
  // Dense tensors have terms unless a dimension is empty.
  Scalar hasTerms = flag(true);
  for (unsigned label : listOf(exact ? labels : 0))
    hasTerms = hasTerms && Scalar(sizes[label]) > 0;
  x.fills = !hasZeroIdentity(reduction) && !isCertain(hasTerms);
  return onlyIf(x, hasTerms);
}

Term TermBuilder::reduce(Reduction reduction, Term x, LabelSet labels,
                         bool exact) {
  Labels kept = without(x.labels, labels);
  // Among dense operands, `any` could not tell a missing term from a low one.
  if (reduction == Reduction::Any && x.selects)
    x = asLeaf(x, true);
  if (LabelSet last = lastToSum(x);
      last && exact && kept.empty() && reduction == Reduction::Add)
    return sum(sum(x, labels & ~last, true), last, true);
  // A scalar cannot say whether it is stored, and a sum of identities is stored
  // in fewer places than it counts in. Then the entries are found on their own.
  if (exact && x.hasGaps() && (kept.empty() || x.fills)) {
    Term pattern = ones(x, partType(x.type), true);
    Term found = reduce(Reduction::Max, pattern, labels, !kept.empty());
    bool fills = x.fills || !hasZeroIdentity(reduction);
    Term result = combine(
        reduce(reduction, x, labels, false), found, [=](Entry a, Entry b) {
          Scalar isStored = kept.empty() ? realPart(b.value) > 0 : b.isStored;
          return Entry{a.orZero(), fills ? a.counts || isStored : isStored,
                       isStored};
        });
    result.fills = fills;
    return result;
  }
  Layout layout = layoutFor(x, kept, exact);
  Renumbered parts = renumber(x.leaves, layout.labels);
  auto op = create<ReduceOp>(typeFor(layout.labels, x.type, layout.format),
                             parts.inputs, parts.sizes, parts.maps, Value(),
                             reduction);
  buildBody(op, x, false);
  Term result = resultOf(markIntermediate(op, exact), layout.labels, reduction,
                         labels, exact);
  Value condition = exact && !x.hasGaps() ? conditionOf(x) : Value();
  result.fills |=
      !isCertain(condition) && (x.fills || !hasZeroIdentity(reduction));
  return onlyIf(result, condition);
}

Term TermBuilder::sum(Term x, LabelSet labels, bool exact) {
  labels &= setOf(x.labels);
  return labels ? reduce(Reduction::Add, x, labels, exact) : x;
}

Term TermBuilder::contractLeaves(
    Term x, Term y, LabelSet labels, bool exact,
    std::optional<std::pair<Reduction, Pairing>> semiring) {
  Type type = commonType(x, y);
  SmallVector<Operand> inputs;
  Labels kept;
  Value alpha;
  SmallVector<Value> conditions;
  for (Term side : {x, y}) {
    // A factor can be taken out of a plain sum, if that rounds no differently.
    side.isLeaf &= !side.scale || (!semiring && side.type == type);
    side = asLeaf(side, exact || semiring, bool(semiring));
    inputs.push_back(side.leaves[0]);
    conditions.push_back(side.hasTerms);
    if (side.scale)
      alpha = alpha ? Value(Scalar(alpha) * side.scale) : side.scale;
    kept.append(without(side.labels, labels | setOf(kept)));
  }
  Layout layout = intermediateLayout(inputs, kept, affordable, exact);
  Renumbered parts = renumber(inputs, layout.labels);
  Type result = typeFor(layout.labels, type, layout.format);
  Operation *op =
      semiring
          ? create<TcOp>(result, parts.inputs, parts.sizes, parts.maps, alpha,
                         semiring->first, semiring->second)
          : create<MultOp>(result, parts.inputs, parts.sizes, parts.maps, alpha)
                .getOperation();
  Term product =
      resultOf(markIntermediate(op, exact), layout.labels,
               semiring ? semiring->first : Reduction::Add, labels, exact);
  return exact ? onlyIf(onlyIf(product, conditions[0]), conditions[1])
               : product;
}

/// Whether the product is one that `ta.tc` can state.
static bool isContraction(const Term &x, const Term &y, LabelSet labels,
                          bool exact) {
  bool isScalar = !((setOf(x.labels) | setOf(y.labels)) & ~labels);
  return !x.labels.empty() && !y.labels.empty() &&
         !(isScalar && exact && (x.hasGaps() || y.hasGaps()));
}

Term TermBuilder::contract(Term x, Term y, LabelSet labels, bool exact) {
  if (!x.fills && !y.fills && isContraction(x, y, labels, exact))
    return contractLeaves(x, y, labels, exact, {});
  Term product = multiply(x, y);
  if (LabelSet last = lastToSum(product);
      last && !x.fills && !y.fills && isContraction(x, y, labels, false))
    return sum(contractLeaves(x, y, labels & ~last, true, {}), last, true);
  return sum(product, labels, exact);
}

Term TermBuilder::semiring(Reduction reduction, Pairing pairing, Term x, Term y,
                           LabelSet labels, bool exact) {
  if (!labels)
    return filledWithIdentity(pairwise(pairing, x, y), reduction);
  if (!isContraction(x, y, labels, exact) || !isCertain(conditionOf(x)) ||
      !isCertain(conditionOf(y)))
    return reduce(reduction, pairwise(pairing, x, y), labels, exact);
  return contractLeaves(x, y, labels, exact, std::pair(reduction, pairing));
}

Term TermBuilder::extremumOver(Reduction which, Term x, LabelSet labels) {
  labels &= setOf(x.labels);
  if (!labels)
    return x.isNumber() ? x : everywhere(x);
  Term found = everywhere(reduce(which, x, labels, false));
  if (!x.hasGaps() && isCertain(conditionOf(x)))
    return found;

  // Zero takes part unless every entry is there.
  Type real = builder().getF64Type();
  Scalar all = constant(1, real);
  for (unsigned label : listOf(labels))
    all = all * cast(sizes[label], real);
  Term count = reduce(Reduction::Add, ones(x, real, false), labels, false);
  Term isFull{.type = x.type,
              .labels = count.labels,
              .leaves = count.leaves,
              .body = [=, type = x.type](ArrayRef<Element> in) {
                Scalar full = count.body(in).orZero() >= all;
                return Entry{constant(0, type), full, full};
              }};
  return combine(found, isFull, [=](Entry a, Entry b) {
    return Entry{select(b.counts, a.value, ta::reduce(which, a.value, b.value)),
                 flag(true), flag(true)};
  });
}

/// Has the operation that has just computed the term write the result itself.
bool TermBuilder::retarget(const Term &x, const Labels &labels,
                           RankedTensorType type) {
  if (!x.isLeaf || !x.isFresh || x.type != type.getElementType() ||
      x.labels.size() != labels.size())
    return false;
  Operation *op = x.leaves[0].tensor.getDefiningOp();
  Computation computation = describe(op);
  bool readsSparse = llvm::any_of(computation.inputs, [](const Operand &in) {
    return isSparse(in.tensor);
  });
  if ((isSparse(type) && (x.hasTerms || !readsSparse)) ||
      (x.scale && !isa<MultOp>(op)))
    return false;
  Labels order;
  for (unsigned label : labels)
    order.push_back(
        computation.result.labels[llvm::find(x.leaves[0].labels, label) -
                                  x.leaves[0].labels.begin()]);
  op->setAttr("indexing_maps", indexingMaps(computation.inputs, order,
                                            computation.sizes.size()));
  op->getResult(0).setType(type);
  op->removeAttr(kIntermediate);
  op->removeAttr(kLoose);
  if (x.scale) {
    Value alpha = computation.alpha ? Value(Scalar(x.scale) * computation.alpha)
                                    : x.scale;
    op->moveBefore(builder().getInsertionBlock(),
                   builder().getInsertionPoint());
    mlir::cast<MultOp>(op).getAlphaMutable().assign(alpha);
  }
  return true;
}

Value TermBuilder::store(Term x, const Labels &labels, RankedTensorType type,
                         MaskMethod method) {
  if (retarget(x, labels, type))
    return x.leaves[0].tensor;
  Type element = type.getElementType();
  Renumbered parts = renumber(x.leaves, labels);
  if (x.isLeaf && !x.fills && !x.hasTerms && (!x.scale || x.type == element)) {
    const Operand &leaf = x.leaves[0];
    bool isSameKind =
        !x.scale && x.type == element &&
        mlir::cast<RankedTensorType>(leaf.tensor.getType()).getEncoding() ==
            type.getEncoding();
    if (isSameKind && leaf.labels == labels)
      return leaf.tensor;
    if (isSameKind && leaf.labels.size() == labels.size() &&
        x.labels.size() == labels.size())
      return create<TransposeOp>(type, parts.inputs, parts.sizes, parts.maps,
                                 Value());
    return create<CopyOp>(type, parts.inputs, parts.sizes, parts.maps, x.scale);
  }
  x = converted(x, element);
  auto op = create<ElementwiseOp>(type, parts.inputs, parts.sizes, parts.maps,
                                  Value(), method);
  buildBody(op, x, isSparse(type));
  return op;
}

} // namespace tenon::ta
