// The schedule's text, and what the search promises for any problem.

#include "einsum/Schedule/Chain.h"
#include "einsum/Schedule/Roofline.h"
#include "einsum/Schedule/Select.h"

#include "llvm/ADT/STLExtras.h"

#include <gtest/gtest.h>

#include <random>

using namespace einsum;

namespace {
/// A product of dense row-major tensors, whose labels are 'a', 'b' and so on.
Problem productOf(llvm::ArrayRef<std::string> terms,
                  llvm::ArrayRef<int> extents, int elementBytes,
                  std::optional<Multiplicand> type) {
  Problem problem;
  for (auto [loop, extent] : llvm::enumerate(extents))
    problem.loops.push_back(
        {extent, !llvm::is_contained(terms[2], static_cast<char>('a' + loop))});
  for (auto [term, use] :
       llvm::zip_equal(terms, std::array{Use::Lhs, Use::Rhs, Use::Output})) {
    Operand operand{.use = use,
                    .elementBytes = elementBytes,
                    .alignBytes = 16,
                    .isFactor = use != Use::Output};
    operand.strides.resize(extents.size());
    int64_t stride = 1;
    for (char label : llvm::reverse(term))
      operand.strides[label - 'a'] =
          std::exchange(stride, stride * extents[label - 'a']);
    problem.operands.push_back(operand);
  }
  problem.accumulatorBytes = std::max(4, elementBytes);
  problem.doublePrecision = elementBytes == 8;
  problem.multiplicand = type;
  return problem;
}

Machine machineOf(llvm::StringRef name) {
  const Target *target = findTarget(name);
  return {target, target->sharedBytesPerBlock};
}

Candidate bestOf(const Problem &problem, const Machine &machine) {
  return rankSchedules(problem, machine).at(0);
}

/// The time of one launch with the axes of `text`, and the best threads.
double secondsWith(const Problem &problem, llvm::StringRef text) {
  Machine machine = machineOf("sm_80");
  Candidate candidate =
      completeSchedule(problem, machine,
                       Schedule::parse(text).value_or(Schedule()), {.split = 1})
          .value_or(Candidate());
  return candidate.estimate.seconds;
}

Problem halfProduct(int m, int n, int k) {
  return productOf({"ac", "bc", "ab"}, {m, n, k}, 2, Multiplicand::F16);
}
constexpr const char *largeTiles = "mma.m16n8k16.f16 axes=n256:1,m128:0,k32:2";
} // namespace

// Users keep these texts in .mlir files, scripts and tuning records.
TEST(Schedule, ReadsFrozenTexts) {
  for (const char *text :
       {"scalar axes=p64:0,p64:1",
        "scalar axes=p8:0.2,k96:1 lanes=b0,b1,b2,a0,_ warps= split=7",
        "scalar axes=k5:1,p32:0 lanes=b0,b1,b2,b3,b4 warps= staged=0 flat=0",
        "mma.m16n8k16.bf16 axes=n256:2.1,m64:0,k32:3 m=b0,b1,b2,b3 n=a0,a3,a4 "
        "k=c0,c1,c2,c3 warps=a7,a6 staged=0,1,2 stages=4 resident=2",
        "wgmma.m64k16.f16 axes=m128:1,n256:0,k64:2 m=a0,a1,a2,a3 n=b0,b1,b2 "
        "k=c0,c1,c2,c3 warps=a4,a5,a6 staged=0,1,2 stages=3 cluster=2"})
    EXPECT_EQ(Schedule::parse(text).value_or(Schedule()).str(), text);
}

TEST(Schedule, ReadsAFrozenChain) {
  const char *text = "scalar axes=p8:0,k4:1 | scalar axes=k8:0 split=2";
  ChainSchedule chain = parseChainSchedule(text).value_or(ChainSchedule());
  EXPECT_EQ(chain.size(), 2U);
  EXPECT_EQ(printChainSchedule(chain), text);
  EXPECT_FALSE(parseChainSchedule("scalar axes=p8:0 |"));
  EXPECT_EQ(splitOverride(text).first, "");
  EXPECT_EQ(splitOverride(std::string("f_0: ") + text).first.size(), 3U);
}

