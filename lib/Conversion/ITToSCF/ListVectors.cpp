// Innermost loops that take several steps of a list at once. A short list is
// then one or two vectors, and its end is a mask and not a branch.

#include "Conversion/ITToSCF/Walker.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tenon::it {

/// A sum fetches a dense operand's elements one by one, so more lanes would
/// only waste loads on short lists.
static constexpr int64_t kGathered = 4;

/// Lists that have fewer entries in the mean are quicker step by step.
static constexpr int64_t kShortestGathered = 3;

static Scalar anyLane(Scalar flags) {
  return create<vector::ReductionOp>(vector::CombiningKind::OR, flags.value())
      .getResult();
}

static ComputeOp soleStatement(IndicesOp nest) {
  return llvm::hasSingleElement(*nest.getBody())
             ? dyn_cast<ComputeOp>(nest.getBody()->front())
             : ComputeOp();
}

const RowWorkspace *Walker::lookupOf(const Loop &loop,
                                     const Access &access) const {
  return isWorkspace(access.tensor) && access.isStructural(loop.label)
             ? operands.rows.at(access.tensor).get()
             : nullptr;
}

/// Null unless the loop has just one, which can take vectors along its label.
ComputeOp Walker::statementInVectors(const Loop &loop,
                                     const Scope &scope) const {
  IndicesOp nest = loop.nest;
  ComputeOp statement = soleStatement(nest);
  if (!vectorBytes || scope.vectorLabel || !statement ||
      loop.number + 1 != nest.getSizes().size() ||
      !analysis.isAlikeAlong(statement, loop.label))
    return {};
  return statement;
}

bool Walker::takesVectors(const Loop &loop, ArrayRef<Driver> drivers,
                          const Scope &scope) const {
  ComputeOp statement = statementInVectors(loop, scope);
  if (!statement)
    return false;
  Access target = targetOf(statement);
  std::optional<Reduction> reduction = statement.getReduction();
  bool sums = target.subscripts.empty() && reduction &&
              reduction != Reduction::Any && !isCounting();
  if (!sums && !(statement == analysis.result && operands.assembler &&
                 operands.assembler->takesRuns(scope.place, loop.label)))
    return false;
  return readsVectors(loop, drivers, scope, sums, sums);
}

bool Walker::readsVectors(const Loop &loop, ArrayRef<Driver> drivers,
                          const Scope &scope, bool gathersDense,
                          bool gathersRows) const {
  return llvm::all_of(loop.accesses, [&](int number) {
    const Access &access = analysis.accesses[number];
    const Cursor &cursor = scope.cursors[number];
    const Driver *driver = llvm::find_if(
        drivers, [&](const Driver &d) { return d.access == number; });
    if (driver != drivers.end())
      return driver->level->list().value() && driver->subscript.isPlain() &&
             size_t(cursor.level + 1) == access.subscripts.size();
    if (const RowWorkspace *row = lookupOf(loop, access))
      return gathersRows && row->canGather() && !cursor.level &&
             access.subscripts[0].isPlain();
    if (isWorkspace(access.tensor) || ta::isSparse(access.tensor))
      return !access.uses(loop.label) || cursor.present.constantInteger() == 0;
    return gathersDense || !access.uses(loop.label);
  });
}

Element Walker::computeSteps(const Loop &loop, ArrayRef<Driver> drivers,
                             Scalar offset, const Lanes &lanes,
                             Scope scope) const {
  for (int number : loop.accesses) {
    const Access &access = analysis.accesses[number];
    const RowWorkspace *row = lookupOf(loop, access);
    if (!row && (!access.uses(loop.label) || isWorkspace(access.tensor) ||
                 ta::isSparse(access.tensor)))
      continue;
    SmallVector<Scalar> coordinates = drivers[0].level->list().loadIndices(
        drivers[0].steps.begin + offset, lanes.count);
    auto elementAt = [&](Scalar coordinate) {
      Scope one = scope;
      one.labels[loop.label] = coordinate;
      resolve(number, one);
      return read(access, one).value;
    };
    Element elements =
        row ? row->gather(coordinates)
            : Element{Numbers(access.tensor)
                          .join(llvm::map_to_vector(coordinates, elementAt)),
                      scope.cursors[number].present};
    scope.gathered[number] = elements;
  }
  for (const Driver &driver : drivers)
    scope.cursors[driver.access].position = driver.steps.begin + offset;
  scope.vectorLabel = loop.label;
  scope.lanes = lanes;
  return compute(soleStatement(loop.nest), scope);
}

void Walker::emitListInVectors(const Loop &loop, ArrayRef<Driver> drivers,
                               Scope scope) {
  for (const Driver &driver : drivers)
    scope.cursors[driver.access].present = ta::flag(true);
  if (targetOf(soleStatement(loop.nest)).subscripts.empty())
    sumInVectors(loop, drivers, scope);
  else
    appendInVectors(loop, drivers, scope);
}

