// The memory, streams and events of a device.

#include "DriverApi.h"

#include <mutex>
#include <vector>

using namespace einsum::runtime;
using einsum::plan::makeError;

Result<DeviceProperties> einsum::runtime::describeDevice(const Driver &driver,
                                                         int device) {
  DeviceProperties properties;
  int major = 0, minor = 0, pools = 0;
  const std::pair<int *, int> attributes[] = {
      {&major, cuda::computeCapabilityMajor},
      {&minor, cuda::computeCapabilityMinor},
      {&properties.multiprocessors, cuda::multiprocessorCount},
      {&properties.sharedBytesPerBlock, cuda::maxSharedMemoryPerBlockOptIn},
      {&pools, cuda::memoryPoolsSupported},
      {&properties.l2Bytes, cuda::l2CacheSize}};
  for (auto [value, attribute] : attributes)
    EINSUM_TRY(
        EINSUM_CUDA(driver, cuDeviceGetAttribute, value, attribute, device));
  properties.architecture = 10 * major + minor;
  properties.hasMemoryPools = pools != 0;

  char name[256] = {};
  EINSUM_TRY(
      EINSUM_CUDA(driver, cuDeviceGetName, name, int(sizeof name) - 1, device));
  properties.name = name;
  EINSUM_TRY(EINSUM_CUDA(driver, cuDeviceTotalMem_v2, &properties.memoryBytes,
                         device));
  return properties;
}

/// Never destroyed, since other static objects may run kernels at exit.
static std::mutex &devicesMutex() {
  static auto *mutex = new std::mutex;
  return *mutex;
}

Result<Device *> Device::open(Driver &driver, int ordinal) {
  if (ordinal < 0 || ordinal >= driver.deviceCount())
    return makeError(EINSUM_ERROR_INVALID_ARGUMENT,
                     "there is no GPU %d: the driver finds %d", ordinal,
                     driver.deviceCount());
  static auto *devices = new std::vector<std::unique_ptr<Device>>;
  std::lock_guard lock(devicesMutex());
  for (const auto &device : *devices)
    if (&device->owner == &driver && device->index == ordinal)
      return device.get();

  int handle = 0;
  EINSUM_TRY(EINSUM_CUDA(driver, cuDeviceGet, &handle, ordinal));
  Result<DeviceProperties> properties = describeDevice(driver, handle);
  EINSUM_TRY(properties.status());
  std::unique_ptr<Device> device(new Device(driver, ordinal));
  device->device = handle;
  device->description = std::move(*properties);
  EINSUM_TRY(
      EINSUM_CUDA(driver, cuDevicePrimaryCtxRetain, &device->primary, handle));
  return devices->emplace_back(std::move(device)).get();
}

template <typename Action>
static Status inContext(const Device &device, Stream stream, Action action) {
  Result<cuda::Context> context =
      findStreamContext(device.driver(), &device, stream);
  EINSUM_TRY(context.status());
  ContextScope scope(device.driver());
  EINSUM_TRY(scope.enter(*context));
  return action();
}

/// Call a driver function in a stream's context, or in the primary one, and
/// give a Status.
#define EINSUM_ON_STREAM(stream, ...)                                          \
  inContext(*this, stream, [&] { return EINSUM_CUDA(owner, __VA_ARGS__); })
#define EINSUM_ON_DEVICE(...) EINSUM_ON_STREAM(nullptr, __VA_ARGS__)

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

static Status describeAllocation(const Device &device, size_t bytes,
                                 const Status &status) {
  if (status.ok())
    return status;
  return makeError(status.code(), "cannot allocate %zu bytes on %s: %s", bytes,
                   device.properties().name.c_str(), status.message().c_str());
}

Result<DeviceAddress> Device::allocate(size_t bytes) const {
  DeviceAddress address = 0;
  if (bytes)
    EINSUM_TRY(describeAllocation(
        *this, bytes, EINSUM_ON_DEVICE(cuMemAlloc_v2, &address, bytes)));
  return address;
}

Status Device::free(DeviceAddress address) const {
  return address ? EINSUM_ON_DEVICE(cuMemFree_v2, address) : Status();
}

/// The device's default pool gives its free memory back to the system at every
/// wait, which makes the next allocation slow. The application may use that
/// pool too, so its settings are left alone.
Status Device::ensurePool() const {
  if (pool.load(std::memory_order_acquire))
    return {};
  std::lock_guard lock(devicesMutex());
  if (pool.load(std::memory_order_relaxed))
    return {};
  cuda::PoolProperties properties = {.allocationType = cuda::allocationPinned,
                                     .locationType = cuda::locationDevice,
                                     .ordinal = index};
  cuda::Pool made = nullptr;
  uint64_t keptBytes = UINT64_MAX;
  EINSUM_TRY(EINSUM_ON_DEVICE(cuMemPoolCreate, &made, &properties));
  EINSUM_TRY(EINSUM_ON_DEVICE(cuMemPoolSetAttribute, made,
                              cuda::poolReleaseThreshold, &keptBytes));
  pool.store(made, std::memory_order_release);
  return {};
}

