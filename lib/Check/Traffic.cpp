#include "Traffic.h"

#include <algorithm>
#include <unordered_set>

namespace einsum::check {
namespace {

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
  if ((copies && (kernel.inputs[0].buffer == workspace ||
                  kernel.outputs[0].buffer == workspace)) ||
      kernel.op.getKernelName().ends_with(tile::clearKernelSuffix))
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

} // namespace einsum::check
