#include "einsum/Schedule/Select.h"

#include "Staging.h"
#include "Threads.h"
#include "Tilings.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringMap.h"

using namespace einsum;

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

namespace {
/// Prices tilings in full, each with its best threads and staging.
class Search {
public:
  Search(const Problem &problem, const Machine &machine, Pinned pinned)
      : problem(problem), machine(machine), model(problem, machine, pinned) {}
  void run(Family family);

  std::vector<Candidate> candidates;

private:
  /// Infinite if no schedule with this tiling fits the machine.
  double price(const Tiling &tiling, Family family);
  void refine(Tiling tiling, double seconds, Family family);

  const Problem &problem;
  const Machine &machine;
  CostModel model;
  llvm::StringMap<double> prices;
};
} // namespace

double Search::price(const Tiling &tiling, Family family) {
  Schedule schedule;
  schedule.axes = tiling;
  auto [entry, isNew] = prices.try_emplace(schedule.str(), HUGE_VAL);
  if (!isNew)
    return entry->second;
  size_t before = candidates.size();
  if (family < Family::Matrix)
    addCandidates(problem, machine, model, schedule, candidates);
  for (int side = 0; family >= Family::Matrix && side < 2; ++side) {
    schedule.instruction =
        fittingInstruction(problem, schedule.axes, *machine.target, family);
    if (schedule.instruction)
      addCandidates(problem, machine, model, schedule, candidates);
    schedule.axes = swapSides(std::move(schedule.axes));
  }
  for (const Candidate &candidate : llvm::drop_begin(candidates, before))
    entry->second = std::min(entry->second, candidate.estimate.seconds);
  return entry->second;
}

/// Halves and doubles tile sizes for as long as that helps. A change by a
/// quarter can fill the last wave better, and is priced in full only if the
/// quick estimate gains by it.
void Search::refine(Tiling tiling, double seconds, Family family) {
  constexpr int rounds = 3;
  auto guess = [&](const Tiling &axes) {
    return model
        .estimateTiling(llvm::to_vector(llvm::make_pointer_range(axes)), family)
        .seconds;
  };
  for (int round = 0; round < rounds; ++round) {
    Tiling start = tiling;
    double startSeconds = guess(start);
    for (auto [number, axis] : llvm::enumerate(start)) {
      double extent = problem.extentOf(axis).typical(problem.facts);
      llvm::SmallVector<int, 4> tiles{axis.tile % 2 == 0 ? axis.tile / 2 : 0,
                                      axis.tile < extent ? axis.tile * 2 : 0};
      if (int quarter = static_cast<int>(llvm::bit_floor(axis.tile / 4U));
          family >= Family::Matrix && axis.role != Role::K && quarter >= 4 &&
          axis.tile % quarter == 0 && axis.tile < extent)
        tiles.append({axis.tile - quarter, axis.tile + quarter});
      for (auto [place, tile] : llvm::enumerate(tiles)) {
        Schedule trial;
        trial.axes = start;
        trial.axes[number].tile = tile;
        if (tile == 0 || tile > maxTile ||
            !checkSchedule(problem, trial, machine).empty() ||
            (place >= 2 && guess(trial.axes) >= startSeconds))
          continue;
        if (double price = this->price(trial.axes, family); price < seconds) {
          seconds = price;
          tiling = trial.axes;
        }
      }
    }
    if (tiling == start)
      return;
  }
}

void Search::run(Family family) {
  // The quick estimate cannot tell what will fit, so those that do not fit give
  // their places to the next.
  constexpr int finalists = 15, proposals = 200;
  prices.clear();
  const Tiling *best = nullptr;
  double lowest = HUGE_VAL;
  int fitted = 0;
  std::vector<Tiling> tilings =
      proposeTilings(problem, model, *machine.target, family, proposals);
  for (const Tiling &tiling : tilings) {
    double seconds = price(tiling, family);
    if (seconds < lowest)
      std::tie(best, lowest) = std::pair(&tiling, seconds);
    if (std::isfinite(seconds) && ++fitted == finalists)
      break;
  }
  if (best)
    refine(*best, lowest, family);
}

/// Puts the larger side on the left, or else the one with the output's fastest
/// loop, so that the order of the operands does not steer the search. A
/// schedule holds for either order.
static Problem orderSides(Problem problem) {
  auto rank = [&](Use side) {
    double elements = 0, nearest = HUGE_VAL;
    for (const Operand &operand : problem.operands)
      elements += operand.use == side ? problem.typicalElements(operand) : 0;
    for (auto [loop, stride] : llvm::enumerate(problem.operands.back().strides))
      if (stride != 0 && problem.roleOf(static_cast<int>(loop)) ==
                             (side == Use::Lhs ? Role::M : Role::N))
        nearest = std::min(nearest, std::abs(stride.typical(problem.facts)));
    return std::pair(elements, -nearest);
  };
  if (rank(Use::Rhs) > rank(Use::Lhs))
    for (Operand &operand : problem.operands)
      if (operand.isTermInput())
        operand.use = operand.use == Use::Lhs ? Use::Rhs : Use::Lhs;
  return problem;
}

std::vector<Candidate> einsum::rankSchedules(const Problem &problem,
                                             const Machine &machine,
                                             Pinned pinned) {
  Problem ordered = orderSides(problem);
  Search search(ordered, machine, pinned);
  llvm::SmallVector<Family, 3> families = familiesFor(problem, machine);
  for (Family family : families)
    search.run(family);
  for (Family family : {Family::Blocked, Family::Stream})
    if (search.candidates.empty() && family < families.back())
      search.run(family);
  std::vector<Candidate> candidates = std::move(search.candidates);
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
