#include "einsum/Schedule/Select.h"

#include "Threads.h"
#include "Tilings.h"

#include "llvm/ADT/STLExtras.h"

using namespace einsum;

namespace {
enum class Staging : uint8_t { Never, Perhaps, Always };
} // namespace

/// Whether an operand that the arithmetic holds as `mapped.held` should pass
/// through shared memory.
static Staging judgeStaging(const Problem &problem, const Schedule &schedule,
                            const Operand &operand,
                            const OperandMapping &mapped) {
  if (schedule.instruction && operand.isTermInput())
    return Staging::Always;
  int warpBits = static_cast<int>(schedule.warps.size());
  Request direct = estimateRequest(mapped.view, mapped.held, problem.facts);
  Request copied = estimateRequest(
      mapped.view,
      copyLayout(mapped.view, mapped.held.shape, warpBits, problem.facts),
      problem.facts);
  double directUse = direct.bytesUsed / (direct.sectors * sectorBytes);
  double copiedUse = copied.bytesUsed / (copied.sectors * sectorBytes);
  double sharers = operand.use == Use::Output
                       ? 1
                       : std::exp2(llvm::count(mapped.held.lanes, Bit()));
  if (directUse * sharers < 0.55 && copiedUse > 1.3 * directUse)
    return Staging::Always;
  // A load that touches more cache lines than a copy holds up the others.
  if (direct.count * direct.sectors > 1.1 * copied.count * copied.sectors ||
      direct.count > 1.5 * copied.count)
    return Staging::Perhaps;
  return direct.runs > 1.5 * copied.runs ? Staging::Always : Staging::Never;
}

static Candidate chooseStaging(const Problem &problem, const Machine &machine,
                               const CostModel &model, Schedule schedule) {
  schedule.staged.clear();
  Mapping mapping = mapSchedule(problem, schedule, *machine.target);
  llvm::SmallVector<int> open;
  for (auto [number, operand] : llvm::enumerate(problem.operands)) {
    Staging staging =
        judgeStaging(problem, schedule, operand, mapping.operands[number]);
    if (staging == Staging::Perhaps)
      open.push_back(static_cast<int>(number));
    if (staging == Staging::Always ||
        (staging == Staging::Perhaps && operand.isTermInput()))
      schedule.staged.push_back(static_cast<int>(number));
  }

  Candidate best{schedule, model.estimate(schedule)};
  if (schedule.usesWarpgroups() && schedule.cluster == 1 &&
      !model.pins().cluster && pairedAxis(problem, schedule)) {
    schedule.cluster = 2;
    if (Estimate estimate = model.estimate(schedule);
        estimate.seconds < best.estimate.seconds)
      best = {schedule, estimate};
  }
  for (int operand : open) {
    Schedule trial = best.schedule;
    if (trial.isStaged(operand))
      llvm::erase(trial.staged, operand);
    else
      trial.staged.insert(llvm::lower_bound(trial.staged, operand), operand);
    if (Estimate estimate = model.estimate(trial);
        estimate.seconds < best.estimate.seconds)
      best = {std::move(trial), estimate};
  }
  best.schedule.stages = best.estimate.stages;
  best.schedule.split = best.estimate.split;
  if (best.schedule.usesWarpgroups())
    best.schedule.resident = best.estimate.residentBlocks;
  return best;
}

static void addCandidates(const Problem &problem, const Machine &machine,
                          const CostModel &model, const Schedule &partial,
                          std::vector<Candidate> &candidates) {
  for (Schedule &schedule : partial.hasThreads()
                                ? std::vector{partial}
                                : proposeThreads(problem, partial)) {
    Candidate candidate =
        chooseStaging(problem, machine, model, std::move(schedule));
    if (std::isfinite(candidate.estimate.seconds))
      candidates.push_back(std::move(candidate));
  }
}

static bool isFaster(const Candidate &lhs, const Candidate &rhs) {
  return lhs.estimate.seconds < rhs.estimate.seconds;
}

/// The families that could win, the likeliest first.
static llvm::SmallVector<Family, 3> familiesFor(const Problem &problem,
                                                const Machine &machine) {
  const Target &target = *machine.target;
  double extents[4] = {1, 1, 1, 1};
  for (int loop = 0; loop < static_cast<int>(problem.loops.size()); ++loop)
    extents[static_cast<int>(problem.roleOf(loop))] *=
        problem.typicalExtent(loop);
  auto [batch, m, n, k] = extents;
  bool twoSided = llvm::any_of(problem.operands, [](const Operand &operand) {
    return operand.use == Use::Rhs;
  });
  if (!twoSided || k == 1 || m * n == 1)
    return {Family::Stream};

  llvm::SmallVector<Family, 3> families;
  double narrowest = std::min({m, n, k});
  bool matrix = problem.multiplicand && std::min(m, n) > 1 &&
                matrixRate(target, *problem.multiplicand) > 0;
  if (matrix && machine.warpgroups && target.hasWarpgroups() &&
      problem.matrixProducts == 1 && problem.multiplicand != Multiplicand::F64)
    families.push_back(Family::Warpgroup);
  if (matrix)
    families.push_back(Family::Matrix);
  if (!matrix || narrowest < 16)
    families.push_back(Family::Blocked);
  if (narrowest < 8)
    families.push_back(Family::Stream);
  return families;
}

std::vector<Candidate> einsum::rankSchedules(const Problem &problem,
                                             const Machine &machine,
                                             Pinned pinned) {
  constexpr size_t finalists = 15;
  const Target &target = *machine.target;
  CostModel model(problem, machine, pinned);
  std::vector<Candidate> candidates;
  auto search = [&](Family family, size_t count) {
    for (Tiling &tiling :
         proposeTilings(problem, model, target, family, count)) {
      Schedule schedule;
      schedule.axes = std::move(tiling);
      if (family < Family::Matrix) {
        addCandidates(problem, machine, model, schedule, candidates);
        continue;
      }
      for (int side = 0; side < 2; ++side) {
        schedule.instruction =
            fittingInstruction(problem, schedule.axes, target, family);
        if (schedule.instruction)
          addCandidates(problem, machine, model, schedule, candidates);
        schedule.axes = swapSides(std::move(schedule.axes));
      }
    }
  };
  for (Family family : familiesFor(problem, machine))
    search(family, finalists);
  if (candidates.empty())
    search(Family::Stream, 16 * finalists);
  llvm::stable_sort(candidates, isFaster);
  return candidates;
}

std::optional<Candidate> einsum::completeSchedule(const Problem &problem,
                                                  const Machine &machine,
                                                  const Schedule &partial,
                                                  Pinned pinned) {
  std::vector<Candidate> candidates;
  addCandidates(problem, machine, CostModel(problem, machine, pinned), partial,
                candidates);
  if (candidates.empty())
    return std::nullopt;
  return *llvm::min_element(candidates, isFaster);
}
