// The loops of a plan, against a direct interpreter of random nests.

#include "einsum/Plan/Walk.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

using namespace einsum::plan;

namespace {

/// A launch, or a loop with a body.
struct Item {
  unsigned launch = 0;
  std::vector<Item> body;
  int64_t start = 0, stop = 0, step = 1;
  /// It stops at the size of the enclosing loop's trip, not at `stop`.
  bool coversTrip = false;
  bool isShared = false;
};

/// One queued launch.
struct Event {
  size_t launch;
  std::vector<int64_t> counters;
  /// The product of the sizes of the trips that it is in.
  int64_t volume;
  auto operator<=>(const Event &) const = default;
};

class RandomNest {
public:
  explicit RandomNest(unsigned seed) : random(seed) {
    function.sliceCount = 1 + below(9);
    top = makeBody(0, /*takesShared=*/true, 1, 1);
  }

  /// What a call on the slices [begin, end) should run.
  std::vector<Event> interpret(einsum_slice_range range) const {
    std::vector<Event> events;
    bool isWhole = range.end - range.begin == function.sliceCount;
    for (const Item &item : top) {
      std::vector<bool> wanted;
      int64_t total = countSlices(item);
      for (int64_t slice = 0; slice < total; ++slice)
        wanted.push_back(range.begin * total / function.sliceCount <= slice &&
                         slice < range.end * total / function.sliceCount);
      run(item, {0, {}, 1}, 1, isWhole, wanted.begin(), events);
    }
    return events;
  }

  std::vector<std::pair<Event, double>> walk(einsum_slice_range range,
                                             Trips trips) const {
    Program program;
    Walker walker(function, function.variants[0], program);
    std::vector<Program::Slot> slots;
    slots.reserve(volumes.size());
    for (const Expr &volume : volumes)
      slots.push_back(walker.watch(slots.size(), volume));
    std::vector<int64_t> values(program.size());
    program.run({}, values.data(), 0, values.size());
    std::vector<std::pair<Event, double>> events;
    auto note = [&](size_t launch, const Bindings &bindings, double times) {
      EXPECT_EQ(volumes[launch].evaluate(bindings), values[slots[launch]]);
      events.emplace_back(
          Event{launch,
                {bindings.counters.begin(), bindings.counters.end()},
                values[slots[launch]]},
          times);
      return Status();
    };
    EXPECT_TRUE(walker.walk({}, range, trips, values.data(), note).ok());
    return events;
  }

  std::vector<einsum_slice_range> ranges() const {
    std::vector<einsum_slice_range> all;
    for (int64_t begin = 0; begin < function.sliceCount; ++begin)
      for (int64_t end = begin + 1; end <= function.sliceCount; ++end)
        all.push_back({begin, end});
    return all;
  }

  Function function = {.variants = {{.target = "sm_80", .ptx = ".entry k()"}}};

private:
  int64_t below(unsigned limit) { return int64_t(random() % limit); }

  std::vector<Item> makeBody(unsigned depth, bool takesShared, const Expr &size,
                             const Expr &volume) {
    Variant &variant = function.variants[0];
    std::vector<Item> body(1 + below(3));
    for (Item &item : body) {
      item.launch = variant.launches.size();
      if (depth == 3 || below(2)) {
        variant.launches.push_back(
            {.kernel = "k", .isPartialOnly = below(6) == 0});
        volumes.push_back(volume);
        continue;
      }
      item.isShared = takesShared && below(3);
      takesShared &= !item.isShared || depth == 0;
      item.coversTrip = !item.isShared && depth > 0 && below(2);
      item.start = item.coversTrip ? 0 : below(3);
      item.stop = below(10);
      item.step = 1 + below(4);
      Expr stop = item.coversTrip ? size : item.stop;
      size_t index = variant.loops.size();
      variant.loops.push_back(
          {item.launch, 0, item.start, stop, item.step, item.isShared});
      Expr inner = min(item.step, stop - Expr::counter(depth));
      item.body = makeBody(depth + 1, item.isShared, inner, volume * inner);
      variant.loops[index].endLaunch = variant.launches.size();
    }
    return body;
  }

  static int64_t countInnerSlices(const Item &loop) {
    auto inner = std::ranges::find_if(loop.body, &Item::isShared);
    return inner == loop.body.end() ? 1 : countSlices(*inner);
  }
  static int64_t countSlices(const Item &loop) {
    int64_t count = 0;
    for (int64_t i = loop.start; i < loop.stop; i += loop.step)
      count += countInnerSlices(loop);
    return count;
  }

