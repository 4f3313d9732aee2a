// Faults of slicing, fusion and workspace planning are planted in calls that
// are too large to run. Each launch still does what its own IR says, so sampled
// blocks pass. The comparison with the source must fail.

#include "einsum/Check/Profile.h"
#include "einsum/Interpreter/Expected.h"
#include "einsum/Plan/Step.h"

#include <gtest/gtest.h>

using namespace einsum;
using namespace einsum::check;
using testing::IsSubstring;

namespace {

template <typename T>
T take(Result<T> result) {
  if (result.ok())
    return std::move(*result);
  std::fprintf(stderr, "%s\n", result.status().message().c_str());
  std::abort();
}

std::string replaced(std::string text, std::string_view from,
                     std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

plan::Function build(const std::string &text,
                     std::optional<int64_t> memoryLimit = {}) {
  CompileOptions options = {.targets = {"sm_80"},
                            .keepSteps = true,
                            .fastOnly = true,
                            .disabled = {"chains"},
                            .memoryLimit = memoryLimit};
  return take(compile(MLIRText{text}, options)).package.functions.front();
}

SourceCheck compare(const plan::Function &function, const std::string &source,
                    double limit = 1e8) {
  StepReader steps(function);
  Arguments arguments = take(Arguments::create(function.signature, {}));
  EXPECT_TRUE(arguments.chooseData(steps, /*seed=*/0).ok());
  return take(checkLaunches(MLIRText{source}, steps, /*variant=*/0, arguments,
                            {.budget = 1e6, .limit = limit}));
}

void expectRight(const plan::Function &function, const std::string &source) {
  SourceCheck check = compare(function, source);
  EXPECT_EQ(check.omission + check.comparison.failure(), "");
  EXPECT_GE(check.comparison.count(), 4);
}

void expectWrong(const plan::Function &function, const std::string &source) {
  EXPECT_PRED_FORMAT2(IsSubstring, "the launches do not compute the source",
                      compare(function, source).comparison.failure());
}

void expectBlocksPass(const plan::Function &function) {
  Simulator simulator =
      take(Simulator::open(*take(runtime::Driver::open(SIMULATOR)), "sm_80"));
  auto executable = take(runtime::Executable::create(function));
  StepReader steps(executable->function());
  Profile sampled = take(profile(*executable, steps, simulator,
                                 {.blocks = 1, .modelTraffic = false}));
  EXPECT_EQ(sampled.totals.comparison.failure(), "");
}

/// Changes the addresses that a kernel is passed and those of its step alike,
/// as a faulty pass would.
void changeAddresses(plan::Function &function,
                     const std::function<void(plan::Address &)> &change) {
  for (plan::Launch &launch : function.variants.front().launches) {
    plan::Step step = take(plan::decodeStep(launch.step, function.signature));
    for (auto *arguments : {&launch.arguments, &step.arguments})
      for (plan::Argument &argument : *arguments)
        if (argument.kind == plan::Argument::Kind::Pointer)
          change(argument.address);
    launch.step = plan::encodeStep(step);
  }
}

/// The intermediate takes 256 MB.
const std::string layers = R"(
func.func @f(%x: tensor<1000000x16xf32>, %u: tensor<16x64xf32>, %v: tensor<64x16xf32>)
    -> tensor<1000000x16xf32> {
  %h = einsum.contract "ij,jk->ik" (%x, %u)
      : (tensor<1000000x16xf32>, tensor<16x64xf32>) -> tensor<1000000x64xf32>
  %t = math.tanh %h : tensor<1000000x64xf32>
  %r = einsum.contract "ik,kl->il" (%t, %v)
      : (tensor<1000000x64xf32>, tensor<64x16xf32>) -> tensor<1000000x16xf32>
  return %r : tensor<1000000x16xf32>
})";
constexpr int64_t limit = 4 << 20;

TEST(SourceCheck, FindsAWrongSliceOffset) {
  plan::Function function = build(layers, limit);
  ASSERT_FALSE(function.variants.front().loops.empty());
  expectRight(function, layers);
  // Each slice but the first starts one row of x too early.
  changeAddresses(function, [](plan::Address &address) {
    if (address.tensor == 0U)
      address.offset = plan::max(address.offset - 16 * 4, 0);
  });
  expectBlocksPass(function);
  expectWrong(function, layers);
}

TEST(SourceCheck, FindsAMissingLastTrip) {
  plan::Function function = build(layers, limit);
  plan::Loop &loop = function.variants.front().loops.front();
  loop.stop = loop.start + (loop.trips() - 1) * loop.step;
  expectWrong(function, layers);
}

TEST(SourceCheck, FindsAnOpThatIsFusedIntoTheWrongKernel) {
  std::string late = replaced(layers, "(%t, %v)", "(%h, %v)");
  late = replaced(late, "return %r",
                  "%s = math.tanh %r : tensor<1000000x16xf32>\n return %s");
  plan::Function function = build(late);
  expectRight(function, late);
  expectBlocksPass(function);
  expectWrong(function, layers);
}

const std::string softmax = R"(
func.func @f(%x: tensor<9000x9000xf32>) -> tensor<9000x9000xf32> {
  %e = tensor.empty() : tensor<9000x9000xf32>
  %r = linalg.softmax dimension(1) ins(%x : tensor<9000x9000xf32>)
      outs(%e : tensor<9000x9000xf32>) -> tensor<9000x9000xf32>
  return %r : tensor<9000x9000xf32>
})";

