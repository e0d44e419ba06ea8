// Fusion is one rewrite: a load is replaced by the stage that computes what it
// loads. That is always right; the rules here say when it repeats no work. Done
// to a reduction, it makes the consumer the reduction's epilogue.

#include "Graph/Graph.h"

#include "Graph/Evaluator.h"
#include "Kernels/Product.h"

using namespace mlir;

namespace tenon::tuned {
namespace {

constexpr size_t kMaxNodes = 160;

/// Finds the producer's counters, in the consumer's loops, at which it stores
/// the element that a load reads. Where the producer merges several loops into
/// one axis, that may take splitting the consumer's loops.
class Matcher {
public:
  Matcher(const Stage &producer, Stage &consumer, int load)
      : producer(producer), consumer(consumer), load(load),
        counters(producer.loops.size()) {}

  std::optional<SmallVector<Linear>> match() {
    const Access &stored = producer.stores[0].access;
    for (size_t axis = 0; axis < stored.indices.size();) {
      size_t loops = consumer.loops.size();
      Linear index = consumer.nodes[load].access.indices[axis];
      if (matchAxis(stored.indices[axis], index))
        ++axis;
      else if (consumer.loops.size() > loops)
        axis = 0;
      else
        return std::nullopt;
    }
    return counters;
  }

private:
  struct Digit {
    int loop;
    Dim stride, extent, reach;
  };

  /// Outermost first; empty if they do not make up a number.
  SmallVector<Digit> digitsOf(const Linear &stored) const {
    SmallVector<Digit> digits;
    for (Dim stride = 1; digits.size() < stored.terms.size();) {
      const auto *term = llvm::find_if(stored.terms, [&](const auto &term) {
        return term.second == stride;
      });
      if (term == stored.terms.end())
        return {};
      Dim extent = producer.loops[term->first].extent;
      digits.insert(digits.begin(), {term->first, stride, extent});
      stride *= extent;
    }
    return digits;
  }

  bool matchAxis(const Linear &stored, const Linear &index) {
    if (std::optional<int> loop = stored.asLoop())
      counters[*loop] = index;
    if (stored.terms.empty() || stored.asLoop())
      return true;
    SmallVector<Digit> digits = digitsOf(stored);
    Dim offset = index.offset;
    for (Digit &digit : digits) {
      digit.reach = offset.isConstant() && digit.stride.isConstant()
                        ? floorDiv(offset, digit.stride)
                        : exactQuotient(offset, digit.stride).value_or(0);
      offset = offset - digit.reach * digit.stride;
      counters[digit.loop] = digit.reach;
    }
    for (const auto &[loop, step] : index.terms)
      if (!place(digits, loop, step))
        return false;
    return !digits.empty() &&
           llvm::all_of(llvm::drop_begin(digits), [&](const Digit &digit) {
             return (digit.extent - 1 - digit.reach).isNonNegative() &&
                    counters[digit.loop].offset.isNonNegative();
           });
  }

  bool place(MutableArrayRef<Digit> digits, int loop, const Dim &step) {
    Dim extent = consumer.loops[loop].extent;
    for (Digit &digit : digits) {
      std::optional<Dim> units = exactQuotient(step, digit.stride);
      if (!units)
        continue;
      if (!units->isNonNegative())
        return false;
      std::optional<Dim> room = exactQuotient(digit.extent, *units);
      std::optional<Dim> rounds =
          room ? exactQuotient(extent, *room) : std::nullopt;
      if (&digit != digits.begin() && rounds && *rounds != 1 && *room != 1) {
        if (consumer.loops.size() < Stage::kMaxLoops / 2)
          consumer.split(loop, *rounds, *room);
        return false;
      }
      digit.reach += *units * (extent - 1);
      counters[digit.loop] = counters[digit.loop] + Linear::loop(loop) * *units;
      return true;
    }
    return false;
  }

