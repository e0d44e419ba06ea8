#include "Graph/Schedule/Schedule.h"

#include "Graph/Analysis/Costs.h"
#include "Graph/Schedule/Chains.h"
#include "Graph/Schedule/Grouping.h"
#include "Support/Bug.h"

using namespace mlir;

namespace tenon::tuned {
namespace {

/// Whether the access's part for one block is one short run in a buffer that is
/// too large for the cache. The next block's part is `stride` elements on.
/// `size` estimates the buffer's.
bool isWorthPrefetching(const Stage &block, const Access &access,
                        const Dim &stride, int64_t (*size)(const Dim &),
                        const Target &target) {
  using namespace cost::group;
  const Buffer &buffer = *access.buffer;
  int64_t bytes = elementBytes(buffer.element);
  return stride != 0 && !buffer.constant && !buffer.strips &&
         size(product(buffer.shape)) * bytes > target.l2Bytes &&
         typical(spanOf(block, access)) <= kWidestWindow * typical(stride) &&
         typical(stride) * bytes <= target.l2Bytes / kPrefetchL2Parts;
}

/// Whether it computes a long function at each element, and so leaves memory
/// idle.
bool isBusy(const Stage &stage) {
  std::vector<bool> inTerm = stage.needs(stage.reduction());
  for (auto [number, node] : llvm::enumerate(stage.nodes))
    if (isLongFunction(node) && inTerm[number] == (stage.reduction() >= 0))
      return true;
  return false;
}

/// In a group without a product, the members that prefetch: the first that is
/// busy, or else all, if all are reductions.
SmallVector<Group::Member *> prefetchingLoops(Group &group) {
  SmallVector<Group::Member *> reductions;
  for (Group::Member &member : group.members) {
    const auto *plan = std::get_if<LoopsPlan>(&member.plan);
    if (!plan || plan->vectors == 1)
      continue;
    if (isBusy(*member.stage))
      return {&member};
    if (member.stage->reduction() >= 0)
      reductions.push_back(&member);
  }
  if (reductions.size() < group.members.size())
    reductions.clear();
  return reductions;
}

/// Spreads each stream evenly over the tiles of `members`.
void shareStreams(Group &group, ArrayRef<Group::Member *> members,
                  const AnyBlock &any) {
  int64_t tiles = 0;
  for (Group::Member *member : members) {
    auto &plan = std::get<LoopsPlan>(member->plan);
    plan.looksAhead = true;
    Stage block = plannedStage(group, *member, any);
    tiles += std::max<int64_t>(typical(block.count(block.parallelLoops()) *
                                       block.count(block.reductionLoops())) /
                                   (plan.vectors * plan.lanes),
                               1);
  }
  for (Group::Stream &stream : group.prefetched) {
    int64_t bytes =
        typical(group.strideOf(stream)) *
        elementBytes(accessOf(*group.members[stream.member].stage, stream)
                         .buffer->element);
    stream.lines =
        std::clamp<int64_t>(llvm::divideCeil(bytes, tiles * cost::kCacheLine),
                            1, cost::group::kMostPrefetchedLines);
  }
}

/// A group's members take turns at memory and at arithmetic. To overlap the
/// two, its products prefetch what the next block will read and write. Without
/// any, its vector loops may.
void chooseStreams(Group &group, const AnyBlock &any, const Target &target) {
  bool hasProduct =
      llvm::any_of(group.members, [](const Group::Member &member) {
        return std::holds_alternative<TiledPlan>(member.plan);
      });
  SmallVector<Group::Member *> loops = prefetchingLoops(group);
  if (!hasProduct && (loops.empty() || !target.prefetches))
    return;
  DenseSet<Buffer *> followed;
  for (auto [position, member] : llvm::enumerate(group.members)) {
    Stage block = plannedStage(group, member, any);
    auto consider = [&](const Group::Stream &stream) {
      Buffer *buffer = accessOf(*member.stage, stream).buffer;
      if (!group.scratch.contains(buffer) &&
          isWorthPrefetching(block, accessOf(block, stream),
                             group.strideOf(stream),
                             hasProduct ? assured : typical, target) &&
          followed.insert(buffer).second)
        group.prefetched.push_back(stream);
    };
    for (auto [number, node] : llvm::enumerate(block.nodes))
      if (node.isPlainLoad())
        consider({position, int(number)});
    consider({position, -1});
  }
  if (!hasProduct && !group.prefetched.empty())
    shareStreams(group, loops, any);
}

void plan(Group &group, const Target &target) {
  Activity activity("scheduling " + group.name());
  AnyBlock any(group.members[0].stage->output()->element.getContext());
  for (Group::Member &member : group.members) {
    const std::optional<Product> &product = member.stage->product;
    FlatStage whole = FlatStage::of(*member.stage);
    member.plan = choosePlan(whole, product, target);
    group.cycles += cyclesOf(whole, member.plan);
    if (group.sharesLoops() || group.bands)
      member.plan = choosePlan(FlatStage::of(plannedStage(group, member, any)),
                               product, target);
  }
  if (group.sharesLoops())
    chooseStreams(group, any, target);
  if (group.bands)
    for (Bands::Window &window : llvm::make_second_range(group.bands->windows))
      if (window.kept)
        window.sliding =
            planLoops(FlatStage::of(group.bands->slideOf(window)), target);
}

} // namespace

Stage plannedStage(const Group &group, const Group::Member &member,
                   const AnyBlock &any) {
  if (const std::optional<Bands> &bands = group.bands) {
    const Bands::Member &own = bands->members[&member - group.members.data()];
    return bands->bandOf(
        *member.stage, own, Dims(bands->images.size()), 0, 0,
        min(Dim::of(any.stepsLeft()), typical(bands->length) * own.rows.rate));
  }
  if (!group.sharesLoops())
    return *member.stage;
  return group.blockOf(member, Dims(member.loops.size()),
                       any.length(group.blockedExtent(), group.blockSteps));
}

Schedule Schedule::choose(Graph &graph, const Target &target, Joining joining) {
  Schedule schedule;
  if (joining != Joining::None)
    schedule.groups = formGroups(graph, target,
                                 joining == Joining::GroupsAndChains
                                     ? findChains(graph, target)
                                     : std::vector<Group>());
  else
    for (const Stage &stage : graph.stages)
      schedule.groups.push_back({{{&stage}}});
  for (Group &group : schedule.groups)
    plan(group, target);
  return schedule;
}

} // namespace tenon::tuned
