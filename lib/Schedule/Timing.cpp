// The time that a kernel's work takes, and the stages and split that shorten
// it.

#include "Work.h"
#include "einsum/Schedule/Roofline.h"

using namespace einsum;

// Estimates that vary little between chips.
constexpr double memoryLatencyClocks = 700;
constexpr double blockStartClocks = 150;
/// Setting up barriers, and fetching the tensor maps.
constexpr double producerStartClocks = 900;
/// It also waits for the first to drain, and then for memory.
constexpr double secondLaunchSeconds = 4.5e-6;
constexpr double schedulers = 4;
/// Between the instructions of a warp that has no other to take turns with.
constexpr double loneWarpClocks = 4;
constexpr double l2BytesPerClock = 56;
constexpr double l2SpeedOverDram = 2.6;
/// The first and last wave of blocks load, compute and store in step, and so
/// leave each unit idle for about this share of a wave.
constexpr double rampShare = 0.3;
/// So does a block that has its multiprocessor to itself, all the time.
constexpr double lockstepShare = 0.2;
/// What a byte from a crowded slice of L2 costs, beside one from DRAM.
constexpr double crowdedShare = 0.3;
/// What ptxas may need beyond the estimate.
constexpr double spareRegisters = 24;
/// The longest main loop, in instructions of one warp, that the instruction
/// cache and a short compile time allow. A chain may have more, since one step
/// of it must sum over a whole tile of the link.
constexpr double maxStepInstructions = 1500;

static double clocksOf(const Demand &demand) {
  return overlap({demand.mathClocks, demand.memoryPasses,
                  demand.instructions / schedulers,
                  demand.l2Bytes / l2BytesPerClock});
}

/// Half-used sectors, bank conflicts, small tiles and idle multiprocessors cost
/// cache space, queue slots and power that the times miss.
double CostModel::wastePenalty(const Work &work, bool mathBound,
                               double busyShare, double seconds) {
  auto shortfall = [](double value, double wanted) {
    return std::max(0.0, wanted - value);
  };
  double penalty = 1 + 0.6 * shortfall(work.sectorUse, 0.92) +
                   2 * shortfall(work.sectorUse, 0.65);
  if (work.touchedBytes > 0)
    penalty += 1.5 * shortfall(work.askedBytes / work.touchedBytes, 0.6);
  if (work.idealPasses > 0)
    penalty += shortfall(work.idealPasses / work.passes, 1);
  // A short kernel gains more from spreading thin.
  if (seconds > launchSeconds)
    penalty += 0.6 * (shortfall(busyShare, 0.87) +
                      (mathBound ? shortfall(work.reuse, 0.9) : 0));
  return penalty;
}

using Work = CostModel::Work;

static double busyClocksPerStep(const Work &work) {
  return overlap({clocksOf(work.step), work.boxClocks,
                  work.producerInstructions * loneWarpClocks / schedulers});
}

/// How much longer than a multiprocessor's units a few warps take.
static double spreadOf(const Work &work) {
  return std::max(1.0, schedulers / work.warps);
}

/// How long a step would take a block with the multiprocessor to itself.
static double loneClocksPerStep(const Work &work, int stages) {
  double step = busyClocksPerStep(work) * spreadOf(work) + work.inStep.waits;
  // Two warpgroups take turns, so neither's waits stop the tensor cores.
  if (work.shared.stage > 0)
    step += work.warpgroups && work.warps > 4 ? stepLatencyClocks / 4
                                              : stepLatencyClocks;
  if (work.directLoads || stages == 1)
    return step + memoryLatencyClocks;
  return overlap(
      {step, (memoryLatencyClocks + work.step.l2Bytes / l2BytesPerClock) /
                 (stages - 1)});
}

double einsum::waitsPerStep(const Work &work, int stages) {
  return loneClocksPerStep(work, stages) -
         busyClocksPerStep(work) * spreadOf(work);
}

double CostModel::secondsOf(const Work &work, const Estimate &choice) const {
  const Target &target = *machine.target;
  double blocks = work.blocks * choice.split;
  double steps = work.innerSteps * std::ceil(work.outerSteps / choice.split);
  double busy = clocksOf(work.once.plus(work.step, steps)) +
                steps * (busyClocksPerStep(work) - clocksOf(work.step));
  double alone = blockStartClocks +
                 steps * loneClocksPerStep(work, choice.stages) +
                 clocksOf(work.once) * spreadOf(work) + work.inOnce.waits;
  double filling = choice.stages > 1 ? memoryLatencyClocks : 0;
  if (!work.warpgroups)
    alone += std::exchange(filling, 0);
  else
    filling += producerStartClocks;

  // Other resident blocks fill its idle time, as far as they have work.
  double idle = std::max(alone - busy, 1.0);
  auto wave = [&](double together) {
    return together * busy + idle * std::exp((1 - together) * busy / idle);
  };
  double queue = std::ceil(blocks / target.multiprocessors);
  double waves = std::floor(queue / choice.residentBlocks);
  double last = queue - waves * choice.residentBlocks;
  double clocks = filling + waves * wave(choice.residentBlocks) +
                  (last > 0 ? wave(last) : 0);

  double l2Bytes = blocks * (steps * work.step.l2Bytes + work.once.l2Bytes);
  double seconds =
      overlap({clocks / target.clockHz, work.dramBytes / dramRate(target),
               l2Bytes / (l2SpeedOverDram * dramRate(target))});
  double phases =
      rampShare * std::min(1.0, std::sqrt(choice.residentBlocks) / queue);
  if (!work.warpgroups)
    phases += lockstepShare / choice.residentBlocks;
  seconds *= 1 + phases / (steps * std::max(work.inStep.steps, 1.0) +
                           work.inOnce.steps);
  if (choice.split > 1)
    seconds += secondLaunchSeconds + 2 * blocks * work.sums *
                                         problem.accumulatorBytes /
                                         dramRate(target);
  bool mathBound = blocks * work.once.plus(work.step, steps).mathClocks /
                       (target.multiprocessors * target.clockHz) >
                   work.operandBytes / dramRate(target);
  // Every block of a chain reads the same small operands, which lie in a few
  // slices of L2.
  if (work.isChain && !mathBound)
    seconds *= 1 + crowdedShare * std::max(0.0, l2Bytes / work.dramBytes - 1);
  double busyShare = blocks / (queue * target.multiprocessors);
  return (seconds + launchSeconds) *
         wastePenalty(work, mathBound, busyShare, seconds);
}

