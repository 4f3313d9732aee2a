//===- Driver.cpp - Initialisation, errors, devices and contexts ----------===//

#include "Driver.h"

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <pthread.h>
#include <sched.h>

namespace einsum::sim {

Driver &driver() {
  // Never destroyed, because applications free memory from their own
  // destructors.
  static auto *const state = [] {
    // A fork waits for the call in progress. The child's thread has another
    // identity, and so cannot unlock the mutex.
    pthread_atfork([] { driver().mutex.lock(); },
                   [] { driver().mutex.unlock(); },
                   [] { std::construct_at(&driver().mutex); });
    return new Driver;
  }();
  return *state;
}

ThreadState &threadState() {
  // A pointer outlives the thread's destructors, after which calls may still
  // come. The key's destructor runs later than those, and not at all on exit.
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    pthread_key_create(
        &made, [](void *state) { delete static_cast<ThreadState *>(state); });
    return made;
  }();
  auto *state = static_cast<ThreadState *>(pthread_getspecific(key));
  if (!state) {
    state = new ThreadState;
    pthread_setspecific(key, state);
  }
  return *state;
}

int call(CallBody body, CallKind kind, const char *name) {
  Driver &state = driver();
  std::scoped_lock lock(state.mutex);
  Fault fault;
  try {
    if (kind == CallKind::Initializing)
      state.initialize();
    if (!state.initialized)
      fail(NotInitialized, "cuInit has not been called");
    body(state);
    return Success;
  } catch (Fault &thrown) {
    fault = std::move(thrown);
  } catch (const std::bad_alloc &) {
    fault = {OutOfMemory, "the host is out of memory"};
  }
  std::string &text = threadState().lastError = name + (": " + fault.text);
  if (kind != CallKind::Probing)
    printDiagnostic("error", text);
  return fault.status;
}

static std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
}

static std::string_view environment(const char *name) {
  const char *value = std::getenv(name);
  return trim(value ? value : "");
}

static uint64_t numberFromEnvironment(const char *name, uint64_t fallback,
                                      uint64_t least, uint64_t most) {
  std::string_view text = environment(name);
  if (text.empty())
    return fallback;
  uint64_t value = 0;
  auto [end, problem] = std::from_chars(text.begin(), text.end(), value);
  if (problem != std::errc() || end != text.end() || value < least ||
      value > most)
    fail(InvalidValue, "%s is '%s', but must be a number from %lu to %lu", name,
         std::string(text).c_str(), least, most);
  return value;
}

const Chip &findChip(std::string_view target) {
  std::string name(trim(target));
  std::ranges::transform(name, name.begin(),
                         [](unsigned char c) { return std::tolower(c); });
  std::string known;
  for (const Chip &chip : chips) {
    std::string plain = format("sm_%u", chip.version);
    if (name == plain || (chip.version >= 90 && name == plain + "a"))
      return chip;
    known += (known.empty() ? "" : ", ") + std::string(chip.name);
  }
  fail(InvalidDevice, "unknown simulator target '%s'; the targets are %s",
       name.c_str(), known.c_str());
}

void Driver::initialize() {
  if (initialized)
    return;
#ifdef EINSUM_SIM_NEEDS_AVX2
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
    fail(NoDevice, "this build of the simulator needs a CPU with AVX2; "
                   "configure with -DEINSUM_SIM_AVX2=OFF");
#endif
  cpu_set_t cores;
  unsigned available =
      sched_getaffinity(0, sizeof(cores), &cores) ? 1 : CPU_COUNT(&cores);
  strictByDefault = numberFromEnvironment("EINSUM_SIM_STRICT", 0, 0, 1);
  threads = numberFromEnvironment("EINSUM_SIM_THREADS", available, 1, 4096);
  stepLimit = numberFromEnvironment("EINSUM_SIM_MAX_STEPS", uint64_t{1} << 32,
                                    1, ~uint64_t{0});
  std::string_view targets = environment("EINSUM_SIM_TARGET");
  if (targets.empty())
    targets = "sm_90a";
  devices.clear();
  for (size_t start = 0; start < targets.size();) {
    size_t end = std::min(targets.find(',', start), targets.size());
    addDevice(targets.substr(start, end - start), strictByDefault);
    start = end + 1;
  }
  initialized = true;
}

