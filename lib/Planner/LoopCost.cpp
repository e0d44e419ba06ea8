#include "Planner/LoopCost.h"

#include "Planner/Costs.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

namespace tenon::planner {
namespace {

/// Up to this many loops, every order is tried.
constexpr size_t kMostToPermute = 4;

using Order = std::span<const int>;

bool contains(Order labels, int label) {
  return std::ranges::count(labels, label);
}

/// One loop's share of an expression.
struct Visits {
  /// The coordinates that have an entry, and the steps that finding them takes.
  double hits, steps;
  bool isListed = false;
  /// Whether it is the same list throughout the enclosing loop.
  bool isInvariant = false;
  /// If so, each visit's share of the steps that scatter it for lookups.
  double scattering = 0;
};

/// What the loops so far come to.
struct Surroundings {
  double visits = 1;
  /// The label of the vector loop, if there is one yet.
  int vectorLabel = -1;
  /// The vectors, and the passes over the loops inside, for each of its
  /// coordinates.
  double vectors = 1, passes = 1;
  /// How many consumers' loops these are.
  int nesting = 0;

  auto operator<=>(const Surroundings &) const = default;
};

/// Whether the operand lacks the label, or stores it last and densely.
bool isContiguous(const StoredOperand &operand, int label) {
  return !operand.has(label) || (operand.levels.back().label == label &&
                                 operand.levels.back().isDense);
}

bool readsContiguously(const PlannedStatement &statement, int label) {
  for (size_t input = 0; input < statement.inputs.size(); ++input)
    if (statement.producers[input] && statement.inputs[input].has(label)
            ? !readsContiguously(*statement.producers[input], label)
            : !isContiguous(statement.inputs[input], label))
      return false;
  return true;
}

bool isStrided(const StoredOperand &operand, int label) {
  return label >= 0 && !operand.isStructural(label) &&
         !isContiguous(operand, label);
}

double conversionCost(const StoredOperand &operand, const Sizes &sizes) {
  bool isRows = operand.levels.size() == 2 && operand.levels[0].isDense;
  return (isRows ? kTranspose : kSort) * operand.entries *
         operand.blockVolume(sizes);
}

class Planner {
public:
  explicit Planner(const Sizes &sizes) : sizes(sizes), hits(sizes) {}

  /// `outer` are loops that are already there.
  LoopPlan best(const PlannedStatement &statement, Order outer,
                const Surroundings &around, Placement placement) {
    LoopPlan cheapest;
    std::map<std::vector<int>, double> costs;
    auto consider = [&](const std::vector<int> &order) {
      auto [found, isNew] = costs.try_emplace(order);
      if (isNew) {
        LoopPlan plan{order, placement, outer.size()};
        placeProducers(statement, plan, around);
        if (costs.size() == 1 || plan.cost < cheapest.cost)
          cheapest = plan;
        found->second = plan.cost;
      }
      return found->second;
    };
    auto following = [&](const StoredOperand &leader) {
      std::vector<int> order(outer.begin(), outer.end());
      auto append = [&](int label) {
        if (contains(statement.labels, label) && !contains(order, label))
          order.push_back(label);
      };
      for (auto level : leader.levels)
        append(level.label);
      std::ranges::for_each(statement.labels, append);
      return order;
    };
    // The result's own order is always possible, and wins ties.
    std::vector<int> order = following(statement.target);
    consider(order);

    if (order.size() - outer.size() <= kMostToPermute) {
      std::sort(order.begin() + outer.size(), order.end());
      do
        consider(order);
      while (std::next_permutation(order.begin() + outer.size(), order.end()));
      return cheapest;
    }
    descend(order, outer.size(), consider);
    forEachSparseInput(statement, [&](const StoredOperand &leader) {
      descend(following(leader), outer.size(), consider);
    });
    return cheapest;
  }

private:
  template <typename Visit>
  static void forEachSparseInput(const PlannedStatement &statement,
                                 const Visit &visit) {
    for (size_t input = 0; input < statement.inputs.size(); ++input) {
      if (statement.inputs[input].sparseDepth())
        visit(statement.inputs[input]);
      if (statement.producers[input])
        forEachSparseInput(*statement.producers[input], visit);
    }
  }

