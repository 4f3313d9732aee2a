// Checks and counts a function at full size, by simulating a few blocks of each
// launch over memory whose contents are computed on demand. Link EinsumCheck.

#ifndef EINSUM_CHECK_PROFILE_H
#define EINSUM_CHECK_PROFILE_H

#include "einsum/Check/Simulator.h"
#include "einsum/Check/StepReader.h"
#include "einsum/Reference/Number.h"
#include "einsum/Runtime/Executable.h"

namespace einsum::check {

struct ProfileOptions {
  /// A value for each of the signature's symbols.
  std::vector<int64_t> symbols;
  /// A value for each scalar, or none for defaultScalar's.
  std::vector<Number> scalars;
  /// For each tensor, the elements by which its address is past a multiple of
  /// 256 bytes. Missing ones are 0.
  std::vector<int64_t> misalignments;
  /// How many blocks of each launch to run: the first, the last, and random
  /// ones. Zero means three, or up to sixteen while they are cheap.
  int64_t blocks = 0;
  uint64_t seed = 0;
  /// Whether to run more blocks where the model of DRAM traffic needs them.
  bool modelTraffic = true;
};

/// What a check passes as the scalar `index` when nobody gives a value.
Number defaultScalar(size_t index, ElementType type);

/// The figures of a launch, or the totals of a function.
struct Figures {
  /// Scaled to the whole grid. Of the fields before `shared_wavefronts`, totals
  /// have only `blocks_run` and `warnings`, which are not scaled.
  einsum_sim_counters counters = {};
  /// The arithmetic that the plan needs, and that done, tile padding included.
  double flopsUseful = 0, flopsIssued = 0;
  /// Modelled: the bytes that cross DRAM, and those of the steps' operands and
  /// results, leaving out partial sums and added transpositions.
  double dramBytes = 0, operandBytes = 0;
  /// The cost model's time, with that of launching.
  double seconds = 0;
  /// The time of the useful arithmetic or of the operands' bytes at datasheet
  /// rates, whichever is longer.
  double floorSeconds = 0;
  /// The share of the multiprocessors that have a block, over all waves.
  double busy = 1;
  Comparison comparison;

  // Each of these is NaN where its denominator is zero.

  /// Shared-memory passes over the conflict-free number.
  double sharedRatio() const;
  /// Global bytes used over bytes moved.
  double loadEfficiency() const;
  double storeEfficiency() const;
  double coalescing() const;
  /// Useful FLOPs for each byte that a thread or a copy asks for.
  double intensity() const;
  double trafficRatio() const;
};

struct LaunchProfile : Figures {
  std::string kernel, schedule;
  /// Resident threads over the most that a multiprocessor holds, as threads and
  /// shared memory limit them. Registers are left out.
  double occupancy = 0;
  /// Whether the useful arithmetic takes longer than the operands' bytes.
  bool arithmeticBound = false;
  /// Whether it adds up the parts of the launch before, with which it is one
  /// step.
  bool addsPartials = false;
  /// The FLOPs per byte loaded of a 64x64 tile of 8- or 16-byte elements, or of
  /// a 128x64 tile of narrower ones.
  double tileIntensity = 0;
  /// The products that the hardware does for each useful one: 3 for 3xtf32.
  double passes = 1;

  double usefulShare() const;
};

struct Profile {
  /// The index of the variant that the call takes.
  size_t variant = 0;
  std::vector<LaunchProfile> launches;
  /// A wrong or stray write makes its comparison fail.
  Figures totals;
};

/// `steps` reads the executable's function. A fault in a kernel is an error.
/// Wrong values are not: see the comparison.
Result<Profile> profile(const runtime::Executable &executable,
                        StepReader &steps, const Simulator &simulator,
                        const ProfileOptions &options = {});

/// The terms and outputs that a whole run computes: a measure of how long the
/// simulator would take.
Result<double> countWork(StepReader &steps, std::span<const int64_t> symbols);

/// The arithmetic that the plan needs.
Result<double> countFlops(StepReader &steps, std::span<const int64_t> symbols);

/// One JSON object with the keys that docs/running.md lists. A figure that is
/// not finite is null.
std::string toJSON(const Profile &profile);

} // namespace einsum::check

#endif // EINSUM_CHECK_PROFILE_H
