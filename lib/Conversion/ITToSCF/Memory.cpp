#include "Conversion/ITToSCF/Memory.h"

#include "Builder/Dim.h"
#include "Conversion/ITToSCF/Numbers.h"
#include "IR/RT/RTOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "tenon/abi.h"

using namespace mlir;

namespace tenon::it {

static MemRefType flatType(Type element) {
  return MemRefType::get({ShapedType::kDynamic}, partType(element));
}

Buffer Buffer::local(Type element, int64_t length) {
  return Buffer(onStack(MemRefType::get(length, element)));
}

Buffer Buffer::allocate(Type element, Scalar length) {
  Scalar count = length * Numbers(element).parts();
  return Buffer(create<rt::AllocateOp>(flatType(element), count.value()),
                element);
}

Buffer Buffer::flatten(Value memref, Type element) {
  auto type = mlir::cast<MemRefType>(memref.getType());
  if (type.getRank() == 1)
    return Buffer(memref, element);
  Scalar length = indexConstant(1);
  for (int64_t axis : llvm::seq(type.getRank()))
    length = length * createOrFold<memref::DimOp>(memref, axis);
  return Buffer(Buffer(memref).slice(0, length).value(), element);
}

SmallVector<Value> dynamicSizesOf(RankedTensorType type, ValueRange sizes) {
  SmallVector<Value> dynamic;
  for (auto [axis, size] : llvm::enumerate(sizes))
    if (type.isDynamicDim(axis))
      dynamic.push_back(size);
  return dynamic;
}

Value Buffer::shaped(RankedTensorType type, ValueRange sizes) const {
  Type wanted = rt::bufferType(ta::partsTypeOf(type));
  if (wanted == memref.getType())
    return memref;
  return create<rt::ViewOp>(wanted, memref, indexConstant(0),
                            dynamicSizesOf(type, sizes));
}

Type Buffer::elementType() const {
  return element ? element : getElementTypeOrSelf(memref);
}

Scalar Buffer::length() const {
  return Scalar(createOrFold<memref::DimOp>(memref, 0)) /
         Numbers(elementType()).parts();
}

Buffer Buffer::slice(Scalar begin, Scalar length) const {
  Numbers numbers(elementType());
  return Buffer(create<rt::ViewOp>(flatType(elementType()), memref,
                                   (begin * numbers.bytes()).value(),
                                   (length * numbers.parts()).value()),
                element);
}

Scalar Buffer::misalignment() const {
  Scalar address =
      create<memref::ExtractAlignedPointerAsIndexOp>(memref).getResult();
  return (address & 63) / Numbers(elementType()).bytes();
}

/// Of vectors of one length, as many as a power of two.
static Scalar concatenated(ArrayRef<Scalar> pieces) {
  size_t half = pieces.size() / 2;
  if (!half)
    return pieces[0];
  return shuffle(concatenated(pieces.take_front(half)),
                 concatenated(pieces.drop_front(half)),
                 pieces.size() * pieces[0].lanes(),
                 [](int64_t lane) { return lane; });
}

Scalar Buffer::loadRotated(Scalar at, const Lanes &lanes) const {
  Scalar first = at - lanes.rotation,
         wraps = firstLanes(lanes.rotation, lanes.piece);
  Scalar head = load(first, {lanes.piece, !wraps});
  SmallVector<Scalar> pieces{
      create<vector::MaskedLoadOp>(head.type(), memref,
                                   (first + lanes.count).value(), wraps.value(),
                                   head.value())
          .getResult()};
  for (int64_t lane = lanes.piece; lane < lanes.count; lane += lanes.piece)
    pieces.push_back(load(first + lane, {lanes.piece}));
  return concatenated(pieces);
}

void Buffer::storeRotated(Scalar at, Scalar numbers, const Lanes &lanes) const {
  Scalar first = at - lanes.rotation,
         wraps = firstLanes(lanes.rotation, lanes.piece);
  for (int64_t lane = 0; lane <= lanes.count; lane += lanes.piece)
    store(first + lane,
          shuffle(numbers, numbers, lanes.piece,
                  [&](int64_t own) { return lane % lanes.count + own; }),
          {lanes.piece, lane == lanes.count ? wraps.value()
                        : lane              ? Value()
                                            : (!wraps).value()});
}

Scalar Buffer::load(Scalar at, const Lanes &lanes) const {
  if (lanes.rotation)
    return loadRotated(at, lanes);
  Numbers numbers(elementType());
  Value first = at * numbers.parts();
  auto type = dyn_cast<VectorType>(numbers.held(lanes.count));
  if (!type)
    return create<memref::LoadOp>(memref, first).getResult();
  if (!lanes.mask)
    return create<vector::LoadOp>(type, memref, first).getResult();
  return create<vector::MaskedLoadOp>(type, memref, first,
                                      numbers.spreadMask(lanes.mask).value(),
                                      constant(0, type).value())
      .getResult();
}

/// Loads limit the loops that gather, so two short indices share one.
SmallVector<Scalar> Buffer::loadIndices(Scalar at, int64_t count) const {
  if (!elementType().isInteger(32))
    return llvm::map_to_vector(
        llvm::seq(count), [&](int64_t next) { return loadIndex(at + next); });
  SmallVector<Scalar> indices;
  for (int64_t next = 0; next < count; next += 2) {
    Value both = create<vector::BitCastOp>(withLanes(builder().getI64Type(), 1),
                                           load(at + next, {2}).value());
    Scalar word = create<vector::ExtractOp>(both, 0).getResult();
    for (Scalar half : {word & UINT32_MAX, word.asUnsigned() >> 32})
      indices.push_back(toIndex(half.asUnsigned(false)));
  }
  return indices;
}

Scalar Buffer::gather(ArrayRef<Scalar> places) const {
  return Numbers(elementType())
      .join(llvm::map_to_vector(places, [&](Scalar at) { return load(at); }));
}

void Buffer::store(Scalar at, Scalar number, const Lanes &lanes) const {
  Numbers numbers(elementType());
  Value first = at * numbers.parts();
  Scalar stored = numbers.spread(
      numbers.parts() == 1 ? cast(number, elementType()) : number, lanes.count);
  if (lanes.rotation)
    storeRotated(at, stored, lanes);
  else if (!stored.lanes())
    create<memref::StoreOp>(stored.value(), memref, first);
  else if (!lanes.mask)
    create<vector::StoreOp>(stored.value(), memref, first);
  else
    create<vector::MaskedStoreOp>(
        memref, first, numbers.spreadMask(lanes.mask).value(), stored.value());
}

void Buffer::fill(Scalar element) const {
  forLoop(0, length(), 1, [&](Scalar at) { store(at, element); });
}

void Buffer::fillInParallel(Scalar element) const {
  constexpr int64_t kGrain = 1 << 15;
  parallel(length(), kGrain, "fill", [&](Scalar begin, Scalar end, Scalar) {
    forLoop(begin, end, 1, [&](Scalar at) { store(at, element); });
  });
}

void Buffer::takeRunningMaximum() const {
  forLoop(0, length(), 1, {constant(0, elementType())},
          [&](Scalar at, Values greatest) -> Values {
            Scalar latest = max(load(at), greatest[0]);
            store(at, latest);
            return {latest};
          });
}

void Buffer::release() const { create<rt::ReleaseOp>(memref); }

Scalar choose(Scalar condition, function_ref<Scalar()> then,
              function_ref<Scalar()> otherwise) {
  return ifElse(
      condition, [&] { return Values{then()}; },
      [&] { return Values{otherwise()}; })[0];
}

Scalar firstWhere(Scalar begin, Scalar end,
                  function_ref<Scalar(Scalar)> reached) {
  return whileLoop(
      {begin, end}, [](Values range) { return Scalar(range[0]) < range[1]; },
      [&](Values range) -> Values {
        Scalar middle = (Scalar(range[0]) + range[1]) >> 1,
               found = reached(middle);
        return {select(found, range[0], middle + 1),
                select(found, middle, range[1])};
      })[0];
}

Scalar advanceWhile(Scalar begin, Scalar end,
                    function_ref<Scalar(Scalar)> holds) {
  auto goesOn = [&](Values at) {
    return choose(
        at[0] < end, [&] { return holds(at[0]); },
        [] { return constant(0, builder().getI1Type()); });
  };
  return whileLoop({begin}, goesOn,
                   [](Values at) -> Values { return {Scalar(at[0]) + 1}; })[0];
}

Scalar checkedProduct(Scalar a, Scalar b) {
  Type real = builder().getF64Type();
  if (a.constantInteger() != 1)
    create<rt::CheckOp>(
        (cast(a, real) * cast(b, real) < 0x1p56).value(),
        "there is not enough memory for a tensor's dense levels", ValueRange(),
        TENON_OUT_OF_MEMORY);
  return a * b;
}

} // namespace tenon::it