  const Stage &producer;
  Stage &consumer;
  int load;
  SmallVector<Linear> counters;
};

std::optional<Stage> inlined(const Stage &producer, Stage consumer, int load) {
  std::optional<SmallVector<Linear>> counters =
      Matcher(producer, consumer, load).match();
  if (!counters ||
      consumer.loops.size() + producer.loops.size() > Stage::kMaxLoops)
    return std::nullopt;
  for (int loop : producer.activeLoops(true))
    (*counters)[loop] = consumer.addLoop(producer.loops[loop].extent, true);
  llvm::SmallDenseMap<int, int> known;
  replaceNode(
      consumer, load,
      consumer.copy(producer, producer.stores[0].value, *counters, known));
  if (producer.isView())
    return consumer;
  // A profile names a kernel after its reduction.
  bool leads = consumer.reduction() < 0 || producer.reduction() >= 0;
  for (Location source : llvm::reverse(producer.sources)) {
    llvm::erase(consumer.sources, source);
    consumer.sources.insert(
        leads ? consumer.sources.begin() : consumer.sources.end(), source);
  }
  return consumer;
}

/// Whether the load reads each element at most once.
bool readsOnce(const Stage &stage, int load) {
  SmallVector<int> loops = stage.activeLoops(false);
  if (stage.needs(stage.reduction())[load])
    llvm::append_range(loops, stage.activeLoops(true));
  const Access &access = stage.nodes[load].access;
  for (const Linear &index : access.indices) {
    SmallVector<int> order(llvm::make_first_range(index.terms));
    sortByStep(order, index);
    for (auto [outer, inner] : llvm::zip(order, llvm::drop_begin(order)))
      if (std::abs(index.step(outer).estimate(256)) <
          std::abs(
              (index.step(inner) * stage.loops[inner].extent).estimate(256)))
        return false;
  }
  return (maskOf(loops) & ~access.loops()) == 0;
}

/// A reshape in the epilogue may cut a product's columns into awkward runs.
bool harmsProduct(const Stage &before, const Stage &after) {
  std::optional<Product> old = Product::of(before);
  if (!old)
    return false;
  std::optional<Product> now = Product::of(after);
  if (!now)
    return true;
  const Dim &columns = after.loops[now->column].extent;
  return columns != before.loops[old->column].extent &&
         !exactQuotient(columns, 16);
}

/// `x * (1 / y)`, as in x times its sigmoid, is one division.
void mergeReciprocals(Stage &stage) {
  auto isOne = [&](int number) {
    auto value = dyn_cast_or_null<FloatAttr>(stage.nodes[number].attribute);
    return value && value.getValue().isExactlyValue(1);
  };
  std::vector<bool> inTerm = stage.needs(stage.reduction());
  for (auto [number, node] : llvm::enumerate(stage.nodes))
    for (int side = 0; side < 2 && node.is<arith::MulFOp>() && !inTerm[number];
         ++side) {
      const Node &inverse = stage.nodes[node.operands[side]];
      if (!inverse.is<arith::DivFOp>() || !isOne(inverse.operands[0]))
        continue;
      // Only for 1 + exp(y), which is rounded anyway and has a finite inverse.
      const Node &divisor = stage.nodes[inverse.operands[1]];
      if (!divisor.is<arith::AddFOp>() ||
          !llvm::any_of(divisor.operands, isOne) ||
          !llvm::any_of(divisor.operands, [&](int term) {
            return stage.nodes[term].is<math::ExpOp>();
          }))
        continue;
      node.operands = {node.operands[1 - side], inverse.operands[1]};
      node.name = inverse.name;
    }
  stage.prune();
}

class Fuser {
public:
  explicit Fuser(Graph &graph) {
    for (Stage &stage : graph.stages) {
      if (stage.output()->isWhole)
        producers[stage.output()] = &stage;
      for (Buffer *input : stage.inputs())
        ++readers[input];
    }
  }

