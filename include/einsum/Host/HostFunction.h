// The attributes of a host function, and the sizes that its ops speak of.
//
// A size is an affine expression with no dimensions, over `index` values. For
// a parameter, those are the function's `index` arguments, in order.

#ifndef EINSUM_HOST_HOSTFUNCTION_H
#define EINSUM_HOST_HOSTFUNCTION_H

#include "einsum/Dialect/Tile/IR/Tile.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/AffineMap.h"

namespace einsum {

/// With `tile.narrow`, spans and products of extents are below this.
constexpr int64_t kNarrowLimit = int64_t{1} << 31;

/// What an argument of a host function is to its callers, and what they
/// promise. It is the dictionary `tile.parameter`, less the fields that have
/// their default. A variant's facts may be stronger than these promises.
struct Parameter {
  /// Returns nothing if the argument has no description.
  static std::optional<Parameter> read(mlir::BlockArgument argument);
  mlir::NamedAttribute toAttribute(mlir::Builder &builder) const;

  std::string name;
  /// Its place in the function as written, or -1.
  int64_t argument = -1;
  int64_t result = -1;
  /// Its integers are unsigned.
  bool isUnsigned = false;

  // Of a buffer.
  mlir::AffineMap shape;
  mlir::AffineMap strides;
  int64_t alignment = 0;

  // Of a symbol.
  bool isStride = false;
  /// Its typical value is only a guess.
  bool isOpen = false;
  std::optional<int64_t> min, max;
  int64_t multipleOf = 1;
};

/// The `index` arguments.
llvm::SmallVector<mlir::Value> getSymbols(mlir::func::FuncOp function);

/// The integer attribute `fact` of a function's argument, or `fallback`.
int64_t getFact(mlir::Value argument, llvm::StringRef fact, int64_t fallback);

/// The typical value of each of `symbols`.
llvm::SmallVector<int64_t> getTypicalValues(mlir::ValueRange symbols);

/// The value of `size`. It is a double so that it cannot overflow, and exact
/// below 2^53.
double estimate(mlir::AffineExpr size, llvm::ArrayRef<int64_t> symbols);

/// The product of the values of `sizes`.
double estimateProduct(llvm::ArrayRef<mlir::AffineExpr> sizes,
                       llvm::ArrayRef<int64_t> symbols);

/// The bytes of one element of a `!tile.buffer` value.
int64_t getBufferElementBytes(mlir::Value buffer);

/// Whether any extent or stride of `kernel` depends on a symbol.
bool hasRunTimeSizes(tile::KernelOp kernel);

/// Whether an extent or a stride of `kernel` uses its symbol `position`.
bool usesSymbol(tile::KernelOp kernel, unsigned position);

/// The symbols of `kernel`, with those that change from trip to trip replaced
/// by their largest values. Nothing unless that makes each extent, and each
/// stride's magnitude, its largest too. The function must have `tile.narrow`.
std::optional<llvm::SmallVector<mlir::Value>>
getLargestSymbols(tile::KernelOp kernel);

/// The buffer that `buffer` is an offset of, or null.
mlir::Value getOuterBuffer(mlir::Value buffer);

/// The argument or scratch buffer that `buffer` is, or lies in.
mlir::Value getWholeBuffer(mlir::Value buffer);

int64_t getSliceCount(mlir::func::FuncOp function);

} // namespace einsum

#endif // EINSUM_HOST_HOSTFUNCTION_H
