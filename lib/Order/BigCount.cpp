#include "einsum/Order/BigCount.h"

#include "Numerics.h"

#include <algorithm>
#include <limits>

using namespace einsum::order;

static constexpr unsigned digitBits = 32;
static constexpr double digitBase = 0x1p32;

BigCount::BigCount(uint64_t value) {
  for (; value; value >>= digitBits)
    digits.push_back(static_cast<uint32_t>(value));
}

void BigCount::trim() {
  while (!digits.empty() && digits.back() == 0)
    digits.pop_back();
}

BigCount &BigCount::operator+=(const BigCount &other) {
  digits.resize(std::max(digits.size(), other.digits.size()));
  uint64_t carry = 0;
  for (size_t i = 0; i < digits.size(); ++i, carry >>= digitBits) {
    carry += digits[i];
    if (i < other.digits.size())
      carry += other.digits[i];
    digits[i] = static_cast<uint32_t>(carry);
  }
  if (carry)
    digits.push_back(1);
  return *this;
}

BigCount &BigCount::operator-=(const BigCount &other) {
  int64_t borrow = 0;
  for (size_t i = 0; i < digits.size(); ++i, borrow >>= digitBits) {
    borrow += digits[i];
    if (i < other.digits.size())
      borrow -= other.digits[i];
    digits[i] = static_cast<uint32_t>(borrow);
  }
  trim();
  return *this;
}

BigCount &BigCount::operator*=(const BigCount &other) {
  std::vector<uint32_t> product(digits.size() + other.digits.size());
  for (size_t j = 0; j < other.digits.size(); ++j) {
    uint64_t carry = 0;
    for (size_t i = 0; i < digits.size(); ++i, carry >>= digitBits) {
      carry += uint64_t{digits[i]} * other.digits[j] + product[i + j];
      product[i + j] = static_cast<uint32_t>(carry);
    }
    product[digits.size() + j] = static_cast<uint32_t>(carry);
  }
  digits = std::move(product);
  trim();
  return *this;
}

std::strong_ordering BigCount::operator<=>(const BigCount &other) const {
  if (digits.size() != other.digits.size())
    return digits.size() <=> other.digits.size();
  for (size_t i = digits.size(); i-- > 0;)
    if (digits[i] != other.digits[i])
      return digits[i] <=> other.digits[i];
  return std::strong_ordering::equal;
}

uint32_t BigCount::divide(uint32_t divisor) {
  uint64_t rest = 0;
  for (size_t i = digits.size(); i-- > 0;) {
    rest = rest << digitBits | digits[i];
    digits[i] = static_cast<uint32_t>(rest / divisor);
    rest %= divisor;
  }
  trim();
  return static_cast<uint32_t>(rest);
}

uint32_t BigCount::operator%(uint32_t divisor) const {
  return BigCount(*this).divide(divisor);
}

std::optional<uint64_t> BigCount::toUint64() const {
  if (digits.size() > 2)
    return std::nullopt;
  uint64_t value = 0;
  for (size_t i = digits.size(); i-- > 0;)
    value = value << digitBits | digits[i];
  return value;
}

double BigCount::toDouble() const {
  double value = 0;
  for (size_t i = digits.size(); i-- > 0;)
    value = value * digitBase + digits[i];
  return value;
}

double BigCount::log2() const {
  if (digits.empty())
    return -std::numeric_limits<double>::infinity();
  // Three digits hold more bits than a double.
  size_t skipped = digits.size() - std::min<size_t>(digits.size(), 3);
  double leading = 0;
  for (size_t i = digits.size(); i-- > skipped;)
    leading = leading * digitBase + digits[i];
  return portableLog2(leading) + static_cast<double>(skipped * digitBits);
}

/// Turns digits that were written lowest first into a numeral.
static std::string finishNumeral(std::string text) {
  text.erase(text.find_last_not_of('0') + 1);
  std::ranges::reverse(text);
  return text.empty() ? "0" : text;
}

std::string BigCount::toString() const {
  std::string text;
  for (BigCount rest = *this; !rest.digits.empty();) {
    uint32_t group = rest.divide(1'000'000'000);
    for (int i = 0; i < 9; ++i, group /= 10)
      text += static_cast<char>('0' + group % 10);
  }
  return finishNumeral(std::move(text));
}

std::string BigCount::toHexString() const {
  std::string text;
  for (uint32_t digit : digits)
    for (unsigned shift = 0; shift < digitBits; shift += 4)
      text += "0123456789abcdef"[digit >> shift & 15];
  return finishNumeral(std::move(text));
}
