// Batcher's bitonic network, in the form in which each exchange moves the
// lesser number down. Places beyond the list then count as holding the largest
// number, and exchanges with them are left out. No branch depends on the data.

#include "Conversion/ITToSCF/VectorSort.h"

#include "Conversion/ITToSCF/Numbers.h"

using namespace mlir;

namespace tenon::it {
namespace {

/// Lane n takes lane `n ^ flipped`.
Scalar permuted(Scalar numbers, int64_t flipped) {
  return shuffle(numbers, numbers, numbers.lanes(),
                 [&](int64_t lane) { return lane ^ flipped; });
}

/// Orders each pair of lanes whose numbers differ in the bits `flipped`.
Scalar exchanged(Scalar numbers, int64_t flipped) {
  Scalar other = permuted(numbers, flipped);
  return shuffle(min(numbers, other), max(numbers, other), numbers.lanes(),
                 [&](int64_t lane) {
                   return lane + ((lane ^ flipped) < lane) * numbers.lanes();
                 });
}

/// Sorts each run of `width` lanes, which must rise and then fall.
Scalar merged(Scalar numbers, int64_t width) {
  for (int64_t distance = width / 2; distance; distance /= 2)
    numbers = exchanged(numbers, distance);
  return numbers;
}

void sortVector(const Buffer &list, Scalar first, Scalar length,
                int64_t lanes) {
  Scalar numbers = list.load(first, {lanes});
  numbers = select(firstLanes(min(length - first, lanes), lanes), numbers,
                   ta::identityOf(ta::Reduction::Min, numbers.type()));
  for (int64_t width = 2; width <= lanes; width *= 2)
    numbers = merged(exchanged(numbers, width - 1), width / 2);
  list.store(first, numbers, {lanes});
}

/// Orders each vector whose place has the bit `distance` with the one
/// `distance` before it, or with its mirror image in a run of twice that
/// length.
void exchangeVectors(const Buffer &list, Scalar length, int64_t lanes,
                     Scalar distance, bool mirrors) {
  whileLoop(
      {distance}, [&](Values at) { return Scalar(at[0]) < length; },
      [&](Values at) -> Values {
        Scalar upper = at[0];
        Scalar lower = upper ^ (mirrors ? distance * 2 - lanes : distance);
        Scalar a = list.load(lower, {lanes}), b = list.load(upper, {lanes});
        // The upper vectors stay reversed, which the later steps do not mind.
        b = mirrors ? permuted(b, lanes - 1) : b;
        list.store(lower, min(a, b), {lanes});
        list.store(upper, max(a, b), {lanes});
        return {(upper + lanes) | distance};
      });
}

/// Merges each two sorted runs of this length.
void mergeRuns(const Buffer &list, Scalar length, int64_t lanes, Scalar run) {
  exchangeVectors(list, length, lanes, run, true);
  whileLoop(
      {run >> 1}, [&](Values distance) { return Scalar(distance[0]) >= lanes; },
      [&](Values distance) -> Values {
        exchangeVectors(list, length, lanes, distance[0], false);
        return {Scalar(distance[0]) >> 1};
      });
  shortLoop(0, length, lanes, [&](Scalar first) {
    list.store(first, merged(list.load(first, {lanes}), lanes), {lanes});
  });
}

} // namespace

void sortInVectors(const Buffer &list, Scalar length, int64_t lanes) {
  // Most rows of some matrices are this short, and their network is too.
  int64_t fewLanes = std::min<int64_t>(lanes, 8);
  ifThen(
      length <= fewLanes,
      [&] { sortVector(list, indexConstant(0), length, fewLanes); },
      [&] {
        shortLoop(0, length, lanes, [&](Scalar first) {
          sortVector(list, first, length, lanes);
        });
        whileLoop(
            {indexConstant(lanes)},
            [&](Values run) { return Scalar(run[0]) < length; },
            [&](Values run) -> Values {
              mergeRuns(list, length, lanes, run[0]);
              return {Scalar(run[0]) * 2};
            });
      });
}

} // namespace tenon::it
