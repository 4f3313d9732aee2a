// The values that one call of a function is given.

#ifndef EINSUM_TOOLS_RUN_ARGUMENTS_H
#define EINSUM_TOOLS_RUN_ARGUMENTS_H

#include "Case.h"

namespace einsum::run {

/// What the command line says about them.
struct ArgumentFlags {
  /// One for each tensor that is read, or none for random ones.
  std::vector<Array> operands;
  /// Each "VALUE", in the signature's order, or "NAME=VALUE".
  std::vector<std::string> extents, scalars;
  uint64_t seed = 0;
};

/// In the order of the function's signature.
struct Arguments {
  /// Finds the symbols, the scalars and the views. A symbol takes its value
  /// from the operands' files, the flags, the case or its hint.
  static Result<Arguments> bind(const plan::Signature &signature,
                                const Case &testCase,
                                const ArgumentFlags &flags);

  /// Makes the tensors: the inputs with their values, the outputs poisoned.
  Status fillTensors(const plan::Signature &signature, const Case &testCase,
                     const ArgumentFlags &flags);

  std::vector<int64_t> symbols;
  std::vector<Number> scalars;
  std::vector<View> views;
  std::vector<int64_t> misalignments;
  std::vector<Array> tensors;
};

} // namespace einsum::run

#endif // EINSUM_TOOLS_RUN_ARGUMENTS_H
