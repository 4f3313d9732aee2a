// The cost model's time for a call, as an expression that the runtime can
// compute from the call's extents.

#include "HostValues.h"
#include "einsum/Dialect/Tile/Transforms/Analysis.h"
#include "einsum/Target/Plan/TranslateToPlan.h"

using namespace mlir;
using namespace einsum;
using plan::Expr;

static Expr inPicoseconds(double seconds) {
  return std::llround(std::min(seconds * 1e12, 0x1p62));
}

/// Each operand's once.
static Expr countBytes(const Problem &problem, ArrayRef<Expr> extents) {
  Expr sum;
  for (const Operand &operand : problem.operands) {
    Expr bytes = operand.linked ? 0 : operand.elementBytes;
    for (auto [loop, extent] : llvm::enumerate(extents))
      if (operand.spans(static_cast<int>(loop)))
        bytes = bytes * extent;
    sum = sum + bytes;
  }
  return sum;
}

static FailureOr<Expr> translateLaunch(tile::LaunchOp launch,
                                       const HostValues &values,
                                       const Machine &machine) {
  const Target &target = *machine.target;
  SmallVector<tile::KernelOp, 1> kernels = launch.getKernels();
  Chain chain = tile::describe(kernels);
  ChainSchedule schedules = tile::schedulesOf(launch);
  Expr bytes;
  std::vector<Expr> extents;
  for (auto [kernel, problem] : llvm::zip_equal(kernels, chain.kernels)) {
    auto own = values.apply(kernel.getExtents(), kernel.getSymbols());
    if (failed(own))
      return failure();
    extents = std::move(*own);
    bytes = bytes + countBytes(problem, extents);
  }
  Expr blocks = 1, steps = 1, side = 1;
  for (auto [number, axis] : llvm::enumerate(schedules.back().axes)) {
    int64_t together = tilesTogether(chain.kernels.back(), schedules.back(),
                                     static_cast<int>(number));
    Expr extent = 1;
    for (int loop : axis.loops)
      extent = extent * extents[loop];
    Expr &count = axis.role == Role::K   ? steps
                  : axis.role == Role::M ? side
                                         : blocks;
    count = count * plan::ceilDiv(extent, axis.tile * together) * together;
  }
  blocks = schedules.back().mirrored ? plan::floorDiv(blocks * (side + 1), 2)
                                     : blocks * side;
  if (std::optional<uint64_t> parts = kernels.back().getSplitLoop())
    steps = plan::ceilDiv(steps, extents[*parts]);
  blocks = blocks * schedules.back().peers;
  steps = plan::ceilDiv(steps, schedules.back().peers);

  Pace pace = paceOf(chain, schedules, machine);
  auto inTurns = [&](int together, Pace::Block block) {
    return plan::ceilDiv(blocks, together) *
           (inPicoseconds(block.once) + steps * inPicoseconds(block.step));
  };
  Expr longest, sum;
  for (const Expr &time :
       {inTurns(target.multiprocessors, pace.busy),
        inTurns(target.multiprocessors * pace.resident, pace.alone),
        inTurns(1, pace.l2),
        plan::floorDiv(bytes, std::llround(dramRate(target) * 1e-9)) * 1000}) {
    longest = plan::max(longest, time);
    sum = sum + time;
  }
  // As `overlap` does, without its roots.
  return inPicoseconds(pace.start) + longest + plan::floorDiv(sum - longest, 8);
}

FailureOr<Expr> einsum::translateTime(func::FuncOp function) {
  HostValues values(function);
  Expr sum;
  for (tile::LaunchOp launch : tile::launchesOf(function)) {
    FailureOr<Expr> time =
        translateLaunch(launch, values, findMachine(function));
    if (failed(time))
      return failure();
    sum = sum + *time;
  }
  return sum;
}
