//===- Launch.h - One launch of a kernel ------------------------*- C++ -*-===//

#ifndef EINSUM_LIB_SIMULATOR_LAUNCH_H
#define EINSUM_LIB_SIMULATOR_LAUNCH_H

#include "Chip.h"
#include "GlobalAccess.h"
#include "Program.h"
#include "Signals.h"

#include <atomic>
#include <optional>
#include <set>

namespace einsum::sim {

struct LaunchShape {
  Dim3 grid{1, 1, 1}, block{1, 1, 1}, cluster{1, 1, 1};
  uint32_t dynamicShared = 0;
  /// The launch before may still be running when this one starts.
  bool overlaps = false;
};

struct Launch {
  const Kernel &kernel;
  DeviceMemory &memory;
  LaunchShape shape;
  std::vector<uint8_t> parameters;
  bool strict = false;
  /// The most warp instructions that one cluster may take.
  uint64_t stepLimit = 0;

  Signals signals;

  /// Guards the members below it.
  std::mutex mutex;
  LaunchFootprint footprint;
  std::set<uint32_t> warnedLines;
  /// The lowest cluster that has faulted. Higher ones give up.
  std::atomic<uint64_t> firstFault = ~uint64_t{0};

  uint32_t sharedBytes() const {
    return shape.dynamicShared
               ? kernel.dynamicSharedOffset() + shape.dynamicShared
               : kernel.staticSharedBytes;
  }
};

constexpr Dim3 delinearize(uint64_t index, const Dim3 &size) {
  return {uint32_t(index % size[0]), uint32_t(index / size[0] % size[1]),
          uint32_t(index / size[0] / size[1])};
}

constexpr uint64_t linearize(const Dim3 &index, const Dim3 &size) {
  return index[0] + size[0] * (index[1] + uint64_t{size[1]} * index[2]);
}

constexpr Dim3 divide(const Dim3 &a, const Dim3 &b) {
  return {a[0] / b[0], a[1] / b[1], a[2] / b[2]};
}

/// Runs the clusters that hold `blocks`, or all of them, on up to `threads`
/// host threads, and adds to `counters`. Throws the fault of the lowest
/// cluster.
void runLaunch(Launch &launch,
               const std::optional<std::vector<uint64_t>> &blocks,
               unsigned threads, einsum_sim_counters &counters);

} // namespace einsum::sim

#endif // EINSUM_LIB_SIMULATOR_LAUNCH_H
