// Checks stored arrays and lists their entries.

#include "runtime/SparseStorage.h"

namespace tenon {
namespace {

using enum LevelKind;

constexpr const char *kOutOfRange = "a coordinate is out of range";

int64_t blocksIn(int64_t size, int64_t side) {
  return size / side + (size % side != 0);
}

/// The loops have no early exit, so that they vectorise.
template <typename Index>
bool allWithin(const Index *numbers, int64_t count, Index low, int64_t size) {
  constexpr int64_t kLargest = sizeof(Index) == 4 ? INT32_MAX : INT64_MAX;
  auto last = Index(size - 1 < kLargest ? size - 1 : kLargest);
  Index outside = 0;
  for (int64_t at = 0; at < count; ++at)
    outside |= (numbers[at] < low) | (numbers[at] > last);
  return !outside;
}

template <typename Index> class Checker {
public:
  Checker(const SparseView &view, bool &canonical)
      : view(view), canonical(canonical) {}

  const char *check() {
    for (int64_t level = 0; level < view.format.rank; ++level) {
      LevelKind kind = view.format.levels[level].kind;
      int64_t size = view.levelSize(level);
      if (kind == Blocks)
        size = blocksIn(size, view.format.blockColumns);
      if (!allWithin<Index>(coordinates(level),
                            view.levels[level].coordinates.count,
                            kind == Slots ? -1 : 0, size))
        return kOutOfRange;
      if (kind == Slots)
        checkSlots(level);
      if (view.format.levels[level].hasPositions() && !checkSegments(level))
        return "its positions decrease";
    }
    return nullptr;
  }

private:
  const Index *coordinates(int64_t level) const {
    return static_cast<const Index *>(view.levels[level].coordinates.data);
  }

  /// Whether an entry fails to come after the one before it.
  bool descends(int64_t level, int64_t at) const {
    while (coordinates(level)[at] == coordinates(level)[at - 1] &&
           view.format.repeats(level))
      ++level;
    return coordinates(level)[at] <= coordinates(level)[at - 1];
  }

  /// Segments are sorted if every descent is at the start of one.
  bool checkSegments(int64_t level) {
    auto [data, count] = view.levels[level].positions;
    auto *positions = static_cast<const Index *>(data);
    Index decreases = 0;
    for (int64_t at = 1; at < count; ++at)
      decreases |= positions[at] < positions[at - 1];
    if (decreases)
      return false;

    int64_t entries = positions[count - 1], descents = 0;
    const Index *own = coordinates(level);
    if (view.format.repeats(level) && !view.format.repeats(level + 1)) {
      // A matrix's entries are compared with no branch, in vectors.
      const Index *next = coordinates(level + 1);
      for (int64_t at = 1; at < entries; ++at)
        descents += (own[at] < own[at - 1]) |
                    ((own[at] == own[at - 1]) & (next[at] <= next[at - 1]));
    } else if (view.format.repeats(level)) {
      for (int64_t at = 1; at < entries; ++at)
        descents += descends(level, at);
    } else {
      for (int64_t at = 1; at < entries; ++at)
        descents += own[at] <= own[at - 1];
    }
    for (int64_t at = 0; at + 1 < count; ++at)
      if (positions[at] > 0 && positions[at] < positions[at + 1])
        descents -= descends(level, positions[at]);
    canonical &= descents == 0;
    return true;
  }

  void checkSlots(int64_t level) {
    int64_t rows = view.levelSize(0), count = view.values.count;
    const Index *own = coordinates(level);
    for (int64_t row = 0; count && row < rows; ++row, own += count / rows)
      for (int64_t slot = 1; slot < count / rows; ++slot)
        canonical &=
            own[slot] < 0 || (own[slot - 1] >= 0 && own[slot - 1] < own[slot]);
  }

  const SparseView &view;
  bool &canonical;
};

template <typename Index, typename Value> struct Lister {
  void visit(int64_t level, int64_t position) {
    if (level == view.format.rank)
      return add(position);
    auto *positions = static_cast<Index *>(view.levels[level].positions.data);
    auto *own = static_cast<Index *>(view.levels[level].coordinates.data);
    int64_t size = view.levelSize(level);
    auto descend = [&](int64_t coordinate, int64_t child) {
      current[view.format.levels[level].dimension] = coordinate;
      visit(level + 1, child);
    };
    switch (view.format.levels[level].kind) {
    case Dense:
      for (int64_t coordinate = 0; coordinate < size; ++coordinate)
        descend(coordinate, position * size + coordinate);
      return;
    case Compressed:
    case Repeating:
      for (int64_t at = positions[position]; at < positions[position + 1]; ++at)
        descend(own[at], at);
      return;
    case Singleton:
      return descend(own[position], position);
    case Slots: {
      int64_t width = view.values.count / view.levelSize(0);
      for (int64_t at = position * width; at < (position + 1) * width; ++at)
        if (own[at] >= 0)
          descend(own[at], at);
      return;
    }
    case Blocks: {
      int64_t rows = view.format.blockRows, columns = view.format.blockColumns;
      for (int64_t block = positions[position / rows];
           block < positions[position / rows + 1]; ++block)
        for (int64_t column = 0;
             column < columns && own[block] * columns + column < size; ++column)
          descend(own[block] * columns + column,
                  (block * rows + position % rows) * columns + column);
    }
    }
  }

  void add(int64_t position) {
    Value value = static_cast<Value *>(view.values.data)[position];
    if (skipZeros && value == Value())
      return;
    for (int64_t dimension = 0; dimension < entries.rank; ++dimension)
      entries.coordinates[dimension][entries.count] = current[dimension];
    static_cast<Value *>(entries.values)[entries.count++] = value;
  }

  const SparseView &view;
  Entries &entries;
  bool skipZeros;
  int64_t current[kMaxLevels];
};

} // namespace

const char *checkLengths(const SparseView &view) {
  // The number of positions of the level above.
  int64_t count = 1;
  for (int64_t level = 0; level < view.format.rank; ++level) {
    auto [positions, coordinates] = view.levels[level];
    LevelKind kind = view.format.levels[level].kind;
    int64_t size = view.levelSize(level);
    if (size < 0)
      return "a size is negative";
    if (kind == Dense) {
      if (__builtin_mul_overflow(count, size, &count))
        return "its dense levels are too large";
      continue;
    }
    if (kind == Singleton && coordinates.count != count)
      return "its coordinate arrays differ in length";
    if (kind == Slots &&
        (count ? coordinates.count % count : coordinates.count))
      return "its rows do not all have the same number of slots";
    if (view.format.levels[level].hasPositions()) {
      if (positions.count - 1 != blocksIn(count, view.format.blockRows))
        return "the number of positions does not fit its shape";
      bool spansCoordinates = withIndexType(view.indexType, [&]<typename I>(I) {
        auto *numbers = static_cast<const I *>(positions.data);
        return numbers[0] == 0 &&
               numbers[positions.count - 1] == coordinates.count;
      });
      if (!spansCoordinates)
        return "its positions must start at 0 and end at the number of "
               "coordinates";
    }
    count =
        coordinates.count * view.format.blockRows * view.format.blockColumns;
  }
  return view.values.count == count
             ? nullptr
             : "the number of values does not fit its coordinates";
}

const char *checkStorage(const SparseView &view, bool &canonical) {
  canonical = true;
  if (const char *refusal = checkLengths(view))
    return refusal;
  return withIndexType(view.indexType, [&]<typename Index>(Index) {
    return Checker<Index>(view, canonical).check();
  });
}

bool Entries::list(const SparseView &view, bool skipZeros) {
  return withValueType(view.type, [&]<typename Value>(Value) {
    int64_t capacity = view.values.count;
    for (int64_t at = 0; skipZeros && at < view.values.count; ++at)
      capacity -= static_cast<Value *>(view.values.data)[at] == Value();
    if (!allocate(view.format.rank, view.type, capacity))
      return false;
    if (capacity)
      withIndexType(view.indexType, [&]<typename Index>(Index) {
        Lister<Index, Value>{view, *this, skipZeros, {}}.visit(0, 0);
      });
    return true;
  });
}

} // namespace tenon
