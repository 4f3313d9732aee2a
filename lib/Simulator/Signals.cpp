//===- Signals.cpp - Order through atomics and fences ---------------------===//

#include "Machine.h"

#include <algorithm>

namespace einsum::sim {

/// `widest`, and the scopes within it.
static std::span<const Scope> scopesUpTo(Scope widest) {
  static constexpr Scope all[] = {Scope::Block, Scope::Cluster, Scope::Device};
  return std::span(all).first(size_t(widest) + 1);
}

Signals::Audience Signals::audienceOf(const Warp &warp, Scope scope) {
  return {scope, warp.cluster->index,
          scope == Scope::Block ? warp.block->rank : 0};
}

static void acquire(Warp &warp, const Clock &clock) {
  if (clock.empty())
    return;
  warp.acquire(clock);
  warp.cluster->global.forgetViews();
}

void Signals::read(Warp &warp, uint64_t address, Semantics semantics) {
  for (Scope scope : scopesUpTo(semantics.scope)) {
    Clock found;
    if (scope != Scope::Device) {
      if (auto near = forCluster.find({address, audienceOf(warp, scope)});
          near != forCluster.end())
        found = near->second;
    } else if (auto far = forDevice.find(address); far != forDevice.end()) {
      found.resize(warp.cluster->agents.clockSize);
      found.insert(found.end(), far->second.begin(), far->second.end());
    }
    if (semantics.acquires)
      acquire(warp, found);
    else
      join(warp.observed[size_t(scope)], found);
  }
}

Clock Signals::send(Warp &warp, const Clock &released) {
  const Agents &agents = warp.cluster->agents;
  if (!warp.sender) {
    warp.sender = senders.size();
    senders.push_back({warp.cluster->index});
  }
  std::vector<Clock> &releases = senders[*warp.sender].releases;
  Clock times(released.begin(), released.begin() + agents.count);
  if (!releases.empty())
    join(times, releases.back());
  if (releases.empty() || times != releases.back())
    releases.push_back(std::move(times));
  Clock counts(released.begin() + agents.clockSize, released.end());
  counts.resize(std::max(counts.size(), *warp.sender + 1));
  counts[*warp.sender] = releases.size();
  return counts;
}

void Signals::write(Warp &warp, Mask lanes, uint64_t address,
                    Semantics semantics, bool isUpdate) {
  if (!isUpdate) {
    forDevice.erase(address);
    forCluster.erase(forCluster.lower_bound({address, {}}),
                     forCluster.lower_bound({address + 1, {}}));
  }
  Clock now;
  if (semantics.releases)
    warp.release(lanes, now);
  for (Scope scope : scopesUpTo(semantics.scope)) {
    const Clock &released = now.empty() ? warp.fenced[size_t(scope)] : now;
    if (released.empty())
      continue;
    if (scope == Scope::Device)
      join(forDevice[address], send(warp, released));
    else
      join(forCluster[{address, audienceOf(warp, scope)}], released);
  }
}

void Signals::fence(Warp &warp, Mask lanes, Semantics semantics) {
  for (Scope scope : scopesUpTo(semantics.scope))
    if (semantics.acquires)
      acquire(warp, std::exchange(warp.observed[size_t(scope)], {}));
  for (Scope scope : scopesUpTo(semantics.scope))
    if (semantics.releases)
      warp.release(lanes, warp.fenced[size_t(scope)]);
}

bool Signals::covers(std::span<const uint32_t> counts, uint64_t cluster,
                     const Stamp &access) const {
  for (size_t sender = 0; sender < counts.size(); ++sender)
    if (counts[sender] && senders[sender].cluster == cluster &&
        senders[sender].releases[counts[sender] - 1][access.agent] >=
            access.time)
      return true;
  return false;
}

void Signals::finish(uint64_t cluster) {
  std::erase_if(forCluster, [&](const auto &entry) {
    return std::get<uint64_t>(entry.first.second) == cluster;
  });
}

} // namespace einsum::sim
