// Fits a function's workspace to its memory limit, for the extents of one call.
// It needs no device, so the answer holds for every GPU.

#ifndef EINSUM_PLAN_FIT_H
#define EINSUM_PLAN_FIT_H

#include "einsum/Plan/Plan.h"
#include "einsum/Plan/Program.h"

namespace einsum::plan {

/// Chooses the chunks of each variant. No chunk could take fewer trips without
/// breaking the limit, and the trips are about equal: 1000 rows with room for
/// 900 are cut into 512 and 488.
///
/// Calls on different ranges of the slices may take different variants, so all
/// variants cut their shared loops alike.
///
/// A *fit* is `size()` numbers, which the caller owns and the members read. The
/// function must be verified, and outlive the fitter.
class Fitter {
public:
  explicit Fitter(const Function &function);

  size_t size() const { return fitSize; }
  /// How many numbers `compute` needs as `temporaries`.
  size_t temporaryCount() const { return program.size(); }
  void compute(std::span<const int64_t> symbols, int64_t *fit,
               int64_t *temporaries) const;

  /// Whether the variant's workspace meets the limit.
  bool applies(const int64_t *fit, size_t variant) const {
    return meetsLimit(fit[variants[variant].place]);
  }
  std::span<const int64_t> chunksOf(const int64_t *fit, size_t variant) const {
    return {fit + variants[variant].place + 1,
            variants[variant].extents.size()};
  }
  /// The most that a variant that applies needs. Fails if none applies.
  Result<int64_t> workspaceBytes(std::span<const int64_t> symbols,
                                 const int64_t *fit) const;
  /// Why a variant does not apply: the size that it needs, and its largest
  /// value.
  Status refuse(std::span<const int64_t> symbols, const int64_t *fit,
                size_t variant) const;

private:
  struct VariantSlots {
    /// Where its workspace's size is in a fit. Its chunks follow.
    size_t place = 0;
    Program::Slot workspace = 0;
    /// One for each chunk.
    std::vector<Program::Slot> extents;
    /// The chunks that its shared loops use.
    std::vector<unsigned> shared;
  };
  class Search;

  bool meetsLimit(int64_t bytes) const {
    return bytes != poison &&
           bytes <= function.signature.memoryLimit.value_or(INT64_MAX);
  }
  void agreeOnSharedChunks(std::span<const int64_t> symbols, int64_t *fit,
                           int64_t *temporaries) const;

  const Function &function;
  Program program;
  std::vector<VariantSlots> variants;
  size_t fitSize = 0;
};

/// The numbers of the chunks that the variant's shared loops use, in order.
std::vector<unsigned> findSharedChunks(const Variant &variant);

} // namespace einsum::plan

#endif // EINSUM_PLAN_FIT_H
