#include "Dialect/TA/ChainOrder.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace tenon::ta {
namespace {

constexpr size_t kMostForExactSearch = 10;

struct Product {
  Factor factor;
  double cost;
};

class Planner {
public:
  Planner(const std::vector<Factor> &factors, uint64_t result,
          const std::vector<double> &sizes)
      : factors(factors), result(result), sizes(sizes) {}

  /// The best way to each subset of the factors, from the smaller subsets.
  ChainOrder searchSubsets() {
    unsigned all = (1u << factors.size()) - 1;
    best.assign(all + 1, {});
    for (unsigned set = 1; set <= all; ++set) {
      if (std::has_single_bit(set)) {
        best[set].product = {factors[std::countr_zero(set)], 0};
        continue;
      }
      uint64_t needed = result;
      for (unsigned index = 0; index < factors.size(); ++index)
        needed |= set >> index & 1 ? 0 : factors[index].labels;
      // The left part keeps the first factor; of equals, the longest wins.
      for (unsigned left = (set - 1) & set; left; left = (left - 1) & set) {
        if (!(left & set & -set))
          continue;
        const Product &a = best[left].product, &b = best[set ^ left].product;
        Product product = multiply(a.factor, b.factor, needed);
        product.cost += a.cost + b.cost;
        if (!best[set].left || product.cost <= best[set].product.cost)
          best[set] = {product, left};
      }
    }
    order.cost = best[all].product.cost;
    addSteps(all);
    return order;
  }

  ChainOrder chooseGreedily() {
    std::vector<unsigned> open;
    for (unsigned index = 0; index < factors.size(); ++index)
      open.push_back(index);
    while (open.size() > 1) {
      ChainStep step = {};
      Product cheapest{{}, NAN};
      for (unsigned left : open)
        for (unsigned right : open) {
          if (right <= left)
            continue;
          uint64_t needed = result;
          for (unsigned other : open)
            needed |=
                other == left || other == right ? 0 : factors[other].labels;
          Product product = multiply(factors[left], factors[right], needed);
          if (!(product.cost >= cheapest.cost)) {
            cheapest = product;
            step = {left, right, product.factor.labels};
          }
        }
      std::erase(open, step.left);
      std::erase(open, step.right);
      open.push_back(factors.size());
      factors.push_back(cheapest.factor);
      order.steps.push_back(step);
      order.cost += cheapest.cost;
    }
    return order;
  }

private:
  double volume(uint64_t labels) const {
    double elements = 1;
    for (; labels; labels &= labels - 1)
      elements *= sizes[std::countr_zero(labels)];
    return elements;
  }

  /// Entries are taken to lie independently of each other.
  Product multiply(Factor a, Factor b, uint64_t needed) const {
    uint64_t labels = a.labels | b.labels;
    double terms = volume(labels) * a.density * b.density;
    double elements = volume(labels & needed);
    double entries = std::min(terms, elements);
    return {{labels & needed, entries / elements}, terms + entries};
  }

  unsigned addSteps(unsigned set) {
    if (std::has_single_bit(set))
      return std::countr_zero(set);
    unsigned left = addSteps(best[set].left);
    unsigned right = addSteps(set ^ best[set].left);
    order.steps.push_back({left, right, best[set].product.factor.labels});
    return factors.size() + order.steps.size() - 1;
  }

  struct Choice {
    Product product;
    unsigned left;
  };

  std::vector<Factor> factors;
  uint64_t result;
  const std::vector<double> &sizes;
  std::vector<Choice> best;
  ChainOrder order;
};

} // namespace

ChainOrder cheapestOrder(const std::vector<Factor> &factors, uint64_t result,
                         const std::vector<double> &sizes) {
  Planner planner(factors, result, sizes);
  return factors.size() <= kMostForExactSearch ? planner.searchSubsets()
                                               : planner.chooseGreedily();
}

} // namespace tenon::ta
