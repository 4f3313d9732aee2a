// Computes a few elements of a call's results from the IR of its launches, with
// no more work than those elements depend on: their cone.
//
// Elements are followed by address, as on a device. So a wrong offset, a trip
// too few, or two live buffers that share workspace all give wrong values.

#ifndef EINSUM_CHECK_CONE_H
#define EINSUM_CHECK_CONE_H

#include "einsum/Check/BoundStep.h"
#include "einsum/Check/WholeRun.h"
#include "einsum/Reference/Box.h"

namespace einsum::check {

/// Costs are in the multiply-adds of the reference's `contract`.
class Cone {
public:
  Cone(StepReader &reader, const Arguments &arguments)
      : reader(reader), arguments(arguments) {}

  /// Binds every launch of the call. Refuses if that costs more than `limit`.
  Status bind(size_t variant, double limit);
  /// Goes backwards through the launches, to find what a box of the signature's
  /// `tensor` depends on. False if computing that costs more than `limit`.
  bool demand(size_t tensor, const Box &box, double limit);
  /// Goes forwards, and computes it.
  Status compute();
  /// The element of the box at `offset`.
  Number at(size_t tensor, int64_t offset) const;

private:
  /// The points of its parallel loops at which one kernel must be evaluated.
  struct Job {
    const BoundStep *step;
    const BoundKernel *kernel;
    std::vector<Shape> positions;
  };

  bool isInput(unsigned buffer) const;
  Number read(unsigned buffer, int64_t byte, ElementType type) const;

  StepReader &reader;
  const Arguments &arguments;
  std::vector<BoundStep> steps;
  /// The last first.
  std::vector<Job> jobs;
  /// What has been written, by buffer and byte.
  llvm::DenseMap<std::pair<unsigned, int64_t>, Number> memory;
};

} // namespace einsum::check

#endif // EINSUM_CHECK_CONE_H
