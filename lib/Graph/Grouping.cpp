// A stage joins the group that computes its input if it reads, for each point
// of the shared loops, only what the group wrote at that point. This one rule
// gives softmax, the norms, attention, and a depthwise layer with the 1x1 after
// it.

#include "Graph/Grouping.h"

#include "Kernels/Math.h"
#include "Kernels/Product.h"

using namespace mlir;

namespace tenon::tuned {
namespace {

constexpr size_t kMaxMembers = 16;
/// LLVM's time is not linear in the length of a kernel.
constexpr int64_t kMaxCost = 4096;

int64_t costOf(const Group &group) {
  int64_t cost = 0;
  for (const Group::Member &member : group.members)
    for (const Node &node : member.stage->nodes)
      cost += costOf(node);
  return cost;
}

const Access *packedOperand(const Stage &stage) {
  for (const Node &node : stage.nodes)
    if (node.access.buffer && node.access.buffer->stripAxis >= 0)
      return &node.access;
  return nullptr;
}

/// The axis that runs with `loop` alone in all of a stage's stores, or -1.
int axisAlong(const Stage &stage, int loop) {
  const auto &indices = stage.stores[0].access.indices;
  for (auto [axis, index] : llvm::enumerate(indices))
    if (index.asLoop() == loop &&
        llvm::all_of(stage.stores, [&](const Store &store) {
          return store.access.indices[axis] == index;
        }))
      return int(axis);
  return -1;
}

class Grouper {
public:
  explicit Grouper(const Target &target) : target(target) {}

  std::vector<Group> run(const Graph &graph) {
    for (auto [position, stage] : llvm::enumerate(graph.stages)) {
      SmallVector<Open *> sources;
      for (Buffer *input : stage.inputs())
        llvm::append_range(sources, writers[input]);
      // It must run after the stages whose result it corrects.
      if (stage.onlyIfNaN)
        for (Open *group :
             llvm::concat<Open *>(sources, writers[stage.output()]))
          group->isClosed = true;
      Open *latest = nullptr;
      for (Open *source : sources)
        if (!source->isClosed &&
            (!latest || source->position > latest->position))
          latest = source;
      if (stage.inputs().empty() && !groups.empty() &&
          fillsSame(groups.back(), stage))
        (latest = &groups.back())->members.push_back({&stage});
      else if (!latest || !join(*latest, stage))
        latest = &groups.emplace_back(Open{{{{&stage, sharable(stage)}}}});
      for (Open *source : sources)
        source->isClosed |= source != latest;
      // Something outside the graph may need the result at once.
      latest->isClosed |= stage.output()->tensor || stage.onlyIfNaN ||
                          latest->members[0].loops.empty();
      latest->position = position;
      if (!llvm::is_contained(writers[stage.output()], latest))
        writers[stage.output()].push_back(latest);
      for (Buffer *input : stage.inputs())
        readers[input].insert(latest);
    }

    std::vector<Open *> ordered(llvm::make_pointer_range(groups).begin(),
                                llvm::make_pointer_range(groups).end());
    llvm::sort(ordered,
               [](Open *a, Open *b) { return a->position < b->position; });
    std::vector<Group> result;
    for (Open *group : ordered) {
      if (group->members.size() > 1 && !group->members[0].loops.empty())
        finish(*group);
      else
        group->members[0].loops.clear();
      result.push_back(*group);
    }
    return result;
  }

private:
  struct Open : Group {
    size_t position = 0;
    bool isClosed = false;
  };

  /// The borders of a pad are too small for a kernel each.
  static bool fillsSame(const Open &group, const Stage &stage) {
    const Stage &last = *group.members.back().stage;
    return !stage.output()->isWhole && last.inputs().empty() &&
           last.output() == stage.output();
  }

  /// Outermost first, and never a product's columns.
  static SmallVector<int> sharable(const Stage &stage) {
    if (stage.output()->stripAxis >= 0 || stage.inputs().empty() ||
        stage.pruned || stage.packsBlocks)
      return {};
    SmallVector<int> loops = stage.activeLoops(false);
    sortByStep(loops, stage.stores[0].access.address());
    loops.erase(
        llvm::find_if(loops, [&](int loop) { return isColumn(stage, loop); }),
        loops.end());
    return loops;
  }

  /// Or any loop along the constant weights, which a block needs whole.
  static bool isColumn(const Stage &stage, int loop) {
    const Access *packed = packedOperand(stage);
    return packed &&
           (packed->indices[packed->buffer->stripAxis].step(loop) != 0 ||
            (packed->buffer->constant && (packed->loops() & maskOf(loop))));
  }

  /// The loop of `stage` that follows shared loop `shared`, or -1.
  static int follow(const Group &group, size_t shared, const Stage &stage) {
    int found = -1;
    for (const Group::Member &member : group.members)
      for (const Node &node : stage.nodes) {
        if (node.access.buffer != member.stage->output())
          continue;
        int own = member.loops[shared], axis = axisAlong(*member.stage, own);
        if (axis < 0 || llvm::is_contained(node.gatheredAxes, axis))
          return -1;
        const Linear &index = node.access.indices[axis];
        int loop = index.asLoop().value_or(-1);
        if (loop < 0 || (found >= 0 && loop != found) ||
            stage.loops[loop].isReduction ||
            index.offset !=
                member.stage->stores[0].access.indices[axis].offset ||
            stage.loops[loop].extent != member.stage->loops[own].extent ||
            isColumn(stage, loop))
          return -1;
        found = loop;
      }
    return found;
  }