  /// Takes the best move of one loop to another place, while there is one.
  template <typename Cost>
  static void descend(std::vector<int> order, size_t first, Cost costOf) {
    constexpr size_t kLongestMove = 8;
    for (std::vector<int> start; start != order;) {
      start = order;
      for (size_t from = first; from < start.size(); ++from)
        for (size_t to = first; to < start.size(); ++to) {
          if (to + 1 < start.size() &&
              std::max(from, to) - std::min(from, to) > kLongestMove)
            continue;
          std::vector<int> moved = start;
          moved.erase(moved.begin() + from);
          moved.insert(moved.begin() + to, start[from]);
          if (costOf(moved) < costOf(order))
            order = moved;
        }
    }
  }

  /// Where a producer can go, deepest first. No loop around it may be one that
  /// its result does not vary with, which would repeat its work.
  static std::vector<LoopPlan> placesFor(const PlannedStatement &producer,
                                         const LoopPlan &plan, int nesting) {
    size_t shared = 0, rank = producer.target.levels.size();
    size_t least = std::max<size_t>(plan.depth, 1);
    while (shared < plan.order.size() &&
           producer.target.has(plan.order[shared]))
      ++shared;
    std::vector<LoopPlan> places;
    if (nesting == kDeepestProducer)
      return {LoopPlan()};
    if (shared == rank && rank >= least)
      places.push_back({.placement = Placement::Scalar, .depth = rank});
    // A sparse vector's terms are collected before its consumer's only loop.
    bool isWholeRow = rank == 1 && plan.order.size() == 1 &&
                      plan.placement == Placement::Apart &&
                      producer.target.sparseDepth() && producer.reduces();
    if (isWholeRow || (shared + 1 >= rank && rank > least))
      places.push_back({.placement = Placement::Row, .depth = rank - 1});
    places.emplace_back();
    return places;
  }

  /// Each producer in turn takes its best place, given those of the others.
  void placeProducers(const PlannedStatement &statement, LoopPlan &plan,
                      const Surroundings &around) {
    for (const auto &producer : statement.producers)
      plan.producers.push_back(
          producer ? placesFor(*producer, plan, around.nesting)[0]
                   : LoopPlan());
    evaluate(statement, plan, around);
    for (size_t input = 0; input < statement.inputs.size(); ++input) {
      if (!statement.producers[input])
        continue;
      std::vector<LoopPlan> places =
          placesFor(*statement.producers[input], plan, around.nesting);
      for (const LoopPlan &place : std::span(places).subspan(1)) {
        LoopPlan trial = plan;
        trial.producers[input] = place;
        evaluate(statement, trial, around);
        if (trial.cost < plan.cost)
          plan = trial;
      }
    }
  }

  const LoopPlan &planProducer(const PlannedStatement &producer, Order outer,
                               const Surroundings &around,
                               Placement placement) {
    auto [found, isNew] = known.try_emplace(
        {&producer, std::vector<int>(outer.begin(), outer.end()), around,
         placement});
    if (isNew)
      found->second = best(producer, outer, around, placement);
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
    // Under a dense level, parents with no entries are visited too.
    double parents = distinct(operand, outer);
    if (int first = operand.levels[0].label;
        operand.levels[0].isDense && first >= 0 && contains(outer, first))
      parents = std::max(parents, sizes[first]);
    double count = distinct(operand, outer, label) / parents;
    double repeats = 1;
    for (auto loop = outer.rbegin();
         loop != outer.rend() && !operand.has(*loop); ++loop)
      repeats *= hits[*loop];
    // A last level is scattered into a row, and a first one into a table.
    return {count, count, true,
            (isLast || isFirst) && !outer.empty() && !operand.has(outer.back()),
            kAddToMemory * count / std::max(repeats, 1.0)};
  }

