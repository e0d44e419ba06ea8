#include "Conversion/ITToSCF/RowWorkspace.h"

#include "Dialect/RT/RTOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "tenon/abi.h"

using namespace mlir;

namespace tenon::it {

/// Rows up to this long are never hashed.
static constexpr int64_t kAlwaysDirect = 1 << 18;
/// Hashing pays once there are this many coordinates for each entry.
static constexpr int64_t kSparsestDirect = 32;

/// Keeps each worker's part on cache lines of its own.
static Scalar padded(Scalar length) { return (length + 127) & -64; }

RowWorkspace::RowWorkspace(WorkspaceOp op, Scalar entries, Scalar workers,
                           Type index)
    : reduction(writerOf(op).getReduction()), size(op.getSize()),
      isHashed(ta::flag(false)), slots(size) {
  Type word = builder().getI64Type();
  if (!entries.isNull()) {
    isHashed = size > kAlwaysDirect && size / kSparsestDirect > entries;
    // A power of two, at most half full.
    Scalar zeros = apply<math::CountLeadingZerosOp>(cast(entries | 1, word));
    slots = select(isHashed, toIndex(constant(1, word) << (65 - zeros)), size);
  }
  keyCount = select(isHashed, slots, indexConstant(0));
  bitWords = select(isHashed, indexConstant(0), size / 63 + 4);
  auto forAll = [&](Type element, Scalar length) {
    return Buffer::allocate(element, checkedProduct(workers, padded(length)));
  };
  values = forAll(op.getType().getElementType(), slots);
  used = forAll(builder().getI8Type(), slots);
  list = forAll(index, slots);
  keys = forAll(word, keyCount);
  bits = forAll(word, bitWords);
  if (index.isInteger(32))
    create<rt::CheckOp>((size <= INT32_MAX).value(),
                        "a sparse result needs 64-bit indices", ValueRange(),
                        TENON_INDEX_OVERFLOW);
}

void RowWorkspace::release() const {
  for (const Buffer &buffer : {values, used, list, keys, bits})
    buffer.release();
}

RowWorkspace RowWorkspace::forWorker(Scalar worker) const {
  RowWorkspace own = *this;
  auto narrow = [&](Buffer &buffer, Scalar length) {
    buffer = buffer.slice(worker * padded(length), length);
  };
  narrow(own.values, slots);
  narrow(own.used, slots);
  narrow(own.list, slots);
  narrow(own.keys, keyCount);
  narrow(own.bits, bitWords);
  own.count = Variable(indexConstant(0));
  return own;
}

Scalar RowWorkspace::identity() const {
  return ta::identityOf(reduction.value_or(Reduction::Add),
                        values.elementType());
}

void RowWorkspace::initialise() const {
  // Without a reduction, no value is read before it is written.
  if (reduction)
    values.fill(identity());
  used.fill(0);
  keys.fill(-1);
  bits.fill(0);
}

/// Keys are never removed: the table has room for all that can come.
Scalar RowWorkspace::slotOf(Scalar coordinate, bool claims) const {
  if (isKnownDirect)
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

/// Has no branch: the list takes every coordinate, and keeps only a new one.
void RowWorkspace::add(Scalar coordinate, Scalar value) const {
  Scalar slot = slotOf(coordinate, true), length = count.get();
  list.store(length, coordinate);
  count.set(reduction ? length + 1 - toIndex(used.load(slot)) : length + 1);
  used.store(slot, 1);
  if (keepsValues)
    values.store(slot, reduction
                           ? ta::reduce(*reduction, values.load(slot), value)
                           : value);
}

void RowWorkspace::sort() const {
  Scalar length = count.get();
  ifThen(length > 1, [&] {
    create<rt::CallOp>(
        TypeRange(),
        list.elementType().isInteger(32) ? "tenon_sort_distinct_32"
                                         : "tenon_sort_distinct_64",
        ValueRange{list.value(), length, bits.value(), size, bitWords});
  });
}

void RowWorkspace::clear() const {
  shortLoop(0, count.get(), [&](Scalar step) {
    Scalar slot = positionAt({}, step);
    used.store(slot, 0);
    if (keepsValues && reduction)
      values.store(slot, identity());
  });
  count.set(0);
}

Cursor RowWorkspace::lookUp(Scalar coordinate) const {
  Scalar slot = slotOf(coordinate, false);
  return {1, slot, {}, used.load(slot) != 0};
}

} // namespace tenon::it
