//===- Lanewise.h - Arithmetic on all the lanes of a warp -------*- C++ -*-===//
//
// An instruction is written as a lambda over one lane's values. The loop around
// it covers all 32 lanes, active or not, so that the host compiler vectorises
// it; the lambda must therefore accept any bits.
//
//===----------------------------------------------------------------------===//

#ifndef EINSUM_LIB_SIMULATOR_LANEWISE_H
#define EINSUM_LIB_SIMULATOR_LANEWISE_H

#include "Decoder.h"

#include <utility>

namespace einsum::sim {

/// A value of several slots.
template <size_t Count>
using Words = std::array<uint32_t, Count>;

namespace detail {

template <typename T>
T loadLane(const Lanes *slots, unsigned lane) {
  if constexpr (std::is_same_v<T, bool>)
    return slots[0][lane] & 1;
  else if constexpr (sizeof(T) == 4)
    return std::bit_cast<T>(slots[0][lane]);
  else if constexpr (sizeof(T) == 8)
    return std::bit_cast<T>(slots[0][lane] | uint64_t{slots[1][lane]} << 32);
  else
    return {slots[0][lane], slots[1][lane], slots[2][lane], slots[3][lane]};
}

template <typename T>
void storeLane(Lanes *slots, unsigned lane, T value) {
  if constexpr (std::is_same_v<T, bool>) {
    slots[0][lane] = value;
  } else if constexpr (sizeof(T) == 4) {
    slots[0][lane] = std::bit_cast<uint32_t>(value);
  } else if constexpr (sizeof(T) == 8) {
    slots[0][lane] = std::bit_cast<uint64_t>(value);
    slots[1][lane] = std::bit_cast<uint64_t>(value) >> 32;
  } else {
    for (unsigned word = 0; word < value.size(); ++word)
      slots[word][lane] = value[word];
  }
}

template <typename F, typename R, typename... A, size_t... I>
Inst::Compute makeCompute(R (F::*)(A...) const, std::index_sequence<I...>) {
  return [](const Inst &inst, const Lanes *__restrict slots,
            const Slot *sources, Lanes *__restrict result) {
    const F function = inst.captured<F>();
    const Lanes *operands[] = {slots + sources[I]...};
#pragma clang loop unroll(disable) interleave(disable)
    for (unsigned lane = 0; lane < warpSize; ++lane)
      storeLane<R>(result, lane, function(loadLane<A>(operands[I], lane)...));
  };
}

template <typename F, typename R, typename... A>
Inst::Compute makeCompute(R (F::*call)(A...) const) {
  return makeCompute(call, std::index_sequence_for<A...>());
}

} // namespace detail

/// Makes `function` the instruction's behaviour. Its parameters are the sources
/// that `d` has read, in order, and its result fills the slots written.
template <typename F>
void lanewise(Decoder &d, F function) {
  d.inst.flow = Flow::Lanewise;
  d.inst.capture(function);
  d.inst.compute = detail::makeCompute(&F::operator());
}

/// Declares one result and the sources that follow it.
inline void signature(Decoder &d, Type result,
                      std::initializer_list<Type> sources) {
  d.expectOperands(1 + sources.size());
  d.write(0, result);
  size_t index = 0;
  for (Type type : sources)
    d.read(++index, type);
}

/// Reads a predicate that may have a `!`, and tells whether it has.
inline bool readNegatable(Decoder &d, size_t index) {
  Operand source = d.operand(index);
  bool negated = std::exchange(source.negated, false);
  d.read(source, pred);
  return negated;
}

/// Calls `body` with a zero of the unsigned host type that holds `type`.
template <typename F>
void withWidth(Type type, F body) {
  if (type.bits == 64)
    body(uint64_t{});
  else
    body(uint32_t{});
}

/// The outcomes of a comparison. A `setp` is a set of them.
enum Outcome : uint8_t { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };

/// How `setp` and `set` turn an outcome into their results.
struct Comparison {
  uint32_t outcomes;
  /// Bit 2 * c + t is the result for the third source c and the test t.
  uint32_t table;
  uint32_t trueValue;

  /// Takes the modifiers, and declares the operands for sources of `type`.
  static Comparison decode(Decoder &d, Type type, Type result);

  uint32_t result(bool test, bool c) const {
    return table >> (2 * c + test) & 1 ? trueValue : 0;
  }
  template <typename T>
  bool test(T a, T b) const {
    uint32_t outcome =
        (a < b ? Less : 0) | (a == b ? Equal : 0) | (a > b ? Greater : 0);
    return (outcome ? outcome : uint32_t{Unordered}) & outcomes;
  }
  /// The result, and in the high word that of the opposite test.
  template <typename T>
  uint64_t operator()(T a, T b, bool c) const {
    bool holds = test(a, b);
    return result(holds, c) | uint64_t{result(!holds, c)} << 32;
  }
};

} // namespace einsum::sim

#endif // EINSUM_LIB_SIMULATOR_LANEWISE_H
