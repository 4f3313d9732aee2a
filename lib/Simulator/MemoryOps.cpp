//===- MemoryOps.cpp - Loads, stores and cp.async -------------------------===//

#include "Decoder.h"
#include "Machine.h"

#include <algorithm>

namespace einsum::sim {
namespace {

constexpr unsigned maxAccessBytes = 32;

/// The bytes that each lane moves, and a bit for each that is undefined.
struct Transfer {
  alignas(32) uint8_t bytes[warpSize][maxAccessBytes];
  uint32_t undefined[warpSize] = {};
};

struct Access {
  Address address;
  Space space;
  AccessKind kind;
  /// Set if it is not weak.
  std::optional<Semantics> semantics;
  Type element;
  unsigned count;

  unsigned bytes() const { return count * element.bits / 8; }
};

/// Gathers one warp's accesses, and counts them when it finishes.
class Request {
public:
  Request(Warp &warp, const Inst &inst, unsigned bytes, AccessKind kind,
          uint32_t firstAgent, uint32_t time)
      : warp(warp), inst(inst), bytes(bytes) {
    warp.cluster->global.startRequest(warp, inst, kind, firstAgent, time);
  }
  Request(Warp &warp, const Inst &inst, const Access &access)
      : Request(warp, inst, access.bytes(), access.kind, warp.firstAgent,
                warp.now) {}

  SharedPlace shared(unsigned lane, Space space, uint64_t address) {
    if (bytes > 16)
      warp.fault(inst, laneBit(lane), IllegalAddress,
                 "an access of more than 16 bytes cannot reach shared memory");
    SharedPlace place =
        locateShared(warp, inst, lane, space, address, bytes, bytes);
    offsets[lane] = place.offset;
    sharedLanes |= laneBit(lane);
    return place;
  }

  GlobalAccess &global(unsigned lane, uint64_t address) {
    requireAligned(warp, inst, lane, address, bytes, "global");
    usedGlobal = true;
    return warp.cluster->global;
  }

  /// Checks an address in local or parameter memory, and gives its offset.
  uint64_t within(unsigned lane, uint64_t address, uint64_t size,
                  const char *space) const {
    if (address > size || bytes > size - address)
      warp.fault(
          inst, laneBit(lane), IllegalAddress,
          format("out of bounds in %s memory: %u bytes at offset %ld of %lu",
                 space, bytes, int64_t(address), size));
    requireAligned(warp, inst, lane, address, bytes, space);
    return address;
  }

  uint64_t local(unsigned lane, uint64_t address) const {
    uint64_t size = warp.cluster->kernel.localBytes;
    return lane * size + within(lane, address, size, "local");
  }

