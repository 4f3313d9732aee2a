// The figures that are derived from a profile's counts, and their JSON.

#include "einsum/Check/Profile.h"

#include "llvm/Support/JSON.h"

#include <cmath>

namespace einsum::check {

template <typename A, typename B>
static double ratio(A numerator, B denominator) {
  return denominator > 0
             ? static_cast<double>(numerator) / static_cast<double>(denominator)
             : NAN;
}

double Figures::sharedRatio() const {
  return ratio(counters.shared_wavefronts, counters.shared_wavefronts_ideal);
}
double Figures::loadEfficiency() const {
  return ratio(counters.load_bytes_used, counters.load_bytes_moved);
}
double Figures::storeEfficiency() const {
  return ratio(counters.store_bytes_used, counters.store_bytes_moved);
}
double Figures::coalescing() const {
  return ratio(counters.request_bytes, counters.request_sector_bytes);
}
double Figures::intensity() const {
  return ratio(flopsUseful, counters.load_bytes_total);
}
double Figures::trafficRatio() const { return ratio(dramBytes, operandBytes); }
double LaunchProfile::usefulShare() const {
  return ratio(flopsUseful * passes, flopsIssued);
}

static llvm::json::Value finiteOrNull(double value) {
  return std::isfinite(value) ? llvm::json::Value(value) : nullptr;
}

static llvm::json::Value count(double value) {
  return value < 0x1p63 ? llvm::json::Value(std::llround(value)) : value;
}

static llvm::json::Object describe(const Figures &figures) {
  const einsum_sim_counters &counters = figures.counters;
  // In the order of einsum_sim_class.
  constexpr const char *classNames[EINSUM_SIM_NUM_CLASSES] = {
      "integer", "float", "move",       "matrix", "global",
      "shared",  "local", "async_copy", "sync",   "control"};
  llvm::json::Object instructions;
  for (int i = 0; i < EINSUM_SIM_NUM_CLASSES; ++i)
    instructions[classNames[i]] = counters.instructions[i];
  // With no request, none was wasted.
  double coalescing = counters.request_sector_bytes ? figures.coalescing() : 1;
  return llvm::json::Object{
      {"shared_wavefronts", counters.shared_wavefronts},
      {"shared_wavefronts_ideal", counters.shared_wavefronts_ideal},
      {"load_bytes_used", counters.load_bytes_used},
      {"load_bytes_moved", counters.load_bytes_moved},
      {"store_bytes_used", counters.store_bytes_used},
      {"store_bytes_moved", counters.store_bytes_moved},
      {"load_bytes_total", counters.load_bytes_total},
      {"coalescing", coalescing},
      {"flops_useful", count(figures.flopsUseful)},
      {"flops_issued", count(figures.flopsIssued)},
      {"max_error", finiteOrNull(figures.comparison.maxError())},
      {"elements_checked", figures.comparison.count()},
      {"blocks_run", counters.blocks_run},
      {"thread_instructions", counters.thread_instructions},
      {"warp_instructions", counters.warp_instructions},
      {"instructions", std::move(instructions)},
      {"operand_bytes", count(figures.operandBytes)},
      {"modelled_dram_bytes", count(figures.dramBytes)},
      {"modelled_seconds", finiteOrNull(figures.seconds)},
      {"modelled_floor_seconds", finiteOrNull(figures.floorSeconds)},
      {"multiprocessors_busy", finiteOrNull(figures.busy)},
  };
}

std::string toJSON(const Profile &profile) {
  llvm::json::Array launches;
  for (const LaunchProfile &launch : profile.launches) {
    llvm::json::Object object = describe(launch);
    object["kernel"] = launch.kernel;
    object["schedule"] = launch.schedule;
    object["grid"] = llvm::json::Array(launch.counters.grid);
    object["block"] = llvm::json::Array(launch.counters.block);
    object["shared_bytes"] = launch.counters.shared_bytes;
    object["occupancy"] = launch.occupancy;
    object["bound"] = launch.arithmeticBound ? "arithmetic" : "memory";
    launches.push_back(std::move(object));
  }
  llvm::json::Object object = describe(profile.totals);
  object["launches"] = launches.size();
  object["per_launch"] = std::move(launches);
  std::string text;
  llvm::raw_string_ostream(text) << llvm::json::Value(std::move(object));
  return text;
}

} // namespace einsum::check
