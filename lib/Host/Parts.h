// Finds what a launch needs of the launches before it, if it is to run one
// slice of a loop at a time. In exp(x @ y) @ v, a band of rows of the second
// product needs only that band of the first.

#ifndef EINSUM_LIB_HOST_PARTS_H
#define EINSUM_LIB_HOST_PARTS_H

#include "einsum/Host/Kernels.h"

#include <deque>

namespace einsum {

/// Where to cut. The exit is the last launch of the new loop, whose outputs are
/// stored whole, and `loop` is of its last kernel.
struct LaunchLoop {
  tile::LaunchOp exit;
  unsigned loop = 0;
};

/// A launch, restricted to the rows that one trip needs: for position i of the
/// loop that is cut, position `start + step * i` of `loop`, which is of its
/// last kernel.
struct Part {
  /// An input that another part computes.
  struct Source {
    const Part *part = nullptr;
    unsigned output = 0;
    /// For each loop of the writer: its position where the reader's loops are
    /// all 0, and its steps along each of them. The loop that is cut starts at
    /// 0 and takes steps of 1.
    Sizes starts;
    llvm::SmallVector<llvm::SmallVector<int64_t>> steps;
  };
  struct Kernel {
    KernelShape shape;
    /// Its loop that runs with the cut. It has none if a link that it writes is
    /// the same in all slices.
    std::optional<unsigned> loop;
    /// One for each input. Without a part, the input is read where it lies.
    llvm::SmallVector<Source, 2> sources;
  };

  tile::LaunchOp launch;
  unsigned loop = 0;
  Size start;
  int64_t step = 1;
  llvm::SmallVector<Kernel, 1> kernels;
};

/// The exit's part, and then all those that it needs. Only launches that
/// `mayRepeat` get parts. Empty if the loop cannot be cut.
std::deque<Part> findParts(LaunchLoop cut, Symbols &symbols,
                           llvm::function_ref<bool(tile::LaunchOp)> mayRepeat);

/// The one launch that writes `buffer`, if that is a scratch buffer and the
/// launch is in its block and writes all of it.
tile::LaunchOp findWriter(mlir::Value buffer);

/// The parallel loops of `shape` whose extent is not 1, from the one with the
/// least stride in `output` to the one with the greatest.
llvm::SmallVector<unsigned> getMemoryOrder(const KernelShape &shape,
                                           const BufferAccess &output,
                                           Symbols &symbols);

/// Replaces the exit by a loop that runs `parts`, and erases what is then
/// unused. The loop has `loc`, and its step is a new `tile.chunk`. If it
/// `mayBeShared`, it is marked as such wherever ranges of its trips add up.
void buildLoop(const std::deque<Part> &parts, Symbols &symbols,
               mlir::Location loc, bool mayBeShared);

} // namespace einsum

#endif // EINSUM_LIB_HOST_PARTS_H
