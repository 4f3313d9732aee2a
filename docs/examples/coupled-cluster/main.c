/* Computes a coupled-cluster term on the GPU, and checks it on the host. */

#include "ring.h"

#include <cuda.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { OCCUPIED = 7, VIRTUAL = 23, PAIRS = OCCUPIED * VIRTUAL };
typedef double Tensor[OCCUPIED][OCCUPIED][VIRTUAL][VIRTUAL];

/* Element (i, j, a, b), for the orbital pairs p = (i, a) and q = (j, b). */
#define AT(x, p, q)                                                            \
  x[(p) / VIRTUAL][(q) / VIRTUAL][(p) % VIRTUAL][(q) % VIRTUAL]

static Tensor t, v, result;

static void check(CUresult status) {
  if (status != CUDA_SUCCESS) {
    fprintf(stderr, "the CUDA driver failed with status %d\n", (int)status);
    exit(1);
  }
}

static void *allocate(size_t bytes) {
  CUdeviceptr address = 0;
  if (bytes)
    check(cuMemAlloc(&address, bytes));
  return (void *)address;
}

static double largest_error(void) {
  double largest = 0;
  for (int p = 0; p < PAIRS; ++p) {
    double row[PAIRS] = {0};
    for (int r = 0; r < PAIRS; ++r)
      for (int s = 0; s < PAIRS; ++s)
        row[s] += AT(t, p, r) * AT(v, r, s);
    for (int q = 0; q < PAIRS; ++q) {
      double error = AT(result, p, q);
      for (int s = 0; s < PAIRS; ++s)
        error -= row[s] * AT(t, q, s);
      if (isnan(error) || fabs(error) > largest)
        largest = fabs(error);
    }
  }
  return largest;
}

int main(void) {
  CUdevice device;
  CUcontext context;
  check(cuInit(0));
  check(cuDeviceGet(&device, 0));
  check(cuDevicePrimaryCtxRetain(&context, device));
  check(cuCtxSetCurrent(context));

  for (int p = 0; p < PAIRS; ++p) {
    for (int q = 0; q < PAIRS; ++q) {
      AT(t, p, q) = rand() / (double)RAND_MAX - 0.5;
      AT(v, p, q) = rand() / (double)RAND_MAX - 0.5;
    }
  }
  double *device_t = allocate(sizeof t);
  double *device_v = allocate(sizeof v);
  double *device_result = allocate(sizeof result);
  check(cuMemcpyHtoD((CUdeviceptr)device_t, t, sizeof t));
  check(cuMemcpyHtoD((CUdeviceptr)device_v, v, sizeof v));

  size_t size = ring_workspace_size();
  void *workspace = allocate(size);
  if (ring(device_t, device_v, device_result, workspace, size, NULL)) {
    fprintf(stderr, "%s\n", einsum_last_error());
    return 1;
  }
  check(cuMemcpyDtoH(result, (CUdeviceptr)device_result, sizeof result));

  double error = largest_error();
  printf("largest error %.1e: %s\n", error, error < 1e-11 ? "right" : "WRONG");
  return !(error < 1e-11);
}
