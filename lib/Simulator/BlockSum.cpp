//===- BlockSum.cpp - How tensor cores add products -----------------------===//

#include "BlockSum.h"

#include "Formats.h"

#include <cstring>

namespace einsum::sim {

static constexpr unsigned wordsPerRun = runBytes / 4;

/// Stand-ins for exponents. A product with a zero lies below every other, and
/// one with an infinity or a NaN above every other, even if it has a zero.
static constexpr int zeroExponent = -1000, specialExponent = 4000;

using Ints = int32_t __attribute__((ext_vector_type(pieceRows), may_alias));
using Words = uint32_t __attribute__((ext_vector_type(pieceRows), may_alias));
using Halves = int16_t __attribute__((ext_vector_type(2 * pieceRows)));

/// Takes vectors of bits with no sign. Subnormals have the least exponent.
template <typename Vector>
static Vector exponentsOf(Vector magnitudes, Format format) {
  Vector fields = magnitudes >> Vector(format.fractionBits);
  auto highest = int16_t(lowBits(format.exponentBits));
  Vector exponents =
      __builtin_elementwise_max(fields, Vector(1)) - Vector(highest / 2);
  exponents = fields == Vector(highest) ? Vector(specialExponent) : exponents;
  return magnitudes == 0 ? Vector(zeroExponent) : exponents;
}

static Ints exponentsOf(SumRow row) {
  return exponentsOf(std::bit_cast<Ints>(row) & INT32_MAX, Format::of(f32));
}

void MatrixRun::decode(Type type, const Lanes &words) {
  constexpr uint32_t tf32Bits = ~0x1FFFU;
  auto each = [&](unsigned perWord, auto convert) {
    for (unsigned index = 0; index < perWord; ++index)
      for (unsigned lane = 0; lane < warpSize; ++lane)
        values[index][lane] = convert(words[lane] >> index * (32 / perWord));
  };
  if (type.kind == Type::Signed)
    return each(4, [](uint32_t bits) { return float(int8_t(bits)); });
  if (type.kind == Type::Unsigned)
    return each(4, [](uint32_t bits) { return float(uint8_t(bits)); });
  if (type.kind == Type::Float)
    each(2, halfToFloat);
  else if (type.kind == Type::BFloat)
    each(2, bfloatToFloat);
  else
    each(1,
         [](uint32_t bits) { return std::bit_cast<float>(bits & tf32Bits); });

  for (unsigned lane = 0; lane < warpSize; lane += pieceRows) {
    Halves halves;
    std::memcpy(&halves, &words.words[lane], sizeof(halves));
    if (type.isHalf()) {
      halves = exponentsOf<Halves>(halves & INT16_MAX, Format::of(type));
    } else {
      Ints whole = exponentsOf(*reinterpret_cast<SumRow *>(&values[0][lane]));
      halves = std::bit_cast<Halves>((std::bit_cast<Words>(whole) & 0xFFFF) *
                                     0x10001);
    }
    std::memcpy(&exponents[lane], &halves, sizeof(halves));
  }
}

namespace {

/// The products that are added in one step.
template <unsigned perWord, unsigned runs>
struct Group {
  /// Visits the factors of a row's products.
  template <typename Visit>
  void forEach(unsigned row, Visit visit) const {
#pragma clang loop unroll(full)
    for (unsigned i = 0; i < runs * wordsPerRun * perWord; ++i) {
      unsigned index = i % perWord, word = i / perWord % wordsPerRun,
               run = i / perWord / wordsPerRun;
      visit(a[run].values[index][row * wordsPerRun + word],
            reinterpret_cast<const SumRow *>(b[run].values[index])[word]);
    }
  }

  Ints largestExponents(unsigned row) const {
    Halves largest = zeroExponent;
#pragma clang loop unroll(full)
    for (unsigned i = 0; i < runs * wordsPerRun; ++i) {
      unsigned word = i % wordsPerRun, run = i / wordsPerRun;
      Words left = a[run].exponents[row * wordsPerRun + word];
      Words right = reinterpret_cast<const Words *>(b[run].exponents)[word];
      largest = __builtin_elementwise_max(
          largest, std::bit_cast<Halves>(left) + std::bit_cast<Halves>(right));
    }
    auto pairs = std::bit_cast<Words>(largest);
    return __builtin_elementwise_max(std::bit_cast<Ints>(pairs << 16),
                                     std::bit_cast<Ints>(pairs)) >>
           16;
  }

