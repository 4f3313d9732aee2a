// Makes one launch of the steps of a team.

#ifndef EINSUM_LIB_CONVERSION_TILETONVVM_TEAMS_H
#define EINSUM_LIB_CONVERSION_TILETONVVM_TEAMS_H

#include "einsum/Schedule/Problem.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/SymbolTable.h"

namespace einsum::tile {

/// Each step in `top` has been lowered to a kernel among `kernels`. Those
/// become device functions, one for all equal steps, and each team gets a
/// kernel that calls them.
mlir::LogicalResult joinTeams(mlir::ModuleOp top, mlir::SymbolTable &kernels,
                              const Machine &machine);

} // namespace einsum::tile

#endif // EINSUM_LIB_CONVERSION_TILETONVVM_TEAMS_H