  Visits visitsOf(const PlannedStatement &statement, const LoopPlan *plan,
                  Order outer, int label) const {
    double size = sizes[label];
    auto ofInput = [&](int input) {
      const LoopPlan *inner = plan ? &plan->producers[input] : nullptr;
      if (!inner || inner->placement == Placement::Apart)
        return visitsOf(statement.inputs[input], outer, label);
      if (outer.size() < inner->depth)
        return visitsOfProducer(*statement.producers[input], outer, label);
      if (!statement.inputs[input].has(label))
        return Visits{size, size};
      double count = std::min(size, inner->termsEach);
      return Visits{count, count, true, true};
    };
    return fold(statement.presence, size, ofInput);
  }

  /// A loop around a producer is driven by that one's own inputs. Its plan may
  /// not be known yet, so those that can be inside it too are taken to be.
  Visits visitsOfProducer(const PlannedStatement &producer, Order outer,
                          int label) const {
    return fold(producer.presence, sizes[label], [&](int input) {
      const StoredOperand &operand = producer.inputs[input];
      auto isShared = [&](int around) { return operand.has(around); };
      return producer.producers[input] && isShared(label) &&
                     std::ranges::all_of(outer, isShared)
                 ? visitsOfProducer(*producer.producers[input], outer, label)
                 : visitsOf(operand, outer, label);
    });
  }

  template <typename Leaf>
  static Visits fold(const Presence &presence, double size, Leaf ofInput) {
    auto both = [](Visits a, Visits b) -> Visits {
      if (!a.isListed || !b.isListed)
        return a.isListed ? a : b.isListed || b.hits < a.hits ? b : a;
      auto [fewer, more] = std::minmax(a.steps, b.steps);
      double search = std::max<double>(kSearch, kHalving * std::log2(more + 1));
      double steps = a.isInvariant   ? b.steps + a.scattering
                     : b.isInvariant ? a.steps + b.scattering
                                     : std::min(kMergeStep * (fewer + more),
                                                search * fewer);
      return {std::min(a.hits, b.hits) / 2, steps, true};
    };
    auto either = [&](Visits a, Visits b) -> Visits {
      return {std::min(size, a.hits + b.hits), a.steps + b.steps,
              a.isListed && b.isListed};
    };
    return presence.fold(Visits{size, size}, Visits{0, 0, true}, ofInput, both,
                         either);
  }

  /// Whether the loop at `depth` can take several coordinates at once. A row
  /// workspace never does, and a scalar one holds a sum for each lane.
  static bool takesVectors(const PlannedStatement &statement,
                           const LoopPlan &plan, size_t depth) {
    int label = plan.order[depth];
    const StoredOperand &target = statement.target;
    auto isKept = [&](int inner) { return target.has(inner); };
    if (isKept(label)
            ? plan.placement != Placement::Apart || !isContiguous(target, label)
            : plan.placement == Placement::Row ||
                  std::any_of(plan.order.begin() + depth, plan.order.end(),
                              isKept))
      return false;
    for (size_t input = 0; input < statement.inputs.size(); ++input) {
      const LoopPlan &inner = plan.producers[input];
      bool isInside = inner.depth > depth;
      if (inner.placement == Placement::Apart
              ? !isContiguous(statement.inputs[input], label)
          : inner.placement == Placement::Row
              ? isInside || statement.inputs[input].has(label)
              : isInside &&
                    !readsContiguously(*statement.producers[input], label))
        return false;
    }
    return true;
  }

