//===- GlobalAccess.h - Kernels' accesses to global memory ------*- C++ -*-===//
//
// Each block gathers the bytes that it reads and writes. When it ends they give
// its counters, and are compared with those of the blocks before it, so a race
// between blocks is found whichever of them ran first.
//
//===----------------------------------------------------------------------===//

#ifndef EINSUM_LIB_SIMULATOR_GLOBALACCESS_H
#define EINSUM_LIB_SIMULATOR_GLOBALACCESS_H

#include "Memory.h"
#include "SharedMemory.h"

#include <cstring>
#include <unordered_map>

namespace einsum::sim {

struct Block;
struct Launch;

/// A memcpy that is fast for the sizes of loads and stores.
inline void copyBytes(void *to, const void *from, unsigned count) {
  if (count == 4)
    std::memcpy(to, from, 4);
  else if (count == 16)
    std::memcpy(to, from, 16);
  else if (count == 8)
    std::memcpy(to, from, 8);
  else if (count == 2)
    std::memcpy(to, from, 2);
  else if (count == lineBytes)
    std::memcpy(to, from, lineBytes);
  else
    std::memcpy(to, from, count);
}

/// The lines of global memory that one block has touched.
class Footprint {
public:
  struct Entry {
    uint64_t line;
    uint64_t read = 0, written = 0;
    /// The latest write, or with none the latest read: its instruction and
    /// thread.
    uint32_t pc = 0;
    uint16_t thread = 0;
    /// Only atomic and volatile accesses have touched it, and they do not race.
    bool strong = true;
  };

  void clear();
  Entry &at(uint64_t line);

  /// Notes a write by one of the block's threads.
  void logWrite(uint64_t address, unsigned bytes, const Stamp &stamp) {
    if (!writes.empty() && writes.back().isFollowedBy(address, bytes, stamp))
      ++writes.back().threads;
    else
      writes.push_back({address, bytes, 1, stamp});
  }
  /// The latest logged write of a byte, or a stamp of time zero.
  Stamp lastWrite(uint64_t address);

  std::vector<Entry> entries;

private:
  /// Neighbouring threads that wrote neighbouring pieces.
  struct Write {
    uint64_t address;
    unsigned bytes, threads;
    Stamp stamp;

    bool isFollowedBy(uint64_t start, unsigned size, const Stamp &next) const {
      return start == address + uint64_t{bytes} * threads && size == bytes &&
             next.agent == stamp.agent + threads && next.time == stamp.time &&
             next.line == stamp.line;
    }
  };

  /// Neighbouring lines, as indices into `entries`, plus one.
  struct Page {
    static constexpr unsigned lines = 8;
    uint64_t number;
    uint32_t entries[lines] = {};
  };

  uint32_t &bucketOf(uint64_t page);
  Page &findPage(uint64_t number);

  /// An open-addressed table of indices into `pages`, plus one.
  std::vector<uint32_t> buckets = std::vector<uint32_t>(64);
  std::vector<Page> pages;
  size_t lastPage = 0;
  /// Most blocks never return to a byte that they wrote, so writes are sorted
  /// by byte only when one does.
  std::vector<Write> writes;
  std::unordered_map<uint64_t, Stamp> writers;
};

/// The lines that the finished blocks of a launch have touched.
class LaunchFootprint {
public:
  struct Entry {
    uint64_t read, written;
    /// The latest block to write, or with none to read, and where it did.
    uint64_t block;
    uint32_t line, thread;
  };

  /// The entry of a line. Reads of a lazy allocation are kept only once the
  /// launch has written to it, and until then this gives null.
  Entry *find(const Allocation &allocation, uint64_t offset, bool writing);

private:
  struct Lines {
    ZeroedArray<Entry> dense;
    std::unordered_map<uint64_t, Entry> sparse;
  };
  std::map<const Allocation *, Lines> allocations;
  const Allocation *recent = nullptr;
  Lines *recentLines = nullptr;
};

/// One host thread's way into global memory.
class GlobalAccess {
public:
  enum Kind : uint8_t {
    Plain,
    NonCoherent, ///< ld.global.nc
    Strong,      ///< Atomic or volatile.
  };

