// The counted figures that stand in for speed, and the target of each.

#include "Report.h"

#include "einsum/Schedule/Roofline.h"

#include <cmath>

namespace einsum::run {

/// A launch whose floor is shorter than this is dominated by its latency, and
/// has too little work to fill the chip or to repay a large tile.
constexpr double substantialSeconds = 5e-6;

/// Rows that start inside a sector cannot help moving bytes they do not use.
static double bytesTarget(const Record &record) {
  double target = 0.90;
  for (const auto &[shape, type] : record.tensors) {
    if (precisionOf(type) < 24 && !isIntegral(type) && !shape.empty() &&
        shape.back() * 2 % 32 != 0)
      return 0.60;
    if (llvm::any_of(shape, [](int64_t n) { return n > 1 && n % 2 == 1; }))
      target = 0.75;
  }
  return target;
}

static void addProfileFigures(const Record &record, const Profile &profile,
                              std::vector<Counted> &figures) {
  double flops = 0, issued = 0, loaded = 0, tileBytes = 0;
  double dram = 0, operands = 0, busy = 0, seconds = 0;
  bool memoryBound = true;
  for (const LaunchProfile &launch : profile.launches) {
    if (!launch.addsPartials)
      memoryBound = !launch.arithmeticBound;
    bool substantial =
        launch.seconds - findTarget(record.target)->reached.launchSeconds >=
        substantialSeconds;
    if (launch.arithmeticBound && launch.floorSeconds >= substantialSeconds) {
      flops += launch.flopsUseful;
      issued += launch.flopsIssued / launch.passes;
      loaded += static_cast<double>(launch.counters.load_bytes_total);
      tileBytes += launch.flopsUseful / launch.tileIntensity;
    }
    if (memoryBound) {
      dram += launch.dramBytes;
      operands += launch.operandBytes;
    }
    if (substantial) {
      busy += launch.busy * launch.seconds;
      seconds += launch.seconds;
    }
  }
  auto ratio = [](double a, double b) { return b > 0 ? a / b : NAN; };
  const Figures &totals = profile.totals;
  figures.insert(figures.end(),
                 {{"shared", totals.sharedRatio(), 1.05, /*isCeiling=*/true},
                  {"load", totals.loadEfficiency(), bytesTarget(record)},
                  {"store", totals.storeEfficiency(), bytesTarget(record)},
                  {"coalescing", totals.coalescing(), 0.5},
                  {"reuse", ratio(tileBytes, loaded), 0.85},
                  {"useful", ratio(flops, issued), 0.85},
                  {"dram", ratio(dram, operands), 1.15, /*isCeiling=*/true},
                  {"busy", ratio(busy, seconds), 0.85}});
}

std::vector<Counted> countedFigures(const Record &record) {
  std::vector<Counted> figures;
  if (record.profile)
    addProfileFigures(record, *record.profile, figures);
  if (const std::optional<Assembly> &assembly = record.assembly)
    for (auto [name, value] : {std::pair{"spill", assembly->spillBytes},
                               {"stack", assembly->stackBytes},
                               {"notes", std::ssize(assembly->notes)}})
      figures.push_back(
          {name, static_cast<double>(value), 0, /*isCeiling=*/true});
  return figures;
}

} // namespace einsum::run
