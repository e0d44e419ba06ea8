#include "Conversion/ITToSCF/Levels.h"

using namespace mlir;

namespace tenon::it {
namespace {

class DenseLevel : public Level {
public:
  explicit DenseLevel(Scalar size) : size(size) {}

  bool lists() const override { return false; }
  Scalar locate(Scalar parent, Scalar coordinate) const override {
    return parent * size + coordinate;
  }
  Range steps(const Cursor &) const override {
    return {indexConstant(0), size};
  }
  Scalar coordinateAt(Scalar step) const override { return step; }
  Scalar positionsBefore(Scalar parent) const override { return parent * size; }

private:
  Scalar size;
};

class SingletonLevel : public Level {
public:
  SingletonLevel(Buffer coordinates, bool repeating)
      : coordinates(coordinates), repeating(repeating) {}

  Range steps(const Cursor &parent) const override {
    return {parent.position, parent.end};
  }
  Scalar coordinateAt(Scalar step) const override {
    return coordinates.loadIndex(step);
  }
  Scalar coordinateAhead(Scalar step, int64_t steps) const override {
    return coordinateAt(min(step + steps, coordinates.length() - 1));
  }
  Buffer list() const override { return coordinates; }
  bool repeats() const override { return repeating; }
  Scalar positionsBefore(Scalar parent) const override { return parent; }

private:
  Buffer coordinates;
  bool repeating;
};

class CompressedLevel : public SingletonLevel {
public:
  CompressedLevel(Buffer positions, Buffer coordinates, bool repeating)
      : SingletonLevel(coordinates, repeating), positions(positions) {}

  Range steps(const Cursor &parent) const override {
    return {positionsBefore(parent.position),
            positionsBefore(parent.position + 1)};
  }
  Buffer starts() const override { return positions; }
  Scalar listCount() const override { return positions.length() - 1; }
  Scalar positionsBefore(Scalar parent) const override {
    return positions.loadIndex(parent);
  }

private:
  Buffer positions;
};

/// A first level with a table of where each coordinate starts, as CSR has. With
/// too few coordinates to pay for that, the table is empty and it searches.
class TabulatedLevel : public CompressedLevel {
public:
  TabulatedLevel(const Level &plain, Scalar size)
      : CompressedLevel(plain.starts(), plain.list(), plain.repeats()) {
    constexpr int64_t kSparsest = 64;
    Scalar count = list().length(), pays = size / kSparsest < count;
    table = Buffer::allocate(list().elementType(), select(pays, size + 1, 0));
    table.fill(0);
    forLoop(0, select(pays, count, 0), 1, [&](Scalar step) {
      table.store(coordinateAt(step) + 1, step + 1);
    });
    table.takeRunningMaximum();
  }

  Cursor find(const Cursor &parent, Scalar coordinate) const override {
    Values run = ifElse(
        coordinate + 1 < table.length(),
        [&] {
          return Values{table.loadIndex(coordinate),
                        table.loadIndex(coordinate + 1)};
        },
        [&] {
          Cursor found = Level::find(parent, coordinate);
          return Values{found.position,
                        repeats() ? found.end
                                  : select(found.present, found.position + 1,
                                           found.position)};
        });
    return {1, run[0], repeats() ? Scalar(run[1]) : Scalar(),
            Scalar(run[0]) < run[1] && parent.present};
  }

  Buffer table;
};

class SlotsLevel : public SingletonLevel {
public:
  SlotsLevel(Buffer coordinates, Scalar rows)
      : SingletonLevel(coordinates, false),
        width(coordinates.length() / max(rows, 1)) {}

  Range steps(const Cursor &parent) const override {
    Scalar begin = parent.position * width;
    return {begin, firstWhere(begin, begin + width, [&](Scalar step) {
              return coordinateAt(step) < 0;
            })};
  }
  Buffer list() const override { return {}; }
  Scalar positionsBefore(Scalar parent) const override {
    return parent * width;
  }

private:
  Scalar width;
};

/// Lists one row of a row of blocks: step s is column s % c of block s / c.
class BlocksLevel : public Level {
public:
  BlocksLevel(Buffer positions, Buffer coordinates, const Format &format,
              Scalar size)
      : positions(positions), coordinates(coordinates), rows(format.blockRows),
        columns(format.blockColumns), size(size) {}