  explicit GlobalAccess(Launch &launch) : launch(launch) {}

  /// Reads a range within one line, and gives a bit for each undefined byte.
  uint64_t load(Warp &warp, const Inst &inst, unsigned lane, uint64_t address,
                uint8_t *to, unsigned bytes, Kind kind) {
    uint64_t bits = enter(warp, inst, lane, address, bytes, false, kind);
    unsigned first = address % lineBytes;
    if (open.entry->written & bits) [[unlikely]]
      checkReadOfOwnWrites(warp, inst, lane, address, bits, kind);
    open.entry->read |= bits;
    loadedBytes += bytes;
    copyBytes(to, open.data + first, bytes);
    return (~open.defined & bits) >> first;
  }
  void store(Warp &warp, const Inst &inst, unsigned lane, uint64_t address,
             const uint8_t *from, unsigned bytes, Kind kind);
  /// Counts the accesses since the last call as one request.
  void finishRequest(einsum_sim_counters &counters);
  /// Counts the block's footprint and checks it against the other blocks'.
  void finishBlock(Block &block, einsum_sim_counters &counters);

private:
  struct CachedChunk {
    uint64_t address = 0;
    Chunk *chunk = nullptr;
    Chunk scratch;
  };

  /// The line that the request touched last. Its neighbouring lanes mostly
  /// touch the same one.
  struct OpenLine {
    uint64_t number = 0;
    /// Bits for the bytes that may be used, those that the request has asked
    /// for, and those that are initialised.
    uint64_t valid = 0, asked = 0, defined = 0;
    uint8_t *data = nullptr;
    LineState *state = nullptr;
    Footprint::Entry *entry = nullptr;
    bool writing = false;
  };

  /// Opens the line of a range, and gives the range's bits.
  uint64_t enter(Warp &warp, const Inst &inst, unsigned lane, uint64_t address,
                 unsigned bytes, bool writing, Kind kind) {
    uint64_t bits = lowBits(bytes) << address % lineBytes;
    if (address / lineBytes != open.number || bits & ~open.valid ||
        writing != open.writing)
      openLine(warp, inst, lane, address, bytes, writing, kind);
    open.asked |= bits;
    return bits;
  }
  void openLine(Warp &warp, const Inst &inst, unsigned lane, uint64_t address,
                unsigned bytes, bool writing, Kind kind);
  void closeLine();
  Line findLine(uint64_t address, bool writing);
  void checkReadOfOwnWrites(Warp &warp, const Inst &inst, unsigned lane,
                            uint64_t address, uint64_t bits, Kind kind);
  void checkOwnWrites(Warp &warp, const Inst &inst, unsigned lane,
                      uint64_t address, uint64_t bytes, const char *access,
                      bool harmless);

  Launch &launch;
  Allocation *recent = nullptr;
  OpenLine open;
  std::vector<CachedChunk> cache;
  std::vector<uint64_t> sectors;
  uint64_t loadedBytes = 0, storedBytes = 0;
};

[[noreturn]] void failMisaligned(const Warp &warp, const Inst &inst,
                                 unsigned lane, uint64_t address,
                                 unsigned alignment, const char *space);

/// Faults unless `address` is a multiple of `alignment`, a power of two.
inline void requireAligned(const Warp &warp, const Inst &inst, unsigned lane,
                           uint64_t address, unsigned alignment,
                           const char *space) {
  if (address & (alignment - 1))
    failMisaligned(warp, inst, lane, address, alignment, space);
}

} // namespace einsum::sim

#endif // EINSUM_LIB_SIMULATOR_GLOBALACCESS_H
