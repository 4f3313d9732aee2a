// Where cases run: a GPU, or the simulator's chips.

#ifndef EINSUM_LIB_DRIVERS_RUN_MACHINE_H
#define EINSUM_LIB_DRIVERS_RUN_MACHINE_H

#include "Case.h"
#include "einsum/Check/Simulator.h"

namespace einsum::run {

class Machine {
public:
  /// `request` is "gpu", "gpu:N", "sim", "sim:TARGET", or empty for the first
  /// GPU or else, with a note on standard error, the simulator.
  static Result<Machine> open(const std::string &request, const char *argv0);

  /// The GPU, or null. A simulator that stands in for the driver counts as one
  /// only where "gpu" was asked for.
  const runtime::Device *gpu() const { return device; }
  /// Whether its times mean anything.
  bool isReal() const {
    return device && !Simulator::isSimulator(device->driver());
  }
  /// The target that suits it best.
  const std::string &target() const { return bestTarget; }
  /// Those whose code runs on the GPU, the best last.
  const std::vector<std::string> &gpuTargets() const { return runnable; }
  /// Why no GPU was found, if the simulator stands in unasked.
  const std::string &whyNoGpu() const { return noGpuReason; }
  std::string name() const;

  /// The simulated chip that runs code for `target`.
  Result<Simulator> simulatorFor(const std::string &target) const;

private:
  Status openGpu(int ordinal);

  const runtime::Device *device = nullptr;
  std::string simulatorPath, chip, bestTarget, noGpuReason;
  std::vector<std::string> runnable;
};

} // namespace einsum::run

#endif // EINSUM_LIB_DRIVERS_RUN_MACHINE_H
