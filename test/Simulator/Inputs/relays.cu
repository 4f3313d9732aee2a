// Blocks add to one row in turn, through the two locks that CUTLASS's split-K
// and stream-K kernels use. Each block doubles the row first, so the result
// shows their order.

#include <cutlass/barrier.h>
#include <cutlass/semaphore.h>

__device__ void addOwnRow(const int *rows, int *total) {
  // Each thread takes another's element than in the block before.
  unsigned column = (threadIdx.x + 37 * blockIdx.x) % blockDim.x;
  total[column] = 2 * total[column] + rows[blockIdx.x * blockDim.x + column];
}

extern "C" __global__ void semaphore(const int *rows, int *total, int *lock) {
  cutlass::Semaphore semaphore(lock, threadIdx.x);
  semaphore.fetch();
  semaphore.wait(blockIdx.x);
  addOwnRow(rows, total);
  semaphore.release(blockIdx.x + 1);
}

extern "C" __global__ void barrier(const int *rows, int *total, int *lock) {
  cutlass::Barrier::wait_eq(lock, threadIdx.x, 0, blockIdx.x);
  addOwnRow(rows, total);
  cutlass::Barrier::arrive_inc(lock, threadIdx.x, 0);
}
