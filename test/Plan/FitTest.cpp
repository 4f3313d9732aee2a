// Chunks that meet a memory limit, against a search of all chunks.

#include "einsum/Plan/Fit.h"
#include "einsum/Plan/Walk.h"

#include <gtest/gtest.h>

#include <random>

using namespace einsum::plan;

namespace {

const Expr m = Expr::symbol(0), n = Expr::symbol(1);
const Expr rows = Expr::chunk(0), columns = Expr::chunk(1);

int64_t tripsOf(int64_t extent, int64_t chunk) {
  return (extent + chunk - 1) / chunk;
}

/// A loop over m around a loop over n.
Variant variant(Expr workspace, int64_t multiple = 1, bool isShared = false) {
  return {.target = "sm_80",
          .ptx = ".entry k()",
          .workspaceBytes = std::move(workspace),
          .launches = {{.kernel = "k"}},
          .loops = {{0, 1, 0, m, rows, isShared}, {0, 1, 0, n, columns}},
          .chunks = {{m, multiple}, {n}}};
}

struct Fitted {
  Fitted(std::vector<Variant> variants, int64_t limit, int64_t m, int64_t n)
      : function{"f",
                 {.symbols = {{"m"}, {"n"}}, .memoryLimit = limit},
                 std::move(variants)},
        symbols{m, n}, fitter(function), fit(fitter.size()) {
    EXPECT_EQ(verify(function).message(), "");
    std::vector<int64_t> temporaries(fitter.temporaryCount());
    fitter.compute(symbols, fit.data(), temporaries.data());
  }

  bool applies(size_t index) const { return fitter.applies(fit.data(), index); }
  std::vector<int64_t> chunks(size_t index = 0) const {
    std::span<const int64_t> own = fitter.chunksOf(fit.data(), index);
    return {own.begin(), own.end()};
  }
  Result<int64_t> workspace() const {
    return fitter.workspaceBytes(symbols, fit.data());
  }

  Function function;
  int64_t symbols[2];
  Fitter fitter;
  std::vector<int64_t> fit;
};

TEST(Fit, NoChunkCouldTakeFewerTrips) {
  std::mt19937 random(1);
  int refused = 0, cut = 0;
  for (int round = 0; round < 1500; ++round) {
    auto below = [&](unsigned limit) { return int64_t(random() % limit); };
    int64_t a = below(4), b = below(9), c = below(9), d = below(3);
    int64_t extents[] = {below(200), below(60)}, limit = below(1500);
    int64_t multiples[] = {int64_t{1} << below(3), 1};
    auto bytes = [&](const std::vector<int64_t> &at) {
      return std::max(a * at[0] * at[1], b * at[0]) + c * at[1] +
             d * extents[0];
    };
    Fitted fitted(
        {variant(max(a * rows * columns, b * rows) + c * columns + d * m,
                 multiples[0])},
        limit, extents[0], extents[1]);
    ASSERT_EQ(fitted.workspace().ok(), bytes({multiples[0], 1}) <= limit);
    if (!fitted.workspace().ok()) {
      ++refused;
      continue;
    }
    std::vector<int64_t> chunks = fitted.chunks();
    ASSERT_EQ(*fitted.workspace(), bytes(chunks));
    ASSERT_LE(bytes(chunks), limit);
    for (size_t i = 0; i < 2; ++i) {
      ASSERT_GT(chunks[i], 0);
      ASSERT_EQ(chunks[i] % multiples[i], 0);
      ASSERT_LT(chunks[i], std::max<int64_t>(extents[i], 1) + multiples[i]);
      cut += chunks[i] < extents[i];
      std::vector<int64_t> other = chunks;
      for (; other[i] < extents[i] + multiples[i]; other[i] += multiples[i])
        if (bytes(other) <= limit)
          ASSERT_EQ(tripsOf(extents[i], other[i]),
                    tripsOf(extents[i], chunks[i]))
              << round;
    }
  }
  EXPECT_GT(refused, 50);
  EXPECT_GT(cut, 500);
}

TEST(Fit, TripsAreAboutEqualAndHoldWholeTiles) {
  using Chunks = std::vector<int64_t>;
  EXPECT_EQ(Fitted({variant(rows)}, 900, 1000, 7).chunks(), Chunks({512, 7}));
  EXPECT_EQ(Fitted({variant(rows)}, 503, 1000, 7).chunks(), Chunks({500, 7}));
  EXPECT_EQ(Fitted({variant(rows * columns)}, 1 << 20, 9999, 9999).chunks(),
            Chunks({1024, 1024}));
}

TEST(Fit, TheLargestExtentsOverflowNothing) {
  Fitted fitted({variant(rows * columns * 8, 4)}, INT64_MAX, INT64_MAX,
                INT64_MAX);
  EXPECT_GT(*fitted.workspace(), INT64_MAX / 2);
}

TEST(Fit, AVariantOverTheLimitGivesWayToTheNext) {
  std::vector<Variant> both = {variant(rows + n), variant(rows)};
  Fitted small(both, 100, 500, 50), large(both, 100, 500, 100);
  EXPECT_EQ(*chooseVariant(small.function, {small.symbols}), 0U);
  EXPECT_EQ(*countLaunches(small.function, 0, {small.symbols}), 10);
  EXPECT_EQ(*chooseVariant(large.function, {large.symbols}), 1U);
  EXPECT_EQ(*large.workspace(), 100);
  EXPECT_FALSE(countLaunches(large.function, 0, {large.symbols}).ok());
}

TEST(Fit, VariantsCutSharedLoopsAlike) {
  std::vector<Variant> both = {variant(rows * 3, 4, true),
                               variant(rows * 2, 1, true)};
  for (int64_t extent = 1; extent < 70; ++extent) {
    for (int64_t limit = 2; limit < 70; ++limit) {
      Fitted fitted(both, limit, extent, 1);
      ASSERT_TRUE(fitted.applies(1));
      ASSERT_LE(*fitted.workspace(), limit);
      ASSERT_EQ(fitted.applies(0), limit >= 12) << extent << " " << limit;
      if (!fitted.applies(0))
        continue;
      ASSERT_EQ(fitted.chunks(0)[0] % 4, 0);
      ASSERT_EQ(std::min(fitted.chunks(0)[0], extent),
                std::min(fitted.chunks(1)[0], extent));
    }
  }
}

TEST(Fit, ARefusalNamesTheLargestValue) {
  Variant lean = variant(rows * 4 + n * 8);
  lean.scratch = {{"tensor<?xf32>", "net.py:7", rows * 4},
                  {"tensor<?xf64>", "net.py:9", n * 8}};
  EXPECT_EQ(
      Fitted({variant(n * 9), lean}, 700, 5000, 100)
          .workspace()
          .status()
          .message(),
      "at these extents the workspace needs 804 bytes, but the memory limit is "
      "700; the largest value, tensor<?xf64> at net.py:9, has 800 bytes");
}

} // namespace
