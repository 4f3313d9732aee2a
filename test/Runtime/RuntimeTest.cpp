// The runtime, on the simulator, with plans and PTX written by hand.

#include "DriverApi.h"
#include "einsum-c/Simulator.h"
#include "einsum/Runtime/Executable.h"

#include <gtest/gtest.h>

#include <bit>
#include <fstream>
#include <set>
#include <thread>

using namespace einsum;
using namespace einsum::runtime;
using plan::Argument;
using plan::Expr;
using plan::Role;

// An application's own calls of the driver.
extern "C" {
int cuCtxCreate_v2(void **, unsigned, int);
int cuCtxDestroy_v2(void *);
int cuCtxGetCurrent(void **);
int cuCtxSetCurrent(void *);
int cuMemAlloc_v2(uint64_t *, size_t);
int cuMemcpyDtoH_v2(void *, uint64_t, size_t);
int cuStreamCreate(void **, unsigned);
int cuStreamGetCtx(void *, void **);
int cuStreamBeginCapture_v2(void *, int);
int cuStreamEndCapture(void *, void **);
int cuGraphInstantiateWithFlags(void **, void *, unsigned long long);
int cuGraphLaunch(void *, void *);
}

namespace {

#define ASSERT_OK(status) ASSERT_EQ((status).message(), "")

const Expr n = Expr::symbol(0), stride = Expr::symbol(1);
constexpr auto invalid = EINSUM_ERROR_INVALID_ARGUMENT;
constexpr int64_t untouched = -1;

std::string readInput(const std::string &name) {
  std::ifstream file(INPUTS "/" + name);
  return {std::istreambuf_iterator<char>(file), {}};
}

template <typename T>
T take(Result<T> result) {
  if (result.ok())
    return std::move(*result);
  std::fprintf(stderr, "%s\n", result.status().message().c_str());
  std::abort();
}

Driver &driver() { return *take(Driver::open(SIMULATOR)); }

Device &chip(const char *target) {
  int ordinal = 0;
  EXPECT_EQ(einsum_sim_find_device(target, &ordinal), 0);
  return *take(Device::open(driver(), ordinal));
}

const Argument output = Argument::pointer({1, 0});
plan::Launch set(Expr value) {
  return {.kernel = "set", .arguments = {output, Argument::i64(value)}};
}
plan::Launch append(Expr digit) {
  return {.kernel = "append", .arguments = {output, Argument::i32(digit)}};
}
plan::Variant variant(const char *target, std::vector<plan::Launch> launches) {
  return {.target = target,
          .ptx = readInput("kernels.ptx"),
          .launches = std::move(launches)};
}

/// A call of f(in: n x 2, out: n x 2), both of i64 with one row stride. Its
/// tensors start 1024 bytes apart, and `out` holds `untouched`.
struct Harness {
  explicit Harness(const char *target = "sm_90a")
      : device(chip(target)),
        memory(take(DeviceBuffer::allocate(device, 4096))),
        tensors{memory.address(), memory.address() + 1024} {
    EXPECT_TRUE(device.fill(memory.address(), 0xff, memory.size()).ok());
  }

  std::unique_ptr<Executable> build() const {
    return take(Executable::create(function));
  }
  Status launch() const { return build()->launch(device, call); }
  /// The first element of `out`.
  int64_t read() const {
    int64_t value = 0;
    EXPECT_TRUE(device.copyToHost(&value, tensors[1], sizeof value).ok());
    return value;
  }
  int64_t run() const {
    EXPECT_EQ(launch().message(), "");
    return read();
  }
  testing::AssertionResult refuses(einsum_status code, const char *part) const {
    uint64_t before = einsum_sim_launch_count();
    Status status = launch();
    if (einsum_sim_launch_count() != before)
      return testing::AssertionFailure() << "it launched a kernel";
    if (status.code() != code ||
        status.message().find(part) == std::string::npos)
      return testing::AssertionFailure()
             << "status " << status.code() << ": " << status.message();
    return testing::AssertionSuccess();
  }
  std::vector<plan::Launch> &launches() {
    return function.variants[0].launches;
  }
  std::vector<plan::Loop> &loops() { return function.variants[0].loops; }

