// NumPy's arithmetic on one element, in the arith and complex dialects.

#ifndef EINSUM_LIB_CONVERSION_EINSUMTOLINALG_SCALARS_H
#define EINSUM_LIB_CONVERSION_EINSUMTOLINALG_SCALARS_H

#include "mlir/IR/Builders.h"

namespace einsum {

/// Creates scalar ops. Types passed in are the user's, and may be unsigned;
/// the values made are signless.
class ScalarBuilder {
public:
  ScalarBuilder(mlir::OpBuilder &builder, mlir::Location location)
      : b(builder), loc(location) {}

  mlir::Value zero(mlir::Type type);
  /// NumPy's `astype`.
  mlir::Value convert(mlir::Value value, mlir::Type from, mlir::Type to);
  /// The nearest tf32 to an f32, as an f32.
  mlir::Value roundToTF32(mlir::Value value);
  mlir::Value multiply(mlir::Value left, mlir::Value right);
  mlir::Value add(mlir::Value left, mlir::Value right);
  /// True for NaN, and false for -0.
  mlir::Value isNonzero(mlir::Value value);

private:
  mlir::Value convertReal(mlir::Value value, mlir::Type from, mlir::Type to);

  mlir::OpBuilder &b;
  mlir::Location loc;
};

} // namespace einsum

#endif // EINSUM_LIB_CONVERSION_EINSUMTOLINALG_SCALARS_H
