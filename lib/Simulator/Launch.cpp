//===- Launch.cpp - Spreads a launch over host threads --------------------===//

#include "Machine.h"

#include <algorithm>
#include <cfenv>
#include <system_error>
#include <thread>

namespace einsum::sim {
namespace {

/// Keeps the caller's rounding and flush-to-zero settings out of the results.
class DefaultFloatEnvironment {
public:
  DefaultFloatEnvironment() {
    std::fegetenv(&saved);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatEnvironment(const DefaultFloatEnvironment &) = delete;
  DefaultFloatEnvironment &operator=(const DefaultFloatEnvironment &) = delete;
  ~DefaultFloatEnvironment() { std::fesetenv(&saved); }

private:
  std::fenv_t saved{};
};

} // namespace

static void add(einsum_sim_counters &total, const einsum_sim_counters &part) {
  using Words = std::array<uint64_t, sizeof(total) / sizeof(uint64_t)>;
  auto sum = std::bit_cast<Words>(total);
  std::ranges::transform(sum, std::bit_cast<Words>(part), sum.begin(),
                         std::plus());
  total = std::bit_cast<einsum_sim_counters>(sum);
}

static std::vector<uint64_t> clustersOf(const std::vector<uint64_t> &blocks,
                                        const LaunchShape &shape) {
  std::vector<uint64_t> clusters;
  for (uint64_t block : blocks) {
    if (block >= volume(shape.grid))
      fail(InvalidValue, "block %lu was selected, but the grid has %lu", block,
           volume(shape.grid));
    clusters.push_back(
        linearize(divide(delinearize(block, shape.grid), shape.cluster),
                  divide(shape.grid, shape.cluster)));
  }
  std::ranges::sort(clusters);
  clusters.erase(std::ranges::unique(clusters).begin(), clusters.end());
  return clusters;
}

void runLaunch(Launch &launch,
               const std::optional<std::vector<uint64_t>> &blocks,
               unsigned threads, einsum_sim_counters &counters) {
  std::vector<uint64_t> chosen;
  if (blocks)
    chosen = clustersOf(*blocks, launch.shape);
  uint64_t count =
      blocks ? chosen.size()
             : volume(divide(launch.shape.grid, launch.shape.cluster));
  std::atomic<uint64_t> next = 0;
  std::optional<Fault> firstFault;

  auto work = [&] {
    DefaultFloatEnvironment environment;
    std::optional<Cluster> cluster;
    uint64_t index = 0;
    auto record = [&](Fault fault) {
      std::scoped_lock lock(launch.mutex);
      if (index < launch.firstFault) {
        launch.firstFault = index;
        firstFault = std::move(fault);
      }
    };
    try {
      for (uint64_t turn = next++; turn < count; turn = next++) {
        index = blocks ? chosen[turn] : turn;
        if (index > launch.firstFault)
          break;
        if (!cluster)
          cluster.emplace(launch);
        cluster->run(index);
      }
    } catch (Fault &fault) {
      record(std::move(fault));
    } catch (const std::bad_alloc &) {
      record(
          {OutOfMemory, "the host has no room to run " + launch.kernel.name});
    }
    std::scoped_lock lock(launch.mutex);
    if (cluster)
      add(counters, cluster->counters);
  };

  {
    std::vector<std::jthread> helpers;
    try {
      while (helpers.size() + 1 < std::min<uint64_t>(threads, count))
        helpers.emplace_back(work);
    } catch (const std::system_error &) {
      printDiagnostic("warning", "the host refused a thread; running on fewer");
    }
    work();
  }
  if (firstFault)
    throw Fault(*firstFault);
  counters.warnings = launch.warnedLines.size();
  for (uint64_t flops : counters.flops)
    counters.flops_issued += flops;
  for (uint64_t instructions : counters.instructions)
    counters.warp_instructions += instructions;
}

} // namespace einsum::sim
