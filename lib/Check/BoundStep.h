// A launch's step, with a value for each of its expressions.

#ifndef EINSUM_LIB_CHECK_BOUNDSTEP_H
#define EINSUM_LIB_CHECK_BOUNDSTEP_H

#include "einsum/Plan/Step.h"
#include "einsum/Reference/Array.h"

namespace einsum::check {

struct BoundOperand {
  /// A tensor's index. One past the last is the workspace.
  unsigned buffer = 0;
  /// In bytes from the buffer's address.
  int64_t offset = 0;
  ElementType type = ElementType::F32;
  int64_t elementBytes = 0;
  /// Over the step's loops. A loop that it does not move with has extent 1.
  View view;
  /// The loops that it moves with, the widest stride first.
  std::vector<unsigned> nesting;

  int64_t beginByte() const { return offset + view.begin() * elementBytes; }
  int64_t endByte() const { return offset + view.end() * elementBytes; }
  double distinctBytes() const;
  /// Sets in `position` the loops that it moves with, so that they reach the
  /// element at `byte`. False if it has no element there.
  bool locate(int64_t byte, Shape &position) const;

private:
  bool locate(size_t depth, int64_t rest, Shape &position) const;

  friend struct BoundStep;
  /// The most elements that the loops from each depth on can advance.
  Shape reach;
};

struct BoundStep {
  static Result<BoundStep> bind(const plan::Launch &launch,
                                const plan::Signature &signature,
                                const plan::Bindings &bindings);

  /// An input that lies in memory, of this step or of one before it in its
  /// chain.
  struct Source {
    const BoundOperand *operand;
    /// The parallel loops of this step that it moves with.
    std::vector<unsigned> loops;
  };
  std::vector<Source> sources() const;
  /// The steps of its chain, itself first.
  std::vector<const BoundStep *> chain() const;
  bool isFed(unsigned input) const {
    return !feeder.empty() && input == step.fedInput;
  }

  bool hasTerm() const { return !step.term.results.empty(); }
  ElementType sumType() const;
  double outputCount() const;
  /// The terms of all outputs together, and the most that one output has.
  double termCount() const;
  double longestSum() const;
  /// The real products of one term that tensor cores may add to an accumulator.
  /// Zero for `3xtf32`, which keeps its total outside them.
  int truncationsPerTerm() const;
  /// The arithmetic in one term, its addition included, and in the whole step.
  /// Neither counts the feeder's.
  double flopsPerTerm() const;
  double usefulFlops() const;

  plan::Step step;
  Shape extents;
  std::vector<BoundOperand> inputs, outputs;
  int64_t chunk = 0;
  /// At most one, as in plan::Step.
  std::vector<BoundStep> feeder;

private:
  /// Nothing if a size overflows.
  static std::optional<BoundStep> bind(plan::Step step, unsigned workspace,
                                       const plan::Bindings &bindings);
};

} // namespace einsum::check

#endif // EINSUM_LIB_CHECK_BOUNDSTEP_H
