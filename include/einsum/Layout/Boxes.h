// A tile as the boxes that Hopper's copy engine, TMA, moves.
//
// A box covers a range in each of at most five modes of a tensor, and lands in
// shared memory densely, with the swizzle of einsum/Layout/Descriptor.h. A tile
// that is no box is often a few of them.

#ifndef EINSUM_LAYOUT_BOXES_H
#define EINSUM_LAYOUT_BOXES_H

#include "einsum/Layout/Descriptor.h"
#include "einsum/Layout/View.h"

namespace einsum {

struct Boxes {
  struct Dimension {
    int axis, mode, length;
  };
  /// Every mode of the view, in the order of shared memory.
  llvm::SmallVector<Dimension, 5> dimensions;
  /// Its registers number the boxes of one tile.
  Layout repeats;
  int lineBytes = 0;
  /// In a pair of blocks: the bit whose two halves they fetch for each other.
  Bit half;
};

/// The bits of the longest line that TMA could read from a tile of `view`.
Bits longestLine(const View &view, llvm::ArrayRef<int> shape, Facts facts);

/// Whether TMA may store tiles of `view`: no two positions of a tile are one
/// element, and rows end where a vector does.
bool takesBoxes(const View &view, llvm::ArrayRef<int> shape, Facts facts);

/// Nothing if TMA cannot fill `shared` from `view` with a few boxes. If
/// `paired`, it finds a `half` where it can.
std::optional<Boxes> planBoxes(const View &view, const SharedLayout &shared,
                               Facts facts, bool paired = false);

} // namespace einsum

#endif // EINSUM_LAYOUT_BOXES_H
