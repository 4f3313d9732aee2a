// What the two annealers share: fixed-point logarithms, sets of labels as bits,
// and the course of cooling. Their inner loops use only integers.

#ifndef EINSUM_LIB_ORDER_ANNEALING_H
#define EINSUM_LIB_ORDER_ANNEALING_H

#include "Methods.h"

namespace einsum::order {

/// A logarithm in fixed point.
using Fixed = int64_t;
inline constexpr int fractionBits = 16;
inline constexpr Fixed fixedOne = Fixed{1} << fractionBits;

inline Fixed toFixed(double value) {
  return static_cast<Fixed>(value * fixedOne);
}
inline double toDouble(Fixed value) {
  return static_cast<double>(value) / fixedOne;
}

class Tables {
public:
  static const Tables &get();

  /// `logSum` in fixed point.
  Fixed add(Fixed a, Fixed b) const {
    Fixed high = std::max(a, b), gap = (high - std::min(a, b)) >> gapShift;
    return high + softPlus[std::min<Fixed>(gap, gaps - 1)];
  }
  /// Metropolis's rule, with the low bits of `draw` as its random number.
  bool accepts(Fixed change, Fixed temperature, uint64_t draw) const {
    return change <= temperature * exponential[draw % draws] >> fractionBits;
  }

private:
  Tables();

  static constexpr int gapShift = fractionBits - 7;
  static constexpr size_t gaps = 17 << 7, draws = 1024;
  std::array<int32_t, gaps> softPlus{};
  /// Quantiles of the exponential distribution.
  std::array<int32_t, draws> exponential{};
};

inline constexpr size_t blockWords = 4;
using Block
    [[gnu::vector_size(8 * blockWords), gnu::aligned(8), gnu::may_alias]] =
        uint64_t;

/// Sets of labels, one after another. All the labels in a word have the same
/// weight, so a set is weighed by counting bits.
class LabelSets {
public:
  LabelSets(const Problem &problem, size_t count);

  Block *operator[](size_t set) {
    return reinterpret_cast<Block *>(&bits[set * blocks * blockWords]);
  }
  bool has(size_t set, Label label) const {
    return bits[getWord(set, label)] & getBit(label);
  }
  void insert(size_t set, Label label) {
    bits[getWord(set, label)] |= getBit(label);
  }
  void erase(size_t set, Label label) {
    bits[getWord(set, label)] &= ~getBit(label);
  }
  /// Adds the weights of `labels`, which is block `index` of a set, to `sum`.
  [[gnu::always_inline]] void weigh(Block &sum, const Block &labels,
                                    size_t index) const {
    // Weights fit 32 bits, and saying so gives a cheaper multiplication.
    sum +=
        (reinterpret_cast<const Block *>(weights.data())[index] & 0xffffffff) *
        __builtin_elementwise_popcount(labels);
  }
  [[gnu::always_inline]] static Fixed total(const Block &sum) {
    return static_cast<Fixed>(__builtin_reduce_add(sum));
  }
  [[gnu::always_inline]] Fixed weighUnion(size_t a, size_t b) {
    Block sum{};
    for (size_t i = 0; i < blocks; ++i)
      weigh(sum, (*this)[a][i] | (*this)[b][i], i);
    return total(sum);
  }

  /// The blocks in a set.
  size_t blocks = 0;

private:
  size_t getWord(size_t set, Label label) const {
    return set * blocks * blockWords + places[label] / 64;
  }
  uint64_t getBit(Label label) const {
    return uint64_t{1} << places[label] % 64;
  }

  std::vector<uint32_t> places;
  std::vector<uint64_t> weights, bits;
};

#ifdef __x86_64__
template <typename Annealer>
[[gnu::target("popcnt")]] size_t
sweepWithPopcnt(Annealer &annealer, Fixed temperature, Random &random) {
  return annealer.sweep(temperature, random);
}
template <typename Annealer>
[[gnu::target("avx512vpopcntdq,avx512vl")]] size_t
sweepWithAvx512(Annealer &annealer, Fixed temperature, Random &random) {
  return annealer.sweep(temperature, random);
}
#endif

/// Runs `Annealer::sweep`, which must always be inlined, compiled for the best
/// instructions of this processor. The results are the same with any.
template <typename Annealer>
size_t sweepNatively(Annealer &annealer, Fixed temperature, Random &random) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512vpopcntdq") &&
      __builtin_cpu_supports("avx512vl"))
    return sweepWithAvx512(annealer, temperature, random);
  if (__builtin_cpu_supports("popcnt"))
    return sweepWithPopcnt(annealer, temperature, random);
#endif
  return annealer.sweep(temperature, random);
}

/// Takes an annealer through a course. Its `sweep` tries one move everywhere
/// and returns the steps spent, and `keepIfBest` is called at the cold end.
template <typename Annealer>
void cool(Annealer &annealer, Cooling cooling, Worker &worker) {
  constexpr unsigned sweepsPerLook = 8;
  double begin = worker.used();
  for (uint64_t count = 0; !worker.mustStop(); ++count) {
    if (cooling.sweeps ? count == cooling.sweeps
                       : worker.used() >= cooling.until)
      break;
    double done = cooling.sweeps
                      ? static_cast<double>(count) / cooling.sweeps
                      : (worker.used() - begin) / (cooling.until - begin);
    double beta = cooling.getBeta(done);
    // The last tenth freezes the tree.
    if (done > 0.9)
      beta *= portableExp2(30 * (done - 0.9));
    worker.spend(sweepNatively(annealer, toFixed(1 / beta), worker.random));
    if (done > 0.8 && count % sweepsPerLook == 0)
      annealer.keepIfBest();
  }
  annealer.keepIfBest();
}

} // namespace einsum::order

#endif // EINSUM_LIB_ORDER_ANNEALING_H
