// The simulator's library, loaded as a driver, with its extra controls.

#ifndef EINSUM_CHECK_SIMULATOR_H
#define EINSUM_CHECK_SIMULATOR_H

#include "einsum-c/Simulator.h"
#include "einsum/Runtime/Driver.h"

namespace einsum::check {

/// One simulated chip.
struct Simulator {
  /// `driver` must be the simulator's library, and `target` a proper name.
  static plan::Result<Simulator> open(runtime::Driver &driver,
                                      const std::string &target);
  static bool isSimulator(const runtime::Driver &driver) {
    return driver.findSymbol("einsum_sim_version") != nullptr;
  }

  /// Like einsum_sim_alloc_lazy, on this device. Device::free releases it.
  plan::Result<runtime::DeviceAddress>
  allocateLazily(uint64_t size, einsum_sim_fill fill, void *user) const;

  const runtime::Device *device = nullptr;
  decltype(&einsum_sim_visit_written) visitWritten = nullptr;
  decltype(&einsum_sim_reset_written) resetWritten = nullptr;
  decltype(&einsum_sim_select_blocks) selectBlocks = nullptr;
  decltype(&einsum_sim_get_counters) getCounters = nullptr;
};

} // namespace einsum::check

#endif // EINSUM_CHECK_SIMULATOR_H
