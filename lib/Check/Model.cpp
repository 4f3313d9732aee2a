#include "Model.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

namespace einsum::check {
namespace {

double secondsFor(double flops, double rate, const Target &target) {
  return rate > 0 ? flops / (2 * rate * target.multiprocessors * target.clockHz)
                  : 0;
}

/// The widest element that the term loads.
int64_t termElementBytes(const BoundKernel &kernel) {
  int64_t bytes = 1;
  for (const BoundOperand &input : kernel.termInputs())
    bytes = std::max(bytes, input.elementBytes);
  return bytes;
}

double passesOf(const BoundKernel &kernel, const Target &target) {
  return kernel.op.getPrecision() == Precision::TF32x3 &&
                 target.matrixTF32Rate > 0
             ? 3
             : 1;
}

double bestRate(const BoundKernel &kernel, const Target &target) {
  ElementType type = kernel.sumType();
  int64_t bytes = termElementBytes(kernel);
  if (isIntegral(type))
    return std::max(target.scalarF32Rate / 2,
                    bytes == 1 ? target.matrixI8Rate : 0);
  if (precisionOf(type) == 53)
    return std::max(target.scalarF64Rate, target.matrixF64Rate);
  if (bytes == 2)
    return std::max(target.scalarF32Rate, target.matrixF16Rate);
  if (kernel.op.getPrecision() == Precision::IEEE)
    return target.scalarF32Rate;
  return std::max(target.scalarF32Rate,
                  target.matrixTF32Rate / passesOf(kernel, target));
}

/// The share of `source` that the outputs in `written` depend on.
double shareRead(const BoundKernel &kernel, const BoundStep::Source &source,
                 const std::vector<Written> &written) {
  std::vector<unsigned> loops = source.loops;
  if (kernel.isSplit() && !llvm::is_contained(loops, *kernel.op.getSplitLoop()))
    loops.push_back(*kernel.op.getSplitLoop());
  double all = 1;
  for (unsigned loop : loops)
    all *= static_cast<double>(kernel.extents[loop]);
  if (all >= kernel.outputCount())
    return static_cast<double>(written.size()) /
           (all * static_cast<double>(kernel.outputs.size()));

  std::unordered_set<int64_t> seen;
  Shape position(kernel.extents.size());
  for (const Written &element : written) {
    kernel.outputs[element.output].locate(element.byte, position);
    int64_t key = 0;
    for (unsigned loop : loops)
      key = key * kernel.extents[loop] + position[loop];
    seen.insert(key);
  }
  return static_cast<double>(seen.size()) / all;
}

} // namespace

double countOperandBytes(const BoundStep &step, const BoundStep *previous,
                         unsigned workspace) {
  const BoundKernel &kernel = step.last();
  bool addsPartials = previous && previous->last().isSplit();
  bool copies = kernel.inputs.size() == 1 && kernel.outputs.size() == 1 &&
                step.kernels.size() == 1 && step.usefulFlops() == 0;
  if (copies && (kernel.inputs[0].buffer == workspace ||
                 kernel.outputs[0].buffer == workspace))
    return 0;
  double bytes = 0;
  for (const auto &[input, loops] : step.sources())
    if (!addsPartials || llvm::none_of(previous->last().outputs,
                                       [&](const BoundOperand &partial) {
                                         return input->buffer ==
                                                    partial.buffer &&
                                                input->offset == partial.offset;
                                       }))
      bytes += input->distinctBytes();
  if (!kernel.isSplit())
    for (const BoundOperand &output : kernel.outputs)
      bytes += output.distinctBytes();
  return bytes;
}

double modelTraffic(const BoundStep &step, const std::vector<Written> &written,
                    const Target &target) {
  const BoundKernel &kernel = step.last();
  double bytes = 0;
  for (const BoundOperand &output : kernel.outputs)
    bytes += output.distinctBytes();
  double shareWritten =
      static_cast<double>(written.size()) /
      (kernel.outputCount() * static_cast<double>(kernel.outputs.size()));
  for (const BoundStep::Source &source : step.sources()) {
    const BoundOperand &input = *source.operand;
    double reads = 1;
    if (2 * input.distinctBytes() > static_cast<double>(target.l2Bytes) &&
        !written.empty())
      reads = std::max(1.0, shareRead(kernel, source, written) / shareWritten);
    bytes += reads * input.distinctBytes();
  }
  return bytes;
}

double arithmeticSeconds(const BoundStep &step, const Target &target) {
  double seconds = 0;
  for (const BoundKernel &kernel : step.kernels)
    seconds +=
        secondsFor(kernel.usefulFlops(), bestRate(kernel, target), target);
  return seconds;
}

void completeModel(LaunchProfile &profile, const BoundStep &step,
                   const Target &target) {
  const einsum_sim_counters &counters = profile.counters;
  bool scalarIntegers = isIntegral(step.last().sumType()) &&
                        counters.flops[EINSUM_SIM_MATRIX_I8] == 0;
  // The kernel with most arithmetic stands for a chain.
  const BoundKernel *main = &step.last();
  for (const BoundKernel &kernel : llvm::reverse(step.kernels))
    if (kernel.usefulFlops() > main->usefulFlops())
      main = &kernel;
  profile.flopsUseful = step.usefulFlops();
  profile.flopsIssued = static_cast<double>(
      counters.flops_issued + (scalarIntegers ? counters.integer_mad_ops : 0));
  profile.passes =
      counters.flops[EINSUM_SIM_MATRIX_TF32] ? passesOf(*main, target) : 1;

  double useful = arithmeticSeconds(step, target);
  double moving = profile.operandBytes / target.dramBytesPerSecond;
  profile.floorSeconds = std::max(useful, moving);
  profile.arithmeticBound = useful > moving && profile.operandBytes > 0;

  // In the order of einsum_sim_pipe.
  const double rates[EINSUM_SIM_NUM_PIPES] = {
      2 * target.scalarF32Rate, target.scalarF32Rate,  target.scalarF64Rate,
      target.matrixF16Rate,     target.matrixTF32Rate, target.matrixF64Rate,
      target.matrixI8Rate};
  double issuing = useful;
  for (int pipe = 0; pipe < EINSUM_SIM_NUM_PIPES; ++pipe)
    issuing =
        std::max(issuing, secondsFor(static_cast<double>(counters.flops[pipe]),
                                     rates[pipe], target));
  profile.rooflineSeconds =
      std::max(issuing, profile.dramBytes / target.dramBytesPerSecond);

  profile.occupancy =
      static_cast<double>(counters.block[0] * counters.block[1] *
                          counters.block[2] *
                          counters.blocks_per_multiprocessor) /
      target.threadsPerMultiprocessor;

  int64_t bytes = termElementBytes(*main);
  double rows = bytes >= 8 ? 64 : 128, columns = 64;
  profile.tileIntensity = main->flopsPerTerm() * rows * columns /
                          ((rows + columns) * static_cast<double>(bytes));
}

} // namespace einsum::check
