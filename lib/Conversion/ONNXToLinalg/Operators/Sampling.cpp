// Operators that read an image at points that another tensor gives.
#include "Builder/Indexing.h"
#include "Builder/Interpolation.h"
#include "Builder/Procedure.h"
#include "Conversion/ONNXToLinalg/Families.h"
#include "Conversion/ONNXToLinalg/WindowAttributes.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tenon::onnx {
namespace {

/// The first input, required to have something to read.
Tensor imageOf(Node &node) {
  Tensor x = node.inputOfAtLeast(0, 3);
  for (const Dim &size : spatialSizes(x))
    requireAtMost(1, size, "the image has no elements");
  return asFloat(x);
}

/// An element along one axis, which is in range, and its weight.
struct Tap {
  Scalar index, weight;
};

/// The element of an axis that is nearest to a whole number. It is an i32,
/// since few vector units convert between floats and wider integers.
Scalar nearestElement(Scalar place, const Dim &size) {
  Type narrow = builder().getI32Type();
  double most = place.elementType().isF64() ? INT32_MAX : 0x1.fffffep30;
  return min(cast(select(place > 0, min(place, most), 0), narrow),
             cast((size - 1).scalar(), narrow));
}

/// `[batch, channel, points...]`: a weighted sum of `taps` elements along each
/// spatial axis. `tapAt` gets the axis, the tap, and the batch and point. That
/// is worked out once, for all the channels.
Tensor sampleChannels(const Tensor &x, const Dims &points, int64_t taps,
                      function_ref<Tap(int64_t, Scalar, Position)> tapAt) {
  int64_t spatial = x.rank() - 2;
  Dims corners(spatial, taps), shape = join<Dim>(corners, x.size(0), points);
  Dim plane = product(spatialSizes(x));
  auto cornerAt = [&](Position at) {
    Type narrow = builder().getI32Type();
    Tap corner{constant(0, narrow), constant(1, x.element())};
    for (int64_t axis : llvm::seq(spatial)) {
      Tap own = tapAt(axis, at[axis], at.drop_front(spatial));
      corner = {corner.index * cast(x.size(2 + axis).scalar(), narrow) +
                    own.index,
                corner.weight * own.weight};
    }
    return corner;
  };
  requireAtMost(plane, INT32_MAX,
                "a channel has {0} elements, and the limit is {1}");
  Tensor offsets = generate(shape, builder().getI32Type(),
                            [&](Position at) { return cornerAt(at).index; }),
         weights = generate(shape, x.element(),
                            [&](Position at) { return cornerAt(at).weight; }),
         planes = reshape(x, {x.size(0), x.size(1), plane});
  int64_t rank = 2 + std::ssize(points);
  Subscripts entry =
      join<AffineExpr>(loops(rank, rank + spatial), loop(0), loops(2, rank));
  return accumulate(
      full(join<Dim>(x.size(0), x.size(1), points), x.element(), 0), corners,
      {{offsets, entry}, {weights, entry}},
      [&](Scalar sum, Operands in, Position at) {
        return sum + select(in[1] == 0, 0,
                            in[1] * planes.at({at[0], at[1], toIndex(in[0])}));
      });
}

/// Mirrors `x` at both ends until it lies between them.
Scalar reflect(Scalar x, Scalar low, Scalar high) {
  Scalar span = high - low, phase = abs(x - low) % (span * 2);
  return low + select(span > 0, min(phase, span * 2 - phase), 0);
}

Tensor gridSample(Node &node) {
  Tensor x = imageOf(node);
  int64_t spatial = x.rank() - 2;
  Dims points(ArrayRef(node.input(1, x.rank()).shape()).slice(1, spatial));
  Tensor grid =
      convert(withShape(node.input(1), join<Dim>(x.size(0), points, spatial),
                        "the grid"),
              x.element());
  StringRef mode = node.choice(
      "mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  StringRef padding =
      node.choice("padding_mode", {"zeros", "border", "reflection"});
  bool corners = node.flag("align_corners");
  int64_t taps = mode == "nearest" ? 1 : mode.ends_with("cubic") ? 4 : 2;

  auto tapAt = [&](int64_t axis, Scalar number, Position at) -> Tap {
    Dim size = x.size(2 + axis);
    Scalar last = cast((size - 1).scalar(), x.element()),
           margin = constant(corners ? 0 : 0.5, x.element()),
           given = grid.at(join<Scalar>(at, spatial - 1 - axis));
    Scalar point = (given + 1) / 2 * (last + margin * 2) - margin;
    point = taps == 1 ? roundEven(point) : point;
    // Each tap is clamped, not the point, as in PyTorch. Further out than this,
    // all taps are on the border.
    if (padding == "border")
      point = clamp(point, -2, last + 2);
    Scalar tap = floor(point) + cast(number - (taps - 1) / 2, x.element());
    Scalar weight =
        taps == 4 ? cubicWeight(tap - point, -0.75) : linearWeight(tap - point);
    if (padding == "zeros")
      weight = select(tap >= 0 && tap <= last, weight, 0);
    if (padding == "reflection")
      tap = reflect(tap, -margin, last + margin);
    return {nearestElement(tap, size), weight};
  };
  return convert(sampleChannels(x, points, taps, tapAt),
                 node.input(0).element());
}

Tensor affineGrid(Node &node) {
  Dim rows = node.input(0, 3).size(1), entries = node.input(1, 1).size(0);
  std::optional<int64_t> spatial =
      rows.isConstant() ? rows.constant() : (entries - 2).constant();
  if (spatial != 2 && spatial != 3)
    fail("the grid has to have 2 or 3 axes, and their number has to be known "
         "at compile time");
  Dims sizes =
      asShape(toDims(withShape(node.input(1), {*spatial + 2}, "size")));
  Tensor theta = convert(
      withShape(node.input(0), {sizes[0], *spatial, *spatial + 1}, "theta"),
      builder().getF64Type());
  bool corners = node.flag("align_corners");
  // Each axis adds its term to those before it, so only the last has the
  // grid's size.
  Tensor sum = take(theta, 2, *spatial);
  for (int64_t axis : llvm::seq(*spatial)) {
    Tensor points =
        generate({sizes[2 + axis]}, theta.element(), [&](Position at) {
          Scalar index = cast(at[0], theta.element()),
                 size = cast(sizes[2 + axis].scalar(), theta.element());
          return (corners ? 2 * index / max(size - 1, 1)
                          : (2 * index + 1) / size) -
                 1;
        });
    AffineExpr part = loop(axis + 2);
    sum = compute(
        join<Dim>(sizes[0], ArrayRef(sizes).slice(2, axis + 1), *spatial),
        theta.element(),
        {{sum, join<AffineExpr>(loops(0, axis + 1), part)},
         {points, {loop(axis + 1)}},
         {take(theta, 2, *spatial - 1 - axis), {loop(0), part}}},
        [](Operands in, Position) { return in[0] + in[1] * in[2]; });
  }
  return convert(sum, node.input(0).element());
}

/// Pools each bin of each region, for all channels at once. Those are moved
/// innermost first, so that they fill vectors.
class Regions {
public:
  Regions(const Tensor &x, const Dim &count, ArrayRef<int64_t> bins)
      : pixels(moveAxis(x, 1, 3)),
        results(
            p.array(empty({count, bins[0], bins[1], x.size(1)}, x.element()))) {
  }

  /// `[region, channel, row, column]`. `pool` gets a region, a row and a
  /// column.
  Tensor forEachBin(function_ref<void(Position)> pool) {
    Dims shape = (*results).shape();
    p.inParallel(shape[0] * shape[1], [&](Scalar task) {
      p.repeat(0, shape[2].scalar(), [&](Scalar column) {
        bin = {task / shape[1].scalar(), task % shape[1].scalar(), column};
        pool(bin);
      });
    });
    return moveAxis(*results, 3, 1);
  }

  /// Changes the bin at hand. `next` gets a channel and its value so far.
  void update(function_ref<Scalar(Scalar, Scalar)> next) {
    p.repeat(0, pixels.size(3).scalar(), [&](Scalar channel) {
      Scalars at = join<Scalar>(bin, channel);
      results.set(at, next(channel, results.at(at)));
    });
  }

  Procedure p;
  Tensor pixels;

private:
  Procedure::Array results;
  Scalars bin;
};

/// The samples of a bin along one axis.
struct Samples {
  Scalar count, start, step;
  Dim size;

  /// The two elements around one. Outside the image their weights are 0.
  std::array<Tap, 2> at(Scalar number) const {
    Scalar raw = start + (cast(number, start.type()) + 0.5) * step,
           end = cast(size.scalar(), start.type()),
           isInside = raw >= -1 && raw <= end,
           point = select(isInside, clamp(raw, 0, end - 1), 0);
    Scalar low = clampIndex(toIndex(point), size),
           fraction = point - cast(low, point.type());
    return {Tap{low, select(isInside, 1 - fraction, 0)},
            Tap{clampIndex(low + 1, size), fraction}};
  }
};

Tensor roiAlign(Node &node) {
  node.input(0, 4);
  Tensor x = imageOf(node),
         images = checkedIndices(node.input(2, 1), x.size(0));
  Tensor boxes = widen(withShape(node.input(1), {images.size(0), 4}, "rois")) *
                 node.real("spatial_scale", 1);
  bool centred =
      node.choice("coordinate_transformation_mode",
                  {node.opset() < 16 ? "output_half_pixel" : "half_pixel",
                   "half_pixel", "output_half_pixel"}) == "half_pixel";
  bool averages = node.choice("mode", {"avg", "max"}) == "avg";
  int64_t ratio = node.integer("sampling_ratio");
  Integers bins{node.positive("output_height"), node.positive("output_width")};
  // Far more samples than a box inside any image needs.
  constexpr int64_t kMaxSamples = 1 << 12;
  Regions regions(x, images.size(0), bins);
  Tensor y = regions.forEachBin([&](Position bin) {
    auto along = [&](int axis) -> Samples {
      Scalar low = boxes.at({bin[0], 1 - axis}),
             extent = boxes.at({bin[0], 3 - axis}) - low,
             length = (centred ? extent : max(extent, 1)) / bins[axis];
      Scalar count =
          clamp(ratio > 0 ? indexConstant(ratio) : floorToIndex(ceil(length)),
                0, kMaxSamples);
      return {count,
              low - (centred ? 0.5 : 0) +
                  cast(bin[1 + axis], x.element()) * length,
              length / cast(count, x.element()), x.size(2 + axis)};
    };
    Samples down = along(0), across = along(1);
    Scalar image = toIndex(images.at(bin[0])),
           count = down.count * across.count,
           share = averages ? 1 / cast(count, x.element())
                            : constant(1, x.element());
    regions.update([&](Scalar, Scalar) {
      return select(count == 0 || averages, 0, lowest(x.element()));
    });
    regions.p.repeat(0, down.count, [&](Scalar i) {
      std::array<Tap, 2> rows = down.at(i);
      regions.p.repeat(0, across.count, [&](Scalar j) {
        std::array<Tap, 2> columns = across.at(j);
        regions.update([&](Scalar channel, Scalar total) {
          for (const Tap &row : rows)
            for (const Tap &column : columns) {
              Scalar weight = row.weight * column.weight * share,
                     pixel = regions.pixels.at(
                         {image, row.index, column.index, channel}),
                     term = select(weight == 0, 0, weight * pixel);
              total = averages ? total + term : max(total, term);
            }
          return total;
        });
      });
    });
  });
  return convert(y, node.input(0).element());
}

Tensor maxRoiPool(Node &node) {
  node.input(0, 4);
  Tensor x = imageOf(node),
         rois = widen(
             withShape(node.input(1), {node.input(1, 2).size(0), 5}, "rois"));
  Tensor images = checkedIndices(take(rois, 1, 0), x.size(0));
  Integers bins = node.integers("pooled_shape");
  if (bins.size() != 2 || bins[0] < 1 || bins[1] < 1)
    fail("pooled_shape has to be two positive sizes");
  double scale = node.real("spatial_scale", 1);
  Regions regions(x, rois.size(0), bins);
  Tensor y = regions.forEachBin([&](Position bin) {
    Scalars begin, end;
    for (int axis : {0, 1}) {
      auto edge = [&](int column) {
        return apply<math::RoundOp>(rois.at({bin[0], column}) * scale);
      };
      Scalar low = edge(2 - axis),
             length = max(edge(4 - axis) - low + 1, 1) / bins[axis],
             index = cast(bin[1 + axis], x.element());
      auto held = [&](Scalar offset) {
        return clamp(floorToIndex(low + offset), 0, x.size(2 + axis).scalar());
      };
      begin.push_back(held(floor(index * length)));
      end.push_back(held(ceil((index + 1) * length)));
    }
    Scalar image = toIndex(images.at(bin[0])),
           isEmpty = end[0] <= begin[0] || end[1] <= begin[1];
    regions.update([&](Scalar, Scalar) {
      return select(isEmpty, 0, lowest(x.element()));
    });
    regions.p.repeat(begin[0], end[0], [&](Scalar row) {
      regions.p.repeat(begin[1], end[1], [&](Scalar column) {
        regions.update([&](Scalar channel, Scalar most) {
          return max(most, regions.pixels.at({image, row, column, channel}));
        });
      });
    });
  });
  return convert(y, node.input(0).element());
}

/// Samples each tap of each window, and multiplies those by the weights.
Tensor deformConv(Node &node) {
  Tensor x = imageOf(node), weights = widen(node.input(1));
  if (x.rank() > 5)
    fail("more than 3 spatial axes are not supported");
  Dims kernel = readKernel(node, x, weights);
  Window window = readWindow(node, spatialSizes(x), kernel);
  Dims steps = llvm::map_to_vector<4>(window, std::mem_fn(&Slide::steps));
  int64_t groups = node.positive("group"),
          offsetGroups = node.positive("offset_group"), spatial = window.size();
  Dim batch = x.size(0), taps = product(kernel),
      sharing = floorDiv(x.size(1), offsetGroups);
  requireEqual(sharing * offsetGroups, x.size(1),
               "{1} channels do not divide into offset groups");
  Tensor offsets = widen(withShape(
      node.input(2), join<Dim>(batch, taps * offsetGroups * spatial, steps),
      "the offset"));
  Tensor mask =
      node.has(4)
          ? widen(withShape(node.input(4),
                            join<Dim>(batch, taps * offsetGroups, steps),
                            "the mask"))
          : Tensor();

  for (const Dim &count : steps)
    requireAtMost(count, INT32_MAX,
                  "an axis has {0} results, and the limit is {1}");
  // Each offset group of each image is sampled as an image of its own.
  Dim images = batch * offsetGroups;
  offsets = reshape(offsets, join<Dim>(images, kernel, spatial, steps));
  if (mask)
    mask = reshape(mask, join<Dim>(images, kernel, steps));
  auto tapAt = [&](int64_t axis, Scalar number, Position at) -> Tap {
    Position step = at.take_back(spatial);
    Type real = x.element();
    Scalar first =
               cast(window[axis].source(indexConstant(0), at[1 + axis]), real),
           point = cast(cast(step[axis], builder().getI32Type()), real) *
                       window[axis].stride +
                   first +
                   offsets.at(join<Scalar>(at.drop_back(spatial), axis, step));
    Scalar tap = floor(point) + cast(number, real),
           last = cast((x.size(2 + axis) - 1).scalar(), real),
           weight = select(tap < 0 || tap > last, 0, linearWeight(tap - point));
    return {nearestElement(tap, x.size(2 + axis)),
            mask && axis == 0 ? weight * mask.at(at) : weight};
  };
  Tensor columns =
      sampleChannels(reshape(x, join<Dim>(images, sharing, spatialSizes(x))),
                     join<Dim>(kernel, steps), 2, tapAt);
  Dim depth = weights.size(1) * taps;
  Tensor y = matmul(
      reshape(weights, {groups, floorDiv(weights.size(0), groups), depth}),
      reshape(columns, {batch, groups, depth, product(steps)}));
  return convert(
      addBias(node, 3, reshape(y, join<Dim>(batch, weights.size(0), steps))),
      node.input(0).element());
}

} // namespace

Lowerings samplingLowerings() {
  return {
      {"AffineGrid", affineGrid}, {"DeformConv", deformConv},
      {"GridSample", gridSample}, {"MaxRoiPool", maxRoiPool},
      {"RoiAlign", roiAlign},     {"com.microsoft.GridSample", gridSample},
  };
}

} // namespace tenon::onnx
