#include "einsum/Reference/Array.h"

#include "llvm/Support/Parallel.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <new>
#include <unistd.h>

namespace einsum::check {

double elementCount(const Shape &shape) {
  double count = 1;
  for (int64_t extent : shape)
    count = extent ? count * static_cast<double>(extent) : 0;
  return count;
}

static std::string join(const Shape &values, const char *separator) {
  std::string text;
  for (int64_t value : values)
    text += (text.empty() ? "" : separator) + std::to_string(value);
  return text;
}

std::string toString(const Shape &shape) {
  return shape.empty() ? "scalar" : join(shape, "x");
}

std::string indexToString(const Shape &index) {
  return "[" + join(index, ", ") + "]";
}

bool nextIndex(Shape &index, const Shape &shape) {
  for (size_t axis = shape.size(); axis-- > 0; index[axis] = 0)
    if (++index[axis] < shape[axis])
      return true;
  return false;
}

View View::rowMajor(Shape shape) {
  Shape strides(shape.size());
  uint64_t stride = 1;
  // As in NumPy, an empty axis leaves the others a stride that is not 0.
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = static_cast<int64_t>(stride);
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return {std::move(shape), std::move(strides)};
}

std::optional<View> View::of(const plan::Tensor &tensor,
                             const plan::Bindings &bindings) {
  View view;
  double reach = 0;
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    std::optional<int64_t> extent = tensor.shape[axis].evaluate(bindings);
    std::optional<int64_t> stride = tensor.strides[axis].evaluate(bindings);
    if (!extent || !stride || *extent < 0)
      return std::nullopt;
    view.shape.push_back(*extent);
    view.strides.push_back(*stride);
    reach += static_cast<double>(*extent) * std::fabs(*stride);
  }
  if (reach > 0x1p58 && !view.empty())
    return std::nullopt;
  return view;
}

int64_t View::offsetOf(std::span<const int64_t> index) const {
  int64_t offset = 0;
  for (size_t axis = 0; axis < strides.size(); ++axis)
    offset += index[axis] * strides[axis];
  return offset;
}

int64_t View::begin() const {
  if (empty())
    return 0;
  int64_t offset = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    offset += (shape[axis] - 1) * std::min<int64_t>(strides[axis], 0);
  return offset;
}

int64_t View::end() const {
  if (empty())
    return 0;
  int64_t offset = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    offset += (shape[axis] - 1) * std::max<int64_t>(strides[axis], 0);
  return offset;
}

void View::forEach(const std::function<void(int64_t)> &visit) const {
  if (empty())
    return;
  Shape index(shape.size());
  for (int64_t offset = 0;;) {
    visit(offset);
    size_t axis = shape.size();
    for (; axis > 0 && ++index[axis - 1] == shape[axis - 1]; --axis) {
      offset -= (shape[axis - 1] - 1) * strides[axis - 1];
      index[axis - 1] = 0;
    }
    if (axis == 0)
      return;
    offset += strides[axis - 1];
  }
}

/// Calls `work` on ranges that cover [0, count), in parallel if there are many.
static void inChunks(size_t count,
                     llvm::function_ref<void(size_t, size_t)> work) {
  constexpr size_t chunk = 1 << 21;
  if (count <= chunk)
    return work(0, count);
  llvm::parallelFor(0, (count + chunk - 1) / chunk, [&](size_t i) {
    work(i * chunk, std::min(count, (i + 1) * chunk));
  });
}

size_t Array::maxBytes() {
  return static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)) /
         2;
}

Result<Array> Array::create(ElementType type, View view) {
  Array array;
  array.elementType = type;
  array.elementBytes = plan::elementSize(type);
  array.size = (view.end() - view.begin()) * array.elementBytes;
  array.start = -view.begin() * array.elementBytes;
  if (array.size <= maxBytes())
    array.storage.reset(new (std::nothrow) std::byte[array.size]);
  if (!array.storage)
    return plan::makeError(EINSUM_ERROR_OUT_OF_MEMORY,
                           "the host has no room for a %s tensor of %.3g GB",
                           toString(view.shape).c_str(),
                           static_cast<double>(array.size) / 1e9);
  array.layout = std::move(view);
  inChunks(array.size, [&](size_t begin, size_t end) {
    std::memset(array.storage.get() + begin, 0xFF, end - begin);
  });
  return array;
}

bool Array::hasSameBytes(const Array &other) const {
  return size == other.size &&
         std::memcmp(storage.get(), other.storage.get(), size) == 0;
}

Number RandomData::at(uint64_t index, ElementType type) const {
  auto uniform = [&](uint64_t bits) {
    double value = static_cast<double>(static_cast<int64_t>(bits)) * 0x1p-63;
    if (!fractionBits || type == ElementType::Bool)
      return value;
    auto steps = static_cast<double>(int64_t{1} << fractionBits);
    return std::copysign(std::ceil(std::abs(value) * steps) / steps, value);
  };
  uint64_t bits = mixBits(seed, index);
  if (type == ElementType::Bool)
    return {.integer = std::abs(uniform(bits)) < density};
  if (isIntegral(type))
    return {.integer = static_cast<int64_t>(bits)};
  return {{uniform(bits),
           plan::isComplex(type) ? uniform(mixBits(~seed, index)) : 0}};
}

void Array::randomize(const RandomData &data) {
  inChunks(size / elementBytes, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i)
      storeNumber(data.at(i, elementType), elementType,
                  storage.get() + i * elementBytes);
  });
}

void Array::assign(const Array &other) {
  Shape index(layout.shape.size());
  other.layout.forEach([&](int64_t offset) {
    storeNumber(convert(other.at(offset), other.elementType, elementType),
                elementType, address(layout.offsetOf(index)));
    nextIndex(index, layout.shape);
  });
}

} // namespace einsum::check
