#include "GPU/Schedule/Plan.h"

#include "GPU/Schedule/Costs.h"
#include "Graph/Analysis/Attention.h"
#include "Graph/Analysis/Costs.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "runtime/Shaders.h"

#include <bit>

using namespace mlir;

namespace tenon::gpu {
namespace {

using runtime::kGroupThreads;
using tuned::FlatNode, tuned::Linear, tuned::maskOf, tuned::sortByStep;

/// The bytes of the widest load.
constexpr int64_t kLoadBytes = 16;

Loops among(Loops loops, uint64_t mask) {
  llvm::erase_if(loops, [&](int loop) { return !(mask & maskOf(loop)); });
  return loops;
}

Loops sortedBy(Loops loops, const Linear &address) {
  sortByStep(loops, address);
  return loops;
}

/// Of the loads that `root` needs, the one that runs with most of `loops`, and
/// among those the largest; or null.
const FlatNode *mainLoad(const FlatStage &stage, int root,
                         ArrayRef<int> loops) {
  auto merit = [&](const FlatNode &load) {
    return std::pair(std::popcount(load.access.loops() & maskOf(loops)),
                     typical(product(load.access.buffer->shape)));
  };
  const FlatNode *best = nullptr;
  for (auto [node, isNeeded] : llvm::zip(stage.nodes, stage.needs(root)))
    if (isNeeded && node.access.buffer && (!best || merit(node) > merit(*best)))
      best = &node;
  return best;
}

/// The reduction loops in the order in which the term reads memory.
Loops depthOf(const FlatStage &stage) {
  Loops depth = stage.reductionLoops();
  const FlatNode *load = mainLoad(stage, stage.reduction(), depth);
  return load ? sortedBy(depth, load->access.address) : depth;
}

/// The largest load that `root` needs and that runs along the depth.
const FlatNode *streamOf(const FlatStage &stage, int root) {
  const FlatNode *best = nullptr;
  auto size = [](const FlatNode &load) {
    return typical(product(load.access.buffer->shape));
  };
  for (auto [node, isNeeded] : llvm::zip(stage.nodes, stage.needs(root)))
    if (isNeeded && (node.access.loops() & maskOf(stage.reductionLoops())) &&
        (!best || size(node) > size(*best)))
      best = &node;
  return best;
}

bool isContiguous(const FlatNode *load, ArrayRef<int> loops) {
  return load && tuned::contiguousLoop(load->access, loops) >= 0;
}

/// Takes the innermost steps of `loops` away, and gives them as loops of their
/// own: at most `most` steps, which with `inPowers` are a power of two.
Loops cutRun(FlatStage &stage, Loops &loops, int64_t most, bool inPowers) {
  Loops run;
  while (!loops.empty()) {
    Dim extent = stage.extent(loops.back());
    int64_t steps = most;
    while (steps > 1 && (!exactQuotient(extent, steps) ||
                         (inPowers && !std::has_single_bit<uint64_t>(steps))))
      --steps;
    if (steps == 1)
      break;
    if (extent != steps) {
      run.insert(
          run.begin(),
          stage.split(loops.back(), *exactQuotient(extent, steps), steps));
      break;
    }
    run.insert(run.begin(), loops.pop_back_val());
    most /= steps;
  }
  return run;
}

/// Enough parts to keep the device busy, if each still has `least` steps.
/// `busy` tasks would be enough.
Dim partsFor(const Dim &tasks, int64_t busy, const Dim &depth, int64_t least) {
  if (depth.isConstant() && *depth.constant() < 2 * least)
    return 1;
  Dim wanted = min(floorDiv(busy, max(tasks, 1)), cost::kMostParts);
  return max(max(min(wanted, floorDiv(depth, least)), 1),
             ceilDiv(depth, cost::kLongestPart));
}

/// As many steps as the main operand's widest load holds, but so few that most
/// lanes have a run. Loops along which it stands still, such as those through a
/// byte's fields, come on top.
int64_t longestRun(const FlatStage &stage, const FlatNode &stream,
                   ArrayRef<int> depth) {
  int64_t steps = kLoadBytes / elementBytes(stream.type);
  if (stream.access.step(depth.back()) == 0)
    steps *= std::min<int64_t>(typical(stage.extent(depth.back())), 2);
  while (steps > 1 &&
         typical(stage.count(depth)) < steps * cost::kUsualLanes / 2)
    steps /= 2;
  return steps;
}

/// Lets a task take several results that share loads, if tasks are plenty. A
/// thread's neighbours have the innermost loop, so that their loads coalesce.
void joinPoints(FlatStage &stage, PointsPlan &plan, int64_t busy) {
  const FlatNode *stream = streamOf(stage, stage.reduction());
  if (!stream || assured(stage.count(plan.points)) < busy * cost::kMostTogether)
    return;
  std::vector<bool> inTerm = stage.needs(stage.reduction());
  auto sharesLoads = [&](int loop) {
    for (auto [node, isNeeded] : llvm::zip(stage.nodes, inTerm))
      if (isNeeded && (node.access.loops() & maskOf(plan.run)) &&
          node.access.step(loop) == 0)
        return true;
    return false;
  };
  for (int &loop :
       llvm::drop_begin(llvm::reverse(plan.points), plan.bySubgroup ? 0 : 1)) {
    Loops rest = {loop};
    if (sharesLoads(loop))
      plan.together = cutRun(stage, rest, cost::kMostTogether, false);
    if (plan.together.empty())
      continue;
    if (rest.empty())
      plan.points.erase(&loop);
    return;
  }
}

Kernel planPoints(FlatStage stage, bool mayCut) {
  PointsPlan plan{sortedBy(stage.parallelLoops(), stage.result().address)};
  plan.depth = depthOf(stage);
  Dim depth = stage.count(plan.depth);
  if (plan.depth.empty())
    return {std::move(stage), std::move(plan)};

  const FlatNode *stream = streamOf(stage, stage.reduction());
  plan.bySubgroup = stream && typical(depth) >= cost::kUsualLanes &&
                    (isContiguous(stream, plan.depth) ||
                     typical(stage.count(plan.points)) < cost::kUsualLanes);
  int64_t most = plan.bySubgroup ? longestRun(stage, *stream, plan.depth)
                                 : cost::kMostUnrolled;
  plan.run = cutRun(stage, plan.depth, most, plan.bySubgroup);
  int64_t busy = cost::kBusyGroups * kGroupThreads /
                 (plan.bySubgroup ? cost::kUsualLanes : 1);
  if (!plan.points.empty())
    joinPoints(stage, plan, busy);
  Dim parts = mayCut ? partsFor(stage.count(plan.points), busy, depth,
                                plan.bySubgroup ? cost::kSubgroupPart
                                                : cost::kThreadPart)
                     : 1;
  return {std::move(stage), std::move(plan), parts};
}

bool isHalf(const FlatStage &stage, int node) {
  while (stage.nodes[node].is<arith::ExtFOp>())
    node = stage.nodes[node].operands[0];
  return stage.nodes[node].type.isF16();
}

int64_t tileFor(const Dim &lines, int64_t largest) {
  return std::clamp<int64_t>(std::bit_ceil<uint64_t>(typical(lines)),
                             cost::kSmallestTile, largest);
}

ProductPlan::Side planSide(const FlatStage &stage, int node, Loops own,
                           int64_t largestTile) {
  ProductPlan::Side side{stage, node, std::move(own), depthOf(stage)};
  side.tile = tileFor(stage.count(side.own), largestTile);
  const FlatNode *stream = streamOf(stage, node);
  side.isAlongDepth = !isContiguous(stream, side.own);
  side.isHalf = isHalf(stage, node);
  side.run = cutRun(side.stage, side.depth,
                    side.tile * ProductPlan::kDepth / kGroupThreads, true);
  return side;
}

/// Where each factor has parallel loops that the other lacks.
std::optional<Kernel> planProduct(const FlatStage &stage) {
  if (stage.multiplication() < 0)
    return std::nullopt;
  const FlatNode &sum = stage.nodes[stage.reduction()];
  Dim depth = stage.count(stage.reductionLoops());
  if (!(sum.reducesBy<arith::AddFOp>() || sum.reducesBy<arith::AddIOp>()) ||
      elementBytes(sum.type) < 4 || typical(depth) < cost::kLeastTiledDepth)
    return std::nullopt;

  std::vector<uint64_t> dependences = stage.dependences();
  Loops parallel = sortedBy(stage.parallelLoops(), stage.result().address);
  int left = stage.factor(0), right = stage.factor(1);
  auto ownLoops = [&](int node, int other) {
    return among(parallel, dependences[node] & ~dependences[other]);
  };
  Loops rows = ownLoops(left, right), columns = ownLoops(right, left);
  for (const Loops &own : {rows, columns})
    if (stage.count(own).constant().value_or(INT64_MAX) <= cost::kFewRows)
      return std::nullopt;
  if (among(parallel, maskOf(rows) | maskOf(columns)).back() == rows.back()) {
    std::swap(left, right);
    std::swap(rows, columns);
  }

  // The results of a tile have to fit the shared memory too.
  ProductPlan plan{planSide(stage, left, rows,
                            cost::kLargestTile * 4 / elementBytes(sum.type)),
                   planSide(stage, right, columns, cost::kLargestTile),
                   among(parallel, ~maskOf(rows) & ~maskOf(columns))};
  bool halvesBoth = plan.rows.isHalf && plan.columns.isHalf;
  plan.triesMatrices =
      sum.type.isF32() && (plan.rows.isHalf || plan.columns.isHalf) &&
      (halvesBoth || !sum.hasLocalError) &&
      std::min(plan.rows.tile, plan.columns.tile) > cost::kSmallestTile;
  Dim parts = partsFor(groupsOf(stage, plan), cost::kBusyGroups, depth,
                       cost::kTilePart);
  return Kernel{stage, std::move(plan), parts};
}

Kernel planAttention(FlatStage stage, bool isForFew) {
  auto nodes = tuned::AttentionNodes::of(stage);
  std::vector<uint64_t> dependences = stage.dependences();
  Loops parallel = sortedBy(stage.parallelLoops(), stage.result().address);
  uint64_t width = dependences[nodes.value] & ~dependences[nodes.score],
           heads = (dependences[nodes.key] | dependences[nodes.value]) & ~width;
  AttentionPlan plan{among(parallel, heads), among(parallel, ~heads & ~width),
                     among(parallel, width).front(), stage.innerLoops()};
  int64_t inner = *stage.count(plan.inner).constant(), most = 1;
  if (const FlatNode *key = mainLoad(stage, nodes.key, plan.inner)) {
    sortByStep(plan.inner, key->access.address);
    most = std::min<int64_t>(kLoadBytes / elementBytes(key->type), 8);
  }
  plan.run = cutRun(stage, plan.inner, most, true);

  // Each query has its numbers, a block's weights and three totals there.
  int64_t fitting =
      runtime::kSureSharedBytes / sizeof(float) / (inner + kGroupThreads + 3);
  plan.queries = std::min({isForFew ? 1 : cost::kMostQueries, fitting,
                           typical(stage.count(plan.rows))});
  Dim parts = partsFor(groupsOf(stage, plan), cost::kBusyGroups,
                       stage.count(stage.reductionLoops()), cost::kKeysPart);
  return {std::move(stage), std::move(plan), parts};
}

} // namespace

StagePlan planStage(const tuned::Stage &stage) {
  FlatStage flat = FlatStage::of(stage);
  if (stage.isAttention()) {
    StagePlan result{planAttention(flat, false)};
    const auto &plan = std::get<AttentionPlan>(result.kernel.plan);
    result.rows = flat.count(plan.rows);
    if (plan.queries > 1 && !result.rows.isConstant() &&
        assured(result.rows) <= cost::kFewRows)
      result.few = planAttention(flat, true);
    return result;
  }
  std::optional<Kernel> tiled = planProduct(flat);
  if (!tiled)
    return {planPoints(flat, true)};
  const auto &plan = std::get<ProductPlan>(tiled->plan);
  StagePlan result{*tiled};
  for (const Loops &own : {plan.rows.own, plan.columns.own})
    if (Dim lines = flat.count(own); assured(lines) <= cost::kFewRows) {
      result.rows = result.few ? min(result.rows, lines) : lines;
      result.few = planPoints(flat, true);
    }
  return result;
}

Kernel planCombining(FlatStage stage) {
  return planPoints(std::move(stage), false);
}

Dim tasksOf(const Kernel &kernel, const PointsPlan &plan) {
  return kernel.stage.count(plan.points) * kernel.parts;
}

Dim groupsOf(const FlatStage &stage, const ProductPlan &plan) {
  return stage.count(plan.batch) *
         ceilDiv(stage.count(plan.rows.own), plan.rows.tile) *
         ceilDiv(stage.count(plan.columns.own), plan.columns.tile);
}

Dim groupsOf(const FlatStage &stage, const AttentionPlan &plan) {
  return stage.count(plan.heads) *
         ceilDiv(stage.count(plan.rows), plan.queries);
}

} // namespace tenon::gpu
