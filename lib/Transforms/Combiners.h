// Recognises how the body of a linalg op accumulates, and builds sums.

#ifndef EINSUM_LIB_TRANSFORMS_COMBINERS_H
#define EINSUM_LIB_TRANSFORMS_COMBINERS_H

#include "einsum/Dialect/Tile/IR/Tile.h"

namespace einsum {

namespace tile {
enum class Combiner : uint8_t {
  Add,
  Mul,
  And,
  Or,
  Max,
  Min,
  MaxUnsigned,
  MinUnsigned,
  MaxNumber,
  MinNumber
};
constexpr llvm::StringLiteral combinerNames[] = {
    "add", "mul",  "and",  "or",     "max",
    "min", "maxu", "minu", "maxnum", "minnum"};
} // namespace tile

/// `yielded = combine(accumulator, term)`, where the term is the product of
/// `factors`, negated if `subtracts`.
struct Accumulation {
  tile::Combiner combiner;
  /// An op that combines two values in this way.
  llvm::StringRef opName;
  llvm::SmallVector<mlir::Value, 2> factors;
  bool subtracts = false;
};

/// Returns nothing unless the combining op is the accumulator's only user. The
/// term of a sum of floats is split into two factors if it is a product.
std::optional<Accumulation> matchAccumulation(mlir::Value yielded,
                                              mlir::Value accumulator);

/// Whether `value` is a constant that changes nothing when it is combined.
bool isIdentity(mlir::Value value, tile::Combiner combiner);

/// `value` is an element of a dense attribute, of any signedness.
mlir::Value createConstant(mlir::OpBuilder &b, mlir::Location loc,
                           mlir::Type type, mlir::Attribute value);
mlir::Value createZero(mlir::OpBuilder &b, mlir::Location loc, mlir::Type type);

/// For booleans, the sum is "or".
mlir::Value createAdd(mlir::OpBuilder &b, mlir::Location loc, mlir::Value lhs,
                      mlir::Value rhs);

} // namespace einsum

#endif // EINSUM_LIB_TRANSFORMS_COMBINERS_H
