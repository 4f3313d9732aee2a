// Rewrites a kernel with `wgmma` so that it reads
//
//     producer:  for each tile, for each step: wait until a stage is free, fill
//     it consumers: for each tile
//                  for each step: wait until a stage is filled, multiply, free
//                  it epilogue
//
// The ring of stages runs on from tile to tile, so the next tile's first steps
// arrive during the epilogue.

#include "Pipeline.h"

#include "einsum/Dialect/Tile/Transforms/Analysis.h"
#include "einsum/Schedule/Mapping.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using namespace einsum;
using namespace einsum::tile;

namespace {
/// A place in the ring.
struct Cursor {
  Value stage, lap;
};

class Specializer {
public:
  Specializer(scf::ForOp loop, Step step, int stages)
      : loop(loop), step(std::move(step)), stages(stages),
        launch(cast<gpu::LaunchOp>(loop->getParentOp())),
        builder(loop.getLoc(), launch) {}
  LogicalResult run();

private:
  using Values = SmallVector<Value>;
  using Body = function_ref<Values(IRMapping &, ValueRange carried)>;

  Value i32(int value) {
    return arith::ConstantIntOp::create(builder, value, 32);
  }
  Value compare(arith::CmpIPredicate predicate, Value lhs, Value rhs) {
    return arith::CmpIOp::create(builder, predicate, lhs, rhs);
  }
  Cursor advance(Cursor cursor);
  Value stageBefore(Value stage, int distance);

  void chooseCopies();
  void sizeGrid(int resident, int threads);
  ValueRange forEachTile(ValueRange initial, Body body);
  ValueRange forEachStep(IRMapping &mapping, ValueRange initial, Body body);
  void fill(IRMapping &mapping, Value stage);
  void buildProducer();
  Values consumeTile(IRMapping &mapping, Cursor cursor);

  scf::ForOp loop;
  Step step;
  int stages;
  gpu::LaunchOp launch;
  ImplicitLocOpBuilder builder;
  /// The ops before and after the loop, but for those that all tiles share.
  SmallVector<Operation *> prologue, epilogue;
  /// The block's number in the kernel's integer type, and how many there were.
  Value block, tileCount;
  Value ring;
  IntegerAttr pairedAxis;
  /// The copies that TMA does, and whether it does each for two blocks.
  DenseMap<Operation *, bool> fetches;
  int fetchedBytes = 0;
  int64_t boxCount = 0;
  bool gathers = false;
};
} // namespace

Cursor Specializer::advance(Cursor cursor) {
  Value next = arith::AddIOp::create(builder, cursor.stage, i32(1));
  Value wraps = compare(arith::CmpIPredicate::eq, next, i32(stages));
  Value flip = arith::ExtUIOp::create(builder, next.getType(), wraps);
  return {arith::SelectOp::create(builder, wraps, i32(0), next),
          arith::XOrIOp::create(builder, cursor.lap, flip)};
}

Value Specializer::stageBefore(Value stage, int distance) {
  Value wraps = compare(arith::CmpIPredicate::slt, stage, i32(distance));
  Value move = arith::SelectOp::create(builder, wraps, i32(stages - distance),
                                       i32(-distance));
  return arith::AddIOp::create(builder, stage, move);
}

void Specializer::chooseCopies() {
  for (Operation *op : step.fills) {
    for (Value operand : op->getOperands())
      if (auto alloc = operand.getDefiningOp<AllocOp>())
        alloc.setStages(stages);
    auto copy = dyn_cast<CopyOp>(op);
    if (!copy) {
      gathers |= isa<WriteOp>(op);
      continue;
    }
    auto source = copy.getView().getDefiningOp<ViewOp>();
    View view = source.describe();
    SharedLayoutAttr shared =
        copy.getShared().getDefiningOp<AllocOp>().getLayoutAttr();
    std::optional<Boxes> boxes;
    if (shared)
      boxes = planBoxes(view, shared.getValue(), factsOf(source.getSymbols()),
                        pairedAxis &&
                            !view.spans(static_cast<int>(pairedAxis.getInt())));
    gathers |= !boxes;
    if (!boxes)
      continue;
    fetches[op] = static_cast<bool>(boxes->half);
    boxCount += boxes->repeats.registerCount();
    fetchedBytes +=
        static_cast<int>(shared.getValue().elements()) * view.elementBytes;
  }
  if (!llvm::is_contained(fetches.values(), true))
    pairedAxis = nullptr;
}

