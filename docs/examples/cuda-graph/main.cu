// Captures a generated function and a kernel of its own in one CUDA graph, and
// replays the graph on new inputs.

#include "layer.h"

#include <cstdio>
#include <cstdlib>

constexpr int batch = 500, inputs = 64, outputs = 48;

__global__ void relu(float *values, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count)
    values[i] = fmaxf(values[i], 0);
}

static void check(cudaError_t status) {
  if (status != cudaSuccess) {
    std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
    std::exit(1);
  }
}

static void check(einsum_status status) {
  if (status != EINSUM_SUCCESS) {
    std::fprintf(stderr, "%s\n", einsum_last_error());
    std::exit(1);
  }
}

/// Small whole numbers, whose sums are exact in any order.
static void randomize(float *values, int count) {
  for (int i = 0; i < count; ++i)
    values[i] = float(std::rand() % 9 - 4);
}

static bool isRight(const float *x, const float *w, const float *y) {
  for (int b = 0; b < batch; ++b) {
    for (int o = 0; o < outputs; ++o) {
      float sum = 0;
      for (int i = 0; i < inputs; ++i)
        sum += x[b * inputs + i] * w[o * inputs + i];
      if (y[b * outputs + o] != fmaxf(sum, 0))
        return false;
    }
  }
  return true;
}

int main() {
  int devices = 0;
  if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) {
    std::fprintf(stderr, "there is no GPU\n");
    return 77;
  }

  float *x, *w, *y;
  void *workspace;
  size_t size = layer_workspace_size(batch);
  cudaStream_t stream;
  check(cudaMallocManaged(&x, batch * inputs * sizeof(float)));
  check(cudaMallocManaged(&w, outputs * inputs * sizeof(float)));
  check(cudaMallocManaged(&y, batch * outputs * sizeof(float)));
  check(cudaMalloc(&workspace, size));
  check(cudaStreamCreate(&stream));

  cudaGraph_t graph;
  cudaGraphExec_t replay;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  check(layer(x, w, y, batch, workspace, size, stream));
  relu<<<(batch * outputs + 255) / 256, 256, 0, stream>>>(y, batch * outputs);
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&replay, graph, 0));

  for (int round = 0; round < 3; ++round) {
    randomize(x, batch * inputs);
    randomize(w, outputs * inputs);
    check(cudaGraphLaunch(replay, stream));
    check(cudaStreamSynchronize(stream));
    bool right = isRight(x, w, y);
    std::printf("replay %d: %s\n", round, right ? "right" : "WRONG");
    if (!right)
      return 1;
  }
}
