// Building, printing and evaluating expressions.
//
// The offsets of a long plan form chains thousands of nodes deep, so nothing
// here recurses without a bound.

#include "einsum/Plan/Program.h"

#include <algorithm>
#include <bit>

using namespace einsum::plan;

struct Expr::Node {
  std::array<Expr, 3> operands;

  /// Frees the nodes below this one in a loop.
  ~Node() {
    std::vector<std::shared_ptr<Node>> pending;
    auto detach = [&](Node &parent) {
      for (Expr &operand : parent.operands)
        if (operand.node)
          pending.push_back(std::move(operand.node));
    };
    detach(*this);
    while (!pending.empty()) {
      std::shared_ptr<Node> last = std::move(pending.back());
      pending.pop_back();
      if (last.use_count() == 1)
        detach(*last);
    }
  }
};

unsigned einsum::plan::arity(Op op) {
  if (op <= Op::FirstSlice || op == Op::Chunk)
    return 0;
  if (op <= Op::DivisorMultiplier64)
    return 1;
  return op == Op::Select ? 3 : 2;
}

static unsigned divisorShift(int64_t divisor) {
  return divisor <= 1 ? 0 : std::bit_width(uint64_t(divisor) - 1);
}

static int64_t divisorMultiplier(int64_t divisor, unsigned width) {
  if (divisor <= 1)
    return 1;
  if (width == 32 && divisor > UINT32_MAX)
    return poison;
  uint64_t excess = (uint64_t(1) << divisorShift(divisor)) - uint64_t(divisor);
  if (width == 32)
    return int64_t((excess << 32) / uint64_t(divisor) + 1);
  return int64_t((__uint128_t(excess) << 64) / uint64_t(divisor) + 1);
}

/// Most divisors are tile sizes, and a division is slow.
static bool isPowerOfTwo(int64_t value) {
  return value > 0 && (value & (value - 1)) == 0;
}

/// Applies an op that has operands. Those that it lacks must not be poison.
[[gnu::always_inline]] static inline int64_t compute(Op op, int64_t a,
                                                     int64_t b, int64_t c) {
  if (op == Op::Select)
    return a == poison ? poison : a ? b : c;
  // An empty tensor has no elements, however large its other extents are.
  if (a == poison || b == poison)
    return op == Op::Mul && (a == 0 || b == 0) ? 0 : poison;

  int64_t result = 0;
  switch (op) {
  case Op::DivisorShift:
    return divisorShift(a);
  case Op::DivisorMultiplier32:
    return divisorMultiplier(a, 32);
  case Op::DivisorMultiplier64:
    return divisorMultiplier(a, 64);
  case Op::Add:
    return __builtin_add_overflow(a, b, &result) ? poison : result;
  case Op::Sub:
    return __builtin_sub_overflow(a, b, &result) ? poison : result;
  case Op::Mul:
    return __builtin_mul_overflow(a, b, &result) ? poison : result;
  case Op::FloorDiv:
    if (isPowerOfTwo(b))
      return a >> std::countr_zero(uint64_t(b));
    return b == 0 ? poison : a / b - (a % b != 0 && (a < 0) != (b < 0));
  case Op::CeilDiv:
    if (isPowerOfTwo(b))
      return (a >> std::countr_zero(uint64_t(b))) + ((a & (b - 1)) != 0);
    return b == 0 ? poison : a / b + (a % b != 0 && (a < 0) == (b < 0));
  case Op::Mod:
    if (isPowerOfTwo(b))
      return a & (b - 1);
    if (b == 0)
      return poison;
    result = a % b;
    return result != 0 && (result < 0) != (b < 0) ? result + b : result;
  case Op::Min:
    return std::min(a, b);
  case Op::Max:
    return std::max(a, b);
  case Op::Equal:
    return a == b;
  case Op::NotEqual:
    return a != b;
  case Op::Less:
    return a < b;
  case Op::LessEqual:
    return a <= b;
  default:
    return poison;
  }
}