  bool join(Open &group, const Stage &stage) const {
    if (group.members.size() == kMaxMembers || stage.pruned ||
        stage.packsBlocks || stage.output()->stripAxis >= 0)
      return false;
    Group joined = group;
    Group::Member added{&stage};
    for (size_t shared : llvm::seq(group.members[0].loops.size())) {
      int loop = follow(group, shared, stage);
      if (loop < 0 || llvm::is_contained(added.loops, loop))
        break;
      added.loops.push_back(loop);
    }
    joined.members.push_back(added);
    for (Group::Member &member : joined.members)
      member.loops.truncate(added.loops.size());
    if (added.loops.empty() || costOf(joined) > kMaxCost || !pays(joined))
      return false;
    group.members = joined.members;
    return true;
  }

  /// The most that a member writes, or reduces, at one point of the shared
  /// loops.
  static int64_t pointBytes(const Group &group) {
    int64_t bytes = 1;
    for (const Group::Member &member : group.members) {
      const Stage &stage = *member.stage;
      SmallVector<int> loops = stage.activeLoops(false);
      llvm::erase_if(loops, [&](int loop) {
        return llvm::is_contained(member.loops, loop);
      });
      bytes = std::max<int64_t>(
          bytes, typical(stage.count(loops)) * stage.stores.size() *
                     elementBytes(stage.output()->element));
    }
    return bytes;
  }

  /// How many steps of the last shared loop give each product its rows.
  static int64_t leastBlock(const Group &group) {
    constexpr int64_t kRows = 24;
    int64_t block = 1;
    for (const Group::Member &member : group.members)
      if (const Access *packed = packedOperand(*member.stage)) {
        SmallVector<int> rows = member.stage->activeLoops(false);
        llvm::erase_if(rows, [&](int loop) {
          return (packed->loops() & maskOf(loop)) ||
                 llvm::is_contained(member.loops, loop);
        });
        if (!(packed->loops() & maskOf(member.loops.back())))
          block = std::max<int64_t>(
              block,
              llvm::divideCeil(kRows, typical(member.stage->count(rows))));
      }
    return block;
  }

  bool pays(const Group &group) const {
    bool hasProduct = false;
    for (const Group::Member &member : group.members)
      if (const Access *packed = packedOperand(*member.stage)) {
        // Each block reads the whole packed operand again.
        int64_t bytes = typical(product(packed->buffer->shape)) *
                        elementBytes(packed->buffer->element);
        bool isBatched = packed->loops() & maskOf(member.loops);
        if (!isBatched && bytes > target.l2Bytes / 3)
          return false;
        hasProduct = true;
      }
    const Group::Member &first = group.members[0];
    int64_t bytes = pointBytes(group) * leastBlock(group);
    int64_t items =
        first.stage->count(first.loops).estimate(1) / leastBlock(group);
    // Even with few blocks, nothing is lost if one is too small for threads.
    return bytes <= target.l2Bytes / 2 &&
           (items >= 6 ||
            bytes <= (hasProduct ? target.l1Bytes : 2 * target.l1Bytes));
  }

  void finish(Open &group) const {
    const Group::Member &first = group.members[0];
    auto lastExtent = [&] {
      return first.stage->loops[first.loops.back()].extent;
    };
    // Three such buffers fit in L1.
    int64_t wanted = target.l1Bytes / 4;
    auto blockFor = [&] {
      return std::max(wanted / pointBytes(group), leastBlock(group));
    };
    while (first.loops.size() > 1 &&
           lastExtent().constant().value_or(INT64_MAX) <= blockFor())
      for (Group::Member &member : group.members)
        member.loops.pop_back();
    group.block = blockFor();
    if (std::optional<int64_t> extent = lastExtent().constant()) {
      // Blocks of one length need no code for a shorter last one.
      group.block =
          llvm::divideCeil(*extent, llvm::divideCeil(*extent, group.block));
      for (int64_t block = group.block; block < group.block * 3 / 2 + 1;
           ++block)
        if (*extent % block == 0) {
          group.block = block;
          break;
        }
    }

    for (const Group::Member &member : group.members) {
      Buffer *buffer = member.stage->output();
      auto writes = [&](const Group::Member &other) {
        return other.stage->output() == buffer;
      };
      SmallVector<int> axes;
      for (int loop : member.loops)
        axes.push_back(axisAlong(*member.stage, loop));
      if (!buffer->tensor && !buffer->initial &&
          writers.lookup(buffer).size() == 1 &&
          llvm::count_if(group.members, writes) == 1 &&
          readers.lookup(buffer).size() == 1 &&
          readers.lookup(buffer).contains(&group) &&
          !llvm::is_contained(axes, -1) && llvm::all_of(axes, [&](int axis) {
            return member.stage->stores[0].access.indices[axis].offset == 0;
          }))
        group.scratch[buffer] = axes;
    }
  }

  const Target &target;
  std::deque<Open> groups;
  DenseMap<Buffer *, SmallVector<Open *, 2>> writers;
  DenseMap<Buffer *, llvm::SmallPtrSet<Open *, 2>> readers;
};

} // namespace

std::vector<Group> formGroups(const Graph &graph, const Target &target) {
  return Grouper(target).run(graph);
}

} // namespace tenon::tuned
