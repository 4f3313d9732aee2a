//===- AtomicOps.cpp - atom and red ---------------------------------------===//
//
// In shared memory, they order no other access.
//
//===----------------------------------------------------------------------===//

#include "Formats.h"
#include "Machine.h"

#include <algorithm>

namespace einsum::sim {
namespace {

struct Atomic {
  enum Operation : uint8_t {
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
    Increment,
    Decrement,
    Exchange,
    CompareAndSwap
  };

  Address address;
  Space space;
  Type type;
  Operation operation;
  Semantics semantics;

  uint64_t apply(uint64_t old, uint64_t b, uint64_t c) const {
    if (type == f64)
      return std::bit_cast<uint64_t>(std::bit_cast<double>(old) +
                                     std::bit_cast<double>(b));
    if (type == f32)
      return std::bit_cast<uint32_t>(std::bit_cast<float>(uint32_t(old)) +
                                     std::bit_cast<float>(uint32_t(b)));
    uint64_t bias =
        type.kind == Type::Signed ? uint64_t{1} << (type.bits - 1) : 0;
    switch (operation) {
    case Add:
      return old + b;
    case Min:
      return std::min(old ^ bias, b ^ bias) ^ bias;
    case Max:
      return std::max(old ^ bias, b ^ bias) ^ bias;
    case And:
      return old & b;
    case Or:
      return old | b;
    case Xor:
      return old ^ b;
    case Increment:
      return old >= b ? 0 : old + 1;
    case Decrement:
      return old == 0 || old > b ? b : old - 1;
    case Exchange:
      return b;
    case CompareAndSwap:
      return old == b ? c : old;
    }
    return old;
  }
};

} // namespace

static uint64_t updateLane(Warp &warp, const Inst &inst, unsigned lane,
                           const Atomic &atomic) {
  unsigned bytes = atomic.type.bits / 8;
  uint64_t address = warp.addressOf(atomic.address, lane);
  auto source = [&](Slot slot) {
    return bytes == 8 ? warp.wide(slot, lane) : warp.slots[slot][lane];
  };
  bool isGlobal =
      atomic.space == Space::Global ||
      (atomic.space == Space::Generic && spaceOf(address) != Space::Shared);
  // An f32 sum flushes subnormals in global memory, but not in shared memory.
  auto flush = [&](uint64_t bits) -> uint64_t {
    return isGlobal && atomic.type == f32 ? Format::of(f32).flush(bits) : bits;
  };
  auto update = [&](uint64_t old, uint64_t undefined) {
    if (undefined)
      warp.failUndefined(inst, laneBit(lane), inst.line,
                         "the atomic operation");
    return flush(atomic.apply(flush(old), flush(source(inst.sources.front())),
                              source(inst.sources.back())));
  };
  uint64_t old = 0;
  if (isGlobal) {
    requireAligned(warp, inst, lane, address, bytes, "global");
    GlobalAccess &global = warp.cluster->global;
    Signals &signals = warp.cluster->launch.signals;
    uint64_t undefined =
        global.load(lane, address, reinterpret_cast<uint8_t *>(&old), bytes);
    uint64_t value = update(old, undefined);
    global.store(lane, address, reinterpret_cast<uint8_t *>(&value), bytes);
    // `red` reads nothing that its thread could act on.
    if (!inst.writes.empty())
      signals.read(warp, address, atomic.semantics);
    signals.write(warp, laneBit(lane), address, atomic.semantics,
                  /*isUpdate=*/true);
    return old;
  }
  auto [block, offset] =
      locateShared(warp, inst, lane, atomic.space, address, bytes, bytes);
  block->shared.noteRead(
      {warp, inst, lane, warp.firstAgent, laneBit(lane), warp.now}, offset,
      bytes);
  std::memcpy(&old, block->shared.data(offset), bytes);
  uint64_t value = update(old, block->shared.undefinedBytes(offset, bytes));
  std::memcpy(block->shared.data(offset), &value, bytes);
  return old;
}

bool decodeAtomic(Decoder &d) {
  if (d.opcode != "atom" && d.opcode != "red")
    return false;
  Atomic atomic{};
  atomic.semantics =
      d.takeSemantics(/*needsScope=*/false).value_or(Semantics());
  atomic.space = d.takeSpace();
  d.kernel.usesAtomics |= atomic.space <= Space::Global;
  atomic.operation = Atomic::Operation(d.expectOneOf(
      {"add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas"}));
  Type type = atomic.type = d.takeType();
  d.check((type.bits == 32 || type.bits == 64) && !type.packed &&
              type.kind <= Type::Float &&
              (!type.isFloat() || atomic.operation == Atomic::Add) &&
              atomic.space < Space::Local,
          "the simulator does not know this atomic operation");
  size_t first = d.opcode == "atom";
  d.expectOperands(first + 2 + (atomic.operation == Atomic::CompareAndSwap));
  if (first)
    d.write(0, type);
  atomic.address = d.address(first, atomic.space);
  for (size_t index = first + 1; index < d.operands.size(); ++index)
    d.read(index, type);
  d.effect(windowOf(atomic.space) ? EINSUM_SIM_SHARED : EINSUM_SIM_GLOBAL,
           [atomic](Warp &warp, const Inst &inst, Mask lanes) {
             warp.requireOperandsDefined(inst, lanes);
             std::scoped_lock lock(warp.cluster->launch.signals.mutex);
             warp.cluster->global.startRequest(warp, inst,
                                               kindOf(atomic.semantics.scope),
                                               warp.firstAgent, warp.now);
             for (unsigned lane : SetBits{lanes}) {
               uint64_t old = updateLane(warp, inst, lane, atomic);
               for (Slot slot : inst.writes)
                 warp.setWord(slot, lane, std::exchange(old, old >> 32));
             }
             warp.cluster->global.finishRequest();
           });
  return true;
}

} // namespace einsum::sim
