/* Compiles a matrix product at run time and saves it, or loads the one that an
 * earlier run saved, and then runs it.
 *
 * usage: run-time FILE */

#include <cuda.h>
#include <einsum-c/Compiler.h>
#include <stdio.h>
#include <stdlib.h>

enum { M = 20, K = 32, N = 12 };

static void require(int holds, const char *message) {
  if (!holds) {
    fprintf(stderr, "%s\n", message);
    exit(1);
  }
}

static void check(einsum_status status) {
  require(status == EINSUM_SUCCESS, einsum_last_error());
}

static void check_cuda(CUresult status) {
  require(status == CUDA_SUCCESS, "the CUDA driver failed");
}

static void compile_to(const char *path) {
  einsum_compile_options options = {.struct_size = sizeof options,
                                    .targets = "sm_80"};
  einsum_compilation *compilation;
  einsum_status status = einsum_compile_subscripts(
      "matmul", "ik,kj->ij", "?x32,32x12", "f32", &options, &compilation);
  require(status == EINSUM_SUCCESS, einsum_compilation_error(compilation));

  size_t size;
  const void *bytes = einsum_compilation_package(compilation, &size);
  FILE *file = fopen(path, "wb");
  require(file && fwrite(bytes, size, 1, file) == 1 && fclose(file) == 0,
          "cannot write the file");
  einsum_compilation_free(compilation);
  printf("compiled %zu bytes\n", size);
}

/* Returns null if the file cannot be opened. */
static einsum_package *load(const char *path) {
  static char bytes[1 << 22];
  FILE *file = fopen(path, "rb");
  if (!file)
    return NULL;
  einsum_package *package;
  check(einsum_package_load(bytes, fread(bytes, 1, sizeof bytes, file),
                            &package));
  fclose(file);
  return package;
}

/* Device memory, with a copy of `values` unless that is null. */
static void *allocate(size_t bytes, const void *values) {
  CUdeviceptr address = 0;
  if (bytes)
    check_cuda(cuMemAlloc(&address, bytes));
  if (values)
    check_cuda(cuMemcpyHtoD(address, values, bytes));
  return (void *)address;
}

int main(int argc, char **argv) {
  require(argc == 2, "usage: run-time FILE");
  einsum_package *package = load(argv[1]);
  if (!package) {
    compile_to(argv[1]);
    package = load(argv[1]);
  }

  CUdevice device;
  CUcontext context;
  check_cuda(cuInit(0));
  check_cuda(cuDeviceGet(&device, 0));
  check_cuda(cuDevicePrimaryCtxRetain(&context, device));
  check_cuda(cuCtxSetCurrent(context));

  float a[M * K], b[K * N], c[M * N];
  for (int i = 0; i < M * K; ++i)
    a[i] = (float)(rand() % 9 - 4);
  for (int i = 0; i < K * N; ++i)
    b[i] = (float)(rand() % 9 - 4);

  size_t function;
  const int64_t rows = M;
  const void *tensors[] = {allocate(sizeof a, a), allocate(sizeof b, b),
                           allocate(sizeof c, NULL)};
  einsum_call call = {.tensors = tensors,
                      .tensor_count = 3,
                      .symbols = &rows,
                      .symbol_count = 1};
  check(einsum_package_find(package, "matmul", &function));
  check(einsum_package_workspace_size(package, function, &rows, 1,
                                      &call.workspace_size));
  call.workspace = allocate(call.workspace_size, NULL);
  check(einsum_package_launch(package, function, &call));
  check_cuda(cuMemcpyDtoH(c, (CUdeviceptr)tensors[2], sizeof c));
  einsum_package_free(package);

  for (int i = 0; i < M * N; ++i) {
    for (int k = 0; k < K; ++k)
      c[i] -= a[i / N * K + k] * b[k * N + i % N];
    require(c[i] == 0, "the product: WRONG");
  }
  puts("the product: right");
}
