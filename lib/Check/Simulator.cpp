#include "einsum/Check/Simulator.h"

namespace einsum::check {

template <typename Function>
static bool find(const runtime::Driver &driver, const char *name,
                 Function &function) {
  function = reinterpret_cast<Function>(driver.findSymbol(name));
  return function != nullptr;
}

static plan::Status notSimulator(const runtime::Driver &driver) {
  return plan::makeError(EINSUM_ERROR_NO_DRIVER,
                         "%s is not this version's simulator",
                         driver.path().c_str());
}

plan::Result<Simulator> Simulator::open(runtime::Driver &driver,
                                        const std::string &target) {
  Simulator sim;
  decltype(&einsum_sim_find_device) findDevice = nullptr;
  if (!find(driver, "einsum_sim_find_device", findDevice) ||
      !find(driver, "einsum_sim_visit_written", sim.visitWritten) ||
      !find(driver, "einsum_sim_reset_written", sim.resetWritten) ||
      !find(driver, "einsum_sim_select_blocks", sim.selectBlocks) ||
      !find(driver, "einsum_sim_get_counters", sim.getCounters))
    return notSimulator(driver);
  int ordinal = 0;
  EINSUM_TRY(driver.check(findDevice(target.c_str(), &ordinal),
                          "einsum_sim_find_device"));
  plan::Result<runtime::Device *> device =
      runtime::Device::open(driver, ordinal);
  if (!device.ok())
    return device.status();
  sim.device = *device;
  return sim;
}

plan::Result<runtime::DeviceAddress>
Simulator::allocateLazily(uint64_t size, einsum_sim_fill fill,
                          void *user) const {
  const runtime::Driver &driver = device->driver();
  decltype(&einsum_sim_alloc_lazy) allocate = nullptr;
  int (*pushContext)(void *) = nullptr;
  int (*popContext)(void **) = nullptr;
  if (!find(driver, "einsum_sim_alloc_lazy", allocate) ||
      !find(driver, "cuCtxPushCurrent_v2", pushContext) ||
      !find(driver, "cuCtxPopCurrent_v2", popContext))
    return notSimulator(driver);
  EINSUM_TRY(driver.check(pushContext(device->context()), "cuCtxPushCurrent"));
  uint64_t address = 0;
  plan::Status allocated = driver.check(allocate(&address, size, fill, user),
                                        "einsum_sim_alloc_lazy");
  void *popped = nullptr;
  EINSUM_TRY(driver.check(popContext(&popped), "cuCtxPopCurrent"));
  EINSUM_TRY(allocated);
  return address;
}

} // namespace einsum::check
