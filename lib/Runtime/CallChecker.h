// Checks a call's arguments against its function's signature.

#ifndef EINSUM_LIB_RUNTIME_CALLCHECKER_H
#define EINSUM_LIB_RUNTIME_CALLCHECKER_H

#include "Memo.h"
#include "einsum/Plan/Fit.h"
#include "einsum/Runtime/Executable.h"

namespace einsum::runtime {

/// Needs no device. The function must be verified, and outlive the checker.
class CallChecker {
public:
  explicit CallChecker(const plan::Function &function);

  Result<size_t> workspaceBytes(std::span<const int64_t> symbols) const;
  /// Gives the call's fit, which lasts until this thread's next check.
  Result<const int64_t *> check(const Call &call) const;

  const plan::Fitter fitter;

private:
  using Slot = plan::Program::Slot;
  struct TensorSlots {
    /// The bytes that it spans, relative to its address; both zero if it is
    /// empty.
    Slot begin, end;
    std::vector<Slot> shape, strides;
    int64_t elementBytes, alignment;
    /// An output whose strides the caller chooses.
    bool mayOverlapItself;
  };
  class View;

  static bool measure(const TensorSlots &slots, int64_t *values);
  /// Checks the symbols, and fills in all the values of a call with them.
  Status compute(std::span<const int64_t> symbols, int64_t *values) const;
  /// The same, memoised.
  Result<const int64_t *> evaluate(std::span<const int64_t> symbols) const;
  Status checkTensors(const Call &call, const int64_t *values) const;
  Status checkWorkspace(const Call &call, const int64_t *values) const;
  Status checkOverlaps(const Call &call, const int64_t *values) const;

  const plan::Signature &signature;
  int64_t sliceCount;
  plan::Program program;
  Memo memo;
  std::vector<TensorSlots> tensors;
  /// The values of a call are the program's, the fit, the tensors' spans, the
  /// workspace's size, and the fitter's temporaries.
  Slot fit = 0, workspace = 0;
};

} // namespace einsum::runtime

#endif // EINSUM_LIB_RUNTIME_CALLCHECKER_H
