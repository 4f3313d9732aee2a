// The einsum dialect and its ops.

#ifndef EINSUM_DIALECT_EINSUM_IR_EINSUM_H
#define EINSUM_DIALECT_EINSUM_IR_EINSUM_H

#include "einsum/Dialect/Einsum/IR/ElementTypes.h"
#include "einsum/Subscripts/Subscripts.h"
#include "einsum/Types/Precision.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "einsum/Dialect/Einsum/IR/EinsumDialect.h.inc"

#define GET_ATTRDEF_CLASSES
#include "einsum/Dialect/Einsum/IR/EinsumAttrs.h.inc"

#define GET_OP_CLASSES
#include "einsum/Dialect/Einsum/IR/EinsumOps.h.inc"

#endif // EINSUM_DIALECT_EINSUM_IR_EINSUM_H
