// What a whole function must give, found from its source. Its plan says only
// how long the sums on tensor cores are, which widens the bounds.

#ifndef EINSUM_LIB_DRIVERS_RUN_EXPECTED_H
#define EINSUM_LIB_DRIVERS_RUN_EXPECTED_H

#include "Arguments.h"
#include "einsum/Reference/Contraction.h"

namespace einsum::run {

struct ExpectedResult {
  Shape shape;
  Sample sample;
};

/// What a reference may spend before it computes only a box of its result.
struct Effort {
  double budget = 0;
  uint64_t seed = 0;
};

/// The one result of an einsum. Fails if the signature has the wrong type.
Result<ExpectedResult> expectEinsum(const EinsumSpec &spec,
                                    const plan::Function &function,
                                    const Arguments &arguments, Effort effort);

/// The results of a function, in the order written, by interpreting its ops.
Result<std::vector<ExpectedResult>>
expectFunction(const MLIRText &source, const plan::Function &function,
               const Arguments &arguments, Effort effort);

/// NumPy's result_type, with bf16 as ml_dtypes has it.
ElementType promote(const std::vector<ElementType> &types);

/// Like `convert`, for a number that carries an error.
Number convertInexact(const Number &number, ElementType from, ElementType to);

/// alpha * x + beta * y in `type`, where y is ignored if beta is zero.
Number scaleAndAdd(const Number &alpha, const Number &x, const Number &beta,
                   const Number &y, ElementType type);

/// `field` with each element conjugated.
Field conjugated(Field field);

} // namespace einsum::run

#endif // EINSUM_LIB_DRIVERS_RUN_EXPECTED_H
