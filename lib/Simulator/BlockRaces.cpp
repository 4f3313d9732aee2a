//===- BlockRaces.cpp - Races between clusters in global memory -----------===//
//
// Two clusters that touch the same byte race if one of them writes it. Only in
// a kernel with atomics can they be ordered, and then each pair of their
// accesses is judged.
//
//===----------------------------------------------------------------------===//

#include "Machine.h"

#include <algorithm>

namespace einsum::sim {

using Use = Footprint::Use;

LaunchFootprint::Entry *LaunchFootprint::find(const Allocation &allocation,
                                              uint64_t offset, bool writing) {
  if (std::exchange(recent, &allocation) != &allocation)
    recentLines = &allocations[&allocation];
  Lines &lines = *recentLines;
  if (allocation.isLazy())
    return writing || !lines.sparse.empty() ? &lines.sparse[offset / lineBytes]
                                            : nullptr;
  if (!lines.dense)
    lines.dense.reset(static_cast<Entry *>(
        allocateZeroed((allocation.size / lineBytes + 1) * sizeof(Entry))));
  return &lines.dense[offset / lineBytes];
}

static uint32_t threadsOf(const Cluster &cluster) {
  return cluster.blocks.front().warps.size() * warpSize;
}

/// `agent` is the thread of the running cluster to blame.
[[noreturn]] static void failRace(const Cluster &cluster, const Inst &inst,
                                  uint32_t agent, uint64_t line, uint64_t clash,
                                  bool writes, bool otherWrites,
                                  const std::string &detail) {
  uint32_t thread = agent % threadsOf(cluster);
  unsigned first = std::countr_zero(clash);
  std::string bytes = cluster.launch.memory.describe(
      line * lineBytes + first, std::countr_one(clash >> first));
  cluster.blocks[agent / threadsOf(cluster)].warps[thread / warpSize].fault(
      inst, laneBit(thread % warpSize), LaunchFailed,
      format("race between blocks in global memory: this block %s %s, which "
             "another %s; %s",
             writes ? "writes" : "reads", bytes.c_str(),
             otherWrites ? "writes" : "reads", detail.c_str()));
}

static std::vector<Use> usesOf(const Footprint &footprint,
                               const Footprint::Entry &entry) {
  std::vector<Use> uses;
  for (uint32_t index = entry.latest; index; index = uses.back().previous)
    uses.push_back(footprint.uses[index - 1]);
  return uses;
}

/// The bytes that atomics of the device's scope have touched.
static uint64_t atomicBytes(const std::vector<Use> &uses) {
  uint64_t bytes = 0;
  for (const Use &use : uses)
    bytes |= use.kind == AccessKind::Strong ? use.bits() : 0;
  return bytes;
}

/// Those of `bytes` for which `earlier` is not ordered before `later`.
static uint64_t unordered(const Signals &signals, uint64_t bytes,
                          const Footprint &from, const Use &earlier,
                          const Footprint &to, const Use &later) {
  // A non-coherent load may give old bytes whatever came before it.
  if (later.kind == AccessKind::NonCoherent)
    return bytes;
  for (unsigned piece = 0; piece < earlier.agents; ++piece) {
    uint64_t own = lowBits(earlier.bytes)
                   << (earlier.first + piece * earlier.bytes);
    if (bytes & own &&
        signals.covers(to.counts[later.known], from.cluster,
                       {earlier.stamp.agent + piece, earlier.stamp.time}))
      bytes &= ~own;
  }
  return bytes;
}

static void judgeLine(const Cluster &cluster, const Footprint::Entry &entry,
                      const Footprint &other, const Footprint::Entry &met) {
  const Footprint &own = cluster.footprint;
  const Signals &signals = cluster.launch.signals;
  std::vector<Use> mine = usesOf(own, entry), theirs = usesOf(other, met);
  // A cluster may have seen the other's atomic by its own, as the last to
  // arrive at a counter has when it clears that.
  uint64_t observed = atomicBytes(mine) & atomicBytes(theirs);
  for (const Use &a : mine)
    for (const Use &b : theirs) {
      uint64_t clash = a.writing || b.writing ? a.bits() & b.bits() : 0;
      if (a.kind == AccessKind::Strong || b.kind == AccessKind::Strong)
        clash &= ~observed;
      clash = unordered(signals, clash, other, b, own, a);
      clash = unordered(signals, clash, own, a, other, b);
      if (!clash)
        continue;
      const Inst &inst =
          *std::ranges::find(cluster.kernel.code, a.stamp.line, &Inst::line);
      uint32_t agent =
          a.stamp.agent + (std::countr_zero(clash) - a.first) / a.bytes;
      Dim3 index =
          delinearize(other.cluster, divide(cluster.launch.shape.grid,
                                            cluster.launch.shape.cluster));
      failRace(cluster, inst,
               agent < cluster.agents.firstWgmma
                   ? agent % cluster.agents.firstCopy
                   : entry.thread,
               entry.line, clash, a.writing, b.writing,
               format("%s (%u,%u,%u) does that at PTX line %u, and no release "
                      "and acquire of .gpu scope order the two",
                      cluster.blocks.size() > 1 ? "cluster" : "block", index[0],
                      index[1], index[2], b.stamp.line));
    }
}

void LaunchFootprint::add(const Cluster &cluster, const Allocation &allocation,
                          const Footprint::Entry &own) {
  Entry *all = find(allocation, own.line * lineBytes - allocation.base,
                    own.written != 0);
  if (!all)
    return;
  const Launch &launch = cluster.launch;
  const Inst &inst = cluster.kernel.code[own.pc];
  uint64_t clash =
      (own.written & (all->read | all->written)) | (own.read & all->written);
  if (clash && !cluster.kernel.usesAtomics) {
    Dim3 index = delinearize(all->block, launch.shape.grid);
    failRace(cluster, inst, own.thread, own.line, clash, clash & own.written,
             clash & all->written,
             format("the last to use those 64 bytes was thread %u of block "
                    "(%u,%u,%u) at PTX line %u",
                    all->thread, index[0], index[1], index[2], all->line));
  }
  all->isWeak |= own.isWeak;
  if (clash && all->isWeak)
    for (const Footprint &other : finished)
      if (const Footprint::Entry *met = other.find(own.line))
        judgeLine(cluster, own, other, *met);
  if (own.written || !all->written) {
    all->block =
        linearize(cluster.blocks[own.thread / threadsOf(cluster)].index,
                  launch.shape.grid);
    all->line = inst.line;
    all->thread = own.thread % threadsOf(cluster);
  }
  all->read |= own.read;
  all->written |= own.written;
}

} // namespace einsum::sim
