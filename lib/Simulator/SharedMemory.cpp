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
  pieces = size / pieceBytes + 1;
  cells.resize(size_t{pieces} * pieceBytes >> granuleShift);
  std::fill_n(cells.begin(), pieces, Cell{});
  for (Reader &reader : readers)
    reader.warp = nullptr;
}

void SharedMemory::split(uint32_t piece) {
  cells[piece].split = true;
  for (uint32_t cell = piece + pieces; cell < cells.size(); cell += pieces) {
    cells[cell] = cells[piece];
    for (unsigned reader : SetBits{cells[piece].readers})
      readers[reader].reads[cell] = readers[reader].reads[piece];
  }
}

template <typename F>
[[gnu::always_inline]] inline void
SharedMemory::forCells(uint32_t offset, uint32_t count, F visit) {
  uint32_t piece = offset / pieceBytes, cell = piece, last = piece;
  if (cells[piece].split ||
      (count < pieceBytes && 1U << granuleShift < pieceBytes)) {
    if (!cells[piece].split)
      split(piece);
    cell += (offset % pieceBytes >> granuleShift) * pieces;
    last += ((offset % pieceBytes + count - 1) >> granuleShift) * pieces;
  }
  do
    visit(cell);
  while ((cell += pieces) <= last);
}

std::string SharedMemory::describeRace(const Accessor &by, bool writing,
                                       uint32_t cell, const Stamp &other,
                                       bool otherWrote) const {
  const Cluster &cluster = *by.warp.cluster;
  bool asynchronous = other.agent >= cluster.agents.firstCopy;
  return format(
      "race in shared memory: this %s of byte %u is not ordered after the %s "
      "by %s at PTX line %u; %s is missing",
      writing ? "write" : "read", offsetOf(cell), otherWrote ? "write" : "read",
      cluster.describeAgent(other.agent, *by.warp.block).c_str(), other.line,
      asynchronous ? "its wait, or a barrier after the wait," : "a barrier");
}

static bool lacksFence(const Warp &warp, const Stamp &write) {
  const Agents &agents = warp.cluster->agents;
  return write.agent < agents.firstBulk &&
         warp.clock[agents.count + write.agent] < write.time;
}

void SharedMemory::reportMissingFence(const Accessor &by, uint32_t cell) const {
  const Stamp &write = cells[cell].write;
  by.warp.breach(
      by.inst, by.lanes(),
      format(
          "missing proxy fence: no fence.proxy.async lies between this "
          "access to shared byte %u and the write by %s at PTX line %u",
          offsetOf(cell),
          by.warp.cluster->describeAgent(write.agent, *by.warp.block).c_str(),
          write.line));
}

