//===- DriverLaunch.cpp - Functions and launches --------------------------===//

#include "Driver.h"

#include <algorithm>
#include <cstring>
#include <dlfcn.h>
#include <utility>

namespace einsum::sim {

namespace {
enum FunctionAttribute : uint8_t {
  MaxThreads = 0,
  StaticShared = 1,
  ConstantBytes = 2,
  LocalBytes = 3,
  PtxVersion = 5,
  BinaryVersion = 6,
  MaxDynamicShared = 8,
  SharedCarveout = 9,
  NonPortableClusters = 14,
};
} // namespace

DRIVER_API cuFuncSetAttribute(Function *handle, int attribute, int value) {
  return call([&](Driver &state) {
    Function &function = state.functions.get(handle);
    const Chip &chip = *function.context->device.chip;
    if (attribute == MaxDynamicShared) {
      if (value < 0 || function.kernel->staticSharedBytes + unsigned(value) >
                           chip.sharedPerBlock)
        fail(InvalidValue,
             "%d dynamic and %u static bytes of shared memory exceed the %u "
             "that %s allows a block",
             value, function.kernel->staticSharedBytes, chip.sharedPerBlock,
             chip.name);
      function.maxDynamicShared = value;
    } else if (attribute == NonPortableClusters) {
      function.nonPortableClusters = value;
    } else if (attribute != SharedCarveout || value < -1 || value > 100) {
      fail(InvalidValue, "the simulator cannot set function attribute %d to %d",
           attribute, value);
    }
  });
}

static uint64_t maxThreads(const Kernel &kernel) {
  uint64_t bound = kernel.declaredThreads();
  return bound ? std::min<uint64_t>(bound, maxBlockThreads) : maxBlockThreads;
}

DRIVER_API cuFuncGetAttribute(int *value, int attribute, Function *handle) {
  return call([&](Driver &state) {
    const Function &function = state.functions.get(handle);
    const Kernel &kernel = *function.kernel;
    const std::pair<int, uint64_t> values[] = {
        {MaxThreads, maxThreads(kernel)},
        {StaticShared, kernel.staticSharedBytes},
        {ConstantBytes, 0},
        {LocalBytes, kernel.localBytes},
        {PtxVersion, kernel.targetVersion},
        {BinaryVersion, function.context->device.chip->version},
        {MaxDynamicShared, function.maxDynamicShared},
        {NonPortableClusters, function.nonPortableClusters}};
    const auto *found =
        std::ranges::find(values, attribute, &std::pair<int, uint64_t>::first);
    if (found == std::end(values))
      fail(InvalidValue, "the simulator has no value for function attribute %d",
           attribute);
    required(value) = int(found->second);
  });
}

static uint64_t blocksPerMultiprocessor(const Chip &chip, uint64_t threads,
                                        uint64_t sharedBytes) {
  uint64_t shared = alignUp(sharedBytes + chip.reservedShared(),
                            chip.version >= 80 ? 128 : 256);
  return std::min<uint64_t>(
      {chip.blocksPerMultiprocessor,
       chip.threadsPerMultiprocessor / alignUp(threads, warpSize),
       chip.sharedPerMultiprocessor / std::max<uint64_t>(shared, 1)});
}

DRIVER_API cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks,
                                                       Function *handle,
                                                       int threads,
                                                       size_t dynamicShared) {
  return call([&](Driver &state) {
    const Function &function = state.functions.get(handle);
    if (threads <= 0)
      fail(InvalidValue, "a block needs at least one thread");
    required(blocks) = int(blocksPerMultiprocessor(
        *function.context->device.chip, threads,
        function.kernel->staticSharedBytes + dynamicShared));
  });
}

static std::string spell(const Dim3 &size) {
  return format("%u x %u x %u", size[0], size[1], size[2]);
}

