// Counts of operations and elements, which outgrow every machine type.

#ifndef EINSUM_ORDER_BIGCOUNT_H
#define EINSUM_ORDER_BIGCOUNT_H

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace einsum::order {

/// A non-negative integer of any size.
class BigCount {
public:
  BigCount(uint64_t value = 0);

  BigCount &operator+=(const BigCount &other);
  /// Requires `other <= *this`.
  BigCount &operator-=(const BigCount &other);
  BigCount &operator*=(const BigCount &other);
  friend BigCount operator+(BigCount a, const BigCount &b) { return a += b; }
  friend BigCount operator-(BigCount a, const BigCount &b) { return a -= b; }
  friend BigCount operator*(BigCount a, const BigCount &b) { return a *= b; }

  bool operator==(const BigCount &other) const = default;
  std::strong_ordering operator<=>(const BigCount &other) const;

  /// The remainder of a division by `divisor`, which is not zero.
  uint32_t operator%(uint32_t divisor) const;

  /// The value, if it fits.
  std::optional<uint64_t> toUint64() const;
  /// The value rounded to a double, or infinity.
  double toDouble() const;
  /// The logarithm to base two; minus infinity for zero.
  double log2() const;
  /// All the decimal digits.
  std::string toString() const;
  /// Hexadecimal digits with no prefix. Python parses these at any length.
  std::string toHexString() const;

private:
  /// Divides in place and returns the remainder.
  uint32_t divide(uint32_t divisor);
  void trim();

  /// Digits to base 2^32, lowest first, with no leading zero.
  std::vector<uint32_t> digits;
};

} // namespace einsum::order

#endif // EINSUM_ORDER_BIGCOUNT_H
