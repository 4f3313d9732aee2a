// The part of the CUDA driver API that the runtime calls, declared here so that
// building needs no CUDA Toolkit. A test compares it with cuda.h.

#ifndef EINSUM_LIB_RUNTIME_DRIVERAPI_H
#define EINSUM_LIB_RUNTIME_DRIVERAPI_H

#include "einsum/Runtime/Driver.h"

namespace einsum::runtime {
namespace cuda {

using Context = void *;
using Module = void *;
using Kernel = void *;
using Pool = void *;

/// The first version with cuCtxGetId, clusters and tensor maps.
constexpr int oldestVersion = 12000;

// CUresult
constexpr int outOfMemory = 2;
constexpr int stubLibrary = 34;
constexpr int noBinaryForGpu = 209;
constexpr int unsupportedPtxVersion = 222;
constexpr int notReady = 600;
constexpr int notSupported = 801;
constexpr int captureImplicit = 906;
// CUdevice_attribute
constexpr int multiprocessorCount = 16;
constexpr int l2CacheSize = 38;
constexpr int computeCapabilityMajor = 75;
constexpr int computeCapabilityMinor = 76;
constexpr int maxSharedMemoryPerBlockOptIn = 97;
constexpr int memoryPoolsSupported = 115;
// CUjit_option
constexpr int jitErrorLogBuffer = 5;
constexpr int jitErrorLogBufferSize = 6;
// CUpointer_attribute
constexpr int pointerDevicePointer = 3;
constexpr int pointerDeviceOrdinal = 9;
// One value of each of several other enumerations.
constexpr int maxDynamicSharedSize = 8;
constexpr int captureStatusNone = 0;
constexpr int captureModeRelaxed = 2;
constexpr int launchClusterDimension = 4;
constexpr int launchProgrammaticSerialization = 6;
/// The first driver that can capture such a launch in a graph.
constexpr int programmaticCaptureVersion = 12030;
constexpr unsigned eventDisableTiming = 2;
constexpr int allocationPinned = 1;
constexpr int locationDevice = 1;
constexpr int poolReleaseThreshold = 4;

struct PoolProperties {
  int allocationType;
  int handleTypes;
  int locationType;
  int ordinal;
  uint64_t reserved[9];
};

struct alignas(128) TensorMap {
  uint64_t opaque[16];
};

struct LaunchAttribute {
  int id;
  alignas(8) uint32_t value[16];
};

struct LaunchConfig {
  unsigned grid[3];
  unsigned block[3];
  unsigned sharedBytes;
  Stream stream;
  LaunchAttribute *attributes;
  unsigned attributeCount;
};

} // namespace cuda

// Each name is the exported symbol whose signature is given, and which every
// driver from CUDA 12.0 on has. None is a _ptsz form, so a null stream is the
// legacy default stream.
#define EINSUM_DRIVER_FUNCTIONS(X)                                             \
  X(cuInit, unsigned)                                                          \
  X(cuDriverGetVersion, int *)                                                 \
  X(cuGetErrorName, int, const char **)                                        \
  X(cuGetErrorString, int, const char **)                                      \
  X(cuDeviceGetCount, int *)                                                   \
  X(cuDeviceGet, int *, int)                                                   \
  X(cuDeviceGetName, char *, int, int)                                         \
  X(cuDeviceTotalMem_v2, size_t *, int)                                        \
  X(cuDeviceGetAttribute, int *, int, int)                                     \
  X(cuDevicePrimaryCtxRetain, cuda::Context *, int)                            \
  X(cuCtxGetCurrent, cuda::Context *)                                          \
  X(cuCtxPushCurrent_v2, cuda::Context)                                        \
  X(cuCtxPopCurrent_v2, cuda::Context *)                                       \
  X(cuCtxGetDevice, int *)                                                     \
  X(cuCtxGetId, cuda::Context, unsigned long long *)                           \
  X(cuCtxSynchronize, void)                                                    \
  X(cuStreamGetCtx, Stream, cuda::Context *)                                   \
  X(cuStreamIsCapturing, Stream, int *)                                        \
  X(cuStreamSynchronize, Stream)                                               \
  X(cuStreamWaitEvent, Stream, Event, unsigned)                                \
  X(cuThreadExchangeStreamCaptureMode, int *)                                  \
  X(cuStreamCreate, Stream *, unsigned)                                        \
  X(cuStreamDestroy_v2, Stream)                                                \
  X(cuStreamBeginCapture_v2, Stream, int)                                      \
  X(cuStreamEndCapture, Stream, void **)                                       \
  X(cuGraphInstantiateWithFlags, void **, void *, unsigned long long)          \
  X(cuGraphLaunch, void *, Stream)                                             \
  X(cuGraphDestroy, void *)                                                    \
  X(cuGraphExecDestroy, void *)                                                \
  X(cuModuleLoadDataEx, cuda::Module *, const void *, unsigned, int *,         \
    void **)                                                                   \
  X(cuModuleUnload, cuda::Module)                                              \
  X(cuModuleGetFunction, cuda::Kernel *, cuda::Module, const char *)           \
  X(cuFuncSetAttribute, cuda::Kernel, int, int)                                \
  X(cuLaunchKernel, cuda::Kernel, unsigned, unsigned, unsigned, unsigned,      \
    unsigned, unsigned, unsigned, Stream, void **, void **)                    \
  X(cuLaunchKernelEx, const cuda::LaunchConfig *, cuda::Kernel, void **,       \
    void **)                                                                   \
  X(cuTensorMapEncodeTiled, cuda::TensorMap *, unsigned, uint32_t, void *,     \
    const uint64_t *, const uint64_t *, const uint32_t *, const uint32_t *,    \
    unsigned, unsigned, unsigned, unsigned)                                    \
  X(cuMemAlloc_v2, DeviceAddress *, size_t)                                    \
  X(cuMemFree_v2, DeviceAddress)                                               \
  X(cuMemPoolCreate, cuda::Pool *, const cuda::PoolProperties *)               \
  X(cuMemPoolSetAttribute, cuda::Pool, int, void *)                            \
  X(cuMemPoolTrimTo, cuda::Pool, size_t)                                       \
  X(cuMemAllocFromPoolAsync, DeviceAddress *, size_t, cuda::Pool, Stream)      \
  X(cuMemFreeAsync, DeviceAddress, Stream)                                     \
  X(cuMemcpyHtoDAsync_v2, DeviceAddress, const void *, size_t, Stream)         \
  X(cuMemcpyDtoHAsync_v2, void *, DeviceAddress, size_t, Stream)               \
  X(cuMemcpyDtoDAsync_v2, DeviceAddress, DeviceAddress, size_t, Stream)        \
  X(cuMemsetD8Async, DeviceAddress, unsigned char, size_t, Stream)             \
  X(cuPointerGetAttribute, void *, int, DeviceAddress)                         \
  X(cuEventCreate, Event *, unsigned)                                          \
  X(cuEventRecord, Event, Stream)                                              \
  X(cuEventQuery, Event)                                                       \
  X(cuEventSynchronize, Event)                                                 \
  X(cuEventElapsedTime, float *, Event, Event)                                 \
  X(cuEventDestroy_v2, Event)

struct DriverApi {
#define EINSUM_DECLARE(name, ...) int (*name)(__VA_ARGS__) = nullptr;
  EINSUM_DRIVER_FUNCTIONS(EINSUM_DECLARE)
#undef EINSUM_DECLARE
};

/// Calls a driver function and gives a Status.
#define EINSUM_CUDA(driver, name, ...)                                         \
  (driver).check((driver).api().name(__VA_ARGS__), #name)

/// Makes a context current until the end of the scope.
class ContextScope {
public:
  explicit ContextScope(const Driver &driver) : driver(driver) {}
  ContextScope(const ContextScope &) = delete;
  ContextScope &operator=(const ContextScope &) = delete;
  ~ContextScope() {
    // Popping fails only if nothing was pushed.
    cuda::Context popped = nullptr;
    if (pushed)
      driver.api().cuCtxPopCurrent_v2(&popped);
  }

  Status enter(cuda::Context context) {
    cuda::Context current = nullptr;
    EINSUM_TRY(EINSUM_CUDA(driver, cuCtxGetCurrent, &current));
    if (current == context)
      return {};
    EINSUM_TRY(EINSUM_CUDA(driver, cuCtxPushCurrent_v2, context));
    pushed = true;
    return {};
  }

private:
  const Driver &driver;
  bool pushed = false;
};

/// Runs calls that a capture in progress forbids to this thread unless told
/// that its graph does not need them to be replayed.
template <typename Action>
Status outsideCapture(const Driver &driver, Action action) {
  int mode = cuda::captureModeRelaxed;
  EINSUM_TRY(EINSUM_CUDA(driver, cuThreadExchangeStreamCaptureMode, &mode));
  Status done = action();
  Status restored =
      EINSUM_CUDA(driver, cuThreadExchangeStreamCaptureMode, &mode);
  return done.ok() ? restored : done;
}

/// The context in which to use a stream, which is the one that it was made in.
/// A default stream takes the primary context of `device`, and a stream that is
/// being captured does so unless the thread's context is on that device. With
/// no device, both take the thread's context, or null.
Result<cuda::Context> findStreamContext(const Driver &driver,
                                        const Device *device, Stream stream);

/// `device` is a CUdevice.
Result<DeviceProperties> describeDevice(const Driver &driver, int device);

} // namespace einsum::runtime

#endif // EINSUM_LIB_RUNTIME_DRIVERAPI_H
