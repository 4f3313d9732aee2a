#include "Pipeline.h"

#include "einsum/Dialect/Tile/Transforms/Analysis.h"
#include "einsum/Dialect/Tile/Transforms/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/PatternMatch.h"

namespace einsum::tile {
#define GEN_PASS_DEF_PIPELINEPASS
#include "einsum/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace einsum::tile

using namespace mlir;
using namespace einsum;
using namespace einsum::tile;

namespace {
/// Rewrites a loop whose body is
///
///     barrier, fill the shared tiles, barrier, use them
///
/// into one whose body is
///
///     wait, barrier, start filling the stage used last, use the oldest stage
///
/// That barrier both publishes the oldest stage and retires the last.
class Pipeliner {
public:
  Pipeliner(scf::ForOp loop, int stages)
      : loop(loop), stages(stages), builder(loop), loc(loop.getLoc()) {}
  LogicalResult run();

private:
  Value stageConstant(int stage) {
    return arith::ConstantIntOp::create(builder, loc, stage, 32);
  }
  /// Starts the fills for `distance` steps after `step`. Returns their writes
  /// from registers, which the caller may delay.
  SmallVector<WriteOp> fill(Value step, int distance, Value stage);

  scf::ForOp loop;
  int stages;
  IRRewriter builder;
  Location loc;
  /// The ops between the two barriers.
  SmallVector<Operation *> fills;
  bool hasCopies = false;
};
} // namespace

FailureOr<Step> tile::matchStep(scf::ForOp loop) {
  auto barriers = llvm::to_vector(loop.getOps<gpu::BarrierOp>());
  bool isSpecialized = !loop.getOps<WgmmaOp>().empty();
  if (barriers.size() < 2 || barriers.front() != &loop.getBody()->front() ||
      !loop.getOps<scf::ForOp>().empty() ||
      (isSpecialized &&
       (barriers.size() > 2 || !isa<gpu::LaunchOp>(loop->getParentOp()))))
    return loop.emitOpError("cannot be pipelined: its body must start with a "
                            "barrier, fill its tiles before another, and have "
                            "no loop");
  Step step{barriers[0], barriers[1]};
  for (Operation *op = step.before->getNextNode(); op != step.after;
       op = op->getNextNode())
    step.fills.push_back(op);
  return step;
}

SmallVector<WriteOp> Pipeliner::fill(Value step, int distance, Value stage) {
  Value ahead = builder.createOrFold<arith::AddIOp>(
      loc, step,
      arith::ConstantIntOp::create(builder, loc, step.getType(), distance));
  Value exists = builder.createOrFold<arith::CmpIOp>(
      loc, arith::CmpIPredicate::slt, ahead, loop.getUpperBound());
  IRMapping mapping;
  mapping.map(loop.getInductionVar(), ahead);
  SmallVector<WriteOp> writes;
  for (Operation *original : fills) {
    if (isa<WaitOp>(original))
      continue;
    Operation *op = builder.clone(*original, mapping);
    if (auto copy = dyn_cast<CopyOp>(op)) {
      copy.getStageMutable().assign(stage);
      copy.getConditionMutable().assign(exists);
    } else if (auto load = dyn_cast<LoadOp>(op)) {
      builder.setInsertionPoint(load);
      Value wanted = load.getCondition();
      load.getConditionMutable().assign(
          wanted ? arith::AndIOp::create(builder, loc, wanted, exists)
                 : exists);
      builder.setInsertionPointAfter(load);
    } else if (auto write = dyn_cast<WriteOp>(op)) {
      write.getStageMutable().assign(stage);
      writes.push_back(write);
    }
  }
  return writes;
}

LogicalResult Pipeliner::run() {
  FailureOr<Step> step = matchStep(loop);
  if (failed(step))
    return failure();
  fills = step->fills;
  for (Operation *op : fills) {
    hasCopies |= isa<CopyOp>(op);
    for (Value operand : op->getOperands())
      if (auto alloc = operand.getDefiningOp<AllocOp>())
        alloc.setStages(stages);
  }

  for (int stage = 0; stage + 1 < stages; ++stage)
    fill(loop.getLowerBound(), stage, stageConstant(stage));

  // The loop carries the stage to use and the stage to fill.
  auto advance = [&](OpBuilder &, Location, ArrayRef<BlockArgument> carried) {
    Value next =
        arith::AddIOp::create(builder, loc, carried[0], stageConstant(1));
    Value wraps = arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::eq,
                                        next, stageConstant(stages));
    return SmallVector<Value>{
        arith::SelectOp::create(builder, loc, wraps, stageConstant(0), next),
        carried[0]};
  };
  loop = cast<scf::ForOp>(*loop.replaceWithAdditionalYields(
      builder, {stageConstant(0), stageConstant(stages - 1)},
      /*replaceInitOperandUsesInLoop=*/false, advance));
  ArrayRef<BlockArgument> carried = loop.getRegionIterArgs().take_back(2);
  for (ReadOp read : loop.getOps<ReadOp>())
    if (read.getShared().getDefiningOp<AllocOp>().getStages() > 1)
      read.getStageMutable().assign(carried[0]);

  builder.setInsertionPoint(step->before);
  if (hasCopies)
    WaitOp::create(builder, loc, stages - 2);
  builder.setInsertionPointAfter(step->before);
  // Loads into registers get the whole step to arrive.
  for (WriteOp write : fill(loop.getInductionVar(), stages - 1, carried[1]))
    write->moveBefore(loop.getBody()->getTerminator());
  step->after->erase();
  for (Operation *op : llvm::reverse(fills))
    if (op->use_empty())
      op->erase();
  return success();
}

namespace {
struct Pipeline : tile::impl::PipelinePassBase<Pipeline> {
  void runOnOperation() override {
    SmallVector<scf::ForOp> loops;
    getOperation().walk([&](scf::ForOp loop) { loops.push_back(loop); });
    for (scf::ForOp loop : loops) {
      auto attribute =
          dyn_cast_or_null<IntegerAttr>(loop->removeAttr(stagesAttrName));
      int stages = attribute ? static_cast<int>(attribute.getInt()) : 0;
      if (loop.getOps<WgmmaOp>().empty()
              ? stages > 1 && failed(Pipeliner(loop, stages).run())
              : stages > 0 && failed(specializeWarpgroups(loop, stages)))
        return signalPassFailure();
    }
  }
};
} // namespace
