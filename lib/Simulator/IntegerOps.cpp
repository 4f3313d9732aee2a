//===- IntegerOps.cpp - Integer arithmetic and logic ----------------------===//
//
// A 16-bit value is computed in 32 bits, and its upper half means nothing.
//
//===----------------------------------------------------------------------===//

#include "Lanewise.h"

#include <algorithm>
#include <limits>

namespace einsum::sim {
namespace {

template <typename T>
using Unsigned = std::make_unsigned_t<T>;
/// The type of a whole product.
template <typename T>
using Twice = std::conditional_t<
    sizeof(T) == 4, std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>,
    std::conditional_t<std::is_signed_v<T>, __int128_t, __uint128_t>>;

/// Extends the low bits of a value to all of its host type.
struct Extend {
  unsigned spare;
  explicit Extend(Type type) : spare(type.bits == 16 ? 16 : 0) {}
  template <typename T>
  T operator()(T value) const {
    return T(Unsigned<T>(value) << spare) >> spare;
  }
};

} // namespace

/// Calls `body` with a zero of the host type that has the sign of `type`.
template <typename F>
static void withSign(Type type, F body) {
  withWidth(type, [&]<typename U>(U zero) {
    if (type.kind == Type::Signed)
      body(std::make_signed_t<U>{});
    else
      body(zero);
  });
}

static Type takeInteger(Decoder &d) {
  Type type = d.takeType();
  d.check(type.kind <= Type::Signed && !type.packed && type.bits >= 16 &&
              type.bits <= 64,
          "expected an integer type of 16, 32 or 64 bits");
  return type;
}

static Type takeWord(Decoder &d) {
  Type type = takeInteger(d);
  d.check(type.bits == 32, "expected a type of 32 bits");
  return type;
}

/// add, sub and mad with a carry in or out.
static void decodeCarrying(Decoder &d, Type type, bool carryOut) {
  bool carryIn = d.opcode.ends_with('c');
  bool multiply = d.opcode.starts_with("mad");
  bool subtract = d.opcode.starts_with("sub");
  bool high = multiply && d.expectOneOf({"lo", "hi"});
  d.check(type.bits >= 32, "a carry needs 32 or 64 bits");
  d.expectOperands(multiply ? 4 : 3);
  Operand carry{Operand::Register, b32, d.pool.carry()};
  d.write(0, type);
  if (carryOut)
    d.write(carry, b32);
  d.read(1, type);
  d.read(multiply ? d.operand(2) : Operand{.value = 1}, type);
  d.read(multiply ? 3 : 2, type);
  d.read(carryIn ? carry : Operand{}, b32);
  withSign(type, [&]<typename T>(T) {
    using U = Unsigned<T>;
    lanewise(d, [=](T a, T b, U c, bool carried) {
      Twice<U> left = U(Twice<T>(a) * b >> (high ? 8 * sizeof(T) : 0));
      __uint128_t sum = subtract ? left - c - carried : left + c + carried;
      return Words<3>{uint32_t(sum), uint32_t(sum >> 32), uint32_t(sum >> 64)};
    });
  });
}

/// add, min and max on two 16-bit values. Returns false for other types.
static bool decodePacked(Decoder &d) {
  int isSigned = d.opcode == "add" || d.opcode == "min" || d.opcode == "max"
                     ? d.takeOneOf({"u16x2", "s16x2"})
                     : -1;
  if (isSigned < 0)
    return false;
  d.requireVersion(90);
  bool add = d.opcode == "add", isMax = d.opcode == "max";
  bool relu = isSigned && !add && d.take("relu");
  signature(d, b32, {b32, b32});
  lanewise(d, [=](uint32_t a, uint32_t b) {
    auto half = [&](uint16_t left, uint16_t right) -> uint32_t {
      int x = isSigned ? int16_t(left) : left;
      int y = isSigned ? int16_t(right) : right;
      int chosen = (x > y) == isMax ? x : y;
      return uint16_t(add ? x + y : std::max(chosen, relu ? 0 : chosen));
    };
    return half(a, b) | half(a >> 16, b >> 16) << 16;
  });
  return true;
}

static void decodeAdd(Decoder &d) {
  if (decodePacked(d))
    return;
  Type type = takeInteger(d);
  if (bool carryOut = d.take("cc"); carryOut || d.opcode.ends_with('c'))
    return decodeCarrying(d, type, carryOut);
  signature(d, type, {type, type});
  bool subtract = d.opcode == "sub";
  if (type == Type{Type::Signed, 32} && d.take("sat"))
    return lanewise(d, [=](int32_t a, int32_t b) {
      return int32_t(std::clamp<int64_t>(
          subtract ? int64_t{a} - b : int64_t{a} + b, INT32_MIN, INT32_MAX));
    });
  withWidth(type, [&]<typename U>(U) {
    U keep = lowBits(type.bits);
    lanewise(d,
             [=](U a, U b) -> U { return (subtract ? a - b : a + b) & keep; });
  });
}

static void decodeMultiply(Decoder &d) {
  Type type = takeInteger(d);
  if (bool carryOut = d.opcode != "mul" && d.take("cc");
      carryOut || d.opcode == "madc")
    return decodeCarrying(d, type, carryOut);
  enum : uint8_t { Low, High, Wide };
  int part = d.expectOneOf({"lo", "hi", "wide"});
  d.check(part != Wide || type.bits < 64, ".wide needs 16 or 32 bits");
  Type result{type.kind, uint8_t(part == Wide ? 2 * type.bits : type.bits)};
  if (d.opcode == "mul") {
    signature(d, result, {type, type});
    d.read(Operand{}, result);
  } else {
    signature(d, result, {type, type, result});
    d.inst.madOpsPerLane = 2;
  }
  uint64_t keep = lowBits(result.bits);
  if (part == Low)
    return withWidth(type, [&]<typename U>(U) {
      lanewise(d, [keep = U(keep)](U a, U b, U c) -> U {
        return (a * b + c) & keep;
      });
    });
  withSign(type, [&]<typename T>(T) {
    using U = Unsigned<T>;
    if (result.bits > 8 * sizeof(T))
      return lanewise(d, [](T a, T b, uint64_t c) {
        return uint64_t(a) * uint64_t(b) + c;
      });
    unsigned shift = part == High ? type.bits : 0;
    lanewise(d, [=, extend = Extend(type)](T a, T b, U c) -> U {
      return (U(Twice<T>(extend(a)) * extend(b) >> shift) + c) & keep;
    });
  });
}

static void decodeMultiply24(Decoder &d) {
  Type type = takeWord(d);
  unsigned shift = d.expectOneOf({"lo", "hi"}) ? 16 : 0;
  if (d.opcode == "mul24") {
    signature(d, type, {type, type});
    d.read(Operand{}, type);
  } else {
    signature(d, type, {type, type, type});
  }
  lanewise(d, [=, isSigned = type.kind == Type::Signed](uint32_t a, uint32_t b,
                                                        uint32_t c) {
    auto low = [&](uint32_t value) {
      return isSigned ? int64_t{int32_t(value << 8) >> 8} : value & 0xFFFFFF;
    };
    return uint32_t(low(a) * low(b) >> shift) + c;
  });
}

static void decodeDivide(Decoder &d) {
  Type type = takeInteger(d);
  signature(d, type, {type, type});
  d.inst.bytePrecise = false;
  withSign(type, [&]<typename T>(T) {
    lanewise(
        d,
        [remainder = d.opcode == "rem", extend = Extend(type)](T a, T b) -> T {
          a = extend(a);
          b = extend(b);
          // The manual leaves division by zero unspecified.
          if (b == 0)
            return T(-1);
          if (std::is_signed_v<T> && b == T(-1))
            return remainder ? 0 : -Unsigned<T>(a);
          return remainder ? a % b : a / b;
        });
  });
}

static void decodeMinMax(Decoder &d) {
  if (decodePacked(d))
    return;
  Type type = takeInteger(d);
  signature(d, type, {type, type});
  bool relu = type.kind == Type::Signed && d.take("relu");
  withSign(type, [&]<typename T>(T) {
    T floor = relu ? 0 : std::numeric_limits<T>::min();
    lanewise(
        d,
        [=, isMax = d.opcode == "max", extend = Extend(type)](T a, T b) -> T {
          T x = extend(a), y = extend(b);
          T chosen = (x > y) == isMax ? x : y;
          return chosen > floor ? chosen : floor;
        });
  });
}

static void decodeSign(Decoder &d) {
  Type type = takeInteger(d);
  signature(d, type, {type});
  withWidth(type, [&]<typename U>(U) {
    U keep = lowBits(type.bits);
    lanewise(d, [=, always = d.opcode == "neg"](U a) -> U {
      return (always || (a & keep) > keep / 2 ? -a : a) & keep;
    });
  });
}

static void decodeLogic(Decoder &d) {
  Type type = d.take("pred") ? pred : takeInteger(d);
  bool unary = d.opcode.ends_with("not");
  if (unary)
    signature(d, type, {type});
  else
    signature(d, type, {type, type});
  withWidth(type, [&]<typename U>(U) {
    U keep = lowBits(type.bits);
    if (unary)
      lanewise(d, [=, logical = d.opcode == "cnot"](U a) -> U {
        return logical ? !(a & keep) : ~a & keep;
      });
    else if (d.opcode == "and")
      lanewise(d, [=](U a, U b) -> U { return a & b & keep; });
    else
      lanewise(d, [=, exclusive = d.opcode == "xor"](U a, U b) -> U {
        return (exclusive ? a ^ b : a | b) & keep;
      });
  });
}

static void decodeLookUpLogic(Decoder &d) {
  d.expect("b32");
  signature(d, b32, {b32, b32, b32, b32});
  lanewise(d, [table = uint32_t(d.immediate(4))](uint32_t a, uint32_t b,
                                                 uint32_t c) {
    uint32_t result = 0;
    for (unsigned row = 0; row < 8; ++row)
      if (table >> row & 1)
        result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
  });
}

static void decodeShift(Decoder &d) {
  Type type = takeInteger(d);
  signature(d, type, {type, b32});
  if (d.opcode == "shl")
    return withWidth(type, [&]<typename U>(U) {
      lanewise(d, [keep = U(lowBits(type.bits))](U a, uint32_t by) -> U {
        return by < 8 * sizeof(U) ? a << by & keep : 0;
      });
    });
  withSign(type, [&]<typename T>(T) {
    lanewise(d, [extend = Extend(type)](T a, uint32_t by) -> T {
      constexpr uint32_t last = 8 * sizeof(T) - 1;
      return by > last && !std::is_signed_v<T>
                 ? 0
                 : extend(a) >> (by > last ? last : by);
    });
  });
}

static void decodeFunnelShift(Decoder &d) {
  bool right = d.expectOneOf({"l", "r"});
  bool wrap = d.expectOneOf({"clamp", "wrap"});
  d.expect("b32");
  signature(d, b32, {b32, b32, b32});
  lanewise(d, [=](uint32_t low, uint32_t high, uint32_t by) {
    by = wrap ? by % 32 : std::min(by, 32U);
    return uint32_t((uint64_t{high} << 32 | low) >> (right ? by : 32 - by));
  });
}

static void decodeField(Decoder &d) {
  Type type = takeInteger(d);
  d.check(type.bits >= 32, "a bit field needs 32 or 64 bits");
  withWidth(type, [&]<typename U>(U) {
    constexpr uint32_t bits = 8 * sizeof(U);
    if (d.opcode == "bfi") {
      signature(d, type, {type, type, b32, b32});
      return lanewise(
          d, [](U field, U into, uint32_t start, uint32_t length) -> U {
            start &= 0xFF;
            return start >= bits ? into
                                 : into ^ ((into ^ field << start) &
                                           lowBits(length & 0xFF) << start);
          });
    }
    signature(d, type, {type, b32, b32});
    lanewise(d,
             [isSigned = type.kind == Type::Signed](U a, uint32_t start,
                                                    uint32_t length) -> U {
               start &= 0xFF;
               length &= 0xFF;
               bool negative = isSigned && length &&
                               a >> std::min(start + length - 1, bits - 1) & 1;
               U taken =
                   start < bits ? lowBits(std::min(length, bits - start)) : 0;
               return (a >> start % bits & taken) | (negative ? ~taken : 0);
             });
  });
}

static void decodeMask(Decoder &d) {
  bool wrap = d.expectOneOf({"clamp", "wrap"});
  bool isSigned = takeWord(d).kind == Type::Signed;
  signature(d, b32, {b32, b32});
  lanewise(d, [=, extend = d.opcode == "szext"](uint32_t a, uint32_t width) {
    auto limit = [&](uint32_t bits) {
      return wrap ? bits % 32 : std::min(bits, 32U);
    };
    uint64_t mask = lowBits(limit(width));
    if (!extend)
      return uint32_t(mask << limit(a));
    return uint32_t(isSigned && a & (mask + 1) / 2 ? a | ~mask : a & mask);
  });
}

static void decodeBitScan(Decoder &d) {
  Type type = takeInteger(d);
  d.check(type.bits >= 32, "expected 32 or 64 bits");
  signature(d, d.opcode == "brev" ? type : b32, {type});
  withWidth(type, [&]<typename U>(U) {
    constexpr uint32_t bits = 8 * sizeof(U);
    if (d.opcode == "popc")
      return lanewise(d, [](U a) { return std::popcount(a); });
    if (d.opcode == "clz")
      return lanewise(d, [](U a) { return std::countl_zero(a); });
    if (d.opcode == "brev")
      return lanewise(
          d, [](U a) -> U { return __builtin_bitreverse64(a) >> (64 - bits); });
    lanewise(d, [isSigned = type.kind == Type::Signed,
                 amount = d.take("shiftamt")](U a) {
      uint32_t zeros =
          std::countl_zero(isSigned && a >> (bits - 1) ? U(~a) : a);
      return amount && zeros < bits ? zeros : bits - 1 - zeros;
    });
  });
}

static void decodeDot(Decoder &d) {
  bool leftSigned = takeWord(d).kind == Type::Signed;
  bool rightSigned = takeWord(d).kind == Type::Signed;
  unsigned terms = d.opcode == "dp4a" ? 4 : 2;
  unsigned skipped = terms == 2 && d.expectOneOf({"lo", "hi"}) ? 2 : 0;
  signature(d, b32, {b32, b32, b32});
  d.inst.madOpsPerLane = 2 * terms;
  lanewise(d, [=](uint32_t a, uint32_t b, uint32_t sum) {
    auto piece = [](uint32_t word, unsigned index, unsigned bits,
                    bool isSigned) -> uint32_t {
      word <<= 32 - bits * (index + 1);
      return isSigned ? int32_t(word) >> (32 - bits) : word >> (32 - bits);
    };
    for (unsigned i = 0; i < terms; ++i)
      sum += piece(a, i, 32 / terms, leftSigned) *
             piece(b, i + skipped, 8, rightSigned);
    return sum;
  });
}

static void decodeCompare(Decoder &d) {
  Type result = d.opcode == "set" ? d.takeType() : pred;
  Type type = takeInteger(d);
  Comparison compare = Comparison::decode(d, type, result);
  d.inst.bytePrecise = false;
  withSign(type, [&]<typename T>(T) {
    lanewise(d, [=, extend = Extend(type)](T a, T b, bool c) {
      return compare(extend(a), extend(b), c);
    });
  });
}

bool decodeInteger(Decoder &d) {
  static constexpr OpcodeEntry opcodes[] = {
      {"add", decodeAdd},          {"sub", decodeAdd},
      {"addc", decodeAdd},         {"subc", decodeAdd},
      {"mul", decodeMultiply},     {"mad", decodeMultiply},
      {"madc", decodeMultiply},    {"mul24", decodeMultiply24},
      {"mad24", decodeMultiply24}, {"div", decodeDivide},
      {"rem", decodeDivide},       {"min", decodeMinMax},
      {"max", decodeMinMax},       {"abs", decodeSign},
      {"neg", decodeSign},         {"and", decodeLogic},
      {"or", decodeLogic},         {"xor", decodeLogic},
      {"not", decodeLogic},        {"cnot", decodeLogic},
      {"lop3", decodeLookUpLogic}, {"shl", decodeShift},
      {"shr", decodeShift},        {"shf", decodeFunnelShift},
      {"bfe", decodeField},        {"bfi", decodeField},
      {"popc", decodeBitScan},     {"clz", decodeBitScan},
      {"brev", decodeBitScan},     {"bfind", decodeBitScan},
      {"szext", decodeMask},       {"bmsk", decodeMask},
      {"dp4a", decodeDot},         {"dp2a", decodeDot},
      {"setp", decodeCompare},     {"set", decodeCompare}};
  return d.dispatch(opcodes, EINSUM_SIM_INTEGER, /*bytePrecise=*/true);
}

} // namespace einsum::sim