  /// The rule for any values. A double holds every term and their sum.
  [[gnu::noinline]] SumRow addSlowly(unsigned row, SumRow sums,
                                     Format format) const {
    Ints addends = exponentsOf(sums);
    int leastExponent = 1 - int(lowBits(format.exponentBits - 1));
    Ints largest = largestExponents(row);
    for (unsigned column = 0; column < pieceRows; ++column) {
      int exponent = std::max(largest[column], -108 - fractionBits);
      if (sums[column] != 0)
        exponent = std::max({exponent, addends[column], leastExponent});
      // Beside an infinity or a NaN, any scale will do.
      double scale = std::ldexp(1.0, fractionBits - std::min(exponent, 256));
      double sum = 0.0 + std::trunc(sums[column] * scale);
      forEach(row, [&](double left, SumRow right) {
        sum += std::trunc(left * right[column] * scale);
      });
      sum /= scale;
      // Although it truncates, a sum that is too large becomes infinite.
      bool truncates = format.exponentBits == 8 && std::abs(sum) < 0x1p128;
      sums[column] = format.decode(format.round(
          sum, truncates ? Rounding::TowardZero : Rounding::NearestEven));
    }
    return sums;
  }

  /// The same for f32 sums, in f32 and i32 where those hold the terms.
  SumRow add(unsigned row, SumRow sums) const {
    constexpr int lowest = -75, highest = 100;
    Ints largest =
        __builtin_elementwise_max(largestExponents(row), exponentsOf(sums));
    largest = largest < zeroExponent / 2 ? Ints(0) : largest;
    if (__builtin_reduce_or(largest<lowest | largest> highest))
      return addSlowly(row, sums, Format::of(f32));

    auto powerOfTwo = [](Ints exponent) {
      return std::bit_cast<SumRow>((exponent + 127) << 23);
    };
    SumRow scale = powerOfTwo(fractionBits - largest);
    Ints products = 0, addend = __builtin_convertvector(sums * scale, Ints);
    forEach(row, [&](float left, SumRow right) {
      products += __builtin_convertvector(left * right * scale, Ints);
    });
    Ints total = __builtin_elementwise_add_sat(products, addend);
    Ints magnitude = __builtin_elementwise_abs(
        __builtin_elementwise_max(total, Ints(-INT32_MAX)));
    if (__builtin_reduce_or(magnitude == INT32_MAX))
      return addSlowly(row, sums, Format::of(f32));
    // With the first bit that it drops cleared, the conversion truncates.
    magnitude &= ~(magnitude >> 24);
    return __builtin_convertvector(total < 0 ? -magnitude : magnitude, SumRow) *
           powerOfTwo(largest - fractionBits);
  }

  const MatrixRun *a, *b;
  int fractionBits;
};

} // namespace

template <unsigned perWord, unsigned runs>
static void addGroup(Group<perWord, runs> group, Type sumType, SumPiece &sums) {
  for (unsigned row = 0; row < pieceRows; ++row)
    sums[row] = sumType == f32
                    ? group.add(row, sums[row])
                    : group.addSlowly(row, sums[row], Format::of(sumType));
}

template <unsigned perWord>
static void addFloats(unsigned chipVersion, Type sumType,
                      std::span<const MatrixRun> a, const MatrixRun *b,
                      SumPiece &sums) {
  // From Hopper on, a group has 32 bytes along K, and terms keep one more bit.
  bool wide = chipVersion >= 90;
  int fractionBits = wide ? 25 : 24;
  if (wide && a.size() == 2)
    return addGroup<perWord, 2>({a.data(), b, fractionBits}, sumType, sums);
  for (const MatrixRun &run : a)
    addGroup<perWord, 1>({&run, b++, fractionBits}, sumType, sums);
}

void addProducts(unsigned chipVersion, Type factorType, Type sumType,
                 std::span<const MatrixRun> a, std::span<const MatrixRun> b,
                 SumPiece &sums) {
  if (factorType.isHalf())
    return addFloats<2>(chipVersion, sumType, a, b.data(), sums);
  if (factorType.isFloat())
    return addFloats<1>(chipVersion, sumType, a, b.data(), sums);
  for (size_t run = 0; run < a.size(); ++run)
    for (unsigned row = 0; row < pieceRows; ++row) {
      SumRow sum = sums[row];
      Group<4, 1>{&a[run], &b[run], 0}.forEach(row,
                                               [&](float left, SumRow right) {
#pragma clang fp contract(on)
                                                 sum += left * right;
                                               });
      sums[row] = sum;
    }
}

} // namespace einsum::sim
