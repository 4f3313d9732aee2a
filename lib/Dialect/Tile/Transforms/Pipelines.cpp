#include "einsum/Conversion/TileToNVVM/Passes.h"
#include "einsum/Dialect/Tile/Transforms/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;
using namespace einsum;

void tile::addSchedulingPasses(OpPassManager &manager,
                               const BackEndOptions &options) {
  OpPassManager &functions = manager.nest<func::FuncOp>();
  functions.addPass(createSelectSchedulePass(
      {options.target, options.maxSharedBytes, options.schedule, options.splitK,
       options.hopper},
      options.advisor));
  functions.addPass(createSplitKPass({options.target, options.maxSharedBytes}));
}

void tile::addLoweringPasses(OpPassManager &manager,
                             const BackEndOptions &options) {
  OpPassManager &functions = manager.nest<func::FuncOp>();
  functions.addPass(
      createTileForGPUPass({options.target, options.maxSharedBytes}));
  if (options.padSharedMemory)
    functions.addPass(
        createPadSharedMemoryPass({options.target, options.maxSharedBytes}));
  if (options.pipeline)
    functions.addPass(createPipelinePass());
  manager.addPass(createConvertTileToNVVMPass({options.target}));
}
