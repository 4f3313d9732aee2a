#include "einsum/Conversion/TileToNVVM/Passes.h"
#include "einsum/Dialect/Tile/IR/Tile.h"
#include "einsum/Dialect/Tile/Transforms/Passes.h"
#include "einsum/Schedule/Chain.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace einsum;

void tile::addSchedulingPasses(OpPassManager &manager,
                               const BackEndOptions &options) {
  OpPassManager &functions = manager.nest<func::FuncOp>();
  functions.addPass(createSelectSchedulePass(
      {.schedule = options.schedule, .splitK = options.splitK},
      options.advisor));
  functions.addPass(createSplitKPass());

  // The kernels that add up the parts of split sums exist only now.
  SmallVector<StringRef> ofSums;
  for (StringRef entry : llvm::split(options.schedule, ';'))
    if (splitOverride(entry).first.ends_with(sumKernelSuffix))
      ofSums.push_back(entry);
  if (!ofSums.empty())
    functions.addPass(createSelectSchedulePass(
        {.schedule = llvm::join(ofSums, ";"), .splitK = false}));
}

void tile::addLoweringPasses(OpPassManager &manager,
                             const BackEndOptions &options) {
  OpPassManager &functions = manager.nest<func::FuncOp>();
  functions.addPass(createTileForGPUPass());
  if (options.padSharedMemory)
    functions.addPass(createPadSharedMemoryPass());
  if (options.pipeline)
    functions.addPass(createPipelinePass());
  functions.addPass(createAllocateSharedMemoryPass());
  functions.addPass(createInsertBarriersPass());
  manager.addPass(createConvertTileToNVVMPass());
}
