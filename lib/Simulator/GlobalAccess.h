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
  Entry &at(uint64_t line) {
    if (last < entries.size() && entries[last].line == line)
      return entries[last];
    return find(line);
  }

  /// Notes a write by one of the block's threads.
  void logWrite(uint64_t address, unsigned bytes, const Stamp &stamp) {
    writes.push_back({address, bytes, stamp});
  }
  /// The latest logged write of a byte, or a stamp of time zero.
  Stamp lastWrite(uint64_t address);

  std::vector<Entry> entries;

private:
  struct Write {
    uint64_t address;
    unsigned bytes;
    Stamp stamp;
  };

  Entry &find(uint64_t line);
  uint32_t &bucketOf(uint64_t line);

  /// An open-addressed table of indices into `entries`, plus one.
  std::vector<uint32_t> buckets = std::vector<uint32_t>(64);
  size_t last = 0;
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
                uint8_t *to, unsigned bytes, Kind kind);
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

  Line locate(Warp &warp, const Inst &inst, unsigned lane, uint64_t address,
              unsigned bytes, bool writing);
  void checkOwnWrites(Warp &warp, const Inst &inst, unsigned lane,
                      uint64_t address, uint64_t bytes, const char *access,
                      bool harmless);

  Launch &launch;
  Allocation *recent = nullptr;
  std::vector<CachedChunk> cache;
  std::vector<uint64_t> sectors;
  uint64_t loadedBytes = 0, storedBytes = 0;
};

/// Faults unless `address` is a multiple of `alignment`, a power of two.
void requireAligned(const Warp &warp, const Inst &inst, unsigned lane,
                    uint64_t address, unsigned alignment, const char *space);

} // namespace einsum::sim

#endif // EINSUM_LIB_SIMULATOR_GLOBALACCESS_H
