// Which thread holds which element of a tile.
//
// A kernel's tile has axes a, b, c and so on. A position on an axis is a binary
// number, and a layout says where each of its bits comes from: the number of a
// register, of the lane or of the warp. This one is a 24x32 tile on two warps:
//
//     24x32 registers=b0,b1,a3,a4 lanes=b2,b3,b4,a0,a1 warps=a2
//
// Each thread holds four neighbours in a row (b0, b1), eight lanes complete the
// row, and the warps cover eight rows. The rows repeat in registers (a3, a4).
// The combination a3 = a4 = 1 lies past row 23, so those registers do not
// exist. Had a4 been a lane bit, those lanes would be masked at run time.
//
// A thread bit written `_` selects nothing: both threads hold the same element.

#ifndef EINSUM_LAYOUT_LAYOUT_H
#define EINSUM_LAYOUT_LAYOUT_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/MathExtras.h"

#include <optional>
#include <string>

namespace einsum {

constexpr int laneBits = 5;
constexpr int warpSize = 1 << laneBits;
constexpr int maxAxes = 26;
/// The longest tile on one axis.
constexpr int maxTile = 1 << 16;
/// The widest access of one thread.
constexpr int vectorBytes = 16;

/// One bit of the position on one axis.
struct Bit {
  int8_t axis = -1;
  int8_t index = 0;

  Bit() = default;
  Bit(int axis, int index)
      : axis(static_cast<int8_t>(axis)), index(static_cast<int8_t>(index)) {}
  /// False for `_`.
  explicit operator bool() const { return axis >= 0; }
  bool operator==(const Bit &) const = default;
};
using Bits = llvm::SmallVector<Bit, 16>;

/// A tile's length on each axis.
using Shape = llvm::SmallVector<int, 8>;

/// The bits that number the positions of a tile of this length.
inline int bitCount(int tile) {
  return static_cast<int>(llvm::Log2_32_Ceil(tile));
}
/// The low bits among them, which take every combination of values.
inline int fullBitCount(int tile) {
  return llvm::countr_zero(static_cast<unsigned>(tile));
}
inline bool isFull(Bit bit, llvm::ArrayRef<int> shape) {
  return bit.index < fullBitCount(shape[bit.axis]);
}
/// Every bit of a tile, axis by axis.
Bits allBits(llvm::ArrayRef<int> shape);
/// The position on `axis` that `number` selects through `bits`.
int positionOf(llvm::ArrayRef<Bit> bits, unsigned number, int axis);

struct Layout {
  Shape shape;
  Bits registers, lanes, warps;

  /// The lane bits, then the warp bits: those of a thread's number.
  Bits threads() const;
  /// One more than the largest register number.
  unsigned registerRange() const { return 1U << registers.size(); }
  /// Whether some thread has an element in this register.
  bool hasRegister(unsigned number) const;
  /// The numbers for which `hasRegister` holds, in order.
  llvm::SmallVector<unsigned> registerNumbers() const;
  /// How many there are.
  int64_t registerCount() const;
  /// The register that holds what register `number` of `other` holds, with
  /// bits that this layout lacks ignored.
  unsigned matchRegister(const Layout &other, unsigned number) const;

  /// The layout of a value that is constant along the axes not kept.
  Layout project(llvm::function_ref<bool(int axis)> keep) const;

  /// Empty if the layout is well formed, and else what is wrong.
  std::string check() const;
  std::string str() const;
  static std::optional<Layout> parse(llvm::StringRef text);
  bool operator==(const Layout &) const = default;
};
llvm::hash_code hash_value(const Layout &layout); // NOLINT: LLVM's name

std::string printBits(llvm::ArrayRef<Bit> bits);
std::optional<Bits> parseBits(llvm::StringRef text);
std::string printShape(llvm::ArrayRef<int> shape);
std::optional<Shape> parseShape(llvm::StringRef text);

} // namespace einsum

#endif // EINSUM_LAYOUT_LAYOUT_H
