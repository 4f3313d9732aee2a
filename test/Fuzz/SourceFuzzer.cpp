// A .mlir file, as far as the limits that are checked before MLIR parses it.

#include "Harness.h"

#include "einsum/Registration/Source.h"

static void fuzz(std::string_view input) {
  auto source = llvm::expectedToOptional(einsum::prepareSource(input, "fuzz"));
  if (source && !input.starts_with("ML\xEFR"))
    require(!(*source)->getBuffer().contains('\r'));
}