/// The value of `op` where one constant operand makes it trivial.
static std::optional<Expr> foldIdentity(Op op, const Expr &a, const Expr &b,
                                        const Expr &c) {
  std::optional<int64_t> left = a.asConstant(), right = b.asConstant();
  if (op == Op::Select && left)
    return *left == poison ? a : *left ? b : c;
  if (op == Op::Mul && (left == 0 || right == 0))
    return Expr(0);
  if ((op == Op::Add && left == 0) || (op == Op::Mul && left == 1))
    return b;
  if ((op == Op::Add || op == Op::Sub) && right == 0)
    return a;
  if ((op == Op::Mul || op == Op::FloorDiv || op == Op::CeilDiv) && right == 1)
    return a;
  return std::nullopt;
}

Expr Expr::apply(Op op, const Expr &a, const Expr &b, const Expr &c) {
  unsigned count = arity(op);
  std::array<Expr, 3> all = {a, count > 1 ? b : 0, count > 2 ? c : 0};
  if (std::ranges::all_of(all, &Expr::isConstant))
    return compute(op, all[0].immediate, all[1].immediate, all[2].immediate);
  if (std::optional<Expr> folded = foldIdentity(op, a, b, c))
    return *folded;
  Expr result(op, 0);
  result.node = std::make_shared<Node>();
  result.node->operands = std::move(all);
  return result;
}

std::span<const Expr> Expr::operands() const {
  if (!node)
    return {};
  return {node->operands.data(), arity(opcode)};
}

std::optional<int64_t> Expr::asConstant() const {
  if (!isConstant())
    return std::nullopt;
  return immediate;
}

std::optional<unsigned> Expr::asSymbol() const {
  if (opcode != Op::Symbol)
    return std::nullopt;
  return unsigned(immediate);
}

std::optional<int64_t> Expr::evaluate(const Bindings &bindings) const {
  int64_t value = immediate;
  if (!isConstant()) {
    Program program;
    Program::Slot slot = program.add(*this);
    std::vector<int64_t> values(program.size());
    program.run(bindings, values.data(), 0, values.size());
    value = values[slot];
  }
  if (value == poison)
    return std::nullopt;
  return value;
}

//===----------------------------------------------------------------------===//
// Printing
//===----------------------------------------------------------------------===//

/// Indexed by Op. Those that start with a space are infix.
static constexpr const char *spellings[] = {"",
                                            "",
                                            "multiprocessors",
                                            "counter",
                                            "first_slice",
                                            "shift",
                                            "multiplier32",
                                            "multiplier64",
                                            " + ",
                                            " - ",
                                            " * ",
                                            "floordiv",
                                            "ceildiv",
                                            "mod",
                                            "min",
                                            "max",
                                            " == ",
                                            " != ",
                                            " < ",
                                            " <= ",
                                            "select",
                                            "chunk"};
static_assert(std::size(spellings) == size_t(Op::Chunk) + 1);

static constexpr size_t longestText = 400;

static void print(const Expr &expr, std::span<const std::string> names,
                  unsigned depth, bool parenthesize, std::string &text) {
  if (text.size() > longestText || depth > longestText) {
    if (!text.ends_with("..."))
      text += "...";
    return;
  }
  if (std::optional<int64_t> constant = expr.asConstant()) {
    text += *constant == poison ? "overflow" : std::to_string(*constant);
    return;
  }
  if (std::optional<unsigned> symbol = expr.asSymbol()) {
    bool named = *symbol < names.size() && !names[*symbol].empty();
    text += named ? names[*symbol] : "s" + std::to_string(*symbol);
    return;
  }

  const char *spelling = spellings[size_t(expr.op())];
  std::span<const Expr> operands = expr.operands();
  if (spelling[0] == ' ') {
    text += parenthesize ? "(" : "";
    for (const Expr &operand : operands) {
      bool associates = operand.op() == expr.op() && expr.op() != Op::Sub &&
                        expr.op() <= Op::Mul;
      print(operand, names, depth + 1, !associates, text);
      text += &operand == operands.data() ? spelling : "";
    }
    text += parenthesize ? ")" : "";
    return;
  }
  text += spelling;
  if (expr.op() == Op::Counter || expr.op() == Op::Chunk)
    text += std::to_string(expr.leafNumber());
  for (const Expr &operand : operands) {
    text += &operand == operands.data() ? "(" : ", ";
    print(operand, names, depth + 1, false, text);
  }
  text += operands.empty() ? "" : ")";
}

