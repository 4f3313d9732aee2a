//===- GlobalAccess.h - Kernels' accesses to global memory ------*- C++ -*-===//
//
// Each cluster gathers the bytes that it reads and writes, and its own clocks
// order them. When it ends they give its counters, and are compared with those
// of the clusters before it, so a race between clusters is found whichever of
// them ran first.
//
//===----------------------------------------------------------------------===//

#ifndef EINSUM_LIB_SIMULATOR_GLOBALACCESS_H
#define EINSUM_LIB_SIMULATOR_GLOBALACCESS_H

#include "Memory.h"
#include "SharedMemory.h"
#include "Signals.h"

#include <cstring>
#include <unordered_map>

namespace einsum::sim {

struct Cluster;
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

enum class AccessKind : uint8_t {
  Plain,
  NonCoherent, ///< ld.global.nc
  Narrow,      ///< Atomic, within its block or cluster only.
  Strong,      ///< Atomic or volatile, in the whole device.
};

inline AccessKind kindOf(Scope scope) {
  return scope == Scope::Device ? AccessKind::Strong : AccessKind::Narrow;
}

/// The lines of global memory that one cluster has touched.
class Footprint {
public:
  struct Entry {
    uint64_t line;
    uint64_t read = 0, written = 0;
    /// The line's latest use, as an index into `uses` plus one.
    uint32_t latest = 0;
    /// The latest write, or with none the latest read: its instruction, and the
    /// agent of its thread.
    uint32_t pc : 22 = 0;
    uint16_t thread = 0;
    /// Whether some use is not `Strong`.
    bool isWeak = false;
  };
  /// Accesses to neighbouring pieces of a line, by neighbouring agents.
  struct Use {
    Stamp stamp;
    uint32_t previous;
    /// The releases that are ordered before it, as an index into `counts`.
    uint32_t known;
    uint8_t first, bytes, agents;
    bool writing : 1;
    AccessKind kind : 2;

    uint64_t bits() const { return lowBits(bytes * agents) << first; }
  };

  /// Empties it, for the cluster with this linear index.
  void start(uint64_t index);
  Entry &at(uint64_t line);
  const Entry *find(uint64_t line) const;

  /// `next` has one agent.
  void addUse(Entry &entry, Use next) {
    if (entry.latest && entry.latest == uses.size()) {
      Use &use = uses.back();
      if (use.stamp.time == next.stamp.time &&
          use.stamp.line == next.stamp.line && use.bytes == next.bytes &&
          use.writing == next.writing && use.kind == next.kind &&
          use.known == next.known) {
        // A loop that polls repeats its use.
        uint32_t piece = next.stamp.agent - use.stamp.agent;
        if (piece <= use.agents &&
            next.first == use.first + use.bytes * piece) {
          use.agents += piece == use.agents;
          return;
        }
      }
    }
    next.previous = entry.latest;
    uses.push_back(next);
    entry.latest = uses.size();
  }

  uint64_t cluster = 0;
  std::vector<Entry> entries;
  std::vector<Use> uses;
  /// The senders' counts in the clocks of those uses. See Signals.h.
  std::vector<Clock> counts;

private:
  /// Neighbouring lines, as indices into `entries`, plus one.
  struct Page {
    static constexpr unsigned lines = 8;
    uint64_t number;
    uint32_t entries[lines] = {};
  };

  size_t bucketOf(uint64_t page) const;
  Page &findPage(uint64_t number);

  /// An open-addressed table of indices into `pages`, plus one.
  std::vector<uint32_t> buckets = std::vector<uint32_t>(64);
  std::vector<Page> pages;
  size_t lastPage = 0;
};

/// The lines that the finished blocks of a launch have touched.
class LaunchFootprint {
public:
  /// Takes one line of a cluster that has ended. Faults if that races.
  void add(const Cluster &cluster, const Allocation &allocation,
           const Footprint::Entry &own);

  /// Kept only for a kernel with atomics.
  std::vector<Footprint> finished;

private:
  struct Entry {
    uint64_t read, written;
    /// The latest block to write, or with none to read, and where it did.
    uint64_t block;
    uint32_t line;
    uint16_t thread;
    bool isWeak;
  };

  /// The entry of a line. Reads of a lazy allocation are kept only once the
  /// launch has written to it, and until then this gives null.
  Entry *find(const Allocation &allocation, uint64_t offset, bool writing);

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
  explicit GlobalAccess(Launch &launch) : launch(launch) {}

  /// Starts one instruction's accesses. The agent `firstAgent` plus the lane
  /// makes each, at `time`.
  void startRequest(Warp &warp, const Inst &inst, AccessKind kind,
                    uint32_t firstAgent, uint32_t time);
  /// Reads a range within one line, and gives a bit for each undefined byte.
  uint64_t load(unsigned lane, uint64_t address, uint8_t *to, unsigned bytes) {
    uint64_t bits = enter(lane, address, bytes, false);
    unsigned first = address % lineBytes;
    if (open.entry->written & bits) [[unlikely]]
      checkOwnUses(lane, bits, nullptr);
    note(lane, first, bytes);
    open.entry->read |= bits;
    loadedBytes += bytes;
    copyBytes(to, open.data + first, bytes);
    return (~open.defined & bits) >> first;
  }
  void store(unsigned lane, uint64_t address, const uint8_t *from,
             unsigned bytes);
  /// Counts the request.
  void finishRequest();
  /// Counts the cluster's footprint and checks it against the others'.
  void finishCluster(Cluster &cluster);
  /// Lets later loads see what other host threads have stored since.
  void forgetViews();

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
  uint64_t enter(unsigned lane, uint64_t address, unsigned bytes,
                 bool writing) {
    uint64_t bits = lowBits(bytes) << address % lineBytes;
    if (address / lineBytes != open.number || bits & ~open.valid ||
        writing != open.writing)
      openLine(lane, address, bytes, writing);
    open.asked |= bits;
    return bits;
  }
  void note(unsigned lane, unsigned first, unsigned bytes) {
    footprint->addUse(*open.entry,
                      {{author.agent + lane, author.time, author.line},
                       0,
                       known,
                       uint8_t(first),
                       uint8_t(bytes),
                       1,
                       open.writing,
                       kind});
  }
  void openLine(unsigned lane, uint64_t address, unsigned bytes, bool writing);
  void closeLine();
  Line findLine(uint64_t address, bool writing);
  /// Checks a read of the open line, or a write of `value`, against the
  /// cluster's earlier accesses.
  void checkOwnUses(unsigned lane, uint64_t bits, const uint8_t *value);
  void reportRace(unsigned lane, uint64_t bits, const Stamp &other,
                  bool otherWrote, bool harmless);

  Launch &launch;
  Warp *warp = nullptr;
  const Inst *inst = nullptr;
  Footprint *footprint = nullptr;
  AccessKind kind = AccessKind::Plain;
  Stamp author;
  uint32_t known = 0;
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
