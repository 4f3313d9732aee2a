// Copies and synchronisation as CUDA C++ and libcu++ spell them.

#include <cooperative_groups.h>
#include <cuda.h>
#include <cuda/barrier>
#include <cuda/ptx>
#include <cuda_pipeline.h>

#pragma nv_diag_suppress static_var_with_dynamic_init

namespace cg = cooperative_groups;
namespace ptx = cuda::ptx;
using Barrier = cuda::barrier<cuda::thread_scope_block>;

#define KERNEL extern "C" __global__ void
constexpr int threads = 64;

/// Reverses each run of 64 elements, with three runs in flight. The last
/// `Zeros` bytes of an element are not read.
template <typename T, int Zeros>
__device__ void reverse(const T *from, T *to, int runs) {
  __shared__ T stages[3][threads];
  for (int run = -2; run < runs; ++run) {
    if (int next = run + 2; next < runs)
      __pipeline_memcpy_async(&stages[next % 3][threadIdx.x],
                              &from[next * threads + threadIdx.x], sizeof(T),
                              Zeros);
    __pipeline_commit();
    if (run < 0)
      continue;
    __pipeline_wait_prior(2);
    __syncthreads();
    to[run * threads + threadIdx.x] =
        stages[run % 3][threads - 1 - threadIdx.x];
    __syncthreads();
  }
}

#define REVERSE(Bytes, Zeros, T)                                               \
  KERNEL reverse_##Bytes##_##Zeros(const T *from, T *to, int runs) {           \
    reverse<T, Zeros>(from, to, runs);                                         \
  }
REVERSE(4, 0, int)
REVERSE(4, 2, int)
REVERSE(8, 0, int2)
REVERSE(8, 3, int2)
REVERSE(16, 0, int4)
REVERSE(16, 6, int4)

/// One warp fills two stages in turn, and the other reverses them.
KERNEL hand_over(const int *from, int *to, int runs) {
  __shared__ int stages[2][32];
  __shared__ Barrier barriers[4];
  Barrier *empty = barriers, *full = barriers + 2;
  if (threadIdx.x < 4)
    init(&barriers[threadIdx.x], threads);
  __syncthreads();
  int lane = threadIdx.x % 32;
  for (int run = 0; run < runs; ++run) {
    int stage = run % 2;
    empty[stage].arrive_and_wait();
    if (threadIdx.x < 32)
      cuda::memcpy_async(&stages[stage][lane], &from[run * 32 + lane],
                         cuda::aligned_size_t<4>(4), full[stage]);
    full[stage].arrive_and_wait();
    if (threadIdx.x >= 32)
      to[run * 32 + lane] = stages[stage][31 - lane];
  }
}

KERNEL exchange(const int *from, int *to) {
  __shared__ int values[threads];
  int value = from[threadIdx.x];
  values[threadIdx.x] = value;
  __syncwarp();
  int results[] = {
      values[threadIdx.x ^ 31],          __shfl_sync(~0U, value, 5, 8),
      __shfl_up_sync(~0U, value, 3, 16), __shfl_down_sync(~0U, value, 3),
      __shfl_xor_sync(~0U, value, 9),    int(__ballot_sync(~0U, value & 1)),
      __any_sync(~0U, value > 990),      __all_sync(~0U, value > -990),
      __reduce_add_sync(~0U, value),     __reduce_min_sync(~0U, value),
      __syncthreads_count(value & 1)};
  for (int result : results) {
    to[threadIdx.x] = result;
    to += threads;
  }
}

#if __CUDA_ARCH__ >= 900
/// Each block reverses the values of the next block in its cluster.
KERNEL read_neighbour(const int *from, int *to) {
  __shared__ int values[threads];
  cg::cluster_group cluster = cg::this_cluster();
  values[threadIdx.x] = from[blockIdx.x * threads + threadIdx.x];
  cluster.sync();
  int *remote = cluster.map_shared_rank(values, (cluster.block_rank() + 1) %
                                                    cluster.num_blocks());
  to[blockIdx.x * threads + threadIdx.x] = remote[threads - 1 - threadIdx.x];
  cluster.sync();
}