  void finish() {
    if (sharedLanes)
      countWavefronts(warp.cluster->counters, offsets, sharedLanes, bytes);
    if (usedGlobal)
      warp.cluster->global.finishRequest();
  }

private:
  Warp &warp;
  const Inst &inst;
  unsigned bytes;
  Lanes offsets{};
  Mask sharedLanes = 0;
  bool usedGlobal = false;
};

} // namespace

/// Turns a generic address into one of the space that it points to.
static Space resolve(Space space, uint64_t &address) {
  if (space != Space::Generic)
    return space;
  space = spaceOf(address);
  address -= windowOf(space);
  return space == Space::Shared ? Space::Cluster : space;
}

static std::unique_lock<std::mutex> lockIfStrong(Signals &signals,
                                                 const Access &access) {
  return access.semantics ? std::unique_lock(signals.mutex)
                          : std::unique_lock<std::mutex>();
}

static void toRegisters(Warp &warp, const Inst &inst, Mask lanes,
                        const Access &access, const Transfer &transfer) {
  unsigned size = access.element.bits / 8;
  unsigned words = inst.writes.size() / access.count;
  bool isSigned = access.element.kind == Type::Signed;
  unsigned piece = std::min(size, 4U);
  unsigned spare = 32 - 8 * piece;
  uint32_t anyUndefined = 0;
  for (uint32_t bits : transfer.undefined)
    anyUndefined |= bits;

  for (unsigned index = 0; index < inst.writes.size(); ++index) {
    Slot slot = inst.writes[index];
    Lanes &to = warp.slots[slot];
    // A word beyond the element extends the one before it.
    bool extension = index % words * 4 >= size;
    unsigned first = index / words * size + (extension ? 0 : index % words * 4);
    for (unsigned lane : SetBits{lanes})
      std::memcpy(&to[lane], transfer.bytes[lane] + first, 4);
    if (spare || extension)
      for (unsigned lane : SetBits{lanes}) {
        uint32_t word = isSigned ? int32_t(to[lane] << spare) >> spare
                                 : to[lane] << spare >> spare;
        to[lane] = extension ? -uint32_t{isSigned && word >> 31} : word;
      }
    warp.taints[slot].assign(lanes);
    if (!anyUndefined)
      continue;
    warp.origins[slot] = inst.line;
    for (unsigned lane : SetBits{lanes}) {
      unsigned bits = transfer.undefined[lane] >> first & lowBits(piece);
      warp.taints[slot].addToLane(lane,
                                  isSigned && bits ? 0xF : bits * !extension);
    }
  }
}

static void fromRegisters(const Warp &warp, const Inst &inst, Mask lanes,
                          const Access &access, Transfer &transfer) {
  unsigned size = access.element.bits / 8;
  unsigned piece = std::min(size, 4U);
  unsigned first = 0;
  for (Slot source : inst.sources)
    for (Slot slot = source; slot < source + access.element.words();
         ++slot, first += piece) {
      // The excess bytes of a narrow element are overwritten by the next.
      for (unsigned lane = 0; lane < warpSize; ++lane)
        std::memcpy(transfer.bytes[lane] + first, &warp.slots[slot].words[lane],
                    4);
      for (unsigned lane : SetBits{warp.taints[slot].any() & lanes})
        transfer.undefined[lane] |=
            (warp.taints[slot].ofLane(lane) & lowBits(piece)) << first;
    }
}

static void loadOwnShared(Warp &warp, const Inst &inst, Mask lanes,
                          const Access &access) {
  unsigned bytes = access.bytes();
  SharedMemory &shared = warp.block->shared;
  const Lanes offsets =
      locateOwnShared(warp, inst, lanes, Space::Shared, access.address, bytes);
  const LaneGroups places(offsets, lanes);
  shared.noteReads(warp, inst, places, bytes);
  countWavefronts(warp.cluster->counters, offsets, lanes, bytes);
  uint32_t undefined = 0;
  for (unsigned index = 0; index < places.count; ++index)
    undefined |= shared.undefinedBytes(places.offsets[index], bytes);

  const uint8_t *from = shared.data(0);
  if (!undefined && lanes == allLanes && bytes == 4 * inst.writes.size() &&
      access.element.bits >= 32) {
    for (Slot slot : inst.writes) {
      Lanes &to = warp.slots[slot];
      for (unsigned lane = 0; lane < warpSize; ++lane)
        std::memcpy(&to[lane], from + offsets[lane], 4);
      warp.taints[slot] = {};
      from += 4;
    }
    return;
  }
  Transfer transfer;
  for (unsigned lane : SetBits{lanes}) {
    copyBytes(transfer.bytes[lane], from + offsets[lane], bytes);
    transfer.undefined[lane] = shared.undefinedBytes(offsets[lane], bytes);
  }
  toRegisters(warp, inst, lanes, access, transfer);
}

static void load(Warp &warp, const Inst &inst, Mask lanes,
                 const Access &access) {
  if (access.space == Space::Shared)
    return loadOwnShared(warp, inst, lanes, access);
  warp.requireDefined(inst, lanes, access.address);
  unsigned bytes = access.bytes();
  Transfer transfer;
  Signals &signals = warp.cluster->launch.signals;
  auto lock = lockIfStrong(signals, access);
  Request request(warp, inst, access);
  for (unsigned lane : SetBits{lanes}) {
    uint64_t address = warp.addressOf(access.address, lane);
    Space space = resolve(access.space, address);
    uint8_t *to = transfer.bytes[lane];
    if (space == Space::Global) {
      transfer.undefined[lane] =
          request.global(lane, address).load(lane, address, to, bytes);
      if (access.semantics)
        signals.read(warp, address, *access.semantics);
    } else if (space == Space::Param) {
      const std::vector<uint8_t> &parameters = warp.cluster->launch.parameters;
      copyBytes(to,
                &parameters[request.within(lane, address, parameters.size(),
                                           "parameter")],
                bytes);
    } else if (space == Space::Local) {
      uint64_t offset = request.local(lane, address);
      copyBytes(to, &warp.local[offset], bytes);
      for (unsigned byte = 0; byte < bytes; ++byte)
        transfer.undefined[lane] |= uint32_t{warp.localUndefined[offset + byte]}
                                    << byte;
    } else {
      auto [block, offset] = request.shared(lane, space, address);
      block->shared.noteRead(
          {warp, inst, lane, warp.firstAgent, laneBit(lane), warp.now}, offset,
          bytes);
      copyBytes(to, block->shared.data(offset), bytes);
      transfer.undefined[lane] = block->shared.undefinedBytes(offset, bytes);
    }
  }
  request.finish();
  toRegisters(warp, inst, lanes, access, transfer);
}

[[noreturn]] static void failUndefinedStore(const Warp &warp, const Inst &inst,
                                            const Transfer &transfer) {
  Mask lanes = 0;
  for (unsigned lane = 0; lane < warpSize; ++lane)
    lanes |= Mask(transfer.undefined[lane] != 0) << lane;
  warp.failUndefined(inst, lanes, warp.originOfOperands(inst, lanes),
                     "the stored value");
}

/// `firstAgent` and `time` say who writes: the threads, or their cp.async.
static void storeOwnShared(Warp &warp, const Inst &inst, Mask lanes,
                           const Address &address, const Transfer &transfer,
                           unsigned bytes, uint32_t firstAgent, uint32_t time) {
  const Lanes offsets =
      locateOwnShared(warp, inst, lanes, Space::Shared, address, bytes);
  for (unsigned lane : SetBits{lanes})
    warp.block->shared.write(
        {warp, inst, lane, firstAgent, laneBit(lane), time}, offsets[lane],
        transfer.bytes[lane], bytes, transfer.undefined[lane]);
  countWavefronts(warp.cluster->counters, offsets, lanes, bytes);
}

static void store(Warp &warp, const Inst &inst, Mask lanes,
                  const Access &access) {
  unsigned bytes = access.bytes();
  Transfer transfer;
  fromRegisters(warp, inst, lanes, access, transfer);
  if (access.space == Space::Shared)
    return storeOwnShared(warp, inst, lanes, access.address, transfer, bytes,
                          warp.firstAgent, warp.now);
  warp.requireDefined(inst, lanes, access.address);
  Signals &signals = warp.cluster->launch.signals;
  auto lock = lockIfStrong(signals, access);
  Request request(warp, inst, access);
  for (unsigned lane : SetBits{lanes}) {
    uint64_t address = warp.addressOf(access.address, lane);
    Space space = resolve(access.space, address);
    const uint8_t *from = transfer.bytes[lane];
    if (space == Space::Global) {
      request.global(lane, address).store(lane, address, from, bytes);
      if (transfer.undefined[lane])
        failUndefinedStore(warp, inst, transfer);
      if (access.semantics)
        signals.write(warp, lanes, address, *access.semantics,
                      /*isUpdate=*/false);
    } else if (space == Space::Param) {
      warp.fault(inst, laneBit(lane), IllegalAddress,
                 "a kernel's parameters cannot be written");
    } else if (space == Space::Local) {
      uint64_t offset = request.local(lane, address);
      copyBytes(&warp.local[offset], from, bytes);
      for (unsigned byte = 0; byte < bytes; ++byte)
        warp.localUndefined[offset + byte] =
            transfer.undefined[lane] >> byte & 1;
    } else {
      auto [block, offset] = request.shared(lane, space, address);
      block->shared.write(
          {warp, inst, lane, warp.firstAgent, laneBit(lane), warp.now}, offset,
          from, bytes, transfer.undefined[lane]);
    }
  }
  request.finish();
}

static void takeCacheHints(Decoder &d) {
  d.takeOneOf({"L1::evict_normal", "L1::evict_unchanged", "L1::evict_first",
               "L1::evict_last", "L1::no_allocate"});
  d.takeOneOf({"L2::evict_normal", "L2::evict_first", "L2::evict_last"});
  d.takeOneOf({"L2::64B", "L2::128B", "L2::256B"});
  d.takeCachePolicy();
}

static Access decodeAccess(Decoder &d, size_t addressIndex) {
  Access access{};
  access.space = d.takeSpace();
  const Operand &memory = d.operand(addressIndex);
  if (access.space == Space::Param && !memory.elements.empty() &&
      memory.elements[0].space == Space::Local)
    access.space = Space::Local;
  if (d.take("volatile"))
    access.semantics.emplace();
  else if (!d.take("weak"))
    access.semantics = d.takeSemantics(/*needsScope=*/true);
  if (access.semantics) {
    access.kind = kindOf(access.semantics->scope);
    d.kernel.usesAtomics |= access.space <= Space::Global;
  }
  takeCacheHints(d);
  d.expectOperands(2);
  access.count = 1 << (1 + d.takeOneOf({"v2", "v4", "v8"}));
  access.element = d.takeType();
  d.check(access.element != pred && access.bytes() <= maxAccessBytes,
          "this type cannot be loaded or stored");
  if (access.bytes() > 16) {
    d.requireVersion(100);
    d.requireIsa(88);
    d.check(!windowOf(access.space), "only global accesses may be this wide");
  }
  static constexpr einsum_sim_class classes[] = {
      EINSUM_SIM_GLOBAL, EINSUM_SIM_GLOBAL, EINSUM_SIM_SHARED,
      EINSUM_SIM_SHARED, EINSUM_SIM_LOCAL,  EINSUM_SIM_MOVE};
  d.inst.category = classes[unsigned(access.space)];
  access.address = d.address(addressIndex, access.space);
  return access;
}

static void decodeLoad(Decoder &d) {
  Access access = decodeAccess(d, 1);
  d.takeOneOf({"ca", "cg", "cs", "lu", "cv"});
  if (access.space == Space::Global && (d.take("nc") || d.opcode == "ldu"))
    access.kind = AccessKind::NonCoherent;
  size_t words = 0;
  for (const Operand &result : d.elements(0, access.count)) {
    d.write(result, access.element, Decoder::OrWider);
    words = words ? words : d.inst.writes.size();
    d.check(d.inst.writes.size() == words * d.inst.results.size(),
            "the registers must be of one size");
  }
  d.effect(d.inst.category, [access](Warp &warp, const Inst &inst, Mask lanes) {
    load(warp, inst, lanes, access);
  });
}

static void decodeStore(Decoder &d) {
  Access access = decodeAccess(d, 0);
  d.takeOneOf({"wb", "cg", "cs", "wt"});
  for (const Operand &source : d.elements(1, access.count))
    d.read(source, access.element, Decoder::OrWider);
  if (access.space == Space::Generic ||
      windowOf(access.space) == windowOf(Space::Shared))
    d.storesShared(access.bytes());
  d.effect(d.inst.category, [access](Warp &warp, const Inst &inst, Mask lanes) {
    store(warp, inst, lanes, access);
  });
}

static void decodePrefetch(Decoder &d) {
  Space space = d.takeSpace();
  d.expectOneOf(
      {"L1", "L2", "L2::evict_last", "L2::evict_normal", "tensormap"});
  d.expectOperands(1);
  d.address(0, space);
  d.noEffect(EINSUM_SIM_GLOBAL);
}

static void decodeCreatePolicy(Decoder &d) {
  d.expect("fractional");
  for (int priority = 0; priority < 2; ++priority)
    d.takeOneOf({"L2::evict_last", "L2::evict_normal", "L2::evict_first",
                 "L2::evict_unchanged"});
  d.expect("b64");
  d.write(0, b64);
  d.effect(EINSUM_SIM_MOVE, [](Warp &warp, const Inst &inst, Mask lanes) {
    for (Slot slot : inst.writes)
      warp.taints[slot].assign(lanes);
  });
}

bool decodeMemory(Decoder &d) {
  static constexpr OpcodeEntry opcodes[] = {
      {"ld", decodeLoad},
      {"ldu", decodeLoad},
      {"st", decodeStore},
      {"prefetch", decodePrefetch},
      {"createpolicy", decodeCreatePolicy}};
  return d.dispatch(opcodes, EINSUM_SIM_GLOBAL);
}

namespace {
struct AsyncCopy {
  Address to, from;
  unsigned bytes;
  /// The last operand: the bytes to read, or a predicate that says to read
  /// none.
  Slot limit;
  bool limitIsPredicate;
};
} // namespace

static void copyAsync(Warp &warp, const Inst &inst, Mask lanes,
                      const AsyncCopy &copy) {
  warp.requireDefined(inst, lanes, copy.limit, "the source size");
  Transfer transfer;
  uint32_t firstAgent = warp.cluster->agents.firstCopy + warp.firstAgent;
  uint32_t time = ++warp.copies.issued;
  Request request(warp, inst, copy.bytes, AccessKind::Plain, firstAgent, time);
  for (unsigned lane : SetBits{lanes}) {
    uint32_t count = warp.slots[copy.limit][lane];
    if (copy.limitIsPredicate)
      count = count & 1 ? 0 : copy.bytes;
    if (count > copy.bytes)
      warp.fault(inst, laneBit(lane), IllegalInstruction,
                 format("the source size %u is above the copy's size", count));
    std::memset(transfer.bytes[lane], 0, 16);
    if (!count)
      continue;
    warp.requireDefined(inst, laneBit(lane), copy.from);
    uint64_t address = warp.addressOf(copy.from, lane);
    transfer.undefined[lane] =
        request.global(lane, address)
            .load(lane, address, transfer.bytes[lane], count);
  }
  request.finish();
  storeOwnShared(warp, inst, lanes, copy.to, transfer, copy.bytes, firstAgent,
                 time);
}

static void decodeAsyncCopy(Decoder &d) {
  bool bypassesL1 = d.expectOneOf({"ca", "cg"});
  d.check(d.takeSpace() == Space::Shared && d.takeSpace() == Space::Global,
          "expected .shared.global");
  takeCacheHints(d);
  int64_t bytes = d.immediate(2);
  d.check(bytes == 16 || (!bypassesL1 && (bytes == 4 || bytes == 8)),
          "cp.async.ca copies 4, 8 or 16 bytes, and .cg only 16");
  d.check(d.operands.size() <= 4, "too many operands");
  const Operand &limit = d.operands.back();
  bool isPredicate = limit.kind == Operand::Register && limit.type == pred;
  if (isPredicate)
    d.requireIsa(75);
  AsyncCopy copy{d.address(0, Space::Shared), d.address(1, Space::Global),
                 unsigned(bytes), d.read(limit, isPredicate ? pred : b32),
                 isPredicate};
  d.storesShared(copy.bytes);
  d.effect(EINSUM_SIM_ASYNC_COPY,
           [copy](Warp &warp, const Inst &inst, Mask lanes) {
             copyAsync(warp, inst, lanes, copy);
           });
}

bool decodeCopy(Decoder &d) {
  if (d.opcode != "cp")
    return false;
  d.expect("async");
  d.requireVersion(80);
  d.kernel.usesCpAsync = true;
  enum : int8_t { Copy = -1, Commit, Wait, WaitAll };
  int form = d.takeOneOf({"commit_group", "wait_group", "wait_all"});
  if (form == Copy) {
    decodeAsyncCopy(d);
    return true;
  }
  d.expectOperands(form == Wait);
  uint64_t pending = form == Wait ? d.immediate(0) : 0;
  d.effect(EINSUM_SIM_SYNC, [=](Warp &warp, const Inst &, Mask lanes) {
    if (form != Wait)
      warp.copies.commit(lanes);
    if (form != Commit)
      warp.copies.wait(lanes, pending);
  });
  return true;
}

} // namespace einsum::sim
