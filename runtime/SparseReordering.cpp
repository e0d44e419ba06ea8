// Stores a tensor's levels in another order. Each entry gets a key, with its
// coordinates side by side in the new order. A radix sort orders the keys, and
// an entry then starts a new list at each level from the first in which its key
// differs from the one before. Each step cuts the entries into parts.

#include "runtime/SparseReordering.h"

#include "runtime/SparseParts.h"

namespace tenon::runtime {
namespace {

using enum LevelKind;

/// The places that so wide a digit writes to stay in the first cache.
constexpr int kWidestDigit = 11;
constexpr int64_t kLeastPart = 8192, kMostParts = 64;

struct Record {
  uint64_t key;
  /// Of its value, in the source.
  int64_t position;
};

/// An array of indices of either width.
struct Indices {
  Indices(SparseView::Span span, const SparseView &view)
      : data(span.data), isWide(view.indexType == TENON_I64) {}

  int64_t operator[](int64_t at) const {
    return isWide ? static_cast<int64_t *>(data)[at]
                  : static_cast<int32_t *>(data)[at];
  }
  void set(int64_t at, int64_t number) const {
    if (isWide)
      static_cast<int64_t *>(data)[at] = number;
    else
      static_cast<int32_t *>(data)[at] = number;
  }

  void *data;
  bool isWide;
};

int bitsFor(int64_t size) { return 64 - __builtin_clzll((size - 1) | 1); }

struct Reordering {
  int64_t count, parts;
  /// Where each level's coordinate begins in a key, and each dimension's.
  int shifts[kMaxLevels], shiftOfDimension[kMaxLevels];
  Record *records;

