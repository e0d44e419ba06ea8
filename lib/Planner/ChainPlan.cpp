#include "Planner/ChainPlan.h"

#include "Planner/Costs.h"
#include "Planner/LoopCost.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace tenon::planner {
namespace {

/// So many orders are weighed, of a chain of up to so many factors.
constexpr size_t kOrdersToWeigh = 15, kLongestToWeigh = 6;
/// No loops make up for this many times the terms.
constexpr double kHopeless = 24;

/// One order of a chain, as statements.
class Candidate {
public:
  Candidate(const Chain &chain, const ChainOrder &order)
      : chain(chain), operands(chain.factors) {
    for (const ChainStep &step : order.steps) {
      StoredOperand result =
          &step == &order.steps.back() ? chain.result : storageFor(step);
      double volume =
          result.volume(chain.sizes) / result.blockVolume(chain.sizes);
      result.entries = std::max(1.0, volume * step.density);
      operands.push_back(result);
      products.push_back({step.left, step.right, result});
    }
  }

  double cost() const { return costApart(operands.size() - 1); }

  std::vector<PlannedProduct> products;

private:
  StoredOperand storageFor(const ChainStep &step) const {
    StoredOperand inputs[] = {operands[step.left], operands[step.right]};
    // A scalar cannot say that it has no terms, so one label waits.
    LabelSet kept = step.labels;
    LabelSet listed =
        inputs[0].structuralLabels() | inputs[1].structuralLabels();
    if (!kept && chain.exact)
      kept = listed & -listed;
    // Keeping the larger input's order keeps its contiguous dimension last.
    int last = inputs[0].levels.empty() ? -1 : inputs[0].levels.back().label;
    if (!listed && last >= 0 && (kept >> last & 1) &&
        inputs[0].volume(chain.sizes) > 8 * inputs[1].volume(chain.sizes))
      std::swap(inputs[0], inputs[1]);
    std::vector<int> order;
    for (const StoredOperand &input : inputs)
      for (auto [label, isDense] : input.levels)
        if (label >= 0 && (kept >> label & 1)) {
          std::erase(order, label);
          order.push_back(label);
        }
    StoredOperand result =
        intermediateOf(inputs, order, chain.affordable, chain.exact);
    if (!chain.exact && chain.knowsSizes && step.density > 0.5)
      for (StoredOperand::Level &level : result.levels)
        level.isDense = true;
    return result;
  }

  const PlannedProduct *productOf(unsigned number) const {
    size_t factors = chain.factors.size();
    return number < factors ? nullptr : &products[number - factors];
  }

  bool touchesSparse(const PlannedProduct &product) const {
    return product.result.sparseDepth() ||
           operands[product.left].sparseDepth() ||
           operands[product.right].sparseDepth();
  }

  LabelSet labelsOf(const PlannedProduct &product) const {
    return operands[product.left].labels() | operands[product.right].labels();
  }

  bool isSampled(const PlannedProduct &product,
                 const StoredOperand &pattern) const {
    LabelSet own = product.result.labels(), listed = pattern.structuralLabels();
    return (std::popcount(own & listed) > 1 || !(listed & ~own)) &&
           isWorthSampling(pattern.entries, own & listed,
                           labelsOf(product) != own, chain.sizes);
  }

  /// Adds to `apart` the cost of the dense products that it leaves to Linalg.
  PlannedStatement statementFor(const PlannedProduct &product,
                                double &apart) const {
    PlannedStatement statement{.target = product.result,
                               .presence = Presence(true)};
    for (LabelSet rest = labelsOf(product); rest; rest &= rest - 1)
      statement.labels.push_back(std::countr_zero(rest));
    for (auto [own, other] : {std::pair(product.left, product.right),
                              std::pair(product.right, product.left)}) {
      if (operands[own].sparseDepth())
        statement.presence =
            statement.presence & Presence::of(statement.inputs.size());
      statement.inputs.push_back(operands[own]);
      auto &producer = statement.producers.emplace_back();
      const PlannedProduct *inner = productOf(own);
      if (inner &&
          (touchesSparse(*inner) || isSampled(*inner, operands[other])))
        producer =
            std::make_shared<PlannedStatement>(statementFor(*inner, apart));
      else if (inner)
        apart += costApart(own);
    }
    for (size_t input = 0; input < statement.inputs.size(); ++input) {
      if (!statement.canAbsorb(input))
        continue;
      const PlannedStatement &producer = *statement.producers[input];
      bool mayJoin =
          !producer.reduces() ||
          (statement.reduces() &&
           std::ranges::any_of(producer.inputs, &StoredOperand::sparseDepth));
      bool isFree = !producer.reduces() && !statement.repeats(input);
      if (isFree ? !isBetterAsFilter(statement, input, chain.sizes)
                 : mayJoin && isBetterAbsorbed(statement, input, chain.sizes))
        statement = statement.absorbing(input);
    }
    return statement;
  }

  double costApart(unsigned number) const {
    const PlannedProduct *product = productOf(number);
    if (!product)
      return 0;
    double cost = 0;
    if (touchesSparse(*product)) {
      PlannedStatement statement = statementFor(*product, cost);
      return cost + planLoops(statement, chain.sizes).cost;
    }
    for (unsigned operand : {product->left, product->right, number})
      cost += kStoreDense * operands[operand].volume(chain.sizes) +
              (operand == number ? 0 : costApart(operand));
    // A matrix times a vector adds up the lanes of each row.
    const StoredOperand &result = product->result;
    for (unsigned operand : {product->left, product->right})
      if (const StoredOperand &input = operands[operand];
          input.labels() == labelsOf(*product) && !input.levels.empty() &&
          !result.has(input.levels.back().label))
        cost += kSumLanes * result.volume(chain.sizes);
    return cost + kTiledTerm * volumeOf(labelsOf(*product), chain.sizes);
  }

  const Chain &chain;
  /// The factors, then the products' results.
  std::vector<StoredOperand> operands;
};

} // namespace

std::vector<PlannedProduct> planChain(const Chain &chain) {
  std::vector<Factor> factors;
  for (const StoredOperand &factor : chain.factors)
    factors.push_back(
        {factor.labels(),
         std::min(1.0, factor.entries * factor.blockVolume(chain.sizes) /
                           factor.volume(chain.sizes)),
         factor.structuralLabels()});
  std::vector<ChainOrder> orders = cheapestOrders(
      factors, chain.result.labels(), chain.sizes,
      factors.size() <= kLongestToWeigh ? kOrdersToWeigh : 1, chain.sample);
  std::erase_if(orders,
                [bound = kHopeless * orders[0].cost](const ChainOrder &order) {
                  return order.cost > bound;
                });
  std::vector<PlannedProduct> best;
  double least = INFINITY;
  for (const ChainOrder &order : orders) {
    Candidate candidate(chain, order);
    if (double cost = orders.size() > 1 ? candidate.cost() : 0;
        best.empty() || cost < least) {
      best = candidate.products;
      least = cost;
    }
  }
  return best;
}

} // namespace tenon::planner
