// Loading a driver, and the memory, streams and events of its devices.

#include "DriverApi.h"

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
  std::vector<std::unique_ptr<Device>> devices;
};
} // namespace

/// Never destroyed, since other static objects may run kernels at exit.
static Registry &registry() {
  static auto *instance = new Registry;
  return *instance;
}

//===----------------------------------------------------------------------===//
// Driver
//===----------------------------------------------------------------------===//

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

  EINSUM_TRY(EINSUM_CUDA(*this, cuInit, 0));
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

Result<int> Driver::currentDevice() const {
  cuda::Context context = nullptr;
  EINSUM_TRY(EINSUM_CUDA(*this, cuCtxGetCurrent, &context));
  if (!context)
    return 0;
  int current = 0;
  EINSUM_TRY(EINSUM_CUDA(*this, cuCtxGetDevice, &current));
  // The manual does not promise that a CUdevice equals its ordinal.
  for (int ordinal = 0, count = deviceCount(); ordinal < count; ++ordinal) {
    int device = 0;
    EINSUM_TRY(EINSUM_CUDA(*this, cuDeviceGet, &device, ordinal));
    if (device == current)
      return ordinal;
  }
  return makeError(EINSUM_ERROR_CUDA, "the current context has no device");
}

//===----------------------------------------------------------------------===//
// Device
//===----------------------------------------------------------------------===//

Result<DeviceProperties> einsum::runtime::describeDevice(const Driver &driver,
                                                         int device) {
  DeviceProperties properties;
  int major = 0, minor = 0;
  const std::pair<int *, int> attributes[] = {
      {&major, cuda::computeCapabilityMajor},
      {&minor, cuda::computeCapabilityMinor},
      {&properties.multiprocessors, cuda::multiprocessorCount},
      {&properties.sharedBytesPerBlock, cuda::maxSharedMemoryPerBlockOptIn},
      {&properties.l2Bytes, cuda::l2CacheSize}};
  for (auto [value, attribute] : attributes)
    EINSUM_TRY(
        EINSUM_CUDA(driver, cuDeviceGetAttribute, value, attribute, device));
  properties.architecture = 10 * major + minor;

  char name[256] = {};
  EINSUM_TRY(
      EINSUM_CUDA(driver, cuDeviceGetName, name, int(sizeof name) - 1, device));
  properties.name = name;
  EINSUM_TRY(EINSUM_CUDA(driver, cuDeviceTotalMem_v2, &properties.memoryBytes,
                         device));
  return properties;
}

Result<Device *> Device::open(Driver &driver, int ordinal) {
  if (ordinal < 0 || ordinal >= driver.deviceCount())
    return makeError(EINSUM_ERROR_INVALID_ARGUMENT,
                     "there is no GPU %d: the driver finds %d", ordinal,
                     driver.deviceCount());
  std::lock_guard lock(registry().mutex);
  for (const auto &device : registry().devices)
    if (&device->owner == &driver && device->index == ordinal)
      return device.get();

  int handle = 0;
  EINSUM_TRY(EINSUM_CUDA(driver, cuDeviceGet, &handle, ordinal));
  Result<DeviceProperties> properties = describeDevice(driver, handle);
  EINSUM_TRY(properties.status());
  std::unique_ptr<Device> device(new Device(driver, ordinal));
  device->description = std::move(*properties);
  EINSUM_TRY(
      EINSUM_CUDA(driver, cuDevicePrimaryCtxRetain, &device->primary, handle));
  return registry().devices.emplace_back(std::move(device)).get();
}

template <typename Action>
static Status inContext(const Device &device, Action action) {
  ContextScope scope(device.driver());
  EINSUM_TRY(scope.enter(device.context()));
  return action();
}

/// Calls a driver function in this device's context and gives a Status.
#define EINSUM_ON_DEVICE(...)                                                  \
  inContext(*this, [&] { return EINSUM_CUDA(owner, __VA_ARGS__); })