void Specializer::sizeGrid(int resident, int threads) {
  auto index = [&](int value) -> Value {
    return arith::ConstantIndexOp::create(builder, value);
  };
  int cluster = pairedAxis ? 2 : 1;
  Value room = MultiprocessorsOp::create(builder, builder.getIndexType());
  if (pairedAxis)
    room = arith::FloorDivSIOp::create(
        builder, arith::MaxSIOp::create(builder, room, index(cluster)),
        index(cluster));
  room = arith::MulIOp::create(builder, room, index(resident * cluster));
  tileCount = launch.getGridSizeX();
  launch.getGridSizeXMutable().assign(
      arith::MinSIOp::create(builder, tileCount, room));
  launch.getBlockSizeXMutable().assign(index(threads + warpgroupSize));
}

ValueRange Specializer::forEachTile(ValueRange initial, Body body) {
  auto import = [&](Value index) -> Value {
    return arith::IndexCastOp::create(builder, block.getType(), index);
  };
  Value end = import(tileCount), stride = import(launch.getGridSizeX());
  auto tiles = scf::ForOp::create(builder, block, end, stride, initial);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(tiles.getBody());
  IRMapping mapping;
  mapping.map(block, tiles.getInductionVar());
  for (Operation *op : prologue)
    builder.clone(*op, mapping);
  scf::YieldOp::create(builder, body(mapping, tiles.getRegionIterArgs()));
  for (Operation &op :
       llvm::make_early_inc_range(llvm::reverse(*tiles.getBody())))
    if (isOpTriviallyDead(&op))
      op.erase();
  return tiles.getResults();
}

ValueRange Specializer::forEachStep(IRMapping &mapping, ValueRange initial,
                                    Body body) {
  auto steps =
      scf::ForOp::create(builder, mapping.lookupOrDefault(loop.getLowerBound()),
                         mapping.lookupOrDefault(loop.getUpperBound()),
                         mapping.lookupOrDefault(loop.getStep()), initial);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(steps.getBody());
  mapping.map(loop.getInductionVar(), steps.getInductionVar());
  scf::YieldOp::create(builder, body(mapping, steps.getRegionIterArgs()));
  return steps.getResults();
}

void Specializer::fill(IRMapping &mapping, Value stage) {
  if (fetchedBytes > 0)
    PublishOp::create(builder, ring, stage, nullptr,
                      builder.getI32IntegerAttr(fetchedBytes));
  for (Operation *original : step.fills) {
    if (isa<CommitOp, WaitOp, FenceOp>(original))
      continue;
    Operation *op = builder.clone(*original, mapping);
    if (auto write = dyn_cast<WriteOp>(op))
      write.getStageMutable().assign(stage);
    auto copy = dyn_cast<CopyOp>(op);
    if (copy)
      copy.getStageMutable().assign(stage);
    if (!fetches.contains(original))
      continue;
    FetchOp::create(builder, copy.getView(), copy.getTiles(), copy.getShared(),
                    stage, ring, fetches[original]);
    copy.erase();
  }
}

void Specializer::buildProducer() {
  // A thread must wait for its own copies before it can publish them, so it
  // publishes a few steps late. Consumers hold the other two stages.
  int lag = std::max(stages - 2, 0);
  auto publishLate = [&](Value stage, int distance, Value started, int needed) {
    PublishOp::create(builder, ring, stageBefore(stage, distance),
                      compare(arith::CmpIPredicate::sge, started, i32(needed)),
                      nullptr);
  };
  auto fillStep = [&](IRMapping &mapping, ValueRange carried) {
    Cursor cursor{carried[0], carried[1]};
    AcquireOp::create(builder, ring, cursor.stage, cursor.lap, /*free=*/true);
    fill(mapping, cursor.stage);
    Cursor next = advance(cursor);
    if (!gathers)
      return Values{next.stage, next.lap};
    CommitOp::create(builder);
    WaitOp::create(builder, lag);
    FenceOp::create(builder);
    publishLate(cursor.stage, lag, carried[2], lag);
    Value started = arith::AddIOp::create(builder, carried[2], i32(1));
    return Values{next.stage, next.lap,
                  arith::MinSIOp::create(builder, started, i32(lag))};
  };

  // On the lap before the first, every stage was freed.
  Values initial{i32(0), i32(1)};
  if (gathers)
    initial.push_back(i32(0));
  ValueRange last =
      forEachTile(initial, [&](IRMapping &mapping, ValueRange carried) {
        return Values(forEachStep(mapping, carried, fillStep));
      });
  if (gathers && lag > 0) {
    WaitOp::create(builder, 0);
    FenceOp::create(builder);
    for (int distance = lag; distance > 0; --distance)
      publishLate(last[0], distance, last[2], distance);
  }
  // The block must outlive the other block's last arrivals at its barriers.
  Cursor cursor{last[0], last[1]};
  for (int stage = 0; pairedAxis && stage < stages; ++stage) {
    cursor = stage == 0 ? cursor : advance(cursor);
    AcquireOp::create(builder, ring, cursor.stage, cursor.lap, /*free=*/true);
  }
}

