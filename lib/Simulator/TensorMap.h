//===- TensorMap.h - The contents of a CUtensorMap --------------*- C++ -*-===//

#ifndef EINSUM_LIB_SIMULATOR_TENSORMAP_H
#define EINSUM_LIB_SIMULATOR_TENSORMAP_H

#include <cstdint>

namespace einsum::sim {

/// The driver's layout is opaque, so this one is the simulator's own.
struct TensorMap {
  static constexpr uint32_t expectedMagic = 0x70616D74;
  static constexpr unsigned maxRank = 5;
  static constexpr unsigned maxBox = 256;
  static constexpr unsigned bytes = 128;
  static constexpr unsigned alignment = 64;

  uint32_t magic;
  uint8_t rank, elementBytes;
  /// The span of the swizzle in bytes, or zero.
  uint8_t swizzle;
  bool roundsToTf32 : 1, flushes : 1, fillsWithNan : 1;
  uint64_t address;
  uint64_t extents[maxRank];
  /// In bytes. The first is that of an element.
  uint64_t strides[maxRank];
  uint16_t box[maxRank];
  uint8_t steps[maxRank];

  /// Whether a copy can rely on it. A kernel may pass any bytes as a map.
  bool isIntact() const {
    if (magic != expectedMagic || rank > maxRank)
      return false;
    for (unsigned axis = 0; axis < rank; ++axis)
      if (!box[axis] || box[axis] > maxBox || !steps[axis])
        return false;
    return box[0] * elementBytes % 16 == 0;
  }
};
static_assert(sizeof(TensorMap) <= TensorMap::bytes);

/// Where a swizzle of `span` bytes puts a shared-memory address: the index of
/// its 16-byte piece is XORed with the low bits of the index of its 128 bytes.
constexpr uint32_t swizzleAddress(uint32_t address, unsigned span) {
  return span ? address ^ (address >> 7 & (span / 16 - 1)) << 4 : address;
}

} // namespace einsum::sim

#endif // EINSUM_LIB_SIMULATOR_TENSORMAP_H
