#include "Report.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"

#include <cmath>

namespace einsum::run {
namespace {

namespace json = llvm::json;
using llvm::format;
using llvm::raw_ostream;

/// A right-aligned number, with '!' after it if it misses its target.
void printCell(raw_ostream &out, const char *form, double value, int width,
               bool missed = false) {
  std::string text = "-";
  if (!std::isnan(value)) {
    text.clear();
    llvm::raw_string_ostream(text) << format(form, value);
  }
  out << llvm::right_justify(text, width) << (missed ? '!' : ' ');
}

void printTitles(raw_ostream &out, std::initializer_list<const char *> titles,
                 int width) {
  for (const char *title : titles)
    out << llvm::right_justify(title, width) << ' ';
}

std::vector<std::string> findMisses(const Record &record) {
  std::vector<std::string> names;
  for (const Counted &figure : countedFigures(record))
    if (figure.missed())
      names.emplace_back(figure.name);
  return names;
}

void printModel(raw_ostream &out, const Figures &figures) {
  printCell(out, "%.1f", figures.intensity(), 7);
  printCell(out, "%.1f", figures.seconds * 1e6, 8);
}

void printLaunchRow(raw_ostream &out, const Columns &columns,
                    const LaunchProfile &launch) {
  out << llvm::left_justify("  " + launch.kernel, columns.nameWidth + 15);
  printCell(out, "%.0e", launch.comparison.maxError(), 7);
  double reuse = launch.intensity() / launch.tileIntensity;
  for (double value :
       {launch.sharedRatio(), launch.loadEfficiency(), launch.storeEfficiency(),
        launch.coalescing(), launch.arithmeticBound ? reuse : NAN,
        launch.usefulShare(), launch.trafficRatio(), launch.busy})
    printCell(out, "%.2f", value, 6);
  printModel(out, launch);
  out.indent(columns.assembly ? 18 : 0).indent(columns.timing ? 10 : 0);
  out << ' ' << launch.schedule << '\n';
}

void printFigures(raw_ostream &out, const Figures &figures) {
  const einsum_sim_counters &counters = figures.counters;
  auto pair = [&](const char *title, double a, const char *between, double b) {
    out << format("  %-18s %.6g %s %.6g\n", title, a, between, b);
  };
  pair("shared wavefronts", counters.shared_wavefronts, "for an ideal",
       counters.shared_wavefronts_ideal);
  pair("load bytes", counters.load_bytes_used, "used of",
       counters.load_bytes_moved);
  pair("store bytes", counters.store_bytes_used, "used of",
       counters.store_bytes_moved);
  pair("FLOPs", figures.flopsUseful, "useful of", figures.flopsIssued);
  pair("warp instructions", counters.instructions[EINSUM_SIM_MATRIX],
       "matrix of", counters.warp_instructions);
  if (counters.request_sector_bytes > 0)
    out << format("  coalescing         %.3f\n", figures.coalescing());
  out << format("  modelled time      %.4g us, for a floor of %.4g us\n",
                figures.seconds * 1e6, figures.floorSeconds * 1e6);
}

void printProfile(raw_ostream &out, const Profile &profile) {
  for (const LaunchProfile &launch : profile.launches) {
    const einsum_sim_counters &counters = launch.counters;
    out << launch.kernel << ": " << launch.schedule << "\n  "
        << counters.grid[0] * counters.grid[1] * counters.grid[2]
        << " blocks of "
        << counters.block[0] * counters.block[1] * counters.block[2]
        << " threads and " << counters.shared_bytes << " shared bytes, "
        << counters.blocks_run << " simulated; occupancy "
        << format("%.2f", launch.occupancy) << "; bound by "
        << (launch.arithmeticBound ? "arithmetic" : "memory") << '\n';
    printFigures(out, launch);
  }
  if (profile.launches.size() > 1) {
    out << "all " << profile.launches.size() << " launches:\n";
    printFigures(out, profile.totals);
  }
}

/// Whether every result had a box that was evaluated through the launches.
bool hasSourceBox(const Record &record) {
  return record.checked == "sampled blocks" && record.sourceElements > 0 &&
         record.sourceOmission.empty();
}

json::Value textOf(const std::string &text) {
  return json::isUTF8(text) ? text : json::fixUTF8(text);
}

json::Value finiteOrNull(double value) {
  return std::isfinite(value) ? json::Value(value) : nullptr;
}

} // namespace

void printHeader(raw_ostream &out, const Columns &columns) {
  out << llvm::left_justify("case", columns.nameWidth) << " type   target ";
  printTitles(out, {"error"}, 7);
  if (columns.profile) {
    printTitles(out,
                {"shared", "load", "store", "coal", "reuse", "useful", "dram",
                 "busy", " flop/B", "model us"},
                6);
  }
  if (columns.assembly)
    printTitles(out, {"regs", "spill", "stack"}, 5);
  if (columns.timing)
    printTitles(out, {"time us"}, 9);
  out << (columns.profile ? " schedule\n" : " checked\n");
}

void printRow(raw_ostream &out, const Columns &columns, const Record &record,
              bool launches) {
  out << llvm::left_justify(record.name, columns.nameWidth) << ' '
      << llvm::left_justify(record.types, 6) << ' '
      << llvm::left_justify(record.target, 7);
  if (!record.failure.empty() || !record.refusal.empty()) {
    out << (!record.refusal.empty() ? " refused as expected: "
            : record.wrong          ? " WRONG: "
                                    : " ERROR: ")
        << record.failure << record.refusal << '\n';
    return;
  }
  printCell(out, "%.0e",
            record.checked.empty() ? NAN : record.comparison.maxError(), 7);
  std::vector<Counted> figures = countedFigures(record);
  if (columns.profile && record.profile) {
    for (const Counted &figure : figures)
      if (figure.target > 0)
        printCell(out, "%.2f", figure.value, 6, figure.missed());
    printModel(out, record.profile->totals);
  }
  if (const std::optional<Assembly> &assembly = record.assembly) {
    printCell(out, "%.0f", assembly->registers, 5);
    for (int64_t bytes : {assembly->spillBytes, assembly->stackBytes})
      printCell(out, "%.0f", bytes, 5, bytes > 0);
    for (const std::string &note : assembly->notes)
      out << ' ' << note << '!';
  }
  if (columns.timing)
    printCell(out, "%.1f", record.timing ? record.timing->median * 1e6 : NAN,
              9);
  if (!columns.profile || !record.profile || record.profile->launches.empty()) {
    out << ' ' << record.checked
        << (hasSourceBox(record) ? " + source box\n" : "\n");
    return;
  }
  const std::vector<LaunchProfile> &all = record.profile->launches;
  out << ' ' << std::ranges::max(all, {}, &Figures::seconds).schedule;
  if (all.size() > 1)
    out << " (of " << all.size() << " launches)";
  out << '\n';
  if (launches && all.size() > 1)
    for (const LaunchProfile &launch : all)
      printLaunchRow(out, columns, launch);
}

void printDetails(raw_ostream &out, const Record &record) {
  if (record.variant.empty())
    return;
  out << record.name << ": " << record.target << ", " << record.variant
      << " variant, " << record.launches
      << (record.launches == 1 ? " launch, " : " launches, ")
      << record.workspaceBytes << " bytes of workspace\n";
  if (record.profile)
    printProfile(out, *record.profile);
  if (const std::optional<Assembly> &assembly = record.assembly)
    out << "ptxas: " << assembly->registers << " registers, "
        << assembly->spillBytes << " bytes spilled, " << assembly->stackBytes
        << " bytes of stack" << (assembly->notes.empty() ? "" : ", notes ")
        << llvm::join(assembly->notes, " ") << '\n';
  for (const Counted &figure : countedFigures(record))
    if (figure.missed())
      out << format("missed: %s is %.3g, for a target of %.3g\n", figure.name,
                    figure.value, figure.target);
  if (const std::optional<Timing> &timing = record.timing)
    out << format("time: %.2f us a call (batches from %.2f to %.2f)\n",
                  timing->median * 1e6, timing->fastest * 1e6,
                  timing->slowest * 1e6);
  if (record.repeats > 0)
    out << "bits: the same in " << record.repeats << " calls\n";
  if (!record.simulatorBits.empty())
    out << "bits beside the simulator's: " << record.simulatorBits << '\n';
  if (!record.checked.empty() && record.failure.empty())
    out << "check passed (" << record.checked
        << "): " << record.comparison.count() << " elements, largest error "
        << format("%.2g", record.comparison.maxError()) << '\n';
  if (hasSourceBox(record) && record.failure.empty())
    out << "check passed (source box): " << record.sourceElements
        << " elements\n";
  if (!record.sourceOmission.empty())
    out << "not compared with the source: " << record.sourceOmission << '\n';
}

json::Value toJSON(const Record &record) {
  json::Array shapes;
  for (const auto &tensor : record.tensors)
    shapes.push_back(json::Array(tensor.first));
  json::Object object{
      {"name", textOf(record.name)},
      {"group", record.group},
      {"subscripts", textOf(record.subscripts)},
      {"tensor_shapes", std::move(shapes)},
      {"dtype", record.types},
      {"target", record.target},
      {"variant", record.variant},
      {"status", record.failure.empty() ? "ok"
                 : record.wrong         ? "wrong"
                                        : "error"},
      {"message", textOf(record.failure + record.refusal)},
      {"compile_seconds", record.compileSeconds},
      {"launches", record.launches},
      {"flops", record.flops},
      {"workspace_bytes", record.workspaceBytes},
      {"misses", json::Array(findMisses(record))},
  };
  json::Object counted;
  for (const Counted &figure : countedFigures(record))
    counted[figure.name] = json::Object{{"value", finiteOrNull(figure.value)},
                                        {"target", figure.target}};
  object["counted"] = std::move(counted);
  if (!record.checked.empty())
    object["check"] =
        json::Object{{"method", record.checked},
                     {"elements", record.comparison.count()},
                     {"max_error", finiteOrNull(record.comparison.maxError())},
                     {"source_elements", record.sourceElements},
                     {"source_omitted", textOf(record.sourceOmission)}};
  if (!record.cause.empty())
    object["cause"] = record.cause;
  if (record.outOfMemory)
    object["out_of_memory"] = true;
  if (record.repeats > 0)
    object["repeats"] = record.repeats;
  if (!record.simulatorBits.empty())
    object["simulator_bits"] = record.simulatorBits;
  if (record.profile)
    object["profile"] = llvm::cantFail(json::parse(toJSON(*record.profile)));
  if (const std::optional<Assembly> &assembly = record.assembly)
    object["ptxas"] = json::Object{{"registers", assembly->registers},
                                   {"spill_bytes", assembly->spillBytes},
                                   {"stack_bytes", assembly->stackBytes},
                                   {"notes", json::Array(assembly->notes)},
                                   {"seconds", assembly->seconds}};
  if (const std::optional<Timing> &timing = record.timing)
    object["time"] = json::Object{{"seconds", timing->median},
                                  {"fastest", timing->fastest},
                                  {"slowest", timing->slowest}};
  return json::Value(std::move(object));
}

} // namespace einsum::run
