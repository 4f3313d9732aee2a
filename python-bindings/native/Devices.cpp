// Drivers, devices and their memory.

#include "Devices.h"

#include "Releases.h"
#include "einsum/Check/Simulator.h"

#include <set>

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

/// The devices that have allocated from their pools. The GIL guards it.
static std::set<const Device *> &pooledDevices() {
  static auto *devices = new std::set<const Device *>;
  return *devices;
}

Memory::Memory(const Device &device, size_t bytes, StreamHandle stream,
               bool isInGraph)
    : device(device), stream(stream), isInGraph(isInGraph) {
  pooledDevices().insert(&device);
  if (device.properties().hasMemoryPools)
    start = take(device.allocateOn(toStream(stream), bytes));
  else if (!isInGraph)
    start = take(device.allocate(bytes));
  else
    raise(PyExc_RuntimeError, "a workspace cannot be captured in a graph on " +
                                  device.properties().name +
                                  ", which has no memory pools");
}

Memory::~Memory() {
  // Freeing fails only in a context that has failed, and said so, already.
  plan::Result<bool> isCapturing = device.isCapturing(toStream(stream));
  if (!isInGraph && isCapturing.ok() && *isCapturing)
    retire({nullptr, [device = &device, start = start](void *) {
              if (device->synchronize().ok())
                (void)device->free(start);
            }});
  else if (device.properties().hasMemoryPools)
    (void)device.freeOn(toStream(stream), start);
  else
    (void)device.free(start);
}

static void keepUntilIdle(const Device &device, nb::handle object) {
  retire({object.inc_ref().ptr(), [&device](void *kept) {
            // It fails only in a context that runs nothing more.
            (void)device.synchronize();
            nb::gil_scoped_acquire acquire;
            nb::handle(static_cast<PyObject *>(kept)).dec_ref();
          }});
}

static void releaseMemory() {
  releaseAll();
  for (const Device *device : std::set(pooledDevices()))
    require(withoutGIL([&] { return device->trimPool(); }));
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
      .def("is_capturing",
           [](const Device &d, StreamHandle stream) {
             return take(d.isCapturing(toStream(stream)));
           })
      .def("keep_until_idle", keepUntilIdle)
      .def("copy",
           [](const Device &d, DeviceAddress to, DeviceAddress from,
              size_t bytes, StreamHandle stream) {
             require(d.copy(to, from, bytes, toStream(stream)));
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
  module.def("release_all", releaseMemory);
  module.def("open_gpu", openGPU, nb::rv_policy::reference);
  module.def("open_simulator", openSimulator, nb::arg("path"),
             nb::arg("target").none(), nb::rv_policy::reference);
}

} // namespace einsum::python
