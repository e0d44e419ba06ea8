// The software device runs kernels in order, so no run on it shows a missing
// barrier.

#include "runtime/vulkan/Hazards.h"

#include <gtest/gtest.h>

using namespace tenon::runtime;
using namespace tenon::runtime::vulkan;
using enum Use;

static bool waits(Hazards &hazards, std::vector<Reach> kernel) {
  return hazards.add(kernel.data(), kernel.size());
}

TEST(Hazards, PutsABarrierOnlyBetweenKernelsThatMeet) {
  struct Case {
    const char *name;
    Reach first, second;
    bool waits;
  } cases[] = {
      {"two reads", {0, 64, Read}, {0, 64, Read}, false},
      {"read after write", {0, 64, Write}, {63, 8, Read}, true},
      {"write after read", {32, 64, Read}, {0, 33, Write}, true},
      {"two writes", {0, 64, Write}, {0, 64, Write}, true},
      {"two updates", {0, 64, Update}, {0, 64, Update}, true},
      {"neighbours", {0, 64, Write}, {64, 64, Write}, false},
      {"parts of one tensor", {0, 64, WritePart}, {0, 64, WritePart}, false},
      {"parts of two tensors", {0, 64, WritePart}, {0, 32, WritePart}, true},
      {"read after a part", {0, 64, WritePart}, {0, 64, Read}, true},
  };
  for (const Case &given : cases) {
    Hazards hazards{};
    EXPECT_FALSE(waits(hazards, {given.first})) << given.name;
    EXPECT_EQ(waits(hazards, {given.second}), given.waits) << given.name;
  }
}

TEST(Hazards, RemembersEveryKernelSinceTheLastBarrier) {
  Hazards hazards{};
  waits(hazards, {{0, 8, Write}});
  EXPECT_FALSE(waits(hazards, {{8, 8, Write}}));
  EXPECT_TRUE(waits(hazards, {{0, 8, Read}, {16, 8, Write}}));
  EXPECT_FALSE(waits(hazards, {{8, 8, Read}}));
  EXPECT_TRUE(waits(hazards, {{16, 8, Read}}));
}

TEST(Hazards, MissesNoWriterHoweverManyComeFirst) {
  for (uint64_t count = 1; count < 200; ++count) {
    Hazards hazards{};
    for (uint64_t index = 1; index <= count; ++index)
      waits(hazards, {{index * 8, 8, Write}});
    EXPECT_TRUE(waits(hazards, {{count * 8, 8, Read}})) << count;
  }
}
