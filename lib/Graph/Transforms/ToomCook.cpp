#include "Graph/Transforms/ToomCook.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tenon::tuned {
namespace {

constexpr double kFinitePoints[] = {0, 1, -1, 2, -2, 0.5, -0.5};

/// `sum + x * factor`, where `sum` may be null.
Formula plus(Formula sum, Formula x, double factor) {
  if (factor == 0)
    return sum;
  if (!sum)
    return factor == 1 ? x : x * x.literal(factor);
  if (std::abs(factor) == 1)
    return factor > 0 ? sum + x : sum - x;
  return x.apply<math::FmaOp>(x.type(), {x.literal(factor), sum});
}

/// The even terms and the odd ones are summed apart, since a point and its
/// negative then share both sums.
Formula combination(ArrayRef<double> factors, const Formulas &terms) {
  Formula total;
  for (int64_t last : {std::ssize(factors) - 1, std::ssize(factors) - 2}) {
    while (last >= 0 && factors[last] == 0)
      last -= 2;
    Formula part;
    for (int64_t power = last; power >= 0; power -= 2)
      part = plus(part, terms[power], factors[power] / factors[last]);
    if (part)
      total = plus(total, part, factors[last]);
  }
  return total;
}

} // namespace

ToomCook::ToomCook(int64_t results, int64_t taps)
    : results(results), taps(taps),
      finite(ArrayRef(kFinitePoints).take_front(results + taps - 2)) {}

/// Each point takes the coefficients of the polynomial whose roots are the
/// other finite points.
Formulas ToomCook::transformInput(const Formulas &inputs) const {
  Formulas transformed;
  for (size_t point : llvm::seq(finite.size() + 1)) {
    SmallVector<double, kMostPoints> factors = {1};
    for (auto [other, root] : llvm::enumerate(finite)) {
      if (other == point)
        continue;
      factors.insert(factors.begin(), 0);
      for (size_t power : llvm::seq(factors.size() - 1))
        factors[power] -= root * factors[power + 1];
    }
    transformed.push_back(combination(factors, inputs));
  }
  return transformed;
}

double ToomCook::share(int64_t point, int64_t tap) const {
  if (point == std::ssize(finite))
    return tap == taps - 1;
  double value = std::pow(finite[point], tap);
  for (double other : finite)
    if (other != finite[point])
      value /= finite[point] - other;
  return value;
}

Formulas ToomCook::transformProducts(const Formulas &products) const {
  Formulas transformed;
  for (int64_t power : llvm::seq(results)) {
    Formula sum = power ? Formula() : products[0];
    for (size_t point = 1; point < finite.size(); point += 2) {
      Formula both = products[point];
      if (point + 1 < finite.size())
        both = plus(both, products[point + 1], power % 2 ? -1 : 1);
      sum = plus(sum, both, std::pow(finite[point], power));
    }
    transformed.push_back(power + 1 < results ? sum : sum + products.back());
  }
  return transformed;
}

} // namespace tenon::tuned
