#include "Dialect/IT/LoopCost.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

namespace tenon::it {
namespace {

// In units of one step of a plain loop, per entry.
constexpr double kConvert = 8, kStoreSparse = 6, kAddToMemory = 2,
                 kMergeStep = 2, kStrided = 2;
constexpr double kPastMask = 0.125;
/// Elements that a step of a vector loop handles, as far as it pays.
constexpr double kVectorGain = 8;
/// Up to this many loops, every order is tried.
constexpr size_t kMostToPermute = 5;

using Order = std::span<const int>;

bool contains(Order labels, int label) {
  return std::ranges::count(labels, label);
}

int placeOf(Order order, int label) {
  return label < 0 ? -1 : std::ranges::find(order, label) - order.begin();
}

/// One loop's share of an expression.
struct Visits {
  /// The coordinates that have an entry, and the steps that finding them takes.
  double hits, steps;
  bool isListed = false;
  /// Whether it is the same list throughout the enclosing loop.
  bool isInvariant = false;
};

class Planner {
public:
  explicit Planner(const std::vector<double> &sizes) : sizes(sizes) {}

  /// `outer` are loops that are already there, and run `visits` times.
  LoopPlan best(const PlannedStatement &statement, Order outer, double visits,
                Placement placement) {
    LoopPlan cheapest;
    auto consider = [&](const std::vector<int> &order) {
      LoopPlan plan{order, placement, outer.size()};
      placeProducers(statement, plan, visits);
      if (cheapest.order.empty() || plan.cost < cheapest.cost)
        cheapest = plan;
    };
    // The result's own order is always possible, and wins ties.
    std::vector<int> order(outer.begin(), outer.end());
    auto append = [&](int label) {
      if (label >= 0 && !contains(order, label))
        order.push_back(label);
    };
    for (auto level : statement.target.levels)
      append(level.label);
    std::ranges::for_each(statement.labels, append);
    consider(order);

    if (order.size() - outer.size() <= kMostToPermute) {
      std::sort(order.begin() + outer.size(), order.end());
      do
        consider(order);
      while (std::next_permutation(order.begin() + outer.size(), order.end()));
      return cheapest;
    }
    for (const StoredOperand &leader : statement.inputs) {
      order.resize(outer.size());
      for (auto level : leader.levels)
        append(level.label);
      std::ranges::for_each(statement.labels, append);
      consider(order);
    }
    return cheapest;
  }

private:
  /// Where a producer can go, deepest first. No loop around it may be one that
  /// its result does not vary with, which would repeat its work.
  static std::vector<LoopPlan> placesFor(const PlannedStatement &producer,
                                         const LoopPlan &plan) {
    size_t shared = 0, rank = producer.target.levels.size();
    size_t least = std::max<size_t>(plan.depth, 1);
    while (shared < plan.order.size() &&
           producer.target.has(plan.order[shared]))
      ++shared;
    std::vector<LoopPlan> places;
    if (shared == rank && rank >= least)
      places.push_back({.placement = Placement::Scalar, .depth = rank});
    if (shared + 1 >= rank && rank > least)
      places.push_back({.placement = Placement::Row, .depth = rank - 1});
    places.emplace_back();
    return places;
  }

  /// Each producer in turn takes its best place, given those of the others.
  void placeProducers(const PlannedStatement &statement, LoopPlan &plan,
                      double visits) {
    for (const auto &producer : statement.producers)
      plan.producers.push_back(producer ? placesFor(*producer, plan)[0]
                                        : LoopPlan());
    evaluate(statement, plan, visits);
    for (size_t input = 0; input < statement.inputs.size(); ++input) {
      if (!statement.producers[input])
        continue;
      for (const LoopPlan &place :
           placesFor(*statement.producers[input], plan)) {
        LoopPlan trial = plan;
        trial.producers[input] = place;
        evaluate(statement, trial, visits);
        if (trial.cost < plan.cost)
          plan = trial;
      }
    }
  }

  const LoopPlan &planProducer(const PlannedStatement &producer, Order outer,
                               double visits, Placement placement) {
    auto [found, isNew] = known.try_emplace(
        {&producer, std::vector<int>(outer.begin(), outer.end()), visits});
    if (isNew)
      found->second = best(producer, outer, visits, placement);
    return found->second;
  }

