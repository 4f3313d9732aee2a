//===- Signals.h - Order through atomics and fences -------------*- C++ -*-===//
//
// A release leaves a clock at a location of global memory, and an acquire that
// reads the location joins it, if each one's scope holds the other's thread. A
// relaxed write after a fence leaves the clock of that fence. A relaxed read
// keeps what it finds for the next fence.
//
// Agents are numbered within a cluster, so another cluster cannot join their
// times. Instead, a warp that releases to the whole device is a sender. Each
// clock goes on, past its own cluster's agents, with a count of releases for
// each sender, and the launch keeps the times that each release stands for.
//
//===----------------------------------------------------------------------===//

#ifndef EINSUM_LIB_SIMULATOR_SIGNALS_H
#define EINSUM_LIB_SIMULATOR_SIGNALS_H

#include "SharedMemory.h"

#include <array>
#include <map>
#include <mutex>
#include <span>

namespace einsum::sim {

/// One time for each agent. With the async proxy in use a second half follows,
/// holding the times that are also ordered by a proxy fence. The senders'
/// counts come last.
using Clock = std::vector<uint32_t>;
void join(Clock &into, const Clock &from);

/// There is one device in a launch, so `.sys` is the same as `.gpu`.
enum class Scope : uint8_t { Block, Cluster, Device };
/// A clock for each scope.
using ScopedClocks = std::array<Clock, 3>;

/// The modifiers of an atomic or volatile access, or of a fence.
struct Semantics {
  Scope scope = Scope::Device;
  bool acquires = false, releases = false;
};

class Signals {
public:
  /// Held during an access and the calls for it, and during `covers`.
  std::mutex mutex;

  void read(Warp &warp, uint64_t address, Semantics semantics);
  /// An atomic operation passes on what the location held, and a store does
  /// not.
  void write(Warp &warp, Mask lanes, uint64_t address, Semantics semantics,
             bool isUpdate);
  static void fence(Warp &warp, Mask lanes, Semantics semantics);

  /// Whether an access of this cluster is ordered before one that knows these
  /// counts of releases.
  bool covers(std::span<const uint32_t> counts, uint64_t cluster,
              const Stamp &access) const;
  /// Drops what only this cluster could have read.
  void finish(uint64_t cluster);

private:
  /// Who can acquire a clock: a scope, and a cluster and a rank within it.
  using Audience = std::tuple<Scope, uint64_t, uint32_t>;
  static Audience audienceOf(const Warp &warp, Scope scope);
  /// The clock that tells other clusters of `released`.
  Clock send(Warp &warp, const Clock &released);

  struct Sender {
    uint64_t cluster;
    /// Each holds all that those before it do.
    std::vector<Clock> releases;
  };
  std::vector<Sender> senders;
  /// Those for the device hold the senders' counts alone.
  std::map<uint64_t, Clock> forDevice;
  std::map<std::pair<uint64_t, Audience>, Clock> forCluster;
};

} // namespace einsum::sim

#endif // EINSUM_LIB_SIMULATOR_SIGNALS_H