  Device &device;
  DeviceBuffer memory;
  DeviceAddress tensors[2];
  int64_t symbols[2] = {4, 2};
  Call call = {.tensors = tensors, .symbols = symbols};
  plan::Function function = {
      "f",
      {.tensors =
           {{"in", plan::ElementType::I64, Role::Input, {n, 2}, {stride, 1}},
            {"out", plan::ElementType::I64, Role::Output, {n, 2}, {stride, 1}}},
       .symbols = {{"n"}, {"stride", plan::Symbol::Kind::Stride}}},
      {variant("sm_75", {set(n)})}};
};

TEST(Driver, SaysWhyItCannotOpen) {
  Status missing = Driver::open("./no-such-driver.so").status();
  EXPECT_EQ(missing.code(), EINSUM_ERROR_NO_DRIVER);
  EXPECT_NE(missing.message().find("no-such-driver.so"), std::string::npos);
  EXPECT_EQ(Driver::open("libm.so.6").status().message(),
            "cannot use the CUDA driver libm.so.6: it has no function cuInit");
  EXPECT_EQ(Device::open(driver(), 99).status().code(), invalid);
}

TEST(Device, MovesMemoryAndReportsFailures) {
  Harness h("sm_80");
  EXPECT_EQ(h.device.properties().architecture, 80);
  EXPECT_EQ(take(driver().deviceOf(h.tensors[1])), h.device.ordinal());
  int64_t value = 42;
  Event start = take(h.device.createEvent()),
        end = take(h.device.createEvent());
  ASSERT_OK(h.device.record(start));
  ASSERT_OK(h.device.copyToDevice(h.tensors[0], &value, sizeof value));
  ASSERT_OK(h.device.copy(h.tensors[1], h.tensors[0], sizeof value));
  ASSERT_OK(h.device.record(end));
  EXPECT_GE(take(h.device.secondsBetween(start, end)), 0);
  EXPECT_EQ(h.read(), 42);
  EXPECT_EQ(h.device.allocate(size_t(1) << 50).status().code(),
            EINSUM_ERROR_OUT_OF_MEMORY);
}

TEST(Launch, PassesIntegersAndScalars) {
  Harness h;
  h.launches() = {set(n * Expr::multiprocessors()), append(0 - stride)};
  EXPECT_EQ(h.run(), 40 * h.device.properties().multiprocessors - 2);

  einsum_c64 alpha = {1.5F, -2.0F};
  const void *scalars[] = {&alpha};
  h.call.scalars = scalars;
  h.function.signature.scalars = {{"alpha", plan::ElementType::C64}};
  h.launches() = {
      {.kernel = "pair",
       .arguments = {output, Argument::scalar(0, 0), Argument::scalar(0, 1)}}};
  EXPECT_EQ(h.run(), std::bit_cast<int64_t>(alpha));
  scalars[0] = nullptr;
  EXPECT_TRUE(h.refuses(invalid, "scalar 'alpha' is a null pointer"));
}

TEST(Launch, SkipsEmptyGridsAndIgnoresEmptyTensors) {
  Harness h;
  h.launches()[0].grid = {1, n, 1};
  h.symbols[0] = 0;
  h.tensors[0] = 0;
  EXPECT_EQ(h.run(), untouched);
}

TEST(Launch, OptsInToLargeSharedMemory) {
  Harness h;
  h.launches() = {set(1), append(2), append(3)};
  h.launches()[1].sharedBytes = 200000;
  h.launches()[2].sharedBytes = 60000;
  EXPECT_EQ(h.run(), 123);
}

TEST(Launch, EncodesTensorMapsAndClusters) {
  Harness h;
  int64_t rows[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
  ASSERT_OK(h.device.copyToDevice(h.tensors[0], rows, sizeof rows));
  h.symbols[1] = 4;
  h.function.variants[0] = {.target = "sm_90a", .ptx = readInput("hopper.ptx")};
  plan::Launch count = {.kernel = "count",
                        .grid = {2, 2, 1},
                        .cluster = {2, 2, 1},
                        .arguments = {output}};
  constexpr uint32_t int64Type = 5;
  plan::Launch fetch = {
      .kernel = "fetch",
      .arguments = {output, Argument::tensorMap(0)},
      .tensorMaps = {{{0, 16}, {2, n}, {stride * 8}, {2, 1}, {}, int64Type}}};
  h.launches() = {count};
  EXPECT_EQ(h.run(), 4);
  h.launches() = {count, fetch};
  EXPECT_EQ(h.run(), 7);
  h.symbols[1] = 3;
  EXPECT_TRUE(h.refuses(EINSUM_ERROR_CUDA, "cuTensorMapEncodeTiled"));
}

TEST(Launch, LoopsOverSlices) {
  Harness h;
  h.launches() = {set(Expr::firstSlice() + 5), append(Expr::counter(0)),
                  append(9)};
  h.function.sliceCount = 4;
  h.loops() = {{1, 2, 0, 4, 1, /*isShared=*/true}};
  EXPECT_EQ(h.run(), 501239);
  h.call.slices = {1, 3};
  EXPECT_EQ(h.run(), 6129);
  for (einsum_slice_range range : {einsum_slice_range{1, 5}, {0, 0}, {-1, 2}}) {
    h.call.slices = range;
    EXPECT_TRUE(h.refuses(invalid, "its 4 slices"));
  }
}

TEST(Launch, LoopsFollowAndNestWithRaggedLastTrips) {
  Harness h;
  Expr size = min(3, n - Expr::counter(0));
  h.launches() = {set(9), append(size), append(Expr::counter(1) + 7),
                  append(Expr::counter(0))};
  h.loops() = {{1, 3, 0, n, 3}, {2, 3, 0, size, 2}, {3, 4, 1, n, 2}};
  EXPECT_EQ(h.run(), 9'379'17'13);
  h.symbols[0] = 0;
  EXPECT_EQ(h.run(), 9);
}

TEST(Launch, OnlyAPartialRangeRunsWhatIsForIt) {
  Harness h;
  h.launches() = {set(1), append(0), append(Expr::counter(0))};
  h.launches()[1].isPartialOnly = true;
  h.loops() = {{2, 3, 1, n + 2, 1, /*isShared=*/true}};
  h.function.sliceCount = 2;
  EXPECT_EQ(h.run(), 1'12345);
  const std::pair<einsum_slice_range, int> expected[] = {
      {{0, 2}, 1'12345}, {{0, 1}, 10'12}, {{1, 2}, 10'345}};
  for (auto [range, digits] : expected) {
    h.call.slices = range;
    EXPECT_EQ(h.run(), digits);
  }
}

TEST(Launch, FitsChunksToTheLimitAtEachExtent) {
  Harness h;
  Expr chunk = Expr::chunk(0);
  h.launches() = {set(0), append(min(chunk, n - Expr::counter(0)))};
  h.loops() = {{1, 2, 0, n, chunk}};
  plan::Variant &only = h.function.variants[0];
  only.chunks = {{n}};
  only.workspaceBytes = (chunk + n) * 16;
  only.scratch = {{"tensor<?xc128>", "f.py:3", n * 16}};
  h.function.signature.memoryLimit = h.call.workspaceBytes = 12 * 16;
  h.call.workspace = h.tensors[0] + 2048;
  auto executable = h.build();
  // The second round finds each fit memoised.
  const std::pair<int, int> expected[] = {{5, 5}, {7, 43}, {9, 333}};
  for (int round = 0; round < 2; ++round) {
    for (auto [extent, sizes] : expected) {
      h.symbols[0] = extent;
      EXPECT_LE(take(executable->workspaceBytes(h.symbols)), 12U * 16);
      ASSERT_OK(executable->launch(h.device, h.call));
      EXPECT_EQ(h.read(), sizes);
    }
  }
  h.symbols[0] = 12;
  EXPECT_TRUE(h.refuses(invalid, "tensor<?xc128> at f.py:3, has 192 bytes"));
  EXPECT_EQ(executable->workspaceBytes(h.symbols).status().code(), invalid);
}

TEST(Launch, EncodesATensorMapAgainOnlyWhenItChanges) {
  static int encoded;
  static auto *encode = driver().api().cuTensorMapEncodeTiled;
  auto &entry = const_cast<DriverApi &>(driver().api()).cuTensorMapEncodeTiled;
  entry = [](auto... arguments) { return ++encoded, encode(arguments...); };

  Harness h;
  int64_t rows[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
  EXPECT_TRUE(h.device.copyToDevice(h.tensors[0], rows, sizeof rows).ok());
  h.function.variants[0] = {.target = "sm_90a", .ptx = readInput("hopper.ptx")};
  h.loops() = {{0, 1, 0, 3, 1}, {0, 1, 0, 10, 1}};
  constexpr uint32_t int64Type = 5;
  // The first and the last trip are also encoded to check the call.
  const std::tuple<Expr, int, int> cases[] = {
      {16, 5, 1}, {Expr::counter(0) * 16, 7, 2 + 3}};
  for (auto [offset, fetched, count] : cases) {
    h.launches() = {
        {.kernel = "fetch",
         .arguments = {output, Argument::tensorMap(0)},
         .tensorMaps = {{{0, offset}, {2, n}, {16}, {2, 1}, {}, int64Type}}}};
    encoded = 0;
    EXPECT_EQ(h.run(), fetched);
    EXPECT_EQ(encoded, count);
  }
  entry = encode;
}

TEST(Launch, RunsOneLaunchAlone) {
  Harness h;
  h.launches() = {set(1), set(n + Expr::counter(0)), set(3)};
  h.loops() = {{1, 2, 0, 9, 1}};
  int64_t counter = 7;
  plan::Bindings at = {.symbols = h.symbols, .counters = {&counter, 1}};
  ASSERT_OK(h.build()->launchOne(h.device, h.call, 0, 1, at));
  EXPECT_EQ(h.read(), 11);
  EXPECT_EQ(h.build()->launchOne(h.device, h.call, 0, 3, at).code(), invalid);
  EXPECT_EQ(h.build()->launchOne(h.device, h.call, 1, 0, at).code(), invalid);
}

TEST(Variants, FollowTheChipAndItsSharedMemory) {
  std::vector<plan::Variant> all = {variant("sm_80", {set(1)}),
                                    variant("sm_90a", {set(2)}),
                                    variant("sm_80", {set(3)})};
  all[0].sharedBytes = 160 << 10;
  // The simulator takes no cubin, like a driver older than the assembler.
  all[1].cubin = "\x7f"
                 "ELF" +
                 std::string(100, '\0');
  const std::pair<const char *, int> expected[] = {
      {"sm_80", 1}, {"sm_86", 3}, {"sm_90a", 2}, {"sm_100", 1}, {"sm_120", 3}};
  for (auto [target, value] : expected) {
    Harness h(target);
    h.function.variants = all;
    EXPECT_EQ(h.run(), value) << target;
  }
  Harness old("sm_75");
  old.function.variants = all;
  EXPECT_TRUE(old.refuses(EINSUM_ERROR_UNSUPPORTED_DEVICE, "which is sm_75"));
}

TEST(Variants, FallBackFromACubinThatFailsLate) {
  // This image loads, and fails only when its kernel is asked for.
  Harness h;
  h.function.variants[0].target = "sm_90a";
  h.function.variants[0].cubin = readInput("hopper.ptx");
  EXPECT_EQ(h.run(), 4);
}

TEST(Variants, FollowTheirGuards) {
  Harness h;
  h.function.variants = {variant("sm_80", {set(1)}),
                         variant("sm_80", {set(2)})};
  h.function.variants[0].guards = {equal(mod(n, 4), 0)};
  h.function.variants[0].alignmentGuards = {{0, 16}};
  EXPECT_EQ(h.run(), 1);
  h.symbols[0] = 5;
  EXPECT_EQ(h.run(), 2);
  h.symbols[0] = 8;
  h.tensors[0] += 8;
  EXPECT_EQ(h.run(), 2);
  EXPECT_EQ(take(h.build()->chooseVariant(h.device, h.call)), 1U);
  h.function.variants.pop_back();
  EXPECT_TRUE(h.refuses(invalid, "needs 'in' aligned to 16 bytes"));
}

TEST(Refusals, Pointers) {
  Harness h;
  h.tensors[0] += 4;
  EXPECT_TRUE(h.refuses(invalid, "not aligned to 8 bytes"));
  h.tensors[0] = 0;
  EXPECT_TRUE(h.refuses(invalid, "f: tensor 'in' is a null pointer"));
  h.call.tensors = h.call.tensors.first(1);
  EXPECT_TRUE(h.refuses(invalid, "takes 2 tensors, but was given 1"));
}

TEST(Refusals, Workspace) {
  Harness h;
  h.function.variants.push_back(h.function.variants[0]);
  h.function.variants[1].workspaceBytes = n * 100;
  EXPECT_EQ(take(h.build()->workspaceBytes(h.symbols)), 400U);
  h.call.workspaceBytes = 400;
  EXPECT_TRUE(h.refuses(invalid, "workspace is a null pointer"));
  h.call.workspace = h.tensors[0];
  EXPECT_TRUE(h.refuses(invalid, "'in' overlaps the workspace"));
  h.call.workspace += 2048 + 128;
  EXPECT_TRUE(h.refuses(invalid, "not aligned to 256"));
  h.call.workspace += 128;
  EXPECT_EQ(h.run(), 4);
  h.call.workspaceBytes = 399;
  EXPECT_TRUE(h.refuses(EINSUM_ERROR_WORKSPACE_TOO_SMALL, "400 are needed"));
}

TEST(Refusals, Hints) {
  Harness h;
  h.symbols[0] = -1;
  EXPECT_TRUE(h.refuses(invalid, "extent 'n' is -1, but must be at least 0"));
  h.function.signature.symbols[0] = {
      .name = "n", .min = 4, .max = 8, .multipleOf = 2};
  const std::pair<int, const char *> broken[] = {
      {2, "at least 4"}, {10, "at most 8"}, {5, "a multiple of 2"}};
  for (auto [value, part] : broken) {
    h.symbols[0] = value;
    EXPECT_TRUE(h.refuses(invalid, part));
  }
  h.symbols[0] = 8;
  EXPECT_EQ(h.run(), 8);
}

TEST(Refusals, OverflowAnywhereInThePlan) {
  Harness h;
  h.launches() = {set(1), append(n * (1 << 30))};
  EXPECT_TRUE(h.refuses(EINSUM_ERROR_OVERFLOW, "argument 1 overflows 32 bits"));
  h.launches()[1] = set(n * INT64_MAX);
  EXPECT_TRUE(h.refuses(EINSUM_ERROR_OVERFLOW, "overflows 64 bits"));
  h.launches()[1] = set(2);
  h.launches()[1].grid[1] = n * 16384;
  EXPECT_TRUE(h.refuses(EINSUM_ERROR_OVERFLOW, "65535 blocks along y"));
  h.function.variants[0].workspaceBytes = n * INT64_MAX;
  EXPECT_TRUE(h.refuses(EINSUM_ERROR_OVERFLOW, "workspace"));
  h.symbols[0] = int64_t(1) << 60;
  EXPECT_TRUE(h.refuses(EINSUM_ERROR_OVERFLOW, "size of tensor 'in'"));
}

TEST(Refusals, OverflowInTheLastTripOfALoop) {
  Harness h;
  h.launches() = {set(1), append(Expr::counter(0) * (1 << 30))};
  h.loops() = {{1, 2, 0, n + 1, 1}};
  EXPECT_TRUE(h.refuses(EINSUM_ERROR_OVERFLOW, "argument 1 overflows 32 bits"));
  h.loops()[0].stop = n * INT64_MAX;
  EXPECT_TRUE(h.refuses(EINSUM_ERROR_OVERFLOW, "the bounds of a loop"));
}

TEST(Refusals, OverlapAgreesWithBruteForce) {
  Harness h;
  auto executable = h.build();
  for (int64_t rows = 1; rows <= 3; ++rows) {
    for (int64_t step = -6; step <= 6; ++step) {
      for (int64_t shift = -16; shift <= 16; ++shift) {
        std::set<int64_t> both;
        for (int64_t i = 0; i < 2 * rows; ++i) {
          both.insert({i / 2 * step + i % 2, i / 2 * step + i % 2 + shift});
        }
        h.symbols[0] = rows;
        h.symbols[1] = step;
        h.tensors[0] = h.tensors[1] - 8 * shift;
        EXPECT_EQ(executable->check(h.call).ok(),
                  both.size() == size_t(4 * rows))
            << rows << " rows, step " << step << ", shift " << shift;
      }
    }
  }
}

TEST(Failures, CarryTheDriversReason) {
  Harness h;
  h.function.variants[0].ptx += "nonsense";
  EXPECT_TRUE(h.refuses(EINSUM_ERROR_CUDA, "CUDA_ERROR_INVALID_PTX"));
}

TEST(Contexts, EachGetsItsOwnCode) {
  Harness h;
  auto executable = h.build();
  for (int64_t round = 1; round <= 4; ++round) {
    void *context = nullptr, *current = nullptr;
    int ordinal = chip(round % 2 ? "sm_80" : "sm_90a").ordinal();
    ASSERT_EQ(cuCtxCreate_v2(&context, 0, ordinal), 0);
    ASSERT_EQ(cuMemAlloc_v2(&h.tensors[1], 256), 0);
    h.symbols[0] = round;
    ASSERT_OK(executable->launch(driver(), h.call));
    int64_t value = 0;
    ASSERT_EQ(cuMemcpyDtoH_v2(&value, h.tensors[1], sizeof value), 0);
    EXPECT_EQ(value, round);
    ASSERT_EQ(cuCtxGetCurrent(&current), 0);
    EXPECT_EQ(current, context);
    ASSERT_EQ(cuCtxDestroy_v2(context), 0);
  }
}

TEST(Contexts, TheStreamDecides) {
  Harness h("sm_80");
  void *stream = nullptr, *current = nullptr;
  ASSERT_EQ(cuCtxSetCurrent(h.device.context()), 0);
  ASSERT_EQ(cuStreamCreate(&stream, 0), 0);
  void *other = chip("sm_90a").context();
  ASSERT_EQ(cuCtxSetCurrent(other), 0);
  ASSERT_OK(h.build()->launch({driver(), stream}, h.call));
  ASSERT_OK(h.device.orderAfter(nullptr, stream));
  EXPECT_EQ(h.read(), 4);
  ASSERT_EQ(cuCtxGetCurrent(&current), 0);
  EXPECT_EQ(current, other);
}

TEST(Contexts, ADeviceTakesStreamsOfAllItsContextsAndNoOthers) {
  Harness h("sm_80");
  void *context = nullptr, *stream = nullptr;
  DeviceAddress foreign = 0;
  ASSERT_EQ(cuCtxCreate_v2(&context, 0, h.device.ordinal()), 0);
  ASSERT_EQ(cuStreamCreate(&stream, 0), 0);
  ASSERT_EQ(cuMemAlloc_v2(&foreign, 256), 0);
  ASSERT_OK(h.build()->launch({h.device, stream}, h.call));
  ASSERT_OK(h.device.orderAfter(nullptr, stream));
  EXPECT_EQ(h.read(), 4);
  EXPECT_EQ(h.build()->launch({chip("sm_90a"), stream}, h.call).code(),
            invalid);
  ASSERT_OK(h.device.checkReachable(h.tensors[0]));
  EXPECT_FALSE(h.device.checkReachable(foreign).ok());
  ASSERT_EQ(cuCtxDestroy_v2(context), 0);
}

TEST(Contexts, QuestionsLeaveACaptureWhole) {
  Harness h;
  void *stream = nullptr, *graph = nullptr;
  Event earlier = take(h.device.mark(nullptr));
  ASSERT_EQ(cuCtxSetCurrent(h.device.context()), 0);
  ASSERT_EQ(cuStreamCreate(&stream, /*blocking*/ 0), 0);
  ASSERT_EQ(cuStreamBeginCapture_v2(stream, /*global mode*/ 0), 0);
  EXPECT_TRUE(take(h.device.isCapturing(stream)));
  EXPECT_TRUE(take(h.device.isCapturing(nullptr)));
  EXPECT_TRUE(take(h.device.isComplete(earlier)));
  ASSERT_OK(h.device.wait(earlier));
  ASSERT_EQ(cuStreamEndCapture(stream, &graph), 0);
  EXPECT_FALSE(take(h.device.isCapturing(stream)));
  EXPECT_FALSE(take(h.device.isCapturing(nullptr)));
}

TEST(Contexts, AFirstCallCanBeCaptured) {
  Harness h;
  h.launches() = {set(n), append(7)};
  auto executable = h.build();
  void *stream = nullptr, *graph = nullptr, *instance = nullptr;
  ASSERT_EQ(cuCtxSetCurrent(h.device.context()), 0);
  ASSERT_EQ(cuStreamCreate(&stream, /*non-blocking*/ 1), 0);
  ASSERT_EQ(cuStreamBeginCapture_v2(stream, /*global mode*/ 0), 0);
  ASSERT_OK(executable->launch({driver(), stream}, h.call));
  ASSERT_EQ(cuStreamEndCapture(stream, &graph), 0);
  EXPECT_EQ(h.read(), untouched);
  ASSERT_EQ(cuGraphInstantiateWithFlags(&instance, graph, 0), 0);
  ASSERT_EQ(cuGraphLaunch(instance, stream), 0);
  ASSERT_OK(h.device.synchronize(stream));
  EXPECT_EQ(h.read(), 47);
}

TEST(Contexts, ACapturedStreamIsNotAskedForItsContext) {
  Harness h("sm_80");
  auto executable = h.build();
  void *context = nullptr, *stream = nullptr, *graph = nullptr;
  ASSERT_EQ(cuCtxCreate_v2(&context, 0, h.device.ordinal()), 0);
  // The stream's context, and the thread's during the call.
  const std::pair<void *, void *> cases[] = {
      {context, context},
      {h.device.context(), nullptr},
      {h.device.context(), chip("sm_90a").context()}};
  for (auto [own, current] : cases) {
    ASSERT_EQ(cuCtxSetCurrent(own), 0);
    ASSERT_EQ(cuStreamCreate(&stream, /*non-blocking*/ 1), 0);
    ASSERT_EQ(cuStreamBeginCapture_v2(stream, /*global mode*/ 0), 0);
    ASSERT_EQ(cuCtxSetCurrent(current), 0);
    ASSERT_OK(executable->launch({h.device, stream}, h.call));
    ASSERT_EQ(cuStreamEndCapture(stream, &graph), 0);
  }
  ASSERT_EQ(cuStreamBeginCapture_v2(stream, /*global mode*/ 0), 0);
  EXPECT_NE(cuStreamGetCtx(stream, &graph), 0);
  EXPECT_NE(cuStreamEndCapture(stream, &graph), 0);
  ASSERT_EQ(cuCtxDestroy_v2(context), 0);
}

TEST(Threads, ShareAnExecutableFromItsFirstCall) {
  auto executable = Harness().build();
  std::vector<std::jthread> threads;
  for (int index = 0; index < 8; ++index) {
    threads.emplace_back([&, index] {
      // A new thread has no context, so a null stream means device 0.
      Harness h(index % 2 ? "sm_80" : "sm_90a");
      Queue queue = h.device.ordinal() == 0 ? Queue(driver()) : Queue(h.device);
      for (int round = 1; round <= 20; ++round) {
        h.symbols[0] = index + round;
        ASSERT_OK(executable->launch(queue, h.call));
        ASSERT_EQ(h.read(), index + round);
      }
    });
  }
}

} // namespace
