//===- Memory.h - A device's global memory ----------------------*- C++ -*-===//

#ifndef EINSUM_LIB_SIMULATOR_MEMORY_H
#define EINSUM_LIB_SIMULATOR_MEMORY_H

#include "einsum-c/Simulator.h"

#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace einsum::sim {

/// Memory is tracked in lines, so that one word has a bit for each byte.
inline constexpr unsigned lineBytes = 64;
inline constexpr unsigned sectorBytes = 32;

struct LineState {
  uint64_t defined = 0;
  /// The bytes that kernels have stored to.
  uint64_t written = 0;
};

struct Line {
  uint8_t *data;
  LineState *state;
};

/// The unit in which a lazy allocation is computed and kept.
struct Chunk {
  static constexpr unsigned bytes = 256;
  alignas(16) uint8_t data[bytes];
  LineState states[bytes / lineBytes];

  Line line(uint64_t offset) {
    uint64_t index = offset % bytes / lineBytes;
    return {data + index * lineBytes, states + index};
  }
};

/// A zeroed array that takes host memory only where it is touched.
template <typename T>
using ZeroedArray =
    std::unique_ptr<T[], decltype([](T *array) { std::free(array); })>;
/// Throws a fault if there is no room.
void *allocateZeroed(uint64_t bytes);

class Allocation {
public:
  Allocation(uint64_t base, uint64_t size);
  Allocation(uint64_t base, uint64_t size, einsum_sim_fill fill, void *user);

  bool isLazy() const { return !data; }
  bool contains(uint64_t address, uint64_t bytes) const {
    return address - base <= size && bytes <= size - (address - base);
  }

  /// The line that holds `offset` in an allocation that is not lazy.
  Line denseLine(uint64_t offset) const {
    return {&data[offset & ~uint64_t{lineBytes - 1}],
            &states[offset / lineBytes]};
  }
  /// The kept chunk that holds `offset`, or else `scratch` with the initial
  /// contents. Safe to call from several threads, as is `keepChunk`.
  Chunk &viewChunk(uint64_t offset, Chunk &scratch);
  Chunk &keepChunk(uint64_t offset);
  /// The line that holds `offset`, for writing.
  Line keepLine(uint64_t offset);

  void read(uint64_t offset, void *out, uint64_t bytes);
  void write(uint64_t offset, const void *in, uint64_t bytes);
  /// Copies bytes together with whether they are defined.
  void copyFrom(uint64_t offset, Allocation &source, uint64_t sourceOffset,
                uint64_t bytes);
  void markUndefined(uint64_t offset, uint64_t bytes);
  void visitWritten(einsum_sim_visit visit, void *visitor);
  void resetWritten();

  const uint64_t base, size;
  /// The driver's context that owns it, if any.
  const void *owner = nullptr;
  /// It is a variable of a module, such as a table of libdevice.
  bool isVariable = false;

private:
  void computeChunk(uint64_t offset, Chunk &chunk) const;
  /// Calls `visit(line, first byte in the line, count, bytes done so far)`.
  template <typename F>
  void forLines(uint64_t offset, uint64_t bytes, bool writing, F visit);

  ZeroedArray<uint8_t> data;
  ZeroedArray<LineState> states;
  einsum_sim_fill fill = nullptr;
  void *user = nullptr;
  std::mutex chunkMutex;
  std::map<uint64_t, Chunk> chunks;
};

/// Addresses are never reused, and gigabytes lie between allocations, so that a
/// stray access cannot land in a neighbour.
class DeviceMemory {
public:
  /// The address is a multiple of 256 or `alignment`, and of nothing larger.
  Allocation &allocate(uint64_t size, uint64_t alignment = 256);
  Allocation &allocateLazy(uint64_t size, einsum_sim_fill fill, void *user,
                           uint64_t alignment = 256);
  void erase(uint64_t base);
  void eraseOwnedBy(const void *owner);

  /// The allocation that holds the whole range, or null.
  Allocation *find(uint64_t address, uint64_t bytes) const;
  /// Says where a range lies, relative to the nearest allocation.
  std::string describe(uint64_t address, uint64_t bytes) const;
  /// The size of the allocations that are not lazy.
  uint64_t bytesInUse() const { return inUse; }

private:
  std::map<uint64_t, std::unique_ptr<Allocation>> allocations;
  uint64_t inUse = 0;
};

} // namespace einsum::sim

#endif // EINSUM_LIB_SIMULATOR_MEMORY_H
