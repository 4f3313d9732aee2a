// The checker itself: its arithmetic, and kernels with known counts and faults.

#include "einsum/Check/Profile.h"
#include "einsum/Check/WholeRun.h"
#include "einsum/Reference/Contraction.h"

#include <gtest/gtest.h>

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
  Array c = take(Array::create(type, View::rowMajor({8, 8})));
  a.randomize(1);
  b.randomize(2);
  for (int64_t i = 0; i < 64; ++i) {
    Sum sum = 0;
    for (int64_t k = 0; k < terms; ++k)
      sum += static_cast<Sum>(a.at(i / 8 * 1000 + k).value.real() *
                              b.at(i % 8 * 1000 + k).value.real());
    storeNumber({static_cast<double>(sum)}, type, c.address(i));
  }
  Contraction product = {take(Indexing::parse("ik,jk", {{8, 1000}, {8, 1000}})),
                         {Field::of(a, type), Field::of(b, type)},
                         type};
  Sample sample = contract(product, INFINITY, 0);
  for (Number &value : sample.values)
    value = allowRounding(value, type);
  return sample.compare(c, "c").passed();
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
      .operands =
          std::vector(10, Field{View::rowMajor(cube),
                                [](int64_t) { return Number{.integer = 1}; }}),
      .resultType = U64};
  uint64_t terms = 1;
  for (int label = 0; label < 15; ++label)
    terms *= 24;
  EXPECT_EQ(static_cast<uint64_t>(contract(network, 1e8, 0).values[0].integer),
            terms);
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

/// Profiles `rowSums` with `from` replaced by `to`.
Result<Profile> profileRowSums(int64_t rows, std::string_view from = "",
                               std::string_view to = "") {
  std::string ptx = rowSums;
  ptx.replace(ptx.find(from), from.size(), to);
  plan::Step step = {.loops = {{rows}, {4, /*isReduction=*/true}},
                     .inputs = {{{0}, F32, {16, 1}}},
                     .outputs = {{{1}, F32, {1, 0}}},
                     .term = {{{plan::ScalarOp::Kind::Load}}, {0}},
                     .combiner = "arith.addf"};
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
  return profile(*take(runtime::Executable::create(function)), simulator);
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
  EXPECT_DOUBLE_EQ(totals.rooflineSeconds, 20.0 * rows / 2039e9);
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
  array.randomize(0);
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
