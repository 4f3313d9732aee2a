// The CUDA driver, or the simulator in its place, loaded at run time. C++ users
// inside the project link EinsumRuntime; applications link einsum_runtime.

#ifndef EINSUM_RUNTIME_DRIVER_H
#define EINSUM_RUNTIME_DRIVER_H

#include "einsum/Plan/Status.h"

#include <atomic>
#include <cstdint>
#include <memory>

namespace einsum::runtime {

using plan::Result;
using plan::Status;

using DeviceAddress = uint64_t;
/// A CUstream. Null and 1 are the legacy default stream, 2 the per-thread one.
using Stream = void *;
/// A CUevent.
using Event = void *;

struct DriverApi;

/// One driver library. Several can be open at once, and each stays open until
/// the process ends. All members are thread-safe.
class Driver {
public:
  /// Opens and initialises the library at `path`. An empty path means
  /// $EINSUM_CUDA_DRIVER, or else the system's libcuda.so.1. One library always
  /// gives the same Driver. The failure says why no GPU was found.
  static Result<Driver *> open(const std::string &path = {});
  ~Driver();

  const std::string &path() const { return libraryPath; }
  /// The CUDA version that it supports, such as 12040 for 12.4.
  int version() const { return cudaVersion; }
  /// Asks each time, since devices can be added to the simulator.
  int deviceCount() const;
  /// Any function of the library, or null.
  void *findSymbol(const char *name) const;
  /// The ordinal of the device that holds `address`.
  Result<int> deviceOf(DeviceAddress address) const;

  /// Turns the CUresult of the function `name` into a status.
  Status check(int result, const char *name) const {
    return result == 0 ? Status() : describeFailure(result, name);
  }
  const DriverApi &api() const { return *functions; }

private:
  Driver(std::string path, void *library);
  Status initialize();
  Status describeFailure(int result, const char *name) const;

  std::string libraryPath;
  void *library;
  std::unique_ptr<DriverApi> functions;
  int cudaVersion = 0;
};

struct DeviceProperties {
  std::string name;
  /// Such as 90 for compute capability 9.0.
  int architecture = 0;
  int multiprocessors = 0;
  /// The most that a block can have, if it opts in.
  int sharedBytesPerBlock = 0;
  int l2Bytes = 0;
  size_t memoryBytes = 0;
  /// Whether it has the allocator that works in the order of a stream.
  bool hasMemoryPools = false;
};

/// A device with its primary context, which the CUDA runtime API, PyTorch and
/// CuPy use too. Members are thread-safe, and leave the calling thread's
/// current context as it was. A default stream is that of the primary context;
/// any other may belong to any context of the device. One that is being
/// captured must belong to the thread's context, if that is on the device, and
/// else to the primary one.
class Device {
public:
  /// One driver and ordinal always give the same Device, which lives until the
  /// process ends.
  static Result<Device *> open(Driver &driver, int ordinal = 0);

  Driver &driver() const { return owner; }
  int ordinal() const { return index; }
  const DeviceProperties &properties() const { return description; }
  /// The CUdevice, which need not equal the ordinal.
  int handle() const { return device; }
  /// The CUcontext.
  void *context() const { return primary; }

  /// Aligned to 256 bytes. Zero bytes give address 0, which `free` accepts.
  Result<DeviceAddress> allocate(size_t bytes) const;
  Status free(DeviceAddress address) const;
  /// The same in the order of a stream, with no wait. They need memory pools,
  /// and use one of their own, which keeps what is freed for later allocations.
  Result<DeviceAddress> allocateOn(Stream stream, size_t bytes) const;
  Status freeOn(Stream stream, DeviceAddress address) const;
  /// Waits for all streams, and gives that pool's free memory to the system.
  Status trimPool() const;
  /// Fails unless kernels of the primary context can use this very address.
  Status checkReachable(DeviceAddress address) const;

  /// These two are ordered on `stream`, and wait for it.
  Status copyToDevice(DeviceAddress to, const void *from, size_t bytes,
                      Stream stream = nullptr) const;
  Status copyToHost(void *to, DeviceAddress from, size_t bytes,
                    Stream stream = nullptr) const;
  /// These two are queued on `stream`.
  Status copy(DeviceAddress to, DeviceAddress from, size_t bytes,
              Stream stream = nullptr) const;
  Status fill(DeviceAddress to, uint8_t value, size_t bytes,
              Stream stream = nullptr) const;

  /// Waits for all streams, or for one, and reports their kernels' faults.
  Status synchronize() const;
  Status synchronize(Stream stream) const;
  /// Makes later work on `waiter` follow all that is on `producer` now. The
  /// host does not wait.
  Status orderAfter(Stream waiter, Stream producer) const;
  /// Whether work on `stream` would go into a graph or, on the legacy stream,
  /// would break another stream's capture.
  Result<bool> isCapturing(Stream stream) const;

  /// A new, untimed event that follows all that is on `stream` now.
  Result<Event> mark(Stream stream) const;
  /// These two disturb no capture, if the event was recorded outside one.
  Result<bool> isComplete(Event event) const;
  Status wait(Event event) const;

  Result<Event> createEvent() const;
  Status destroyEvent(Event event) const;
  Status record(Event event, Stream stream = nullptr) const;
  /// Waits for `end`, and gives the time between the two.
  Result<double> secondsBetween(Event start, Event end) const;

private:
  Device(Driver &driver, int ordinal) : owner(driver), index(ordinal) {}
  Status ensurePool() const;

  Driver &owner;
  int index, device = 0;
  void *primary = nullptr;
  /// The CUmemoryPool, once it has been needed.
  mutable std::atomic<void *> pool = nullptr;
  DeviceProperties description;
};

/// Device memory that is freed with its owner.
class DeviceBuffer {
public:
  DeviceBuffer() = default;
  static Result<DeviceBuffer> allocate(const Device &device, size_t bytes);
  DeviceBuffer(DeviceBuffer &&other) noexcept { *this = std::move(other); }
  DeviceBuffer &operator=(DeviceBuffer &&other) noexcept;
  ~DeviceBuffer();

  DeviceAddress address() const { return start; }
  size_t size() const { return bytes; }

private:
  const Device *device = nullptr;
  DeviceAddress start = 0;
  size_t bytes = 0;
};

} // namespace einsum::runtime

#endif // EINSUM_RUNTIME_DRIVER_H
