// A grouped convolution with few channels in a group cannot fill a vector with
// one group's. Where it lies between two products, the channels on both sides
// are renumbered so that neighbours belong to neighbouring groups. Its vectors
// then run along the groups, as a depthwise layer's do. That costs the products
// nothing, since they only find their weights in another order.

#include "Graph/Transforms/Steps.h"

#include "Graph/Analysis/Costs.h"
#include "Graph/Transforms/Extraction.h"

using namespace mlir;

namespace tenon::tuned {
namespace {

constexpr int64_t kStripWidth = kStripBytes / sizeof(float);

/// An axis of a buffer that one stage indexes by `group * width + member`.
struct GroupedAxis {
  Buffer *buffer;
  size_t axis;
  int64_t groups, width;

  static std::optional<GroupedAxis> of(const Stage &stage, const Access &access,
                                       int group) {
    int64_t groups = *stage.extent(group).constant();
    for (auto [axis, index] : llvm::enumerate(access.indices)) {
      int64_t width = index.step(group).constant().value_or(0);
      std::optional<int> member =
          (index + Linear::loop(group) * -width).asLoop();
      if (width > 1 && width < kStripWidth && member && index.offset == 0 &&
          stage.extent(*member) == width &&
          access.buffer->shape[axis] == groups * width)
        return GroupedAxis{access.buffer, axis, groups, width};
    }
    return std::nullopt;
  }

  /// The loop by which another stage goes through the whole axis, or -1.
  int loopOf(Stage &stage) const {
    std::optional<int> found;
    stage.forEachAccess([&](Access &access) {
      if (access.buffer != buffer)
        return;
      const Linear &index = access.indices[axis];
      int loop = index.asLoop().value_or(-1);
      bool isWhole = loop >= 0 && index.offset == 0 &&
                     stage.extent(loop) == groups * width;
      found = isWhole && found.value_or(loop) == loop ? loop : -1;
    });
    return *found;
  }

  /// Of a stage in which the axis has a loop for the group and one within it.
  void renumber(Stage &stage) const {
    stage.forEachAccess([&](Access &access) {
      if (access.buffer == buffer)
        for (auto &[loop, step] : access.indices[axis].terms)
          step = step == 1 ? groups : 1;
    });
  }
};

class Interleaver {
public:
  explicit Interleaver(Graph &graph) : graph(graph) {
    for (auto stage = graph.stages.begin(); stage != graph.stages.end();
         ++stage)
      stage->forEachAccess([&](Access &access) {
        if (!llvm::is_contained(users[access.buffer], stage))
          users[access.buffer].push_back(stage);
      });
  }

  void interleave(Graph::Position stage) {
    uint64_t shared = stage->left().loops() & stage->right().loops() &
                      maskOf(stage->parallelLoops());
    if (!std::has_single_bit(shared) || !isDense(*stage))
      return;
    int group = std::countr_zero(shared);
    if (!stage->extent(group).isConstant() ||
        !exactQuotient(stage->extent(group), kStripWidth))
      return;
    std::optional<GroupedAxis> sides[] = {
        GroupedAxis::of(*stage, stage->left(), group),
        GroupedAxis::of(*stage, stage->result(), group)};
    if (!llvm::all_of(sides, [&](const std::optional<GroupedAxis> &side) {
          return side && isFree(*side, stage);
        }))
      return;
    for (const std::optional<GroupedAxis> &side : sides) {
      side->buffer->putInnermost(int(side->axis));
      for (Graph::Position user : users[side->buffer])
        if (user == stage)
          side->renumber(*user);
        else
          follow(*side, user);
    }
    stage->product.reset();
  }

private:
  static bool isDense(const Stage &stage) {
    return stage.product && stage.hasPlainFactors() &&
           stage.right().buffer->constant &&
           stage.right().buffer->element.isF32();
  }

  /// Whether the buffer's other users are a pad's borders, and plain products
  /// in which all else that runs with the axis is constant.
  bool isFree(const GroupedAxis &side, Graph::Position grouped) const {
    auto suits = [&](Graph::Position user) {
      int loop = user == grouped ? -1 : side.loopOf(*user);
      if (loop < 0 || !(isDense(*user) || user->isFill()))
        return false;
      int64_t uses = 0;
      user->forEachAccess([&](Access &access) {
        if (!access.buffer->constant)
          uses += llvm::count_if(access.indices, [&](const Linear &index) {
            return index.step(loop) != 0;
          });
      });
      return uses == 1 &&
             llvm::all_of(llvm::seq<int>(user->nodes.size()), [&](int number) {
               const Node &node = user->nodes[number];
               return !node.index.loops() && node.gatheredAxes.empty() &&
                      (!node.isPlainLoad() || !node.access.buffer->constant ||
                       isEvaluable(*user, number));
             });
    };
    auto loadsIt = [&](const Node &node) {
      return node.access.buffer == side.buffer;
    };
    return !side.buffer->tensor && !side.buffer->initial &&
           !side.buffer->constant &&
           llvm::count_if(grouped->nodes, loadsIt) +
                   (grouped->output() == side.buffer) ==
               1 &&
           llvm::all_of(users.lookup(side.buffer), [&](Graph::Position user) {
             return user == grouped || suits(user);
           });
  }

  /// Rearranges the stage's constants, so that one loop serves again.
  void follow(const GroupedAxis &side, Graph::Position stage) {
    int group = side.loopOf(*stage),
        member = stage->split(group, side.groups, side.width);
    side.renumber(*stage);
    for (auto [number, node] : llvm::enumerate(stage->nodes)) {
      if (!node.isPlainLoad() || !node.access.buffer->constant ||
          !(node.access.loops() & maskOf(group)))
        continue;
      Access access = newBuffer(
          graph, *stage, node.type,
          loopsIn(*stage, node.access.loops() & ~maskOf({member, group})));
      access.buffer->shape.push_back(side.groups * side.width);
      access.indices.push_back(flatIndex(*stage, {member, group}));
      evaluateInto(*stage, int(number), access);
      node.access = access;
    }
    stage->mergeLoops({member, group});
  }

  Graph &graph;
  DenseMap<Buffer *, SmallVector<Graph::Position, 2>> users;
};

} // namespace

void interleaveGroups(Graph &graph) {
  Interleaver interleaver(graph);
  graph.forEachProduct(
      [&](Graph::Position stage) { interleaver.interleave(stage); });
}

} // namespace tenon::tuned
