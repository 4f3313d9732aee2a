// Integer expressions over a function's run-time extents and strides, and over
// the counters of its loops.

#ifndef EINSUM_PLAN_EXPR_H
#define EINSUM_PLAN_EXPR_H

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

namespace einsum::plan {

/// The numbers are stored in packages: add at the end.
enum class Op : uint8_t {
  // No operands.
  Constant,
  Symbol,
  Multiprocessors, ///< How many the device has.
  Counter,         ///< That of an enclosing loop. The outermost is number 0.
  FirstSlice,      ///< The first slice of the caller's range.
  // One operand, a divisor d, where d <= 0 counts as 1. With W = 32 or 64,
  // x / d == (mulhi_uW(x, multiplier) + x) >> shift for 0 <= x < 2^(W-1).
  DivisorShift,        ///< ceil(log2 d), for both widths.
  DivisorMultiplier32, ///< floor(2^32 * (2^shift - d) / d) + 1; d < 2^32.
  DivisorMultiplier64, ///< Likewise with 2^64, as the bits of an int64_t.
  // Two operands. Comparisons are signed and give 0 or 1.
  Add,
  Sub,
  Mul,
  FloorDiv,
  CeilDiv,
  Mod, ///< Has the sign of the divisor.
  Min,
  Max,
  Equal,
  NotEqual,
  Less,
  LessEqual,
  // Three operands.
  Select,
  // No operands.
  Chunk, ///< A loop's step that the call has fitted to the memory limit.
};

/// How many operands `op` takes.
unsigned arity(Op op);

/// The value of an expression that overflows or divides by zero. It spreads to
/// all that uses it, except from the side of a Select that is not chosen.
inline constexpr int64_t poison = INT64_MIN;

/// What the leaves of an expression stand for.
struct Bindings {
  std::span<const int64_t> symbols;
  int64_t multiprocessors = 1;
  std::span<const int64_t> chunks = {};
  std::span<const int64_t> counters = {};
  int64_t firstSlice = 0;
};

/// An immutable expression. Copies share their nodes, so a value that is used
/// many times is stored and computed once. Constants fold as it is built.
class Expr {
public:
  Expr(int64_t constant = 0) : immediate(constant) {}
  static Expr symbol(unsigned index) { return {Op::Symbol, index}; }
  static Expr multiprocessors() { return {Op::Multiprocessors, 0}; }
  static Expr chunk(unsigned index) { return {Op::Chunk, index}; }
  static Expr counter(unsigned depth) { return {Op::Counter, depth}; }
  static Expr firstSlice() { return {Op::FirstSlice, 0}; }
  /// Applies an op that has operands. Those past its arity are ignored.
  static Expr apply(Op op, const Expr &a, const Expr &b = {},
                    const Expr &c = {});

  Op op() const { return opcode; }
  std::span<const Expr> operands() const;
  bool isConstant() const { return opcode == Op::Constant; }
  std::optional<int64_t> asConstant() const;
  std::optional<unsigned> asSymbol() const;
  /// Which symbol, chunk or counter it is.
  unsigned leafNumber() const { return static_cast<unsigned>(immediate); }

  /// Nothing if the value is poison or a leaf is not bound. To evaluate many
  /// expressions many times, use a Program.
  std::optional<int64_t> evaluate(const Bindings &bindings) const;

  /// Infix text, with "s0", "s1"... for symbols that `names` lacks. Text past
  /// a few hundred characters is cut short.
  std::string str(std::span<const std::string> names = {}) const;

private:
  friend class Program;
  friend class Substitution;
  struct Node;
  Expr(Op op, int64_t immediate) : opcode(op), immediate(immediate) {}

  Op opcode = Op::Constant;
  int64_t immediate = 0;
  std::shared_ptr<Node> node;
};

inline Expr operator+(const Expr &a, const Expr &b) {
  return Expr::apply(Op::Add, a, b);
}
inline Expr operator-(const Expr &a, const Expr &b) {
  return Expr::apply(Op::Sub, a, b);
}
inline Expr operator*(const Expr &a, const Expr &b) {
  return Expr::apply(Op::Mul, a, b);
}
inline Expr floorDiv(const Expr &a, const Expr &b) {
  return Expr::apply(Op::FloorDiv, a, b);
}
inline Expr ceilDiv(const Expr &a, const Expr &b) {
  return Expr::apply(Op::CeilDiv, a, b);
}
inline Expr mod(const Expr &a, const Expr &b) {
  return Expr::apply(Op::Mod, a, b);
}
inline Expr min(const Expr &a, const Expr &b) {
  return Expr::apply(Op::Min, a, b);
}
inline Expr max(const Expr &a, const Expr &b) {
  return Expr::apply(Op::Max, a, b);
}
inline Expr equal(const Expr &a, const Expr &b) {
  return Expr::apply(Op::Equal, a, b);
}
inline Expr notEqual(const Expr &a, const Expr &b) {
  return Expr::apply(Op::NotEqual, a, b);
}
inline Expr less(const Expr &a, const Expr &b) {
  return Expr::apply(Op::Less, a, b);
}
inline Expr lessEqual(const Expr &a, const Expr &b) {
  return Expr::apply(Op::LessEqual, a, b);
}
inline Expr select(const Expr &condition, const Expr &ifNonZero,
                   const Expr &ifZero) {
  return Expr::apply(Op::Select, condition, ifNonZero, ifZero);
}

} // namespace einsum::plan

#endif // EINSUM_PLAN_EXPR_H
