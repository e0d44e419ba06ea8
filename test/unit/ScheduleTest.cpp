#include "Stages.h"

#include "Graph/IR/Verifier.h"
#include "Graph/Schedule/Schedule.h"
#include "Graph/Transforms/Steps.h"
#include "Support/Bug.h"
#include "llvm/ADT/Sequence.h"

using namespace tenon;
using namespace tenon::tuned;

namespace {

Target x86(const std::string &cpu) {
  return Target::choose("x86_64", {cpu})[0];
}

// Each has 32 kB of L1. L2 has 1 MB with AVX-512, and otherwise 512 kB.
Target sse2() { return x86("x86-64"); }
Target avx2() { return x86("x86-64-v3"); }
Target avx512() { return x86("x86-64-v4"); }
Target neon() { return Target::choose("aarch64", {})[0]; }

class ScheduleTest : public WithGraph {
protected:
  void pack() {
    findProducts(graph);
    packOperands(graph);
    verify(graph);
  }

  template <typename Kind>
  Kind planOf(const Stage &stage, const Target &target = avx2()) {
    pack();
    FlatStage flat = FlatStage::of(stage);
    Plan plan = choosePlan(flat, stage.product, target);
    verifyPlan(flat, plan);
    return std::get<Kind>(plan);
  }

  /// Of a product with constant weights.
  TiledPlan tiled(int64_t rows, int64_t depth, int64_t columns,
                  const Target &target = avx2(), mlir::Type element = {}) {
    graph.stages.clear();
    return planOf<TiledPlan>(
        matmul(input({rows, depth}, element), weights(depth, columns, element)),
        target);
  }

  /// How many stages each kernel has.
  std::vector<size_t> groupSizes() {
    pack();
    schedule = Schedule::choose(graph, avx2());
    std::vector<size_t> sizes;
    for (const Group &group : schedule.groups)
      sizes.push_back(group.members.size());
    return sizes;
  }

