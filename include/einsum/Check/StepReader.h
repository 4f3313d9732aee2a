// Reads the IR that a function's launches carry. The function must have been
// compiled with CompileOptions::keepSteps.

#ifndef EINSUM_CHECK_STEPREADER_H
#define EINSUM_CHECK_STEPREADER_H

#include "einsum/Plan/Walk.h"
#include "einsum/Reference/Number.h"

namespace einsum::check {

struct BoundStep;

/// Parses each launch once. It serves one thread at a time. The function must
/// outlive it, and it must outlive the steps that it gives.
class StepReader {
public:
  explicit StepReader(const plan::Function &function);
  ~StepReader();

  const plan::Function &function() const { return planned; }

  /// `launch` is one of the function's own.
  Result<BoundStep> bind(const plan::Launch &launch,
                         const plan::Bindings &bindings);

  /// plan::forEachLaunch, with each launch bound. Without `variant`, it takes
  /// the one that a call with these symbols would.
  Status forEach(std::optional<size_t> variant,
                 std::span<const int64_t> symbols, plan::Trips trips,
                 const std::function<void(BoundStep &, double times)> &visit);

private:
  struct Parser;
  const plan::Function &planned;
  std::unique_ptr<Parser> parser;
};

} // namespace einsum::check

#endif // EINSUM_CHECK_STEPREADER_H
