//===- MatrixUnit.cpp - The multiplication behind mma and wgmma -----------===//

#include "MatrixUnit.h"

#include "Formats.h"
#include "Machine.h"

namespace einsum::sim {

bool MatrixTypes::isValid() const {
  auto isByte = [](Type type) {
    return type.bits == 8 && type.kind != Type::Bits;
  };
  if (accumulator != result)
    return false;
  if (isByte(a))
    return isByte(b) && result == Type{Type::Signed, 32};
  if (a != b || !a.isFloat() || a.packed || a == f32)
    return false;
  return a == f64
             ? result == f64
             : result == f32 || (result == a && a == Type{Type::Float, 16});
}

einsum_sim_pipe MatrixTypes::pipe() const {
  if (a.bits == 8)
    return EINSUM_SIM_MATRIX_I8;
  if (a.bits == 16)
    return EINSUM_SIM_MATRIX_F16;
  return a == f64 ? EINSUM_SIM_MATRIX_F64 : EINSUM_SIM_MATRIX_TF32;
}

Mask lanesOfRowsOrColumns(unsigned rows, unsigned columns, unsigned column) {
  Mask lanes = 0;
  for (unsigned lane = 0; (rows | columns) && lane < warpSize; ++lane)
    lanes |= ((rows >> lane / 4 | columns >> (lane % 4 * 2 + column)) & 1)
             << lane;
  return lanes;
}

unsigned rowsOfLanes(Mask lanes) {
  unsigned rows = 0;
  for (unsigned lane : SetBits{lanes})
    rows |= 1U << lane / 4;
  return rows;
}

/// Decodes 32 words, and calls `use` with their values and the number in a run.
template <typename F>
static void unpack(const uint32_t *words, Type type, F use) {
  auto as = [&]<typename Element>(Element, auto decode) {
    constexpr unsigned count = size_t{warpSize} * 4 / sizeof(Element);
    Element elements[count];
    float values[count];
    std::memcpy(elements, words, sizeof(elements));
    for (unsigned i = 0; i < count; ++i)
      values[i] = decode(elements[i]);
    use(values, std::integral_constant<unsigned, count / 8>());
  };
  if (type.kind == Type::Float)
    as(uint16_t{}, halfToFloat);
  else if (type.kind == Type::BFloat)
    as(uint16_t{}, bfloatToFloat);
  else if (type.kind == Type::TFloat)
    as(uint32_t{},
       [](uint32_t bits) { return std::bit_cast<float>(bits & ~0x1FFFU); });
  else
    as(uint8_t{}, [&](uint8_t bits) {
      return float(type.kind == Type::Signed ? int8_t(bits) : bits);
    });
}

/// The rows of 8 runs that hold an undefined byte.
static unsigned undefinedOfRuns(const uint32_t *undefined, bool transposed) {
  unsigned rows = 0;
  for (unsigned run = 0; undefined && run < 8; ++run)
    for (unsigned byte : SetBits{undefined[run]})
      rows |= 1U << (transposed ? byte / 2 : run);
  return rows;
}

void MatrixUnit::setA(unsigned first, unsigned along, const uint32_t *runs,
                      const uint32_t *undefined, bool transposed) {
  undefinedRows |= undefinedOfRuns(undefined, transposed) << first;
  unpack(runs, types.a, [&](const float *values, auto perRun) {
    for (unsigned row = 0; row < 8; ++row) {
      if (!transposed)
        std::memcpy(&a[first + row][along], values + row * perRun,
                    perRun * sizeof(float));
      for (unsigned k = 0; transposed && k < 8; ++k)
        a[first + row][along + k] = values[k * 8 + row];
    }
  });
}

void MatrixUnit::setB(unsigned along, const uint32_t *runs,
                      const uint32_t *undefined, bool transposed) {
  undefinedColumns |= undefinedOfRuns(undefined, transposed);
  unpack(runs, types.b, [&](const float *values, auto perRun) {
    if (transposed)
      std::memcpy(&b[along], values, 8 * sizeof(b[0]));
    for (unsigned k = 0; !transposed && k < perRun; ++k)
      for (unsigned column = 0; column < columns; ++column)
        b[along + k][column] = values[column * perRun + k];
  });
}

void MatrixUnit::loadA(const Slot *registers) {
  for (unsigned along = 0; along < types.depth;
       along += 8 * runBytes / types.a.bits)
    for (unsigned first = 0; first < types.rows; first += 8, ++registers) {
      setA(first, along, warp.slots[*registers].words, nullptr, false);
      if (Mask undefined = warp.taints[*registers].any()) {
        undefinedRows |= rowsOfLanes(undefined) << first;
        origin = warp.origins[*registers];
      }
    }
}

void MatrixUnit::loadB(const Slot *registers) {
  for (unsigned along = 0; along < types.depth;
       along += 8 * runBytes / types.b.bits, ++registers) {
    setB(along, warp.slots[*registers].words, nullptr, false);
    if (Mask undefined = warp.taints[*registers].any()) {
      undefinedColumns |= rowsOfLanes(undefined);
      origin = warp.origins[*registers];
    }
  }
}

void MatrixUnit::negateA() {
  for (auto &row : a)
    for (unsigned k = 0; k < types.depth; ++k)
      row[k] = -row[k];
}

void MatrixUnit::multiply(float *sums) const {
  using Row = float __attribute__((vector_size(columns * sizeof(float))));
  for (size_t first = 0; first < types.rows; first += 8) {
    Row piece[8];
    std::memcpy(piece, sums + first * columns, sizeof(piece));
    for (unsigned k = 0; k < types.depth; ++k) {
      Row right;
      std::memcpy(&right, b[k], sizeof(right));
      // The products are exact, so fusing them changes nothing.
#pragma clang loop unroll(full)
      for (unsigned row = 0; row < 8; ++row) {
#pragma clang fp contract(on)
        piece[row] += a[first + row][k] * right;
      }
    }
    std::memcpy(sums + first * columns, piece, sizeof(piece));
  }
}

void MatrixUnit::storeResults(const float *sums, const Slot *addends,
                              const Slot *results) {
  for (size_t piece = 0; piece < types.rows / 8U;
       ++piece, sums += size_t{2} * warpSize) {
    if (types.result.isHalf()) {
      Format half = Format::of(types.result);
      for (size_t lane = 0; lane < warpSize; ++lane)
        warp.slots[results[piece]][lane] =
            half.round(sums[2 * lane]) | half.round(sums[2 * lane + 1]) << 16;
      continue;
    }
    Lanes pair[2];
    for (unsigned column = 0; column < 2; ++column) {
      if (types.result == f32) {
        for (size_t lane = 0; lane < warpSize; ++lane)
          pair[column][lane] = std::bit_cast<uint32_t>(sums[2 * lane + column]);
        continue;
      }
      for (size_t lane = 0; lane < warpSize; ++lane) {
        int64_t sum =
            int64_t(sums[2 * lane + column]) +
            (addends ? int32_t(warp.slots[addends[2 * piece + column]][lane])
                     : 0);
        pair[column][lane] =
            types.saturate ? std::clamp<int64_t>(sum, INT32_MIN, INT32_MAX)
                           : sum;
      }
    }
    warp.slots[results[2 * piece]] = pair[0];
    warp.slots[results[2 * piece + 1]] = pair[1];
  }
}

void MatrixUnit::accumulate(const Slot *addends, const Slot *results) {
  // In row-major order, the two elements of lane l of a piece are 2l and 2l
  // + 1.
  alignas(32) float sums[maxRows * columns] = {};
  Mask undefined[4] = {};
  uint32_t cause = origin;
  bool halves = types.accumulator.isHalf();
  for (size_t piece = 0; piece < types.rows / 8U; ++piece) {
    for (unsigned column = 0; column < 2; ++column)
      undefined[2 * piece + column] = lanesOfRowsOrColumns(
          undefinedRows >> 8 * piece & 0xFF, undefinedColumns, column);
    if (!addends)
      continue;
    Slot pair[] = {addends[halves ? piece : 2 * piece],
                   addends[halves ? piece : 2 * piece + 1]};
    for (unsigned column = 0; column < 2; ++column)
      if (Mask lanes = warp.taints[pair[column]].any()) {
        undefined[2 * piece + column] |= lanes;
        cause = warp.origins[pair[column]];
      }
    const Lanes &even = warp.slots[pair[0]], &odd = warp.slots[pair[1]];
    float *to = sums + piece * 2 * warpSize;
    for (size_t lane = 0; types.accumulator == f32 && lane < warpSize; ++lane) {
      to[2 * lane] = std::bit_cast<float>(even[lane]);
      to[2 * lane + 1] = std::bit_cast<float>(odd[lane]);
    }
    for (size_t i = 0; halves && i < size_t{2} * warpSize; ++i)
      to[i] = halfToFloat(even[i / 2] >> i % 2 * 16);
  }
  multiply(sums);
  storeResults(sums, addends, results);
  unsigned perRegister = types.result.isHalf() ? 2 : 1;
  for (unsigned index = 0; index < types.rows / 4U; index += perRegister) {
    Mask low = undefined[index], high = undefined[index + perRegister - 1];
    Slot slot = results[index / perRegister];
    warp.taints[slot] = {{low, low, high, high}};
    if (low | high)
      warp.origins[slot] = cause;
  }
}

} // namespace einsum::sim
