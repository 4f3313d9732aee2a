// NumPy's .npy format: a magic string, a version, the length of the header, a
// Python dictionary as text, and the elements.

#include "einsum/Reference/Array.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/raw_ostream.h"

#include <algorithm>
#include <cstring>

namespace einsum::check {
namespace {

using llvm::StringRef;

constexpr StringRef magic = "\x93NUMPY";

struct Header {
  std::optional<StringRef> description;
  std::optional<bool> fortranOrder;
  std::optional<Shape> shape;
};

bool accept(StringRef &text, StringRef token) {
  text = text.ltrim();
  return text.consume_front(token);
}

std::optional<StringRef> parseString(StringRef &text) {
  for (StringRef quote : {"'", "\""}) {
    if (!accept(text, quote))
      continue;
    auto [inside, rest] = text.split(quote);
    text = rest;
    return inside;
  }
  return std::nullopt;
}

std::optional<Shape> parseTuple(StringRef &text) {
  if (!accept(text, "("))
    return std::nullopt;
  Shape shape;
  while (!accept(text, ")")) {
    int64_t extent = 0;
    if (text.consumeInteger(10, extent) || extent < 0)
      return std::nullopt;
    shape.push_back(extent);
    // Python 2 marked its long integers.
    accept(text, "L");
    accept(text, ",");
  }
  return shape;
}

Result<Header> parseHeader(StringRef text) {
  Header header;
  bool readable = accept(text, "{");
  while (readable && !accept(text, "}")) {
    std::optional<StringRef> key = parseString(text);
    readable = key && accept(text, ":");
    if (key == "descr" && accept(text, "["))
      return refuse("it holds records, not numbers");
    if (key == "descr")
      header.description = parseString(text);
    else if (key == "shape")
      header.shape = parseTuple(text);
    else if (key == "fortran_order" && accept(text, "True"))
      header.fortranOrder = true;
    else if (key == "fortran_order" && accept(text, "False"))
      header.fortranOrder = false;
    else
      readable = false;
    accept(text, ",");
  }
  if (!readable || !header.description || !header.fortranOrder || !header.shape)
    return refuse("its header is not a dictionary of 'descr', 'fortran_order' "
                  "and 'shape'");
  return header;
}

/// Splits the header's text off `rest`, which is left holding the elements.
Result<StringRef> takeHeader(StringRef &rest) {
  if (rest.starts_with("PK"))
    return refuse("it is a .npz archive; save each operand with numpy.save");
  if (!rest.consume_front(magic) || rest.size() < 2)
    return refuse("it is not a .npy file");
  unsigned version = static_cast<uint8_t>(rest[0]);
  if (version < 1 || version > 3)
    return refuse("its format version is " + std::to_string(version) +
                  ", and only 1 to 3 are known");
  size_t lengthBytes = version == 1 ? 2 : 4;
  uint32_t length = 0;
  if (rest.size() >= 2 + lengthBytes)
    std::memcpy(&length, rest.data() + 2, lengthBytes);
  if (rest.size() < 2 + lengthBytes + length)
    return refuse("it ends inside its header");
  StringRef header = rest.substr(2 + lengthBytes, length);
  rest = rest.substr(2 + lengthBytes + length);
  return header;
}

} // namespace

Result<Array> parseNpy(std::string_view contents) {
  StringRef data = contents;
  Result<StringRef> text = takeHeader(data);
  if (!text.ok())
    return text.status();
  Result<Header> header = parseHeader(*text);
  if (!header.ok())
    return header.status();

  StringRef description = header->description.value_or("");
  std::optional<ElementType> known =
      findElementType(&ElementInfo::npyCode, description.ltrim("<>|="));
  if (!known) {
    std::string escaped;
    llvm::raw_string_ostream stream(escaped);
    llvm::printEscapedString(description.take_front(32), stream);
    return refuse("its element type '" + escaped + "' is not supported");
  }
  ElementType type = *known;

  Shape shape = header->shape.value_or(Shape());
  double needed = elementCount(shape) * plan::elementSize(type);
  if (needed != static_cast<double>(data.size()))
    return plan::makeError(EINSUM_ERROR_INVALID_ARGUMENT,
                           "its header asks for %.0f bytes of elements, but "
                           "%zu follow",
                           needed, data.size());
  View view = View::rowMajor(shape);
  if (header->fortranOrder == true) {
    view.strides = View::rowMajor({shape.rbegin(), shape.rend()}).strides;
    std::ranges::reverse(view.strides);
  }
  Result<Array> array = Array::create(type, std::move(view));
  if (!array.ok())
    return array;
  std::span<std::byte> bytes = array->bytes();
  std::memcpy(bytes.data(), data.data(), data.size());

  size_t word = plan::elementSize(type) / (plan::isComplex(type) ? 2 : 1);
  if (description.starts_with(">"))
    for (size_t i = 0; i < bytes.size(); i += word)
      std::ranges::reverse(bytes.subspan(i, word));
  if (type == ElementType::Bool)
    for (std::byte &flag : bytes)
      flag = static_cast<std::byte>(flag != std::byte{0});
  return array;
}

Result<std::string> formatNpy(const Array &array) {
  std::string header = "{'descr': '<" +
                       std::string(infoOf(array.type()).npyCode) +
                       "', 'fortran_order': False, 'shape': (";
  for (int64_t extent : array.view().shape)
    header += std::to_string(extent) + ", ";
  header += "), }";
  // The elements start at a multiple of 64 bytes.
  size_t before = magic.size() + 4;
  header.append(63 - (before + header.size()) % 64, ' ');
  header += '\n';
  if (header.size() > UINT16_MAX)
    return refuse("the rank is too high for a .npy file");

  std::string contents = magic.str();
  contents += {1, 0, static_cast<char>(header.size() & 0xFF),
               static_cast<char>(header.size() >> 8)};
  contents += header;
  array.view().forEach([&](int64_t offset) {
    contents.append(reinterpret_cast<const char *>(array.address(offset)),
                    plan::elementSize(array.type()));
  });
  return contents;
}

} // namespace einsum::check
