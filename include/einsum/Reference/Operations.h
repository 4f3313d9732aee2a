// Scalar operations in wide arithmetic, with a running error bound.

#ifndef EINSUM_REFERENCE_OPERATIONS_H
#define EINSUM_REFERENCE_OPERATIONS_H

#include "einsum/Reference/Number.h"

namespace einsum::check {

/// One operation of MLIR's arith, math or complex dialect.
class Operation {
public:
  /// `name` is such as "arith.mulf". A comparison has its predicate too, as in
  /// "arith.cmpf.olt". `from` is the first operand's type.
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

} // namespace einsum::check

#endif // EINSUM_REFERENCE_OPERATIONS_H