Result<DeviceAddress> Device::allocate(size_t bytes) const {
  DeviceAddress address = 0;
  if (bytes == 0)
    return address;
  Status status = EINSUM_ON_DEVICE(cuMemAlloc_v2, &address, bytes);
  if (!status.ok())
    return makeError(status.code(), "cannot allocate %zu bytes on %s: %s",
                     bytes, description.name.c_str(), status.message().c_str());
  return address;
}

Status Device::free(DeviceAddress address) const {
  return address ? EINSUM_ON_DEVICE(cuMemFree_v2, address) : Status();
}

Status Device::copyToDevice(DeviceAddress to, const void *from, size_t bytes,
                            Stream stream) const {
  if (bytes)
    EINSUM_TRY(EINSUM_ON_DEVICE(cuMemcpyHtoDAsync_v2, to, from, bytes, stream));
  return synchronize(stream);
}

Status Device::copyToHost(void *to, DeviceAddress from, size_t bytes,
                          Stream stream) const {
  if (bytes)
    EINSUM_TRY(EINSUM_ON_DEVICE(cuMemcpyDtoHAsync_v2, to, from, bytes, stream));
  return synchronize(stream);
}

Status Device::copy(DeviceAddress to, DeviceAddress from, size_t bytes,
                    Stream stream) const {
  if (bytes == 0)
    return {};
  return EINSUM_ON_DEVICE(cuMemcpyDtoDAsync_v2, to, from, bytes, stream);
}

Status Device::fill(DeviceAddress to, uint8_t value, size_t bytes,
                    Stream stream) const {
  if (bytes == 0)
    return {};
  return EINSUM_ON_DEVICE(cuMemsetD8Async, to, value, bytes, stream);
}

Status Device::synchronize() const {
  return EINSUM_ON_DEVICE(cuCtxSynchronize, );
}

Status Device::synchronize(Stream stream) const {
  return EINSUM_ON_DEVICE(cuStreamSynchronize, stream);
}

Status Device::orderAfter(Stream waiter, Stream producer) const {
  Event event = nullptr;
  EINSUM_TRY(EINSUM_ON_DEVICE(cuEventCreate, &event, cuda::eventDisableTiming));
  Status ordered = record(event, producer);
  if (ordered.ok())
    ordered = EINSUM_ON_DEVICE(cuStreamWaitEvent, waiter, event, 0);
  // The driver keeps an event until it has completed.
  Status destroyed = destroyEvent(event);
  return ordered.ok() ? destroyed : ordered;
}

Result<Event> Device::createEvent() const {
  Event event = nullptr;
  EINSUM_TRY(EINSUM_ON_DEVICE(cuEventCreate, &event, 0));
  return event;
}

Status Device::destroyEvent(Event event) const {
  return EINSUM_ON_DEVICE(cuEventDestroy_v2, event);
}

Status Device::record(Event event, Stream stream) const {
  return EINSUM_ON_DEVICE(cuEventRecord, event, stream);
}

Result<double> Device::secondsBetween(Event start, Event end) const {
  float milliseconds = 0;
  EINSUM_TRY(EINSUM_ON_DEVICE(cuEventSynchronize, end));
  EINSUM_TRY(EINSUM_ON_DEVICE(cuEventElapsedTime, &milliseconds, start, end));
  return milliseconds * 1e-3;
}

//===----------------------------------------------------------------------===//
// DeviceBuffer
//===----------------------------------------------------------------------===//

Result<DeviceBuffer> DeviceBuffer::allocate(const Device &device,
                                            size_t bytes) {
  Result<DeviceAddress> address = device.allocate(bytes);
  EINSUM_TRY(address.status());
  DeviceBuffer buffer;
  buffer.device = &device;
  buffer.start = *address;
  buffer.bytes = bytes;
  return buffer;
}

DeviceBuffer &DeviceBuffer::operator=(DeviceBuffer &&other) noexcept {
  std::swap(device, other.device);
  std::swap(start, other.start);
  std::swap(bytes, other.bytes);
  return *this;
}

DeviceBuffer::~DeviceBuffer() {
  // Freeing fails only in a context that has failed, and said so, already.
  if (device)
    (void)device->free(start);
}
