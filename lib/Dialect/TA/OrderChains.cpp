// Rewrites each chain of `ta.mult` as `ta.tc`s in the cheapest order.

#include "Builder/Control.h"
#include "Dialect/TA/Estimates.h"
#include "Dialect/TA/Magnitudes.h"
#include "Dialect/TA/Passes.h"
#include "IR/Blocks.h"
#include "IR/Diagnostics.h"
#include "Planner/ChainPlan.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tenon::ta {
namespace {

/// Keeps the greedy search, which is cubic, quick.
constexpr size_t kLongestChain = 64;

class Chain {
public:
  explicit Chain(MultOp last) : last(last) {
    Computation computation = describe(last);
    result = {last.getResult(), {}};
    for (unsigned label : computation.result.labels)
      result.labels.push_back(addLabel(computation.sizes[label]));
    gather(last, result.labels);
  }

  /// Gives the links, which it has erased.
  ArrayRef<MultOp> rewrite() {
    last.replaceAllUsesWith(mayDivideZeros() ? buildWithCare() : build());
    for (MultOp link : links)
      link.erase();
    return links;
  }

private:
  /// A dense temporary has zeros where a sparse factor has no terms, and a
  /// quotient is infinite where its divisor is zero, as a graph's degrees are
  /// at just those places. Their product would be NaN.
  bool mayDivideZeros() {
    auto divides = [](Operation *op) {
      return isa<arith::DivFOp, complex::DivOp>(op) &&
             !matchPattern(op->getOperand(1), m_Constant());
    };
    bool hasQuotient = false, hasTemporary = false;
    for (const Operand &factor : factors) {
      Operation *op = factor.tensor.getDefiningOp();
      hasQuotient |= isComputation(op) && containsAny(op, divides);
      hasTemporary |=
          isSparse(factor.tensor) &&
          (factors.size() > 2 || setOf(factor.labels) & ~labelsBeside(factor) &
                                     ~setOf(result.labels));
    }
    return !isExact() && hasQuotient && hasTemporary;
  }

  /// Keeps the temporaries sparse. Where the result is small and stored anyway,
  /// it first tries dense ones, and keeps what they give if that is finite.
  Value buildWithCare() {
    Chain careful = *this;
    careful.isCareful = true;
    LabelSet listed = 0;
    for (const Operand &factor : factors)
      listed |= structuralLabels(factor) & setOf(result.labels);
    if (isSparse(result.tensor) || llvm::popcount(listed) > 1 ||
        (last->hasAttr(kIntermediate) && !result.labels.empty()))
      return careful.build();
    Value quick = build();
    DenseSet<Value> none;
    return ifElse(
        MagnitudeFinder(none).of(quick, last).areFinite(),
        [&] { return Values{quick}; },
        [&] {
          // A factor with a second reader would have to be stored.
          for (Operand &factor : careful.factors)
            if (auto map = factor.tensor.getDefiningOp<ElementwiseOp>();
                map && map->hasAttr(kIntermediate))
              factor.tensor = builder().clone(*map)->getResult(0);
          return Values{careful.build()};
        })[0];
  }

  Value build() {
    affordable = affordableLabels(result);
    width = indexWidthOf(last.getType());
    for (const Operand &factor : factors) {
      affordable |= affordableLabels(factor);
      width = std::max(width, indexWidthOf(factor.tensor.getType()));
    }
    affordable |= shortLabels();
    for (Operand &factor : factors)
      sumOwnLabels(factor);
    planner::Chain chain = planned();
    chain.sample = sample();
    std::vector<planner::PlannedProduct> products = planChain(chain);
    auto inputsOf = [&](const planner::PlannedProduct &product) {
      return SmallVector<Operand>{factors[product.left],
                                  factors[product.right]};
    };
    for (const planner::PlannedProduct &product : llvm::drop_end(products)) {
      Layout layout = Layout::of(product.result);
      TcOp tc = contract(inputsOf(product), layout.labels, typeOf(layout), {});
      factors.push_back({markIntermediate(tc), layout.labels});
    }
    TcOp tc = contract(inputsOf(products.back()), result.labels, last.getType(),
                       alpha);
    tc->setDiscardableAttrs(last->getDiscardableAttrDictionary());
    return tc.getResult();
  }

  LabelSet labelsBeside(const Operand &factor) const {
    LabelSet others = 0;
    for (const Operand &other : factors)
      others |= &other == &factor ? 0 : setOf(other.labels);
    return others;
  }

  unsigned addLabel(Value size) {
    sizes.push_back(size);
    return sizes.size() - 1;
  }

