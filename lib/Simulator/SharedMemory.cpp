//===- SharedMemory.cpp - A block's shared memory and its races -----------===//

#include "Machine.h"

#include <algorithm>
#include <cstring>

namespace einsum::sim {

static constexpr unsigned bankCount = 32;
static constexpr unsigned bankBytes = 4;

void SharedMemory::reset(uint32_t size, uint32_t granule) {
  bytes = size;
  granuleShift = std::countr_zero(granule);
  contents.assign(size, 0xFF);
  undefined.assign(size / 64 + 1, ~uint64_t{0});
  cells.assign((size >> granuleShift) + 1, {});
}

std::string SharedMemory::describeRace(const Accessor &by, bool writing,
                                       uint32_t cell, const Stamp &other,
                                       bool otherWrote) const {
  const Cluster &cluster = *by.warp.cluster;
  bool asynchronous = other.agent >= cluster.agents.firstCopy;
  return format(
      "race in shared memory: this %s of byte %u is not ordered after the %s "
      "by %s at PTX line %u; %s is missing",
      writing ? "write" : "read", cell << granuleShift,
      otherWrote ? "write" : "read",
      cluster.describeAgent(other.agent, *by.warp.block).c_str(), other.line,
      asynchronous ? "its wait, or a barrier after the wait," : "a barrier");
}

void SharedMemory::checkProxy(const Accessor &by, uint32_t cell) const {
  const Stamp &write = cells[cell].write;
  const Cluster &cluster = *by.warp.cluster;
  if (write.agent < cluster.agents.firstBulk &&
      by.warp.clock[cluster.agents.count + write.agent] < write.time)
    by.warp.breach(
        by.inst, by.lanes(),
        format("missing proxy fence: no fence.proxy.async lies between this "
               "access to shared byte %u and the write by %s at PTX line %u",
               cell << granuleShift,
               cluster.describeAgent(write.agent, *by.warp.block).c_str(),
               write.line));
}

unsigned SharedMemory::findReader(const Accessor &by) {
  if (lastReader < readers.size() &&
      readers[lastReader].firstAgent == by.firstAgent)
    return lastReader;
  lastReader = std::ranges::find(readers, by.firstAgent, &Reader::firstAgent) -
               readers.begin();
  if (lastReader == 64)
    by.warp.fault(by.inst, by.lanes(), NotSupported,
                  "the simulator tracks at most 64 warps that read one block's "
                  "shared memory");
  if (lastReader == readers.size())
    readers.push_back({by.firstAgent, std::vector<Read>(cells.size())});
  return lastReader;
}

void SharedMemory::noteRead(const Accessor &by, uint32_t offset,
                            uint32_t count) {
  unsigned reader = findReader(by);
  Read *reads = readers[reader].reads.data();
  uint64_t readerBit = uint64_t{1} << reader;
  uint32_t last = (offset + count - 1) >> granuleShift;
  for (uint32_t index = offset >> granuleShift; index <= last; ++index) {
    Cell &cell = cells[index];
    if (!by.warp.knows(by.lane, cell.write.agent, cell.write.time))
      by.warp.fault(by.inst, by.lanes(), LaunchFailed,
                    describeRace(by, false, index, cell.write, true));
    if (by.asyncProxy)
      checkProxy(by, index);
    Read &read = reads[index];
    bool sameTime = (cell.readers & readerBit) && read.time == by.time;
    read = {sameTime ? read.agents | by.agents : by.agents, by.time,
            by.inst.line};
    cell.readers |= readerBit;
  }
}

void SharedMemory::checkReaders(const Accessor &by, uint32_t cell) const {
  for (unsigned index : SetBits{cells[cell].readers}) {
    const Reader &reader = readers[index];
    const Read &read = reader.reads[cell];
    // The clock is long enough: the mbarriers' agents follow those that read.
    const uint32_t *known = &by.warp.clock[reader.firstAgent];
    Mask unknown = 0;
    for (unsigned i = 0; i < warpSize; ++i)
      unknown |= Mask(known[i] < read.time) << i;
    for (unsigned i : SetBits{unknown & read.agents})
      if (!by.warp.knows(by.lane, reader.firstAgent + i, read.time))
        by.warp.fault(
            by.inst, by.lanes(), LaunchFailed,
            describeRace(by, true, cell,
                         {reader.firstAgent + i, read.time, read.line}, false));
  }
}

void SharedMemory::write(const Accessor &by, uint32_t offset,
                         const uint8_t *from, uint32_t count,
                         uint32_t undefinedBits) {
  Stamp stamp{by.firstAgent + std::countr_zero(by.agents), by.time,
              by.inst.line};
  uint32_t last = (offset + count - 1) >> granuleShift;
  for (uint32_t index = offset >> granuleShift; index <= last; ++index) {
    Cell &cell = cells[index];
    const Stamp &old = cell.write;
    if (!by.warp.knows(by.lane, old.agent, old.time)) {
      // Writers that agree cannot change the result. Lanes of one instruction
      // are even allowed to.
      bool agree = undefinedBytes(offset, count) == undefinedBits &&
                   !std::memcmp(data(offset), from, count);
      bool together = old.agent - by.firstAgent < warpSize &&
                      old.time == by.time && old.line == stamp.line;
      if (!agree)
        by.warp.fault(by.inst, by.lanes(), LaunchFailed,
                      describeRace(by, true, index, old, true));
      if (!together)
        by.warp.breach(by.inst, by.lanes(),
                       describeRace(by, true, index, old, true) +
                           " (both write the same value)");
    }
    if (by.asyncProxy)
      checkProxy(by, index);
    if (cell.readers)
      checkReaders(by, index);
    cell = {stamp, 0};
  }
  copyBytes(data(offset), from, count);
  setUndefinedBytes(offset, count, undefinedBits);
}

SharedPlace locateShared(Warp &warp, const Inst &inst, unsigned lane,
                         Space space, uint64_t address, uint32_t bytes,
                         uint32_t alignment) {
  if (space == Space::Generic)
    address -= windowOf(Space::Shared);
  Block *block = warp.block;
  uint64_t rankField = address >> rankShift;
  std::vector<Block> &blocks = warp.cluster->blocks;
  if (rankField && rankField <= blocks.size() &&
      (space != Space::Shared || rankField - 1 == block->rank)) {
    block = &blocks[rankField - 1];
    address &= lowBits(rankShift);
  }
  uint64_t offset = address - sharedStart;
  uint32_t size = block->shared.size();
  if (offset > size || bytes > size - offset)
    warp.fault(inst, laneBit(lane), IllegalAddress,
               format("out of bounds in shared memory: %u bytes at offset %ld "
                      "of the block's %u",
                      bytes, int64_t(offset), size));
  if (address & (alignment - 1))
    warp.fault(inst, laneBit(lane), MisalignedAddress,
               format("misaligned address in shared memory: offset %lu is not "
                      "a multiple of %u",
                      offset, alignment));
  if (block != warp.block) {
    if (!block->liveWarps)
      warp.breach(
          inst, laneBit(lane),
          format(
              "the block of rank %u, whose shared memory this uses, has exited",
              block->rank));
    uint32_t agent = warp.firstAgent + lane;
    if (inst.category != EINSUM_SIM_ASYNC_COPY)
      block->remoteAccesses[agent] = {agent, warp.now, inst.line};
  }
  return {block, uint32_t(offset)};
}

/// The most distinct units that fall on one group of banks.
static unsigned passesOfPhase(const uint32_t *offsets, Mask lanes,
                              unsigned unitShift, unsigned groups) {
  uint32_t seen[bankCount][warpSize];
  uint8_t counts[bankCount] = {};
  unsigned passes = 1;
  for (unsigned lane : SetBits{lanes}) {
    uint32_t unit = offsets[lane] >> unitShift;
    unsigned group = unit & (groups - 1);
    unsigned known = 0;
    while (known < counts[group] && seen[group][known] != unit)
      ++known;
    if (known == counts[group]) {
      seen[group][counts[group]++] = unit;
      passes = std::max(passes, known + 1);
    }
  }
  return passes;
}

void countWavefronts(einsum_sim_counters &counters, const uint32_t *offsets,
                     Mask lanes, unsigned bytes) {
  // A phase is as many lanes as the banks can serve at once: the warp for 32
  // bits, half of it for 64 and a quarter for 128.
  unsigned unit = std::max(bytes, bankBytes);
  unsigned perPhase = bankCount * bankBytes / unit;
  for (unsigned first = 0; first < warpSize; first += perPhase)
    if (Mask phase = lanes & lowBits(perPhase) << first) {
      ++counters.shared_wavefronts_ideal;
      counters.shared_wavefronts +=
          passesOfPhase(offsets, phase, std::countr_zero(unit), perPhase);
    }
}

} // namespace einsum::sim
