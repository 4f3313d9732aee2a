//===- DriverOrder.h - Which work is sure to precede which ------*- C++ -*-===//
//
// The simulator runs work at once, where a GPU would run unordered streams in
// any order. Vector clocks tell what a GPU would guarantee.
//
//===----------------------------------------------------------------------===//

#ifndef EINSUM_LIB_SIMULATOR_DRIVERORDER_H
#define EINSUM_LIB_SIMULATOR_DRIVERORDER_H

#include <algorithm>
#include <cstdint>
#include <map>

namespace einsum::sim {

/// A set of work that holds, of each stream, all up to some point.
class StreamClock {
public:
  /// Work is numbered from 1, in the order in which it is enqueued.
  void add(const void *stream, uint64_t work) {
    uint64_t &last = latest[stream];
    last = std::max(last, work);
  }
  void add(const StreamClock &other) {
    for (auto [stream, work] : other.latest)
      add(stream, work);
  }
  bool holds(const StreamClock &other) const {
    return std::ranges::all_of(other.latest, [&](const auto &entry) {
      auto found = latest.find(entry.first);
      return found != latest.end() && found->second >= entry.second;
    });
  }

private:
  std::map<const void *, uint64_t> latest;
};

/// The order of one context's default streams, which count as one.
struct DefaultOrder {
  StreamClock own;
  /// The work of all blocking streams, and of all streams.
  StreamClock blocking, all;
};

} // namespace einsum::sim

#endif // EINSUM_LIB_SIMULATOR_DRIVERORDER_H