  void evaluate(const PlannedStatement &statement, LoopPlan &plan,
                Surroundings here) {
    Order order = plan.order;
    plan.cost = 0;
    for (size_t depth = plan.depth; depth <= order.size(); ++depth) {
      for (size_t input = 0; input < statement.inputs.size(); ++input)
        if (statement.producers[input])
          costProducer(statement, plan, input, depth, here);
      if (depth == order.size())
        break;
      int label = order[depth];
      Visits loop = visitsOf(statement, &plan, order.first(depth), label);
      if (loop.isListed)
        plan.cost += kListEnd * here.visits * here.passes;
      if (here.vectorLabel < 0 && takesVectors(statement, plan, depth)) {
        double size = sizes[here.vectorLabel = label];
        here.vectors = std::ceil(size / kLanes) / size;
        here.passes = std::ceil(size / kRowInRegisters) / size;
        if (!statement.target.has(label))
          plan.cost += kSumLanes * here.visits;
      }
      plan.cost += here.visits * loop.steps * here.vectors;
      here.visits *= hits[label] = loop.hits;
    }
    plan.terms = here.visits;

    double executions = here.visits * here.vectors;
    int innermost = order.empty() ? -1 : order.back();
    int fastest = here.vectorLabel < 0 ? innermost : here.vectorLabel;
    for (size_t input = 0; input < statement.inputs.size(); ++input) {
      const StoredOperand &operand = statement.inputs[input];
      if (plan.producers[input].placement != Placement::Apart)
        continue;
      if (!operand.canBeRead(plan.order))
        plan.cost += conversionCost(operand, sizes);
      if (innermost >= 0 && operand.has(innermost))
        plan.cost += kLoad * executions;
      if (isStrided(operand, fastest))
        plan.cost += kStrided * executions;
    }
    plan.cost += costOfResult(statement, plan, executions, here.vectorLabel);
  }

  void costProducer(const PlannedStatement &statement, LoopPlan &plan,
                    size_t input, size_t depth, Surroundings here) {
    LoopPlan &inner = plan.producers[input];
    bool isApart = inner.placement == Placement::Apart;
    if (depth != (isApart ? plan.depth : inner.depth))
      return;
    ++here.nesting;
    inner = planProducer(*statement.producers[input],
                         Order(plan.order).first(inner.depth),
                         isApart ? Surroundings() : here, inner.placement);
    inner.termsEach = inner.terms / std::max(here.visits, 1.0);
    plan.cost += inner.cost;
    const StoredOperand &stored = statement.inputs[input];
    if (isApart && stored.sparseDepth())
      plan.cost += stored.entries *
                   (kStoreSparse + kStoreDense * stored.blockVolume(sizes));
    else if (isApart)
      plan.cost += kStoreDense * stored.volume(sizes);
    if (statement.wanted != Placement::Apart &&
        inner.placement != statement.wanted)
      plan.cost += 1e30;
  }

  double costOfResult(const PlannedStatement &statement, const LoopPlan &plan,
                      double executions, int vectorLabel) const {
    const StoredOperand &target = statement.target;
    auto isKept = [&](int label) { return target.has(label); };
    auto reduced = std::find_if_not(plan.order.begin() + plan.depth,
                                    plan.order.end(), isKept);
    auto scattered = std::count_if(reduced, plan.order.end(), isKept);
    // The sums inside the last of the result's loops stay in registers.
    if (target.sparseDepth() < target.levels.size() &&
        plan.placement == Placement::Apart)
      for (auto label = plan.order.rbegin(); scattered && !isKept(*label);
           ++label)
        executions /= std::max(
            1.0,
            visitsOf(statement, &plan,
                     Order(plan.order).first(plan.order.rend() - label - 1),
                     *label)
                .hits);
    // A mask spares a row most of its additions; with none, no pull competes.
    double share = plan.placement == Placement::Row ? kPastMask : 1;
    double cost = scattered ? share * kAddToMemory * executions : 0;
    if (plan.placement != Placement::Apart || plan.order.empty())
      return cost;

    // Threads share out the first loop. A reduction there needs copies of the
    // result, and a dense row there has each of them read all the entries.
    int first = plan.order[0];
    if (sizes[first] < 2 && plan.order.size() > 1)
      cost += plan.cost;
    else if (!target.levels.empty() && first == vectorLabel)
      cost += plan.cost / (sizes[first] < kRowInRegisters ? 1 : 2);
    else if (!target.levels.empty() && !isKept(first))
      cost += std::min(plan.cost / 2,
                       plan.cost / 8 + kStoreDense * target.volume(sizes));
    if (!target.sparseDepth())
      return cost +
             (scattered && isStrided(target, vectorLabel < 0 ? plan.order.back()
                                                             : vectorLabel)
                  ? kStrided * executions
                  : 0);

    // A workspace holds one row, perhaps of blocks. Where only the dense levels
    // at the end are scattered, terms are added to the result itself.
    auto rows = std::count_if(reduced, plan.order.end(), [&](int label) {
      return target.isStructural(label);
    });
    bool isInOrder = target.canBeAppendedTo(plan.order);
    bool takesBlocks =
        isInOrder && statement.adds && rows <= int(target.hasFixedBlocks);
    if (scattered > 1 && !takesBlocks)
      return INFINITY;
    StoredOperand written = target;
    written.entries = std::min(plan.terms, target.entries);
    return cost +
           (rows || (scattered && !takesBlocks)
                ? kAddToMemory * written.entries * target.blockVolume(sizes)
                : 0) +
           (isInOrder ? 0 : conversionCost(written, sizes));
  }

