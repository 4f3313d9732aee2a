// Runs and times whole functions, on a GPU or on the simulator.

#ifndef EINSUM_CHECK_WHOLERUN_H
#define EINSUM_CHECK_WHOLERUN_H

#include "einsum/Check/StepReader.h"
#include "einsum/Reference/Array.h"
#include "einsum/Runtime/Executable.h"

namespace einsum::check {

/// What one call is given, in the order of the function's signature.
struct Arguments {
  /// Finds the views, and gives the scalars their defaults. Of the symbols that
  /// are left open, extents are typical and strides pack their tensors.
  static Result<Arguments> create(const plan::Signature &signature,
                                  std::vector<std::optional<int64_t>> symbols);

  /// Chooses the random inputs. A boolean is true with probability `density`.
  Status chooseData(StepReader &steps, uint64_t seed, double density = 0.5);
  /// Makes the tensors: those inputs, and poisoned outputs.
  Status makeTensors(const plan::Signature &signature);
  /// An element of an input. Without tensors, it is computed on demand.
  Number at(size_t tensor, int64_t offset) const;

  std::vector<int64_t> symbols;
  std::vector<Number> scalars;
  std::vector<View> views;
  /// The elements by which each address is past a multiple of 256 bytes.
  std::vector<int64_t> misalignments;
  std::vector<Array> tensors;
  std::vector<ElementType> types;
  RandomData data;
};

/// Seconds for one call.
struct Timing {
  double median = 0, fastest = 0, slowest = 0;
};

/// A call with its tensors on a device.
class WholeRun {
public:
  WholeRun(const runtime::Executable &executable, const runtime::Device &device,
           const Arguments &arguments)
      : executable(executable), device(device), arguments(arguments) {}

  /// Copies the arguments to the device. To be timed, a call gets enough copies
  /// that they do not fit the L2 cache together.
  Status upload(bool forTiming);
  Result<size_t> chooseVariant() const;

  /// Gives the tensors that the call writes, in the signature's order.
  Result<std::vector<Array>> execute() const;

  /// Makes the call `count` more times, each on what `upload` left. Gives how
  /// many of them wrote other bits than `first`, which `execute` gave.
  Result<size_t> countUnlike(std::span<const Array> first, size_t count) const;

  /// The time of a call, from replays of a graph that holds a batch of calls.
  Result<Timing> time() const;

private:
  runtime::Call callOn(size_t copy) const;
  /// Poisons the workspace, and the first copy of the outputs, and copies there
  /// the tensors that the call updates and, if asked, those that it only reads.
  Status reset(bool inputs) const;
  /// The time of a call in each of `replays` replays, after one to warm up.
  Result<std::vector<double>> replay(size_t calls, size_t replays) const;

  const runtime::Executable &executable;
  const runtime::Device &device;
  const Arguments &arguments;
  std::vector<runtime::DeviceBuffer> buffers;
  runtime::DeviceBuffer workspace;
  bool poisons = true;
  /// For each copy of the tensors, their addresses.
  std::vector<std::vector<runtime::DeviceAddress>> addresses;
  std::vector<std::complex<double>> scalarStorage;
  std::vector<const void *> scalarAddresses;
};

/// Finds what a sampled comparison would miss: elements of `after` that still
/// hold their poison, and changed bytes between the elements.
void checkCoverage(const Array &before, const Array &after,
                   const plan::Tensor &tensor, bool sampled,
                   Comparison &comparison);

/// Fails `comparison` at each element of `actual` whose bits are not those of
/// `expected`. All NaNs count as equal.
void compareBits(const Array &actual, const Array &expected,
                 const std::string &name, Comparison &comparison);

} // namespace einsum::check

#endif // EINSUM_CHECK_WHOLERUN_H
