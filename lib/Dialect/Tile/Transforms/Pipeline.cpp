#include "Pipeline.h"

#include "einsum/Dialect/Tile/Transforms/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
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

std::pair<Value, Value> tile::buildNextStage(ImplicitLocOpBuilder &builder,
                                             Value stage, int stages) {
  auto i32 = [&](int value) -> Value {
    return arith::ConstantIntOp::create(builder, value, 32);
  };
  Value next = arith::AddIOp::create(builder, stage, i32(1));
  Value wraps = arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, next,
                                      i32(stages));
  return {arith::SelectOp::create(builder, wraps, i32(0), next), wraps};
}

namespace {
/// Rewrites a loop that fills shared tiles and then uses them as
///
///     fill the first N - 1 stages
///     for each step: start filling the stage used last, use the oldest stage
class Pipeliner {
public:
  Pipeliner(scf::ForOp loop, Fills fills, int stages)
      : loop(loop), fills(std::move(fills)), stages(stages),
        builder(loop.getLoc(), loop) {}
  void run();

private:
  Value stageConstant(int stage) {
    return arith::ConstantIntOp::create(builder, stage, 32);
  }
  /// Starts the fills for `distance` steps after `step`. Returns their writes
  /// from registers, which the caller may delay.
  SmallVector<WriteOp> fill(Value step, int distance, Value stage);

  scf::ForOp loop;
  Fills fills;
  int stages;
  ImplicitLocOpBuilder builder;
};
} // namespace

SmallVector<WriteOp> Pipeliner::fill(Value step, int distance, Value stage) {
  Value steps = arith::ConstantOp::create(
      builder, builder.getIntegerAttr(step.getType(), distance));
  Value ahead = builder.createOrFold<arith::AddIOp>(
      step, builder.createOrFold<arith::MulIOp>(steps, loop.getStep()));
  Value exists = builder.createOrFold<arith::CmpIOp>(
      arith::CmpIPredicate::slt, ahead, loop.getUpperBound());
  IRMapping mapping;
  mapping.map(loop.getInductionVar(), ahead);
  SmallVector<WriteOp> writes;
  for (Operation &original : *loop.getBody()) {
    if (!fills.slice.contains(&original))
      continue;
    Operation *op = builder.clone(original, mapping);
    setStage(op, stage);
    if (auto copy = dyn_cast<CopyOp>(op)) {
      copy.getConditionMutable().assign(exists);
    } else if (auto load = dyn_cast<LoadOp>(op)) {
      builder.setInsertionPoint(load);
      Value wanted = load.getCondition();
      load.getConditionMutable().assign(
          wanted ? arith::AndIOp::create(builder, wanted, exists) : exists);
      builder.setInsertionPointAfter(load);
    } else if (auto write = dyn_cast<WriteOp>(op)) {
      writes.push_back(write);
    }
  }
  return writes;
}

void Pipeliner::run() {
  fills.setStages(stages);
  for (int stage = 0; stage + 1 < stages; ++stage)
    fill(loop.getLowerBound(), stage, stageConstant(stage));

  // The loop carries the stage to use and the stage to fill.
  auto advance = [&](OpBuilder &, Location, ArrayRef<BlockArgument> carried) {
    builder.setInsertionPoint(loop.getBody()->getTerminator());
    return SmallVector<Value>{buildNextStage(builder, carried[0], stages).first,
                              carried[0]};
  };
  IRRewriter rewriter(builder);
  loop = cast<scf::ForOp>(*loop.replaceWithAdditionalYields(
      rewriter, {stageConstant(0), stageConstant(stages - 1)},
      /*replaceInitOperandUsesInLoop=*/false, advance));
  ArrayRef<BlockArgument> carried = loop.getRegionIterArgs().take_back(2);
  fills.setReadStage(carried[0]);

  builder.setInsertionPointToStart(loop.getBody());
  // Loads into registers get the whole step to arrive.
  for (WriteOp write : fill(loop.getInductionVar(), stages - 1, carried[1]))
    write->moveBefore(loop.getBody()->getTerminator());
  fills.erase(loop);
}

/// The loop's stages, which it is then no longer marked with.
static int takeStages(scf::ForOp loop) {
  return cast<IntegerAttr>(loop->removeAttr(stagesAttrName)).getInt();
}

namespace {
struct Pipeline : tile::impl::PipelinePassBase<Pipeline> {
  void runOnOperation() override {
    // Inner loops come first. Specialising rebuilds the whole kernel, so it
    // comes last.
    SmallVector<scf::ForOp> plain, withWarpgroups;
    getOperation().walk([&](scf::ForOp loop) {
      if (loop->hasAttr(stagesAttrName))
        (wantsProducer(loop) ? withWarpgroups : plain).push_back(loop);
    });
    for (scf::ForOp loop : plain) {
      int stages = takeStages(loop);
      if (stages == 1)
        continue;
      FailureOr<Fills> fills = findFills(loop, loop);
      if (failed(fills))
        return signalPassFailure();
      Pipeliner(loop, std::move(*fills), stages).run();
    }
    for (scf::ForOp loop : withWarpgroups)
      if (failed(specializeWarpgroups(loop, takeStages(loop))))
        return signalPassFailure();
  }
};
} // namespace
