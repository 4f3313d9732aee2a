// Many expressions as one list of instructions.

#ifndef EINSUM_PLAN_PROGRAM_H
#define EINSUM_PLAN_PROGRAM_H

#include "einsum/Plan/Expr.h"

#include <array>
#include <compare>
#include <functional>
#include <map>
#include <vector>

namespace einsum::plan {

/// Numbers the distinct subexpressions of all that is added to it, operands
/// first, and evaluates them in one pass.
class Program {
public:
  /// A place in the list of instructions, and in the list of their values.
  using Slot = uint32_t;

  struct Instruction {
    Op op = Op::Constant;
    std::array<Slot, 3> operands = {};
    /// A constant's value, or the number of a symbol, chunk or counter.
    int64_t immediate = 0;
    auto operator<=>(const Instruction &) const = default;
  };

  /// What a value is computed from. Each count is one more than the highest
  /// number that it uses, and zero if it uses none.
  struct Needs {
    uint32_t symbols = 0, chunks = 0, counters = 0;
    /// The number of multiprocessors, or the caller's range of slices.
    bool call = false;
  };

  Slot add(const Expr &expr);
  const Needs &needsOf(Slot slot) const { return needs[slot]; }
  std::span<const Instruction> instructions() const { return list; }
  size_t size() const { return list.size(); }

  /// Computes the slots [begin, end) of `values`, whose earlier slots must be
  /// there already. A leaf that is not bound is poison.
  void run(const Bindings &bindings, int64_t *values, size_t begin,
           size_t end) const;

private:
  Slot intern(const Instruction &instruction);

  std::vector<Instruction> list;
  std::vector<Needs> needs;
  std::map<Instruction, Slot> slots;
  std::map<std::shared_ptr<Expr::Node>, Slot> visited;
};

/// Rewrites expressions with each leaf replaced by what `replace` gives for it.
class Substitution {
public:
  explicit Substitution(std::function<Expr(const Expr &leaf)> replace)
      : replace(std::move(replace)) {}
  Expr operator()(const Expr &expr);

private:
  std::function<Expr(const Expr &)> replace;
  Program seen;
  /// One for each slot of `seen`.
  std::vector<Expr> rewritten;
};

} // namespace einsum::plan

#endif // EINSUM_PLAN_PROGRAM_H
