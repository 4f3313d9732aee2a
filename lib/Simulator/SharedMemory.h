//===- SharedMemory.h - A block's shared memory and its races ---*- C++ -*-===//
//
// Every access lies within an aligned piece of 16 bytes. One cell tracks a
// piece until a narrower access splits it into a cell for each granule. A write
// of the whole piece joins them again.
//
//===----------------------------------------------------------------------===//

#ifndef EINSUM_LIB_SIMULATOR_SHAREDMEMORY_H
#define EINSUM_LIB_SIMULATOR_SHAREDMEMORY_H

#include "Program.h"

#include <span>

namespace einsum::sim {

/// Who made an access, when, and at which PTX line. Time zero is never.
struct Stamp {
  uint32_t agent = 0, time = 0, line = 0;
};

/// One access, as the race detector sees it.
struct Accessor {
  Warp &warp;
  const Inst &inst;
  /// The lane that it is ordered after, or `warpSize` for the whole warp.
  unsigned lane;
  /// The agents that make it are `firstAgent` plus each of `agents`.
  uint32_t firstAgent;
  Mask agents;
  uint32_t time;
  bool asyncProxy = false;

  Mask lanes() const { return lane == warpSize ? allLanes : laneBit(lane); }
};

/// The lanes of one warp's access, in groups that share an offset.
struct LaneGroups {
  LaneGroups(const Lanes &ofLanes, Mask active);

  unsigned count = 0;
  uint32_t offsets[warpSize];
  Mask lanes[warpSize];
};

class SharedMemory {
public:
  void reset(uint32_t size, uint32_t granule);
  uint32_t size() const { return bytes; }

  /// Checks reads of `count` bytes at each offset for races, and records them.
  /// The ranges must be in bounds.
  void noteReads(const Accessor &by, std::span<const uint32_t> offsets,
                 uint32_t count);
  void noteRead(const Accessor &by, uint32_t offset, uint32_t count) {
    noteReads(by, {&offset, 1}, count);
  }
  /// The same for a load in which each lane reads for itself.
  void noteReads(Warp &warp, const Inst &inst, const LaneGroups &places,
                 uint32_t count);
  /// Appends the offsets of pieces that stand for the given ones: a read that
  /// is ordered after their last writes is ordered after those of all.
  void addWitnesses(std::span<const uint32_t> offsets,
                    std::vector<uint32_t> &witnesses) const;

  /// Checks and performs a write of at most 16 bytes. `undefinedBits` has a
  /// bit for each.
  void write(const Accessor &by, uint32_t offset, const uint8_t *from,
             uint32_t count, uint32_t undefinedBits);

  uint8_t *data(uint32_t offset) { return &contents[offset]; }
  /// A bit for each undefined byte of a range that lies within 64 aligned
  /// bytes.
  uint32_t undefinedBytes(uint32_t offset, uint32_t count) const {
    return undefined[offset / 64] >> offset % 64 & lowBits(count);
  }
  void setUndefinedBytes(uint32_t offset, uint32_t count, uint32_t bits) {
    uint64_t &word = undefined[offset / 64];
    word = (word & ~(lowBits(count) << offset % 64)) | uint64_t{bits}
                                                           << offset % 64;
  }

private:
  /// The last write to a granule, and which readers have read it since.
  struct Cell {
    Stamp write;
    /// Whether the piece is split, in its first cell.
    bool split = false;
    uint64_t readers = 0;
  };
  struct Read {
    Mask agents;
    uint32_t time, line;
  };
  /// The latest reads of each granule by up to 32 agents that share a time.
  struct Reader {
    uint32_t firstAgent;
    std::vector<Read> reads;
    /// The latest finding: `warp` is ordered after these agents at this time.
    const Warp *warp = nullptr;
    Mask known = 0;
    uint32_t time = 0;
  };

  static constexpr uint32_t pieceBytes = 16;

  void split(uint32_t piece);
  /// Calls `visit` with the index of each cell of a range.
  template <typename F>
  void forCells(uint32_t offset, uint32_t count, F visit);
  uint32_t offsetOf(uint32_t cell) const {
    return cell % pieces * pieceBytes + (cell / pieces << granuleShift);
  }
  unsigned findReader(const Accessor &by);
  template <typename F>
  void recordReads(const Accessor &by, std::span<const uint32_t> offsets,
                   const Mask *agents, uint32_t count, F checkOwn);
  void checkReaders(const Accessor &by, uint32_t cell);
  void checkWriters(const Accessor &by, uint32_t cell, bool agree) const;
  [[noreturn]] void failRead(const Accessor &by, uint32_t cell) const;
  void reportMissingFence(const Accessor &by, uint32_t cell) const;
  std::string describeRace(const Accessor &by, bool writing, uint32_t cell,
                           const Stamp &other, bool otherWrote) const;

  uint32_t bytes = 0, pieces = 0;
  unsigned granuleShift = 0;
  std::vector<uint8_t> contents;
  std::vector<uint64_t> undefined;
  /// The first granule of every piece, then the second, and so on.
  std::vector<Cell> cells;
  std::vector<Reader> readers;
  unsigned lastReader = 0;
};

/// Adds the passes that one warp's access takes. Each lane of `lanes` touches
/// `bytes` bytes at its offset.
void countWavefronts(einsum_sim_counters &counters, const Lanes &offsets,
                     Mask lanes, unsigned bytes);

} // namespace einsum::sim

#endif // EINSUM_LIB_SIMULATOR_SHAREDMEMORY_H
