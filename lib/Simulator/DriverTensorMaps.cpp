//===- DriverTensorMaps.cpp - The rules of tensor maps --------------------===//

#include "Driver.h"
#include "TensorMap.h"

#include <algorithm>

namespace einsum::sim {

static void require(bool condition, const char *rule) {
  if (!condition)
    fail(InvalidValue, "%s", rule);
}

static void encodeAxes(TensorMap &map, const uint64_t *extents,
                       const uint64_t *strides, const uint32_t *box,
                       const uint32_t *steps) {
  require(extents && box && steps && (strides || map.rank == 1),
          "an array argument is null");
  for (unsigned axis = 0; axis < map.rank; ++axis) {
    require(extents[axis] && extents[axis] <= uint64_t{1} << 32,
            "each extent must be from 1 to 2^32");
    require(box[axis] && box[axis] <= TensorMap::maxBox,
            "each box size must be from 1 to 256");
    require(steps[axis] && steps[axis] <= 8,
            "each element stride must be from 1 to 8");
    require(!axis || (strides[axis - 1] % 16 == 0 &&
                      strides[axis - 1] < uint64_t{1} << 40),
            "each stride must be a multiple of 16 bytes and below 2^40");
    map.extents[axis] = extents[axis];
    map.strides[axis] = axis ? strides[axis - 1] : map.elementBytes;
    map.box[axis] = box[axis];
    map.steps[axis] = axis ? steps[axis] : 1;
  }
  unsigned rowBytes = box[0] * map.elementBytes;
  require(rowBytes % 16 == 0, "the box's rows must be a multiple of 16 bytes");
  require(!map.swizzle || rowBytes <= map.swizzle,
          "the box's rows must not be wider than the swizzle");
}

DRIVER_API cuTensorMapEncodeTiled(void *result, unsigned type, uint32_t rank,
                                  void *address, const uint64_t *extents,
                                  const uint64_t *strides, const uint32_t *box,
                                  const uint32_t *steps, unsigned interleave,
                                  unsigned swizzle, unsigned promotion,
                                  unsigned fill) {
  static constexpr uint8_t elementBytes[] = {1, 2, 4, 4, 8, 8, 2,
                                             4, 8, 2, 4, 4, 4};
  enum : uint8_t { FirstFloat = 6, FlushedSingle = 10, Tf32, FlushedTf32 };
  return call([&](Driver &state) {
    if (state.currentContext().device.chip->version < 90)
      fail(NotSupported, "tensor maps need sm_90 or later");
    require(result &&
                reinterpret_cast<uintptr_t>(result) % TensorMap::alignment == 0,
            "the tensor map must be aligned to 64 bytes");
    require(type < std::size(elementBytes),
            "the simulator does not know this data type");
    require(rank && rank <= TensorMap::maxRank, "the rank must be from 1 to 5");
    require(interleave <= 2 && swizzle <= 3 && promotion <= 3 && fill <= 1,
            "unknown interleave, swizzle, promotion or fill");
    require(!fill || type >= FirstFloat,
            "only floating-point types can be filled with NaN");
    require(!interleave || rank >= 3,
            "an interleaved tensor needs rank 3 or more");
    if (interleave)
      fail(NotSupported, "the simulator does not know interleaved tensors");
    TensorMap map{};
    map.magic = TensorMap::expectedMagic;
    map.rank = rank;
    map.elementBytes = elementBytes[type];
    map.swizzle = swizzle ? 16 << swizzle : 0;
    map.roundsToTf32 = type >= Tf32;
    map.flushes = type == FlushedSingle || type == FlushedTf32;
    map.fillsWithNan = fill;
    map.address = reinterpret_cast<uintptr_t>(address);
    require(map.address && map.address % 16 == 0,
            "the tensor must be aligned to 16 bytes");
    encodeAxes(map, extents, strides, box, steps);
    std::memset(result, 0, TensorMap::bytes);
    std::memcpy(result, &map, sizeof(map));
  });
}

} // namespace einsum::sim
