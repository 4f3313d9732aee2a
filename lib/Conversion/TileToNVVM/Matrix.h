// Products of tiles in registers, as `mma.sync` instructions.

#ifndef EINSUM_LIB_CONVERSION_TILETONVVM_MATRIX_H
#define EINSUM_LIB_CONVERSION_TILETONVVM_MATRIX_H

#include "Registers.h"
#include "einsum/Schedule/Target.h"

namespace einsum::tile {

Registers lowerMma(Emitter &emitter, const Target &target, MmaOp op,
                   Registers &lhs, Registers &rhs, Registers &total);

} // namespace einsum::tile

#endif // EINSUM_LIB_CONVERSION_TILETONVVM_MATRIX_H
