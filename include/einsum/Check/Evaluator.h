// Runs scalar programs in wide arithmetic, with a running error bound.

#ifndef EINSUM_CHECK_EVALUATOR_H
#define EINSUM_CHECK_EVALUATOR_H

#include "einsum/Plan/Step.h"
#include "einsum/Reference/Operations.h"
#include "einsum/Reference/Sums.h"

namespace einsum::check {

/// What the leaves of a scalar program stand for.
struct Leaves {
  std::span<const Number> loads;
  std::span<const Number> scalars;
  std::span<const int64_t> position;
  Number sum;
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

} // namespace einsum::check

#endif // EINSUM_CHECK_EVALUATOR_H
