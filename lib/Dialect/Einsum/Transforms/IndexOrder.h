// Chooses the order of a tensor's axes from the steps that touch it. No IR.
//
// A kernel tiles a step by groups of indices. A group is the indices that the
// same tensors of the step have: M, N, K or batch in a matrix product. A block
// moves a tensor in contiguous runs only as far as the tensor's fastest axes
// stay in one group, and it enumerates a group in one order for all tensors.

#ifndef EINSUM_LIB_DIALECT_EINSUM_TRANSFORMS_INDEXORDER_H
#define EINSUM_LIB_DIALECT_EINSUM_TRANSFORMS_INDEXORDER_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

#include <cstdint>

namespace einsum {

/// Axes of a tensor, the fastest first.
using AxisOrder = llvm::SmallVector<unsigned, 8>;

/// Another tensor of a step, as it bears on the one being laid out.
struct Peer {
  /// Bit `a` says whether the peer has the index of our axis `a`.
  uint64_t sharedAxes = 0;
  /// Those axes in the peer's order. It is empty while that is undecided.
  AxisOrder order;
  /// Whether `order` starts with the peer's own fastest index.
  bool isFastest = false;
  /// Its number of elements, relative to ours.
  double relativeSize = 1;
};

/// A step that reads or writes the tensor being laid out.
struct StepAccess {
  /// At most two.
  llvm::SmallVector<Peer, 2> peers;
  /// Whether the step is tiled as a matrix product. Its tiles then do not span
  /// the batch, and pass through shared memory. Any other step streams all its
  /// tensors along one index.
  bool isMatrixProduct = false;
  /// Whether its instruction reads shared memory only along the sum.
  bool wantsSumFastest = false;
};

struct IndexOrder {
  AxisOrder axes;
  /// The number of leading axes that the first reader sees as one index.
  /// Padding belongs after them. It is 0 where padding would not help.
  unsigned rowAxes = 0;
};

/// Returns the best order for a tensor with these typical extents. There is at
/// least one reader.
IndexOrder chooseIndexOrder(llvm::ArrayRef<int64_t> extents,
                            int64_t elementBytes, const StepAccess &writer,
                            llvm::ArrayRef<StepAccess> readers);

/// Returns the stride of rows of `length` elements: a multiple of 32 bytes, or
/// else of 16, unless that wastes too much.
int64_t getPaddedLength(int64_t length, int64_t elementBytes);

} // namespace einsum

#endif // EINSUM_LIB_DIALECT_EINSUM_TRANSFORMS_INDEXORDER_H
