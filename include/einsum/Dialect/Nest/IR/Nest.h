// The nest dialect. NestOps.td describes it.

#ifndef EINSUM_DIALECT_NEST_IR_NEST_H
#define EINSUM_DIALECT_NEST_IR_NEST_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace einsum::nest {
bool isBuffer(mlir::Type type);
} // namespace einsum::nest

#include "einsum/Dialect/Nest/IR/NestDialect.h.inc"
#define GET_OP_CLASSES
#include "einsum/Dialect/Nest/IR/NestOps.h.inc"

#endif // EINSUM_DIALECT_NEST_IR_NEST_H