  /// How many distinct coordinates an operand has over some of its labels.
  double distinct(const StoredOperand &operand, Order labels,
                  int extra = -1) const {
    double volume = 1;
    for (size_t level = 0; level < operand.sparseDepth(); ++level)
      if (int label = operand.levels[level].label;
          label >= 0 && (label == extra || contains(labels, label)))
        volume *= sizes[label];
    return std::min(volume, operand.entries);
  }

  Visits visitsOf(const StoredOperand &operand, Order outer, int label) const {
    // Out of storage order it is converted, to a dense level over listed ones.
    bool isStored = false, isDense = false, isInOrder = true;
    bool isFirst = true, isLast = true;
    for (size_t level = 0; level < operand.sparseDepth(); ++level) {
      int own = operand.levels[level].label;
      if (own == label) {
        isStored = true;
        isDense = operand.levels[level].isDense;
      } else if (own >= 0) {
        bool isKnown = contains(outer, own);
        (isKnown ? isFirst : isLast) = false;
        isInOrder &= isKnown != isStored;
      }
    }
    if (!isStored || (isInOrder ? isDense : isFirst))
      return {sizes[label], sizes[label]};
    double count = distinct(operand, outer, label) / distinct(operand, outer);
    return {count, count, true,
            isLast && !outer.empty() && !operand.has(outer.back())};
  }

  Visits visitsOf(const PlannedStatement &statement, const LoopPlan *plan,
                  Order outer, int label, double visits) const {
    double size = sizes[label];
    auto ofInput = [&](int input) {
      const LoopPlan *inner = plan ? &plan->producers[input] : nullptr;
      if (!inner || inner->placement == Placement::Apart)
        return visitsOf(statement.inputs[input], outer, label);
      if (outer.size() < inner->depth)
        return visitsOf(*statement.producers[input], nullptr, outer, label,
                        visits);
      if (!statement.inputs[input].has(label))
        return Visits{size, size};
      double count = std::min(size, inner->terms / std::max(visits, 1.0));
      return Visits{count, count, true, true};
    };
    auto both = [](Visits a, Visits b) -> Visits {
      if (!a.isListed || !b.isListed)
        return a.isListed ? a : b.isListed || b.hits < a.hits ? b : a;
      double steps = a.isInvariant   ? b.steps
                     : b.isInvariant ? a.steps
                                     : kMergeStep * (a.steps + b.steps);
      return {std::min(a.hits, b.hits) / 2, steps, true};
    };
    auto either = [&](Visits a, Visits b) -> Visits {
      return {std::min(size, a.hits + b.hits), a.steps + b.steps,
              a.isListed && b.isListed};
    };
    return statement.presence.fold(Visits{size, size}, Visits{0, 0, true},
                                   ofInput, both, either);
  }

  /// Whether every tensor that has the label stores it last, and densely.
  static bool isContiguous(const PlannedStatement &statement, int label) {
    auto suits = [&](const StoredOperand &operand) {
      return !operand.has(label) || (operand.levels.back().label == label &&
                                     operand.levels.back().isDense);
    };
    return suits(statement.target) &&
           std::ranges::all_of(statement.inputs, suits);
  }

  void evaluate(const PlannedStatement &statement, LoopPlan &plan,
                double visits) {
    Order order = plan.order;
    plan.cost = 0;
    double stepShare = 1;
    // The label of the vector loop, or else of the innermost.
    int fastest = -1;
    for (size_t depth = plan.depth; depth <= order.size(); ++depth) {
      for (size_t input = 0; input < statement.inputs.size(); ++input)
        if (statement.producers[input])
          costProducer(statement, plan, input, depth, visits);
      if (depth == order.size())
        break;
      int label = order[depth];
      Visits loop =
          visitsOf(statement, &plan, order.first(depth), label, visits);
      if (stepShare == 1)
        fastest = label;
      if (stepShare == 1 && isContiguous(statement, label))
        stepShare = 1 / std::min(kVectorGain, sizes[label]);
      plan.cost += visits * loop.steps * stepShare;
      visits *= loop.hits;
    }
    plan.terms = visits;

    for (size_t input = 0; input < statement.inputs.size(); ++input) {
      const StoredOperand &operand = statement.inputs[input];
      if (plan.producers[input].placement != Placement::Apart)
        continue;
      if (!operand.canBeRead(plan.order))
        plan.cost += kConvert * operand.entries;
      if (isStrided(operand, fastest))
        plan.cost += kStrided * visits * stepShare;
    }
    plan.cost += costOfResult(statement, plan, visits * stepShare);
  }

