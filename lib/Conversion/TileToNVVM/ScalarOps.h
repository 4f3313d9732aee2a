// The scalar ops of a kernel, converted by upstream's patterns before its tiles
// are unrolled.

#ifndef EINSUM_LIB_CONVERSION_TILETONVVM_SCALAROPS_H
#define EINSUM_LIB_CONVERSION_TILETONVVM_SCALAROPS_H

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Rewrite/FrozenRewritePatternSet.h"

namespace einsum::tile {

class ScalarConverter {
public:
  explicit ScalarConverter(mlir::MLIRContext *context);

  /// Turns the `arith`, `math` and `complex` ops in `function` into `llvm` ops,
  /// with casts where they meet other ops.
  mlir::LogicalResult convert(mlir::Operation *function);

private:
  mlir::LLVMTypeConverter types;
  mlir::FrozenRewritePatternSet expandComplex, toLLVM;
};

} // namespace einsum::tile

#endif // EINSUM_LIB_CONVERSION_TILETONVVM_SCALAROPS_H