  Range steps(const Cursor &parent) const override {
    Scalar blockRow = over(parent.position, rows);
    Scalar begin = positions.loadIndex(blockRow) * columns;
    Scalar end = positions.loadIndex(blockRow + 1) * columns;
    return {begin,
            choose(
                begin < end,
                [&] { return end - max(coordinateAt(end - 1) + 1 - size, 0); },
                [&] { return end; })};
  }
  Scalar coordinateAt(Scalar step) const override {
    return coordinates.loadIndex(over(step, columns)) * columns +
           within(step, columns);
  }
  Scalar positionAt(const Cursor &parent, Scalar step) const override {
    return rowInBlock(parent, over(step, columns)) + within(step, columns);
  }
  int64_t blockWidth() const override { return columns; }
  std::pair<Scalar, Scalar> startOfBlock(const Cursor &parent,
                                         Scalar block) const override {
    return {coordinates.loadIndex(block) * columns, rowInBlock(parent, block)};
  }
  Scalar positionsBefore(Scalar parent) const override {
    return positions.loadIndex(over(parent, rows)) * (rows * columns);
  }

private:
  Scalar rowInBlock(const Cursor &parent, Scalar block) const {
    return (block * rows + within(parent.position, rows)) * columns;
  }
  static Scalar over(Scalar index, int64_t side) {
    return (index.asUnsigned() / side).asUnsigned(false);
  }
  static Scalar within(Scalar index, int64_t side) {
    return (index.asUnsigned() % side).asUnsigned(false);
  }

  Buffer positions, coordinates;
  int64_t rows, columns;
  Scalar size;
};

} // namespace

Range Level::stepsIfPresent(const Cursor &parent) const {
  Values range = ifElse(
      parent.present,
      [&]() -> Values {
        auto [begin, end] = steps(parent);
        return {begin, end};
      },
      []() -> Values { return {indexConstant(0), indexConstant(0)}; });
  return {range[0], range[1]};
}

Scalar Level::seek(Range range, Scalar coordinate) const {
  return firstWhere(range.begin, range.end, [&](Scalar step) {
    return coordinateAt(step) >= coordinate;
  });
}

Cursor Level::find(const Cursor &parent, Scalar coordinate) const {
  if (!lists())
    return {parent.level + 1,
            locate(parent.position, coordinate),
            {},
            parent.present};
  Range range = stepsIfPresent(parent);
  Scalar step = seek(range, coordinate);
  Scalar found = choose(
      step < range.end, [&] { return coordinateAt(step) == coordinate; },
      [] { return constant(0, builder().getI1Type()); });
  return {parent.level + 1, positionAt(parent, step),
          repeats() ? seek({step, range.end}, coordinate + 1) : Scalar(),
          found};
}

StoredTensor::StoredTensor(const Format &format, ArrayRef<Value> sizes,
                           ArrayRef<Value> arrays, Type element)
    : values(Buffer::flatten(arrays.back(), element)) {
  for (auto [number, level] : llvm::enumerate(format)) {
    Buffer positions(level.hasPositions() ? arrays.consume_front() : Value());
    Buffer coordinates(level.hasCoordinates() ? arrays.consume_front()
                                              : Value());
    bool repeats = format.repeats(number);
    switch (level.kind) {
    case LevelKind::Dense:
      levels.push_back(std::make_shared<DenseLevel>(sizes[level.dimension]));
      break;
    case LevelKind::Compressed:
    case LevelKind::Repeating:
      levels.push_back(
          std::make_shared<CompressedLevel>(positions, coordinates, repeats));
      break;
    case LevelKind::Singleton:
      levels.push_back(std::make_shared<SingletonLevel>(coordinates, repeats));
      break;
    case LevelKind::Slots:
      levels.push_back(std::make_shared<SlotsLevel>(coordinates, sizes[0]));
      break;
    case LevelKind::Blocks:
      levels.push_back(std::make_shared<BlocksLevel>(positions, coordinates,
                                                     format, sizes[1]));
    }
  }
}

Buffer StoredTensor::tabulateFirstLevel(Scalar size) {
  auto level = std::make_shared<TabulatedLevel>(*levels[0], size);
  levels[0] = level;
  return level->table;
}

} // namespace tenon::it
