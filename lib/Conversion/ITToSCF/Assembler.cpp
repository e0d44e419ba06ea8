#include "Conversion/ITToSCF/Assembler.h"

#include "Conversion/ITToSCF/Numbers.h"
#include "IR/RT/RTOps.h"
#include "tenon/abi.h"

using namespace mlir;

namespace tenon::it {

Assembler::Assembler(Access target, ValueRange sizes, Scalar chunks)
    : format(target.format()), element(getElementTypeOrSelf(target.tensor)),
      index(
          builder().getIntegerType(ta::indexWidthOf(target.tensor.getType()))),
      subscripts(target.byLevel()), sizes(sizes), chunks(chunks),
      counts(Buffer::allocate(builder().getI64Type(), chunks * format.rank)),
      levels(format.rank) {}

void Assembler::beginChunk(Scalar chunk) {
  currentChunk = chunk;
  isWritten = Variable(ta::flag(false));
  if (!isCounting() && format.levels[format.rank - 1].hasPositions())
    chunkEnd = select(
        chunk + 1 < chunks,
        counts.loadIndex(countAt(min(chunk + 1, chunks - 1), format.rank - 1)),
        values.length());
  for (auto [level, state] : llvm::enumerate(levels))
    if (format.levels[level].hasPositions())
      state.cursor =
          Variable(isCounting() ? indexConstant(0)
                                : counts.loadIndex(countAt(chunk, level)));
}

void Assembler::endChunk(Scalar chunk) {
  for (auto [level, state] : llvm::enumerate(levels))
    if (isCounting() && format.levels[level].hasPositions())
      counts.store(countAt(chunk, level), state.cursor.get());
}

void Assembler::descend(Place place, Coordinates coordinates,
                        function_ref<void(Place)> body) {
  // Levels that share their positions are appended to together.
  int64_t last = place.level;
  while (format.repeats(last))
    ++last;
  if (place.level == format.rank ||
      llvm::any_of(
          ArrayRef(subscripts).slice(place.level, last + 1 - place.level),
          [&](const Subscript &subscript) {
            return coordinates(subscript).isNull();
          }))
    return body(place);
  if (format.levels[place.level].hasPositions())
    append(place, last, coordinates, body);
  else
    descendDense(place, coordinates, body);
}

void Assembler::descendDense(Place place, Coordinates coordinates,
                             function_ref<void(Place)> body) {
  const Subscript &subscript = subscripts[place.level];
  Place inner{place.level + 1,
              place.position * levelSize(place.level) + coordinates(subscript),
              place.isExhaustive && subscript.isPlain() &&
                  llvm::count(subscripts, subscript) == 1};
  if (inner.level == format.rank || !format.levels[inner.level].hasPositions())
    return descend(inner, coordinates, body);

  LevelState &below = levels[inner.level];
  below.closesAll = below.closesAll.value_or(true) && inner.isExhaustive;
  Scalar before = below.cursor.get();
  descend(inner, coordinates, body);
  if (isCounting())
    return;
  Scalar after = below.cursor.get();
  ifThen(ta::flag(inner.isExhaustive) || after != before,
         [&] { below.positions.store(inner.position + 1, after); });
}

void Assembler::append(Place place, int64_t last, Coordinates coordinates,
                       function_ref<void(Place)> body) {
  int64_t next = last + 1;
  while (next < format.rank && !format.levels[next].hasPositions())
    ++next;
  const Variable &cursor = levels[place.level].cursor;
  const Variable &progress =
      next < format.rank ? levels[next].cursor : isWritten;
  if (next == format.rank)
    isWritten.set(0);
  Scalar position = cursor.get();
  Scalar before = next < format.rank ? progress.get() : ta::flag(false);
  descend({last + 1, position, false}, coordinates, body);

  Scalar after = progress.get();
  if (next == last + 1 && next < format.rank)
    levels[next].closesAll = true;
  ifThen(after != before, [&] {
    cursor.set(position + 1);
    if (isCounting())
      return;
    for (int64_t level = place.level; level <= last; ++level)
      levels[level].coordinates.store(position, coordinates(subscripts[level]));
    if (next == last + 1 && next < format.rank)
      levels[next].positions.store(position + 1, after);
  });
}

void Assembler::write(const Place &place, Scalar value, const Lanes &lanes,
                      bool adds) {
  isWritten.set(1);
  if (isCounting())
    return;
  if (adds)
    value = Numbers(element).accumulate(
        Reduction::Add, values.load(place.position, lanes), value);
  values.store(place.position, value, lanes);
}

bool Assembler::takesRuns(const Place &place, Value label) const {
  return place.level + 1 == format.rank &&
         format.levels[place.level].kind == LevelKind::Compressed &&
         subscripts.back() == Subscript{label};
}

Scalar Assembler::reserveRun(Scalar length) {
  Scalar first = levels.back().cursor.get();
  levels.back().cursor.set(first + length);
  return first;
}

void Assembler::writeRun(Scalar position, Scalar coordinates, Scalar value,
                         const Lanes &lanes) const {
  levels.back().coordinates.store(position, coordinates, lanes);
  values.store(position, value, lanes);
}

void Assembler::endRow(Scalar row, Scalar position) const {
  levels[1].positions.store(row + 1, position);
}

/// A dense level has no count, so its place is free.
Scalar Assembler::remembered(function_ref<Scalar()> find) const {
  if (!isCounting())
    return counts.load(countAt(currentChunk, 0)) != 0;
  Scalar holds = find();
  counts.store(countAt(currentChunk, 0), holds);
  return holds;
}

void Assembler::allocate(bool writesAll) {
  Scalar count = indexConstant(1), fits = ta::flag(true);
  SmallVector<std::pair<Scalar, Scalar>> lengths;
  for (auto [level, stored] : llvm::enumerate(format)) {
    Scalar parents = count;
    if (stored.hasPositions())
      count = forLoop(0, chunks, 1, {indexConstant(0)},
                      [&](Scalar chunk, Values sum) -> Values {
                        Scalar own = counts.loadIndex(countAt(chunk, level));
                        counts.store(countAt(chunk, level), sum[0]);
                        return {own + sum[0]};
                      })[0];
    if (stored.hasCoordinates())
      fits = fits && count <= INT32_MAX && levelSize(level) <= INT32_MAX;
    else
      count = checkedProduct(count, levelSize(level));
    lengths.emplace_back(parents + 1, count);
  }
  if (index.isInteger(32))
    create<rt::CheckOp>(fits.value(), "a sparse result needs 64-bit indices",
                        ValueRange(), TENON_INDEX_OVERFLOW);

  for (auto [level, stored, state, length] :
       llvm::enumerate(format, levels, lengths)) {
    if (stored.hasCoordinates())
      state.coordinates = Buffer::allocate(index, length.second);
    if (!stored.hasPositions())
      continue;
    state.positions = Buffer::allocate(index, length.first);
    state.positions.store(0, 0);
    if (level == 0) {
      state.positions.store(1, length.second);
      state.closesAll = true;
    }
    if (state.closesAll != true)
      state.positions.fillInParallel(0);
  }
  values = Buffer::allocate(element, count);
  if (format.sparseDepth() < format.rank && !writesAll)
    values.fillInParallel(0);
}

SmallVector<Value> Assembler::finish() {
  SmallVector<Value> arrays;
  for (auto [stored, state] : llvm::zip(format, levels)) {
    Buffer positions = state.positions;
    // An empty segment ends where the one before it does.
    if (stored.hasPositions() && state.closesAll != true)
      positions.takeRunningMaximum();
    if (stored.hasPositions())
      arrays.push_back(positions.value());
    if (stored.hasCoordinates())
      arrays.push_back(state.coordinates.value());
  }
  arrays.push_back(
      values.shaped(RankedTensorType::get({ShapedType::kDynamic}, element),
                    values.length().value()));
  counts.release();
  return arrays;
}

} // namespace tenon::it
