// Runs scalar programs in wide arithmetic, with a running error bound.

#ifndef EINSUM_CHECK_EVALUATOR_H
#define EINSUM_CHECK_EVALUATOR_H

#include "einsum/Check/Number.h"
#include "einsum/Plan/Step.h"

namespace einsum::check {

/// What the leaves of a scalar program stand for.
struct Leaves {
  std::span<const Number> loads;
  std::span<const Number> scalars;
  std::span<const int64_t> position;
  Number sum;
};

/// One operation of MLIR's arith, math or complex dialect.
class Operation {
public:
  /// `name` is as in plan::ScalarOp, and `from` is the first operand's type.
  static Result<Operation> find(std::string_view name, size_t arity,
                                ElementType from, ElementType to);

  /// Operands past the arity are ignored.
  Number operator()(const Number &a, const Number &b, const Number &c) const {
    return function(a, b, c, from, to);
  }

  using Function = Number (*)(const Number &, const Number &, const Number &,
                              ElementType from, ElementType to);

private:
  Function function = nullptr;
  ElementType from = ElementType::F32, to = ElementType::F32;
};

class Evaluator {
public:
  static Result<Evaluator> create(const plan::ScalarProgram &program,
                                  const plan::Bindings &bindings);

  /// The part of the program that the value at `place` depends on.
  Evaluator slice(unsigned place) const;
  /// The indices of the program's ops of `kind`, such as the inputs it loads.
  std::vector<unsigned> indicesOf(plan::ScalarOp::Kind kind) const;

  void run(const Leaves &leaves);
  /// The value at `place` in the last run.
  const Number &operator[](unsigned place) const { return values[place]; }

private:
  struct Instruction {
    plan::ScalarOp::Kind kind;
    unsigned place, index;
    std::array<unsigned, 3> operands;
    Operation operation;
  };

  std::vector<Instruction> instructions;
  std::vector<Number> values;
};

/// Combines terms whose order in the kernel is unknown.
class Reduction {
public:
  /// `combiner` is as in plan::Step. Tensor cores may add up to
  /// `truncatedTerms` real products in a row.
  static Result<Reduction> create(std::string_view combiner, ElementType type,
                                  double truncatedTerms);

  void reset();
  void add(const Number &term);
  Number finish() const;

private:
  Operation combine;
  ElementType type = ElementType::F32;
  bool isFloatSum = false;
  double truncatedTerms = 0;
  Number identity, total;
  double count = 0, sumOfMagnitudes = 0, sumOfSquares = 0, quantum = 0;
};

/// The largest power of two that divides both parts. Infinite for zero.
double quantumOf(std::complex<double> value);

} // namespace einsum::check

#endif // EINSUM_CHECK_EVALUATOR_H
