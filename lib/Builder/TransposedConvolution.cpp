#include "Builder/Control.h"
#include "Builder/Reduce.h"
#include "Builder/Reshape.h"
#include "Builder/Window.h"

using namespace mlir;

namespace tenon {
namespace {

// Outputs whose positions agree modulo the stride, which form a phase, read the
// same taps. So this is a plain convolution with a filter for each phase, whose
// results are interleaved; no product is spent on the zeros between inputs.
Tensor convolveByPhase(const Tensor &x, const Tensor &weights,
                       const Window &window, int64_t groups, Type accumulator) {
  int64_t spatial = window.size();
  Dim depth = floorDiv(weights.size(0), groups),
      filters = weights.size(1) * groups;
  Window plain;
  Dims phases;
  for (auto [axis, slide] : llvm::enumerate(window)) {
    Dim taps = ceilDiv(slide.span(), slide.stride);
    plain.push_back(
        {taps, 1, 1, taps - 1, taps - 1, x.size(2 + axis) + taps - 1});
    phases.push_back(slide.stride);
  }

  Tensor filtersByPhase = generate(
      join<Dim>(groups, weights.size(1), phases, depth, kernelOf(plain)),
      weights.element(), [&](Position at) {
        Scalars source{at[0] * depth.scalar() + at[2 + spatial], at[1]};
        Scalar exists = constant(true, builder().getI1Type());
        for (auto [axis, slide] : llvm::enumerate(window)) {
          Scalar offset =
              (plain[axis].before.scalar() - at[3 + spatial + axis]) *
                  slide.stride +
              at[2 + axis];
          exists = exists && offset % slide.dilation == 0 &&
                   offset < slide.span().scalar();
          source.push_back(
              min(offset / slide.dilation, (slide.kernel - 1).scalar()));
        }
        return select(exists, weights.at(source), 0);
      });
  Tensor y =
      convolve(x,
               reshape(filtersByPhase, join<Dim>(filters * product(phases),
                                                 depth, kernelOf(plain))),
               plain, groups, accumulator);

  Integers order{0, 1};
  Dims whole{x.size(0), filters}, before(2, 0), after(2, 0), starts(2, 0);
  for (auto [axis, slide] : llvm::enumerate(window)) {
    order.append({int64_t(2 + spatial + axis), int64_t(2 + axis)});
    whole.push_back(plain[axis].steps * slide.stride);
    before.push_back(max(-slide.before, 0));
    after.push_back(max(slide.before + slide.steps - whole.back(), 0));
    starts.push_back(max(slide.before, 0));
  }
  y = reshape(transpose(reshape(y, join<Dim>(x.size(0), filters, phases,
                                             stepsOf(plain))),
                        order),
              whole);
  return slice(pad(y, before, after, 0), starts,
               join<Dim>(x.size(0), filters, stepsOf(window)),
               Dims(x.rank(), 1));
}

/// By the definition, with a test for each tap.
Tensor convolveByTap(const Tensor &x, const Tensor &weights,
                     const Window &window, int64_t groups,
                     const Tensor &zeros) {
  Dim depth = floorDiv(weights.size(0), groups);
  Type type = zeros.element();
  return accumulate(
      zeros, join<Dim>(depth, kernelOf(window)), {},
      [&](Scalar sum, Operands, Position at) {
        Position taps = at.take_back(window.size());
        Scalar perGroup = weights.size(1).scalar(),
               channel = at[1] / perGroup * depth.scalar() + at[x.rank()];
        Scalars source{at[0], channel};
        Scalar exists = constant(true, builder().getI1Type());
        for (auto [axis, slide] : llvm::enumerate(window)) {
          Scalar offset = at[2 + axis] + slide.before.scalar() -
                          taps[axis] * slide.dilation;
          source.push_back(
              clamp(offset / slide.stride, 0, (x.size(2 + axis) - 1).scalar()));
          exists = exists && source.back() * slide.stride == offset;
        }
        Scalar weight =
            weights.at(join<Scalar>(channel, at[1] % perGroup, taps));
        return sum + select(exists,
                            convert(x.at(source), x.element(), type) *
                                convert(weight, weights.element(), type),
                            0);
      });
}

} // namespace

Tensor convolveTransposed(const Tensor &x, const Tensor &weights,
                          const Window &window, int64_t groups,
                          Type accumulator) {
  Dim channels = unify(x.size(1), weights.size(0),
                       "the input has {0} channels but the weights expect {1}");
  requireEqual(mod(channels, groups), 0,
               "the channels do not divide into " + Twine(groups) + " groups");
  Tensor y = convolveByPhase(x, weights, window, groups, accumulator);
  // Its kernels are filled up with zeros, which would spread an infinity or a
  // NaN to outputs that it does not reach.
  if (!x.isFloat() || llvm::all_of(window, [](const Slide &slide) {
        return slide.span() == slide.kernel &&
               exactQuotient(slide.kernel, slide.stride);
      }))
    return y;
  Scalar sum = onlyElement(
      reduceSum(map(widen(x), [](Scalar element) { return element - element; }),
                axisRange(0, x.rank())));
  auto exactly = [&]() -> Values {
    return {convolveByTap(x, weights, window, groups,
                          full(y.shape(), accumulator, 0))
                .value()};
  };
  return {ifElse(isNaN(sum), exactly, [&] { return Values{y.value()}; })[0],
          accumulator, y.shape()};
}

} // namespace tenon
