// Keeps the factors that balance each other together. It uses no IR.
//
// The cheapest way to contract 40 matrices and 40 scalars multiplies all the
// scalars first. If each is 0.01, and is written beside a matrix of 100s that
// it normalises, that gives 0 times infinity. The compiler sees no values, so
// it takes the written order as the sign of what belongs together.

#ifndef EINSUM_LIB_DIALECT_EINSUM_TRANSFORMS_MAGNITUDES_H
#define EINSUM_LIB_DIALECT_EINSUM_TRANSFORMS_MAGNITUDES_H

#include "einsum/Order/Order.h"

#include "llvm/ADT/ArrayRef.h"

namespace einsum {

/// Returns, for each operand, the one that it scales: itself, unless it is a
/// scalar. A run of scalars is spread over the run of tensors before it, or
/// over the one after it if the operands start with a scalar. With no tensors,
/// the first scalar stands for one.
std::vector<unsigned> pairScalars(llvm::ArrayRef<bool> isScalar);

/// Returns the path from left to right if `found` multiplies three or more
/// factors of one shape that were written apart, as it would a weight for each
/// sample beside each core, and if that path is modelled at no more than twice
/// the time.
std::optional<order::Path> findWrittenPath(const order::Network &network,
                                           const order::Path &found,
                                           order::Options options);

} // namespace einsum

#endif // EINSUM_LIB_DIALECT_EINSUM_TRANSFORMS_MAGNITUDES_H
