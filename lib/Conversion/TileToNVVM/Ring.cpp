#include "Ring.h"

#include "TF32.h"
#include "einsum/Dialect/Tile/IR/TensorMaps.h"
#include "einsum/Layout/Boxes.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace einsum;
using namespace einsum::tile;
using llvm::formatv;

Address Ring::barrier(Value stage, bool free) {
  return {emitter.advance(shared.base(), stage, mbarrierBytes),
          start + (free ? int64_t{op.getStages()} * mbarrierBytes : 0)};
}

Ring::Ring(Emitter &emitter, SharedMemory &shared, RingOp op)
    : emitter(emitter), shared(shared), op(op), start(rangeOf(op)->start) {
  Value first = emitter.compare(LLVM::ICmpPredicate::eq, emitter.threadId(),
                                emitter.i32(0));
  for (bool free : {false, true})
    for (unsigned stage = 0; stage < op.getStages(); ++stage) {
      Address address = barrier(nullptr, free);
      address.offset += int64_t{stage} * mbarrierBytes;
      emitter.guarded(first,
                      formatv("mbarrier.init.shared::cta.b64 {0}, {1};",
                              address.print(0),
                              free ? op.getUses() : op.getFills()),
                      address.pointer);
    }
  // TMA, which also works on the barriers, goes through another proxy.
  emitter.assembly("fence.proxy.async.shared::cta;", {}, {});
  if (!op.getCluster()) {
    NVVM::Barrier0Op::create(emitter);
    return;
  }
  NVVM::FenceMbarrierInitOp::create(emitter);
  NVVM::ClusterArriveOp::create(emitter, emitter.getUnitAttr());
  NVVM::ClusterWaitOp::create(emitter, emitter.getUnitAttr());
}

Value Ring::isLeader(Operation *user) {
  auto roles = user->getParentOfType<SpecializeOp>();
  if (roles && roles.getAlone())
    return nullptr;
  return emitter.compare(LLVM::ICmpPredicate::eq, emitter.threadId(),
                         emitter.i32(roles ? roles.getThreads() : 0));
}

void Ring::acquire(AcquireOp wait, Value stage, Value lap) {
  Address address = barrier(stage, wait.getFree());
  emitter.assembly("{\n\t.reg .pred done;\n\tagain:\n\t"
                   "mbarrier.try_wait.parity.shared::cta.b64 done, " +
                       address.print(0) + ", $1;\n\t@!done bra again;\n\t}",
                   {}, {address.pointer, lap});
}

void Ring::publish(PublishOp arrival, Value stage, Value condition) {
  Address address = barrier(stage, /*free=*/false);
  if (std::optional<uint32_t> bytes = arrival.getBytes())
    emitter.guarded(
        emitter.both(condition, isLeader(arrival)),
        formatv("mbarrier.arrive.expect_tx.shared::cta.b64 _, {0}, {1};",
                address.print(0), *bytes),
        address.pointer);
  else
    emitter.guarded(
        condition,
        formatv("mbarrier.arrive.shared::cta.b64 _, {0};", address.print(0)),
        address.pointer);
}

void Ring::release(ReleaseOp arrival, Value stage, Value condition) {
  // Lane i speaks for its warp to block i, once all lanes have read.
  if (arrival->getBlock()
          ->walk([](ReadOp) { return WalkResult::interrupt(); })
          .wasInterrupted())
    NVVM::SyncWarpOp::create(emitter, emitter.i32(-1));
  Address address = barrier(stage, /*free=*/true);
  Value lane = emitter.bitAnd(emitter.threadId(), warpSize - 1);
  condition =
      emitter.both(emitter.compare(LLVM::ICmpPredicate::slt, lane,
                                   emitter.i32(op.getCluster() ? 2 : 1)),
                   condition);
  if (op.getCluster())
    address.pointer = emitter
                          .assembly("mapa.shared::cluster.u32 $0, $1, $2;",
                                    address.pointer.getType(),
                                    {address.pointer, emitter.bitAnd(lane, 1)})
                          .front();
  emitter.guarded(condition,
                  formatv("mbarrier.arrive.shared::{0}.b64 _, {1};",
                          op.getCluster() ? "cluster" : "cta",
                          address.print(0)),
                  address.pointer);
}