  bool isExact() {
    return isCareful || (isSparse(last.getType()) && !last->hasAttr(kLoose));
  }

  RankedTensorType typeOf(const Layout &layout) {
    return tensorType(staticShapeOf(sizesOf(layout.labels)),
                      last.getType().getElementType(), layout.format, width);
  }

  static Value markIntermediate(Operation *op) {
    op->setAttr(kIntermediate, builder().getUnitAttr());
    noteEntries(op, expectedDensity(op));
    return op->getResult(0);
  }

  /// Those that are known to be no longer than some factor has entries.
  LabelSet shortLabels() {
    planner::Chain chain = planned();
    LabelSet labels = 0;
    for (const planner::StoredOperand &factor : chain.factors)
      for (auto [label, size] : llvm::enumerate(chain.sizes))
        if (chain.knowsSizes && size <= factor.entries)
          labels |= setOf(label);
    return labels;
  }

  /// Sums a factor over the labels that nothing else has, before the labels of
  /// other factors would repeat that work.
  void sumOwnLabels(Operand &factor) {
    LabelSet own = setOf(factor.labels), others = labelsBeside(factor);
    LabelSet kept = own & (others | setOf(result.labels));
    if (kept == own || !(others & ~own) ||
        (isExact() && (!kept || sizes.size() == 64)))
      return;
    // One that would stay sparse has as many entries as the factor. A vector
    // may have more, since it can then be read in any order.
    std::optional<double> sparsity = sparsityOfUnsorted(factor, kept);
    if (sparsity >= (llvm::has_single_bit(kept) ? planner::kSparseFrom : 1))
      return;
    Labels order = listOf(kept);
    // A dense sum cannot say that it has no terms, so it gets a label that is
    // empty in that case, and otherwise has one coordinate.
    if (isExact() && !isSparse(factor.tensor)) {
      Scalar terms = indexConstant(1);
      for (unsigned label : listOf(own & ~kept))
        terms = terms * sizes[label];
      if (!(terms.constantInteger() > 0))
        order.insert(order.begin(), addLabel(min(terms, 1)));
    }
    Layout layout = intermediateLayout(factor, order, affordable, isExact());
    if (!isExact() && sparsity)
      layout.format = Format::dense(layout.labels.size());
    SmallVector<Operand> inputs{factor};
    auto [used, maps] = renumber(inputs, layout.labels);
    auto sum = create<ReduceOp>(typeOf(layout), factor.tensor, used, maps,
                                Value(), Reduction::Add);
    Element term = addElementArguments(sum.getBody(), factor.tensor,
                                       {!isSparse(factor.tensor)})[0];
    {
      InBlock inside(&sum.getBody().front());
      create<YieldOp>(
          convert(term.value, sum.getType().getElementType()).value(),
          term.present.value());
    }
    factor = {markIntermediate(sum), layout.labels};
  }

  /// A sum over a tensor's first level would have to sort it, to give a sparse
  /// result in order. For such a sum of known sizes, its elements to an entry.
  std::optional<double> sparsityOfUnsorted(const Operand &factor,
                                           LabelSet kept) {
    if (!isSparse(factor.tensor) ||
        !llvm::all_of(sizesOf(factor.labels), typicalSize))
      return std::nullopt;
    planner::Sizes lengths = planned().sizes;
    planner::StoredOperand stored = ta::planned(factor, lengths);
    if (kept >> stored.levels[0].label & 1)
      return std::nullopt;
    return planner::volumeOf(kept, lengths) / stored.entries;
  }

  SmallVector<Value> sizesOf(const Labels &labels) const {
    return llvm::map_to_vector(labels,
                               [&](unsigned label) { return sizes[label]; });
  }

  /// `outer` gives the chain's labels for the link's result.
  void gather(MultOp link, const Labels &outer) {
    links.push_back(link);
    Computation computation = describe(link);
    if (computation.alpha)
      alpha =
          alpha ? Value(Scalar(alpha) * computation.alpha) : computation.alpha;
    DenseMap<unsigned, unsigned> renamed;
    for (auto [own, label] : llvm::zip(computation.result.labels, outer))
      renamed[own] = label;
    for (auto [own, size] : llvm::enumerate(computation.sizes))
      if (!renamed.contains(own))
        renamed[own] = addLabel(size);
    for (Operand &input : computation.inputs) {
      for (unsigned &label : input.labels)
        label = renamed[label];
      auto inner = input.tensor.getDefiningOp<MultOp>();
      if (inner && continuesInto(inner) && links.size() + 1 < kLongestChain &&
          sizes.size() + inner.getSizes().size() - input.labels.size() <= 64)
        gather(inner, input.labels);
      else
        factors.push_back(input);
    }
  }

