// Extents and strides, each static or known only at run time.

#ifndef EINSUM_LAYOUT_SIZE_H
#define EINSUM_LAYOUT_SIZE_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

#include <cstdint>
#include <optional>

namespace einsum {

/// What is known of a run-time extent or stride.
struct SymbolFacts {
  /// The value to tune for. Results are right for every other value too.
  int64_t typical = 256;
  int64_t multipleOf = 1;
  /// It is an extent, in a kernel whose operands have fewer than 2^31 elements.
  bool narrowExtent = false;
};
using Facts = llvm::ArrayRef<SymbolFacts>;

/// A polynomial in numbered run-time symbols, kept in one canonical form so
/// that `==` can tell that a row stride is a column stride times an extent.
class Size {
public:
  struct Term {
    int64_t coefficient;
    /// Sorted, with a symbol repeated for each power.
    llvm::SmallVector<uint16_t, 4> symbols;
    bool operator==(const Term &) const = default;
  };

  Size(int64_t value = 0) : constant(value) {}
  static Size symbol(unsigned number);

  bool isStatic() const { return terms.empty(); }
  std::optional<int64_t> getStatic() const {
    return isStatic() ? std::optional(constant) : std::nullopt;
  }
  int64_t constantTerm() const { return constant; }
  llvm::ArrayRef<Term> symbolicTerms() const { return terms; }

  /// The value when every symbol has its typical value.
  double typical(Facts facts) const;
  /// Whether `divisor`, which is positive, divides every possible value.
  bool isMultipleOf(int64_t divisor, Facts facts) const;

  /// Coefficients wrap at 64 bits, as the addresses that they make do.
  friend Size operator+(const Size &lhs, const Size &rhs);
  friend Size operator*(const Size &lhs, const Size &rhs);
  friend Size operator-(const Size &lhs, const Size &rhs) {
    return lhs + rhs * -1;
  }
  bool operator==(const Size &) const = default;

private:
  void add(Term term);

  int64_t constant;
  llvm::SmallVector<Term, 0> terms;
};

Size operator+(const Size &lhs, const Size &rhs);
Size operator*(const Size &lhs, const Size &rhs);

} // namespace einsum

#endif // EINSUM_LAYOUT_SIZE_H
