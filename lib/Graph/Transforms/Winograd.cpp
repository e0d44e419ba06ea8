// A convolution of stride 1 with constant f32 weights becomes Winograd's: a
// transform of input tiles, a matrix product for each point of a tile, and a
// transform back. F(4 x 4, 3 x 3) has a quarter of the multiplications, but
// four times the weights, so small images take smaller tiles or stay as they
// are.
//
// A dilated window reads every so many rows, so each phase of the rows has its
// own tiles. A long window along one axis is cut into pieces as long as a tile,
// each of which reads the next tile's transform.

#include "Graph/Transforms/Steps.h"

#include "Graph/Analysis/Costs.h"
#include "Graph/Transforms/ToomCook.h"
#include "Support/Parallel.h"

#include <map>

using namespace mlir;

namespace tenon::tuned {
namespace {

using namespace cost::winograd;

/// An axis of the input along which the window slides.
struct Slide {
  /// With the result's loop and the window's.
  int axis, step, tap;
  int64_t taps, dilation;
  /// The results in a tile, and the taps in one piece of the window.
  int64_t tile = 1, piece = taps;

  int64_t points() const { return tile + piece - 1; }
  int64_t pieces() const { return llvm::divideCeil(taps, piece); }
  /// From one tile to the next of its phase.
  int64_t stride() const { return tile * dilation; }
  ToomCook transforms() const { return {tile, piece}; }

  /// More points would lose too many digits, the more so along two axes.
  SmallVector<Slide, 2> tilings(bool isAlone) const {
    SmallVector<Slide, 2> found;
    auto add = [&](int64_t results, int64_t length) {
      if (results > 1)
        found.push_back({axis, step, tap, taps, dilation, results, length});
    };
    for (int64_t count : {4, 6})
      add(count + 1 - taps, taps);
    if (isAlone && taps == 5)
      add(4, taps);
    if (isAlone && taps > 5)
      add(4, 4);
    return found;
  }
};
using Slides = SmallVector<Slide, 2>;

/// Goes through the points of a tile, or its results; the last axis is fastest.
using Position = SmallVector<int64_t, 2>;

/// Transforms along each axis in turn, and hands over each result.
void transformTile(ArrayRef<Slide> slides,
                   Formulas (ToomCook::*transform)(const Formulas &) const,
                   function_ref<Formula(const Position &)> element,
                   function_ref<void(const Position &, Formula)> result) {
  auto along = [&](const Slide &slide, auto input) {
    return (slide.transforms().*transform)(
        llvm::map_to_vector<8>(llvm::seq(slide.points()), input));
  };
  if (slides.size() == 1) {
    Formulas line = along(slides[0], [&](int64_t x) { return element({x}); });
    for (auto [x, value] : llvm::enumerate(line))
      result({int64_t(x)}, value);
    return;
  }
  SmallVector<Formulas> columns;
  for (int64_t x : llvm::seq(slides[1].points()))
    columns.push_back(
        along(slides[0], [&](int64_t y) { return element({y, x}); }));
  for (int64_t y : llvm::seq<int64_t>(columns[0].size())) {
    Formulas row = along(slides[1], [&](int64_t x) { return columns[x][y]; });
    for (auto [x, value] : llvm::enumerate(row))
      result({y, int64_t(x)}, value);
  }
}

class Convolution {
public:
  Convolution(Graph &graph, Graph::Position stage)
      : graph(graph), stage(stage), input(stage->left()),
        weights(stage->right()), filter(stage->product->column) {}

  bool match() {
    const Node &sum = stage->nodes[stage->reduction()];
    if (sum.hasLocalError || !sum.type.isF32() || !stage->hasPlainFactors() ||
        !weights.buffer->constant || !findLoops())
      return false;
    // A batch of one too, so that the first axis of each buffer is the batch.
    for (int loop : llvm::seq<int>(stage->loops.size()))
      if (!stage->loops[loop].isReduction && loop != filter && loop != group &&
          llvm::none_of(slides,
                        [&](const Slide &slide) { return slide.step == loop; }))
        batch.push_back(loop);
    Linear address = weights.address();
    return !(weights.loops() & maskOf(batch)) && address.offset.isConstant() &&
           llvm::all_of(address.terms,
                        [&](const auto &term) {
                          return term.second.isConstant() &&
                                 extent(term.first).isConstant();
                        }) &&
           chooseTiles() && areWeightsFinite();
  }