void CostModel::trySplits(const Work &work, Estimate choice,
                          Estimate &best) const {
  auto consider = [&](double split) {
    // Parts of equal length, none of them empty.
    if (!pinned.split)
      split = std::ceil(work.outerSteps /
                        std::ceil(work.outerSteps / std::max(split, 1.0)));
    choice.split = static_cast<int>(split);
    choice.seconds = secondsOf(work, choice);
    if (choice.seconds < best.seconds)
      best = choice;
  };
  consider(pinned.split.value_or(1));
  double slots = machine.target->multiprocessors;
  if (pinned.split || work.outerSteps < 2 ||
      work.blocks > 2 * slots * choice.residentBlocks)
    return;
  for (int queue : {1, choice.residentBlocks, 2 * choice.residentBlocks,
                    4 * choice.residentBlocks})
    if (double split = std::floor(slots * queue / work.blocks); split > 1)
      consider(split);
}

Estimate CostModel::finish(const Work &work, bool tryStages) const {
  if (work.warpgroups)
    return finishWarpgroups(work);
  const Target &target = *machine.target;
  Estimate best;
  double threads = work.warps * warpSize;
  double registers = std::ceil(work.registers / 8) * 8;
  if (work.registers > maxRegistersPerThread - spareRegisters ||
      registers * threads > registersPerMultiprocessor ||
      std::max(work.step.instructions - work.inStep.repeats,
               (work.once.instructions - work.inOnce.repeats) / 2) >
          maxStepInstructions * (work.isChain ? 2.5 : 1) * work.warps)
    return best;

  int deepest = work.shared.stage == 0 || work.inStep.steps > 0 ? 1
                : !work.asyncOnly                               ? 2
                : tryStages                                     ? 4
                                                                : 3;
  deepest = pinned.stages.value_or(
      static_cast<int>(std::min<double>(deepest, work.steps())));
  int shallowest = pinned.stages.value_or(std::min(deepest, 2));
  for (int stages = shallowest; stages <= deepest; ++stages) {
    double shared = work.shared.peak(stages);
    if (shared > static_cast<double>(machine.sharedBytes))
      break;
    Estimate choice;
    choice.stages = stages;
    choice.registers = static_cast<int>(work.registers);
    choice.residentBlocks = static_cast<int>(std::min<double>(
        {maxResidentBlocks, target.threadsPerMultiprocessor / threads,
         registersPerMultiprocessor / (registers * threads),
         static_cast<double>(target.sharedBytesPerMultiprocessor) /
             (shared +
              (target.hasAsyncCopy() ? sharedBytesReservedPerBlock : 0))}));

    trySplits(work, choice, best);
  }
  return best;
}

Estimate CostModel::finishWarpgroups(const Work &work) const {
  constexpr int deepest = 8;
  Estimate best;
  for (int resident = pinned.resident.value_or(1);
       resident <= pinned.resident.value_or(2); ++resident) {
    RegisterSplit registers =
        splitRegisters(static_cast<int>(work.warps) * warpSize, resident,
                       work.boxes, work.gathers);
    if (!registers.holds(
            static_cast<int64_t>(work.sums / (work.warps * warpSize))) ||
        work.registers + spareRegisters > registers.consumer ||
        work.producerRegisters + spareRegisters / 2 > registers.producer)
      continue;
    int64_t room =
        std::min(machine.sharedBytes,
                 machine.target->sharedBytesPerMultiprocessor / resident -
                     sharedBytesReservedPerBlock);
    auto fits = [&](int stages) {
      return sharedBytesOf(static_cast<int64_t>(work.shared.stage), stages,
                           static_cast<int64_t>(work.shared.epilogue),
                           true) <= room;
    };
    Estimate choice{.stages = pinned.stages.value_or(deepest),
                    .registers = registers.atStart,
                    .residentBlocks = resident};
    while (!pinned.stages && choice.stages > 2 && !fits(choice.stages))
      --choice.stages;
    if (fits(choice.stages))
      trySplits(work, choice, best);
  }
  return best;
}
