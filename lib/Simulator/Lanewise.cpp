//===- Lanewise.cpp - Arithmetic on all the lanes of a warp ---------------===//

#include "Lanewise.h"

#include "Machine.h"

#include <cfenv>

namespace einsum::sim {

static constexpr unsigned maxSourceWords = 8;
static constexpr unsigned maxResultWords = 4;

static void compute(const Inst &inst, const Lanes *slots, const Slot *sources,
                    Lanes *result) {
  if (inst.rounding < 0)
    return inst.compute(inst, slots, sources, result);
  std::fesetround(inst.rounding);
  inst.compute(inst, slots, sources, result);
  std::fesetround(FE_TONEAREST);
}

/// Runs the instruction with several values in place of the undefined bytes.
/// The bytes of the result that change are the undefined ones.
static void probe(const Warp &warp, const Inst &inst, Taint *taints) {
  static constexpr uint8_t fillers[][maxSourceWords] = {
      {0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00},
      {0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF},
      {0x7B, 0xC4, 0x35, 0x8A, 0x59, 0xE6, 0x13, 0xAC},
      {0xC2, 0x3D, 0x4B, 0x71, 0x96, 0x2F, 0xD8, 0x67}};
  Slot sources[maxSourceWords];
  for (unsigned source = 0, word = 0; source < inst.sources.size(); ++word)
    if (inst.reads[word] == inst.sources[source])
      sources[source++] = word;

  Lanes operands[maxSourceWords], first[maxResultWords], other[maxResultWords];
  for (const auto &filler : fillers) {
    for (unsigned word = 0; word < inst.reads.size(); ++word) {
      const Taint taint = warp.taints[inst.reads[word]];
      const Lanes &actual = warp.slots[inst.reads[word]];
      for (unsigned lane = 0; lane < warpSize; ++lane) {
        uint32_t undefined = 0;
        for (unsigned byte = 0; byte < 4; ++byte)
          undefined |= (taint.bytes[byte] >> lane & 1) * 0xFF << 8 * byte;
        operands[word][lane] = (actual[lane] & ~undefined) |
                               (filler[word] * 0x01010101U & undefined);
      }
    }
    bool isFirst = &filler == &fillers[0];
    compute(inst, operands, sources, isFirst ? first : other);
    for (unsigned word = 0; !isFirst && word < inst.writes.size(); ++word)
      for (unsigned byte = 0; byte < 4; ++byte) {
        Mask changed = 0;
        for (unsigned lane = 0; lane < warpSize; ++lane)
          changed |= Mask(((first[word][lane] ^ other[word][lane]) &
                           0xFFU << 8 * byte) != 0)
                     << lane;
        taints[word].bytes[byte] |= changed;
      }
  }
}

[[gnu::noinline]] static void spreadTaint(Warp &warp, const Inst &inst,
                                          Mask lanes, Mask undefined) {
  Taint taints[maxResultWords] = {};
  if (inst.bytePrecise)
    probe(warp, inst, taints);
  uint32_t origin = warp.originOfOperands(inst, lanes);
  for (unsigned word = 0; word < inst.writes.size(); ++word) {
    Taint &taint = warp.taints[inst.writes[word]];
    taint.assign(lanes, inst.bytePrecise ? 0 : undefined);
    for (unsigned byte = 0; byte < 4; ++byte)
      taint.bytes[byte] |= taints[word].bytes[byte] & lanes;
    warp.origins[inst.writes[word]] = origin;
  }
}

void runLanewise(Warp &warp, const Inst &inst, Mask lanes) {
  Lanes results[maxResultWords];
  compute(inst, warp.slots.data(), inst.sources.data(), results);
  Mask undefined = 0;
  for (Slot slot : inst.reads)
    undefined |= warp.taints[slot].any();
  undefined &= lanes;
  if (undefined)
    spreadTaint(warp, inst, lanes, undefined);

  const Lanes *result = results;
  for (Slot slot : inst.writes) {
    if (!undefined)
      warp.taints[slot].assign(lanes);
    copyLanes(warp.slots[slot], *result++, lanes);
  }
}

Comparison Comparison::decode(Decoder &d, Type type, Type result) {
  static constexpr uint8_t ordered[] = {
      Equal, Less | Greater, Less, Less | Equal, Greater, Greater | Equal};
  Comparison comparison{};
  if (int index = d.takeOneOf({"eq", "ne", "lt", "le", "gt", "ge"});
      index >= 0) {
    d.check(index < 2 || type.kind != Type::Bits, "untyped bits have no order");
    comparison.outcomes = ordered[index];
  } else if (type.kind == Type::Unsigned) {
    comparison.outcomes = ordered[2 + d.expectOneOf({"lo", "ls", "hi", "hs"})];
  } else if (type.isFloat() && d.take("num")) {
    comparison.outcomes = Less | Equal | Greater;
  } else {
    d.check(type.isFloat(), "expected a comparison that suits the type");
    index = d.expectOneOf({"equ", "neu", "ltu", "leu", "gtu", "geu", "nan"});
    comparison.outcomes = Unordered | (index < 6 ? ordered[index] : 0);
  }

  static constexpr uint8_t tables[] = {0b1010, 0b1000, 0b1110, 0b0110};
  int combine = d.takeOneOf({"and", "or", "xor"});
  comparison.table = tables[combine + 1];
  comparison.trueValue =
      result == f32 ? std::bit_cast<uint32_t>(1.0F) : lowBits(result.bits);
  d.check(result == pred ||
              (result.bits == 32 && !result.packed && !type.packed),
          "the simulator does not know this type of result");
  d.expectOperands(combine < 0 ? 3 : 4);
  if (result == pred && d.operand(0).kind == Operand::Pair)
    for (const Operand &half : d.operand(0).elements)
      d.write(half, pred);
  else
    d.write(0, result);
  d.read(1, type);
  d.read(2, type);
  if (combine < 0)
    d.read(Operand{}, pred);
  else if (readNegatable(d, 3))
    comparison.table = (comparison.table >> 2 | comparison.table << 2) & 0xF;
  return comparison;
}

} // namespace einsum::sim
