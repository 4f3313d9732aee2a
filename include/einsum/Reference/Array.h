// Tensors in host memory.

#ifndef EINSUM_REFERENCE_ARRAY_H
#define EINSUM_REFERENCE_ARRAY_H

#include "einsum/Reference/Number.h"

#include <functional>

namespace einsum::check {

using Shape = std::vector<int64_t>;

/// As a double, which cannot overflow.
double elementCount(const Shape &shape);
/// "33x17", or "scalar".
std::string toString(const Shape &shape);
/// "[3, 0, 7]".
std::string indexToString(const Shape &index);

/// Steps `index` through `shape`, the last axis fastest. False after the end.
bool nextIndex(Shape &index, const Shape &shape);

/// Where a tensor's elements lie, in elements from element (0, ..., 0).
struct View {
  Shape shape, strides;

  static View rowMajor(Shape shape);
  /// Nothing if an extent or a stride has no value.
  static std::optional<View> of(const plan::Tensor &tensor,
                                const plan::Bindings &bindings);

  bool empty() const { return elementCount(shape) == 0; }
  int64_t offsetOf(std::span<const int64_t> index) const;
  /// The lowest offset, and one past the highest. Both are 0 if it is empty.
  int64_t begin() const;
  int64_t end() const;
  /// Calls `visit` with the offset of each element, in row-major order.
  void forEach(const std::function<void(int64_t)> &visit) const;
};

/// Floating-point parts are uniform in (-1, 1), and integers take any value.
struct RandomData {
  uint64_t seed = 0;
  /// The probability that a boolean is true.
  double density = 0.5;
  /// Unless it is 0, parts are rounded away from zero to this many bits after
  /// the point.
  int fractionBits = 0;

  /// It is not yet rounded to `type`.
  Number at(uint64_t index, ElementType type) const;
};

/// The bytes from a view's lowest element to its highest.
class Array {
public:
  /// Every byte is 0xFF: a NaN in each floating-point type.
  static Result<Array> create(ElementType type, View view);
  /// The most bytes that an array may have: half of the host's memory.
  static size_t maxBytes();

  ElementType type() const { return elementType; }
  const View &view() const { return layout; }
  std::span<std::byte> bytes() const { return {storage.get(), size}; }
  /// The place of element (0, ..., 0) in `bytes`.
  size_t origin() const { return start; }

  Number at(int64_t offset) const {
    return loadNumber(address(offset), elementType);
  }
  std::byte *address(int64_t offset) const {
    return storage.get() + start + offset * elementBytes;
  }

  bool hasSameBytes(const Array &other) const;

  void randomize(const RandomData &data);
  /// Converts the elements of `other`, which has the same shape.
  void assign(const Array &other);

private:
  ElementType elementType = ElementType::F32;
  View layout;
  std::shared_ptr<std::byte[]> storage;
  size_t size = 0, start = 0;
  int64_t elementBytes = 0;
};

/// Reads the contents of a .npy file of any version, order and byte order.
/// Elements of two raw bytes, as ml_dtypes saves them, are bf16.
Result<Array> parseNpy(std::string_view contents);
/// The contents of a row-major .npy file.
Result<std::string> formatNpy(const Array &array);

} // namespace einsum::check

#endif // EINSUM_REFERENCE_ARRAY_H