/// The last vector reads on into the next list, whose coordinates are as valid
/// as any. Only at the end of the arrays are the steps taken singly.
void Walker::sumInVectors(const Loop &loop, ArrayRef<Driver> drivers,
                          const Scope &scope) {
  ComputeOp statement = soleStatement(loop.nest);
  Value target = statement.getTensors()[0];
  Reduction reduction = *statement.getReduction();
  Numbers numbers(target);
  Scalar length = drivers[0].steps.end - drivers[0].steps.begin;
  Scalar hasRoom = ta::flag(true);
  for (const Driver &driver : drivers) {
    Scalar entries = driver.level->list().length(), limit = entries - kGathered;
    if (Scalar lists = driver.level->listCount(); !lists.isNull())
      limit =
          select(entries < lists * kShortestGathered, indexConstant(-1), limit);
    hasRoom = hasRoom && driver.steps.end <= limit;
  }

  auto inVectors = [&] {
    Variable parts(numbers.identity(reduction, kGathered)),
        hasTerms(splat(ta::flag(false), kGathered));
    // Null where a lookup decides for each term.
    Scalar isEachPresent;
    auto add = [&](Scalar offset, Scalar mask) {
      Element term = computeSteps(loop, drivers, offset, {kGathered}, scope);
      Scalar old = parts.get(),
             counts = mask.isNull() ? term.present
                                    : mask & splat(term.present, kGathered);
      parts.set(numbers.select(
          counts, numbers.accumulate(reduction, old, term.value), old));
      if (term.present.lanes())
        hasTerms.set(hasTerms.get() | counts);
      else
        isEachPresent = term.present;
    };
    auto [begin, end] = drivers[0].steps;
    Variable last(begin);
    shortLoop(begin, end - kGathered, kGathered, [&](Scalar step) {
      add(step - begin, {});
      last.set(step + kGathered);
    });
    add(last.get() - begin, firstLanes(end - last.get(), kGathered));
    const Accumulator &sum = scope.accumulators.at(target);
    sum.value.set(
        numbers.reduce(reduction, sum.value.get(),
                       numbers.reduceLanes(reduction, parts.get(), 0)));
    sum.present.set(sum.present.get() ||
                    (isEachPresent.isNull() ? anyLane(hasTerms.get())
                                            : isEachPresent && length > 0));
  };
  ifThen(hasRoom, inVectors, [&] {
    shortLoop(0, length, 1, [&](Scalar offset) {
      Scope inner = scope;
      for (const Driver &driver : drivers) {
        Cursor &cursor = inner.cursors[driver.access];
        ++cursor.level;
        cursor.position = driver.steps.begin + offset;
      }
      emitIteration(loop, drivers[0].labelAt(drivers[0].steps.begin + offset),
                    inner);
    });
  });
}

void Walker::appendInVectors(const Loop &loop, ArrayRef<Driver> drivers,
                             const Scope &scope) {
  int64_t count = vectorBytes / 4;
  for (Value tensor : soleStatement(loop.nest).getTensors())
    count =
        std::clamp<int64_t>(vectorBytes / Numbers(tensor).bytes(), 2, count);
  auto [begin, end] = drivers[0].steps;
  Scalar length = end - begin;
  auto termsAt = [&](Scalar offset, const Lanes &lanes) {
    return computeSteps(loop, drivers, offset, lanes, scope);
  };
  ifThen(termsAt(indexConstant(0), {count}).present, [&] {
    Scalar first = operands.assembler->reserveRun(length);
    if (isCounting())
      return;
    // Masked stores are slow on many processors. A whole vector may overrun the
    // list as long as it stays in the chunk, whose later entries replace it.
    auto write = [&](Scalar from, Scalar to, bool isMasked) {
      shortLoop(from, to, count, [&](Scalar offset) {
        Lanes lanes{count};
        if (isMasked)
          lanes.mask = firstLanes(min(length - offset, count), count);
        operands.assembler->writeRun(
            first + offset,
            drivers[0].level->list().load(begin + offset, lanes),
            termsAt(offset, lanes).value, lanes);
      });
    };
    Scalar room = operands.assembler->endOfChunk() - first;
    for (const Driver &driver : drivers)
      room = min(room, driver.level->list().length() - driver.steps.begin);
    Scalar whole = min(length + (count - 1), room) & -count;
    write(indexConstant(0), whole, false);
    write(whole, length, true);
  });
}

Scalar Walker::scatterInVectors(const Loop &loop, const Driver &driver,
                                Scope scope) {
  auto [begin, end] = driver.steps;
  ComputeOp statement = statementInVectors(loop, scope);
  if (!statement || !statement.getReduction() ||
      statement.getReduction() == Reduction::Any)
    return begin;
  Access target = targetOf(statement);
  const RowWorkspace *row = lookupOf(loop, target);
  if (!row || !row->canGather() || !target.subscripts[0].isPlain() ||
      !readsVectors(loop, driver, scope, true, false))
    return begin;
  scope.cursors[driver.access].present = ta::flag(true);
  Buffer list = driver.level->list();
  Scalar whole = (end - begin) & -kGathered;
  if (Scalar lists = driver.level->listCount(); !lists.isNull())
    whole = select(list.length() < lists * kGathered, indexConstant(0), whole);
  shortLoop(0, whole, kGathered, [&](Scalar offset) {
    Element terms = computeSteps(loop, driver, offset, {kGathered}, scope);
    ifThen(terms.present, [&] {
      row->addLanes(list.loadIndices(begin + offset, kGathered), terms.value);
    });
  });
  return begin + whole;
}

Scalar Walker::haveSameCoordinates(const Driver &a, const Driver &b) const {
  Scalar length = a.steps.end - a.steps.begin;
  Buffer first = a.level->list(), second = b.level->list();
  if (first.elementType() != second.elementType())
    return ta::flag(false);
  int64_t count = vectorBytes / Numbers(first.elementType()).bytes();
  auto compare = [&] {
    Variable differs(splat(ta::flag(false), count));
    shortLoop(0, length, count, [&](Scalar offset) {
      Lanes lanes{count, firstLanes(min(length - offset, count), count)};
      differs.set(differs.get() | (first.load(a.steps.begin + offset, lanes) !=
                                   second.load(b.steps.begin + offset, lanes)));
    });
    return !anyLane(differs.get());
  };
  return choose(length == b.steps.end - b.steps.begin, compare,
                [] { return ta::flag(false); });
}

} // namespace tenon::it