  /// A link in another type rounds or wraps on its own, and one whose format
  /// adds entries is no mere product.
  bool continuesInto(MultOp inner) {
    if (!inner->hasOneUse() || inner->getBlock() != last->getBlock() ||
        inner.getType().getElementType() != last.getType().getElementType())
      return false;
    if (inner->hasAttr(kIntermediate) && !inner->hasAttr(kLoose))
      return true;
    if (inner->hasAttr(kLoose))
      return !isTimedApart(inner, last);
    // A declared tensor has zeros where a sparse factor would have no terms.
    return !describe(inner).touchesSparse() && !isExact() &&
           !isTimedApart(inner, last);
  }

  planner::Chain planned() {
    LabelSet structural = structuralLabels(result);
    for (const Operand &factor : factors)
      structural |= structuralLabels(factor);
    planner::Chain chain{
        .sizes = typicalSizes(
            sizes, [&](unsigned label) { return structural >> label & 1; }),
        .affordable = affordable,
        .exact = isExact(),
        .knowsSizes = llvm::all_of(sizes, typicalSize)};
    chain.result = ta::planned(result, chain.sizes);
    for (const Operand &factor : factors)
      chain.factors.push_back(ta::planned(factor, chain.sizes));
    return chain;
  }

  /// The sparsest tensor without whose entries the result's only reader has
  /// none.
  planner::Factor sample() {
    planner::Factor sparsest{};
    if (!last->hasOneUse() || !isComputation(*last->user_begin()))
      return sparsest;
    Operation *reader = *last->user_begin();
    Computation computation = describe(reader);
    planner::Sizes lengths = typicalSizes(computation);
    const Labels &read =
        llvm::find_if(computation.inputs, [&](const Operand &input) {
          return input.tensor == result.tensor;
        })->labels;
    for (auto [number, input] : llvm::enumerate(computation.inputs)) {
      LabelSet shared = structuralLabels(input) & setOf(read), own = 0;
      double density = ta::planned(input, lengths).entries /
                       planner::volumeOf(shared, lengths);
      for (auto [outer, inner] : llvm::zip(read, result.labels))
        own |= shared >> outer & 1 ? setOf(inner) : 0;
      if (input.tensor != result.tensor && llvm::popcount(shared) > 1 &&
          density < sparsest.density && presenceOf(reader).needs(number))
        sparsest = {own, density};
    }
    return sparsest;
  }

  /// The sizes and maps of an operation that has only these labels.
  std::pair<SmallVector<Value>, ArrayAttr> renumber(SmallVector<Operand> inputs,
                                                    Labels kept) const {
    llvm::SetVector<unsigned> used(kept.begin(), kept.end());
    auto own = [&](Labels &labels) {
      used.insert_range(labels);
      for (unsigned &label : labels)
        label = llvm::find(used, label) - used.begin();
    };
    own(kept);
    for (Operand &input : inputs)
      own(input.labels);
    return {sizesOf(Labels(used.getArrayRef())),
            indexingMaps(inputs, kept, used.size())};
  }

  TcOp contract(const SmallVector<Operand> &inputs, const Labels &kept,
                Type type, Value scale) {
    auto [used, maps] = renumber(inputs, kept);
    return create<TcOp>(type, ValueRange{inputs[0].tensor, inputs[1].tensor},
                        used, maps, scale, Reduction::Add, Pairing::Mul);
  }

  MultOp last;
  SmallVector<MultOp> links;
  SmallVector<Operand> factors;
  Operand result;
  SmallVector<Value> sizes;
  Value alpha;
  LabelSet affordable = 0;
  unsigned width = 0;
  bool isCareful = false;
};

} // namespace

bool isTimedApart(Operation *first, Operation *second) {
  for (Operation *op = first; op && op != second; op = op->getNextNode())
    if (isa<TimeOp>(op))
      return true;
  return false;
}

void orderChains(func::FuncOp function) {
  prepareForLowering(function);
  // The last link of a chain takes in the others, so look from the end.
  DenseSet<MultOp> erased;
  SmallVector<MultOp> links = collect<MultOp>(function);
  for (MultOp last : llvm::reverse(links)) {
    if (erased.contains(last))
      continue;
    BuilderScope scope(last);
    erased.insert_range(Chain(last).rewrite());
  }
}

} // namespace tenon::ta
