// Puts a product's operands in the form that its register tiles read: the right
// one in strips, at compile time if it is constant, and the left one in the
// type of the sums, with its depth contiguous if that pays.

#include "Graph/Graph.h"

#include "Kernels/BlockedContraction.h"

using namespace mlir;

namespace tenon::tuned {
namespace {

class Packer {
public:
  Packer(Graph &graph, Graph::Position stage, const Product &product)
      : graph(graph), stage(stage), product(product), sum(stage->reduction()),
        depth(stage->activeLoops(true)), type(stage->nodes[sum].type) {
    const Node &term = stage->nodes[stage->nodes[sum].operands[0]];
    leftFactor = term.operands[0];
    rightFactor = term.operands[1];
    if (!stage->needs(leftFactor)[product.left])
      std::swap(leftFactor, rightFactor);
  }

  void pack() {
    sortByStep(depth, accessOf(product.left).address());
    bool copiesLeft = shouldCopyLeft();
    if (canPair(copiesLeft)) {
      type = IntegerType::get(type.getContext(), 16);
      int last = depth.back();
      pair = stage->split(last, floorDiv(stage->loops[last].extent, 2), 2);
    }
    int left = stage->load(copiesLeft ? copyLeft() : convertLeft());
    int right = stage->load(packRight());

    Node term = stage->nodes[stage->nodes[sum].operands[0]],
         total = stage->nodes[sum];
    term.operands = {left, right};
    total.operands = {stage->add(term)};
    replaceNode(*stage, sum, stage->add(total));
  }

private:
  const Access &accessOf(int load) const { return stage->nodes[load].access; }

  SmallVector<int> parallelLoopsOf(int load) const {
    SmallVector<int> loops = stage->activeLoops(false);
    llvm::erase_if(loops, [&](int loop) {
      return !(accessOf(load).loops() & maskOf(loop));
    });
    sortByStep(loops, stage->stores[0].access.address());
    return loops;
  }

  /// A strided depth takes a cache line, or a page, for each step.
  bool shouldCopyLeft() const {
    const Access &left = accessOf(product.left);
    return !hasWindow(*stage, left) && typical(stage->count(depth)) >= 32 &&
           std::abs(left.address().step(depth.back()).estimate(256)) > 4 &&
           typical(stage->loops[product.column].extent) >= 48;
  }

  /// Whether a factor is an integer that fits 16 signed bits.
  bool isNarrow(int factor, int load) const {
    const Node &node = stage->nodes[factor];
    Type stored = stage->nodes[load].type;
    return factor != load && node.operands[0] == load &&
           (stored.isInteger(8) ||
            (stored.isInteger(16) && node.is<arith::ExtSIOp>()));
  }

  bool canPair(bool copiesLeft) const {
    return type.isInteger(32) && isNarrow(leftFactor, product.left) &&
           isNarrow(rightFactor, product.right) &&
           exactQuotient(stage->loops[depth.back()].extent, 2) &&
           (copiesLeft ||
            accessOf(product.left).address().step(depth.back()) == 1);
  }

  /// The factor in the type in which it is multiplied.
  int operand(int factor, int load) {
    if (stage->nodes[load].type == type)
      return load;
    Node widened = stage->nodes[factor];
    widened.type = type;
    return stage->add(widened);
  }

  Access copyLeft() {
    SmallVector<int> loops = parallelLoopsOf(product.left);
    llvm::append_range(loops, depth);
    if (pair >= 0)
      loops.push_back(pair);
    return graph.extract(stage, operand(leftFactor, product.left), loops);
  }

  /// The whole buffer is converted, since windows would repeat its elements.
  Access convertLeft() {
    Access access = accessOf(product.left);
    if (access.buffer->element == type)
      return access;
    Stage conversion{.anchor = stage->anchor,
                     .sources = {stage->sources.front()}};
    Access whole = sweep(conversion, access.buffer);
    llvm::SmallDenseMap<int, int> known = {
        {product.left, conversion.load(whole)}};
    int value =
        conversion.copy(*stage, operand(leftFactor, product.left), {}, known);
    whole.buffer = graph.addBuffer(type, access.buffer->shape);
    whole.buffer->order = access.buffer->order;
    conversion.stores.push_back({whole, value});
    graph.stages.insert(stage, std::move(conversion));
    return {whole.buffer, access.indices};
  }

  Access packRight() {
    SmallVector<int> loops = parallelLoopsOf(product.right);
    llvm::erase(loops, product.column);
    int firstInStrip = int(loops.size());
    llvm::append_range(loops, depth);
    int stripAxis = int(loops.size());
    loops.push_back(product.column);
    if (pair >= 0)
      loops.push_back(pair);
    return graph.extract(stage, operand(rightFactor, product.right), loops,
                         [&](Buffer &buffer) {
                           buffer.stripAxis = stripAxis;
                           buffer.firstInStrip = firstInStrip;
                         });
  }

  Graph &graph;
  Graph::Position stage;
  Product product;
  int sum, leftFactor, rightFactor, pair = -1;
  SmallVector<int> depth;
  Type type;
};

} // namespace

void packOperands(Graph &graph) {
  for (auto stage = graph.stages.begin(); stage != graph.stages.end();
       ++stage) {
    std::optional<Product> product = Product::of(*stage);
    if (product && suitsBlocks(*stage, *product))
      stage->packsBlocks = true;
    else if (product)
      Packer(graph, stage, *product).pack();
  }
}

} // namespace tenon::tuned
