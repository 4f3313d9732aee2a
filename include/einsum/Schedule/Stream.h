// Stream-K. The last tiles of a result, which would leave a wave partly empty,
// are laid end to end, and their steps are dealt out evenly.
//
//     steps of the tiles   |--- 0 ---|--- 1 ---|--- 2 ---|
//     runs of the blocks   |-- 0 --|-- 1 -|-- 2 --|-- 3 -|
//     parts                |   0   |1| 2  | 3  | 4|  5   |
//
// A run covers a part of one tile or of two. Its block writes each part to the
// workspace, and counts it at the tile's counter. The block that brings the
// last part of a tile merges them all, in order, and applies the epilogue. So
// no block waits for another, and the result does not depend on which is last.
//
// Blocks at different steps share no operand in L2. So each box in the picture
// is a group of neighbouring tiles, or of blocks, which keep in step.

#ifndef EINSUM_SCHEDULE_STREAM_H
#define EINSUM_SCHEDULE_STREAM_H

#include "einsum/Schedule/Problem.h"

namespace einsum {

/// A persistent block takes every `wave`th *turn*. The turns are the whole
/// tiles, then the first part of each block's run, and then the second.
struct StreamPlan {
  StreamPlan(StreamK stream, int64_t tiles, int64_t steps, int64_t wave);

  /// The tiles that are not streamed, and the steps of any tile.
  int64_t wholeTiles, steps;
  /// How many tiles or blocks keep in step, and the groups of each.
  int64_t group, tileGroups, runs;
  /// From the turn of a run's first part to that of its second.
  int64_t pitch;

  int64_t streamedTiles() const { return tileGroups * group; }
  /// Whether some run goes on into a second tile.
  bool crosses() const { return runs % tileGroups != 0; }
  int64_t turns() const {
    return wholeTiles + (crosses() ? pitch : 0) + runs * group;
  }
  /// The places for parts. That of run r and group of tiles g is r + g.
  int64_t slots() const { return (runs + tileGroups - 1) * group; }
  /// One for each streamed tile, and then a word for each slot.
  int64_t counters() const { return streamedTiles() + slots(); }

  /// Steps are counted through all groups of tiles.
  int64_t startOf(int64_t run) const { return run * tileGroups * steps / runs; }
  int64_t runAt(int64_t step) const {
    return ((step + 1) * runs - 1) / (tileGroups * steps);
  }
  llvm::SmallVector<int64_t> turnsOf(int64_t tile) const;
};

/// The tiles of the result, and the steps of each. Nothing if a call gives
/// them.
std::optional<std::pair<int64_t, int64_t>>
countTilesAndSteps(const Problem &problem, const Schedule &schedule);

/// Empty if `schedule` has no stream or a valid one, and else what is wrong.
std::string checkStream(const Problem &problem, const Schedule &schedule);

/// Nothing if `schedule` has no stream.
std::optional<StreamPlan> planStream(const Problem &problem,
                                     const Schedule &schedule,
                                     const Target &target);

} // namespace einsum

#endif // EINSUM_SCHEDULE_STREAM_H
