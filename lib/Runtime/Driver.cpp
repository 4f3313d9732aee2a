// Loading a driver, and wording its failures.

#include "DriverApi.h"

#include <bit>
#include <cstdlib>
#include <dlfcn.h>
#include <mutex>
#include <vector>

using namespace einsum::runtime;
using einsum::plan::makeError;

namespace {
struct Registry {
  std::mutex mutex;
  std::vector<std::unique_ptr<Driver>> drivers;
};
} // namespace

/// Never destroyed, since other static objects may run kernels at exit.
static Registry &registry() {
  static auto *instance = new Registry;
  return *instance;
}

Driver::Driver(std::string path, void *library)
    : libraryPath(std::move(path)), library(library),
      functions(std::make_unique<DriverApi>()) {}

Driver::~Driver() = default;

Result<Driver *> Driver::open(const std::string &path) {
  const char *variable = std::getenv("EINSUM_CUDA_DRIVER");
  bool fromVariable = path.empty() && variable && *variable;
  std::string name = fromVariable   ? variable
                     : path.empty() ? "libcuda.so.1"
                                    : path;

  // A driver may start threads, so it is never closed, even after a failure.
  void *library = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return makeError(
        EINSUM_ERROR_NO_DRIVER, "cannot load the CUDA driver%s: %s",
        fromVariable ? " that EINSUM_CUDA_DRIVER names" : "", dlerror());

  std::lock_guard lock(registry().mutex);
  for (const auto &driver : registry().drivers)
    if (driver->library == library)
      return driver.get();
  std::unique_ptr<Driver> driver(new Driver(name, library));
  if (Status status = driver->initialize(); !status.ok())
    return makeError(EINSUM_ERROR_NO_DRIVER,
                     "cannot use the CUDA driver %s: %s", name.c_str(),
                     status.message().c_str());
  return registry().drivers.emplace_back(std::move(driver)).get();
}

Status Driver::initialize() {
  const char *missing = nullptr;
  auto bind = [&]<typename Pointer>(Pointer &function, const char *name) {
    function = reinterpret_cast<Pointer>(findSymbol(name));
    if (!function && !missing)
      missing = name;
  };
#define EINSUM_BIND(name, ...) bind(functions->name, #name);
  EINSUM_DRIVER_FUNCTIONS(EINSUM_BIND)
#undef EINSUM_BIND

  // Age explains a missing function better than the function's name does.
  if (api().cuDriverGetVersion && api().cuDriverGetVersion(&cudaVersion) == 0 &&
      cudaVersion < cuda::oldestVersion)
    return makeError(EINSUM_ERROR_NO_DRIVER,
                     "it supports CUDA %d.%d, and einsumc needs %d.0 or later",
                     cudaVersion / 1000, cudaVersion % 1000 / 10,
                     cuda::oldestVersion / 1000);
  if (missing)
    return makeError(EINSUM_ERROR_NO_DRIVER, "it has no function %s", missing);

  // The stub fails every call, so it cannot name its own error.
  int initialized = api().cuInit(0);
  if (initialized == cuda::stubLibrary)
    return makeError(
        EINSUM_ERROR_NO_DRIVER,
        "it is the CUDA Toolkit's stub, which is only for linking; "
        "take its folder out of the library path");
  EINSUM_TRY(check(initialized, "cuInit"));
  EINSUM_TRY(EINSUM_CUDA(*this, cuDriverGetVersion, &cudaVersion));
  int devices = 0;
  EINSUM_TRY(EINSUM_CUDA(*this, cuDeviceGetCount, &devices));
  if (devices == 0)
    return makeError(EINSUM_ERROR_NO_DRIVER, "it finds no GPU");
  return {};
}

int Driver::deviceCount() const {
  int count = 0;
  return api().cuDeviceGetCount(&count) == 0 ? count : 0;
}

void *Driver::findSymbol(const char *name) const {
  return dlsym(library, name);
}

Status Driver::describeFailure(int result, const char *name) const {
  const char *error = nullptr, *meaning = nullptr;
  if (api().cuGetErrorName(result, &error) != 0 || !error)
    error = "an unknown error";
  if (api().cuGetErrorString(result, &meaning) != 0 || !meaning)
    meaning = "no description";
  einsum_status code = EINSUM_ERROR_CUDA;
  if (result == cuda::outOfMemory)
    code = EINSUM_ERROR_OUT_OF_MEMORY;
  if (result == cuda::noBinaryForGpu || result == cuda::unsupportedPtxVersion)
    code = EINSUM_ERROR_UNSUPPORTED_DEVICE;
  return makeError(code, "%s failed with %s (%d): %s", name, error, result,
                   meaning);
}

Result<int> Driver::deviceOf(DeviceAddress address) const {
  int ordinal = 0;
  EINSUM_TRY(EINSUM_CUDA(*this, cuPointerGetAttribute, &ordinal,
                         cuda::pointerDeviceOrdinal, address));
  return ordinal;
}

/// The context that the CUDA runtime API would use on this thread, or else the
/// primary one if that is on another device than `device`.
static Result<cuda::Context> findThreadContext(const Driver &driver,
                                               const Device *device) {
  cuda::Context current = nullptr;
  EINSUM_TRY(EINSUM_CUDA(driver, cuCtxGetCurrent, &current));
  if (!device || current == device->context())
    return current;
  int handle = 0;
  bool isOnDevice = current && driver.api().cuCtxGetDevice(&handle) == 0 &&
                    handle == device->handle();
  return isOnDevice ? current : device->context();
}

Result<cuda::Context> einsum::runtime::findStreamContext(const Driver &driver,
                                                         const Device *device,
                                                         Stream stream) {
  // 0, 1 and 2 name the default streams.
  if (std::bit_cast<uintptr_t>(stream) <= 2)
    return device ? device->context() : findThreadContext(driver, nullptr);
  // A driver may refuse questions about a stream that is being captured, and
  // break the capture. Only this question is documented as safe.
  int capture = cuda::captureStatusNone;
  if (driver.api().cuStreamIsCapturing(stream, &capture) == 0 &&
      capture != cuda::captureStatusNone)
    return findThreadContext(driver, device);
  cuda::Context context = nullptr;
  int result = driver.api().cuStreamGetCtx(stream, &context);
  // The manual allows this refusal.
  if (result == cuda::notSupported)
    return findThreadContext(driver, device);
  EINSUM_TRY(driver.check(result, "cuStreamGetCtx"));
  return context;
}
