// Logarithms and random numbers that are the same on every machine. Those of
// the standard library are not, and one differing bit sends a search elsewhere.
// These need only IEEE arithmetic, which the build keeps from being fused.

#ifndef EINSUM_LIB_ORDER_NUMERICS_H
#define EINSUM_LIB_ORDER_NUMERICS_H

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <numbers>
#include <numeric>
#include <vector>

namespace einsum::order {

/// Stands for the logarithm of zero, and survives arithmetic.
inline constexpr double logOfZero = -1e9;

/// Two to the power `x`, exact for integers. It is zero below 2^-1000 and
/// saturates at 2^1000, so that sums stay finite.
inline double portableExp2(double x) {
  if (x < -1000)
    return 0;
  x = std::min(x, 1000.0);
  static constexpr auto series = [] {
    std::array<double, 13> terms{1};
    for (unsigned i = 1; i < terms.size(); ++i)
      terms[i] = terms[i - 1] * std::numbers::ln2 / i;
    return terms;
  }();
  auto biased = static_cast<int64_t>(x + 1023.5);
  double rest = x - static_cast<double>(biased - 1023), sum = 1;
  if (rest != 0) {
    sum = 0;
    for (size_t i = series.size(); i-- > 0;)
      sum = sum * rest + series[i];
  }
  return sum * std::bit_cast<double>(biased << 52);
}

/// The logarithm of a finite `x`, exact for powers of two.
inline double portableLog2(double x) {
  if (x < 0x1p-1020)
    return logOfZero;
  int64_t exponent =
      (std::bit_cast<int64_t>(x * std::numbers::sqrt2) >> 52) - 1023;
  auto mantissa = std::bit_cast<double>(std::bit_cast<int64_t>(x) -
                                        exponent * (int64_t{1} << 52));
  // ln m = 2 artanh((m - 1) / (m + 1))
  double ratio = (mantissa - 1) / (mantissa + 1), sum = 0;
#pragma unroll
  for (int odd = 19; odd > 0; odd -= 2)
    sum = sum * (ratio * ratio) + 1.0 / odd;
  return static_cast<double>(exponent) + 2 * std::numbers::log2e * ratio * sum;
}

/// log2(2^a + 2^b)
inline double logSum(double a, double b) {
  double high = std::max(a, b), gap = std::min(a, b) - high;
  return gap < -54 ? high : high + portableLog2(1 + portableExp2(gap));
}

/// The logarithm of the sum of two to the power of each of `logs`.
inline double logSum(const std::vector<double> &logs) {
  double high = logOfZero, sum = 0;
  for (double log : logs)
    high = std::max(high, log);
  for (double log : logs)
    if (log > high - 60)
      sum += portableExp2(log - high);
  return high + portableLog2(sum);
}

/// The SplitMix64 generator of Steele, Lea and Flood.
class Random {
public:
  explicit Random(uint64_t seed) : state(seed) {}

  uint64_t next() {
    uint64_t bits = state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
  }
  /// An integer from 0 up to `bound`, which is below 2^32 and is excluded.
  uint32_t below(size_t bound) {
    return static_cast<uint32_t>((next() >> 32) * bound >> 32);
  }
  double between(double low, double high) {
    return low + (high - low) * static_cast<double>(next() >> 11) * 0x1p-53;
  }
  /// The integers below `count` in a random order.
  std::vector<uint32_t> permutation(size_t count) {
    std::vector<uint32_t> items(count);
    std::iota(items.begin(), items.end(), 0);
    for (size_t i = count; i > 1; --i)
      std::swap(items[i - 1], items[below(i)]);
    return items;
  }

private:
  uint64_t state;
};

} // namespace einsum::order

#endif // EINSUM_LIB_ORDER_NUMERICS_H
