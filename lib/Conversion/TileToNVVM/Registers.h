// One thread's share of a tile.

#ifndef EINSUM_LIB_CONVERSION_TILETONVVM_REGISTERS_H
#define EINSUM_LIB_CONVERSION_TILETONVVM_REGISTERS_H

#include "Words.h"

#include <deque>
#include <functional>

namespace einsum::tile {

/// Registers may be computed when they are first used. Code then comes out in
/// the order of its uses, and few values are live at once.
class Registers {
public:
  /// Sets the register with this number, and may set others.
  using Filler = std::function<void(Registers &, unsigned number)>;

  explicit Registers(RegistersType type, Filler filler = nullptr)
      : type(type), values(type.getLayout().registerRange()),
        filler(std::move(filler)) {}

  const Layout &layout() const { return type.getLayout(); }
  mlir::Type element() const { return type.getElementType(); }

  mlir::Value get(unsigned number) {
    if (!values[number])
      filler(*this, number);
    return values[number];
  }
  Values get(llvm::ArrayRef<unsigned> numbers) {
    return llvm::map_to_vector(numbers,
                               [&](unsigned number) { return get(number); });
  }
  Values all() { return get(layout().registerNumbers()); }

  void set(llvm::ArrayRef<unsigned> numbers, llvm::ArrayRef<mlir::Value> to) {
    for (auto [number, value] : llvm::zip_equal(numbers, to))
      values[number] = value;
  }

private:
  RegistersType type;
  Values values;
  Filler filler;
};

/// Code that is still to be emitted, in order.
class Postponed {
public:
  void add(std::function<void()> emit) { queue.push_back(std::move(emit)); }
  size_t size() const { return queue.size(); }
  /// Emits all but the last `count`.
  void leave(size_t count) {
    for (; queue.size() > count; queue.pop_front())
      queue.front()();
  }

private:
  std::deque<std::function<void()>> queue;
};

/// The groups of registers that one instruction each moves.
class Requests {
public:
  /// `moved` has register bits of `layout`, in the order of the data.
  Requests(const Layout &layout, llvm::ArrayRef<Bit> moved) {
    for (Bit bit : moved) {
      unsigned place =
          1U << (llvm::find(layout.registers, bit) - layout.registers.begin());
      mask |= place;
      for (size_t index = 0, end = steps.size(); index < end; ++index)
        steps.push_back(steps[index] | place);
    }
    numbers = layout.registerNumbers();
    llvm::erase_if(numbers, [&](unsigned number) { return number & mask; });
  }

  /// The first register of each.
  llvm::ArrayRef<unsigned> firsts() const { return numbers; }
  unsigned firstOf(unsigned number) const { return number & ~mask; }
  /// How many registers each has.
  int size() const { return static_cast<int>(steps.size()); }
  llvm::SmallVector<unsigned> members(unsigned first) const {
    return llvm::map_to_vector(steps,
                               [&](unsigned step) { return first | step; });
  }

private:
  unsigned mask = 0;
  llvm::SmallVector<unsigned> steps{0U}, numbers;
};

} // namespace einsum::tile

#endif // EINSUM_LIB_CONVERSION_TILETONVVM_REGISTERS_H