  int64_t firstOf(int64_t part) const { return count * part / parts; }
  /// For each part and level, the positions that come before it.
  int64_t *before(int64_t part) {
    return reinterpret_cast<int64_t *>(this + 1) + part * kMaxLevels;
  }
  /// The bits in which an entry differs from the one before it.
  uint64_t changeAt(int64_t at) const {
    return at ? records[at].key ^ records[at - 1].key : ~uint64_t(0);
  }
};

/// Writes the records under some of a level's positions, whose parent is one.
void listRecords(const Reordering &state, const SparseView &from, int64_t level,
                 int64_t begin, int64_t end, uint64_t above) {
  const Format &format = from.format;
  int shift = state.shiftOfDimension[format.levels[level].dimension];
  Indices coordinates(from.levels[level].coordinates, from);
  bool isDense = format.levels[level].kind == Dense;
  int64_t first = isDense ? begin - begin % from.levelSize(level) : 0;
  for (int64_t at = begin; at < end; ++at) {
    uint64_t key = above | uint64_t(isDense ? at - first : coordinates[at])
                               << shift;
    if (level + 1 == format.rank) {
      state.records[at] = {key, at};
      continue;
    }
    int64_t size =
        format.levels[level + 1].kind == Dense ? from.levelSize(level + 1) : 1;
    Indices positions(from.levels[level + 1].positions, from);
    bool hasLists = format.levels[level + 1].hasPositions();
    listRecords(state, from, level + 1, hasLists ? positions[at] : at * size,
                hasLists ? positions[at + 1] : (at + 1) * size, key);
  }
}

/// How many of the new levels must be sorted by. Entries that agree in those
/// are in order already, if the source has the other levels in the same order.
int64_t levelsToSort(const Format &from, const Format &to) {
  int64_t level = to.rank;
  for (int64_t old = from.rank; level > 0 && old-- > 0;)
    level -= from.levels[old].dimension == to.levels[level - 1].dimension;
  return level;
}

/// A stable counting sort into `spare`. Each part counts for itself, so that
/// all can then write at once.
void sortByDigit(Context &context, const Reordering &state, int shift, int bits,
                 int64_t *cursors, Record *spare) {
  int64_t digits = int64_t(1) << bits;
  const Record *records = state.records;
  forEachPart(context, state.parts, [&](int64_t part) {
    int64_t *own = cursors + part * digits;
    memset(own, 0, digits * sizeof(int64_t));
    for (int64_t at = state.firstOf(part), end = state.firstOf(part + 1),
                 mask = digits - 1, low = shift;
         at < end; ++at)
      ++own[records[at].key >> low & mask];
  });
  for (int64_t digit = 0, sum = 0; digit < digits; ++digit)
    for (int64_t part = 0; part < state.parts; ++part) {
      int64_t &cursor = cursors[part * digits + digit];
      sum += cursor;
      cursor = sum - cursor;
    }
  forEachPart(context, state.parts, [&](int64_t part) {
    int64_t *own = cursors + part * digits;
    for (int64_t at = state.firstOf(part), end = state.firstOf(part + 1),
                 mask = digits - 1, low = shift;
         at < end; ++at)
      spare[own[records[at].key >> low & mask]++] = records[at];
  });
}

/// Sorts by the keys' bits from `low` up to `high`.
bool sortRecords(Context &context, Reordering &state, int low, int high) {
  int widest = state.count < kLeastPart ? 8 : kWidestDigit;
  int passes = (high - low + widest - 1) / widest;
  int bits = (high - low + passes - 1) / passes;
  auto *spare = context.allocateArray<Record>(state.count);
  auto *cursors = context.allocateArray<int64_t>(state.parts << bits);
  if (!spare || !cursors)
    return false;
  for (int shift = low; shift < high; shift += bits) {
    sortByDigit(context, state, shift, bits, cursors, spare);
    Record *sorted = spare;
    spare = state.records;
    state.records = sorted;
  }
  context.memory.release(spare);
  context.memory.release(cursors);
  return true;
}

/// Writes one part's share of a level's coordinates, and the starts of its
/// lists.
void writeLevel(Reordering &state, const SparseView &to, int64_t level,
                int64_t part) {
  Indices coordinates(to.levels[level].coordinates, to),
      positions(to.levels[level].positions, to);
  const Record *records = state.records;
  int shift = state.shifts[level], above = level ? state.shifts[level - 1] : 0;
  uint64_t mask = (uint64_t(1) << bitsFor(to.levelSize(level))) - 1;
  int64_t begin = state.firstOf(part), end = state.firstOf(part + 1);
  int64_t next = state.before(part)[level];
  bool isUnderDense = level == 1 && to.format.levels[0].kind == Dense;
  int64_t parent = !level          ? begin > 0
                   : !isUnderDense ? state.before(part)[level - 1]
                   : begin         ? (records[begin - 1].key >> above) + 1
                                   : 0;
  for (int64_t at = begin; at < end; ++at) {
    uint64_t change = state.changeAt(at);
    if (isUnderDense)
      while (uint64_t(parent) <= records[at].key >> above)
        positions.set(parent++, next);
    else if (level ? change >> above : !at)
      positions.set(parent++, next);
    if (change >> shift)
      coordinates.set(next++, records[at].key >> shift & mask);
  }
  while (end == state.count && parent < to.levels[level].positions.count)
    positions.set(parent++, next);
}

} // namespace

bool isReordering(const SparseView &from, const SparseView &to) {
  int64_t largest = to.indexType == TENON_I32 ? INT32_MAX : int64_t(1) << 48;
  if (!from.values.count || from.values.count > largest ||
      !from.format.isAppendable() || to.format.isDense())
    return false;
  int bits = 0;
  for (int64_t level = 0; level < to.format.rank; ++level) {
    LevelKind kind = to.format.levels[level].kind;
    if ((kind != Compressed && (level || kind != Dense)) ||
        to.levelSize(level) > largest)
      return false;
    bits += bitsFor(to.levelSize(level));
  }
  return bits < 64;
}

void *measureReordering(Context &context, const SparseView &from,
                        SparseView &to) {
  int64_t count = from.values.count, rank = to.format.rank;
  int64_t parts = count / kLeastPart + 1;
  parts = parts < context.threads ? parts : context.threads;
  parts = parts < kMostParts ? parts : kMostParts;
  auto *state = static_cast<Reordering *>(context.allocate(
      sizeof(Reordering) + (parts + 1) * kMaxLevels * sizeof(int64_t)));
  auto *records = context.allocateArray<Record>(count);
  if (!state || !records)
    return nullptr;
  *state = {.count = count, .parts = parts, .records = records};
  int bits = 0;
  for (int64_t level = rank - 1; level >= 0; --level) {
    state->shifts[level] =
        state->shiftOfDimension[to.format.levels[level].dimension] = bits;
    bits += bitsFor(to.levelSize(level));
  }

  // More pieces than threads, since the first level's shares may be uneven.
  int64_t pieces = parts == 1 ? 1 : 8 * parts;
  int64_t top = from.format.levels[0].kind == Dense
                    ? from.levelSize(0)
                    : from.levels[0].coordinates.count;
  forEachPart(context, pieces, [&](int64_t piece) {
    listRecords(*state, from, 0, top * piece / pieces,
                top * (piece + 1) / pieces, 0);
  });
  if (int64_t sorted = levelsToSort(from.format, to.format);
      sorted && !sortRecords(context, *state, state->shifts[sorted - 1], bits))
    return nullptr;

  forEachPart(context, parts, [&](int64_t part) {
    int64_t begin = state->firstOf(part), end = state->firstOf(part + 1);
    for (int64_t level = 0; level + 1 < rank; ++level) {
      int64_t changes = 0;
      for (int64_t at = begin; at < end; ++at)
        changes += state->changeAt(at) >> state->shifts[level] != 0;
      state->before(part + 1)[level] = changes;
    }
    state->before(part + 1)[rank - 1] = end - begin;
  });
  for (int64_t level = 0, parents = 1; level < rank; ++level) {
    state->before(0)[level] = 0;
    for (int64_t part = 0; part < parts; ++part)
      state->before(part + 1)[level] += state->before(part)[level];
    if (to.format.levels[level].kind == Dense) {
      parents = to.levelSize(level);
      continue;
    }
    to.levels[level].positions.count = parents + 1;
    parents = to.levels[level].coordinates.count = state->before(parts)[level];
  }
  to.values.count = count;
  return state;
}

void finishReordering(Context &context, const SparseView &from,
                      const SparseView &to, void *measured) {
  auto &state = *static_cast<Reordering *>(measured);
  forEachPart(context, state.parts, [&](int64_t part) {
    for (int64_t level = 0; level < to.format.rank; ++level)
      if (to.format.levels[level].kind != Dense)
        writeLevel(state, to, level, part);
    withBitsOf(to.type, [&]<typename Bits>(Bits) {
      const Record *records = state.records;
      auto *values = static_cast<const Bits *>(from.values.data);
      auto *moved = static_cast<Bits *>(to.values.data);
      for (int64_t at = state.firstOf(part), end = state.firstOf(part + 1);
           at < end; ++at)
        moved[at] = values[records[at].position];
    });
  });
  context.memory.release(state.records);
  context.memory.release(measured);
}

} // namespace tenon::runtime
