// Chooses the order of a statement's loops, and where its producers go, by a
// count of steps.

#ifndef TENON_PLANNER_LOOPCOST_H
#define TENON_PLANNER_LOOPCOST_H

#include "Planner/Operands.h"
#include "Planner/Presence.h"

#include <memory>

namespace tenon::planner {

enum class Placement {
  /// In a tree of its own.
  Apart,
  /// Inside the loops of all its result's labels, giving one entry: a pull.
  Scalar,
  /// Inside those of all but one, giving a row: a push.
  Row
};

struct PlannedStatement {
  std::vector<int> labels;
  StoredOperand target;
  std::vector<StoredOperand> inputs;
  Presence presence;
  /// For each input, the statement that computes it for this one alone, or
  /// null. Its target has the labels of that input.
  std::vector<std::shared_ptr<const PlannedStatement>> producers;
  /// Whether the labels that the target lacks are reduced by adding.
  bool adds = true;
  /// Where the user wants the producers; `Apart` leaves it to the costs.
  Placement wanted = Placement::Apart;

  bool reduces() const;
  /// Whether it has a loop that the input does not vary with.
  bool repeats(size_t input) const;
  /// Whether merging an input's producer into it would repeat no sum, and leave
  /// a statement of a manageable size.
  bool canAbsorb(size_t input) const;
  /// The statement that this gives. The producer's inputs come last.
  PlannedStatement absorbing(size_t input) const;
};

struct LoopPlan {
  /// Outermost first, starting with the loops that a consumer provides.
  std::vector<int> order;
  Placement placement = Placement::Apart;
  /// How many of the consumer's loops it is inside.
  size_t depth = 0;
  /// One for each input.
  std::vector<LoopPlan> producers;
  /// With that of the producers.
  double cost = 0;
  /// How often the statement runs, in all and for each visit of its place.
  double terms = 0, termsEach = 0;
};

LoopPlan planLoops(const PlannedStatement &statement, const Sizes &sizes);

/// Whether an input's producer intersects sparse tensors and leaves so few
/// entries, that finding those first spares most searches of another one. Its
/// tensors may well share their patterns, so the gain has to be large.
bool isBetterAsFilter(const PlannedStatement &statement, size_t input,
                      const Sizes &sizes);

/// Whether the statement is better with an input's producer merged into it.
bool isBetterAbsorbed(const PlannedStatement &statement, size_t input,
                      const Sizes &sizes);

} // namespace tenon::planner

#endif // TENON_PLANNER_LOOPCOST_H
