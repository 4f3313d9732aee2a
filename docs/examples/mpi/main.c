/* Shares the slices of one contraction among MPI ranks, each on its own GPU,
 * and adds up their results. */

#include "cliques.h"

#include <cuda.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { VERTICES = 24 };

static double edges[VERTICES][VERTICES];

/* Ends every rank, so that none waits for this one. */
static void fail(const char *message) {
  fprintf(stderr, "%s\n", message);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

static void check(CUresult status) {
  const char *message = "the CUDA driver failed";
  if (status != CUDA_SUCCESS) {
    cuGetErrorString(status, &message);
    fail(message);
  }
}

static void *allocate(size_t bytes) {
  CUdeviceptr address = 0;
  if (bytes)
    check(cuMemAlloc(&address, bytes));
  return (void *)address;
}

/* The ranks of one machine take its GPUs in turn. */
static void choose_gpu(void) {
  MPI_Comm machine;
  int local_rank, count;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL,
                      &machine);
  MPI_Comm_rank(machine, &local_rank);
  MPI_Comm_free(&machine);

  CUdevice device;
  CUcontext context;
  check(cuInit(0));
  check(cuDeviceGetCount(&count));
  check(cuDeviceGet(&device, local_rank % count));
  check(cuDevicePrimaryCtxRetain(&context, device));
  check(cuCtxSetCurrent(context));
}

static void sum_slices(int64_t begin, int64_t end, double *part) {
  double *device_edges = allocate(sizeof edges);
  double *device_part = allocate(VERTICES * sizeof *part);
  size_t size = cliques_workspace_size();
  check(cuMemcpyHtoD((CUdeviceptr)device_edges, edges, sizeof edges));
  if (cliques_slices(device_edges, device_part, begin, end, allocate(size),
                     size, NULL))
    fail(einsum_last_error());
  check(cuMemcpyDtoH(part, (CUdeviceptr)device_part, VERTICES * sizeof *part));
}

static int is_right(const double *total) {
  for (int a = 0; a < VERTICES; ++a) {
    double sum = 0;
    for (int b = 0; b < VERTICES; ++b)
      for (int c = 0; c < VERTICES; ++c)
        for (int d = 0; d < VERTICES; ++d)
          sum += edges[a][b] * edges[a][c] * edges[a][d] * edges[b][c] *
                 edges[b][d] * edges[c][d];
    if (total[a] != sum)
      return 0;
  }
  return 1;
}

int main(int argc, char **argv) {
  int rank, ranks;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  choose_gpu();

  if (rank == 0)
    for (int a = 0; a < VERTICES; ++a)
      for (int b = 0; b < a; ++b)
        edges[a][b] = edges[b][a] = rand() % 3 != 0;
  MPI_Bcast(edges, VERTICES * VERTICES, MPI_DOUBLE, 0, MPI_COMM_WORLD);

  /* With more ranks than slices, some have none and add zeros. */
  double total[VERTICES] = {0};
  int64_t slices = cliques_slice_count();
  int64_t begin = slices * rank / ranks, end = slices * (rank + 1) / ranks;
  if (begin < end)
    sum_slices(begin, end, total);
  MPI_Allreduce(MPI_IN_PLACE, total, VERTICES, MPI_DOUBLE, MPI_SUM,
                MPI_COMM_WORLD);

  int right = is_right(total);
  printf("rank %d summed %lld of %lld slices in %zu bytes: %s\n", rank,
         (long long)(end - begin), (long long)slices, cliques_workspace_size(),
         right ? "right" : "WRONG");
  MPI_Finalize();
  return !right;
}