  void rewrite() {
    enlargeInput();
    Buffer *transformed = tiled(channel), *products = tiled(filter);
    addInputTransform(transformed);
    addProducts(transformed, products);
    stage->product.reset();
    addOutputTransform(products, addFiniteTest(products));
  }

private:
  Dim extent(int loop) const { return stage->extent(loop); }
  /// Of a loop of the weights, or of none.
  int64_t lengthOf(int loop) const {
    return loop < 0 ? 1 : *extent(loop).constant();
  }
  Dim tilesAlong(const Slide &slide) const {
    return ceilDiv(extent(slide.step), slide.stride());
  }
  static int64_t pointsOf(ArrayRef<Slide> tiling) {
    return tiling[0].points() * (tiling.size() > 1 ? tiling[1].points() : 1);
  }
  int64_t numberOf(const Position &point) const {
    return point.back() +
           (point.size() > 1 ? point[0] * slides[1].points() : 0);
  }

  /// Whether the depth is one loop of channels, and the taps along one axis or
  /// two.
  bool findLoops() {
    uint64_t once = 0, twice = 0, reduced = maskOf(stage->reductionLoops());
    uint64_t shared = input.loops() & weights.loops() & ~reduced;
    if (shared)
      group = std::countr_zero(shared);
    for (auto [axis, index] : llvm::enumerate(input.indices)) {
      twice |= once & index.loops();
      once |= index.loops();
      uint64_t own = index.loops() & reduced, others = index.loops() & ~reduced;
      if (index.loops() & shared)
        channelAxes.insert(channelAxes.begin(), int(axis));
      if (!own)
        continue;
      int loop = std::countr_zero(own), step = std::countr_zero(others);
      std::optional<int64_t> taps = extent(loop).constant(),
                             dilation = index.step(loop).constant();
      if (!std::has_single_bit(own) || !taps || dilation.value_or(0) < 1)
        return false;
      if (!(others & ~shared) && channel < 0) {
        channel = loop;
        if (!others)
          channelAxes.push_back(int(axis));
      } else if (std::has_single_bit(others) && !(others & shared) &&
                 index.step(step) == 1 && *taps > 2) {
        slides.push_back({int(axis), step, loop, *taps, *dilation});
      } else {
        return false;
      }
    }
    return !slides.empty() && slides.size() <= 2 && channel >= 0 && !twice &&
           std::popcount(shared) <= 1 && !(reduced & ~once) &&
           !(reduced & ~weights.loops());
  }

  /// In multiply-adds, for one group. The direct convolution has tiles of 1.
  double costOf(ArrayRef<Slide> tiling) const {
    auto channels = double(lengthOf(channel)),
         filters = double(lengthOf(filter));
    // Very wide layers along one axis mostly run on short sequences.
    bool mayBeShort = tiling.size() == 1 &&
                      channels * filters * double(tiling[0].taps) > kWideLine;
    auto tiles = double(std::max<int64_t>(assured(stage->count(batch)), 1));
    double matrices = channels * filters;
    for (const Slide &slide : tiling) {
      int64_t length = std::max<int64_t>(
          (mayBeShort ? assured : typical)(extent(slide.step)), 1);
      tiles *=
          double(slide.tile == 1 ? length
                                 : llvm::divideCeil(length, slide.stride()) *
                                       slide.dilation);
      matrices *= double(slide.pieces());
    }
    return double(pointsOf(tiling)) *
           (std::max(tiles + kWeightFromMemory / kFetchingHidden,
                     kWeightFromMemory + tiles / kArithmeticHidden) *
                matrices +
            (tiling[0].tile > 1) * tiles * kTransformedElement *
                (channels + filters));
  }

  /// Takes the cheapest tiles, and tells whether they beat the direct
  /// convolution.
  bool chooseTiles() {
    if (lengthOf(channel) < kLeastChannels || lengthOf(filter) < kLeastChannels)
      return false;
    const Slides direct = slides;
    double best = kMostCost * costOf(direct);
    auto consider = [&](const Slides &tiling) {
      if (double own = costOf(tiling); own < best)
        std::tie(best, slides) = std::pair(own, tiling);
    };
    for (const Slide &first : direct[0].tilings(direct.size() == 1))
      if (direct.size() == 1)
        consider({first});
      else
        for (const Slide &second : direct[1].tilings(false))
          consider({first, second});
    return slides[0].tile > 1;
  }

