#include "Kernels/Iteration.h"

#include "Graph/Schedule/BlockLength.h"
#include "IR/RT/RTOps.h"

using namespace mlir;

namespace tenon::tuned {

Values forVectors(Scalar begin, Scalar end, const Dim &whole, int64_t lanes,
                  int64_t count, Values carried,
                  function_ref<Values(Scalar, int64_t, Value, Values)> body,
                  bool overlapsTail) {
  int64_t unit = std::max<int64_t>(lanes, 1);
  auto roundedDown = [&](int64_t step) {
    return exactQuotient(whole, step) ? whole : floorDiv(whole, step) * step;
  };
  auto run = [&](Scalar from, const Dim &to, int64_t size) {
    carried = forLoop(from, to == whole ? end : min(end, to.scalar()),
                      size * unit, carried, [&](Scalar first, Values values) {
                        return body(first, size, {}, std::move(values));
                      });
  };

  Dim full = roundedDown(count * unit), units = roundedDown(unit);
  if (full != 0)
    run(begin, full, count);
  if (std::optional<int64_t> left = (units - full).constant(); left > 0)
    carried = ifElse(
        end > full.scalar(),
        [&] { return body(full.scalar(), *left / unit, {}, carried); },
        [&] { return carried; });
  else if (!left)
    run(full.scalar(), units, 1);
  if (units == whole)
    return carried;
  auto from = [&](Scalar first, Value mask) {
    return body(first, 1, mask, carried);
  };
  auto masked = [&] {
    return from(units.scalar(), firstLanes((whole - units).scalar(), lanes));
  };
  auto overlapping = [&] { return from((whole - lanes).scalar(), {}); };
  auto tail = [&] {
    return overlapsTail ? ifElse(whole.scalar() > lanes, overlapping, masked)
                        : masked();
  };
  carried = ifElse(end > units.scalar(), tail, [&] { return carried; });
  return carried;
}

Scalar divide(Scalar a, Scalar b) {
  return (a.asUnsigned() / b).asUnsigned(false);
}

SmallVector<Scalar> digitsOf(Scalar number, ArrayRef<Scalar> radices) {
  SmallVector<Scalar> digits(radices.size(), number);
  for (size_t index = radices.size(); index-- > 1;) {
    Scalar rest = divide(number, radices[index]);
    digits[index] = (number - rest * radices[index]).asUnsigned(false);
    digits[0] = number = rest;
  }
  return digits;
}

Dim blockLength(const Dim &whole, Scalar start, const Dim &steps) {
  if (std::optional<int64_t> fixed = fixedBlockLength(whole, steps))
    return *fixed;
  // Dim does not look through an unsigned minimum, so the length is one
  // unknown, as it was in the plan.
  Scalar left = min((whole.scalar() - start).asUnsigned(), steps.scalar());
  return min(Dim::of(left.value()), steps);
}

void narrow(FlatStage &stage, int loop, Scalar start, int64_t steps) {
  Dim length = blockLength(stage.extent(loop), start, steps);
  stage.narrow(loop, Dim::of(start.value()), length);
}

Dim workerCount() {
  return Dim::of(create<rt::WorkersOp>(builder().getIndexType()).getResult());
}

} // namespace tenon::tuned
