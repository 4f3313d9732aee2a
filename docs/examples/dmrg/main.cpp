// Sweeps along a chain whose bond dimension changes from site to site. One
// compiled function serves every site.

#include "hamiltonian.h"

#include <cuda.h>

#include <cmath>
#include <cstdio>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

constexpr int physical = 2, mpoBond = 5;
using Values = std::vector<double>;

void check(CUresult status) {
  if (status != CUDA_SUCCESS)
    throw std::runtime_error("CUDA driver status " + std::to_string(status));
}

void check(einsum_status status) {
  if (status != EINSUM_SUCCESS)
    throw std::runtime_error(einsum_last_error());
}

class DeviceArray {
public:
  explicit DeviceArray(size_t bytes) {
    if (bytes)
      check(cuMemAlloc(&address, bytes));
  }
  explicit DeviceArray(const Values &values)
      : DeviceArray(values.size() * sizeof(double)) {
    check(cuMemcpyHtoD(address, values.data(), values.size() * sizeof(double)));
  }
  DeviceArray(const DeviceArray &) = delete;
  ~DeviceArray() { cuMemFree(address); }

  double *data() const { return reinterpret_cast<double *>(address); }
  void copyTo(Values &values) const {
    check(cuMemcpyDtoH(values.data(), address, values.size() * sizeof(double)));
  }

private:
  CUdeviceptr address = 0;
};

Values randomValues(size_t count) {
  static std::mt19937 engine;
  Values values(count);
  for (double &value : values)
    value = std::uniform_real_distribution<double>(-1, 1)(engine);
  return values;
}

/// A site with a bond of dimension m on its left, and n on its right.
struct Site {
  int m, n;
  Values left = randomValues(m * mpoBond * m);
  Values mpo = randomValues(mpoBond * mpoBond * physical * physical);
  Values right = randomValues(n * mpoBond * n);
  Values state = randomValues(m * physical * n);
};

Values applyOnDevice(const Site &site, CUstream stream) {
  int m = site.m, n = site.n;
  DeviceArray left(site.left), mpo(site.mpo), right(site.right);
  DeviceArray state(site.state), result(site.state.size() * sizeof(double));

  // The extents go in the order in which they first appear: a, A, b, B.
  size_t size = apply_hamiltonian_workspace_size(m, m, n, n);
  DeviceArray workspace(size);
  check(apply_hamiltonian(left.data(), mpo.data(), right.data(), state.data(),
                          result.data(), m, m, n, n, workspace.data(), size,
                          stream));

  check(cuStreamSynchronize(stream));
  Values values(site.state.size());
  result.copyTo(values);
  return values;
}

double directSum(const Site &site, int a, int s, int b) {
  double sum = 0;
  for (int w = 0; w < mpoBond; ++w)
    for (int x = 0; x < mpoBond; ++x)
      for (int A = 0; A < site.m; ++A)
        for (int S = 0; S < physical; ++S)
          for (int B = 0; B < site.n; ++B)
            sum += site.left[(a * mpoBond + w) * site.m + A] *
                   site.mpo[((w * mpoBond + x) * physical + s) * physical + S] *
                   site.right[(b * mpoBond + x) * site.n + B] *
                   site.state[(A * physical + S) * site.n + B];
  return sum;
}

bool isRight(const Site &site, const Values &result) {
  for (int i = 0; i < int(result.size()); ++i) {
    int a = i / site.n / physical, s = i / site.n % physical, b = i % site.n;
    if (!(std::abs(result[i] - directSum(site, a, s, b)) < 1e-10))
      return false;
  }
  return true;
}

} // namespace

int main() try {
  CUdevice device;
  CUcontext context;
  CUstream stream;
  check(cuInit(0));
  check(cuDeviceGet(&device, 0));
  check(cuDevicePrimaryCtxRetain(&context, device));
  check(cuCtxSetCurrent(context));
  check(cuStreamCreate(&stream, CU_STREAM_DEFAULT));

  const std::vector<int> bonds = {1, 2, 4, 8, 16, 19, 11, 6, 3, 2, 1};
  bool allRight = true;
  for (size_t i = 0; i + 1 < bonds.size(); ++i) {
    Site site{bonds[i], bonds[i + 1]};
    bool right = isRight(site, applyOnDevice(site, stream));
    std::printf("site %zu, bonds %d and %d: %s\n", i, site.m, site.n,
                right ? "right" : "WRONG");
    allRight = allRight && right;
  }
  return allRight ? 0 : 1;
} catch (const std::exception &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
