//===- LaneMasks.h - Tests on 32 words at once ------------------*- C++ -*-===//

#ifndef EINSUM_LIB_SIMULATOR_LANEMASKS_H
#define EINSUM_LIB_SIMULATOR_LANEMASKS_H

#include "Program.h"

namespace einsum::sim {
namespace detail {
using WordVector
    __attribute__((ext_vector_type(warpSize), aligned(4), may_alias)) =
        uint32_t;
using BitVector __attribute__((ext_vector_type(warpSize))) = bool;

inline const WordVector &asVector(const uint32_t *words) {
  return *reinterpret_cast<const WordVector *>(words);
}
} // namespace detail

/// The lanes whose word is below `limit`.
inline Mask lanesBelow(const uint32_t *words, uint32_t limit) {
  return std::bit_cast<Mask>(__builtin_convertvector(
      detail::asVector(words) < limit, detail::BitVector));
}

/// The lanes whose word is `value` in the bits `of`.
inline Mask lanesEqual(const uint32_t *words, uint32_t value,
                       uint32_t of = ~uint32_t{0}) {
  return std::bit_cast<Mask>(__builtin_convertvector(
      (detail::asVector(words) & of) == value, detail::BitVector));
}

/// Copies the words of `lanes`.
inline void copyLanes(Lanes &to, const Lanes &from, Mask lanes) {
  if (lanes == allLanes) {
    to = from;
    return;
  }
  for (unsigned lane = 0; lane < warpSize; ++lane)
    to[lane] ^= (to[lane] ^ from[lane]) & -(lanes >> lane & 1);
}

} // namespace einsum::sim

#endif // EINSUM_LIB_SIMULATOR_LANEMASKS_H
