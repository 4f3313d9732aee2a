// From a Source to a verified module.

#ifndef EINSUM_LIB_COMPILER_READSOURCE_H
#define EINSUM_LIB_COMPILER_READSOURCE_H

#include "einsum/Compiler/Compiler.h"

#include "mlir/IR/BuiltinOps.h"

namespace einsum {

/// Sets `module`. A failure has no message if MLIR has emitted one.
Status readSource(const Source &source,
                  mlir::OwningOpRef<mlir::ModuleOp> &module,
                  mlir::MLIRContext &context);

} // namespace einsum

#endif // EINSUM_LIB_COMPILER_READSOURCE_H
