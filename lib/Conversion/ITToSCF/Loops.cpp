// Chooses how a loop steps through its label, and emits those that take a dense
// range or one list.

#include "Conversion/ITToSCF/Walker.h"

#include "IR/Diagnostics.h"
#include "Planner/Costs.h"

using namespace mlir;

namespace tenon::it {

/// A sum over a list this long keeps several partial sums, so that additions
/// overlap.
static constexpr int64_t kLongList = 8, kPartialSums = 4;
/// A list that is this many steps behind another is searched, not stepped.
static constexpr int64_t kLeap = 16;

/// The rows of blocks up to this wide are written out.
static constexpr int64_t kWidestUnrolled = 8;

/// The vector registers that hold a part of the result's row: half of AVX2's.
static constexpr int64_t kRowRegisters = 8;
/// The row of a dense operand that is prefetched is so many steps away.
static constexpr int64_t kRowsAhead = 20;

/// Rows of so many cache lines gain by being read rotated.
static constexpr int64_t kLineBytes = 64, kLeastRotated = 4;

Scalar Walker::Driver::labelAt(Scalar step) const {
  return (level->coordinateAt(step) -
          subscript.coordinateAt(indexConstant(0))) /
         subscript.step;
}

Scalar Walker::Driver::skipGaps(Scalar step) const {
  if (subscript.step == 1)
    return step;
  return advanceWhile(step, steps.end, [&](Scalar at) {
    return subscript.coordinateAt(labelAt(at)) != level->coordinateAt(at);
  });
}

Scalar Walker::Driver::leapTo(Scalar step, Scalar label) const {
  Scalar goal = subscript.coordinateAt(label), probe = step + kLeap;
  Scalar isFar = choose(
      probe < steps.end, [&] { return level->coordinateAt(probe) < goal; },
      [] { return ta::flag(false); });
  return choose(
      isFar, [&] { return level->seek({probe, steps.end}, goal); },
      [&] { return step; });
}

const Level *Walker::listingLevel(int number, const Loop &loop,
                                  const Scope &scope) const {
  const Access &access = analysis.accesses[number];
  SmallVector<Subscript, 4> subscripts = access.byLevel();
  size_t next = scope.cursors[number].level;
  if (next == subscripts.size() || subscripts[next].index != loop.label)
    return nullptr;
  if (auto row = access.tensor.getDefiningOp<WorkspaceOp>())
    return next || analysis.isLookup(row) ? nullptr
                                          : operands.rows.at(row).get();
  if (!next && vectorBytes && analysis.isPicked(access))
    return nullptr;
  const Level *level = operands.tensors.at(access.tensor)->levels[next].get();
  return level->lists() ? level : nullptr;
}

void Walker::emitLoop(IndicesOp nest, unsigned number, const Scope &scope,
                      std::optional<Range> chunk) {
  Value label = nest.getBody()->getArgument(number);
  Loop loop{nest,
            number,
            label,
            chunk.value_or(Range{indexConstant(0), sizeOf(label)}),
            analysis.presenceOf(nest),
            analysis.accessesInside(nest)};
  using planner::Merge, planner::Role;
  std::vector<Role> roles(analysis.accesses.size(), Role::Absent);
  roles.resize(roles.size() + analysis.flags.size(), Role::Unknown);
  for (int access : loop.accesses) {
    std::optional<int64_t> known = isPresent(access, scope).constantInteger();
    roles[access] = known == 0                          ? Role::Absent
                    : listingLevel(access, loop, scope) ? Role::Lists
                    : known                             ? Role::Present
                                                        : Role::Unknown;
  }
  Merge merge = Merge::plan(loop.presence, roles);
  Scope inner = scope;
  inner.place.isExhaustive &= merge.dense == Merge::Dense::Always;
  if (merge.drivers.empty())
    return guard(loop.presence, inner, [&](Scope guarded) {
      if (mayTakeRowsAtOnce(loop))
        return emitRowsAtOnce(loop, guarded);
      emitDense(loop, guarded);
    });

  SmallVector<Driver> drivers;
  for (int access : merge.drivers) {
    const Cursor &cursor = scope.cursors[access];
    const Level *level = listingLevel(access, loop, scope);
    Subscript subscript = analysis.accesses[access].byLevel()[cursor.level];
    Range steps = level->stepsIfPresent(cursor);
    if (chunk || !subscript.isPlain()) {
      steps.begin =
          level->seek(steps, subscript.coordinateAt(loop.range.begin));
      steps.end = level->seek(steps, subscript.coordinateAt(loop.range.end));
    }
    drivers.push_back({access, level, subscript, steps});
    if (vectorBytes)
      prefetchList(drivers.back(), scope);
  }
  bool mayBeDense = merge.dense != Merge::Dense::Never;
  bool areSimple =
      !mayBeDense && llvm::all_of(drivers, std::mem_fn(&Driver::isSimple));
  if (areSimple && drivers.size() == 1)
    emitListOrSearch(loop, drivers[0], inner);
  else if (areSimple && drivers.size() == 2 && loop.isInnermost() &&
           vectorBytes)
    ifThen(
        takesVectors(loop, drivers, inner)
            ? haveSameCoordinates(drivers[0], drivers[1])
            : ta::flag(false),
        [&] { emitListInVectors(loop, drivers, inner); },
        [&] { emitTwoLists(loop, drivers, inner); });
  else
    emitMerge(loop, drivers, mayBeDense, inner);
}

void Walker::emitIteration(const Loop &loop, Scalar coordinate, Scope scope) {
  scope.labels[loop.label] = coordinate;
  resolve(loop.accesses, scope);
  IndicesOp nest = loop.nest;
  auto body = [&](Scope inner) {
    if (loop.number + 1 < nest.getSizes().size())
      emitLoop(nest, loop.number + 1, inner);
    else
      emitBlock(*nest.getBody(), inner);
  };
  guard(loop.presence, scope,
        [&](Scope guarded) { enterResult(nest, guarded, body); });
}

void Walker::emitDense(const Loop &loop, const Scope &scope) {
  auto [begin, end] = loop.range;
  if (isCounting() && analysis.isUniform(loop.label))
    end = min(end, begin + 1);
  else if (vectorBytes && !scope.vectorLabel && !isCounting() &&
           analysis.isVectorisable(loop.label))
    return emitVectors(loop, scope);
  forLoop(begin, end, 1, [&](Scalar coordinate) {
    if (depthOf(loop.label) == 0 || scope.vectorLabel)
      prefetchRows(
          loop, {loop.label}, [&] { return coordinate + kRowsAhead / 2; },
          scope);
    emitIteration(loop, coordinate, scope);
  });
}

/// A vector as wide as a cache line costs two loads unless it starts at one,
/// which NumPy's arrays seldom do. So the rows that the innermost list picks
/// are read line by line, rotated. Sums of lanes are taken by halves, and come
/// out the same in any rotation, provided that the whole row has the same one.
Value Walker::rotationFor(const Loop &loop, int64_t lanes) const {
  if (vectorBytes != kLineBytes || operands.epilogue)
    return {};
  const Access *picked = nullptr;
  int deepest = -1;
  for (int number : loop.accesses) {
    const Access &access = analysis.accesses[number];
    if (isComplex(access.tensor))
      return {};
    if (!access.uses(loop.label) || isWorkspace(access.tensor) ||
        Numbers(access.tensor).bytes() * lanes != kLineBytes)
      continue;
    for (const Subscript &row : access.subscripts)
      if (depthOf(row.index) > deepest &&
          llvm::any_of(analysis.accesses, [&](const Access &other) {
            return other.lists(row.index);
          })) {
        picked = &access;
        deepest = depthOf(row.index);
      }
  }
  auto writesComplex = [](ComputeOp statement) {
    return isComplex(statement.getTensors()[0]);
  };
  auto [begin, end] = loop.range;
  Scalar isWhole = ((begin | end) & (kLeastRotated * lanes - 1)) == 0;
  if (!picked || isWhole.constantInteger() == 0 ||
      llvm::any_of(statementsInside(loop.nest), writesComplex))
    return {};
  return select(isWhole,
                operands.tensors.at(picked->tensor)->values.misalignment(), 0);
}

/// Takes wide vectors while they fit, then narrower ones, then masked ones.
/// Sums that are declared inside the loop become vectors, so a row of the
/// result stays in registers while the loops inside run.
void Walker::emitVectors(const Loop &loop, Scope scope) {
  IndicesOp nest = loop.nest;
  int64_t lanes = vectorBytes / 4, inside = 0;
  // Sums further out change seldom, and may wait on the stack.
  for (WorkspaceOp sum : collect<WorkspaceOp>(nest))
    inside = std::max<int64_t>(
        inside, llvm::range_size(sum->getBlock()->getOps<WorkspaceOp>()));
  SetVector<Value> outside;
  for (ComputeOp statement : statementsInside(nest)) {
    for (Value tensor : statement.getTensors()) {
      Numbers numbers(tensor);
      // A single complex number would pass for a scalar.
      lanes =
          std::min(lanes, std::max<int64_t>(vectorBytes / numbers.bytes(), 2));
    }
    if (Access target = targetOf(statement);
        target.subscripts.empty() && !declares(nest, target.tensor))
      outside.insert(target.tensor);
  }
  // A short row of a fixed length then needs no mask, or fewer lanes.
  std::optional<int64_t> length =
      (loop.range.end - loop.range.begin).constantInteger();
  if (length > 0)
    lanes = std::clamp<int64_t>(llvm::bit_ceil(uint64_t(*length)), 2, lanes);
  Scope inner = scope;
  inner.vectorLabel = loop.label;
  for (Value target : outside) {
    Accumulator &sum = inner.accumulators[target];
    sum.value = Variable(
        Numbers(target).identity(*writerOf(target).getReduction(), lanes));
    sum.isPartial = true;
  }

  SmallVector<int64_t> widths{4, 2};
  // A complex product has too many parts in flight for four vectors.
  if (llvm::any_of(loop.accesses, [&](int number) {
        return isComplex(analysis.accesses[number].tensor);
      }))
    widths = {2};
  // Masked stores are slow, and without sums inside each step has one.
  if (outside.empty() && vectorBytes < kLineBytes)
    widths.push_back(1);
  if (inside) {
    widths.clear();
    for (int64_t registers = llvm::bit_floor(uint64_t(kRowRegisters / inside));
         registers > 1; registers /= 2)
      widths.push_back(registers);
  }
  Scalar next = loop.range.begin, end = loop.range.end;
  Value rotation = rotationFor(loop, lanes);
  auto emitUpTo = [&](Scalar stop, int64_t width, bool isMasked) {
    if ((stop - next).constantInteger() != 0)
      shortLoop(next, stop, width, [&](Scalar first) {
        inner.lanes = {
            width, isMasked ? firstLanes(end - first, width).value() : Value(),
            rotation, lanes};
        emitIteration(loop, first, inner);
      });
    next = stop;
  };
  auto wholeEnd = [&](int64_t width) { return next + ((end - next) & -width); };
  for (int64_t registers : widths)
    if (rotation && registers >= kLeastRotated)
      emitUpTo(select(Scalar(rotation) != 0, wholeEnd(registers * lanes), next),
               registers * lanes, false);
  rotation = {};
  for (int64_t registers : widths)
    emitUpTo(wholeEnd(registers * lanes), registers * lanes, false);
  // A load cannot take its lanes from a masked store that is still on its way,
  // so a short row of a block is done in whole pieces, down to one element.
  auto isFixed = [&](IndicesOp own) {
    return llvm::all_of(
        own.getSizes().drop_front(own == nest ? loop.number : 0),
        [](Scalar size) { return size.constantInteger(); });
  };
  if (length && outside.empty() &&
      llvm::all_of(collect<IndicesOp>(nest), isFixed)) {
    for (int64_t width = lanes; width > 1; width /= 2)
      emitUpTo(wholeEnd(width), width, false);
    if (*length % 2)
      emitIteration(loop, next, scope);
    return;
  }
  emitUpTo(end, lanes, !length || *length % lanes);

  for (Value target : outside) {
    Reduction reduction = *writerOf(target).getReduction();
    const Variable &sum = scope.accumulators[target].value;
    Numbers numbers(target);
    sum.set(numbers.reduce(
        reduction, sum.get(),
        numbers.reduceLanes(reduction, inner.accumulators[target].value.get(),
                            0)));
  }
}

void Walker::emitStep(const Loop &loop, const Driver &driver, Scalar step,
                      Scope scope) {
  Cursor &cursor = scope.cursors[driver.access];
  cursor = {cursor.level + 1,
            driver.level->positionAt(cursor, step),
            {},
            ta::flag(true)};
  emitIteration(loop, driver.labelAt(step), scope);
  auto row =
      analysis.accesses[driver.access].tensor.getDefiningOp<WorkspaceOp>();
  if (row && analysis.isDrained(row))
    operands.rows[row]->vacate(cursor.position);
}

/// Where a list is far longer than the lookup that filters it, such as a hub's
/// beside a leaf's, the lookup's few coordinates are searched for in the list.
/// The loop then costs about the shorter of the two.
void Walker::emitListOrSearch(const Loop &loop, const Driver &driver,
                              const Scope &scope) {
  const int *filter = llvm::find_if(loop.accesses, [&](int number) {
    const Access &access = analysis.accesses[number];
    auto row = access.tensor.getDefiningOp<WorkspaceOp>();
    return row && row.getLookup() && !writerOf(row).getReduction() &&
           access.isStructural(loop.label) && loop.presence.needs(number) &&
           llvm::all_of(inputsOf(writerOf(row)), [](const Access &copied) {
             return !isWorkspace(copied.tensor);
           });
  });
  if (!vectorBytes || filter == loop.accesses.end())
    return emitList(loop, driver, scope);
  const RowWorkspace &row =
      *operands.rows.at(analysis.accesses[*filter].tensor);
  Range wanted = row.steps({});
  auto search = [&] {
    forLoop(wanted.begin, wanted.end, 1, {driver.steps.begin},
            [&](Scalar number, Values from) -> Values {
              Scalar label = row.coordinateAt(number);
              Scalar step =
                  driver.level->seek({from[0], driver.steps.end},
                                     driver.subscript.coordinateAt(label));
              ifThen(step < driver.steps.end, [&] {
                ifThen(driver.labelAt(step) == label,
                       [&] { emitStep(loop, driver, step, scope); });
              });
              return {step};
            });
  };
  ifThen(driver.steps.end - driver.steps.begin >
             (wanted.end + 2) * planner::kSearch,
         search, [&] { emitList(loop, driver, scope); });
}

void Walker::emitList(const Loop &loop, const Driver &driver,
                      const Scope &scope) {
  if (takesVectors(loop, driver, scope))
    return emitListInVectors(loop, driver, scope);
  auto visit = [&](Scalar step, const Scope &inner) {
    prefetchRows(
        loop, driver.subscript,
        [&] { return driver.level->coordinateAhead(step, kRowsAhead); }, inner);
    prefetchPickedLists(loop, driver, step, inner);
    emitStep(loop, driver, step, inner);
  };
  if (vectorBytes && driver.level->blockWidth() > 1 &&
      driver.level->blockWidth() <= kWidestUnrolled && loop.isInnermost())
    return emitBlocks(loop, driver, scope);
  Scalar begin = scatterInVectors(loop, driver, scope), end = driver.steps.end;

  IndicesOp nest = loop.nest;
  auto statement = dyn_cast<ComputeOp>(nest.getBody()->front());
  Value target = statement ? statement.getTensors()[0] : Value();
  if (vectorBytes && !isCounting() && !scope.vectorLabel && statement &&
      llvm::hasSingleElement(*nest.getBody()) &&
      loop.number + 1 == nest.getSizes().size() &&
      statement.getReduction() == Reduction::Add &&
      scope.accumulators.contains(target) &&
      isa<FloatType, ComplexType>(getElementTypeOrSelf(target)) &&
      loop.presence.needs(driver.access)) {
    Scalar first = begin;
    auto inParts = [&] {
      Scalar rest = end - ((end - first) & (kPartialSums - 1));
      std::vector<Scope> parts(kPartialSums, scope);
      const Variable &sum = scope.accumulators.at(target).value;
      for (Scope &part : llvm::drop_begin(parts))
        part.accumulators[target].value = Variable(constant(0, sum.type()));
      forLoop(first, rest, kPartialSums, [&](Scalar step) {
        for (auto [offset, part] : llvm::enumerate(parts))
          visit(step + offset, part);
      });
      for (Scope &part : llvm::drop_begin(parts))
        sum.set(sum.get() + part.accumulators[target].value.get());
      return rest;
    };
    begin = choose(end - first >= kLongList, inParts, [&] { return first; });
  }
  shortLoop(begin, end, 1, [&](Scalar step) { visit(step, scope); });
}

/// Takes a list that comes in blocks by whole blocks, which spares each step a
/// division and a load. Only the ends of a range or of the tensor are left.
void Walker::emitBlocks(const Loop &loop, const Driver &driver,
                        const Scope &scope) {
  int64_t width = driver.level->blockWidth();
  auto [begin, end] = driver.steps;
  Scalar first = (begin + (width - 1)) / width, last = max(end / width, first);
  auto singly = [&](Scalar from, Scalar to) {
    shortLoop(from, to, 1,
              [&](Scalar step) { emitStep(loop, driver, step, scope); });
  };
  singly(begin, min(first * width, end));
  shortLoop(first, last, 1, [&](Scalar block) {
    auto [coordinate, position] =
        driver.level->startOfBlock(scope.cursors[driver.access], block);
    Scalar label = coordinate - driver.subscript.coordinateAt(indexConstant(0));
    for (int64_t offset : llvm::seq(width)) {
      Scope inner = scope;
      Cursor &cursor = inner.cursors[driver.access];
      cursor = {cursor.level + 1, position + offset, {}, ta::flag(true)};
      emitIteration(loop, label + offset, inner);
    }
  });
  singly(last * width, end);
}

} // namespace tenon::it