TEST(Schedule, SaysWhatItExpected) {
  std::string error;
  EXPECT_FALSE(Schedule::parse("scalar axes=p8:0 stages=0", &error));
  EXPECT_EQ(error, "at 'stages=0' in the schedule: expected a positive number");
}

TEST(Schedule, RefusesBitsThatWouldHaveNoEffect) {
  for (auto [text, expected] :
       {std::pair{"scalar axes=p64:0 warps=a5", "expected lanes="},
        {"scalar axes=p64:0 k=a0", "expected lanes with scalar"},
        {"mma.m16n8k16.f16 axes=n64:0 n=a0", "expected m="},
        {"mma.m16n8k16.f16 axes=n64:0 lanes=a0", "k with an instruction"}}) {
    std::string error;
    EXPECT_FALSE(Schedule::parse(text, &error));
    EXPECT_NE(error.find(expected), std::string::npos) << error;
  }
}

TEST(Search, ProposesOnlyValidSchedules) {
  std::mt19937 engine(5); // NOLINT(*-seed*, cert-msc*): tests repeat exactly
  constexpr int choices[] = {1, 2, 3, 8, 23, 24, 64, 151, 1000};
  for (int trial = 0; trial < 40; ++trial) {
    std::string terms[3];
    llvm::SmallVector<int> extents;
    for (char label = 'a'; label < 'f'; ++label) {
      extents.push_back(choices[engine() % std::size(choices)]);
      size_t lacking = engine() % 4;
      for (auto [number, term] : llvm::enumerate(terms))
        if (number != lacking)
          term.insert(engine() % (term.size() + 1), 1, label);
    }
    auto type = static_cast<Multiplicand>(trial % 5);
    Problem problem = productOf(terms, extents, byteWidth(type), type);
    Machine machine =
        machineOf(allTargets()[engine() % allTargets().size()].name);
    std::vector<Candidate> ranked = rankSchedules(problem, machine);
    ASSERT_FALSE(ranked.empty());
    for (const Candidate &candidate : ranked)
      ASSERT_EQ(checkSchedule(problem, candidate.schedule, machine), "")
          << candidate.schedule.str();
  }
}

TEST(Search, KeepsLargeProductsOnTensorCores) {
  for (const char *lhs : {"fbea", "bfae"})
    for (const char *target : {"sm_80", "sm_90a"})
      for (Multiplicand type : {Multiplicand::F64, Multiplicand::F16}) {
        Problem problem =
            productOf({lhs, "cedf", "dcba"}, {72, 72, 72, 72, 72, 72},
                      byteWidth(type), type);
        EXPECT_NE(bestOf(problem, machineOf(target)).schedule.instruction,
                  nullptr);
      }
}

TEST(Search, DoesAsWellWithTheOperandsSwapped) {
  for (const char *target : {"sm_80", "sm_90a"}) {
    auto secondsOf = [&](const char *lhs, const char *rhs) {
      return bestOf(productOf({lhs, rhs, "cba"}, {320, 296, 48, 200}, 2,
                              Multiplicand::BF16),
                    machineOf(target))
          .estimate.seconds;
    };
    EXPECT_NEAR(secondsOf("cda", "bd") / secondsOf("bd", "cda"), 1, 1e-6);
  }
}

TEST(Search, SplitsALongSumAndHonoursLimits) {
  Machine machine = machineOf("sm_90a");
  Problem tall =
      productOf({"ac", "bc", "ab"}, {64, 64, 1000000}, 2, Multiplicand::F16);
  EXPECT_GT(bestOf(tall, machine).schedule.split, 50);
  EXPECT_EQ(rankSchedules(tall, machine, {.split = 1}).at(0).schedule.split, 1);

  Problem square =
      productOf({"ac", "bc", "ab"}, {4096, 4096, 4096}, 2, Multiplicand::F16);
  Schedule best = bestOf(square, machine).schedule;
  EXPECT_TRUE(best.usesWarpgroups());
  machine.sharedBytes = portableSharedBytes;
  EXPECT_NE(checkSchedule(square, best, machine), "");
  machine.warpgroups = false;
  best = bestOf(square, machine).schedule;
  EXPECT_FALSE(best.usesWarpgroups());
  EXPECT_EQ(checkSchedule(square, best, machine), "");
}

