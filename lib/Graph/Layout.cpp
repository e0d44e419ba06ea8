// A product stores its columns innermost, which for a convolution is
// channels-last, and every other stage follows its main input. So a network
// changes layout only where a result leaves it.

#include "Graph/Graph.h"

#include "Kernels/Product.h"

using namespace mlir;

namespace tenon::tuned {
namespace {

/// Larger goes further out; equal axes keep their order.
void orderBy(const Access &stored,
             function_ref<int64_t(const Linear &)> distance) {
  SmallVector<int, 4> &order = stored.buffer->order;
  order = llvm::to_vector<4>(llvm::seq<int>(stored.indices.size()));
  auto key = [&](int axis) {
    return std::pair(-distance(stored.indices[axis]), axis);
  };
  llvm::sort(order, [&](int a, int b) { return key(a) < key(b); });
}

void followColumns(const Stage &stage, const Product &product) {
  const Access &right = stage.nodes[product.right].access;
  // Groups of channels stay together; the heads of attention stay apart.
  uint64_t channels = right.buffer->constant ? right.loops() : 0;
  orderBy(stage.stores[0].access, [&](const Linear &index) {
    return index.loops() & maskOf(product.column) ? 0
           : index.loops() & channels             ? 1
                                                  : 2;
  });
}

void followInput(const Stage &stage) {
  uint64_t parallel = maskOf(stage.activeLoops(false));
  std::vector<uint64_t> dependences = stage.dependences();
  const Node *main = nullptr;
  for (auto [node, loops] : llvm::zip(stage.nodes, dependences))
    if (node.kind == Node::Kind::Load && (loops & parallel) == parallel &&
        (!main || (main->access.buffer->order.empty() &&
                   !node.access.buffer->order.empty())))
      main = &node;
  if (!main)
    return orderBy(stage.stores[0].access, [](const Linear &) { return 0; });

  Linear address = main->access.address();
  Dims strides = main->access.buffer->strides();
  for (auto [operand, axis] : llvm::zip(main->operands, main->gatheredAxes))
    for (int loop : stage.activeLoops(false))
      if (dependences[operand] & maskOf(loop))
        address = address + Linear::loop(loop) * strides[axis];
  orderBy(stage.stores[0].access, [&](const Linear &index) {
    int64_t nearest = INT64_MAX;
    for (int loop : llvm::make_first_range(index.terms))
      nearest = std::min(nearest, std::abs(address.step(loop).estimate(256)));
    return nearest;
  });
}

/// Stores a stage's constants so that its innermost loop runs along them.
void alignConstants(Graph &graph, Graph::Position stage) {
  SmallVector<int> loops = stage->activeLoops(false);
  sortByStep(loops, stage->stores[0].access.address());
  if (loops.empty() || typical(stage->loops[loops.back()].extent) < 4)
    return;
  int innermost = loops.pop_back_val();
  llvm::append_range(loops, stage->activeLoops(true));
  loops.push_back(innermost);
  for (auto [number, node] : llvm::enumerate(stage->nodes)) {
    if (!node.isPlainLoad() || !node.access.buffer->constant)
      continue;
    Dim step = node.access.address().step(innermost);
    SmallVector<int> own = loops;
    llvm::erase_if(
        own, [&](int loop) { return !(node.access.loops() & maskOf(loop)); });
    if (step != 0 && step != 1 &&
        stage->count(own).constant().value_or(INT64_MAX) <=
            *product(node.access.buffer->shape).constant())
      node.access = graph.extract(stage, int(number), own);
  }
}

} // namespace

void chooseLayouts(Graph &graph) {
  auto isOpen = [](const Buffer *buffer) {
    return !buffer->tensor && !buffer->initial && buffer->order.empty();
  };
  // First, since a product's wish counts most where stages share a buffer.
  DenseSet<const Stage *> products;
  for (const Stage &stage : graph.stages)
    if (std::optional<Product> product = Product::of(stage)) {
      products.insert(&stage);
      if (isOpen(stage.output()))
        followColumns(stage, *product);
    }
  for (const Stage &stage : graph.stages)
    if (isOpen(stage.output()) && !stage.inputs().empty())
      followInput(stage);
  for (auto stage = graph.stages.begin(); stage != graph.stages.end(); ++stage)
    if (!products.contains(&*stage))
      alignConstants(graph, stage);
}

} // namespace tenon::tuned