  bool areWeightsFinite() const {
    const Elements &elements = *weights.buffer->constant;
    bool finite = true;
    for (int64_t offset = 0; offset < elements.bytes; offset += 4) {
      float weight;
      std::memcpy(&weight, elements.data + offset, sizeof weight);
      finite &= std::isfinite(weight);
    }
    return finite;
  }

  Stage blank() const {
    return {.anchor = stage->anchor, .sources = stage->sources};
  }

  /// Pads the input with zeros to a whole number of tiles and pieces, and
  /// stores it channels-last. The last tiles read past the convolution's own
  /// reach, and a large number from there would spoil their results.
  void enlargeInput() {
    Buffer *source = input.buffer;
    Buffer *larger = graph.addBuffer(source->element, source->shape);
    larger->isWhole = false;
    Dims kept = source->shape;
    for (const Slide &slide : slides) {
      Dim extra = tilesAlong(slide) * slide.stride() - extent(slide.step) +
                  (slide.pieces() * slide.piece - slide.taps) * slide.dilation;
      if (extra != 0)
        kept[slide.axis] = input.indices[slide.axis].offset +
                           extent(slide.step) +
                           (slide.taps - 1) * slide.dilation;
      larger->shape[slide.axis] = kept[slide.axis] + extra;
    }
    for (int axis : channelAxes)
      larger->putInnermost(axis);
    if (larger->shape == kept && !source->tensor && !source->initial &&
        !source->constant) {
      source->order = larger->order;
      return;
    }
    Stage zero = blank(), copy = blank();
    zero.constant(FloatAttr::get(source->element, 0));
    graph.fillAround(stage, zero, larger, Dims(kept.size()), kept);
    Access whole{source};
    for (const Dim &size : kept)
      whole.indices.push_back(copy.addLoop(size));
    copy.stores.push_back({{larger, whole.indices}, copy.load(whole)});
    graph.stages.insert(stage, std::move(copy));
    input.buffer = larger;
  }

  /// The input has a tile more for each further piece of the window.
  Dim tilesOf(int channels, const Slide &slide) const {
    return tilesAlong(slide) + (channels == channel ? slide.pieces() - 1 : 0);
  }

  /// [batch..., a tile and perhaps a phase for each slide, point, channel]. A
  /// spare cache line keeps the points of a tile from all falling in one set of
  /// the cache.
  Buffer *tiled(int channels) {
    Dims shape =
        llvm::map_to_vector<4>(batch, [&](int loop) { return extent(loop); });
    for (const Slide &slide : slides) {
      shape.push_back(tilesOf(channels, slide));
      if (slide.dilation > 1)
        shape.push_back(slide.dilation);
    }
    int64_t count = lengthOf(group) * lengthOf(channels);
    if (count % kConflictingChannels == 0)
      count += cost::kCacheLine / sizeof(float);
    shape.append({pointsOf(slides), count});
    Buffer *buffer = graph.addBuffer(input.buffer->element, shape);
    buffer->order = llvm::to_vector<4>(llvm::seq<int>(shape.size()));
    buffer->isWhole = false;
    return buffer;
  }

  /// A new stage's loops over the tiles of a buffer from `tiled`.
  struct Tiles {
    /// For the convolution's loops, at the corner of a tile.
    SmallVector<Linear> counters;
    SmallVector<Linear, 4> indices;
  };

  Tiles addTileLoops(Stage &added, int channels) const {
    Tiles tiles{SmallVector<Linear>(stage->loops.size())};
    for (int loop : batch)
      tiles.indices.push_back(tiles.counters[loop] =
                                  added.addLoop(extent(loop)));
    for (const Slide &slide : slides) {
      Linear &corner = tiles.counters[slide.step];
      corner =
          tiles.indices.emplace_back(added.addLoop(tilesOf(channels, slide))) *
          slide.stride();
      if (slide.dilation > 1)
        corner =
            corner + tiles.indices.emplace_back(added.addLoop(slide.dilation));
    }
    if (group >= 0)
      tiles.counters[group] = added.addLoop(extent(group));
    return tiles;
  }

  /// Of a buffer from `tiled`, whose counter for `channels` is set.
  Access at(Buffer *buffer, const Tiles &tiles, Linear point,
            int channels) const {
    Access access{buffer, tiles.indices};
    Linear first =
        group < 0 ? Linear() : tiles.counters[group] * extent(channels);
    access.indices.append({std::move(point), first + tiles.counters[channels]});
    return access;
  }

