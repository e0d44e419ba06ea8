// Prefetches the operands that a loop's later steps will read.

#include "Conversion/ITToSCF/Walker.h"

using namespace mlir;

namespace tenon::it {

/// Of a dense operand beyond this size, so many lines of a later row are
/// prefetched.
static constexpr int64_t kCachedBytes = 4 << 20, kLinesAhead = 5;

/// Of a sparse one with more than so many entries, the list so many steps away.
static constexpr int64_t kCachedEntries = 1 << 18, kListsAhead = 8;

/// Arrays that are read from end to end, and have more entries than a cache
/// keeps, are prefetched so many elements ahead.
static constexpr int64_t kStreamedEntries = 1 << 20, kStepsAhead = 512;

/// A list picks rows of a dense operand in an order that no processor foresees,
/// and those loads hide from it the rows that are taken in order.
void Walker::prefetchRows(const Loop &loop, const Subscript &subscript,
                          function_ref<Scalar()> rowAhead,
                          const Scope &scope) const {
  if (!vectorBytes || isCounting())
    return;
  for (int number : loop.accesses) {
    const Access &access = analysis.accesses[number];
    if (isWorkspace(access.tensor) || ta::isSparse(access.tensor) ||
        access.subscripts.size() != 2 || access.subscripts[0] != subscript ||
        scope.cursors[number].level != 0 ||
        !operands.tensors.lookup(access.tensor))
      continue;
    const StoredTensor &tensor = *operands.tensors.at(access.tensor);
    Numbers numbers(access.tensor);
    int64_t line = 64 / numbers.bytes();
    ifThen(tensor.values.length() > kCachedBytes / 64 * line, [&] {
      Scalar row = rowAhead();
      if (row.isNull())
        return;
      Scalar first = tensor.levels[1]->positionsBefore(row),
             last = tensor.levels[1]->positionsBefore(indexConstant(1)) - 1;
      // Long rows are taken in parts, one for each pass.
      if (scope.vectorLabel &&
          access.subscripts[1] == Subscript{scope.vectorLabel}) {
        Scalar column = scope.labels.at(scope.vectorLabel);
        first = first + column;
        last = min(last - column, scope.lanes.count - 1);
      }
      for (int64_t index : llvm::seq(kLinesAhead))
        prefetch(tensor.values.value(),
                 (first + min(last, index * line)) * numbers.parts(),
                 CacheLevel::First);
    });
  }
}

/// The same for the rows of a sparse operand, in two steps: where a row starts,
/// and later, when that has come, its first entries.
void Walker::prefetchPickedLists(const Loop &loop, const Driver &driver,
                                 Scalar step, const Scope &scope) const {
  if (!vectorBytes || !driver.subscript.isPlain())
    return;
  for (int number : loop.accesses) {
    const Access &access = analysis.accesses[number];
    if (!ta::isSparse(access.tensor) || access.subscripts.size() != 2 ||
        access.byLevel()[0] != driver.subscript || scope.cursors[number].level)
      continue;
    const StoredTensor &tensor = *operands.tensors.at(access.tensor);
    const Level &rows = *tensor.levels[1];
    if (tensor.levels[0]->lists() || !rows.starts().value())
      continue;
    ifThen(rows.list().length() > kCachedEntries, [&] {
      Scalar row = driver.level->coordinateAhead(step, kListsAhead);
      if (row.isNull())
        return;
      prefetch(rows.starts().value(),
               driver.level->coordinateAhead(step, 2 * kListsAhead),
               CacheLevel::First);
      Scalar first = rows.positionsBefore(row);
      prefetch(rows.list().value(), first, CacheLevel::First);
      Numbers numbers(access.tensor);
      bool readsValues = !isCounting() && analysis.readsValues(access);
      for (int64_t line = 0; line < 2 && readsValues; ++line)
        prefetch(tensor.values.value(),
                 (first + line * 64 / numbers.bytes()) * numbers.parts(),
                 CacheLevel::First);
    });
  }
}

/// The lists under the outermost loop follow each other, but between many short
/// loops the processor's own prefetching falls behind.
void Walker::prefetchList(const Driver &driver, const Scope &scope) const {
  const Access &access = analysis.accesses[driver.access];
  Value list = driver.level->list().value();
  if (!list || scope.cursors[driver.access].level != 1 ||
      access.subscripts.size() != 2 || depthOf(access.byLevel()[0].index) != 0)
    return;
  // Another tensor may pick a few of the rows.
  Value row = access.byLevel()[0].index;
  if (!access.lists(row) &&
      llvm::any_of(analysis.accesses,
                   [&](const Access &other) { return other.lists(row); }))
    return;
  Scalar ahead = driver.steps.begin + kStepsAhead;
  ifThen(driver.level->list().length() > kStreamedEntries, [&] {
    prefetch(list, ahead);
    if (!isCounting() && analysis.readsValues(access))
      prefetch(operands.tensors.at(access.tensor)->values.value(),
               ahead * Numbers(access.tensor).parts());
  });
}

} // namespace tenon::it
