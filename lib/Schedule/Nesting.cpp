#include "Nesting.h"

using namespace einsum;
using Work = CostModel::Work;

void einsum::priceHandover(const Problem &problem, const Schedule &schedule,
                           const Mapping &mapping, int link,
                           const Layout &written, const Target &target,
                           Handover &handover) {
  const Operand &operand = problem.operands[link];
  const Layout &held = mapping.operands[link].held;
  if (holdsAlike(written, held)) {
    handover.registers = wordsIn(held, operand);
    return;
  }
  auto users = sharedUsers(problem, schedule, mapping, link, target);
  users.front().layout = written;
  SharedLayout shared =
      bestSharedLayout(held.shape, users, operand.elementBytes);
  handover.cost = estimateCost(users, shared, operand.elementBytes);
  handover.sharedBytes = static_cast<double>(
      llvm::alignTo(shared.elements() * operand.elementBytes, phaseBytes));
  constexpr double epilogueBatch = 32;
  handover.registers =
      handover.inTerm ? registersToRead(schedule, users.back(), shared, operand)
                      : std::min(wordsIn(held, operand), epilogueBatch);
}

/// The two kernels take turns, so each needs only what the other keeps.
static double registersOf(const Work &reader, const Work &feeder,
                          const Handover &handover) {
  // About half of what is not a sum is an address that a loop keeps.
  auto addresses = [&](const Work &work) {
    double rest = work.registers - baseRegisters - work.sumRegisters;
    return handover.inLoop ? rest / 2 : 0;
  };
  bool keepsSums = handover.inLoop || !handover.inTerm;
  return std::max(reader.registers + handover.registers + addresses(feeder),
                  feeder.registers + addresses(reader) +
                      (keepsSums ? reader.sumRegisters : 0));
}

Work einsum::nest(Work reader, const Work &feeder, int stages,
                  const Handover &handover) {
  double steps = feeder.steps();
  double runs = handover.inTerm ? reader.steps() : 1;
  Demand run = feeder.once.plus(feeder.step, steps);
  const SharedCost &cost = handover.cost;
  run.instructions += cost.instructions;
  run.memoryPasses += cost.passes + 3 * (cost.passes - cost.idealPasses);
  if (runs * run.mathClocks > reader.steps() * reader.step.mathClocks)
    reader.reuse = feeder.reuse;
  Demand &demand = handover.inTerm ? reader.step : reader.once;
  demand = demand.plus(run, 1);

  Work::Nested &nested = handover.inTerm ? reader.inStep : reader.inOnce;
  nested.waits = feeder.inOnce.waits +
                 (stages > 0 || !handover.inTerm
                      ? steps * waitsPerStep(feeder, std::max(stages, 1))
                      : feeder.inStep.waits) +
                 (handover.sharedBytes > 0 ? stepLatencyClocks : 0);
  nested.repeats = feeder.inOnce.repeats + feeder.inStep.repeats +
                   (steps - 1) * feeder.step.instructions;
  nested.steps = feeder.inOnce.steps +
                 (stages > 0 ? steps * std::max(feeder.inStep.steps, 1.0)
                             : feeder.inStep.steps);
  if (stages == 0 && handover.inTerm) {
    reader.directLoads |= feeder.directLoads;
    reader.asyncOnly &= feeder.asyncOnly;
  }

  reader.registers = registersOf(reader, feeder, handover);
  reader.shared.add(feeder.shared, stages, handover.sharedBytes,
                    handover.inTerm);
  if (double bytes = handover.steadyBytes; bytes > 0) {
    Demand copy{0, 2 * bytes / phaseBytes, 2 * bytes / (vectorBytes * warpSize),
                std::min(bytes, feeder.step.l2Bytes)};
    reader.shared.hold(bytes);
    reader.step = reader.step.plus(copy, -1);
    reader.once = reader.once.plus(copy, 1);
  }
  reader.warps = std::max(reader.warps, feeder.warps);
  reader.dramBytes += feeder.dramBytes;
  reader.operandBytes += feeder.operandBytes;
  reader.sectorUse = std::min(reader.sectorUse, feeder.sectorUse);
  reader.askedBytes += runs * feeder.askedBytes;
  reader.touchedBytes += runs * feeder.touchedBytes;
  reader.passes += runs * (feeder.passes + cost.passes);
  reader.idealPasses += runs * (feeder.idealPasses + cost.idealPasses);
  return reader;
}
