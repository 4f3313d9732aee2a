//===- Memory.cpp - A device's global memory ------------------------------===//

#include "Memory.h"

#include "Fault.h"
#include "Program.h"

#include <algorithm>
#include <atomic>
#include <cstring>

namespace einsum::sim {

/// What undefined bytes look like from the host.
static constexpr uint8_t undefinedByte = 0xFF;
static constexpr uint64_t guardBytes = uint64_t{1} << 36;

void *allocateZeroed(uint64_t bytes) {
  void *memory = std::calloc(bytes, 1);
  if (!memory)
    fail(OutOfMemory, "the host has no room for %lu bytes", bytes);
  return memory;
}

Allocation::Allocation(uint64_t base, uint64_t size)
    : base(base), size(size),
      data(static_cast<uint8_t *>(allocateZeroed(alignUp(size, lineBytes)))),
      states(static_cast<LineState *>(
          allocateZeroed((size / lineBytes + 1) * sizeof(LineState)))) {}

Allocation::Allocation(uint64_t base, uint64_t size, einsum_sim_fill fill,
                       void *user)
    : base(base), size(size), fill(fill), user(user) {}

void Allocation::computeChunk(uint64_t offset, Chunk &chunk) const {
  offset -= offset % Chunk::bytes;
  std::ranges::fill(chunk.states, LineState{fill ? ~uint64_t{0} : 0, 0});
  if (fill)
    fill(user, offset, chunk.data,
         std::min<uint64_t>(Chunk::bytes, size - offset));
  else
    std::ranges::fill(chunk.data, undefinedByte);
}

Chunk &Allocation::viewChunk(uint64_t offset, Chunk &scratch) {
  {
    std::scoped_lock lock(chunkMutex);
    if (auto kept = chunks.find(offset / Chunk::bytes); kept != chunks.end())
      return kept->second;
  }
  computeChunk(offset, scratch);
  return scratch;
}

Chunk &Allocation::keepChunk(uint64_t offset) {
  std::scoped_lock lock(chunkMutex);
  auto [entry, isNew] = chunks.try_emplace(offset / Chunk::bytes);
  if (isNew)
    computeChunk(offset, entry->second);
  return entry->second;
}

Line Allocation::keepLine(uint64_t offset) {
  return isLazy() ? keepChunk(offset).line(offset) : denseLine(offset);
}

template <typename F>
void Allocation::forLines(uint64_t offset, uint64_t bytes, bool writing,
                          F visit) {
  Chunk scratch;
  Chunk *chunk = nullptr;
  for (uint64_t done = 0; done < bytes;) {
    uint64_t at = offset + done;
    if (isLazy() && (!chunk || at % Chunk::bytes == 0))
      chunk = writing ? &keepChunk(at) : &viewChunk(at, scratch);
    unsigned first = at % lineBytes;
    unsigned count = std::min<uint64_t>(lineBytes - first, bytes - done);
    visit(chunk ? chunk->line(at) : denseLine(at), first, count, done);
    done += count;
  }
}

void Allocation::read(uint64_t offset, void *out, uint64_t bytes) {
  forLines(offset, bytes, false,
           [&](Line line, unsigned first, unsigned count, uint64_t done) {
             uint8_t *to = static_cast<uint8_t *>(out) + done;
             std::memcpy(to, line.data + first, count);
             for (unsigned byte :
                  SetBits{~line.state->defined >> first & lowBits(count)})
               to[byte] = undefinedByte;
           });
}

void Allocation::write(uint64_t offset, const void *in, uint64_t bytes) {
  forLines(offset, bytes, true,
           [&](Line line, unsigned first, unsigned count, uint64_t done) {
             std::memcpy(line.data + first,
                         static_cast<const uint8_t *>(in) + done, count);
             line.state->defined |= lowBits(count) << first;
           });
}

void Allocation::copyFrom(uint64_t offset, Allocation &source,
                          uint64_t sourceOffset, uint64_t bytes) {
  source.forLines(
      sourceOffset, bytes, false,
      [&](Line line, unsigned first, unsigned count, uint64_t done) {
        uint64_t undefined = ~line.state->defined >> first & lowBits(count);
        write(offset + done, line.data + first, count);
        for (unsigned byte : SetBits{undefined})
          markUndefined(offset + done + byte, 1);
      });
}

void Allocation::markUndefined(uint64_t offset, uint64_t bytes) {
  if (isLazy() && bytes == size) {
    chunks.clear();
    fill = nullptr;
    return;
  }
  auto clear = [](Line line, unsigned first, unsigned count, uint64_t) {
    if (line.state->defined)
      line.state->defined &= ~(lowBits(count) << first);
  };
  if (!isLazy() || fill)
    return forLines(offset, bytes, true, clear);
  // Only the kept chunks can hold defined bytes.
  for (const auto &[index, chunk] : chunks) {
    uint64_t begin = std::max(offset, index * Chunk::bytes);
    uint64_t end = std::min(offset + bytes, (index + 1) * Chunk::bytes);
    if (begin < end)
      forLines(begin, end - begin, true, clear);
  }
}

void Allocation::visitWritten(einsum_sim_visit visit, void *visitor) {
  auto visitChunk = [&](uint64_t offset, const uint8_t *bytes,
                        const LineState *lines) {
    uint64_t count = std::min<uint64_t>(Chunk::bytes, size - offset);
    uint64_t run = 0;
    for (uint64_t at = 0; at <= count; ++at) {
      if (at < count && lines[at / lineBytes].written >> at % lineBytes & 1) {
        ++run;
      } else if (run) {
        visit(visitor, offset + at - run, bytes + at - run, run);
        run = 0;
      }
    }
  };
  for (const auto &[index, chunk] : chunks)
    visitChunk(index * Chunk::bytes, chunk.data, chunk.states);
  for (uint64_t offset = 0; !isLazy() && offset < size; offset += Chunk::bytes)
    visitChunk(offset, &data[offset], &states[offset / lineBytes]);
}

void Allocation::resetWritten() {
  chunks.clear();
  for (uint64_t line = 0; !isLazy() && line * lineBytes < size; ++line)
    if (states[line].written)
      states[line].written = 0;
}

/// Devices share one range of addresses, above any that the host uses.
static uint64_t reserveAddresses(uint64_t size, uint64_t alignment) {
  static std::atomic<uint64_t> next = uint64_t{1} << 48;
  return next.fetch_add(alignUp(size, guardBytes) + guardBytes) +
         std::max<uint64_t>(alignment, 256);
}

Allocation &DeviceMemory::allocate(uint64_t size, uint64_t alignment) {
  uint64_t base = reserveAddresses(size, alignment);
  auto allocation = std::make_unique<Allocation>(base, size);
  inUse += size;
  return *(allocations[base] = std::move(allocation));
}

Allocation &DeviceMemory::allocateLazy(uint64_t size, einsum_sim_fill fill,
                                       void *user, uint64_t alignment) {
  uint64_t base = reserveAddresses(size, alignment);
  return *(allocations[base] =
               std::make_unique<Allocation>(base, size, fill, user));
}

void DeviceMemory::erase(uint64_t base) {
  auto entry = allocations.extract(base);
  if (entry && !entry.mapped()->isLazy())
    inUse -= entry.mapped()->size;
}

void DeviceMemory::eraseOwnedBy(const void *owner) {
  for (auto entry = allocations.begin(); entry != allocations.end();) {
    const Allocation &allocation = *(entry++)->second;
    if (allocation.owner == owner)
      erase(allocation.base);
  }
}

Allocation *DeviceMemory::find(uint64_t address, uint64_t bytes) const {
  auto after = allocations.upper_bound(address);
  if (after == allocations.begin())
    return nullptr;
  Allocation *allocation = std::prev(after)->second.get();
  return allocation->contains(address, bytes) ? allocation : nullptr;
}

std::string DeviceMemory::describe(uint64_t address, uint64_t bytes) const {
  auto after = allocations.upper_bound(address + guardBytes / 2);
  if (after != allocations.begin()) {
    const Allocation &nearest = *std::prev(after)->second;
    auto offset = int64_t(address - nearest.base);
    if (offset < int64_t(nearest.size + guardBytes / 2))
      return format(
          "%lu bytes at offset %ld of the %lu-byte allocation at 0x%lx", bytes,
          offset, nearest.size, nearest.base);
  }
  return format("%lu bytes at 0x%lx, near no live allocation of this device",
                bytes, address);
}

} // namespace einsum::sim