Device &Driver::addDevice(std::string_view target, bool strict) {
  const Chip &chip = findChip(target);
  Device &added = devices.emplace_back();
  added.chip = &chip;
  added.ordinal = int(devices.size() - 1);
  added.strict = strict;
  added.defaultPool = pools.add({added.ordinal});
  return added;
}

Device &Driver::device(int ordinal) {
  if (size_t(ordinal) >= devices.size())
    fail(InvalidDevice, "there is no device %d", ordinal);
  return devices[ordinal];
}

Context &Driver::currentContext() {
  const std::vector<Context *> &stack = threadState().contexts;
  if (stack.empty())
    fail(InvalidContext, "this thread has no current context");
  return contexts.get(stack.back());
}

static void releaseResources(Driver &state, Context &context) {
  std::erase_if(state.capturing, [&](const Stream *stream) {
    return stream->context == &context;
  });
  state.functions.eraseOwnedBy(&context);
  state.modules.eraseOwnedBy(&context);
  state.streams.eraseOwnedBy(&context);
  state.events.eraseOwnedBy(&context);
  context.device.memory.eraseOwnedBy(&context);
  // A primary context keeps its handle, but is a new context from here on.
  context.id = ++state.contextCount;
}

static int deviceAttribute(const Device &device, int attribute) {
  const Chip &chip = *device.chip;
  const std::pair<int, unsigned> values[] = {
      {1, maxBlockThreads},
      {2, maxBlockSize[0]},
      {3, maxBlockSize[1]},
      {4, maxBlockSize[2]},
      {5, maxGridSize[0]},
      {6, maxGridSize[1]},
      {7, maxGridSize[2]},
      {8, sharedWithoutOptIn},
      {9, 64 * kibibyte}, // Constant memory.
      {10, warpSize},
      {12, registersPerMultiprocessor}, // For one block.
      {16, chip.multiprocessors},
      {18, 0},              // Integrated.
      {20, 0},              // Compute mode.
      {33, device.ordinal}, // PCI bus.
      {38, chip.l2Bytes},
      {39, chip.threadsPerMultiprocessor},
      {41, 1}, // Unified addressing.
      {75, chip.version / 10},
      {76, chip.version % 10},
      {81, chip.sharedPerMultiprocessor},
      {82, registersPerMultiprocessor},
      {83, 0}, // Managed memory.
      {95, 0}, // Cooperative launches.
      {97, chip.sharedPerBlock},
      {106, chip.blocksPerMultiprocessor},
      {111, chip.reservedShared()},
      {115, 1},                  // Stream-ordered allocation.
      {120, chip.version >= 90}, // Clusters.
      {127, chip.version >= 90}, // Tensor maps.
  };
  for (auto [known, value] : values)
    if (known == attribute)
      return int(value);
  fail(InvalidValue, "the simulator has no value for device attribute %d",
       attribute);
}

namespace {
struct ErrorText {
  Status status;
  const char *name, *meaning;
};
} // namespace

