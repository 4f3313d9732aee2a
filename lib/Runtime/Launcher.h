// Turns one variant's launches into driver calls.

#ifndef EINSUM_LIB_RUNTIME_LAUNCHER_H
#define EINSUM_LIB_RUNTIME_LAUNCHER_H

#include "CallChecker.h"
#include "DriverApi.h"

namespace einsum::runtime {

/// A checked call, with its context current and its variant's code loaded.
struct Invocation {
  const Driver &driver;
  Stream stream;
  const Call &call;
  int multiprocessors;
  /// One for each launch.
  const cuda::Kernel *kernels;
};

/// The function must be verified, and outlive the launcher.
class Launcher {
public:
  Launcher(const plan::Function &function, const plan::Variant &variant);

  bool guardsHold(const Call &call, int multiprocessors) const;
  /// Says which guard fails.
  std::string describeFailedGuard(const Call &call, int multiprocessors) const;

  Status launchAll(const Invocation &invocation) const;
  Status launchOne(const Invocation &invocation, size_t launch) const;

private:
  using Slot = plan::Program::Slot;
  struct MapSlots {
    Slot offset;
    std::vector<Slot> extents, strides, box, elementStrides;
  };
  struct LaunchSlots {
    std::array<Slot, 3> grid;
    /// The value or the offset of each argument.
    std::vector<Slot> arguments;
    std::vector<MapSlots> maps;
    /// Where its tensor maps start among those of all launches.
    size_t firstMap;
  };
  class Run;

  /// The index of the first guard that fails, alignment guards first.
  std::optional<size_t> findFailedGuard(const Call &call,
                                        int multiprocessors) const;

  const plan::Function &function;
  const plan::Variant &variant;
  MemoizedProgram program;
  /// The guards need only the program's first `guardSlots` instructions.
  std::vector<Slot> guards;
  size_t guardSlots = 0;
  std::vector<LaunchSlots> launches;
  size_t mapCount = 0, mostArguments = 0;
};

} // namespace einsum::runtime

#endif // EINSUM_LIB_RUNTIME_LAUNCHER_H
