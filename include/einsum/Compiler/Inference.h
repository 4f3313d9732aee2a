// What the compiler infers about an einsum, for callers that must know before
// they compile. It includes nothing of LLVM or MLIR. Link EinsumCompiler.

#ifndef EINSUM_COMPILER_INFERENCE_H
#define EINSUM_COMPILER_INFERENCE_H

#include "einsum/Plan/Plan.h"

namespace einsum {

/// NumPy's `can_cast(from, to, "safe")`.
bool canConvertSafely(plan::ElementType from, plan::ElementType to);

/// NumPy's `result_type` of one or more types.
plan::ElementType promoteTypes(std::span<const plan::ElementType> types);

/// Nothing stands for a run-time extent.
using InferredShape = std::vector<std::optional<int64_t>>;

/// Subscripts with an explicit output and no ellipsis. A term is in UTF-8, with
/// one character for each axis.
struct InferredEinsum {
  std::vector<std::string> inputs;
  std::string output;
  InferredShape resultShape;
};

Result<InferredEinsum> inferEinsum(std::string_view subscripts,
                                   std::span<const InferredShape> shapes);

/// The label, in UTF-8, for the integer `n` of NumPy's sublist form. Labels
/// sort as their integers do.
Result<std::string> getSublistLabel(int64_t n);

} // namespace einsum

#endif // EINSUM_COMPILER_INFERENCE_H
