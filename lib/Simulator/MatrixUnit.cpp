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

void transposeHalves(Lanes &piece) {
  // Each round rotates the six bits of an element's index by one.
  uint16_t from[2 * warpSize];
  std::memcpy(from, piece.words, sizeof(from));
#pragma clang loop unroll(full)
  for (unsigned round = 0; round < 3; ++round) {
    for (unsigned lane = 0; lane < warpSize; ++lane)
      piece[lane] = from[lane] | uint32_t{from[warpSize + lane]} << 16;
    std::memcpy(from, piece.words, sizeof(from));
  }
}

/// Decodes the `index`-th element of each word.
static void decode(Type type, const Lanes &words, unsigned index,
                   float *__restrict values) {
  auto each = [&](auto convert) {
    for (unsigned lane = 0; lane < warpSize; ++lane)
      values[lane] = convert(words[lane] >> index * type.bits);
  };
  if (type.kind == Type::Float)
    each(halfToFloat);
  else if (type.kind == Type::BFloat)
    each(bfloatToFloat);
  else if (type.kind == Type::TFloat)
    each([](uint32_t bits) { return std::bit_cast<float>(bits & ~0x1FFFU); });
  else if (type.kind == Type::Signed)
    each([](uint32_t bits) { return float(int8_t(bits)); });
  else
    each([](uint32_t bits) { return float(uint8_t(bits)); });
}

static unsigned elementsPerWord(Type type) {
  return 32 >> std::countr_zero(type.bits);
}

void MatrixColumns::set(Type type, unsigned run, const Lanes &piece) {
  Lanes byDepth;
#pragma clang loop unroll(full)
  for (unsigned i = 0; i < warpSize; ++i)
    byDepth[i] = piece[i % 4 * 8 + i / 4 % 2 * 4 + i / 8];
  unsigned perWord = elementsPerWord(type);
  for (unsigned index = 0; index < perWord; ++index) {
    alignas(32) float decoded[4][pieceRows];
    decode(type, byDepth, index, decoded[0]);
    for (unsigned word = 0; word < 4; ++word)
      std::memcpy(values[(4 * run + word) * perWord + index], decoded[word],
                  sizeof(values[0]));
  }
}

void MatrixColumns::load(const Warp &warp, const MatrixTypes &types,
                         const Slot *registers) {
  for (unsigned run = 0; run < types.depth * types.b.bits / 8 / runBytes;
       ++run) {
    set(types.b, run, warp.slots[registers[run]]);
    if (Mask lanes = warp.taints[registers[run]].any()) {
      undefined |= rowsOfLanes(lanes);
      origin = warp.origins[registers[run]];
    }
  }
}

/// Two rows of a piece's even or odd columns.
using Rows = float __attribute__((ext_vector_type(8), may_alias));

void MatrixUnit::setA(unsigned half, unsigned run, const Lanes &piece) {
  size_t perWord = elementsPerWord(types.a);
  for (unsigned index = 0; index < perWord; ++index) {
    Rows decoded[4];
    decode(types.a, piece, index, reinterpret_cast<float *>(decoded));
    auto *to = reinterpret_cast<Rows *>(a[half][4 * perWord * run + index]);
    for (size_t pair = 0; pair < 4; ++pair) {
      to[pair] = decoded[pair].s00004444;
      to[4 * perWord + pair] = decoded[pair].s11115555;
      to[8 * perWord + pair] = decoded[pair].s22226666;
      to[12 * perWord + pair] = decoded[pair].s33337777;
    }
  }
}

void MatrixUnit::loadA(const Slot *registers) {
  for (unsigned run = 0; run < types.depth * types.a.bits / 8 / runBytes; ++run)
    for (unsigned half = 0; half < types.rows / pieceRows;
         ++half, ++registers) {
      setA(half, run, warp.slots[*registers]);
      if (Mask lanes = warp.taints[*registers].any()) {
        undefined |= rowsOfLanes(lanes) << pieceRows * half;
        origin = warp.origins[*registers];
      }
    }
}

void MatrixUnit::negateA() {
  for (auto &half : a)
    for (unsigned k = 0; k < types.depth; ++k)
      for (float &value : half[k])
        value = -value;
}

