#include "einsum/Registration/Passes.h"

#include "mlir/Transforms/Passes.h"

#include <mutex>

void einsum::registerPasses() {
  static std::once_flag once;
  std::call_once(once, [] {
    mlir::registerCanonicalizerPass();
    mlir::registerCSEPass();
    mlir::registerSymbolDCEPass();
  });
}
