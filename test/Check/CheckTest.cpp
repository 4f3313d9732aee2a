// The checker itself: its arithmetic, and kernels with known counts and faults.

#include "einsum/Check/Profile.h"
#include "einsum/Check/WholeRun.h"
#include "einsum/Plan/Step.h"
#include "einsum/Reference/Dataflow.h"

#include <gtest/gtest.h>
#include <set>

using namespace einsum;
using namespace einsum::check;
using enum plan::ElementType;

namespace {

template <typename T>
T take(Result<T> result) {
  if (result.ok())
    return std::move(*result);
  std::fprintf(stderr, "%s\n", result.status().message().c_str());
  std::abort();
}

TEST(Number, EveryHalfSurvivesARoundTrip) {
  for (ElementType type : {F16, BF16}) {
    for (uint32_t bits = 0; bits <= UINT16_MAX; ++bits) {
      uint32_t back = 0;
      Number number = loadNumber(reinterpret_cast<std::byte *>(&bits), type);
      storeNumber(number, type, reinterpret_cast<std::byte *>(&back));
      ASSERT_TRUE(back == bits || std::isnan(number.value.real())) << bits;
    }
  }
}

TEST(Number, RoundsToNearestEven) {
  EXPECT_EQ(roundTo(2049, F16), 2048);
  EXPECT_EQ(roundTo(2051, F16), 2052);
  EXPECT_EQ(roundTo(65519, F16), 65504);
  EXPECT_EQ(roundTo(-65520, F16), -INFINITY);
  EXPECT_EQ(roundTo(0x1.8p-24, F16), 0x1p-23);
  EXPECT_EQ(roundTo(0x1p-25, F16), 0);
  EXPECT_EQ(roundTo(257, BF16), 256);
  for (uint64_t i = 0; i < 10000; ++i) {
    double value = std::ldexp(static_cast<double>(mixBits(0, i)),
                              static_cast<int>(i % 300) - 230);
    ASSERT_EQ(roundTo(value, F32), static_cast<float>(value)) << value;
  }
}

TEST(Comparison, HoldsResultsToTheirBounds) {
  auto passes = [](Number actual, Number expected, ElementType type) {
    Comparison comparison;
    comparison.add(actual, expected, type);
    return comparison.passed();
  };
  EXPECT_TRUE(passes({1.25}, {.value = 1, .error = 0.25}, F32));
  EXPECT_FALSE(passes({1.26}, {.value = 1, .error = 0.25}, F32));
  EXPECT_FALSE(passes({NAN}, {.value = 1, .error = 0.25}, F32));
  EXPECT_FALSE(passes({1}, {NAN}, F32));
  EXPECT_TRUE(passes({INFINITY}, {70000}, F16));
  EXPECT_FALSE(passes({INFINITY}, {70000}, F32));
  EXPECT_FALSE(passes({{1, 1}}, {{1, -1}}, C64));
  EXPECT_TRUE(passes({.integer = -56}, {.integer = 200}, I8));
  EXPECT_FALSE(passes({.integer = 2}, {.integer = 1}, Bool));
}

/// The product of two random matrices, with sums in `Sum`, against the
/// reference. `terms` may leave some out.
template <typename Sum>
bool productPasses(ElementType type, int64_t terms) {
  Array a = take(Array::create(type, View::rowMajor({8, 1000})));
  Array b = take(Array::create(type, View::rowMajor({8, 1000})));
  a.randomize({1});
  b.randomize({2});
  auto fieldOf = [](const Array &array) {
    return Field{array.view().shape, [&](Index index) {
                   return array.at(array.view().offsetOf(index));
                 }};
  };
  std::vector<Number> expected =
      contract({take(Indexing::parse("ik,jk", {{8, 1000}, {8, 1000}})),
                {fieldOf(a), fieldOf(b)},
                type},
               wholeBox({8, 8}));
  Comparison comparison;
  for (int64_t i = 0; i < 64; ++i) {
    Sum sum = 0;
    for (int64_t k = 0; k < terms; ++k)
      sum += static_cast<Sum>(a.at(i / 8 * 1000 + k).value.real() *
                              b.at(i % 8 * 1000 + k).value.real());
    comparison.add({roundTo(static_cast<double>(sum), type)}, expected[i],
                   type);
  }
  return comparison.passed();
}

TEST(Reference, AllowsRoundingButNoMissingTermOrNarrowSum) {
  for (ElementType type : {F16, BF16, F32}) {
    EXPECT_TRUE(productPasses<float>(type, 1000));
    EXPECT_FALSE(productPasses<float>(type, 999));
    EXPECT_FALSE(productPasses<_Float16>(type, 1000));
  }
  EXPECT_TRUE(productPasses<double>(F64, 1000));
  EXPECT_FALSE(productPasses<float>(F64, 1000));
}

/// Every pair that shares a label ties here, and the first leads to 10^11
/// terms.
TEST(Reference, FindsAGoodOrderForANetworkOfEqualExtents) {
  Shape cube = {24, 24, 24};
  Contraction network = {
      .indexing = take(Indexing::parse(
          "abc,dec,fgb,hia,jke,lfk,mnj,ing,omd,ohl->", std::vector(10, cube))),
      .operands = std::vector(
          10, Field{cube, [](Index) { return Number{.integer = 1}; }}),
      .resultType = U64};
  uint64_t terms = 1;
  for (int label = 0; label < 15; ++label)
    terms *= 24;
  EXPECT_EQ(static_cast<uint64_t>(contract(network, {})[0].integer), terms);
}

std::set<int64_t> membersOf(const Positions &positions) {
  std::set<int64_t> members;
  forEachIndex({positions}, [&](Index index) { members.insert(index[0]); });
  return members;
}

TEST(Positions, UnitesAndAddsAsSetsDo) {
  uint64_t drawn = 0;
  auto below = [&](int64_t limit) {
    return static_cast<int64_t>(mixBits(0, drawn++) % limit);
  };
  auto draw = [&] {
    return below(2) ? Positions{below(5), below(9)}
                    : Positions::of({below(9), below(9), below(9)});
  };
  for (int trial = 0; trial < 2000; ++trial) {
    Positions a = draw(), b = draw();
    int64_t step = below(9) - 4;
    std::set<int64_t> sums, both = membersOf(a);
    forEachIndex({a, b},
                 [&](Index pair) { sums.insert(pair[0] + step * pair[1]); });
    ASSERT_EQ(membersOf(a.plus(b, step)), sums) << trial;
    both.merge(membersOf(b));
    a.add(b);
    ASSERT_EQ(membersOf(a), both) << trial;
  }
}

TEST(Dataflow, ABoxHasTheValuesOfTheWholeAndCostsLess) {
  Dataflow flow;
  auto sum = [](std::span<const Number> n) {
    return Number{.integer = n[0].integer + 2 * n[1].integer};
  };
  Tensor *x = flow.given(
      {{6, 20}, [](Index i) { return Number{.integer = 20 * i[0] + i[1]}; }});
  x = flow.map({x, x}, sum);
  Tensor *turned =
      flow.reshape(flow.reshape(x, {120}, {{0, 1}}), {20, 6}, {{0, 1}});
  Tensor *square = flow.contract(
      {take(Indexing::parse("ij,jk", {{20, 6}, {6, 20}})), {}, I64},
      {turned, x});
  // Rows 19, 17, ..., 11 go to columns 2, 5, ..., 14.
  Tensor *rows =
      flow.slice({square, {{19, {{0, -2}}}, {0, {{1, 1}}}}}, {5, 20});
  Tensor *result = flow.insert(
      rows, {flow.map({square, square}, sum), {{0, {{1, 1}}}, {2, {{0, 3}}}}});
  auto demand = [&](const Box &box) {
    return flow.demand({&result, 1}, {&box, 1});
  };
  double wholeCost = demand(wholeBox({20, 20}));
  flow.compute();
  std::vector<Number> whole = result->values;
  // Column 5 is row 17 of the square.
  int64_t wanted = 0;
  for (int64_t j = 0; j < 6; ++j)
    wanted += 3 * (17 * 6 + j) * 3 * (20 * j + 4);
  EXPECT_EQ(whole[4 * 20 + 5].integer, wanted);
  for (uint64_t seed = 0; seed < 50; ++seed) {
    Box box =
        chooseBox({20, 20}, seed, /*most=*/1 + seed % 9, INFINITY, demand);
    EXPECT_LT(demand(box), wholeCost / 2);
    flow.compute();
    forEachIndex(box, [&](Index i) {
      EXPECT_EQ(result->at(i).integer, whole[i[0] * 20 + i[1]].integer);
    });
  }
}

/// Thread i of the grid adds up the first 4 elements of row i, whose pitch is
/// 16, and passes the sum through shared memory with a two-way bank conflict.
constexpr const char *rowSums = R"(
.version 8.0
.target sm_80
.address_size 64
.visible .entry sums(.param .u64 a, .param .u64 b) {
  .shared .align 4 .b32 tile[64];
  .reg .f32 %f<5>;
  .reg .b32 %r<4>;
  .reg .b64 %rd<4>;
  ld.param.u64 %rd0, [a];
  ld.param.u64 %rd1, [b];
  mov.u32 %r0, %tid.x;
  mov.u32 %r1, %ctaid.x;
  mad.lo.u32 %r1, %r1, 32, %r0;
  mul.wide.u32 %rd2, %r1, 64;
  add.u64 %rd0, %rd0, %rd2;
  ld.global.v4.f32 {%f0, %f1, %f2, %f3}, [%rd0];
  add.f32 %f0, %f0, %f1;
  add.f32 %f0, %f0, %f2;
  add.f32 %f0, %f0, %f3;
  mov.u32 %r2, tile;
  mad.lo.u32 %r2, %r0, 8, %r2;
  st.shared.f32 [%r2], %f0;
  ld.shared.f32 %f4, [%r2];
  mul.wide.u32 %rd3, %r1, 4;
  add.u64 %rd1, %rd1, %rd3;
  st.global.f32 [%rd1], %f4;
  ret;
})";

