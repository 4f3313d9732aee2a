// CUDA's mathematical functions. Their code uses most scalar instructions, and
// its result is accurate only if every one of them is right.

#include <cuda/atomic>

template <typename T>
__device__ void evaluate(const T *from, T *to) {
  T x = from[threadIdx.x], y = from[blockDim.x - 1 - threadIdx.x];
  T results[] = {exp(x),     expm1(x),      log(fabs(x)),    log1p(fabs(x)),
                 sin(x),     cos(x * 1e9F), tanh(x),         atan2(x, y),
                 erf(x),     cbrt(x),       pow(fabs(x), y), hypot(x, y),
                 fmod(x, y), x / y,         rsqrt(fabs(x)),  rint(x)};
  for (T result : results) {
    to[threadIdx.x] = result;
    to += blockDim.x;
  }
}

extern "C" __global__ void f32(const float *from, float *to) {
  evaluate(from, to);
}

extern "C" __global__ void f64(const double *from, double *to) {
  evaluate(from, to);
}

/// Counts the remainders of 64-bit values, in shared and then global memory.
extern "C" __global__ void histogram(const long long *from, int *counts) {
  __shared__ int local[7];
  if (threadIdx.x < 7)
    local[threadIdx.x] = 0;
  __syncthreads();
  long long value = from[blockIdx.x * blockDim.x + threadIdx.x];
  atomicAdd(&local[(value % 7 + 7) % 7], 1);
  __syncthreads();
  if (threadIdx.x < 7)
    atomicAdd(&counts[threadIdx.x], local[threadIdx.x]);
}

/// Each block squares a row, and the last to finish adds up the columns.
extern "C" __global__ void last_block(const int *rows, int *squares, int *total,
                                      unsigned *count) {
  unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  squares[index] = rows[index] * rows[index];
  __syncthreads();
  cuda::atomic_ref<unsigned, cuda::thread_scope_device> arrivals(*count);
  if (!__syncthreads_or(threadIdx.x == 0 &&
                        arrivals.fetch_add(1, cuda::memory_order_acq_rel) ==
                            gridDim.x - 1))
    return;
  total[threadIdx.x] = 0;
  for (unsigned row = 0; row < gridDim.x; ++row)
    total[threadIdx.x] += squares[row * blockDim.x + threadIdx.x];
  if (threadIdx.x == 0)
    *count = 0;
}