  /// Inlines one producer, the latest that it may.
  bool step(Stage &stage) {
    Stage *best = nullptr;
    std::optional<Stage> result;
    for (auto [number, node] : llvm::enumerate(stage.nodes)) {
      Stage *producer =
          node.isPlainLoad() ? producers.lookup(node.access.buffer) : nullptr;
      if (!producer || !mayInline(*producer, stage, int(number)) ||
          (best && producer->anchor->isBeforeInBlock(best->anchor)))
        continue;
      std::optional<Stage> fused = inlined(*producer, stage, int(number));
      if (!fused || harmsProduct(*producer, *fused))
        continue;
      best = producer;
      result = std::move(fused);
    }
    if (!best)
      return false;
    for (const Stage *gone : {best, &stage})
      for (Buffer *input : gone->inputs())
        --readers[input];
    stage = std::move(*result);
    for (Buffer *input : stage.inputs())
      ++readers[input];
    return true;
  }

private:
  bool mayInline(const Stage &producer, const Stage &consumer, int load) const {
    Buffer *buffer = producer.output();
    auto loadsIt = [&](const Node &node) {
      return node.access.buffer == buffer;
    };
    return !buffer->tensor && readers.lookup(buffer) == 1 &&
           llvm::count_if(consumer.nodes, loadsIt) == 1 &&
           producer.nodes.size() + consumer.nodes.size() <= kMaxNodes &&
           (producer.reduction() < 0 || consumer.reduction() < 0) &&
           readsOnce(consumer, load);
  }

  DenseMap<Buffer *, Stage *> producers;
  DenseMap<Buffer *, int> readers;
};

/// A constant that is the same at every point need not be loaded.
void inlineScalarConstants(Stage &stage) {
  for (Node &node : stage.nodes) {
    const Buffer *buffer = node.access.buffer;
    if (!node.isPlainLoad() || !buffer->constant || product(buffer->shape) != 1)
      continue;
    ElementsAttr one =
        buffer->constant->toAttribute(RankedTensorType::get({}, node.type));
    if (auto splat = dyn_cast<SplatElementsAttr>(one))
      node = {.kind = Node::Kind::Constant,
              .type = node.type,
              .attribute = splat.getSplatValue<Attribute>()};
  }
}

/// Each fold may be twice the size of the one before, so all share one limit.
class Folder {
public:
  explicit Folder(const Graph &graph) {
    for (const Buffer &buffer : graph.buffers)
      if (buffer.constant)
        elementsLeft += kFoldsOfEachWeight * product(buffer.shape).estimate();
  }

  bool fold(const Stage &stage) {
    int64_t elements = product(stage.output()->shape).estimate();
    if (elements > elementsLeft || !evaluate(stage))
      return false;
    elementsLeft -= elements;
    return true;
  }

private:
  static constexpr int64_t kFoldsOfEachWeight = 16;
  int64_t elementsLeft = 1 << 25;
};

} // namespace

void inlineViews(Graph &graph) {
  graph.removeDeadStages();
  Folder folder(graph);
  DenseMap<Buffer *, const Stage *> views;
  for (auto stage = graph.stages.begin(); stage != graph.stages.end();) {
    for (size_t number = 0; number < stage->nodes.size(); ++number) {
      const Node &node = stage->nodes[number];
      const Stage *view =
          node.isPlainLoad() ? views.lookup(node.access.buffer) : nullptr;
      if (std::optional<Stage> result =
              view ? inlined(*view, *stage, int(number)) : std::nullopt) {
        *stage = std::move(*result);
        number = -1;
      }
    }
    // A view of a constant is left for its reader to pack.
    bool isView = stage->isView() && stage->output()->isWhole;
    if (isView)
      views[stage->output()] = &*stage;
    else
      inlineScalarConstants(*stage);
    stage = !isView && folder.fold(*stage) ? graph.stages.erase(stage)
                                           : std::next(stage);
  }
  graph.removeDeadStages();
  graph.stages.remove_if([&](Stage &stage) { return folder.fold(stage); });
}

void fuse(Graph &graph) {
  Fuser fuser(graph);
  for (Stage &stage : graph.stages)
    while (fuser.step(stage)) {
    }
  graph.removeDeadStages();
  llvm::for_each(graph.stages, mergeReciprocals);
}

} // namespace tenon::tuned