/// The same, with stores to the previous block and an arrival at its mbarrier.
KERNEL write_neighbour(const int *from, int *to) {
  __shared__ int values[threads];
  __shared__ uint64_t full;
  cg::cluster_group cluster = cg::this_cluster();
  if (threadIdx.x == 0)
    ptx::mbarrier_init(&full, uint32_t{threads});
  ptx::fence_mbarrier_init(ptx::sem_release, ptx::scope_cluster);
  ptx::barrier_cluster_arrive(ptx::sem_relaxed);
  ptx::barrier_cluster_wait();
  int rank =
      (cluster.block_rank() + cluster.num_blocks() - 1) % cluster.num_blocks();
  cluster.map_shared_rank(values, rank)[threads - 1 - threadIdx.x] =
      from[blockIdx.x * threads + threadIdx.x];
  ptx::mbarrier_arrive(ptx::sem_release, ptx::scope_cluster, ptx::space_cluster,
                       cluster.map_shared_rank(&full, rank));
  while (!ptx::mbarrier_try_wait_parity(ptx::sem_acquire, ptx::scope_cluster,
                                        &full, 0)) {
  }
  to[blockIdx.x * threads + threadIdx.x] = values[threadIdx.x];
}

/// The same, with only the cluster's barrier, which does not wait for a warp
/// that has exited.
KERNEL write_after_exit(const int *from, int *to) {
  __shared__ int values[threads];
  if (threadIdx.x >= 32)
    return;
  cg::cluster_group cluster = cg::this_cluster();
  cluster.sync();
  int rank =
      (cluster.block_rank() + cluster.num_blocks() - 1) % cluster.num_blocks();
  for (int index : {threadIdx.x, threadIdx.x + 32})
    cluster.map_shared_rank(values, rank)[threads - 1 - index] =
        from[blockIdx.x * threads + index];
  cluster.sync();
  for (int index : {threadIdx.x, threadIdx.x + 32})
    to[blockIdx.x * threads + index] = values[index];
}

KERNEL after_last_launch(const int *from, int *to) {
  cudaGridDependencySynchronize();
  cudaTriggerProgrammaticLaunchCompletion();
  to[threadIdx.x] = from[threadIdx.x] + 1;
}

/// Loads `count` ints with `load`, adds the block's number plus one to them,
/// and stores them with `store`.
template <typename Load, typename Store>
__device__ void addToTile(uint32_t count, Load load, Store store) {
  __shared__ alignas(128) int tile[1024];
  __shared__ uint64_t full;
  if (threadIdx.x == 0) {
    ptx::mbarrier_init(&full, 1U);
    ptx::fence_proxy_async();
  }
  cg::this_cluster().sync();
  if (threadIdx.x == 0) {
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta,
                                   ptx::space_shared, &full, 4 * count);
    load(tile, &full);
  }
  while (!ptx::mbarrier_try_wait_parity(&full, 0)) {
  }
  for (int index = threadIdx.x; index < count; index += threads)
    tile[index] += blockIdx.x + 1;
  ptx::fence_proxy_async(ptx::space_shared);
  cg::this_cluster().sync();
  if (threadIdx.x == 0) {
    store(tile);
    ptx::cp_async_bulk_commit_group();
    ptx::cp_async_bulk_wait_group(ptx::n32_t<0>());
  }
}

KERNEL bulk(const int *from, int *to, uint32_t count) {
  addToTile(
      count,
      [&](int *tile, uint64_t *full) {
        ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, tile, from,
                           4 * count, full);
      },
      [&](int *tile) {
        ptx::cp_async_bulk(ptx::space_global, ptx::space_shared, to, tile,
                           4 * count);
      });
}

enum Route { ToBlock, ToCluster, Multicast };
#define MAP const __grid_constant__ CUtensorMap

/// `corners` has five coordinates for the load, then five for each block's
/// store.
template <int Rank>
__device__ void moveBox(const CUtensorMap *from, const CUtensorMap *to,
                        const int *corners, uint32_t count, Route route) {
  int source[Rank], target[Rank];
  for (int axis = 0; axis < Rank; ++axis) {
    source[axis] = corners[axis];
    target[axis] = corners[5 * (blockIdx.x + 1) + axis];
  }
  addToTile(
      count,
      [&](int *tile, uint64_t *full) {
        if (route == ToBlock)
          ptx::cp_async_bulk_tensor(ptx::space_shared, ptx::space_global, tile,
                                    from, source, full);
        else if (route == ToCluster)
          ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, tile,
                                    from, source, full);
        else if (blockIdx.x == 1)
          ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, tile,
                                    from, source, full, uint16_t{0b11});
      },
      [&](int *tile) {
        ptx::cp_async_bulk_tensor(ptx::space_global, ptx::space_shared, to,
                                  target, tile);
      });
}

#define MOVE_BOX(Rank)                                                         \
  KERNEL move_box_##Rank(MAP from, MAP to, const int *corners, uint32_t count, \
                         Route route) {                                        \
    moveBox<Rank>(&from, &to, corners, count, route);                          \
  }
MOVE_BOX(1)
MOVE_BOX(2)
MOVE_BOX(3)
MOVE_BOX(4)
MOVE_BOX(5)
#endif