static Value importTensorMap(Emitter &emitter, ViewOp source, const View &view,
                             const Boxes &boxes, bool roundsToTF32) {
  SmallVector<Size> extents, strides;
  SmallVector<int32_t> box;
  for (auto [axis, mode, length] : boxes.dimensions) {
    extents.push_back(view.axes[axis][mode].extent);
    strides.push_back(view.axes[axis][mode].stride);
    box.push_back(length);
  }
  MLIRContext *context = source.getContext();
  unsigned symbols = source.getSymbols().size();
  auto map = TensorMapOp::create(
      emitter.onHost(), TensorMapType::get(context), source.getBuffer(),
      source.getSymbols(), toMap(extents, symbols, context),
      toMap(strides, symbols, context), box, boxes.lineBytes);
  if (roundsToTF32)
    map->setAttr(roundsToTF32AttrName, emitter.getUnitAttr());
  return emitter.import(map);
}

LogicalResult Ring::fetch(FetchOp fetch, const Values &tiles, Value stage) {
  auto source = fetch.getView().getDefiningOp<ViewOp>();
  View view = source.describe();
  const SharedLayout &layout = shared.layoutOf(fetch.getShared());
  std::optional<Boxes> boxes =
      planBoxes(view, layout, factsOf(source.getSymbols()), fetch.getPaired());
  if (!boxes || static_cast<bool>(boxes->half) != fetch.getPaired())
    return fetch.emitOpError("has a tile that is not made of boxes");
  Value map = importTensorMap(emitter, source, view, *boxes,
                              holdsTF32Factor(fetch.getShared()));

  Address to = shared.startOf(fetch.getShared(), stage);
  Values starts;
  for (auto [number, tile] : llvm::zip_equal(tiles, layout.shape))
    starts.push_back(emitter.mul(number, tile));
  if (Bit half = boxes->half) {
    Value rank = NVVM::ClusterId::create(emitter, emitter.getI32Type());
    Value &start = starts[half.axis];
    start = emitter.add(start, emitter.extend(emitter.shift(rank, half.index),
                                              start.getType()));
    to.pointer = emitter.advance(
        to.pointer, emitter.mul(rank, unswizzledOffset(layout, half, 1,
                                                       view.elementBytes)));
  }

  Address filled = barrier(stage, /*free=*/false);
  const Bits &repeats = boxes->repeats.registers;
  for (unsigned number : boxes->repeats.registerNumbers()) {
    SmallVector<Values> digits(starts.size());
    for (auto [axis, modes] : llvm::enumerate(view.axes)) {
      Type type = starts[axis].getType();
      Value rest = emitter.add(
          starts[axis],
          emitter.constant(
              type, positionOf(repeats, number, static_cast<int>(axis))));
      for (const Mode &mode : ArrayRef(modes).drop_back(!modes.empty())) {
        Value quotient = emitter.divide(rest, mode.extent, source.getSymbols());
        Value extent = emitter.import(mode.extent, source.getSymbols(), type);
        digits[axis].push_back(emitter.sub(std::exchange(rest, quotient),
                                           emitter.mul(quotient, extent)));
      }
      digits[axis].push_back(rest);
    }
    Values operands{to.pointer, map, filled.pointer};
    for (auto [axis, mode, length] : boxes->dimensions)
      operands.push_back(emitter.createOrFold<LLVM::TruncOp>(
          emitter.getI32Type(), digits[axis][mode]));
    Address box{to.pointer,
                to.offset + unswizzledOffset(layout, repeats, number,
                                             view.elementBytes)};
    std::string mask;
    if (boxes->half) {
      mask = formatv(", ${0}", operands.size());
      operands.push_back(emitter.constant(emitter.getI16Type(), 3));
    }
    size_t rank = boxes->dimensions.size();
    emitter.guarded(
        isLeader(fetch),
        formatv("cp.async.bulk.tensor.{0}d.shared::cluster.global.mbarrier::"
                "complete_tx::bytes{1} {2}, [$1, {3}], {4}{5};",
                rank, boxes->half ? ".multicast::cluster" : "", box.print(0),
                printOperands(3, rank), filled.print(2), mask),
        operands);
  }
  return success();
}