constexpr const char *rowSumsIR = R"(
func.func @launch(%a: !tile.buffer<f32>, %b: !tile.buffer<f32>, %rows: index) {
  tile.launch {
    tile.kernel "sums"[%rows] extents affine_map<()[n] -> (n, 4)> reductions [1]
        strides [affine_map<()[n] -> (16, 1)>, affine_map<()[n] -> (1, 0)>]
        term_inputs(%a : !tile.buffer<f32>) outputs(%b : !tile.buffer<f32>)
        identity [0.0 : f32]
        schedule <"scalar axes=p32:0,k4:1 lanes=a0,a1,a2,a3,a4 warps=">
    term {
    ^bb0(%x: f32):
      tile.yield %x : f32
    } merge {
    ^bb0(%x: f32, %y: f32):
      %sum = arith.addf %x, %y : f32
      tile.yield %sum : f32
    } epilogue {
    ^bb0(%total: f32):
      tile.yield %total : f32
    }
  }
  return
})";

/// Profiles `rowSums` with `from` replaced by `to`.
Result<Profile> profileRowSums(int64_t rows, std::string_view from = "",
                               std::string_view to = "") {
  std::string ptx = rowSums;
  ptx.replace(ptx.find(from), from.size(), to);
  plan::Step step = {rowSumsIR,
                     {plan::Argument::pointer({0}),
                      plan::Argument::pointer({1}), plan::Argument::i64(rows)}};
  plan::Launch launch = {
      .kernel = "sums",
      .grid = {rows / 32, 1, 1},
      .block = {32, 1, 1},
      .arguments = {plan::Argument::pointer({0}), plan::Argument::pointer({1})},
      .step = plan::encodeStep(step)};
  plan::Function function = {
      .name = "sums",
      .signature = {{{"a", F32, plan::Role::Input, {rows, 4}, {16, 1}},
                     {"b", F32, plan::Role::Output, {rows}, {1}}}},
      .variants = {{.target = "sm_80", .ptx = ptx, .launches = {launch}}}};
  Simulator simulator =
      take(Simulator::open(*take(runtime::Driver::open(SIMULATOR)), "sm_80"));
  auto executable = take(runtime::Executable::create(function));
  StepReader steps(executable->function());
  return profile(*executable, steps, simulator);
}