std::string Expr::str(std::span<const std::string> names) const {
  std::string text;
  print(*this, names, 0, false, text);
  if (text.size() > longestText)
    text.replace(longestText, std::string::npos, "...");
  return text;
}

//===----------------------------------------------------------------------===//
// Program
//===----------------------------------------------------------------------===//

Program::Slot Program::intern(const Instruction &instruction) {
  auto [place, isNew] = slots.try_emplace(instruction, Slot(list.size()));
  if (!isNew)
    return place->second;
  auto countOf = [&](Op leaf) {
    return instruction.op == leaf ? uint32_t(instruction.immediate) + 1 : 0;
  };
  Needs own = {countOf(Op::Symbol), countOf(Op::Chunk), countOf(Op::Counter),
               instruction.op == Op::Multiprocessors ||
                   instruction.op == Op::FirstSlice};
  for (unsigned i = 0; i < arity(instruction.op); ++i) {
    const Needs &other = needs[instruction.operands[i]];
    own = {std::max(own.symbols, other.symbols),
           std::max(own.chunks, other.chunks),
           std::max(own.counters, other.counters), own.call || other.call};
  }
  list.push_back(instruction);
  needs.push_back(own);
  return place->second;
}

Program::Slot Program::add(const Expr &expr) {
  auto isDone = [&](const Expr &e) {
    return !e.node || visited.contains(e.node);
  };
  auto slotOf = [&](const Expr &e) {
    return e.node ? visited[e.node] : intern({e.opcode, {}, e.immediate});
  };

  std::vector<const Expr *> stack = {&expr};
  while (!stack.empty()) {
    const Expr &top = *stack.back();
    if (isDone(top)) {
      stack.pop_back();
      continue;
    }
    std::span<const Expr> operands = top.operands();
    auto next = std::ranges::find_if_not(operands, isDone);
    if (next != operands.end()) {
      stack.push_back(&*next);
      continue;
    }
    // Missing operands repeat the first, which `run` can always read.
    Instruction instruction = {top.opcode};
    for (size_t i = 0; i < instruction.operands.size(); ++i)
      instruction.operands[i] = slotOf(operands[i < operands.size() ? i : 0]);
    visited[top.node] = intern(instruction);
  }
  return slotOf(expr);
}

static int64_t lookUp(std::span<const int64_t> bound, int64_t number) {
  return size_t(number) < bound.size() ? bound[number] : poison;
}

void Program::run(const Bindings &bindings, int64_t *values, size_t begin,
                  size_t end) const {
  for (size_t slot = begin; slot < end; ++slot) {
    const auto &[op, operands, immediate] = list[slot];
    // Most instructions are of the first three kinds, and a comparison is much
    // cheaper than a jump through a table.
    if (op == Op::Mul)
      values[slot] =
          compute(Op::Mul, values[operands[0]], values[operands[1]], 0);
    else if (op == Op::Constant)
      values[slot] = immediate;
    else if (op == Op::Symbol)
      values[slot] = lookUp(bindings.symbols, immediate);
    else if (op == Op::Chunk)
      values[slot] = lookUp(bindings.chunks, immediate);
    else if (op > Op::FirstSlice)
      values[slot] = compute(op, values[operands[0]], values[operands[1]],
                             values[operands[2]]);
    else if (op == Op::Counter)
      values[slot] = lookUp(bindings.counters, immediate);
    else
      values[slot] =
          op == Op::FirstSlice ? bindings.firstSlice : bindings.multiprocessors;
  }
}

Expr Substitution::operator()(const Expr &expr) {
  Program::Slot root = seen.add(expr);
  for (const auto &[op, operands, immediate] :
       seen.instructions().subspan(rewritten.size()))
    rewritten.push_back(arity(op) == 0 ? replace(Expr(op, immediate))
                                       : Expr::apply(op, rewritten[operands[0]],
                                                     rewritten[operands[1]],
                                                     rewritten[operands[2]]));
  return rewritten[root];
}
