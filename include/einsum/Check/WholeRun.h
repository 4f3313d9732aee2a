// Runs and times whole functions, on a GPU or on the simulator.

#ifndef EINSUM_CHECK_WHOLERUN_H
#define EINSUM_CHECK_WHOLERUN_H

#include "einsum/Check/Array.h"
#include "einsum/Runtime/Executable.h"

namespace einsum::check {

/// What one call is given, in the order of the function's signature.
struct Arguments {
  /// Finds the views, and gives the scalars their defaults. Of the symbols that
  /// are left open, extents are typical and strides pack their tensors.
  static Result<Arguments> create(const plan::Signature &signature,
                                  std::vector<std::optional<int64_t>> symbols);

  /// Makes the tensors: random inputs, and poisoned outputs. A boolean is true
  /// with probability `density`.
  Status makeTensors(const plan::Signature &signature, uint64_t seed,
                     double density = 0.5);

  std::vector<int64_t> symbols;
  std::vector<Number> scalars;
  std::vector<View> views;
  /// The elements by which each address is past a multiple of 256 bytes.
  std::vector<int64_t> misalignments;
  std::vector<Array> tensors;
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

  /// The median, over batches of calls between two events, of the time a call.
  Result<Timing> time() const;

private:
  runtime::Call callOn(size_t copy) const;
  Result<double> timeBatch(size_t firstCopy, size_t calls, runtime::Event start,
                           runtime::Event end) const;

  const runtime::Executable &executable;
  const runtime::Device &device;
  const Arguments &arguments;
  std::vector<runtime::DeviceBuffer> buffers;
  runtime::DeviceBuffer workspace;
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

/// Compares what two schedules of `function` wrote for the same arguments,
/// allowing for another order of its sums. The function must have its steps.
Result<Comparison> compareSchedules(const plan::Function &function,
                                    std::span<const int64_t> symbols,
                                    std::span<const Array> actual,
                                    std::span<const Array> expected);

} // namespace einsum::check

#endif // EINSUM_CHECK_WHOLERUN_H