TEST(SourceCheck, FindsAReductionThatIsFusedAlongTheWrongAxis) {
  expectRight(build(softmax), softmax);
  expectWrong(build(replaced(softmax, "dimension(1)", "dimension(0)")),
              softmax);
}

TEST(SourceCheck, FindsLiveBuffersThatShareWorkspace) {
  const std::string twoLive = R"(
func.func @f(%a: tensor<9000x40xf32>, %b: tensor<9000x40xf32>, %u: tensor<40x40xf32>)
    -> tensor<9000x9000xf32> {
  %p = einsum.contract "ij,jk->ik" (%a, %u)
      : (tensor<9000x40xf32>, tensor<40x40xf32>) -> tensor<9000x40xf32>
  %q = einsum.contract "ij,jk->ik" (%b, %u)
      : (tensor<9000x40xf32>, tensor<40x40xf32>) -> tensor<9000x40xf32>
  %r = einsum.contract "ik,jk->ij" (%p, %q)
      : (tensor<9000x40xf32>, tensor<9000x40xf32>) -> tensor<9000x9000xf32>
  return %r : tensor<9000x9000xf32>
})";
  plan::Function function = build(twoLive);
  expectRight(function, twoLive);
  changeAddresses(function, [](plan::Address &address) {
    if (!address.tensor)
      address.offset = 0;
  });
  expectWrong(function, twoLive);
}

TEST(SourceCheck, SaysWhenOneElementCostsTooMuch) {
  SourceCheck check = compare(build(softmax), softmax, /*limit=*/1e5);
  EXPECT_PRED_FORMAT2(IsSubstring, "too much work", check.omission);
  EXPECT_EQ(check.comparison.count(), 0);
}

/// The source is a product, written as two nested loops with ragged last trips.
TEST(SourceCheck, FollowsLoopsOverSlices) {
  const std::string head = R"(
func.func @f(%a: tensor<100003x101xf64>, %b: tensor<101x8xf64>) -> tensor<100003x8xf64> {)";
  plan::Function product = build(head + R"(
  %r = einsum.contract "ik,kj->ij" (%a, %b)
      : (tensor<100003x101xf64>, tensor<101x8xf64>) -> tensor<100003x8xf64>
  return %r : tensor<100003x8xf64>
})");
  const std::string loops = head + R"(
  %c0 = arith.constant 0 : index
  %m = arith.constant 100003 : index
  %rows = arith.constant 1280 : index
  %n = arith.constant 101 : index
  %terms = arith.constant 32 : index
  %zero = arith.constant dense<0.0> : tensor<100003x8xf64>
  %r = scf.for %i = %c0 to %m step %rows iter_args(%outer = %zero) -> tensor<100003x8xf64> {
    %below = arith.subi %m, %i : index
    %h = arith.minsi %rows, %below : index
    %all = scf.for %k = %c0 to %n step %terms iter_args(%total = %outer) -> tensor<100003x8xf64> {
      %left = arith.subi %n, %k : index
      %w = arith.minsi %terms, %left : index
      %p = tensor.extract_slice %a[%i, %k] [%h, %w] [1, 1] : tensor<100003x101xf64> to tensor<?x?xf64>
      %q = tensor.extract_slice %b[%k, 0] [%w, 8] [1, 1] : tensor<101x8xf64> to tensor<?x8xf64>
      %part = einsum.contract "ik,kj->ij" (%p, %q) : (tensor<?x?xf64>, tensor<?x8xf64>) -> tensor<?x8xf64>
      %old = tensor.extract_slice %total[%i, 0] [%h, 8] [1, 1] : tensor<100003x8xf64> to tensor<?x8xf64>
      %sum = arith.addf %old, %part : tensor<?x8xf64>
      %next = tensor.insert_slice %sum into %total[%i, 0] [%h, 8] [1, 1] : tensor<?x8xf64> into tensor<100003x8xf64>
      scf.yield %next : tensor<100003x8xf64>
    } {einsum.slices}
    scf.yield %all : tensor<100003x8xf64>
  } {einsum.slices}
  return %r : tensor<100003x8xf64>
})";
  expectRight(product, loops);
  expectWrong(product, replaced(loops, "constant 101", "constant 100"));
  expectWrong(product, replaced(loops, "constant 100003", "constant 100002"));
}

} // namespace