void SharedMemory::failRead(const Accessor &by, uint32_t cell) const {
  by.warp.fault(by.inst, by.lanes(), LaunchFailed,
                describeRace(by, false, cell, cells[cell].write, true));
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

/// `agents` may give those of each offset. `checkOwn(agents, cell)` is called
/// where the warp as a whole is not ordered after the write.
template <typename F>
void SharedMemory::recordReads(const Accessor &by,
                               std::span<const uint32_t> offsets,
                               const Mask *agents, uint32_t count, F checkOwn) {
  const unsigned reader = findReader(by);
  const uint64_t readerBit = uint64_t{1} << reader;
  const uint32_t time = by.time, line = by.inst.line;
  const uint32_t *clock = by.warp.clock.data();
  Read *reads = readers[reader].reads.data();
  Cell *all = cells.data();
  bool checksProxy = by.asyncProxy;
  for (uint32_t offset : offsets) {
    Mask reading = agents ? *agents++ : by.agents;
    forCells(offset, count, [&](uint32_t index) {
      Cell &cell = all[index];
      if (clock[cell.write.agent] < cell.write.time) [[unlikely]]
        checkOwn(reading, index);
      if (checksProxy && lacksFence(by.warp, cell.write)) [[unlikely]] {
        reportMissingFence(by, index);
        checksProxy = false;
      }
      Read &read = reads[index];
      bool sameTime = (cell.readers >> reader & 1) & (read.time == time);
      read = {reading | (read.agents & -Mask{sameTime}), time, line};
      cell.readers |= readerBit;
    });
  }
}

void SharedMemory::noteReads(const Accessor &by,
                             std::span<const uint32_t> offsets,
                             uint32_t count) {
  recordReads(by, offsets, nullptr, count, [&](Mask, uint32_t cell) {
    if (!by.warp.knows(by.lane, cells[cell].write.agent,
                       cells[cell].write.time))
      failRead(by, cell);
  });
}

void SharedMemory::noteReads(Warp &warp, const Inst &inst,
                             const LaneGroups &places, uint32_t count) {
  Accessor by{warp, inst, warpSize, warp.firstAgent, 0, warp.now};
  recordReads(by, {places.offsets, places.count}, places.lanes, count,
              [&](Mask lanes, uint32_t cell) {
                const Stamp &write = cells[cell].write;
                for (unsigned lane : SetBits{lanes})
                  if (!warp.knows(lane, write.agent, write.time))
                    failRead({warp, inst, lane}, cell);
              });
}

void SharedMemory::addWitnesses(std::span<const uint32_t> offsets,
                                std::vector<uint32_t> &witnesses) const {
  Stamp covered;
  if (!witnesses.empty())
    covered = cells[witnesses.back() / pieceBytes].write;
  for (uint32_t offset : offsets) {
    const Cell &cell = cells[offset / pieceBytes];
    if (cell.split || cell.write.agent != covered.agent ||
        cell.write.time > covered.time) {
      witnesses.push_back(offset);
      covered = cell.write;
    }
  }
}

void SharedMemory::checkReaders(const Accessor &by, uint32_t cell) {
  for (unsigned index : SetBits{cells[cell].readers}) {
    Reader &reader = readers[index];
    const Read &read = reader.reads[cell];
    if (reader.warp == &by.warp && read.time <= reader.time &&
        !(read.agents & ~reader.known))
      continue;
    // The clock is long enough: the mbarriers' agents follow those that read.
    Mask unknown = lanesBelow(&by.warp.clock[reader.firstAgent], read.time);
    reader.warp = &by.warp;
    reader.known = ~unknown;
    reader.time = read.time;
    for (unsigned i : SetBits{unknown & read.agents})
      if (!by.warp.knows(by.lane, reader.firstAgent + i, read.time))
          [[unlikely]]
        by.warp.fault(
            by.inst, by.lanes(), LaunchFailed,
            describeRace(by, true, cell,
                         {reader.firstAgent + i, read.time, read.line}, false));
  }
}

/// Writers that agree cannot change the result. Lanes of one instruction are
/// even allowed to.
void SharedMemory::checkWriters(const Accessor &by, uint32_t cell,
                                bool agree) const {
  const Stamp &old = cells[cell].write;
  if (!agree)
    by.warp.fault(by.inst, by.lanes(), LaunchFailed,
                  describeRace(by, true, cell, old, true));
  if (old.agent - by.firstAgent >= warpSize || old.time != by.time ||
      old.line != by.inst.line)
    by.warp.breach(by.inst, by.lanes(),
                   describeRace(by, true, cell, old, true) +
                       " (both write the same value)");
}

void SharedMemory::write(const Accessor &by, uint32_t offset,
                         const uint8_t *from, uint32_t count,
                         uint32_t undefinedBits) {
  uint32_t agent = by.firstAgent + std::countr_zero(by.agents);
  forCells(offset, count, [&](uint32_t index) {
    Cell &cell = cells[index];
    if (!by.warp.knows(by.lane, cell.write.agent, cell.write.time)) [[unlikely]]
      checkWriters(by, index,
                   undefinedBytes(offset, count) == undefinedBits &&
                       !std::memcmp(data(offset), from, count));
    if (by.asyncProxy && lacksFence(by.warp, cell.write)) [[unlikely]]
      reportMissingFence(by, index);
    if (cell.readers)
      checkReaders(by, index);
    cell = {
        {agent, by.time, by.inst.line}, cell.split && count < pieceBytes, 0};
  });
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
    warp.requireRunning(inst, lane, *block);
    uint32_t agent = warp.firstAgent + lane;
    if (inst.category != EINSUM_SIM_ASYNC_COPY)
      block->remoteAccesses[agent] = {agent, warp.now, inst.line};
  }
  return {block, uint32_t(offset)};
}

