// One numbering for the `index` values of a host function.
//
// Each op lists its own symbols, so the maps of two ops cannot be compared or
// added. Read through this class they are polynomials over the same symbols.

#ifndef EINSUM_HOST_SYMBOLS_H
#define EINSUM_HOST_SYMBOLS_H

#include "einsum/Layout/Size.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/AffineMap.h"
#include "llvm/ADT/SetVector.h"

namespace einsum {

using Sizes = llvm::SmallVector<Size, 4>;

/// The strides of a dense row-major tensor.
Sizes getDenseStrides(llvm::ArrayRef<Size> shape);

Size productOf(llvm::ArrayRef<Size> sizes);

/// A run-time stride is typically that of a dense tensor.
int64_t getTypicalStride(llvm::ArrayRef<Size> shape, bool isColumnMajor,
                         size_t axis, Facts facts);

class Symbols {
public:
  /// The `index` arguments of `function` get the first numbers.
  explicit Symbols(mlir::func::FuncOp function);

  /// A constant, or else a symbol, which is numbered if it is new.
  Size read(mlir::Value value);
  /// `expr` is made of sums, products, constants and the symbols `operands`.
  Size read(mlir::AffineExpr expr, mlir::ValueRange operands);
  Sizes read(mlir::AffineMap map, mlir::ValueRange operands);

  /// The symbols for an op that speaks of `sizes`: all the function's, and then
  /// the others that are used.
  llvm::SmallVector<mlir::Value> getOperands(llvm::ArrayRef<Size> sizes) const;
  /// The inverses of `read`. `operands` must have each symbol that is used.
  mlir::AffineExpr write(const Size &size, mlir::ValueRange operands) const;
  mlir::AffineMap writeMap(llvm::ArrayRef<Size> sizes,
                           mlir::ValueRange operands) const;
  /// Computes `size` with `arith` ops.
  mlir::Value build(mlir::OpBuilder &builder, mlir::Location loc,
                    const Size &size) const;

  /// `size` in a full trip of every loop, which is its largest value if it is
  /// an extent or a product of extents.
  Size inFullTrips(const Size &size);

  /// The value of `size` where the function's symbols have their typical ones.
  double typical(const Size &size);

  /// The symbols, by number.
  llvm::ArrayRef<mlir::Value> getValues() const { return values.getArrayRef(); }

private:
  mlir::MLIRContext *context;
  size_t argumentCount;
  llvm::SetVector<mlir::Value> values;
  llvm::SmallVector<SymbolFacts> facts;
};

} // namespace einsum

#endif // EINSUM_HOST_SYMBOLS_H
