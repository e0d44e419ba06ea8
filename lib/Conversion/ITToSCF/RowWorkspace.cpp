#include "Conversion/ITToSCF/RowWorkspace.h"

#include "Conversion/ITToSCF/Numbers.h"
#include "Conversion/ITToSCF/VectorSort.h"
#include "IR/RT/RTOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "tenon/abi.h"

#include <numeric>

using namespace mlir;

namespace tenon::it {

/// Rows up to this long are never hashed.
static constexpr int64_t kAlwaysDirect = 1 << 18;
/// Hashing pays once there are this many coordinates for each entry.
static constexpr int64_t kSparsestDirect = 32;
/// A row is lazy with this many slots for each term.
static constexpr int64_t kSparsestEager = 16;
/// Up to so many vectors for each lane, a network beats the runtime's sort.
static constexpr int64_t kSortedVectorsPerLane = 8;
/// Between kernels the row's number and its length wait in the list's padding,
/// beyond what a sort overwrites.
static constexpr int64_t kRowNumberPlace = 32, kLengthPlace = 33;

/// Zeroing a bitmap pays for a list with one in so many of the coordinates.
static constexpr int64_t kSparsestBitmap = 4096;

/// Keeps each worker's part on cache lines of its own, with room past its end.
static Scalar padded(Scalar length) { return (length + 127) & -64; }

RowWorkspace::RowWorkspace(WorkspaceOp op, Scalar entries, Scalar workers,
                           Type index, Scalar terms)
    : reduction(writerOf(op).getReduction()),
      block(op.getType().getShape().drop_front()),
      blockSize(ShapedType::getNumElements(block)),
      marksValues(op.getLookup() && !reduction && block.empty() &&
                  isa<FloatType>(op.getType().getElementType())),
      size(op.getSize()), isHashed(ta::flag(false)), isLazy(isHashed),
      slots(size) {
  Type word = builder().getI64Type();
  if (!entries.isNull()) {
    isHashed = size > kAlwaysDirect && size / kSparsestDirect > entries;
    // A power of two, at most half full.
    Scalar zeros = apply<math::CountLeadingZerosOp>(cast(entries | 1, word));
    slots = select(isHashed, toIndex(constant(1, word) << (65 - zeros)), size);
  }
  if (!terms.isNull())
    isLazy = slots / kSparsestEager > terms;
  placeCount = select(isLazy, slots, indexConstant(0));
  keyCount = select(isHashed, slots, indexConstant(0));
  bitWords = select(isHashed, indexConstant(0), size / 63 + 4);
  auto forAll = [&](Type element, Scalar length) {
    return Buffer::allocate(element, checkedProduct(workers, padded(length)));
  };
  values = forAll(op.getType().getElementType(),
                  checkedProduct(indexConstant(blockSize), slots));
  used = forAll(builder().getI8Type(), slots);
  places = forAll(index, placeCount);
  list = forAll(index, slots);
  keys = forAll(word, keyCount);
  bits = forAll(word, bitWords);
  if (index.isInteger(32))
    create<rt::CheckOp>((size <= INT32_MAX).value(),
                        "a sparse result needs 64-bit indices", ValueRange(),
                        TENON_INDEX_OVERFLOW);
}

void RowWorkspace::release() const {
  for (const Buffer &buffer : {values, used, places, list, keys, bits})
    buffer.release();
}

RowWorkspace RowWorkspace::forWorker(Scalar worker) const {
  RowWorkspace own = *this;
  auto narrow = [&](Buffer &buffer, Scalar length) {
    buffer = buffer.slice(worker * padded(length), length);
  };
  narrow(own.values, slots * blockSize);
  narrow(own.used, slots);
  narrow(own.places, placeCount);
  narrow(own.list, slots);
  narrow(own.keys, keyCount);
  narrow(own.bits, bitWords);
  own.count = Variable(indexConstant(0));
  own.rowNumber = Variable(constant(0, list.elementType()));
  return own;
}

Scalar RowWorkspace::identity(int64_t lanes) const {
  return Numbers(values.elementType())
      .identity(reduction.value_or(Reduction::Add), lanes);
}

Scalar RowWorkspace::bitsOf(Scalar value) const {
  return bitcast(value, builder().getIntegerType(
                            values.elementType().getIntOrFloatBitWidth()));
}

Scalar RowWorkspace::freeMark() const {
  return bitcast(~bitsOf(identity()), values.elementType());
}

void RowWorkspace::initialise() const {
  keys.fill(-1);
  list.store(slots + kLengthPlace, 0);
  ifThen(!isLazy, [&] {
    // Without a reduction, no value is read before it is written.
    if (reduction)
      values.fill(identity());
    if (marksValues)
      values.fill(freeMark());
    else
      used.fill(0);
    bits.fill(0);
  });
  if (keeps == Keeps::Count) {
    list.fill(0);
    list.store(slots + kRowNumberPlace, 1);
  }
}

void RowWorkspace::suspend() const {
  list.store(slots + kLengthPlace, count.get());
}

void RowWorkspace::resume() const {
  count.set(list.loadIndex(slots + kLengthPlace));
  if (keeps == Keeps::Count)
    rowNumber.set(list.load(slots + kRowNumberPlace));
}

/// Keys are never removed: the table has room for all that can come.
Scalar RowWorkspace::slotOf(Scalar coordinate, bool claims) const {
  if (isKnownUsual)
    return coordinate;
  auto probe = [&] {
    Scalar key = cast(coordinate, builder().getI64Type());
    Scalar hash =
        toIndex((key.asUnsigned() * int64_t(0x9e3779b97f4a7c15)) >> 24)
            .asUnsigned(false);
    Scalar slot = whileLoop(
        {hash & (slots - 1)},
        [&](Values at) {
          Scalar held = keys.load(at[0]);
          return held != key && held >= 0;
        },
        [&](Values at) -> Values {
          return {(Scalar(at[0]) + 1) & (slots - 1)};
        })[0];
    if (claims)
      keys.store(slot, key);
    return slot;
  };
  return choose(isHashed, probe, [&] { return coordinate; });
}

Scalar RowWorkspace::isListed(Scalar slot, Scalar coordinate) const {
  Scalar place = toIndex(places.load(slot).asUnsigned());
  Scalar isInside = place < count.get();
  return isInside && list.loadIndex(select(isInside, place, 0)) == coordinate;
}

void RowWorkspace::resetBlock(Scalar slot) const {
  if (blockSize == 1)
    return values.store(slot, identity());
  values.slice(slot * blockSize, indexConstant(blockSize)).fill(identity());
}

void RowWorkspace::enlistLazily(Scalar slot, Scalar coordinate) const {
  Scalar length = count.get(), isOld = isListed(slot, coordinate);
  list.store(length, coordinate);
  places.store(slot, select(isOld, places.loadIndex(slot), length));
  count.set(length + 1 - toIndex(isOld).asUnsigned(false));
  if (blockSize > 1)
    return ifThen(!isOld, [&] { resetBlock(slot); });
  values.store(slot, select(isOld, values.load(slot), identity()));
}

void RowWorkspace::enlist(Scalar slot, Scalar coordinate) const {
  if (defersList)
    return used.store(slot, 1);
  Scalar length = count.get();
  if (keeps == Keeps::Count) {
    count.set(length +
              toIndex(list.load(slot) != rowNumber.get()).asUnsigned(false));
    return list.store(slot, rowNumber.get());
  }
  // With no branch: the list takes every coordinate, and keeps only a new one.
  list.store(length, coordinate);
  count.set(reduction ? length + 1 - toIndex(used.load(slot)) : length + 1);
  if (!marksValues)
    used.store(slot, 1);
}

void RowWorkspace::add(Scalar coordinate, Scalar value,
                       const InBlock &place) const {
  Scalar slot = slotOf(coordinate, true);
  ifThen(place.mayBeNew, [&] {
    ifThen(
        lazy(), [&] { enlistLazily(slot, coordinate); },
        [&] { enlist(slot, coordinate); });
  });
  // An entry that has the mark's own bits becomes the NaN next to it.
  if (marksValues)
    return values.store(slot, keeps == Keeps::Values
                                  ? bitcast(min(bitsOf(value).asUnsigned(), -2),
                                            values.elementType())
                                  : identity());
  if (keeps != Keeps::Values)
    return;
  Scalar at = slot * blockSize + place.offset;
  if (reduction)
    value = Numbers(values.elementType())
                .accumulate(reduction, values.load(at, place.lanes), value);
  values.store(at, value, place.lanes);
}

/// All loads come before the stores, whose places in the list they decide.
void RowWorkspace::addLanes(ArrayRef<Scalar> coordinates, Scalar terms) const {
  SmallVector<Scalar> areOld = llvm::map_to_vector(coordinates, [&](Scalar at) {
    return keeps == Keeps::Count
               ? toIndex(list.load(at) == rowNumber.get()).asUnsigned(false)
               : used.loadIndex(at);
  });
  if (keeps == Keeps::Values) {
    Numbers numbers(values.elementType());
    Scalar sums = numbers.accumulate(reduction, values.gather(coordinates),
                                     numbers.spread(terms, coordinates.size()));
    for (auto [lane, at] : llvm::enumerate(coordinates))
      values.store(at, numbers.laneOf(sums, lane));
  }
  if (defersList) {
    for (Scalar at : coordinates)
      used.store(at, 1);
    return;
  }
  Scalar old = std::accumulate(areOld.begin(), areOld.end(), indexConstant(0));
  int64_t lanes = coordinates.size();
  if (keeps == Keeps::Count) {
    for (Scalar at : coordinates)
      list.store(at, rowNumber.get());
    return count.set(count.get() + lanes - old);
  }
  ifThen(old != lanes, [&] {
    for (auto [at, isOld] : llvm::zip(coordinates, areOld)) {
      used.store(at, 1);
      list.store(count.get(), at);
      count.set(count.get() + 1 - isOld);
    }
  });
}

void RowWorkspace::fillAtOnce(function_ref<void()> add) {
  defersList = isKnownUsual;
  add();
  if (!std::exchange(defersList, false))
    return;
  constexpr int64_t kBytes = 32;
  auto append = [&](Scalar slot, Scalar isUsed) {
    list.store(count.get(), slot);
    count.set(count.get() + isUsed);
  };
  Scalar whole = slots & -kBytes;
  forLoop(0, whole, kBytes, [&](Scalar first) {
    Value packed =
        create<vector::BitCastOp>(withLanes(builder().getI32Type(), 1),
                                  (used.load(first, {kBytes}) != 0).value());
    whileLoop(
        {create<vector::ExtractOp>(packed, 0)},
        [](Values left) { return Scalar(left[0]) != 0; },
        [&](Values left) -> Values {
          Scalar flags = left[0];
          append(first + toIndex(apply<math::CountTrailingZerosOp>(flags)), 1);
          return {flags & (flags - 1)};
        });
  });
  forLoop(whole, slots, 1,
          [&](Scalar slot) { append(slot, used.loadIndex(slot)); });
}

void RowWorkspace::addAll(const RowWorkspace &other) const {
  forLoop(0, other.count.get(), 1, [&](Scalar step) {
    Scalar first = other.positionAt({}, step) * blockSize;
    forLoop(0, blockSize, 1, [&](Scalar offset) {
      add(other.coordinateAt(step), other.values.load(first + offset),
          {offset, {}, offset == 0});
    });
  });
}

void RowWorkspace::sort(int64_t vectorBytes) const {
  Scalar length = count.get();
  auto inRuntime = [&] {
    Scalar words = select(lazy() && length <= size / kSparsestBitmap,
                          indexConstant(0), bitWords);
    ifThen(lazy(), [&] { bits.slice(0, words).fill(0); });
    create<rt::CallOp>(
        TypeRange(),
        list.elementType().isInteger(32) ? "tenon_sort_distinct_32"
                                         : "tenon_sort_distinct_64",
        ValueRange{list.value(), length, bits.value(), size, words});
  };
  int64_t lanes = vectorBytes * 8 / list.elementType().getIntOrFloatBitWidth();
  if (!vectorBytes)
    inRuntime();
  else
    ifThen(
        length <= kSortedVectorsPerLane * lanes * lanes,
        [&] { sortInVectors(list, length, lanes); }, inRuntime);
}

void RowWorkspace::vacate(Scalar slot) const {
  if (keeps == Keeps::Count)
    return;
  if (marksValues)
    return values.store(slot, freeMark());
  used.store(slot, 0);
  if (keeps == Keeps::Values && reduction)
    resetBlock(slot);
}

void RowWorkspace::clear(bool isVacated) const {
  if (keeps == Keeps::Count) {
    Scalar next = rowNumber.get() + 1;
    ifThen(next == 0, [&] { list.fill(0); });
    rowNumber.set(select(next == 0, 1, next));
    list.store(slots + kRowNumberPlace, rowNumber.get());
  } else if (!isVacated) {
    shortLoop(0, count.get(), 1,
              [&](Scalar step) { vacate(positionAt({}, step)); });
  }
  count.set(0);
}

Element RowWorkspace::gather(ArrayRef<Scalar> coordinates) const {
  Scalar held = values.gather(coordinates);
  Scalar present =
      marksValues ? bitsOf(held) != -1 : used.gather(coordinates) != 0;
  return {Numbers(values.elementType()).select(present, held, identity()),
          present};
}

Cursor RowWorkspace::find(const Cursor &parent, Scalar coordinate) const {
  if (parent.level)
    return {parent.level + 1,
            parent.position * block[parent.level - 1] + coordinate,
            {},
            parent.present};
  Scalar slot = slotOf(coordinate, false);
  return {1,
          slot,
          {},
          choose(
              lazy(), [&] { return isListed(slot, coordinate); },
              [&] {
                return marksValues ? bitsOf(values.load(slot)) != -1
                                   : used.load(slot) != 0;
              })};
}

} // namespace tenon::it
