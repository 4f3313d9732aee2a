// A stream's plan, against dealing its steps out one by one.

#include "einsum/Schedule/Stream.h"

#include <gtest/gtest.h>

#include <map>
#include <set>

using namespace einsum;

static void expectSound(const StreamPlan &plan) {
  // For each group of tiles, the runs that have steps in it.
  std::map<int64_t, std::set<int64_t>> runsOf;
  for (int64_t run = 0; run < plan.runs; ++run) {
    int64_t length = plan.startOf(run + 1) - plan.startOf(run);
    ASSERT_GE(length, std::max<int64_t>(1, plan.startOf(1)));
    ASSERT_LE(length, std::min(plan.steps, plan.startOf(1) + 1));
    for (int64_t step = plan.startOf(run); step < plan.startOf(run + 1);
         ++step) {
      ASSERT_EQ(plan.runAt(step), run);
      runsOf[step / plan.steps].insert(run);
    }
  }
  ASSERT_EQ(plan.startOf(plan.runs), plan.tileGroups * plan.steps);

  std::set<int64_t> turns, slots;
  for (int64_t tile = 0; tile < plan.streamedTiles(); ++tile) {
    auto [own, member] = std::div(tile, plan.group);
    for (auto [turn, run] :
         llvm::zip_equal(plan.turnsOf(plan.wholeTiles + tile), runsOf[own])) {
      ASSERT_TRUE(turns.insert(turn).second);
      ASSERT_LT(turn, plan.turns());
      // Both parts of a run fall to one block.
      ASSERT_EQ((turn - plan.wholeTiles) % plan.pitch,
                run * plan.group + member);
      ASSERT_TRUE(slots.insert((run + own) * plan.group + member).second);
    }
  }
  EXPECT_LT(*slots.rbegin(), plan.slots());
}

TEST(Stream, EachStepFallsToOneTurnAndEachPartHasASlot) {
  for (int tiles = 1; tiles <= 12; ++tiles)
    for (int steps = 2; steps <= 9; ++steps)
      for (int blocks = tiles + 1; blocks <= std::min(tiles * steps, 30);
           ++blocks) {
        SCOPED_TRACE(testing::Message()
                     << tiles << "/" << blocks << " of " << steps);
        expectSound(StreamPlan({tiles, blocks}, tiles + 16, steps, 16));
      }
}
