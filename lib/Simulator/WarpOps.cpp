//===- WarpOps.cpp - Shuffles, votes and other exchanges between lanes ----===//

#include "Lanewise.h"
#include "Machine.h"

namespace einsum::sim {

/// Stalls until the live members of each lane's mask have arrived. Returns
/// whether they have.
static bool gather(Warp &warp, const Inst &inst, Mask lanes) {
  Slot members = inst.sources.back();
  warp.requireDefined(inst, lanes, members, "the member mask");
  for (unsigned lane : SetBits{lanes}) {
    Mask wanted = warp.slots[members][lane];
    if (!(wanted & laneBit(lane)))
      warp.fault(inst, laneBit(lane), IllegalInstruction,
                 "the thread is not in its own member mask");
    warp.stall |= (wanted & warp.live & ~lanes) != 0;
  }
  return !warp.stall;
}

/// Declares a result that may be followed by `|predicate`.
static void writeWithPredicate(Decoder &d) {
  const Operand &result = d.operand(0);
  bool pair = result.kind == Operand::Pair;
  d.write(pair ? result.elements[0] : result, b32);
  d.write(pair ? result.elements[1] : Operand{Operand::Sink}, pred);
}

namespace {
enum class Shuffle : uint8_t { Up, Down, Butterfly, Index };
} // namespace

static void shuffle(Warp &warp, const Inst &inst, Mask lanes, Shuffle mode) {
  if (!gather(warp, inst, lanes))
    return;
  warp.requireDefined(inst, lanes, inst.sources[1], "the source lane");
  warp.requireDefined(inst, lanes, inst.sources[2], "the lane range");
  const Lanes values = warp.slots[inst.sources[0]];
  const Taint taint = warp.taints[inst.sources[0]];
  warp.origins[inst.results[0]] = warp.origins[inst.sources[0]];
  for (unsigned lane : SetBits{lanes}) {
    int self = int(lane);
    int b = int(warp.slots[inst.sources[1]][lane] % warpSize);
    uint32_t range = warp.slots[inst.sources[2]][lane];
    Mask members = warp.slots[inst.sources[3]][lane] & lanes;
    int segment = int(range >> 8 & 31);
    int bound = (self & segment) | (int(range & 31) & ~segment);
    const int candidates[] = {self - b, self + b, self ^ b,
                              (self & segment) | (b & ~segment)};
    int from = candidates[unsigned(mode)];
    bool inRange = mode == Shuffle::Up ? from >= bound : from <= bound;
    from = inRange ? from : self;
    warp.setWord(inst.results[0], lane, values[from]);
    warp.taints[inst.results[0]].addToLane(
        lane, members & laneBit(from) ? taint.ofLane(from) : 0xF);
    warp.setWord(inst.results[1], lane, inRange);
  }
}

static void decodeShuffle(Decoder &d) {
  d.expect("sync");
  auto mode = Shuffle(d.expectOneOf({"up", "down", "bfly", "idx"}));
  d.expect("b32");
  d.expectOperands(5);
  writeWithPredicate(d);
  for (size_t index = 1; index < 5; ++index)
    d.read(index, b32);
  d.effect(EINSUM_SIM_MOVE, [mode](Warp &warp, const Inst &inst, Mask lanes) {
    shuffle(warp, inst, lanes, mode);
  });
}

/// Gives each lane `combine(members)`, which is undefined if any member's first
/// source is.
template <typename F>
static void combineMembers(Warp &warp, const Inst &inst, Mask lanes,
                           F combine) {
  if (!gather(warp, inst, lanes))
    return;
  Lanes results;
  Mask undefined = 0;
  for (unsigned lane : SetBits{lanes}) {
    Mask members = warp.slots[inst.sources.back()][lane] & lanes;
    results[lane] = combine(members);
    undefined |= Mask((warp.taints[inst.sources[0]].any() & members) != 0)
                 << lane;
  }
  for (unsigned lane : SetBits{lanes})
    warp.slots[inst.results[0]][lane] = results[lane];
  warp.taints[inst.results[0]].assign(lanes, undefined);
  warp.origins[inst.results[0]] = warp.origins[inst.sources[0]];
}

static void decodeVote(Decoder &d) {
  d.expect("sync");
  int mode = d.expectOneOf({"ballot", "all", "any", "uni"});
  d.expect(mode ? "pred" : "b32");
  d.expectOperands(3);
  d.write(0, mode ? pred : b32);
  bool negated = readNegatable(d, 1);
  d.read(2, b32);
  d.effect(EINSUM_SIM_MOVE, [=](Warp &warp, const Inst &inst, Mask lanes) {
    Mask truth = warp.truth(inst.sources[0]) ^ (negated ? allLanes : 0);
    combineMembers(warp, inst, lanes, [&](Mask members) {
      Mask yes = truth & members;
      return Words<4>{yes, yes == members, yes != 0,
                      yes == members || !yes}[mode];
    });
  });
}

static void decodeReduce(Decoder &d) {
  d.requireVersion(80);
  d.expect("sync");
  int operation = d.expectOneOf({"add", "min", "max", "and", "or", "xor"});
  uint32_t bias = d.expectOneOf({"s32", "u32", "b32"}) ? 0 : 1U << 31;
  signature(d, b32, {b32, b32});
  d.effect(EINSUM_SIM_INTEGER, [=](Warp &warp, const Inst &inst, Mask lanes) {
    const Lanes &values = warp.slots[inst.sources[0]];
    combineMembers(warp, inst, lanes, [&](Mask members) {
      uint32_t a = values[std::countr_zero(members)];
      for (unsigned lane : SetBits{members & (members - 1)}) {
        uint32_t b = values[lane];
        bool less = (a ^ bias) < (b ^ bias);
        a = Words<6>{
            a + b, less ? a : b, less ? b : a, a & b, a | b, a ^ b}[operation];
      }
      return a;
    });
  });
}

static void decodeElect(Decoder &d) {
  d.requireVersion(90);
  d.expect("sync");
  d.expectOperands(2);
  writeWithPredicate(d);
  d.read(1, b32);
  d.effect(EINSUM_SIM_SYNC, [](Warp &warp, const Inst &inst, Mask lanes) {
    if (!gather(warp, inst, lanes))
      return;
    for (unsigned lane : SetBits{lanes}) {
      unsigned leader =
          std::countr_zero(warp.slots[inst.sources[0]][lane] & lanes);
      warp.setWord(inst.results[0], lane, leader);
      warp.setWord(inst.results[1], lane, lane == leader);
    }
  });
}

static void decodeActiveMask(Decoder &d) {
  d.expect("b32");
  signature(d, b32, {});
  d.effect(EINSUM_SIM_MOVE, [](Warp &warp, const Inst &inst, Mask lanes) {
    for (unsigned lane : SetBits{lanes})
      warp.setWord(inst.results[0], lane, lanes);
  });
}

static void decodeWarpBarrier(Decoder &d) {
  d.expect("sync");
  d.expectOperands(1);
  d.read(0, b32);
  d.effect(EINSUM_SIM_SYNC, [](Warp &warp, const Inst &inst, Mask lanes) {
    if (gather(warp, inst, lanes))
      warp.release(lanes, warp.clock);
  });
}

static void decodeTrap(Decoder &d) {
  d.expectOperands(0);
  d.effect(EINSUM_SIM_CONTROL, [](Warp &warp, const Inst &inst, Mask lanes) {
    warp.fault(inst, lanes, LaunchFailed, "the kernel trapped");
  });
}

static void decodeSleep(Decoder &d) {
  d.expect("u32");
  d.expectOperands(1);
  d.noEffect(EINSUM_SIM_CONTROL);
}

/// Launches run one after another, but each access checks that it would have
/// waited.
static void decodeGridDependency(Decoder &d) {
  d.requireVersion(90);
  bool waits = d.expectOneOf({"launch_dependents", "wait"});
  d.expectOperands(0);
  d.effect(EINSUM_SIM_SYNC, [waits](Warp &warp, const Inst &, Mask lanes) {
    warp.followsLastLaunch |= waits ? lanes : 0;
  });
}

bool decodeWarp(Decoder &d) {
  static constexpr OpcodeEntry opcodes[] = {
      {"shfl", decodeShuffle},
      {"vote", decodeVote},
      {"redux", decodeReduce},
      {"elect", decodeElect},
      {"activemask", decodeActiveMask},
      {"trap", decodeTrap},
      {"nanosleep", decodeSleep},
      {"griddepcontrol", decodeGridDependency}};
  if (d.opcode != "bar" || !d.take("warp"))
    return d.dispatch(opcodes, EINSUM_SIM_MOVE);
  decodeWarpBarrier(d);
  return true;
}

} // namespace einsum::sim
