#include "Nesting.h"

#include "einsum/Schedule/Mirror.h"

using namespace einsum;
using llvm::ArrayRef;
using Work = CostModel::Work;

Handover einsum::startHandover(const Problem &reader, ArrayRef<Axis> axes) {
  bool inTerm = reader.operands[linkedInputOf(reader)].isTermInput();
  return {inTerm, inTerm && !takesOneStep(reader, axes)};
}

Layout einsum::linkOnReaderAxes(const Chain &chain, ArrayRef<Schedule> before,
                                const Layout &result, ArrayRef<Axis> read) {
  std::optional<Pairs> pairs =
      pairAxes(chain, before.size() - 1, before.back().axes, read);
  return onReaderAxes(result, pairs.value_or(Pairs()), read.size());
}

Handover einsum::priceHandover(const Chain &chain, ArrayRef<Schedule> before,
                               const Layout &result, const Schedule &schedule,
                               const Mapping &mapping, const Target &target) {
  const Problem &problem = chain.kernels[before.size()];
  Handover handover = startHandover(problem, schedule.axes);
  handover.steadyBytes =
      steadyBytesOf(chain, before.size() - 1, before.back(), schedule);
  int link = linkedInputOf(problem);
  const Operand &operand = problem.operands[link];
  const Layout &held = mapping.operands[link].held;
  Layout written = linkOnReaderAxes(chain, before, result, schedule.axes);
  if (holdsAlike(written, held)) {
    handover.registers = wordsIn(held, operand);
    return handover;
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
  return handover;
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
  Demand run = feeder.once.plus(feeder.step, steps);
  run.instructions += handover.cost.instructions;
  run.memoryPasses += handover.cost.passes;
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
  return reader;
}

static Work countChain(const Chain &chain, ArrayRef<Schedule> schedules,
                       const Machine &machine) {
  Work work;
  Layout result;
  int stages = 0;
  for (auto [number, problem, schedule] :
       llvm::enumerate(chain.kernels, schedules)) {
    Mapping mapping = mapSchedule(problem, schedule, *machine.target);
    if (lacksImages(problem, schedule))
      return CostModel(withImages(problem), machine).count(schedule, mapping);
    Work own = CostModel(problem, machine).count(schedule, mapping);
    work = number == 0
               ? own
               : nest(own, work, stages,
                      priceHandover(chain, schedules.take_front(number), result,
                                    schedule, mapping, *machine.target));
    result = mapping.result;
    stages = takesOneStep(problem, schedule.axes) ? 0 : schedule.stages;
  }
  return work;
}

double einsum::estimateSeconds(const Chain &chain, ArrayRef<Schedule> schedules,
                               const Machine &machine) {
  return CostModel(chain.kernels.back(), machine)
      .secondsOf(countChain(chain, schedules, machine), schedules.back());
}

Pace einsum::paceOf(const Chain &chain, ArrayRef<Schedule> schedules,
                    const Machine &machine) {
  return CostModel(chain.kernels.back(), machine)
      .paceOf(countChain(chain, schedules, machine), schedules.back());
}
