// The passes over the tile dialect. Link EinsumTileTransforms, or
// EinsumTilePipelines for the functions that add them to a pass manager.

#ifndef EINSUM_DIALECT_TILE_TRANSFORMS_PASSES_H
#define EINSUM_DIALECT_TILE_TRANSFORMS_PASSES_H

#include "mlir/Pass/Pass.h"

namespace einsum::tile {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "einsum/Dialect/Tile/Transforms/Passes.h.inc"

/// As einsum::CompileOptions::advisor.
using ScheduleAdvisor = std::function<std::string(
    const std::string &key, const std::vector<std::string> &ranked)>;

std::unique_ptr<mlir::Pass>
createSelectSchedulePass(SelectSchedulePassOptions options,
                         ScheduleAdvisor advisor);

struct BackEndOptions {
  /// As the option of --einsum-select-schedule.
  std::string schedule;
  ScheduleAdvisor advisor;
  bool splitK = true, padSharedMemory = true, pipeline = true;
};

/// Adds, to a manager of modules, the passes that settle which kernels there
/// are and give each a schedule.
void addSchedulingPasses(mlir::OpPassManager &manager,
                         const BackEndOptions &options);

/// Adds those that turn scheduled kernels into NVVM.
void addLoweringPasses(mlir::OpPassManager &manager,
                       const BackEndOptions &options);

} // namespace einsum::tile

#endif // EINSUM_DIALECT_TILE_TRANSFORMS_PASSES_H
