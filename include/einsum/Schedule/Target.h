// The chips that kernels are compiled for. Every hardware number that the
// compiler uses has its one name here.

#ifndef EINSUM_SCHEDULE_TARGET_H
#define EINSUM_SCHEDULE_TARGET_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <cstdint>

namespace einsum {

constexpr int registersPerMultiprocessor = 65536;
constexpr int maxRegistersPerThread = 255;
constexpr int maxThreadsPerBlock = 1024;
/// On one multiprocessor, for every chip.
constexpr int maxResidentBlocks = 16;
/// Shared memory that the driver sets aside for each resident block.
constexpr int64_t sharedBytesReservedPerBlock = 1024;
/// The shared memory of a block that every chip from sm_80 on allows.
constexpr int64_t portableSharedBytes = int64_t{99} * 1024;

/// An architecture's limits, and the datasheet rates of its best-known card.
/// The rates steer choices and models. They are not measurements.
struct Target {
  /// As ptxas spells it, such as "sm_90a".
  llvm::StringRef name;
  /// The card that the rates describe.
  llvm::StringRef card;
  /// The compute capability times ten.
  int capability;
  int64_t sharedBytesPerBlock;
  int64_t sharedBytesPerMultiprocessor;
  int threadsPerMultiprocessor;
  int multiprocessors;
  double clockHz;
  double dramBytesPerSecond;
  int64_t l2Bytes;
  /// Multiply-adds per clock and multiprocessor. Zero: there is no such unit.
  double scalarF32Rate, scalarF64Rate;
  double matrixF16Rate, matrixTF32Rate, matrixF64Rate, matrixI8Rate;

  bool hasAsyncCopy() const { return capability >= 80; }
  bool hasMatrixStore() const { return capability >= 90; }
  /// `wgmma`, TMA and `setmaxnreg`.
  bool hasWarpgroups() const { return name == "sm_90a"; }
};

llvm::ArrayRef<Target> allTargets();

/// The target with exactly this name, or null.
const Target *findTarget(llvm::StringRef name);

} // namespace einsum

#endif // EINSUM_SCHEDULE_TARGET_H