static void checkSizes(const Function &function, const LaunchShape &shape) {
  const Kernel &kernel = *function.kernel;
  const char *name = kernel.name.c_str();
  for (unsigned axis = 0; axis < 3; ++axis) {
    if (!shape.grid[axis] || shape.grid[axis] > maxGridSize[axis])
      fail(InvalidValue,
           "%s: a grid of %s is outside the limits of 2^31 - 1 x 65535 x 65535",
           name, spell(shape.grid).c_str());
    if (!shape.block[axis] || shape.block[axis] > maxBlockSize[axis])
      fail(InvalidValue,
           "%s: a block of %s is outside the limits of 1024 x 1024 x 64", name,
           spell(shape.block).c_str());
  }
  if (kernel.requiredBlock[0] && kernel.requiredBlock != shape.block)
    fail(InvalidValue, "%s: a block of %s does not match .reqntid %s", name,
         spell(shape.block).c_str(), spell(kernel.requiredBlock).c_str());
  if (volume(shape.block) > maxThreads(kernel))
    fail(InvalidValue,
         "%s: a block of %s has more than the %lu threads allowed", name,
         spell(shape.block).c_str(), maxThreads(kernel));
  if (shape.dynamicShared > function.maxDynamicShared)
    fail(InvalidValue,
         "%s: %u bytes of dynamic shared memory exceed the function's limit of "
         "%u, which cuFuncSetAttribute raises",
         name, shape.dynamicShared, function.maxDynamicShared);
}

static Dim3 chooseCluster(const Function &function, const Dim3 &grid,
                          std::optional<Dim3> asked) {
  const Kernel &kernel = *function.kernel;
  const char *name = kernel.name.c_str();
  if (kernel.requiredCluster[0] &&
      asked.value_or(kernel.requiredCluster) != kernel.requiredCluster)
    fail(InvalidClusterSize,
         "%s: the cluster does not match .reqnctapercluster %s", name,
         spell(kernel.requiredCluster).c_str());
  if (kernel.requiredCluster[0])
    asked = kernel.requiredCluster;
  if (!asked && kernel.explicitCluster)
    fail(InvalidClusterSize, "%s: .explicitcluster needs a cluster size", name);
  if (!asked)
    return {1, 1, 1};
  uint64_t limit =
      function.nonPortableClusters ? maxClusterBlocks : portableClusterBlocks;
  if (function.context->device.chip->version < 90)
    limit = 1;
  if (kernel.maxClusterRank)
    limit = std::min<uint64_t>(limit, kernel.maxClusterRank);
  for (unsigned axis = 0; axis < 3; ++axis)
    if (!(*asked)[axis] || grid[axis] % (*asked)[axis] ||
        volume(*asked) > limit)
      fail(InvalidClusterSize,
           "%s: a cluster of %s must divide the grid of %s and have at most "
           "%lu blocks",
           name, spell(*asked).c_str(), spell(grid).c_str(), limit);
  return *asked;
}

static std::vector<uint8_t> packParameters(const Kernel &kernel,
                                           void **parameters, void **extra) {
  std::vector<uint8_t> packed(kernel.parameterBytes);
  const char *name = kernel.name.c_str();
  if (parameters && extra)
    fail(InvalidValue, "%s: parameters were given both ways", name);
  if (extra) {
    // Pairs of a key and a value: 1 for the buffer, and 2 for its size.
    const void *values[3] = {};
    for (; *extra; extra += 2)
      if (auto key = reinterpret_cast<uintptr_t>(*extra); key < 3)
        values[key] = extra[1];
    if (!values[1] || !values[2] ||
        *static_cast<const size_t *>(values[2]) < packed.size())
      fail(InvalidValue, "%s: the parameter buffer must have %zu bytes", name,
           packed.size());
    std::copy_n(static_cast<const uint8_t *>(values[1]), packed.size(),
                packed.begin());
    return packed;
  }
  for (size_t index = 0; index < kernel.parameters.size(); ++index) {
    if (!parameters || !parameters[index])
      fail(InvalidValue, "%s: parameter %zu is missing", name, index);
    std::copy_n(static_cast<const uint8_t *>(parameters[index]),
                kernel.parameters[index].size,
                packed.begin() + kernel.parameters[index].offset);
  }
  return packed;
}

static void execute(Driver &state, Device &device, const Kernel &kernel,
                    const LaunchShape &shape,
                    const std::vector<uint8_t> &parameters) {
  ++state.launchCount;
  ThreadState &thread = threadState();
  if (state.stubLaunches) {
    thread.selectedBlocks.reset();
    return;
  }
  // Addresses are so sparse that no other parameter looks like one.
  for (size_t offset = 0; offset + 8 <= parameters.size(); offset += 8) {
    uint64_t word = 0;
    std::memcpy(&word, &parameters[offset], sizeof word);
    state.noteUse(word);
  }
  Launch launch{kernel,     device.memory, shape,
                parameters, device.strict, state.stepLimit};
  einsum_sim_counters &counters = thread.counters = {};
  std::ranges::copy(shape.grid, counters.grid);
  std::ranges::copy(shape.block, counters.block);
  std::ranges::copy(shape.cluster, counters.cluster);
  counters.shared_bytes = launch.sharedBytes();
  counters.blocks_per_multiprocessor = blocksPerMultiprocessor(
      *device.chip, volume(shape.block), launch.sharedBytes());
  if (thread.before)
    thread.before(thread.hookUser, kernel.name.c_str(), &counters);
  runLaunch(launch, std::exchange(thread.selectedBlocks, std::nullopt),
            state.threads, counters);
  if (thread.after)
    thread.after(thread.hookUser, kernel.name.c_str(), &counters);
}