TEST(Roofline, TakesTheBestUnitThatTheTargetHas) {
  const Target &old = *findTarget("sm_75"), &recent = *findTarget("sm_80");
  LaunchWork scalar{.multiplyAdds = 1e12}, tf32 = scalar;
  tf32.matrix = Multiplicand::TF32;
  EXPECT_EQ(estimateSeconds(tf32, old), estimateSeconds(scalar, old));
  EXPECT_NEAR(estimateSeconds(scalar, recent) / estimateSeconds(tf32, recent),
              8 * recent.reached.matrix, 0.01);
  EXPECT_EQ(estimateSeconds({}, old), old.reached.launchSeconds);
  EXPECT_TRUE(std::isfinite(estimateSeconds({.bytes = 1e200}, old)));
}

TEST(Roofline, IsALowerBoundThatALargeProductComesCloseTo) {
  for (const Target &target : allTargets())
    for (int k : {16, 4096}) {
      Problem problem =
          productOf({"ac", "bc", "ab"}, {8192, 8192, k}, 2, Multiplicand::F16);
      double ratio = bestOf(problem, machineOf(target.name)).estimate.seconds /
                     estimateSeconds(workOf(problem), target);
      EXPECT_GE(ratio, 1) << target.name.str() << " " << k;
      EXPECT_LT(ratio, 1.5) << target.name.str() << " " << k;
    }
}

TEST(CostModel, PricesAGivenScheduleAsTheSearchDoes) {
  for (const char *target : {"sm_80", "sm_90a"}) {
    Machine machine = machineOf(target);
    Chain one{{halfProduct(4096, 1000, 512)}};
    // The first product's result is the left factor of the second.
    Chain two{{halfProduct(40000, 32, 200), halfProduct(40000, 64, 32)},
              {{0, 2, -1}}};
    two.kernels[0].operands[2].linked = true;
    two.kernels[1].operands[0].linked = true;
    for (const Chain &chain : {one, two}) {
      ChainCandidate best =
          rankChainSchedules(chain, machine, {.split = 1}).at(0);
      EXPECT_DOUBLE_EQ(estimateSeconds(chain, best.schedules, machine),
                       best.estimate.seconds);
    }
  }
}

TEST(CostModel, SmallTilesTakeTheTimeOfTheirLoads) {
  Problem problem = halfProduct(4096, 4096, 4096);
  // Each 16 x 16 tile loads 32 rows of 4096 halves.
  double loaded = 256.0 * 256 * 32 * 4096 * 2;
  double seconds =
      secondsWith(problem, "mma.m16n8k16.f16 axes=n16:1,m16:0,k64:2");
  EXPECT_GT(seconds, loaded / findTarget("sm_80")->l2BytesPerSecond);
  EXPECT_GT(seconds, 5 * secondsWith(problem, largeTiles));
}

TEST(CostModel, OneMoreBlockThanAWaveTakesAnotherWave) {
  int wave = findTarget("sm_80")->multiprocessors;
  auto secondsOf = [](int blocks) {
    return secondsWith(halfProduct(128 * blocks, 256, 8192), largeTiles);
  };
  EXPECT_LT(secondsOf(wave) / secondsOf(wave - 1), 1.02);
  EXPECT_GT(secondsOf(wave + 1) / secondsOf(wave), 1.7);
}

TEST(CostModel, APrologueTakesTimeInEachTileThatRepeatsIt) {
  Problem plain = halfProduct(4096, 4096, 4096), costly = plain;
  costly.operands[0].prologueOperations = 40;
  costly.operands[0].isFactor = false;
  EXPECT_EQ(workOf(costly).operations, 40.0 * 4096 * 4096);
  EXPECT_GT(secondsWith(costly, largeTiles),
            1.5 * secondsWith(plain, largeTiles));
}

TEST(CostModel, BlocksFarApartReadTheirOperandFromDRAMAgain) {
  // Four blocks read each tile. With the batch first, they are 100,000 apart.
  Problem problem = productOf({"dac", "dbc", "dab"}, {32, 128, 32, 100000}, 4,
                              Multiplicand::TF32);
  EXPECT_GT(
      secondsWith(problem, "mma.m16n8k8.tf32 axes=p1:3,n32:1,m32:0,k32:2"),
      1.15 *
          secondsWith(problem, "mma.m16n8k8.tf32 axes=n32:1,m32:0,p1:3,k32:2"));
}