  SmallVector<Linear> countersAt(const Tiles &tiles,
                                 const Position &position) const {
    SmallVector<Linear> counters = tiles.counters;
    for (auto [slide, steps] : llvm::zip(slides, position))
      counters[slide.step].offset += steps * slide.dilation;
    return counters;
  }

  static Access substituted(Access access, ArrayRef<Linear> counters) {
    for (Linear &index : access.indices)
      index = index.substitute(counters);
    return access;
  }

  void addInputTransform(Buffer *transformed) {
    Stage &added = *graph.stages.insert(stage, blank());
    Tiles tiles = addTileLoops(added, channel);
    tiles.counters[channel] = added.addLoop(extent(channel));
    transformTile(
        slides, &ToomCook::transformInput,
        [&](const Position &place) {
          return load(added, substituted(input, countersAt(tiles, place)));
        },
        [&](const Position &point, Formula value) {
          added.stores.push_back(
              {at(transformed, tiles, Dim(numberOf(point)), channel),
               value.node});
        });
  }

  /// For each point and piece, the taps that it takes a share of, each by its
  /// distance in bytes from the window's first.
  using Shares = SmallVector<std::pair<int64_t, double>, 9>;
  std::vector<Shares> sharesOfTaps() const {
    std::vector<Shares> all = {{{0, 1}}};
    for (const Slide &slide : slides) {
      int64_t step = *weights.address().step(slide.tap).constant() * 4;
      for (const Shares &outer : std::exchange(all, {}))
        for (int64_t number : llvm::seq(slide.points() * slide.pieces())) {
          int64_t first = number % slide.pieces() * slide.piece;
          Shares &own = all.emplace_back();
          for (int64_t tap :
               llvm::seq(first, std::min(first + slide.piece, slide.taps)))
            if (double share = slide.transforms().share(number / slide.pieces(),
                                                        tap - first))
              for (auto [offset, factor] : outer)
                own.emplace_back(offset + tap * step, factor * share);
        }
    }
    return all;
  }

  /// [point and piece, group and channel, filter].
  Buffer *transformedWeights() const {
    std::vector<Shares> shares = sharesOfTaps();
    int64_t rows = lengthOf(group) * lengthOf(channel),
            filters = lengthOf(filter);
    Buffer *result = graph.addBuffer(input.buffer->element,
                                     {std::ssize(shares), rows, filters});
    result->constant =
        Elements::allocate(*product(result->shape).constant() * 4);
    auto *output = reinterpret_cast<float *>(result->constant->mutableData());
    Linear address = weights.address();
    auto step = [&](int loop) { return *address.step(loop).constant() * 4; };
    const char *first =
        weights.buffer->constant->data + *address.offset.constant() * 4;
    int64_t groupStep = step(group), channelStep = step(channel),
            filterStep = step(filter), channels = lengthOf(channel);

    forEachInParallel(rows, [&](int64_t row) {
      const char *own =
          first + row / channels * groupStep + row % channels * channelStep;
      // The filters lie far apart, so each tap's are gathered only once.
      std::map<int64_t, std::vector<float>> taps;
      std::vector<double> sums;
      for (auto [matrix, terms] : llvm::enumerate(shares)) {
        sums.assign(filters, 0);
        for (auto [offset, share] : terms) {
          auto [tap, isNew] = taps.try_emplace(offset, filters);
          for (int64_t f = 0; isNew && f < filters; ++f)
            std::memcpy(&tap->second[f], own + f * filterStep + offset, 4);
          for (int64_t f = 0; f < filters; ++f)
            sums[f] += share * tap->second[f];
        }
        llvm::copy(sums, output + (matrix * rows + row) * filters);
      }
    });
    return result;
  }

  void addProducts(Buffer *transformed, Buffer *products) {
    Stage &added = *graph.stages.insert(stage, blank());
    Tiles tiles = addTileLoops(added, filter);
    Linear point = added.addLoop(pointsOf(slides));
    tiles.counters[filter] = added.addLoop(extent(filter));
    tiles.counters[channel] = added.addLoop(extent(channel), true);
    Linear piece = added.addLoop(slides[0].pieces(), true);
    Access left = at(transformed, tiles, point, channel),
           right{transformedWeights(),
                 {point * slides[0].pieces() + piece, left.indices.back(),
                  tiles.counters[filter]}};
    left.indices[batch.size()] = left.indices[batch.size()] + piece;
    Node sum = stage->nodes[stage->reduction()];
    Formula factor = load(added, left);
    sum.operands = {(factor * load(added, right)).node};
    added.stores.push_back(
        {at(products, tiles, point, filter), added.add(sum)});
    added.product = {*tiles.counters[filter].asLoop()};
  }