static void launch(Driver &state, Function *handle, LaunchShape shape,
                   std::optional<Dim3> cluster, Stream *streamHandle,
                   void **parameters, void **extra) {
  const Function &function = state.functions.get(handle);
  const Kernel &kernel = *function.kernel;
  Stream *stream = state.findStream(streamHandle);
  if (function.context != &state.currentContext() ||
      (stream && stream->context != function.context))
    fail(
        InvalidHandle,
        "%s was loaded in another context than the current one or the stream's",
        kernel.name.c_str());
  checkSizes(function, shape);
  shape.cluster = chooseCluster(function, shape.grid, cluster);
  state.enqueue(
      streamHandle, [&state, &kernel, &device = function.context->device,
                     module = std::weak_ptr(function.module), shape,
                     packed = packParameters(kernel, parameters, extra)] {
        if (module.expired())
          fail(InvalidHandle,
               "the module of a kernel in the graph has been unloaded");
        execute(state, device, kernel, shape, packed);
      });
}

DRIVER_API cuLaunchKernel(Function *function, unsigned gridX, unsigned gridY,
                          unsigned gridZ, unsigned blockX, unsigned blockY,
                          unsigned blockZ, unsigned sharedBytes, Stream *stream,
                          void **parameters, void **extra) {
  return call([&](Driver &state) {
    LaunchShape shape{.grid = {gridX, gridY, gridZ},
                      .block = {blockX, blockY, blockZ},
                      .dynamicShared = sharedBytes};
    launch(state, function, shape, std::nullopt, stream, parameters, extra);
  });
}

/// CUlaunchAttribute.
struct LaunchAttribute {
  int id;
  alignas(8) uint32_t value[16];
};

/// CUlaunchConfig.
struct LaunchConfig {
  Dim3 grid, block;
  unsigned sharedBytes;
  Stream *stream;
  const LaunchAttribute *attributes;
  unsigned attributeCount;
};

DRIVER_API cuLaunchKernelEx(const LaunchConfig *config, Function *function,
                            void **parameters, void **extra) {
  enum : uint8_t {
    Ignore = 0,
    ClusterSize = 4,
    ClusterPolicy = 5,
    OverlapLaunches = 6,
    Priority = 8
  };
  return call([&](Driver &state) {
    std::optional<Dim3> cluster;
    bool overlaps = false;
    for (unsigned index = 0; index < required(config).attributeCount; ++index) {
      const auto &[id, value] = (&required(config->attributes))[index];
      if (id == ClusterSize)
        cluster = {value[0], value[1], value[2]};
      else if (id == OverlapLaunches)
        overlaps = value[0] != 0;
      else if (id != Ignore && id != ClusterPolicy && id != Priority)
        fail(NotSupported, "the simulator does not know launch attribute %d",
             id);
    }
    LaunchShape shape{.grid = config->grid,
                      .block = config->block,
                      .dynamicShared = config->sharedBytes,
                      .overlaps = overlaps};
    launch(state, function, shape, cluster, config->stream, parameters, extra);
  });
}

/// Gives the newest version of a function that the library has.
DRIVER_API cuGetProcAddress_v2(const char *name, void **function, int, uint64_t,
                               int *result) {
  Dl_info self;
  if (!name || !function ||
      !dladdr(reinterpret_cast<void *>(&maxThreads), &self))
    return InvalidValue;
  void *library = dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD);
  *function = nullptr;
  for (const char *suffix : {"_v4", "_v2", ""})
    if (library && !*function && !std::strncmp(name, "cu", 2))
      *function = dlsym(library, (std::string(name) + suffix).c_str());
  if (library)
    dlclose(library);
  if (result)
    *result = !*function;
  return *function ? Success : NotFound;
}

} // namespace einsum::sim