Result<DeviceAddress> Device::allocateOn(Stream stream, size_t bytes) const {
  DeviceAddress address = 0;
  auto allocate = [&] {
    EINSUM_TRY(ensurePool());
    return EINSUM_ON_STREAM(stream, cuMemAllocFromPoolAsync, &address, bytes,
                            pool.load(), stream);
  };
  if (bytes)
    EINSUM_TRY(
        describeAllocation(*this, bytes, outsideCapture(owner, allocate)));
  return address;
}

Status Device::freeOn(Stream stream, DeviceAddress address) const {
  if (!address)
    return {};
  return outsideCapture(owner, [&] {
    return EINSUM_ON_STREAM(stream, cuMemFreeAsync, address, stream);
  });
}

Status Device::trimPool() const {
  if (!pool.load())
    return {};
  // The pool gives back only what the host has seen freed.
  EINSUM_TRY(synchronize());
  return EINSUM_ON_DEVICE(cuMemPoolTrimTo, pool.load(), 0);
}

Status Device::checkReachable(DeviceAddress address) const {
  DeviceAddress mapped = 0;
  EINSUM_TRY(EINSUM_ON_DEVICE(cuPointerGetAttribute, &mapped,
                              cuda::pointerDevicePointer, address));
  if (mapped != address)
    return makeError(EINSUM_ERROR_INVALID_ARGUMENT,
                     "the GPU has that host memory at another address");
  return {};
}

Status Device::copyToDevice(DeviceAddress to, const void *from, size_t bytes,
                            Stream stream) const {
  if (bytes)
    EINSUM_TRY(EINSUM_ON_STREAM(stream, cuMemcpyHtoDAsync_v2, to, from, bytes,
                                stream));
  return synchronize(stream);
}

Status Device::copyToHost(void *to, DeviceAddress from, size_t bytes,
                          Stream stream) const {
  if (bytes)
    EINSUM_TRY(EINSUM_ON_STREAM(stream, cuMemcpyDtoHAsync_v2, to, from, bytes,
                                stream));
  return synchronize(stream);
}

Status Device::copy(DeviceAddress to, DeviceAddress from, size_t bytes,
                    Stream stream) const {
  if (bytes == 0)
    return {};
  return EINSUM_ON_STREAM(stream, cuMemcpyDtoDAsync_v2, to, from, bytes,
                          stream);
}

Status Device::fill(DeviceAddress to, uint8_t value, size_t bytes,
                    Stream stream) const {
  if (bytes == 0)
    return {};
  return EINSUM_ON_STREAM(stream, cuMemsetD8Async, to, value, bytes, stream);
}

//===----------------------------------------------------------------------===//
// Streams and events
//===----------------------------------------------------------------------===//

Status Device::synchronize() const {
  return EINSUM_ON_DEVICE(cuCtxSynchronize, );
}

Status Device::synchronize(Stream stream) const {
  return EINSUM_ON_STREAM(stream, cuStreamSynchronize, stream);
}

Status Device::orderAfter(Stream waiter, Stream producer) const {
  Result<Event> event = mark(producer);
  EINSUM_TRY(event.status());
  Status ordered =
      EINSUM_ON_STREAM(waiter, cuStreamWaitEvent, waiter, *event, 0);
  // The driver keeps an event until it has completed.
  Status destroyed = destroyEvent(*event);
  return ordered.ok() ? destroyed : ordered;
}

Result<bool> Device::isCapturing(Stream stream) const {
  int status = cuda::captureStatusNone, result = 0;
  EINSUM_TRY(inContext(*this, nullptr, [&] {
    result = owner.api().cuStreamIsCapturing(stream, &status);
    return Status();
  }));
  if (result == cuda::captureImplicit)
    return true;
  EINSUM_TRY(owner.check(result, "cuStreamIsCapturing"));
  return status != cuda::captureStatusNone;
}

Result<Event> Device::mark(Stream stream) const {
  // An event can be recorded only in the context that made it.
  Event event = nullptr;
  EINSUM_TRY(EINSUM_ON_STREAM(stream, cuEventCreate, &event,
                              cuda::eventDisableTiming));
  Status recorded = record(event, stream);
  if (recorded.ok())
    return event;
  (void)destroyEvent(event);
  return recorded;
}

Result<bool> Device::isComplete(Event event) const {
  int result = 0;
  EINSUM_TRY(outsideCapture(owner, [&] {
    return inContext(*this, nullptr, [&] {
      result = owner.api().cuEventQuery(event);
      return Status();
    });
  }));
  if (result == cuda::notReady)
    return false;
  EINSUM_TRY(owner.check(result, "cuEventQuery"));
  return true;
}

Status Device::wait(Event event) const {
  return outsideCapture(
      owner, [&] { return EINSUM_ON_DEVICE(cuEventSynchronize, event); });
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
  return EINSUM_ON_STREAM(stream, cuEventRecord, event, stream);
}

Result<double> Device::secondsBetween(Event start, Event end) const {
  float milliseconds = 0;
  EINSUM_TRY(wait(end));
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
