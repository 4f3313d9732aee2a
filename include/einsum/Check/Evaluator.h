// Evaluates scalar MLIR: the body of a linalg op, or a region of a kernel.

#ifndef EINSUM_CHECK_EVALUATOR_H
#define EINSUM_CHECK_EVALUATOR_H

#include "einsum/Reference/Box.h"
#include "einsum/Reference/Operations.h"

#include "mlir/IR/ValueRange.h"

namespace einsum::check {

/// The type of a scalar, or of a tensor's elements. An `index` is an I64.
ElementType elementTypeOf(mlir::Value value);
/// A float, an integer, or a pair of floats.
Number numberOf(mlir::Attribute constant, ElementType type);
/// What an op of the arith, math or complex dialect does to each element.
Result<Operation> operationOf(mlir::Operation *op);

enum class Arithmetic : uint8_t {
  /// Wide numbers, each with a bound on where any correct kernel's would lie.
  Bounded,
  /// Each result is rounded to its type, as it is in one correct kernel.
  Rounded,
};

class Evaluator {
public:
  /// Takes the ops within `scope` that `results` depend on.
  static Result<Evaluator> create(mlir::ValueRange results, mlir::Region &scope,
                                  Arithmetic arithmetic = Arithmetic::Bounded);

  /// What those ops read: block arguments, and values from outside the scope.
  llvm::ArrayRef<mlir::Value> leaves() const { return leafValues; }
  /// The loops whose position they read, by linalg.index or tile.index.
  std::vector<unsigned> loops() const;

  /// Where to put the value of `leaves()[number]` before a run.
  Number &leaf(size_t number) { return values[number]; }
  void run(Index position);
  const Number &result(size_t number) const { return values[results[number]]; }

private:
  // Each `place` is an index into `values`.
  struct Instruction {
    Operation operation;
    ElementType type;
    unsigned place;
    std::array<unsigned, 3> operands;
  };
  struct Position {
    unsigned loop, place;
  };

  Arithmetic arithmetic = Arithmetic::Bounded;
  std::vector<mlir::Value> leafValues;
  std::vector<Position> positions;
  std::vector<Instruction> instructions;
  std::vector<unsigned> results;
  std::vector<Number> values;
};

} // namespace einsum::check

#endif // EINSUM_CHECK_EVALUATOR_H
