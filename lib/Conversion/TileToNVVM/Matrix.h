// Products of tiles in registers, as `mma.sync` instructions.

#ifndef EINSUM_LIB_CONVERSION_TILETONVVM_MATRIX_H
#define EINSUM_LIB_CONVERSION_TILETONVVM_MATRIX_H

#include "Registers.h"
#include "einsum/Schedule/Target.h"

namespace einsum::tile {

Registers lowerMma(Emitter &emitter, const Target &target, MmaOp op,
                   Registers &lhs, Registers &rhs, Registers &total);

/// What a product with a lag adds to its loop.
struct Lagging {
  mlir::Block *body = nullptr;
  /// New arguments of the loop's body, which start as zeros, and their values
  /// for the next trip.
  Values carried, next;
  /// Emits the instructions that the last trip leaves over, and gives the
  /// total.
  std::function<Registers()> finish;
};

/// Gives the total without the last instructions. Emits `copies` among the
/// others. They fill a stage that is read `distance` trips later.
Registers lowerLaggingMma(Emitter &emitter, MmaOp op, Registers &lhs,
                          Registers &rhs, Registers &total, Postponed &copies,
                          int distance, Lagging &lagging);

} // namespace einsum::tile

#endif // EINSUM_LIB_CONVERSION_TILETONVVM_MATRIX_H