  const Sizes &sizes;
  /// By label: for each visit of its loop, in the plan that is being weighed.
  Sizes hits;
  std::map<std::tuple<const PlannedStatement *, std::vector<int>, Surroundings,
                      Placement>,
           LoopPlan>
      known;
};

} // namespace

bool PlannedStatement::reduces() const {
  return !std::ranges::all_of(labels,
                              [&](int label) { return target.has(label); });
}

bool PlannedStatement::repeats(size_t input) const {
  return !std::ranges::all_of(
      labels, [&](int label) { return inputs[input].has(label); });
}

bool PlannedStatement::canAbsorb(size_t input) const {
  const PlannedStatement *producer = producers[input].get();
  return producer && producer->labels.size() <= kMostLabels &&
         inputs.size() + producer->inputs.size() + 2 <= kMostInputs &&
         (!repeats(input) ||
          (!producer->reduces() && inputs[input].sparseDepth()));
}

PlannedStatement PlannedStatement::absorbing(size_t input) const {
  const PlannedStatement &producer = *producers[input];
  PlannedStatement merged = *this;
  merged.inputs[input] = {};
  merged.producers[input] = nullptr;
  for (int label : producer.labels)
    if (!contains(labels, label))
      merged.labels.push_back(label);
  merged.inputs.insert(merged.inputs.end(), producer.inputs.begin(),
                       producer.inputs.end());
  merged.producers.insert(merged.producers.end(), producer.producers.begin(),
                          producer.producers.end());
  Presence inner = producer.presence.replacing(
      [&](int own) { return Presence::of(inputs.size() + own); });
  merged.presence = presence.replacing(
      [&](int own) { return own == int(input) ? inner : Presence::of(own); });
  if (producer.reduces())
    merged.presence =
        presence.mentions(input) ? merged.presence : merged.presence & inner;
  return merged;
}

LoopPlan planLoops(const PlannedStatement &statement, const Sizes &sizes) {
  return Planner(sizes).best(statement, {}, {}, Placement::Apart);
}

bool isBetterAsFilter(const PlannedStatement &statement, size_t input,
                      const Sizes &sizes) {
  auto intersects = [](const PlannedStatement &own) {
    return std::ranges::count_if(own.inputs, &StoredOperand::sparseDepth) > 1;
  };
  const PlannedStatement *producer = statement.producers[input].get();
  return producer && statement.inputs[input].sparseDepth() &&
         intersects(*producer) && intersects(statement) &&
         kLeastFilterGain * planLoops(statement, sizes).cost <
             planLoops(statement.absorbing(input), sizes).cost;
}

bool isBetterAbsorbed(const PlannedStatement &statement, size_t input,
                      const Sizes &sizes) {
  return planLoops(statement.absorbing(input), sizes).cost <=
         planLoops(statement, sizes).cost;
}

} // namespace tenon::planner