  Schedule schedule;
};

using Sizes = std::vector<size_t>;
using Loops = llvm::SmallVector<int>;

TEST_F(ScheduleTest, ATileFillsTheRegistersOfItsTarget) {
  auto tile = [&](const Target &target) {
    TiledPlan plan = tiled(96, 64, 256, target);
    return std::tuple(plan.height, plan.vectors, plan.micro.lanes);
  };
  // 12 sums, 2 right vectors and 1 broadcast, of 16.
  EXPECT_EQ(tile(avx2()), std::tuple(6, 2, 8));
  // 24, 4 and 1, of 32.
  EXPECT_EQ(tile(avx512()), std::tuple(6, 4, 16));
  EXPECT_EQ(tile(neon()), std::tuple(6, 4, 4));
}

TEST_F(ScheduleTest, NoTileSpillsOrMissesARow) {
  for (const Target &target : {sse2(), avx2(), avx512(), neon()})
    for (int64_t rows : llvm::seq<int64_t>(2, 40))
      for (int64_t columns : {8, 17, 48, 100}) {
        SCOPED_TRACE(concatenate(target.cpu, ": ", rows, " x ", columns));
        TiledPlan plan = tiled(rows, 12, columns, target);
        EXPECT_LE((plan.height + 1) * plan.vectors + plan.micro.spareRegisters,
                  target.vectorRegisters);
        int64_t tiles = llvm::divideCeil(rows, plan.height);
        EXPECT_EQ(plan.heights.front().rows,
                  int64_t(llvm::divideCeil(rows, tiles)));
        EXPECT_EQ(plan.heights.back().rows, rows / tiles);
      }
}

TEST_F(ScheduleTest, OpenRowsHaveTilesDownToOneRow) {
  TiledPlan plan = tiled(kOpen, 64, 256);
  EXPECT_EQ(plan.heights.front().rows, 6);
  EXPECT_EQ(plan.heights.back().rows, 1);
  // Two sums would wait for each other, so each unrolled step has its own.
  EXPECT_EQ(plan.heights.front().accumulatorSets, 1);
  EXPECT_EQ(plan.heights.back().accumulatorSets, plan.unrolling);
}

TEST_F(ScheduleTest, OneRowTakesAWideTileAndNoPrefetching) {
  TiledPlan plan = tiled(1, 1024, 1024);
  EXPECT_EQ(std::pair(plan.height, plan.vectors), (std::pair(1L, 8L)));
  // It is alone, so it fetches all of the next panel.
  EXPECT_EQ(plan.heights[0].prefetchLines * 64,
            plan.unrolling * plan.vectors * 32);
}

TEST_F(ScheduleTest, LoopsGetTheirRoles) {
  TiledPlan plan = tiled(96, 64, 256);
  EXPECT_EQ(plan.rows, Loops{0});
  EXPECT_EQ(plan.column, 1);
  EXPECT_EQ(plan.depth, Loops{2});
  EXPECT_TRUE(plan.outer.empty() && plan.across.empty());
}

TEST_F(ScheduleTest, TheDepthIsUnrolledByADivisor) {
  for (auto [depth, unrolling] :
       {std::pair(64, 4), {27, 3}, {10, 2}, {7, 7}, {11, 1}})
    EXPECT_EQ(tiled(24, depth, 32).unrolling, unrolling) << depth;
}

TEST_F(ScheduleTest, WeightsBeyondTheCacheAreTakenPanelByPanel) {
  TiledPlan small = tiled(4096, 64, 64), large = tiled(4096, 1024, 1024);
  EXPECT_FALSE(small.splitsPanels || small.heights[0].prefetchLines);
  EXPECT_LE(small.tilesInBlock * small.height * 64 * 4, avx2().l1Bytes);
  EXPECT_TRUE(large.splitsPanels && large.heights[0].prefetchLines);
  EXPECT_GT(large.tilesInBlock, small.tilesInBlock);
}

TEST_F(ScheduleTest, OnlyWholePanelsAreFinishedFromRegisters) {
  EXPECT_EQ(tiled(96, 64, 256).epilogueRows, 0);
  EXPECT_EQ(tiled(96, 64, 250).epilogueRows, 1);
}

TEST_F(ScheduleTest, HalfwordsAreMultipliedInPairs) {
  using enum MicroKernel::Sequence;
  auto sequence = [&](int64_t depth, const Target &target) {
    return tiled(24, depth, 32, target, integer(16)).micro.sequence;
  };
  for (const Target &target : {sse2(), avx2(), avx512()})
    EXPECT_EQ(sequence(64, target), PairsX86) << target.cpu;
  // AVX has wide vectors of floats only.
  EXPECT_EQ(sequence(64, x86("sandybridge")), PairsWidened);
  EXPECT_EQ(sequence(64, neon()), PairsWidened);
  EXPECT_EQ(sequence(63, avx2()), MultiplyAdd);
}

TEST_F(ScheduleTest, BytesSaturateNowhere) {
  using enum MicroKernel::Sequence;
  auto sequence = [&](MicroKernel::Bytes bytes, const Target &target) {
    return MicroKernel::choose(integer(32), bytes, target).sequence;
  };
  EXPECT_EQ(sequence({false, true, 32767, 100}, avx2()), BytesX86);
  EXPECT_EQ(sequence({false, true, 32768, 100}, avx2()), HalvesX86);
  EXPECT_EQ(sequence({true, false, 4095, 8}, avx2()), ShortBytesX86);
  EXPECT_EQ(sequence({true, false, 4096, 8}, avx2()), BytesX86);
  EXPECT_EQ(sequence({true, false, 1, 0}, avx2()), BytesX86);
  EXPECT_EQ(sequence({true, true, 1, 8}, x86("alderlake")), HalvesX86);
  EXPECT_EQ(sequence({false, true, 65280, 8}, x86("alderlake")), BytesVNNI);
}

TEST_F(ScheduleTest, OnlyALargeProductOfInputsIsBlocked) {
  auto square = [&](int64_t size) -> Stage & {
    graph.stages.clear();
    return matmul(input({size, size}), input({size, size}));
  };
  for (const Target &target : {avx2(), avx512()}) {
    auto plan = planOf<BlockedPlan>(square(300), target);
    EXPECT_LE((plan.height + 1) * plan.vectors + 1, target.vectorRegisters);
    EXPECT_LE(plan.leftScratch() * 4, target.l1Bytes / 2);
    EXPECT_EQ(plan.mostRight * 4, target.l2Bytes / 2);
  }
  EXPECT_EQ(planOf<TiledPlan>(square(30)).column, 1);
}

TEST_F(ScheduleTest, VectorsRunAlongMemory) {
  auto ofRows = planOf<LoopsPlan>(sums(input({100, 512}), 1));
  EXPECT_EQ(ofRows.vectorLoop, 1);
  EXPECT_EQ(ofRows.reduced, Loops{1});
  auto ofColumns = planOf<LoopsPlan>(sums(input({100, 512}), 0));
  EXPECT_EQ(ofColumns.vectorLoop, 1);
  EXPECT_EQ(ofColumns.parallel, Loops{1});
  // Either way, several sums hide the latency of an addition.
  EXPECT_EQ(std::pair(ofRows.vectors, ofColumns.vectors), (std::pair(4L, 8L)));
}

TEST_F(ScheduleTest, ATransposeGoesBySquares) {
  Stage &stage = negation(input({64, 64}), /*transposes=*/true);
  auto plan = planOf<LoopsPlan>(stage, avx512());
  EXPECT_TRUE(plan.transposes);
  EXPECT_EQ(std::pair(plan.lanes, plan.points), (std::pair(16L, 16L)));
}

TEST_F(ScheduleTest, TasksShareNoCacheLine) {
  auto plan = planOf<LoopsPlan>(negation(input({1000, 1001})), sse2());
  EXPECT_EQ(plan.parallel[plan.cut], plan.vectorLoop);
  EXPECT_EQ(plan.chunk * 4 % 64, 0);
  EXPECT_LT(plan.chunk, 1000 * 1001 / 16);
}

TEST_F(ScheduleTest, APlanThatLosesALoopIsABug) {
  Stage &stage = sums(input({100, 512}), 1);
  auto plan = planOf<LoopsPlan>(stage);
  plan.parallel.clear();
  EXPECT_THROW(verifyPlan(FlatStage::of(stage), plan), Bug);
}

TEST_F(ScheduleTest, StagesThatWorkRowByRowShareABlock) {
  Buffer *x = negation(input({1024, 256})).output();
  division(x, sums(x, 1).output(), 0);
  ASSERT_EQ(groupSizes(), Sizes{3});
  const Group &group = schedule.groups[0];
  // A row takes 1 kB, and a block's buffer a quarter of L1.
  EXPECT_EQ(group.blockSteps, 8);
  EXPECT_TRUE(group.scratch.lookup(x).block->shape == Dims({8, 256}));
}

TEST_F(ScheduleTest, AStageThatNeedsAllRowsStartsAnotherKernel) {
  Buffer *x = negation(input({1024, 256})).output();
  sums(x, 0);
  EXPECT_EQ(groupSizes(), Sizes({1, 1}));
}

TEST_F(ScheduleTest, ABufferThatAnotherKernelReadsIsKeptWhole) {
  Buffer *x = negation(input({1024, 256})).output();
  sums(x, 1);
  sums(x, 0);
  ASSERT_EQ(groupSizes(), Sizes({2, 1}));
  EXPECT_FALSE(schedule.groups[0].scratch.contains(x));
}

TEST_F(ScheduleTest, ProductsShareBlocksWhileTheirWeightsStayInCache) {
  auto twoLayers = [&](int64_t width) {
    graph.stages.clear();
    Stage &first = matmul(input({1024, width}), weights(width, width));
    matmul(first.output(), weights(width, width));
    return groupSizes();
  };
  EXPECT_EQ(twoLayers(64), Sizes{2});
  EXPECT_EQ(twoLayers(512), Sizes({1, 1}));
}

} // namespace
