//===- GlobalAccess.cpp - Kernels' accesses to global memory --------------===//

#include "Machine.h"

#include <algorithm>

namespace einsum::sim {

static constexpr unsigned cachedChunkBits = 12;

/// The top `bits` bits of a multiplicative hash.
static uint64_t hashTo(uint64_t key, unsigned bits) {
  return key * 0x9E3779B97F4A7C15 >> (64 - bits);
}

void Footprint::start(uint64_t index) {
  cluster = index;
  counts.assign(1, {});
  std::ranges::fill(buckets, 0);
  pages.clear();
  entries.clear();
  uses.clear();
}

size_t Footprint::bucketOf(uint64_t page) const {
  size_t index = hashTo(page, std::countr_zero(buckets.size()));
  while (buckets[index] && pages[buckets[index] - 1].number != page)
    index = (index + 1) & (buckets.size() - 1);
  return index;
}

Footprint::Page &Footprint::findPage(uint64_t number) {
  if (lastPage < pages.size() && pages[lastPage].number == number)
    return pages[lastPage];
  if (4 * pages.size() >= buckets.size()) {
    buckets.assign(2 * buckets.size(), 0);
    for (uint32_t index = 0; index < pages.size(); ++index)
      buckets[bucketOf(pages[index].number)] = index + 1;
  }
  uint32_t &bucket = buckets[bucketOf(number)];
  if (!bucket) {
    pages.push_back({number});
    bucket = pages.size();
  }
  lastPage = bucket - 1;
  return pages[lastPage];
}

Footprint::Entry &Footprint::at(uint64_t line) {
  uint32_t &index = findPage(line / Page::lines).entries[line % Page::lines];
  if (!index) {
    entries.push_back({line});
    index = entries.size();
  }
  return entries[index - 1];
}

const Footprint::Entry *Footprint::find(uint64_t line) const {
  uint32_t page = buckets[bucketOf(line / Page::lines)];
  uint32_t index = page ? pages[page - 1].entries[line % Page::lines] : 0;
  return index ? &entries[index - 1] : nullptr;
}

static bool isAtomic(AccessKind kind) { return kind >= AccessKind::Narrow; }

void failMisaligned(const Warp &warp, const Inst &inst, unsigned lane,
                    uint64_t address, unsigned alignment, const char *space) {
  warp.fault(
      inst, laneBit(lane), MisalignedAddress,
      format("misaligned address in %s memory: 0x%lx is not a multiple of %u",
             space, address, alignment));
}

/// The address lies in the recent allocation.
Line GlobalAccess::findLine(uint64_t address, bool writing) {
  uint64_t offset = address - recent->base;
  if (!recent->isLazy())
    return recent->denseLine(offset);
  if (cache.empty())
    cache.resize(size_t{1} << cachedChunkBits);
  uint64_t start = address - address % Chunk::bytes;
  CachedChunk &cached = cache[hashTo(start / Chunk::bytes, cachedChunkBits)];
  if ((writing || isAtomic(kind)) &&
      (cached.address != start || cached.chunk == &cached.scratch))
    cached.chunk = &recent->keepChunk(offset);
  else if (cached.address != start)
    cached.chunk = &recent->viewChunk(offset, cached.scratch);
  cached.address = start;
  return cached.chunk->line(offset);
}

void GlobalAccess::forgetViews() {
  for (CachedChunk &cached : cache)
    cached.address = 0;
}

void GlobalAccess::reportRace(unsigned lane, uint64_t bits, const Stamp &other,
                              bool otherWrote, bool harmless) {
  uint64_t address = open.number * lineBytes + std::countr_zero(bits);
  std::string message = format(
      "race in global memory: this %s of %s is not ordered after the %s by %s "
      "at PTX line %u",
      open.writing ? "write" : "read",
      launch.memory.describe(address, std::popcount(bits)).c_str(),
      otherWrote ? "write" : "read",
      warp->cluster->describeAgent(other.agent, *warp->block).c_str(),
      other.line);
  if (!harmless)
    warp->fault(*inst, laneBit(lane), LaunchFailed, message);
  warp->breach(*inst, laneBit(lane), message + " (both write the same value)");
}

void GlobalAccess::checkOwnUses(unsigned lane, uint64_t bits,
                                const uint8_t *value) {
  if (isAtomic(kind))
    return;
  // What came before a byte's last write was checked against that write.
  uint64_t left = value ? bits : bits & open.entry->written;
  for (uint32_t index = open.entry->latest; index && left;) {
    const Footprint::Use &use = footprint->uses[index - 1];
    index = use.previous;
    uint64_t common = isAtomic(use.kind) ? 0 : left & use.bits();
    if (use.writing)
      left &= ~common;
    while (common && (value || use.writing)) {
      unsigned piece = (std::countr_zero(common) - use.first) / use.bytes;
      uint64_t clash = common & lowBits(use.bytes)
                                    << (use.first + piece * use.bytes);
      common &= ~clash;
      Stamp old{use.stamp.agent + piece, use.stamp.time, use.stamp.line};
      if (warp->knows(lane, old.agent, old.time))
        continue;
      bool agree = value && use.writing &&
                   !std::memcmp(open.data + std::countr_zero(bits), value,
                                std::popcount(bits));
      // Lanes of one instruction may write the same value.
      if (!agree || old.agent - author.agent >= warpSize ||
          old.time != author.time || old.line != author.line)
        reportRace(lane, clash, old, use.writing, agree);
    }
  }
  if (kind == AccessKind::NonCoherent)
    warp->fault(*inst, laneBit(lane), LaunchFailed,
                "ld.global.nc reads bytes that this launch has written, and "
                "may see their old value");
}

void GlobalAccess::startRequest(Warp &by, const Inst &at, AccessKind how,
                                uint32_t firstAgent, uint32_t time) {
  warp = &by;
  inst = &at;
  footprint = &by.cluster->footprint;
  kind = how;
  author = {firstAgent, time, at.line};
  known = 0;
  auto counts = std::span(by.clock).subspan(by.cluster->agents.clockSize);
  if (counts.empty())
    return;
  if (!std::ranges::equal(counts, footprint->counts.back()))
    footprint->counts.emplace_back(counts.begin(), counts.end());
  known = footprint->counts.size() - 1;
}

void GlobalAccess::closeLine() {
  for (unsigned half = 0; half < 2; ++half)
    if (uint32_t(open.asked >> half * sectorBytes))
      sectors.push_back(2 * open.number + half);
  open.valid = open.asked = 0;
}

void GlobalAccess::openLine(unsigned lane, uint64_t address, unsigned bytes,
                            bool writing) {
  closeLine();
  if (!recent || !recent->contains(address, bytes))
    recent = launch.memory.find(address, bytes);
  if (!recent) [[unlikely]]
    warp->fault(*inst, laneBit(lane), IllegalAddress,
                "out of bounds in global memory: " +
                    launch.memory.describe(address, bytes));
  bool isContested = launch.shape.overlaps && !recent->isVariable;
  if (isContested && kind == AccessKind::NonCoherent)
    warp->fault(*inst, laneBit(lane), LaunchFailed,
                "ld.global.nc may be moved above griddepcontrol.wait, where "
                "the launch before this one may still write");
  if (isContested && !(warp->followsLastLaunch & laneBit(lane)))
    warp->breach(*inst, laneBit(lane),
                 "the launch before this one may still use global memory; "
                 "griddepcontrol.wait is missing");
  uint64_t number = address / lineBytes;
  Line line = findLine(address, writing);
  Footprint::Entry &entry = footprint->at(number);
  entry.isWeak |= kind != AccessKind::Strong;
  if (writing || !entry.written) {
    entry.pc = inst - warp->cluster->kernel.code.data();
    entry.thread = warp->firstAgent + lane;
  }
  uint64_t rest = recent->base + recent->size - number * lineBytes;
  uint64_t defined =
      std::atomic_ref(line.state->defined).load(std::memory_order_relaxed);
  open = {.number = number,
          .valid = lowBits(std::min<uint64_t>(rest, lineBytes)),
          .defined = defined | entry.written,
          .data = line.data,
          .state = line.state,
          .entry = &entry,
          .writing = writing};
}

void GlobalAccess::store(unsigned lane, uint64_t address, const uint8_t *from,
                         unsigned bytes) {
  uint64_t bits = enter(lane, address, bytes, true);
  unsigned first = address % lineBytes;
  // Other clusters may then read it before this one ends.
  if (launch.kernel.usesAtomics)
    std::atomic_ref(open.state->defined) |= bits;
  if ((open.entry->read | open.entry->written) & bits)
    checkOwnUses(lane, bits, from);
  note(lane, first, bytes);
  open.entry->written |= bits;
  storedBytes += bytes;
  copyBytes(open.data + first, from, bytes);
}

void GlobalAccess::finishRequest() {
  einsum_sim_counters &counters = warp->cluster->counters;
  closeLine();
  if (!std::ranges::is_sorted(sectors))
    std::ranges::sort(sectors);
  sectors.erase(std::ranges::unique(sectors).begin(), sectors.end());
  uint64_t moved = sectors.size() * sectorBytes;
  counters.request_bytes += std::min(std::max(loadedBytes, storedBytes), moved);
  counters.request_sector_bytes += moved;
  counters.load_bytes_total += loadedBytes;
  counters.store_bytes_total += storedBytes;
  sectors.clear();
  loadedBytes = storedBytes = 0;
}

static uint64_t bytesMoved(uint64_t bytes) {
  return uint64_t{sectorBytes} *
         ((uint32_t(bytes) != 0) + (bytes >> sectorBytes != 0));
}

void GlobalAccess::finishCluster(Cluster &cluster) {
  einsum_sim_counters &counters = cluster.counters;
  std::scoped_lock lock(launch.mutex, launch.signals.mutex);
  for (const Footprint::Entry &own : cluster.footprint.entries) {
    counters.load_bytes_used += std::popcount(own.read);
    counters.load_bytes_moved += bytesMoved(own.read);
    counters.store_bytes_used += std::popcount(own.written);
    counters.store_bytes_moved += bytesMoved(own.written);

    uint64_t address = own.line * lineBytes;
    if (!recent || !recent->contains(address, 1))
      recent = launch.memory.find(address, 1);
    uint64_t offset = address - recent->base;
    if (own.written) {
      LineState &state = *recent->keepLine(offset).state;
      std::atomic_ref(state.defined) |= own.written;
      state.written |= own.written;
    }
    launch.footprint.add(cluster, *recent, own);
  }
  if (launch.kernel.usesAtomics)
    launch.footprint.finished.push_back(cluster.footprint);
  launch.signals.finish(cluster.index);
}

} // namespace einsum::sim