  void run(const Item &item, Event around, int64_t size, bool isWhole,
           std::vector<bool>::const_iterator wanted,
           std::vector<Event> &events) const {
    if (item.body.empty()) {
      around.launch = item.launch;
      if (!isWhole || !function.variants[0].launches[item.launch].isPartialOnly)
        events.push_back(std::move(around));
      return;
    }
    int64_t stop = item.coversTrip ? size : item.stop;
    int64_t slices = item.isShared ? countInnerSlices(item) : 0;
    for (int64_t i = item.start; i < stop; i += item.step, wanted += slices) {
      if (item.isShared && !isWhole &&
          std::count(wanted, wanted + slices, true) == 0)
        continue;
      Event inside = around;
      int64_t trip = std::min(item.step, stop - i);
      inside.counters.push_back(i);
      inside.volume *= trip;
      for (const Item &each : item.body)
        run(each, inside, trip, isWhole, wanted, events);
    }
  }

  std::mt19937 random;
  std::vector<Item> top;
  /// For each launch.
  std::vector<Expr> volumes;
};

TEST(Walk, RunsEveryRangeOfRandomNests) {
  size_t deep = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    RandomNest nest(seed);
    ASSERT_EQ(verify(nest.function).message(), "") << seed;
    for (einsum_slice_range range : nest.ranges()) {
      std::vector<Event> events;
      for (auto &[event, times] : nest.walk(range, Trips::All)) {
        ASSERT_EQ(times, 1);
        deep += event.counters.size() == 3;
        events.push_back(std::move(event));
      }
      ASSERT_TRUE(events == nest.interpret(range))
          << "seed " << seed << ", from " << range.begin << " to " << range.end;
    }
  }
  EXPECT_GT(deep, 1000U);
}

TEST(Walk, DistinctTripsGiveExactTotals) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    RandomNest nest(seed);
    for (einsum_slice_range range : nest.ranges()) {
      std::map<std::pair<size_t, int64_t>, double> expected, totals;
      for (const Event &event : nest.interpret(range))
        ++expected[{event.launch, event.volume}];
      for (const auto &[event, times] : nest.walk(range, Trips::Distinct))
        totals[{event.launch, event.volume}] += times;
      ASSERT_EQ(totals, expected) << seed;
    }
  }
}

/// One launch inside `depth` shared loops.
Function deepNest(unsigned depth, int64_t extent, int64_t step) {
  return {.variants = {{.target = "sm_80",
                        .ptx = ".entry k()",
                        .launches = {{.kernel = "k"}},
                        .loops = std::vector(
                            depth, Loop{0, 1, 0, extent, step, true})}}};
}

TEST(Walk, CountsDeepNestsWithoutVisitingThem) {
  // The second nest is ragged at every level.
  for (auto [extent, step] : {std::pair(2, 1), std::pair(3, 2)}) {
    Function function = deepNest(60, extent, step);
    function.sliceCount = int64_t{1} << 60;
    EXPECT_EQ(*countLaunches(function, 0, {}), 0x1p60);
    EXPECT_EQ(*countLaunches(function, 0, {.slices = {{5, 1 << 30}}}),
              0x1p30 - 5);
  }
}

TEST(Walk, TheLastSliceOfADeepNestHasEveryCounterAtItsEnd) {
  Function function = deepNest(60, 2, 1);
  int64_t count = function.sliceCount = int64_t{1} << 60;
  std::vector<int64_t> counters;
  auto note = [&](size_t, const Bindings &bindings, double) {
    counters.insert(counters.end(), bindings.counters.begin(),
                    bindings.counters.end());
    return Status();
  };
  ASSERT_TRUE(forEachLaunch(function, 0, {.slices = {{count - 1, count}}},
                            Trips::All, note)
                  .ok());
  EXPECT_EQ(counters, std::vector<int64_t>(60, 1));
}

TEST(Walk, RefusesLoopsThatCannotBeCounted) {
  EXPECT_EQ(countLaunches(deepNest(1, 5, 0), 0, {}).status().code(),
            EINSUM_ERROR_OVERFLOW);
  Function function = deepNest(64, 2, 1);
  function.sliceCount = 2;
  EXPECT_EQ(countLaunches(function, 0, {.slices = {{0, 1}}}).status().code(),
            EINSUM_ERROR_OVERFLOW);
}

TEST(Walk, AnEmptyGridIsNoLaunch) {
  Function function = deepNest(1, 10, 4);
  // Only a full trip has a block.
  function.variants[0].launches[0].grid[0] =
      floorDiv(min(4, 10 - Expr::counter(0)), 4);
  EXPECT_EQ(*countLaunches(function, 0, {}), 2);
}

} // namespace