TEST(Profile, ScalesSampledCountsToAGridOfOver2To32Elements) {
  constexpr int64_t rows = int64_t{1} << 29;
  Figures totals = take(profileRowSums(rows)).totals;
  EXPECT_EQ(totals.comparison.failure(), "");
  EXPECT_EQ(totals.comparison.count(), 16 * 32);
  EXPECT_EQ(totals.comparison.maxError(), 0);
  EXPECT_DOUBLE_EQ(totals.sharedRatio(), 2);
  EXPECT_DOUBLE_EQ(totals.loadEfficiency(), 0.5);
  EXPECT_DOUBLE_EQ(totals.storeEfficiency(), 1);
  EXPECT_EQ(totals.counters.load_bytes_used, uint64_t{16} * rows);
  EXPECT_EQ(totals.flopsIssued, 3.0 * rows);
  EXPECT_DOUBLE_EQ(totals.operandBytes, 20.0 * rows);
  EXPECT_DOUBLE_EQ(totals.floorSeconds, 20.0 * rows / 2039e9);
  EXPECT_GT(totals.seconds, totals.floorSeconds);
}

TEST(Profile, CountsIdleMultiprocessors) {
  EXPECT_DOUBLE_EQ(take(profileRowSums(32 * 108)).totals.busy, 1);
  EXPECT_DOUBLE_EQ(take(profileRowSums(32 * 162)).totals.busy, 0.75);
}