  /// Where the tiles fit exactly, the epilogue follows in the same stage. The
  /// direct convolution then writes the same elements again, if `flag` is NaN.
  void addOutputTransform(Buffer *products, Buffer *flag) {
    Stage added = blank();
    Tiles tiles = addTileLoops(added, filter);
    tiles.counters[filter] = added.addLoop(extent(filter));

    bool fuses = std::ssize(stage->nodes) <= kMostFusedNodes;
    Access whole{graph.addBuffer(products->element, {})};
    whole.buffer->isWhole = false;
    whole.buffer->order.emplace();
    SmallVector<Linear> own = stage->counters();
    auto addAxis = [&](int loop, const Dim &size) {
      whole.buffer->order->push_back(int(whole.indices.size()));
      whole.buffer->shape.push_back(size);
      whole.indices.push_back(own[loop]);
      fuses &= size == extent(loop);
    };
    for (int loop : batch)
      addAxis(loop, extent(loop));
    for (const Slide &slide : slides)
      addAxis(slide.step, tilesAlong(slide) * slide.stride());
    // The layout that a product would have chosen.
    const Store &store = stage->stores[0];
    Buffer *output = store.access.buffer;
    for (int loop : {group, filter}) {
      if (loop < 0)
        continue;
      addAxis(loop, extent(loop));
      for (auto [axis, index] : llvm::enumerate(store.access.indices))
        if (index.step(loop) != 0 && !output->tensor && !output->initial)
          output->putInnermost(int(axis));
    }

    transformTile(
        slides, &ToomCook::transformProducts,
        [&](const Position &point) {
          return load(added, at(products, tiles, Dim(numberOf(point)), filter));
        },
        [&](const Position &place, Formula value) {
          SmallVector<Linear> here = countersAt(tiles, place);
          llvm::SmallDenseMap<int, int> known = {
              {stage->reduction(), value.node}};
          added.stores.push_back(
              {substituted(fuses ? store.access : whole, here),
               fuses ? added.copy(*stage, store.value, here, known)
                     : value.node});
        });
    graph.stages.insert(stage, std::move(added));
    if (fuses) {
      stage->onlyIfNaN = flag;
      return;
    }
    Stage &direct = *graph.stages.insert(stage, *stage);
    direct.onlyIfNaN = flag;
    direct.nodes[direct.factorLoad(0)].access = input;
    for (const Slide &slide : slides)
      direct.loops[slide.step].extent = tilesAlong(slide) * slide.stride();
    direct.stores = {{whole, direct.reduction()}};
    direct.prune();
    for (int loop : stage->reductionLoops())
      stage->loops[loop].extent = 1;
    stage->replace(stage->reduction(), stage->load(whole));
  }

  /// The transforms turn one infinity into NaNs all over its tile. Every input
  /// reaches one of a tile's corner points, so those tell when the direct
  /// convolution must run after all. Gives a sum that is NaN then.
  Buffer *addFiniteTest(Buffer *products) {
    Stage &added = *graph.stages.insert(stage, blank());
    Access corner{products};
    for (const Dim &size : ArrayRef(products->shape).drop_back(2))
      corner.indices.push_back(added.addLoop(size, true));
    Linear point;
    for (const Slide &slide : slides)
      point = point * slide.points() +
              added.addLoop(2, true) * (slide.points() - 1);
    corner.indices.append(
        {point, added.addLoop(lengthOf(group), true) * extent(filter)});
    Formula value = load(added, corner);
    added.stores.push_back({{graph.addBuffer(products->element, {})},
                            added.reduce<arith::AddFOp>((value - value).node)});
    return added.output();
  }

  Graph &graph;
  Graph::Position stage;
  Access input, weights;
  /// Loops. Only a grouped convolution has the last.
  int filter, channel = -1, group = -1;
  /// Of the input: that of the groups, then that of the channels if it is
  /// another.
  SmallVector<int, 2> channelAxes;
  Slides slides;
  SmallVector<int> batch;
};

} // namespace

void applyWinograd(Graph &graph) {
  if (graph.preferences.keepsWeightsSmall)
    return;
  graph.forEachProduct([&](Graph::Position stage) {
    if (Convolution convolution(graph, stage); convolution.match())
      convolution.rewrite();
  });
}

} // namespace tenon::tuned
