// Many expressions as one list of instructions.

#ifndef EINSUM_PLAN_PROGRAM_H
#define EINSUM_PLAN_PROGRAM_H

#include "einsum/Plan/Expr.h"

#include <array>
#include <compare>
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
    /// A constant's value, or a symbol's index.
    int64_t immediate = 0;
    auto operator<=>(const Instruction &) const = default;
  };

  Slot add(const Expr &expr);
  std::span<const Instruction> instructions() const { return list; }
  size_t size() const { return list.size(); }

  /// Computes the slots [begin, end) of `values`, whose earlier slots must be
  /// there already. A symbol that is not bound is poison.
  void run(const Bindings &bindings, int64_t *values, size_t begin,
           size_t end) const;

private:
  Slot intern(const Instruction &instruction);

  std::vector<Instruction> list;
  std::map<Instruction, Slot> slots;
  std::map<std::shared_ptr<Expr::Node>, Slot> visited;
};

} // namespace einsum::plan

#endif // EINSUM_PLAN_PROGRAM_H