void MatrixUnit::multiply(unsigned half, const MatrixColumns &b,
                          const Lanes &even, const Lanes &odd,
                          Lanes *sums) const {
  Rows total[2][4];
  std::memcpy(total[0], &even, sizeof(Lanes));
  std::memcpy(total[1], &odd, sizeof(Lanes));
  for (unsigned k = 0; k < types.depth; ++k) {
    const auto *left = reinterpret_cast<const Rows *>(a[half][k]);
    Rows right = *reinterpret_cast<const Rows *>(b.values[k]);
#pragma clang loop unroll(full)
    for (unsigned pair = 0; pair < 4; ++pair) {
      // The products are exact, so fusing them changes nothing.
#pragma clang fp contract(on)
      total[0][pair] += left[pair] * right.s01230123;
      total[1][pair] += left[pair] * right.s45674567;
    }
  }
  std::memcpy(sums, total, sizeof(total));
}

void MatrixUnit::spreadTaint(const MatrixColumns &b, const Slot *addends,
                             const Slot *results) {
  unsigned perRegister = types.result.isHalf() ? 2 : 1;
  unsigned count = types.rows / 4 / perRegister;
  Mask spoiled[4] = {};
  uint32_t cause = undefined ? origin : b.origin;
  for (unsigned index = 0; index < types.rows / 4U; ++index) {
    spoiled[index] = lanesOfRowsOrColumns(
        undefined >> index / 2 * pieceRows & 0xFF, b.undefined, index % 2);
    Slot addend = addends ? addends[index / perRegister] : noSlot;
    if (Mask lanes = addends ? warp.taints[addend].any() : 0) {
      spoiled[index] |= lanes;
      cause = warp.origins[addend];
    }
  }
  for (size_t index = 0; index < count; ++index) {
    Mask low = spoiled[index * perRegister];
    Mask high = spoiled[(index + 1) * perRegister - 1];
    warp.taints[results[index]] = {{low, low, high, high}};
    warp.origins[results[index]] = cause;
  }
}

void MatrixUnit::accumulate(const MatrixColumns &b, const Slot *addends,
                            const Slot *results) {
  static constexpr Lanes zeros{};
  auto addend = [&](size_t index) -> const Lanes & {
    return addends ? warp.slots[addends[index]] : zeros;
  };
  // Results may share registers with addends, so they are written last.
  Lanes sums[4];
  size_t halves = types.rows / pieceRows, count = 2 * halves;
  if (types.result == f32) {
    for (size_t half = 0; half < halves; ++half)
      multiply(half, b, addend(2 * half), addend(2 * half + 1),
               &sums[2 * half]);
  } else if (types.result.isHalf()) {
    count = halves;
    for (size_t half = 0; half < halves; ++half) {
      Lanes pair[2];
      for (unsigned i = 0; i < 2 * warpSize; ++i)
        pair[i % 2][i / 2] = std::bit_cast<uint32_t>(
            halfToFloat(addend(half)[i / 2] >> i % 2 * 16));
      multiply(half, b, pair[0], pair[1], pair);
      for (unsigned lane = 0; lane < warpSize; ++lane)
        sums[half][lane] =
            floatToHalf(pair[0][lane]) | floatToHalf(pair[1][lane]) << 16;
    }
  } else {
    for (size_t half = 0; half < halves; ++half)
      multiply(half, b, zeros, zeros, &sums[2 * half]);
    for (size_t index = 0; index < count; ++index)
      for (unsigned lane = 0; lane < warpSize; ++lane) {
        auto product = int32_t(std::bit_cast<float>(sums[index][lane]));
        uint32_t old = addend(index)[lane];
        sums[index][lane] =
            types.saturate
                ? __builtin_elementwise_add_sat(int32_t(old), product)
                : old + product;
      }
  }

  Mask tainted = undefined | b.undefined;
  for (size_t index = 0; index < count; ++index) {
    warp.slots[results[index]] = sums[index];
    tainted |= warp.taints[results[index]].any() |
               (addends ? warp.taints[addends[index]].any() : 0);
  }
  if (tainted)
    spreadTaint(b, addends, results);
}

} // namespace einsum::sim
