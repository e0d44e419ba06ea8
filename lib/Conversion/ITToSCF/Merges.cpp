// Loops that step through several lists together.

#include "Conversion/ITToSCF/Walker.h"

using namespace mlir;

namespace tenon::it {

/// The whole lattice of two lists: both together, then what is left of either.
void Walker::emitTwoLists(const Loop &loop, MutableArrayRef<Driver> drivers,
                          const Scope &scope) {
  Presence both =
      Presence::of(drivers[0].access) & Presence::of(drivers[1].access);
  auto goesOn = [&](Values steps) {
    return steps[0] < drivers[0].steps.end && steps[1] < drivers[1].steps.end;
  };
  // A branch on a match lets the processor run ahead, where patterns are alike.
  Values stops = whileLoop(
      {drivers[0].steps.begin, drivers[1].steps.begin, loop.range.begin},
      goesOn, [&](Values steps) {
        Scalar label = drivers[0].labelAt(steps[0]);
        auto match = [&] {
          Scope inner = scope;
          Values next = steps;
          for (auto [driver, step] : llvm::zip(drivers, next)) {
            Cursor &cursor = inner.cursors[driver.access];
            cursor = {cursor.level + 1,
                      driver.level->positionAt(cursor, step),
                      {},
                      ta::flag(true)};
            step = Scalar(step) + 1;
          }
          emitIteration(loop, label, inner);
          return next;
        };
        return ifElse(label == drivers[1].labelAt(steps[1]), match, [&] {
          return emitRound(loop, drivers, both, ta::flag(false), steps, scope,
                           true);
        });
      });
  for (auto [number, driver] : llvm::enumerate(drivers)) {
    int other = drivers[1 - number].access;
    if (loop.presence.needs(other))
      continue;
    Scope alone = scope;
    alone.cursors[other] = {
        scope.cursors[other].level + 1, indexConstant(0), {}, ta::flag(false)};
    driver.steps.begin = stops[number];
    emitList(loop, driver, alone);
  }
}

void Walker::emitMerge(const Loop &loop, ArrayRef<Driver> drivers,
                       bool mayBeDense, const Scope &scope) {
  const Presence &goesOn = loop.presence;
  auto holds = [&](function_ref<Scalar(size_t)> ofDriver) {
    return evaluate(goesOn, [&](int access) {
      const Driver *driver = llvm::find_if(
          drivers, [&](const Driver &d) { return d.access == access; });
      return driver == drivers.end() ? isPresent(access, scope)
                                     : ofDriver(driver - drivers.begin());
    });
  };
  Scalar isDense = mayBeDense ? holds([](size_t) { return ta::flag(false); })
                              : ta::flag(false);
  Values initial;
  for (const Driver &driver : drivers)
    initial.push_back(driver.skipGaps(driver.steps.begin));
  initial.push_back(loop.range.begin);

  auto condition = [&](Values steps) {
    Scalar more = holds([&](size_t number) {
      return steps[number] < drivers[number].steps.end;
    });
    return mayBeDense ? more && steps.back() < loop.range.end : more;
  };
  whileLoop(initial, condition, [&](Values steps) {
    return emitRound(loop, drivers, goesOn, isDense, steps, scope);
  });
}

/// Takes the least coordinate that a driver has, or the next of all where the
/// loop is dense, and advances the drivers that have it.
Values Walker::emitRound(const Loop &loop, ArrayRef<Driver> drivers,
                         const Presence &goesOn, Scalar isDense, Values steps,
                         const Scope &scope, bool areDistinct) {
  SmallVector<Scalar> labels;
  for (auto [driver, step] : llvm::zip(drivers, steps))
    labels.push_back(choose(
        ta::flag(goesOn.needs(driver.access)) || step < driver.steps.end,
        [&] { return driver.labelAt(step); }, [&] { return loop.range.end; }));
  Scalar label = labels[0];
  for (Scalar other : llvm::drop_begin(labels))
    label = min(label, other);
  label = select(isDense, steps.back(), label);

  // Nothing before the furthest of the drivers that an entry needs can match.
  Scalar furthest;
  for (auto [driver, own] : llvm::zip(drivers, labels))
    if (drivers.size() > 1 && loop.presence.needs(driver.access))
      furthest = furthest.isNull() ? own : max(furthest, own);

  // Some driver has the coordinate. Where LLVM can see that, a union's body is
  // under no branch, which no processor would foresee.
  SmallVector<Scalar> flags;
  Scalar isTaken = isDense;
  for (Scalar own : ArrayRef(labels).drop_back()) {
    flags.push_back(areDistinct ? own < labels[1] : own == label);
    isTaken = isTaken || flags.back();
  }
  flags.push_back(areDistinct ? !isTaken : labels.back() == label || !isTaken);

  Scope inner = scope;
  for (auto [driver, step, matches, own] :
       llvm::zip(drivers, steps, flags, labels)) {
    // All that are behind the furthest go on at once.
    Scalar moves = !goesOn.needs(driver.access) || furthest.isNull() ||
                           drivers.size() == 2 || driver.level->repeats()
                       ? matches
                       : matches || own < furthest;
    Scalar next = step + toIndex(moves).asUnsigned(false);
    if (driver.level->repeats())
      next = advanceWhile(next, driver.steps.end, [&](Scalar at) {
        return driver.level->coordinateAt(at) ==
               driver.subscript.coordinateAt(label);
      });
    Cursor &cursor = inner.cursors[driver.access];
    // A workspace's position is read from its list, which may have ended.
    Scalar position = choose(
        ta::flag(!isWorkspace(analysis.accesses[driver.access].tensor)) ||
            matches,
        [&] { return driver.level->positionAt(cursor, step); },
        [] { return indexConstant(0); });
    cursor = {cursor.level + 1,
              position,
              next,
              matches,
              goesOn.needs(driver.access),
              true};
    step = driver.skipGaps(furthest.isNull() ? next
                                             : driver.leapTo(next, furthest));
  }
  emitIteration(loop, label, inner);
  steps.back() = label + 1;
  return steps;
}

} // namespace tenon::it
