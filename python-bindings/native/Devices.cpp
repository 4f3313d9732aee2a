// Drivers, devices and their memory.

#include "Devices.h"

#include "einsum/Check/Simulator.h"

#include <map>

namespace einsum::python {

using runtime::Device;
using runtime::DeviceAddress;
using runtime::Driver;

/// Null until the driver has been opened. The GIL guards it.
static Driver *defaultDriver = nullptr;

Driver &getDefaultDriver() {
  if (!defaultDriver)
    defaultDriver = take(Driver::open());
  return *defaultDriver;
}

namespace {
/// The driver's stream-ordered allocator, which the runtime itself never needs.
struct Pool {
  explicit Pool(const Driver &driver) {
    auto bind = [&]<typename Pointer>(Pointer &function, const char *name) {
      function = reinterpret_cast<Pointer>(driver.findSymbol(name));
    };
    bind(pushContext, "cuCtxPushCurrent_v2");
    bind(popContext, "cuCtxPopCurrent_v2");
    bind(allocate, "cuMemAllocAsync");
    bind(free, "cuMemFreeAsync");
  }

  /// Needs the GIL.
  static const Pool &of(const Device &device) {
    static auto *pools = new std::map<const Driver *, Pool>;
    return pools->try_emplace(&device.driver(), device.driver()).first->second;
  }

  /// Returns a CUresult.
  template <typename Action>
  int inContext(const Device &device, Action action) const {
    if (int failure = pushContext(device.context()))
      return failure;
    int result = action();
    void *popped = nullptr;
    popContext(&popped);
    return result;
  }

  int (*pushContext)(void *);
  int (*popContext)(void **);
  int (*allocate)(DeviceAddress *, size_t, runtime::Stream);
  int (*free)(DeviceAddress, runtime::Stream);
};
} // namespace

/// The CUresult of a GPU with no memory pools.
static constexpr int notSupported = 801;

Memory::Memory(const Device &device, size_t bytes, StreamHandle stream)
    : device(device), stream(stream) {
  if (bytes == 0)
    return;
  const Pool &pool = Pool::of(device);
  int result = notSupported;
  if (pool.allocate && pool.free)
    result = pool.inContext(
        device, [&] { return pool.allocate(&start, bytes, toStream(stream)); });
  if (result == notSupported) {
    start = take(device.allocate(bytes));
    return;
  }
  plan::Status status = device.driver().check(result, "cuMemAllocAsync");
  if (!status.ok())
    raise(plan::makeError(status.code(), "cannot allocate %zu bytes on %s: %s",
                          bytes, device.properties().name.c_str(),
                          status.message().c_str()));
  isPooled = true;
}

Memory::~Memory() {
  // Freeing fails only in a context that has failed, and said so, already.
  if (!isPooled) {
    (void)device.free(start);
    return;
  }
  const Pool &pool = Pool::of(device);
  pool.inContext(device, [&] { return pool.free(start, toStream(stream)); });
}

static const Device *openGPU(int ordinal) {
  return take(Device::open(getDefaultDriver(), ordinal));
}

/// A simulator that already stands in for the driver is used in place of the
/// one at `path`, so that the process has one kind of simulated address.
static const Device *openSimulator(const nb::bytes &path,
                                   const std::optional<std::string> &target) {
  if (!defaultDriver && std::getenv("EINSUM_CUDA_DRIVER"))
    if (plan::Result<Driver *> named = Driver::open(); named.ok())
      defaultDriver = *named;
  Driver *driver = defaultDriver;
  if (!driver || !check::Simulator::isSimulator(*driver))
    driver = take(Driver::open(path.c_str()));
  if (target)
    return take(check::Simulator::open(*driver, *target)).device;
  return take(Device::open(*driver, 0));
}

void bindDevices(nb::module_ &module) {
  nb::class_<Device>(module, "Device")
      .def_prop_ro("ordinal", &Device::ordinal)
      .def_prop_ro("name", [](const Device &d) { return d.properties().name; })
      .def_prop_ro("architecture",
                   [](const Device &d) { return d.properties().architecture; })
      .def_prop_ro("memory_bytes",
                   [](const Device &d) { return d.properties().memoryBytes; })
      .def_prop_ro("is_simulated",
                   [](const Device &d) {
                     return check::Simulator::isSimulator(d.driver());
                   })
      .def_prop_ro("has_default_driver",
                   [](const Device &d) { return &d.driver() == defaultDriver; })
      .def("__hash__",
           [](const Device &d) { return reinterpret_cast<intptr_t>(&d); })
      .def(
          "__eq__", [](const Device &a, const Device &b) { return &a == &b; },
          nb::is_operator())
      .def("order_after",
           [](const Device &d, StreamHandle waiter, StreamHandle producer) {
             if (normalizeStream(waiter) != normalizeStream(producer))
               require(d.orderAfter(toStream(waiter), toStream(producer)));
           })
      .def("upload",
           [](const Device &d, DeviceAddress to, uintptr_t from, size_t bytes,
              StreamHandle stream) {
             require(withoutGIL([&] {
               return d.copyToDevice(to, reinterpret_cast<void *>(from), bytes,
                                     toStream(stream));
             }));
           })
      .def("download", [](const Device &d, uintptr_t to, DeviceAddress from,
                          size_t bytes, StreamHandle stream) {
        require(withoutGIL([&] {
          return d.copyToHost(reinterpret_cast<void *>(to), from, bytes,
                              toStream(stream));
        }));
      });

  nb::class_<Memory>(module, "Memory")
      .def(nb::init<const Device &, size_t, StreamHandle>())
      .def_prop_ro("address", &Memory::address);

  module.def("describe_driver", [] {
    Driver &driver = getDefaultDriver();
    return nb::make_tuple(driver.path(), driver.version(),
                          driver.deviceCount());
  });
  module.def("open_gpu", openGPU, nb::rv_policy::reference);
  module.def("open_simulator", openSimulator, nb::arg("path"),
             nb::arg("target").none(), nb::rv_policy::reference);
}

} // namespace einsum::python
