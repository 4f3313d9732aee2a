// Compiles only if the runtime's declarations agree with NVIDIA's.

// Declares each exported symbol under its own name, old versions included.
#define __CUDA_API_VERSION_INTERNAL
#include <cuComplex.h>
#include <cuda.h>

#include "DriverApi.h"

#include <cstddef>
#include <type_traits>

using namespace einsum::runtime;

/// Whether the two types are passed alike, and point to things of one size.
template <typename A, typename B>
constexpr bool alike() {
  if constexpr (std::is_pointer_v<A> && std::is_pointer_v<B>) {
    using ToA = std::remove_pointer_t<A>;
    if constexpr (std::is_void_v<ToA>)
      return true;
    else
      return alike<ToA, std::remove_pointer_t<B>>();
  }
  return sizeof(A) == sizeof(B) &&
         std::is_pointer_v<A> == std::is_pointer_v<B> &&
         std::is_floating_point_v<A> == std::is_floating_point_v<B>;
}

template <typename... Ours, typename... Theirs>
constexpr bool agree(int (*)(Ours...), CUresult (*)(Theirs...)) {
  return (alike<Ours, Theirs>() && ...);
}

#define CHECK(name, ...) static_assert(agree(DriverApi().name, &::name));
EINSUM_DRIVER_FUNCTIONS(CHECK)

static_assert(cuda::outOfMemory == CUDA_ERROR_OUT_OF_MEMORY);
static_assert(cuda::stubLibrary == CUDA_ERROR_STUB_LIBRARY);
static_assert(cuda::notReady == CUDA_ERROR_NOT_READY);
static_assert(cuda::notSupported == CUDA_ERROR_NOT_SUPPORTED);
static_assert(cuda::captureImplicit == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
static_assert(cuda::noBinaryForGpu == CUDA_ERROR_NO_BINARY_FOR_GPU);
static_assert(cuda::unsupportedPtxVersion ==
              CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
static_assert(cuda::multiprocessorCount ==
              CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
static_assert(cuda::l2CacheSize == CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
static_assert(cuda::computeCapabilityMajor ==
              CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
static_assert(cuda::computeCapabilityMinor ==
              CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
static_assert(cuda::maxSharedMemoryPerBlockOptIn ==
              CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
static_assert(cuda::memoryPoolsSupported ==
              CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED);
static_assert(cuda::jitErrorLogBuffer == CU_JIT_ERROR_LOG_BUFFER);
static_assert(cuda::jitErrorLogBufferSize ==
              CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
static_assert(cuda::maxDynamicSharedSize ==
              CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
static_assert(cuda::pointerDeviceOrdinal ==
              CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
static_assert(cuda::pointerDevicePointer ==
              CU_POINTER_ATTRIBUTE_DEVICE_POINTER);
static_assert(cuda::captureStatusNone == CU_STREAM_CAPTURE_STATUS_NONE);
static_assert(cuda::captureModeRelaxed == CU_STREAM_CAPTURE_MODE_RELAXED);
static_assert(cuda::launchProgrammaticSerialization ==
              CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
static_assert(cuda::launchClusterDimension ==
              CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
static_assert(cuda::eventDisableTiming == CU_EVENT_DISABLE_TIMING);
static_assert(cuda::allocationPinned == CU_MEM_ALLOCATION_TYPE_PINNED);
static_assert(cuda::locationDevice == CU_MEM_LOCATION_TYPE_DEVICE);
static_assert(cuda::poolReleaseThreshold == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
static_assert(offsetof(cuda::PoolProperties, locationType) ==
              offsetof(CUmemPoolProps, location.type));
static_assert(offsetof(cuda::PoolProperties, ordinal) ==
              offsetof(CUmemPoolProps, location.id));

static_assert(sizeof(einsum_c64) == sizeof(cuFloatComplex) &&
              alignof(einsum_c64) == alignof(cuFloatComplex));
static_assert(sizeof(einsum_c128) == sizeof(cuDoubleComplex) &&
              alignof(einsum_c128) == alignof(cuDoubleComplex));

static_assert(alignof(cuda::TensorMap) >= alignof(CUtensorMap));
static_assert(sizeof(cuda::LaunchAttribute) == sizeof(CUlaunchAttribute));
static_assert(offsetof(cuda::LaunchAttribute, value) ==
              offsetof(CUlaunchAttribute, value.clusterDim));

#define SAME_PLACE(ours, theirs)                                               \
  static_assert(offsetof(cuda::LaunchConfig, ours) ==                          \
                offsetof(CUlaunchConfig, theirs))
SAME_PLACE(block, blockDimX);
SAME_PLACE(sharedBytes, sharedMemBytes);
SAME_PLACE(stream, hStream);
SAME_PLACE(attributes, attrs);
SAME_PLACE(attributeCount, numAttrs);
