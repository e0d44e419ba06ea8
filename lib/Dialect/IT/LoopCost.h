// Chooses the order of a statement's loops, and where its producers go, by a
// count of steps. It knows no IR.

#ifndef TENON_DIALECT_IT_LOOPCOST_H
#define TENON_DIALECT_IT_LOOPCOST_H

#include "Dialect/IT/Presence.h"

#include <memory>

namespace tenon::it {

/// A tensor as one statement sees it. Labels are numbers.
struct StoredOperand {
  struct Level {
    /// -1 for a fixed position, or for a label that a level above has.
    int label;
    bool isDense;
  };
  std::vector<Level> levels;
  /// Not counting the elements of dense levels at the end.
  double entries = 1;

  size_t sparseDepth() const;
  bool has(int label) const;
  /// Whether loops in this order meet its listed levels after their parents.
  bool canBeRead(const std::vector<int> &order) const;
  /// Whether they meet all but the dense levels at its end in storage order.
  bool canBeAppendedTo(const std::vector<int> &order) const;
};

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
  std::vector<std::unique_ptr<PlannedStatement>> producers;
  /// Where the user wants the producers; `Apart` leaves it to the costs.
  Placement wanted = Placement::Apart;
};

struct LoopPlan {
  /// Outermost first, starting with the loops that a consumer provides.
  std::vector<int> order;
  Placement placement = Placement::Apart;
  /// How many of the consumer's loops it is inside.
  size_t depth = 0;
  /// One for each input.
  std::vector<LoopPlan> producers;
  double cost = 0;
  /// How often the statement runs.
  double terms = 0;
};

LoopPlan planLoops(const PlannedStatement &statement,
                   const std::vector<double> &sizes);

} // namespace tenon::it

#endif // TENON_DIALECT_IT_LOOPCOST_H
