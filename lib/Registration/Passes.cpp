#include "einsum/Registration/Passes.h"

#include "einsum/Compiler/Pipelines.h"
#include "einsum/Conversion/EinsumToLinalg/Passes.h"
#include "einsum/Conversion/LinalgToNest/Passes.h"
#include "einsum/Conversion/NestToTile/Passes.h"
#include "einsum/Conversion/TileToNVVM/Passes.h"
#include "einsum/Dialect/Einsum/Transforms/Passes.h"
#include "einsum/Dialect/Nest/Transforms/Passes.h"
#include "einsum/Dialect/Tile/Transforms/Passes.h"
#include "einsum/Host/Passes.h"

#include "mlir/Transforms/Passes.h"

#include <mutex>

void einsum::registerPasses() {
  static std::once_flag once;
  std::call_once(once, [] {
    registerEinsumDialectPasses();
    registerEinsumToLinalgPasses();
    registerLinalgToNestPasses();
    nest::registerNestPasses();
    registerNestToTilePasses();
    registerHostPasses();
    tile::registerTilePasses();
    tile::registerTileToNVVMPasses();
    registerPipelines();

    mlir::registerCanonicalizerPass();
    mlir::registerCSEPass();
    mlir::registerSymbolDCEPass();
  });
}