Specializer::Values Specializer::consumeTile(IRMapping &mapping,
                                             Cursor cursor) {
  Value first = mapping.lookupOrDefault(loop.getLowerBound());
  // With no registers to refill, one step can start before the last has ended.
  bool overlap = stages > 1 && loop.getOps<ReadOp>().empty();
  auto releaseLast = [&](Value stage, Value counter) {
    ReleaseOp::create(builder, ring, stageBefore(stage, 1),
                      compare(arith::CmpIPredicate::sgt, counter, first));
  };
  auto useStep = [&](IRMapping &, ValueRange carried) {
    Cursor at{carried[1], carried[2]};
    AcquireOp::create(builder, ring, at.stage, at.lap, /*free=*/false);
    mapping.map(loop.getRegionIterArg(0), carried[0]);
    for (Operation &original : loop.getBody()->without_terminator()) {
      if (isa<gpu::BarrierOp>(original) ||
          (!isPure(&original) && original.isBeforeInBlock(step.after)))
        continue;
      Operation *op = builder.clone(original, mapping);
      if (auto read = dyn_cast<ReadOp>(op))
        read.getStageMutable().assign(at.stage);
      if (auto product = dyn_cast<WgmmaOp>(op)) {
        product.getStageMutable().assign(at.stage);
        product.setOverlap(overlap);
      }
    }
    if (overlap)
      releaseLast(at.stage, mapping.lookup(loop.getInductionVar()));
    else
      ReleaseOp::create(builder, ring, at.stage, nullptr);
    Cursor next = advance(at);
    return Values{mapping.lookup(loop.getYieldedValues()[0]), next.stage,
                  next.lap};
  };

  ValueRange last = forEachStep(
      mapping,
      {mapping.lookup(loop.getInitArgs()[0]), cursor.stage, cursor.lap},
      useStep);
  if (overlap)
    releaseLast(last[1], mapping.lookupOrDefault(loop.getUpperBound()));
  mapping.map(loop.getResult(0), last[0]);
  for (Operation *op : epilogue)
    builder.clone(*op, mapping);
  return {last[1], last[2]};
}

LogicalResult Specializer::run() {
  Value id = launch.getBlockIds().x;
  auto resident = launch->getAttrOfType<IntegerAttr>(residentAttrName);
  if (!id.hasOneUse() || loop.getNumResults() != 1 || !resident)
    return loop.emitOpError("does not come from --einsum-tile-for-gpu");
  pairedAxis = loop->getAttrOfType<IntegerAttr>(pairedAxisAttrName);
  chooseCopies();
  int threads =
      warpSize << cast<RegistersType>(loop.getType(0)).getLayout().warps.size();
  sizeGrid(static_cast<int>(resident.getInt()), threads);

  Operation *number = *id.user_begin();
  block = number->getResult(0);
  for (Operation &op : launch.getBody().front().without_terminator())
    if (&op != number && &op != loop && !isa<ViewOp, AllocOp>(op))
      (op.isBeforeInBlock(loop) ? prologue : epilogue).push_back(&op);

  builder.setInsertionPoint(launch.getBody().front().getTerminator());
  ring = RingOp::create(
      builder, RingType::get(builder.getContext()), stages,
      (gathers ? warpgroupSize : 0) + (fetchedBytes > 0 ? 1 : 0),
      threads / warpSize * (pairedAxis ? 2 : 1), pairedAxis != nullptr);
  RegisterSplit split = splitRegisters(
      threads, static_cast<int>(resident.getInt()), boxCount, gathers);
  auto roles = SpecializeOp::create(
      builder, threads, !gathers,
      ArrayRef<int32_t>{split.atStart, split.producer, split.consumer});
  builder.createBlock(&roles.getProducer());
  buildProducer();
  YieldOp::create(builder, ValueRange());
  builder.createBlock(&roles.getConsumers());
  forEachTile(Values{i32(0), i32(0)},
              [&](IRMapping &mapping, ValueRange carried) {
                return consumeTile(mapping, {carried[0], carried[1]});
              });
  YieldOp::create(builder, ValueRange());

  prologue.push_back(loop);
  prologue.append(epilogue);
  for (Operation *op : llvm::reverse(prologue))
    op->erase();
  return success();
}

LogicalResult tile::specializeWarpgroups(scf::ForOp loop, int stages) {
  FailureOr<Step> step = matchStep(loop);
  if (failed(step))
    return failure();
  return Specializer(loop, *step, stages).run();
}
