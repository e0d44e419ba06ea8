// Work by element on matrices that have one pattern, which the result then has
// too. The rows of a whole chunk are taken as one list, so short rows cost no
// more than long ones.

#include "Conversion/ITToSCF/Walker.h"

using namespace mlir;

namespace tenon::it {

/// Whether it has a list of the nest's second label for each of its first.
static bool hasRowsOf(const Access &access, IndicesOp nest) {
  Format format = access.format();
  return format.rank == 2 && format.levels[0].kind == LevelKind::Dense &&
         format.levels[1].kind == LevelKind::Compressed &&
         access.byLevel() ==
             Access::plain({}, nest.getBody()->getArguments()).subscripts;
}

bool Walker::mayTakeRowsAtOnce(const Loop &loop) const {
  IndicesOp nest = loop.nest;
  ComputeOp statement = analysis.result;
  if (!vectorBytes || !operands.assembler || loop.number ||
      !isSimple(analysis.tree) || !hasRowsOf(targetOf(statement), nest))
    return false;
  auto isRows = [&](int number) {
    return number < int(analysis.accesses.size()) &&
           hasRowsOf(analysis.accesses[number], nest);
  };
  return !loop.presence.holds(std::not_fn(isRows)) &&
         llvm::any_of(loop.accesses, isRows) &&
         llvm::all_of(nest.getBody()->getArguments(), [&](Value label) {
           return analysis.isAlikeAlong(statement, label) &&
                  llvm::all_of(loop.accesses, [&](int number) {
                    return isRows(number) ||
                           !analysis.accesses[number].uses(label);
                  });
         });
}

void Walker::emitRowsAtOnce(const Loop &rows, const Scope &scope) {
  Loop loop = rows;
  loop.label = loop.nest.getBody()->getArgument(loop.number = 1);
  SmallVector<Driver> drivers;
  for (int number : loop.accesses) {
    const Access &access = analysis.accesses[number];
    if (!access.uses(loop.label))
      continue;
    const Level *level = operands.tensors.at(access.tensor)->levels[1].get();
    drivers.push_back({number,
                       level,
                       {loop.label},
                       {level->positionsBefore(rows.range.begin),
                        level->positionsBefore(rows.range.end)}});
  }
  auto endOf = [](const Driver &driver, Scalar row) {
    return driver.level->positionsBefore(row + 1) - driver.steps.begin;
  };
  auto areAlike = [&](const Driver &other) {
    auto haveSameEnds = [&] {
      return Scalar(forLoop(rows.range.begin, rows.range.end, 1,
                            {indexConstant(0)},
                            [&](Scalar row, Values bits) -> Values {
                              return {bits[0] | (endOf(drivers[0], row) ^
                                                 endOf(other, row))};
                            })[0]) == 0;
    };
    return choose(haveSameCoordinates(drivers[0], other), haveSameEnds,
                  [] { return ta::flag(false); });
  };

  Assembler &assembler = *operands.assembler;
  Scalar isOnePattern = assembler.remembered([&] {
    Scalar all = ta::flag(true);
    for (const Driver &other : llvm::drop_begin(drivers))
      all = choose(all, [&] { return areAlike(other); }, [&] { return all; });
    return all;
  });
  auto atOnce = [&] {
    Scalar first = assembler.reserveRun(indexConstant(0));
    emitListInVectors(loop, drivers, scope);
    if (isCounting())
      return;
    Scalar count = assembler.reserveRun(indexConstant(0)) - first;
    forLoop(rows.range.begin, rows.range.end, 1, [&](Scalar row) {
      assembler.endRow(row, first + min(endOf(drivers[0], row), count));
    });
  };
  ifThen(isOnePattern, atOnce, [&] { emitDense(rows, scope); });
}

} // namespace tenon::it
