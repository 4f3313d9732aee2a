#include "einsum/Layout/Layout.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

using namespace einsum;
using llvm::ArrayRef;
using llvm::StringRef;

Bits einsum::allBits(ArrayRef<int> shape) {
  Bits bits;
  for (auto [axis, tile] : llvm::enumerate(shape))
    for (int index = 0; index < bitCount(tile); ++index)
      bits.emplace_back(axis, index);
  return bits;
}

int einsum::positionOf(ArrayRef<Bit> bits, unsigned number, int axis) {
  int position = 0;
  for (auto [place, bit] : llvm::enumerate(bits))
    if (bit.axis == axis && (number >> place & 1))
      position |= 1 << bit.index;
  return position;
}

Bits Layout::threads() const {
  Bits bits = lanes;
  bits.append(warps);
  return bits;
}

bool Layout::hasRegister(unsigned number) const {
  for (auto [axis, tile] : llvm::enumerate(shape))
    if (positionOf(registers, number, static_cast<int>(axis)) >= tile)
      return false;
  return true;
}

llvm::SmallVector<unsigned> Layout::registerNumbers() const {
  llvm::SmallVector<unsigned> numbers;
  for (unsigned number = 0; number < registerRange(); ++number)
    if (hasRegister(number))
      numbers.push_back(number);
  return numbers;
}

int64_t Layout::registerCount() const {
  int64_t count = 1;
  for (auto [axis, tile] : llvm::enumerate(shape)) {
    auto own = static_cast<unsigned>(
        positionOf(registers, registerRange() - 1, static_cast<int>(axis)));
    // Full bits are free. The others count where they stay below the odd part.
    int full = fullBitCount(tile);
    unsigned top = own >> full;
    int64_t tops = 0;
    for (unsigned part = top;; part = (part - 1) & top) {
      tops += part < static_cast<unsigned>(tile >> full);
      if (part == 0)
        break;
    }
    count *= tops << llvm::popcount(own - (top << full));
  }
  return count;
}

unsigned Layout::matchRegister(const Layout &other, unsigned number) const {
  unsigned match = 0;
  for (auto [place, bit] : llvm::enumerate(other.registers)) {
    if (!(number >> place & 1))
      continue;
    const auto *found = llvm::find(registers, bit);
    if (found != registers.end())
      match |= 1U << (found - registers.begin());
  }
  return match;
}

Layout Layout::project(llvm::function_ref<bool(int)> keep) const {
  Layout result = *this;
  for (auto [axis, tile] : llvm::enumerate(result.shape))
    if (!keep(static_cast<int>(axis)))
      tile = 1;
  llvm::erase_if(result.registers, [&](Bit bit) { return !keep(bit.axis); });
  for (Bit &bit : llvm::concat<Bit>(result.lanes, result.warps))
    if (bit && !keep(bit.axis))
      bit = Bit();
  return result;
}

std::string Layout::check() const {
  constexpr size_t maxRegisterBits = 16, maxWarpBits = 5;
  if (lanes.size() != laneBits)
    return "a warp has 5 lane bits";
  if (warps.size() > maxWarpBits)
    return "a block has at most 5 warp bits";
  if (registers.size() > maxRegisterBits)
    return "a thread has at most 16 register bits";
  if (llvm::is_contained(registers, Bit()))
    return "a register bit must select something";
  Bits known = allBits(shape), seen;
  for (Bit bit : llvm::concat<const Bit>(registers, lanes, warps)) {
    if (!bit)
      continue;
    if (!llvm::is_contained(known, bit))
      return "a " + printShape(shape) + " tile has no bit " + printBits(bit);
    if (llvm::is_contained(seen, bit))
      return "bit " + printBits(bit) + " is used twice";
    seen.push_back(bit);
  }
  return "";
}

std::string Layout::str() const {
  return printShape(shape) + " registers=" + printBits(registers) +
         " lanes=" + printBits(lanes) + " warps=" + printBits(warps);
}

std::optional<Layout> Layout::parse(StringRef text) {
  llvm::SmallVector<StringRef> words;
  llvm::SplitString(text, words);
  if (words.size() != 4 || !words[1].consume_front("registers=") ||
      !words[2].consume_front("lanes=") || !words[3].consume_front("warps="))
    return std::nullopt;
  std::optional<Shape> shape = parseShape(words[0]);
  std::optional<Bits> registers = parseBits(words[1]),
                      lanes = parseBits(words[2]), warps = parseBits(words[3]);
  if (!shape || !registers || !lanes || !warps)
    return std::nullopt;
  return Layout{*shape, *registers, *lanes, *warps};
}

llvm::hash_code einsum::hash_value(const Layout &layout) {
  return llvm::hash_value(layout.str());
}

std::string einsum::printBits(ArrayRef<Bit> bits) {
  return llvm::join(llvm::map_range(bits,
                                    [](Bit bit) -> std::string {
                                      if (!bit)
                                        return "_";
                                      return static_cast<char>('a' + bit.axis) +
                                             std::to_string(bit.index);
                                    }),
                    ",");
}

std::optional<Bits> einsum::parseBits(StringRef text) {
  Bits bits;
  if (text.empty())
    return bits;
  for (StringRef word : llvm::split(text, ',')) {
    unsigned index = 0;
    if (word == "_")
      bits.emplace_back();
    else if (word.size() >= 2 && llvm::isLower(word[0]) &&
             !word.drop_front().getAsInteger(10, index) &&
             index < static_cast<unsigned>(bitCount(maxTile)))
      bits.emplace_back(word[0] - 'a', index);
    else
      return std::nullopt;
  }
  return bits;
}

std::string einsum::printShape(ArrayRef<int> shape) {
  return llvm::join(
      llvm::map_range(shape, [](int tile) { return std::to_string(tile); }),
      "x");
}

std::optional<Shape> einsum::parseShape(StringRef text) {
  Shape shape;
  for (StringRef word : llvm::split(text, 'x')) {
    int tile = 0;
    if (word.getAsInteger(10, tile) || tile < 1 || tile > maxTile ||
        shape.size() == maxAxes)
      return std::nullopt;
    shape.push_back(tile);
  }
  return shape;
}
