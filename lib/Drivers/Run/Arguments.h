// The values that one call of a function is given.

#ifndef EINSUM_LIB_DRIVERS_RUN_ARGUMENTS_H
#define EINSUM_LIB_DRIVERS_RUN_ARGUMENTS_H

#include "Case.h"
#include "einsum/Check/WholeRun.h"

namespace einsum::run {

/// What the command line says about them.
struct ArgumentFlags {
  /// One for each tensor that is read, or none for random ones.
  std::vector<Array> operands;
  /// Each "VALUE", in the signature's order, or "NAME=VALUE".
  std::vector<std::string> extents, scalars;
  uint64_t seed = 0;
};

/// Finds the symbols, the scalars and the views. A symbol takes its value from
/// the flags, the operands' files, the case or its hint.
Result<Arguments> bindArguments(const plan::Signature &signature,
                                const Case &testCase,
                                const ArgumentFlags &flags);

/// Chooses random inputs that suit the case.
Status chooseData(Arguments &arguments, StepReader &steps, const Case &testCase,
                  const ArgumentFlags &flags);

/// Makes the tensors: the inputs with their values, the outputs poisoned.
Status fillTensors(Arguments &arguments, const plan::Signature &signature,
                   const ArgumentFlags &flags);

} // namespace einsum::run

#endif // EINSUM_LIB_DRIVERS_RUN_ARGUMENTS_H
