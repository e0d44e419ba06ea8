#include "Planner/ChainOrder.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

namespace tenon::planner {
namespace {

constexpr size_t kMostForExactSearch = 10;
/// A greedy search is quick, and often far from the best for a network.
constexpr int kGreedyTrials = 48;

struct Product {
  Factor factor;
  double cost;
};

/// Entries are taken to lie independently of each other.
Product multiply(Factor a, Factor b, LabelSet needed, const Sizes &sizes) {
  LabelSet labels = a.labels | b.labels;
  double terms = volumeOf(labels, sizes) * a.density * b.density;
  double elements = volumeOf(labels & needed, sizes);
  LabelSet listed = a.listed | b.listed;
  double entries =
      std::min(terms / volumeOf(labels & ~needed & ~listed, sizes), elements);
  return {{labels & needed, entries / elements, listed & needed},
          terms + entries};
}

/// The best ways to each subset of the factors, from the smaller subsets.
class SubsetSearch {
public:
  SubsetSearch(const std::vector<Factor> &factors, LabelSet result,
               const Sizes &sizes, size_t count, Factor sample)
      : factorCount(factors.size()), best(size_t(1) << factorCount) {
    for (unsigned set = 1; set < best.size(); ++set) {
      std::vector<Choice> &choices = best[set];
      if (std::has_single_bit(set)) {
        choices = {{{factors[std::countr_zero(set)], 0}}};
        continue;
      }
      LabelSet needed = result;
      for (unsigned index = 0; index < factors.size(); ++index)
        needed |= set >> index & 1 ? 0 : factors[index].labels;
      // The left part keeps the first factor; of equals, the longest wins.
      for (unsigned left = (set - 1) & set; left; left = (left - 1) & set) {
        if (!(left & set & -set))
          continue;
        for (const Choice &a : best[left])
          for (const Choice &b : best[set ^ left]) {
            Product product =
                multiply(a.product.factor, b.product.factor, needed, sizes);
            if (!(sample.labels & ~product.factor.labels))
              product.cost *= sample.density;
            product.cost += a.product.cost + b.product.cost;
            choices.push_back({product, left, &a, &b});
          }
      }
      std::ranges::sort(choices, {}, [](const Choice &choice) {
        return std::tuple(choice.product.cost, choice.leftSet, choice.left,
                          choice.right);
      });
      choices.resize(std::min(choices.size(), count));
    }
  }

  std::vector<ChainOrder> orders() const {
    std::vector<ChainOrder> found;
    for (const Choice &choice : best.back()) {
      ChainOrder &order = found.emplace_back();
      order.cost = choice.product.cost;
      addSteps(best.size() - 1, choice, order);
    }
    return found;
  }

private:
  struct Choice {
    Product product;
    unsigned leftSet = 0;
    const Choice *left = nullptr, *right = nullptr;
  };

  unsigned addSteps(unsigned set, const Choice &choice,
                    ChainOrder &order) const {
    if (!choice.left)
      return std::countr_zero(set);
    unsigned left = addSteps(choice.leftSet, *choice.left, order);
    unsigned right = addSteps(set ^ choice.leftSet, *choice.right, order);
    const Factor &made = choice.product.factor;
    order.steps.push_back({left, right, made.labels, made.density});
    return factorCount + order.steps.size() - 1;
  }

  size_t factorCount;
  std::vector<std::vector<Choice>> best;
};

/// Always takes the pair with the least score, of those that share a label if
/// any do.
template <typename Score>
ChainOrder chooseGreedily(std::vector<Factor> factors, LabelSet result,
                          const Sizes &sizes, Score score) {
  ChainOrder order;
  std::vector<unsigned> open;
  for (unsigned index = 0; index < factors.size(); ++index)
    open.push_back(index);
  while (open.size() > 1) {
    // The labels that one, two and three of the open factors have at least.
    LabelSet once = 0, twice = 0, thrice = 0;
    for (unsigned index : open) {
      thrice |= twice & factors[index].labels;
      twice |= once & factors[index].labels;
      once |= factors[index].labels;
    }
    ChainStep step = {};
    Product chosen{};
    double least = NAN;
    for (unsigned left : open)
      for (unsigned right : open) {
        Factor a = factors[left], b = factors[right];
        if (right <= left || (twice && !(a.labels & b.labels)))
          continue;
        LabelSet needed = result | thrice | (twice & ~(a.labels & b.labels));
        Product product = multiply(a, b, needed, sizes);
        if (double own = score(a, b, product); !(own >= least)) {
          least = own;
          chosen = product;
          step = {left, right, product.factor.labels, product.factor.density};
        }
      }
    std::erase(open, step.left);
    std::erase(open, step.right);
    open.push_back(factors.size());
    factors.push_back(chosen.factor);
    order.steps.push_back(step);
    order.cost += chosen.cost;
  }
  return order;
}

/// The first trial takes the cheapest step. The others take the one that
/// shrinks the tensors most, with more and more noise.
ChainOrder searchGreedily(const std::vector<Factor> &factors, LabelSet result,
                          const Sizes &sizes) {
  ChainOrder best =
      chooseGreedily(factors, result, sizes,
                     [](Factor, Factor, Product made) { return made.cost; });
  std::minstd_rand random;
  for (int trial = 0; trial < kGreedyTrials; ++trial) {
    auto shrinkage = [&](Factor a, Factor b, Product made) {
      auto entries = [&](Factor x) {
        return volumeOf(x.labels, sizes) * x.density;
      };
      double noise = std::exp2(double(random() % 1024) / 1024 * trial / 16);
      return entries(made.factor) * noise -
             (trial % 2 ? 0 : entries(a) + entries(b));
    };
    if (ChainOrder order = chooseGreedily(factors, result, sizes, shrinkage);
        order.cost < best.cost)
      best = order;
  }
  return best;
}

} // namespace

std::vector<ChainOrder> cheapestOrders(const std::vector<Factor> &factors,
                                       LabelSet result, const Sizes &sizes,
                                       size_t count, Factor sample) {
  if (factors.size() > kMostForExactSearch)
    return {searchGreedily(factors, result, sizes)};
  return SubsetSearch(factors, result, sizes, count, sample).orders();
}

ChainOrder cheapestOrder(const std::vector<Factor> &factors, LabelSet result,
                         const Sizes &sizes) {
  return cheapestOrders(factors, result, sizes, 1)[0];
}

} // namespace tenon::planner
