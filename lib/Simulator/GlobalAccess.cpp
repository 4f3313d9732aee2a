//===- GlobalAccess.cpp - Kernels' accesses to global memory --------------===//

#include "Machine.h"

#include <algorithm>

namespace einsum::sim {

static constexpr unsigned cachedChunkBits = 12;

/// The top `bits` bits of a multiplicative hash.
static uint64_t hashTo(uint64_t key, unsigned bits) {
  return key * 0x9E3779B97F4A7C15 >> (64 - bits);
}

void Footprint::clear() {
  std::ranges::fill(buckets, 0);
  entries.clear();
  writes.clear();
  if (!writers.empty())
    writers.clear();
}

uint32_t &Footprint::bucketOf(uint64_t line) {
  size_t index = hashTo(line, std::countr_zero(buckets.size()));
  while (buckets[index] && entries[buckets[index] - 1].line != line)
    index = (index + 1) & (buckets.size() - 1);
  return buckets[index];
}

Footprint::Entry &Footprint::find(uint64_t line) {
  if (2 * entries.size() >= buckets.size()) {
    buckets.assign(2 * buckets.size(), 0);
    for (uint32_t index = 0; index < entries.size(); ++index)
      bucketOf(entries[index].line) = index + 1;
  }
  uint32_t &bucket = bucketOf(line);
  if (!bucket) {
    entries.push_back({line});
    bucket = entries.size();
  }
  last = bucket - 1;
  return entries[last];
}

Stamp Footprint::lastWrite(uint64_t address) {
  for (const Write &write : writes)
    for (unsigned byte = 0; byte < write.bytes; ++byte)
      writers[write.address + byte] = write.stamp;
  writes.clear();
  auto found = writers.find(address);
  return found == writers.end() ? Stamp{} : found->second;
}

LaunchFootprint::Entry *LaunchFootprint::find(const Allocation &allocation,
                                              uint64_t offset, bool writing) {
  Lines &lines = allocations[&allocation];
  if (allocation.isLazy())
    return writing || !lines.sparse.empty() ? &lines.sparse[offset / lineBytes]
                                            : nullptr;
  if (!lines.dense)
    lines.dense.reset(static_cast<Entry *>(
        allocateZeroed((allocation.size / lineBytes + 1) * sizeof(Entry))));
  return &lines.dense[offset / lineBytes];
}

void requireAligned(const Warp &warp, const Inst &inst, unsigned lane,
                    uint64_t address, unsigned alignment, const char *space) {
  if (address & (alignment - 1))
    warp.fault(
        inst, laneBit(lane), MisalignedAddress,
        format("misaligned address in %s memory: 0x%lx is not a multiple of %u",
               space, address, alignment));
}

Line GlobalAccess::locate(Warp &warp, const Inst &inst, unsigned lane,
                          uint64_t address, unsigned bytes, bool writing) {
  if (!recent || !recent->contains(address, bytes))
    recent = launch.memory.find(address, bytes);
  if (!recent)
    warp.fault(inst, laneBit(lane), IllegalAddress,
               "out of bounds in global memory: " +
                   launch.memory.describe(address, bytes));
  for (uint64_t sector = address / sectorBytes;
       sector <= (address + bytes - 1) / sectorBytes; ++sector)
    if (sectors.empty() || sectors.back() != sector)
      sectors.push_back(sector);

  uint64_t offset = address - recent->base;
  if (!recent->isLazy())
    return recent->denseLine(offset);
  if (cache.empty())
    cache.resize(size_t{1} << cachedChunkBits);
  uint64_t start = address - address % Chunk::bytes;
  CachedChunk &cached = cache[hashTo(start / Chunk::bytes, cachedChunkBits)];
  if (writing && (cached.address != start || cached.chunk == &cached.scratch))
    cached.chunk = &recent->keepChunk(offset);
  else if (cached.address != start)
    cached.chunk = &recent->viewChunk(offset, cached.scratch);
  cached.address = start;
  return cached.chunk->line(offset);
}

/// `bytes` has a bit for each byte from `address` on that the block wrote
/// before.
void GlobalAccess::checkOwnWrites(Warp &warp, const Inst &inst, unsigned lane,
                                  uint64_t address, uint64_t bytes,
                                  const char *access, bool harmless) {
  for (unsigned byte : SetBits{bytes}) {
    Stamp old = warp.block->footprint.lastWrite(address + byte);
    if (warp.knows(lane, old.agent, old.time))
      continue;
    if (harmless && old.agent - warp.firstAgent < warpSize &&
        old.line == inst.line && old.time == warp.now)
      continue;
    std::string message = format(
        "race in global memory: this %s of %s is not ordered after the write "
        "by %s at PTX line %u",
        access,
        launch.memory.describe(address + byte, std::popcount(bytes)).c_str(),
        warp.cluster->describeAgent(old.agent, *warp.block).c_str(), old.line);
    if (!harmless)
      warp.fault(inst, laneBit(lane), LaunchFailed, message);
    return warp.breach(inst, laneBit(lane),
                       message + " (both write the same value)");
  }
}

static void notePlace(Footprint::Entry &entry, const Warp &warp,
                      const Inst &inst, unsigned lane) {
  entry.pc = &inst - warp.cluster->kernel.code.data();
  entry.thread = warp.index * warpSize + lane;
}

uint64_t GlobalAccess::load(Warp &warp, const Inst &inst, unsigned lane,
                            uint64_t address, uint8_t *to, unsigned bytes,
                            Kind kind) {
  Line line = locate(warp, inst, lane, address, bytes, false);
  unsigned first = address % lineBytes;
  Footprint::Entry &entry = warp.block->footprint.at(address / lineBytes);
  entry.read |= lowBits(bytes) << first;
  entry.strong &= kind == Strong;
  if (!entry.written) {
    notePlace(entry, warp, inst, lane);
  } else if (uint64_t own = entry.written >> first & lowBits(bytes);
             own && kind != Strong) {
    checkOwnWrites(warp, inst, lane, address, own, "read", false);
    if (kind == NonCoherent)
      warp.fault(inst, laneBit(lane), LaunchFailed,
                 "ld.global.nc reads bytes that this launch has written, and "
                 "may see their old value");
  }
  loadedBytes += bytes;
  copyBytes(to, line.data + first, bytes);
  uint64_t defined =
      std::atomic_ref(line.state->defined).load(std::memory_order_relaxed) |
      entry.written;
  return ~defined >> first & lowBits(bytes);
}

void GlobalAccess::store(Warp &warp, const Inst &inst, unsigned lane,
                         uint64_t address, const uint8_t *from, unsigned bytes,
                         Kind kind) {
  Line line = locate(warp, inst, lane, address, bytes, true);
  unsigned first = address % lineBytes;
  Footprint &footprint = warp.block->footprint;
  Footprint::Entry &entry = footprint.at(address / lineBytes);
  if (kind == Strong) {
    std::atomic_ref(line.state->defined) |= lowBits(bytes) << first;
  } else {
    if (uint64_t own = entry.written >> first & lowBits(bytes))
      checkOwnWrites(warp, inst, lane, address, own, "write",
                     !std::memcmp(line.data + first, from, bytes));
    footprint.logWrite(address, bytes,
                       {warp.firstAgent + lane, warp.now, inst.line});
    entry.strong = false;
  }
  entry.written |= lowBits(bytes) << first;
  notePlace(entry, warp, inst, lane);
  storedBytes += bytes;
  copyBytes(line.data + first, from, bytes);
}

void GlobalAccess::finishRequest(einsum_sim_counters &counters) {
  if (!std::ranges::is_sorted(sectors)) {
    std::ranges::sort(sectors);
    sectors.erase(std::ranges::unique(sectors).begin(), sectors.end());
  }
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

[[noreturn]] static void failRace(const Launch &launch, const Block &block,
                                  const Footprint::Entry &own,
                                  const LaunchFootprint::Entry &other,
                                  uint64_t clash) {
  Dim3 index = delinearize(other.block, launch.shape.grid);
  uint64_t address = own.line * lineBytes + std::countr_zero(clash);
  block.warps[own.thread / warpSize].fault(
      launch.kernel.code[own.pc], laneBit(own.thread % warpSize), LaunchFailed,
      format("race between blocks in global memory: this block %s %s, which "
             "another %s; "
             "the last to use those 64 bytes was thread %u of block (%u,%u,%u) "
             "at PTX line %u",
             clash & own.written ? "writes" : "reads",
             launch.memory
                 .describe(address,
                           std::countr_one(clash >> std::countr_zero(clash)))
                 .c_str(),
             clash & other.written ? "writes" : "reads", other.thread, index[0],
             index[1], index[2], other.line));
}

void GlobalAccess::finishBlock(Block &block, einsum_sim_counters &counters) {
  uint64_t blockNumber = linearize(block.index, launch.shape.grid);
  std::scoped_lock lock(launch.mutex);
  for (const Footprint::Entry &own : block.footprint.entries) {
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
    LaunchFootprint::Entry *all =
        own.strong ? nullptr
                   : launch.footprint.find(*recent, offset, own.written);
    if (!all)
      continue;
    if (uint64_t clash = (own.written & (all->read | all->written)) |
                         (own.read & all->written))
      failRace(launch, block, own, *all, clash);
    bool keepWriter = all->written && !own.written;
    all->read |= own.read;
    all->written |= own.written;
    if (!keepWriter)
      *all = {all->read, all->written, blockNumber,
              launch.kernel.code[own.pc].line, own.thread};
  }
}

} // namespace einsum::sim
