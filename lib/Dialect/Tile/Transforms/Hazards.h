// Finds two accesses to shared memory that nothing orders.
//
// The search runs a kernel on an abstract state: the accesses that no barrier
// has covered yet, and the stage numbers that loops carry. A loop is followed
// trip by trip until a state repeats, and may end after any trip that its
// bounds allow, or before the first. Stage numbers are computed as the kernel
// computes them, so the search finds out for itself that in
//
//     copy to stage (i + 2) % 3;  commit;  read stage i % 3
//
// the copy overwrites what the last trip read, and the read needs a copy with
// two later groups behind it.

#ifndef EINSUM_LIB_DIALECT_TILE_TRANSFORMS_HAZARDS_H
#define EINSUM_LIB_DIALECT_TILE_TRANSFORMS_HAZARDS_H

#include "einsum/Dialect/Tile/IR/SharedMemory.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace einsum::tile {

/// What one op does to one tile.
struct Access {
  mlir::Operation *op;
  bool writes;
  /// The bytes of the whole tile, which its stages share equally.
  ByteRange range;
  int stages;
  /// Whether it conflicts with something that the same threads do.
  bool contested = false;
  /// Whether the other region of a `tile.specialize` uses the tile too.
  bool handedOver = false;
  /// Whether threads write bytes that `wgmma` or TMA also touches.
  bool needsFence = false;
  /// A copy ahead happens only if `loop` goes on for `trips` more trips.
  mlir::Operation *loop = nullptr;
  int trips = 0;
};

struct Hazard {
  enum Remedy : uint8_t {
    /// A barrier, after `earlier` and before `before`.
    Barrier,
    /// A wait that leaves at most `groups` groups of copies in flight, which
    /// for a `tile.send` is a drain, or a proxy fence. `before` is the barrier,
    /// the `tile.publish` or the terminator that needs it.
    Wait,
    Fence,
    /// `earlier` writes for the other region, and is never published.
    Unpublished,
    /// `earlier` is an overlapped `wgmma`, which a barrier does not wait for.
    Overlapped,
  } remedy;
  mlir::Operation *earlier, *before = nullptr;
  int groups = 0;
};

class HazardFinder {
public:
  /// All tiles have offsets. Between searches, `kernel` may gain and lose
  /// barriers, commits, waits, drains and fences.
  explicit HazardFinder(mlir::Block &kernel);

  /// How far a barrier is trusted.
  enum class Level : uint8_t {
    /// As if it had whatever waits and fences it needs.
    Barriers,
    /// As it is. Each copy's group must be committed before the next barrier.
    Everything,
  };
  /// The first hazard of the kernel, as it would be without the op `ignored`.
  std::optional<Hazard> find(Level level,
                             mlir::Operation *ignored = nullptr) const;

private:
  class Search;

  void track(mlir::Value value);
  /// How many trips of `loop` the search may count on.
  int countSureTrips(mlir::scf::ForOp loop) const;

  mlir::Block &kernel;
  std::vector<Access> accesses;
  /// The accesses of each op. A `tile.specialize` has all that are inside it.
  llvm::DenseMap<mlir::Operation *, llvm::SmallVector<const Access *, 2>> byOp;
  /// The values that the stages of contested accesses and of publications
  /// depend on.
  llvm::DenseSet<mlir::Value> tracked;
};

/// Whether all threads that run `op` wait there for each other.
bool isBarrier(mlir::Operation *op);

/// Whether `op` hands what its threads wrote to the consumers of a ring.
bool publishesWrites(mlir::Operation *op);

} // namespace einsum::tile

#endif // EINSUM_LIB_DIALECT_TILE_TRANSFORMS_HAZARDS_H