static int describeError(int status, const char **text,
                         const char *ErrorText::*field) {
  static constexpr ErrorText errors[] = {
      {Success, "CUDA_SUCCESS", "no error"},
      {InvalidValue, "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
      {OutOfMemory, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
      {NotInitialized, "CUDA_ERROR_NOT_INITIALIZED",
       "the driver is not initialised"},
      {NoDevice, "CUDA_ERROR_NO_DEVICE", "no device is available"},
      {InvalidDevice, "CUDA_ERROR_INVALID_DEVICE", "invalid device"},
      {InvalidImage, "CUDA_ERROR_INVALID_IMAGE", "invalid kernel image"},
      {InvalidContext, "CUDA_ERROR_INVALID_CONTEXT", "invalid context"},
      {NoBinaryForGpu, "CUDA_ERROR_NO_BINARY_FOR_GPU",
       "the image does not run on this device"},
      {InvalidPtx, "CUDA_ERROR_INVALID_PTX", "invalid PTX"},
      {UnsupportedPtxVersion, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION",
       "unsupported PTX version"},
      {FileNotFound, "CUDA_ERROR_FILE_NOT_FOUND", "file not found"},
      {InvalidHandle, "CUDA_ERROR_INVALID_HANDLE", "invalid handle"},
      {IllegalState, "CUDA_ERROR_ILLEGAL_STATE",
       "not allowed in the present state"},
      {NotFound, "CUDA_ERROR_NOT_FOUND", "symbol not found"},
      {IllegalAddress, "CUDA_ERROR_ILLEGAL_ADDRESS",
       "a kernel used an illegal address"},
      {LaunchOutOfResources, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES",
       "the launch needs too many resources"},
      {LaunchTimeout, "CUDA_ERROR_LAUNCH_TIMEOUT", "a kernel would never end"},
      {IllegalInstruction, "CUDA_ERROR_ILLEGAL_INSTRUCTION",
       "a kernel used an instruction illegally"},
      {MisalignedAddress, "CUDA_ERROR_MISALIGNED_ADDRESS",
       "a kernel used a misaligned address"},
      {LaunchFailed, "CUDA_ERROR_LAUNCH_FAILED", "a kernel faulted"},
      {NotSupported, "CUDA_ERROR_NOT_SUPPORTED",
       "not supported by the simulator"},
      {CaptureUnsupported, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED",
       "not allowed during stream capture"},
      {CaptureInvalidated, "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED",
       "an earlier error broke the capture"},
      {CaptureIsolation, "CUDA_ERROR_STREAM_CAPTURE_ISOLATION",
       "a dependency would cross the edge of a capture"},
      {CaptureImplicit, "CUDA_ERROR_STREAM_CAPTURE_IMPLICIT",
       "the legacy stream would wait for a capture"},
      {InvalidClusterSize, "CUDA_ERROR_INVALID_CLUSTER_SIZE",
       "invalid cluster size"},
      {Unknown, "CUDA_ERROR_UNKNOWN", "unknown error"}};
  if (!text)
    return InvalidValue;
  const auto *found =
      std::ranges::find(errors, Status(status), &ErrorText::status);
  *text = found == std::end(errors) ? nullptr : found->*field;
  return *text ? Success : InvalidValue;
}

DRIVER_API cuGetErrorName(int status, const char **text) {
  return describeError(status, text, &ErrorText::name);
}

DRIVER_API cuGetErrorString(int status, const char **text) {
  return describeError(status, text, &ErrorText::meaning);
}

DRIVER_API cuInit(unsigned flags) {
  return call(
      [&](Driver &) {
        if (flags)
          fail(InvalidValue, "the flags must be 0");
      },
      CallKind::Initializing);
}

DRIVER_API cuDriverGetVersion(int *version) {
  if (!version)
    return InvalidValue;
  *version = 13000;
  return Success;
}

DRIVER_API cuDeviceGetCount(int *count) {
  return call(
      [&](Driver &state) { required(count) = int(state.devices.size()); });
}

DRIVER_API cuDeviceGet(int *device, int ordinal) {
  return call(
      [&](Driver &state) { required(device) = state.device(ordinal).ordinal; });
}

DRIVER_API cuDeviceGetName(char *name, int size, int device) {
  return call([&](Driver &state) {
    std::snprintf(&required(name), std::max(size, 0), "einsumc simulator (%s)",
                  state.device(device).chip->name);
  });
}

DRIVER_API cuDeviceTotalMem_v2(size_t *bytes, int device) {
  return call([&](Driver &state) {
    required(bytes) = state.device(device).chip->memoryBytes;
  });
}

DRIVER_API cuDeviceGetAttribute(int *value, int attribute, int device) {
  return call([&](Driver &state) {
    required(value) = deviceAttribute(state.device(device), attribute);
  });
}

DRIVER_API cuDevicePrimaryCtxRetain(Context **context, int ordinal) {
  return call([&](Driver &state) {
    Device &device = state.device(ordinal);
    if (!device.primary)
      device.primary = state.contexts.add({device, ++state.contextCount});
    required(context) = device.primary;
    ++device.primaryUses;
  });
}

DRIVER_API cuDevicePrimaryCtxRelease_v2(int ordinal) {
  return call([&](Driver &state) {
    Device &device = state.device(ordinal);
    if (!device.primaryUses)
      fail(InvalidContext, "the primary context is not retained");
    if (!--device.primaryUses)
      releaseResources(state, *device.primary);
  });
}

DRIVER_API cuDevicePrimaryCtxRelease(int ordinal) {
  return cuDevicePrimaryCtxRelease_v2(ordinal);
}

DRIVER_API cuDevicePrimaryCtxReset_v2(int ordinal) {
  return call([&](Driver &state) {
    if (Context *primary = state.device(ordinal).primary)
      releaseResources(state, *primary);
  });
}

DRIVER_API cuDevicePrimaryCtxGetState(int ordinal, unsigned *flags,
                                      int *active) {
  return call([&](Driver &state) {
    required(active) = state.device(ordinal).primaryUses > 0;
    required(flags) = 0;
  });
}

DRIVER_API cuCtxCreate_v2(Context **context, unsigned, int device) {
  return call([&](Driver &state) {
    Context *&made = required(context);
    made = state.contexts.add({state.device(device), ++state.contextCount});
    threadState().contexts.push_back(made);
  });
}

DRIVER_API cuCtxCreate_v4(Context **context, void *, unsigned flags,
                          int device) {
  return cuCtxCreate_v2(context, flags, device);
}

DRIVER_API cuCtxDestroy_v2(Context *context) {
  return call([&](Driver &state) {
    if (state.contexts.get(context).device.primary == context)
      fail(InvalidContext, "a primary context is released, not destroyed");
    releaseResources(state, *context);
    std::vector<Context *> &stack = threadState().contexts;
    if (!stack.empty() && stack.back() == context)
      stack.pop_back();
    state.contexts.erase(context);
  });
}

DRIVER_API cuCtxGetCurrent(Context **context) {
  return call([&](Driver &) {
    const std::vector<Context *> &stack = threadState().contexts;
    required(context) = stack.empty() ? nullptr : stack.back();
  });
}

DRIVER_API cuCtxSetCurrent(Context *context) {
  return call([&](Driver &state) {
    if (context)
      state.contexts.get(context);
    std::vector<Context *> &stack = threadState().contexts;
    if (!stack.empty())
      stack.pop_back();
    if (context)
      stack.push_back(context);
  });
}

DRIVER_API cuCtxPushCurrent_v2(Context *context) {
  return call([&](Driver &state) {
    threadState().contexts.push_back(&state.contexts.get(context));
  });
}

DRIVER_API cuCtxPopCurrent_v2(Context **context) {
  return call([&](Driver &) {
    std::vector<Context *> &stack = threadState().contexts;
    if (stack.empty())
      fail(InvalidContext, "this thread has no current context");
    if (context)
      *context = stack.back();
    stack.pop_back();
  });
}

DRIVER_API cuCtxGetDevice(int *device) {
  return call([&](Driver &state) {
    required(device) = state.currentContext().device.ordinal;
  });
}

DRIVER_API cuCtxGetId(Context *context, unsigned long long *id) {
  return call([&](Driver &state) {
    required(id) =
        (context ? state.contexts.get(context) : state.currentContext()).id;
  });
}

DRIVER_API cuCtxSynchronize() {
  return call([&](Driver &state) {
    // No mode of capture allows this.
    const Context *context = &state.currentContext();
    std::vector<Stream *> own = state.capturing;
    std::erase_if(own, [&](Stream *s) { return s->context != context; });
    breakCaptures(own, CaptureUnsupported,
                  "a stream of this context is being captured");
    state.noteWait(context->order.all);
  });
}

} // namespace einsum::sim
