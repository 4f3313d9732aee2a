// The element types, and NumPy's rules for mixing them.

#ifndef EINSUM_DIALECT_EINSUM_IR_ELEMENTTYPES_H
#define EINSUM_DIALECT_EINSUM_IR_ELEMENTTYPES_H

#include "mlir/IR/Types.h"

namespace einsum {

/// Whether `type` is f16, bf16, f32, f64, complex<f32>, complex<f64>, i1, or an
/// integer of 8, 16, 32 or 64 bits. The functions below require such types.
bool isSupportedElementType(mlir::Type type);

/// The bytes that an element takes in memory. An i1 takes one.
int64_t getElementBytes(mlir::Type type);

/// Whether `type` is f16 or bf16.
bool isHalf(mlir::Type type);

/// The type of a complex number's parts, or `type` itself.
mlir::Type getRealType(mlir::Type type);

/// `type` without its signedness, if it has one.
mlir::Type getSignlessType(mlir::Type type);

/// The type in which sums of `type` are formed: f32 for halves, else `type`.
mlir::Type getAccumulatorType(mlir::Type type);

/// NumPy's `can_cast(from, to, "safe")`.
bool canConvertSafely(mlir::Type from, mlir::Type to);

/// NumPy's `result_type` of one or more types. f16 with bf16 gives f32.
mlir::Type promoteTypes(llvm::ArrayRef<mlir::Type> types);

} // namespace einsum

#endif // EINSUM_DIALECT_EINSUM_IR_ELEMENTTYPES_H