TEST(Profile, FindsEachKindOfFault) {
  struct Fault {
    int64_t rows;
    const char *from, *to, *message;
  };
  const Fault faults[] = {
      {4096, "add.f32 %f0, %f0, %f2;", "", "but should be"},
      {4096, "%f0, %f0, %f3", "%f0, %f0, %f2", "but should be"},
      {4096, "st.global.f32 [%rd1], %f4;", "", "writes 0 of 4096"},
      {4096, "ret;", "st.global.f32 [%rd0], %f4; ret;", "of a is no whole"},
      {64 + 1, "", "", "writes 64 of 65"},
      // An offset that wraps shows only in the blocks near the end.
      {1 << 29, "mul.wide.u32 %rd2, %r1, 64;",
       "mul.lo.u32 %r3, %r1, 64; cvt.u64.u32 %rd2, %r3;", "block 16777215"},
  };
  for (const auto &[rows, from, to, message] : faults) {
    std::string failure =
        take(profileRowSums(rows, from, to)).totals.comparison.failure();
    EXPECT_NE(failure.find(message), std::string::npos) << from << failure;
  }
  EXPECT_FALSE(profileRowSums(4096, "[%rd1]", "[%rd1+4]").ok());
}

TEST(StepReader, RefusesADamagedStep) {
  plan::Argument pointer = plan::Argument::pointer({});
  auto failure = [](const plan::Step &step) {
    plan::Function function = {
        .variants = {{.target = "sm_80",
                      .launches = {{.step = plan::encodeStep(step)}}}}};
    StepReader steps(function);
    return countFlops(steps, {}).status().message();
  };
  std::string ir = rowSumsIR;
  EXPECT_EQ(failure({ir, {pointer, pointer, plan::Argument::i64(1)}}), "");
  const std::pair<plan::Step, const char *> faults[] = {
      {{ir, {pointer, pointer, pointer}}, "one launch over its arguments"},
      {{ir, {pointer, pointer, plan::Argument::scalar(0)}}, "it is damaged"},
      {{ir.substr(0, ir.find("merge")), {}}, "expected"},
  };
  for (const auto &[step, message] : faults)
    EXPECT_PRED_FORMAT2(testing::IsSubstring, message, failure(step));
}

TEST(Coverage, FindsUnwrittenElementsAndWrittenGaps) {
  plan::Tensor tensor;
  tensor.name = "result";
  auto failureAfterWriting = [&](int64_t stride, const Shape &offsets) {
    View view = {{3}, {stride}};
    Array before = take(Array::create(F32, view));
    Array after = take(Array::create(F32, view));
    for (int64_t offset : offsets)
      storeNumber(Number(), F32, after.address(offset));
    Comparison comparison;
    checkCoverage(before, after, tensor, /*sampled=*/true, comparison);
    return comparison.failure();
  };
  for (int64_t stride : {1, 2, -2}) {
    EXPECT_EQ(failureAfterWriting(stride, {0, stride, 2 * stride}), "");
    EXPECT_EQ(failureAfterWriting(stride, {0, 2 * stride}),
              "an element of result was never written");
  }
  EXPECT_EQ(failureAfterWriting(2, {0, 1, 2, 4}),
            "a byte between the elements of result was written");
}

TEST(Npy, RefusesEveryTruncationAndSurvivesEveryChangedByte) {
  Array array = take(Array::create(C64, View::rowMajor({2, 3})));
  array.randomize({});
  std::string file = take(formatNpy(array));
  EXPECT_TRUE(std::ranges::equal(take(parseNpy(file)).bytes(), array.bytes()));
  for (size_t size = 0; size < file.size(); ++size) {
    EXPECT_FALSE(parseNpy(file.substr(0, size)).ok()) << size;
    for (char replacement : {'\0', '9', '\'', '(', '\xFF'}) {
      std::string changed = file;
      changed[size] = replacement;
      Result<Array> read = parseNpy(changed);
      EXPECT_TRUE(!read.ok() || read->bytes().size() == array.bytes().size());
    }
  }
}

} // namespace
