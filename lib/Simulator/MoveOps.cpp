//===- MoveOps.cpp - Moves, selections and address conversions ------------===//

#include "Lanewise.h"
#include "Machine.h"

namespace einsum::sim {

static Type pieceType(Decoder &d, Type whole, size_t count) {
  d.check(whole.kind == Type::Bits && (count == 2 || count == 4) &&
              whole.bits / count >= 8,
          "these registers cannot be packed into this type");
  return {Type::Bits, uint8_t(whole.bits / count)};
}

static void decodePack(Decoder &d, Type type) {
  const std::vector<Operand> &pieces = d.operand(1).elements;
  Type piece = pieceType(d, type, pieces.size());
  d.write(0, type);
  for (const Operand &source : pieces)
    d.read(source, piece);
  unsigned bits = piece.bits;
  uint32_t keep = lowBits(bits);
  if (bits == 64)
    lanewise(d, [](uint64_t a, uint64_t b) {
      return Words<4>{uint32_t(a), uint32_t(a >> 32), uint32_t(b),
                      uint32_t(b >> 32)};
    });
  else if (pieces.size() == 2)
    lanewise(d, [=](uint32_t a, uint32_t b) {
      return (a & keep) | uint64_t{b & keep} << bits;
    });
  else if (bits == 32)
    lanewise(d, [](uint32_t a, uint32_t b, uint32_t c, uint32_t e) {
      return Words<4>{a, b, c, e};
    });
  else
    lanewise(d, [=](uint32_t a, uint32_t b, uint32_t c, uint32_t e) {
      return (a & keep) | (b & keep) << bits |
             uint64_t{(c & keep) | (e & keep) << bits} << 2 * bits;
    });
}

static void copyWords(Decoder &d, Type type) {
  if (type.bits == 128)
    return lanewise(d, [](Words<4> value) { return value; });
  withWidth(type,
            [&]<typename U>(U) { lanewise(d, [](U value) { return value; }); });
}

static void decodeUnpack(Decoder &d, Type type) {
  const std::vector<Operand> &pieces = d.operand(0).elements;
  Type piece = pieceType(d, type, pieces.size());
  for (const Operand &result : pieces)
    d.write(result, piece);
  d.read(1, type);
  if (piece.bits >= 32)
    return copyWords(d, type);
  withWidth(type, [&]<typename U>(U) {
    lanewise(d, [bits = piece.bits](U whole) {
      auto at = [&](unsigned index) {
        return uint32_t(uint64_t{whole} >> index * bits & lowBits(bits));
      };
      return Words<4>{at(0), at(1), at(2), at(3)};
    });
  });
}

/// Time is the number of warp instructions that the cluster has executed.
static void decodeTimer(Decoder &d, Type type) {
  d.check(type.bits == d.operand(1).type.bits, "the timer has another size");
  d.write(0, type);
  d.effect(EINSUM_SIM_MOVE, [](Warp &warp, const Inst &inst, Mask lanes) {
    uint64_t time = warp.cluster->steps();
    for (Slot slot : inst.writes) {
      for (unsigned lane : SetBits{lanes})
        warp.setWord(slot, lane, time);
      time >>= 32;
    }
  });
}

static void decodeMov(Decoder &d) {
  Type type = d.takeType();
  d.expectOperands(2);
  if (d.operand(1).kind == Operand::Timer)
    return decodeTimer(d, type);
  auto isList = [](const Operand &operand) {
    return operand.kind == Operand::Vector && operand.elements.size() > 1;
  };
  if (isList(d.operand(0)))
    return decodeUnpack(d, type);
  if (isList(d.operand(1)))
    return decodePack(d, type);
  signature(d, type, {type});
  d.inst.isCopy = true;
  copyWords(d, type);
}

static void decodeSelect(Decoder &d) {
  Type type = d.takeType();
  d.check(type.bits >= 16 && type.bits <= 64,
          "expected a type of 16, 32 or 64 bits");
  d.expectOperands(4);
  d.write(0, type);
  d.read(1, type);
  d.read(2, type);
  bool negated = readNegatable(d, 3);
  withWidth(type, [&]<typename U>(U) {
    lanewise(d, [=](U a, U b, bool c) { return c != negated ? a : b; });
  });
}

static void decodePermute(Decoder &d) {
  // Each mode is four selectors of the default mode, chosen by two bits.
  static constexpr Words<4> modes[] = {
      {0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
      {0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
      {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232}};
  d.expect("b32");
  int mode = d.takeOneOf({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"});
  signature(d, b32, {b32, b32, b32});
  lanewise(d, [=](uint32_t a, uint32_t b, uint32_t selectors) {
    if (mode >= 0)
      selectors = modes[mode][selectors & 3];
    uint32_t result = 0;
    for (unsigned index = 0; index < 4; ++index, selectors >>= 4) {
      uint32_t byte = (selectors & 4 ? b : a) >> 8 * (selectors & 3) & 0xFF;
      result |= (selectors & 8 ? (byte >> 7) * 0xFF : byte) << 8 * index;
    }
    return result;
  });
}

static void decodeCvta(Decoder &d) {
  bool fromGeneric = d.take("to");
  Space space = d.takeSpace();
  d.check(space != Space::Generic, "expected a state space");
  d.expect("u64");
  signature(d, b64, {b64});
  uint64_t window = windowOf(space);
  lanewise(d, [=](uint64_t address) {
    return fromGeneric ? address - window : address + window;
  });
}

static void decodeIsSpace(Decoder &d) {
  Space space = d.takeSpace();
  signature(d, pred, {b64});
  lanewise(d, [=](uint64_t address) {
    return spaceOf(address) ==
           (space == Space::Cluster ? Space::Shared : space);
  });
}

static void decodeMapAddress(Decoder &d) {
  d.requireVersion(90);
  d.take("shared::cluster");
  Type type = d.expectOneOf({"u32", "u64"}) ? b64 : b32;
  signature(d, type, {type, b32});
  withWidth(type, [&]<typename U>(U) {
    lanewise(d, [](U address, uint32_t rank) -> U {
      constexpr uint32_t field = ~uint32_t{0} << rankShift;
      return (address & ~U{field}) |
             (rank < 0xFF ? (rank + 1) << rankShift : field);
    });
  });
}

bool decodeMove(Decoder &d) {
  static constexpr OpcodeEntry opcodes[] = {
      {"mov", decodeMov},          {"selp", decodeSelect},
      {"prmt", decodePermute},     {"cvta", decodeCvta},
      {"isspacep", decodeIsSpace}, {"mapa", decodeMapAddress}};
  return d.dispatch(opcodes, EINSUM_SIM_MOVE, /*bytePrecise=*/true);
}

} // namespace einsum::sim