  static bool isStrided(const StoredOperand &operand, int label) {
    return label >= 0 && !operand.sparseDepth() && operand.has(label) &&
           operand.levels.back().label != label;
  }

  void costProducer(const PlannedStatement &statement, LoopPlan &plan,
                    size_t input, size_t depth, double visits) {
    LoopPlan &inner = plan.producers[input];
    bool isApart = inner.placement == Placement::Apart;
    if (depth != (isApart ? plan.depth : inner.depth))
      return;
    inner = planProducer(*statement.producers[input],
                         Order(plan.order).first(inner.depth),
                         isApart ? 1 : visits, inner.placement);
    plan.cost += inner.cost;
    if (isApart)
      plan.cost +=
          kStoreSparse * std::min(inner.terms, volume(statement.inputs[input]));
    if (statement.wanted != Placement::Apart &&
        inner.placement != statement.wanted)
      plan.cost += 1e30;
  }

  double volume(const StoredOperand &operand) const {
    double elements = 1;
    for (auto level : operand.levels)
      elements *= level.label < 0 ? 1 : sizes[level.label];
    return elements;
  }

  double costOfResult(const PlannedStatement &statement, const LoopPlan &plan,
                      double executions) const {
    const StoredOperand &target = statement.target;
    auto isKept = [&](int label) { return target.has(label); };
    auto reduced = std::find_if_not(plan.order.begin() + plan.depth,
                                    plan.order.end(), isKept);
    auto scattered = std::count_if(reduced, plan.order.end(), isKept);
    // A mask spares a row most of its additions; with none, no pull competes.
    double share = plan.placement == Placement::Row ? kPastMask : 1;
    double cost = scattered ? share * kAddToMemory * executions : 0;
    if (plan.placement != Placement::Apart || plan.order.empty())
      return cost;

    // Threads share out the first loop. A reduction there needs copies of the
    // result, and a dense row there has each of them read all the entries.
    int first = plan.order[0];
    if (!target.levels.empty() &&
        (!isKept(first) || isContiguous(statement, first)))
      cost += plan.cost / 2;
    if (!target.sparseDepth())
      return cost + (scattered && isStrided(target, plan.order.back())
                         ? kStrided * executions
                         : 0);
    if (scattered > 1)
      return INFINITY;
    double entries = std::min(plan.terms, volume(target));
    return cost + (scattered ? kAddToMemory * entries : 0) +
           (target.canBeAppendedTo(plan.order) ? 0 : kConvert * entries);
  }

  const std::vector<double> &sizes;
  std::map<std::tuple<const PlannedStatement *, std::vector<int>, double>,
           LoopPlan>
      known;
};

} // namespace

size_t StoredOperand::sparseDepth() const {
  size_t depth = levels.size();
  while (depth && levels[depth - 1].isDense)
    --depth;
  return depth;
}

bool StoredOperand::has(int label) const {
  return std::ranges::count(levels, label, &Level::label);
}

bool StoredOperand::canBeRead(const std::vector<int> &order) const {
  int latest = -1;
  for (auto [label, isDense] : levels) {
    if (!isDense && label >= 0 && placeOf(order, label) < latest)
      return false;
    latest = std::max(latest, placeOf(order, label));
  }
  return true;
}

bool StoredOperand::canBeAppendedTo(const std::vector<int> &order) const {
  int latest = -1;
  for (size_t level = 0; level < levels.size(); ++level) {
    if (levels[level].label < 0)
      continue;
    int place = placeOf(order, levels[level].label);
    if (place < latest)
      return false;
    latest = level < sparseDepth() ? place : latest;
  }
  return true;
}

LoopPlan planLoops(const PlannedStatement &statement,
                   const std::vector<double> &sizes) {
  return Planner(sizes).best(statement, {}, 1, Placement::Apart);
}

} // namespace tenon::it
