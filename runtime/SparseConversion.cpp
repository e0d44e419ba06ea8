// Changes a tensor's format for generated code, in linear time. The caller
// allocates the result between `tenon_measure_conversion`, which sets the
// lengths of its arrays, and `tenon_finish_conversion`.

#include "runtime/Context.h"
#include "runtime/ElementTypes.h"
#include "runtime/SparseParts.h"
#include "runtime/SparseReordering.h"
#include "runtime/SparseStorage.h"

using namespace tenon;
using namespace tenon::runtime;

namespace {

bool isTransposition(const SparseView &from, const SparseView &to) {
  auto hasCompressedRows = [](const Format &format) {
    return format.rank == 2 && format.levels[0].kind == LevelKind::Dense &&
           format.levels[1].kind == LevelKind::Compressed;
  };
  return hasCompressedRows(from.format) && hasCompressedRows(to.format) &&
         from.format.levels[0].dimension != to.format.levels[0].dimension &&
         from.indexType == to.indexType &&
         (to.indexType == TENON_I64 || to.levelSize(1) <= INT32_MAX);
}

/// A counting sort by column. Each part of the rows counts for itself, so that
/// all can then write at once.
template <typename Index, typename Bits>
void transpose(Context &context, const SparseView &from, const SparseView &to) {
  auto numbers = [](SparseView::Span span) {
    return static_cast<Index *>(span.data);
  };
  const Index *positions = numbers(from.levels[1].positions);
  const Index *coordinates = numbers(from.levels[1].coordinates);
  int64_t rows = from.levelSize(0), columns = to.levelSize(0);
  int64_t count = from.values.count;
  int64_t parts = count / (columns + 8192);
  parts = parts < 1 ? 1 : parts < context.threads ? parts : context.threads;
  auto *cursors = context.allocateArray<Index>(parts * columns);
  if (!cursors)
    return;

  auto firstRow = [&](int64_t part) {
    int64_t low = 0, high = rows;
    while (part < parts && low < high) {
      int64_t middle = (low + high) / 2;
      if (positions[middle] < count / parts * part)
        low = middle + 1;
      else
        high = middle;
    }
    return high;
  };
  forEachPart(context, parts, [&](int64_t part) {
    Index *own = cursors + part * columns;
    memset(own, 0, columns * sizeof(Index));
    for (int64_t at = positions[firstRow(part)],
                 end = positions[firstRow(part + 1)];
         at < end; ++at)
      ++own[coordinates[at]];
  });
  Index sum = 0, *starts = numbers(to.levels[1].positions);
  for (int64_t column = 0; column < columns; ++column) {
    starts[column] = sum;
    for (int64_t part = 0; part < parts; ++part) {
      Index &cursor = cursors[part * columns + column];
      sum += cursor;
      cursor = sum - cursor;
    }
  }
  starts[columns] = sum;
  forEachPart(context, parts, [&](int64_t part) {
    Index *own = cursors + part * columns;
    Index *newCoordinates = numbers(to.levels[1].coordinates);
    auto *values = static_cast<const Bits *>(from.values.data);
    auto *newValues = static_cast<Bits *>(to.values.data);
    for (int64_t row = firstRow(part), last = firstRow(part + 1); row < last;
         ++row)
      for (int64_t at = positions[row], end = positions[row + 1]; at < end;
           ++at) {
        Index place = own[coordinates[at]]++;
        newCoordinates[place] = row;
        newValues[place] = values[at];
      }
  });
  context.memory.release(cursors);
}

/// The entries between the two calls, in memory that the call owns, since an
/// allocation between them may fail.
struct SortedEntries {
  int64_t count;
  int64_t *columns[kMaxLevels + 1];
};

} // namespace

extern "C" {

/// Gives the address of what it keeps for the second call, or 0, as an index.
int64_t tenon_measure_conversion(Context *context, const SparseView *from,
                                 SparseView *to) {
  if (isTransposition(*from, *to)) {
    to->levels[1].positions.count = to->levelSize(0) + 1;
    to->levels[1].coordinates.count = to->values.count = from->values.count;
    return 0;
  }
  if (isReordering(*from, *to))
    return int64_t(uintptr_t(measureReordering(*context, *from, *to)));
  Entries entries;
  TenonStatus status =
      entries.list(*from) ? entries.arrange(*to) : TENON_OUT_OF_MEMORY;
  if (status) {
    context->fail(status, status == TENON_INDEX_OVERFLOW
                              ? "a sparse result needs 64-bit indices"
                              : "there is not enough memory to change a "
                                "tensor's format");
    return 0;
  }
  auto *kept = static_cast<SortedEntries *>(context->allocate(
      sizeof(SortedEntries) +
      (entries.rank + entries.valueWords()) * entries.count * 8));
  if (!kept)
    return 0;
  kept->count = entries.count;
  for (int64_t column = 0; column <= entries.rank; ++column) {
    kept->columns[column] =
        reinterpret_cast<int64_t *>(kept + 1) + column * entries.count;
    memcpy(kept->columns[column],
           column < entries.rank ? entries.coordinates[column] : entries.values,
           entries.count * 8 *
               (column < entries.rank ? 1 : entries.valueWords()));
  }
  return int64_t(uintptr_t(kept));
}

void tenon_finish_conversion(Context *context, const SparseView *from,
                             const SparseView *to, int64_t address) {
  auto *kept = reinterpret_cast<SortedEntries *>(uintptr_t(address));
  if (!kept)
    return withIndexType(to->indexType, [&]<typename Index>(Index) {
      withBitsOf(to->type, [&]<typename Bits>(Bits) {
        transpose<Index, Bits>(*context, *from, *to);
      });
    });
  if (isReordering(*from, *to))
    return finishReordering(*context, *from, *to, kept);
  Entries borrowed;
  borrowed.rank = to->format.rank;
  borrowed.type = to->type;
  borrowed.count = kept->count;
  memcpy(borrowed.coordinates, kept->columns, borrowed.rank * sizeof(void *));
  borrowed.values = kept->columns[borrowed.rank];
  borrowed.pack(*to);
  memset(borrowed.coordinates, 0, sizeof borrowed.coordinates);
  borrowed.values = nullptr;
  context->memory.release(kept);
}
}