Lanes locateOwnShared(Warp &warp, const Inst &inst, Mask lanes, Space space,
                      const Address &address, uint32_t bytes) {
  warp.requireDefined(inst, lanes, address);
  const Lanes &base = warp.slots[address.base];
  Lanes offsets;
  for (unsigned lane = 0; lane < warpSize; ++lane)
    offsets[lane] = (base[lane] + uint32_t(address.offset) - sharedStart) &
                    -(lanes >> lane & 1);
  // Whatever is not plainly right takes the long way.
  Mask plain = lanesBelow(offsets.words, warp.block->shared.size() & -bytes) &
               lanesEqual(offsets.words, 0, bytes - 1);
  if (address.wide)
    plain &= space == Space::Shared && uint64_t(address.offset) < 1U << 31
                 ? lanesEqual(warp.slots[address.base + 1].words, 0) &
                       lanesBelow(base.words, 1U << 31)
                 : 0;
  for (unsigned lane : SetBits{lanes & ~plain}) {
    SharedPlace place = locateShared(
        warp, inst, lane, space, warp.addressOf(address, lane), bytes, bytes);
    if (place.block != warp.block)
      warp.fault(inst, laneBit(lane), IllegalAddress,
                 "this instruction cannot reach another block's memory");
    offsets[lane] = place.offset;
  }
  return offsets;
}

LaneGroups::LaneGroups(const Lanes &ofLanes, Mask active) {
  Mask rest = active;
  for (bool shared = true; rest && shared; rest &= ~lanes[count++]) {
    offsets[count] = ofLanes[std::countr_zero(rest)];
    lanes[count] = lanesEqual(ofLanes.words, offsets[count]) & active;
    shared = !std::has_single_bit(lanes[count]);
  }
  // Where one lane is alone the others mostly are, and searching costs more
  // than it saves.
  for (unsigned lane : SetBits{rest}) {
    offsets[count] = ofLanes[lane];
    lanes[count++] = laneBit(lane);
  }
}

/// The most distinct units that fall on one group of banks.
static unsigned passesOfPhase(const Lanes &units, Mask lanes, unsigned groups) {
  Mask taken = 0;
  for (unsigned lane : SetBits{lanes})
    taken |= laneBit(units[lane] & (groups - 1));
  if (std::popcount(taken) == std::popcount(lanes))
    return 1;
  unsigned counts[bankCount] = {}, passes = 0;
  while (lanes) {
    uint32_t unit = units[std::countr_zero(lanes)];
    passes = std::max(passes, ++counts[unit & (groups - 1)]);
    lanes &= ~lanesEqual(units.words, unit);
  }
  return passes;
}

void countWavefronts(einsum_sim_counters &counters, const Lanes &offsets,
                     Mask lanes, unsigned bytes) {
  // A phase is as many lanes as the banks can serve at once: the warp for 32
  // bits, half of it for 64 and a quarter for 128.
  unsigned shift = std::countr_zero(std::max(bytes, bankBytes));
  unsigned perPhase = bankCount * bankBytes >> shift;
  Lanes units;
  for (unsigned lane = 0; lane < warpSize; ++lane)
    units[lane] = offsets[lane] >> shift;
  for (unsigned first = 0; first < warpSize; first += perPhase)
    if (Mask phase = lanes & lowBits(perPhase) << first) {
      ++counters.shared_wavefronts_ideal;
      counters.shared_wavefronts += passesOfPhase(units, phase, perPhase);
    }
}

} // namespace einsum::sim
