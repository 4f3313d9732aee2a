// Searches for the contraction order of a network in a JSON file, and prints it
// as JSON. docs/order.md describes both.

#include "einsum/Compiler/InputFiles.h"
#include "einsum/Compiler/OutputFiles.h"
#include "einsum/Compiler/Spelling.h"
#include "einsum/Drivers/Drivers.h"
#include "einsum/Order/Order.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/JSON.h"

#include <chrono>
#include <ctime>
#include <fstream>

using namespace llvm;
namespace order = einsum::order;

namespace {

struct Flags {
  cl::OptionCategory category{"Options"};
  cl::opt<std::string> input{cl::Positional, cl::Required,
                             cl::desc("<network.json | ->")};
  cl::opt<double> seconds{"seconds", cl::cat(category),
                          cl::desc("The budget in seconds")};
  cl::opt<uint64_t> steps{
      "steps", cl::cat(category),
      cl::desc("The budget in steps, which gives one order on every machine")};
  cl::opt<bool> cpuTime{
      "cpu-time", cl::cat(category),
      cl::desc("Count the CPU time of all threads, not wall-clock time")};
  cl::opt<unsigned> threads{"threads", cl::cat(category),
                            cl::desc("The most threads (default: one a core)")};
  cl::opt<std::string> memoryLimit{"memory-limit", cl::value_desc("16GB"),
                                   cl::cat(category),
                                   cl::desc("Slice until the workspace fits")};
  cl::opt<unsigned> itemSize{"item-size", cl::init(4), cl::cat(category),
                             cl::desc("The bytes in an element (default 4)")};
  cl::opt<uint64_t> seed{"seed", cl::cat(category),
                         cl::desc("The seed of the search")};
};

} // namespace

static constexpr int reportVersion = 1;
static constexpr int networkVersion = 1;

static Expected<order::Network> toNetwork(const json::Value &value) {
  order::Network network;
  std::vector<std::vector<uint64_t>> tensors;
  std::vector<uint64_t> output;
  json::Path::Root root("network");
  json::ObjectMapper mapper(value, root);
  if (!mapper || !mapper.map("inputs", tensors) ||
      !mapper.map("output", output) || !mapper.map("sizes", network.sizes))
    return root.getError();
  tensors.push_back(output);
  for (const std::vector<uint64_t> &tensor : tensors) {
    for (uint64_t label : tensor)
      if (label >= network.sizes.size())
        return createStringError("index " + Twine(label) + " has no extent");
    network.inputs.emplace_back(tensor.begin(), tensor.end());
  }
  network.output = network.inputs.back();
  network.inputs.pop_back();
  return network;
}

static Expected<order::Options> makeOptions(const Flags &flags) {
  order::Options options{
      .itemSize = flags.itemSize, .seed = flags.seed, .threads = flags.threads};
  if (flags.seconds.getNumOccurrences())
    options.seconds = flags.seconds;
  if (flags.steps.getNumOccurrences())
    options.steps = flags.steps;
  if (flags.memoryLimit.getNumOccurrences()) {
    einsum::Result<int64_t> bytes = einsum::parseByteCount(flags.memoryLimit);
    if (!bytes.ok())
      return createStringError("--memory-limit: " + bytes.status().message());
    options.memoryLimit = *bytes;
  }
  options.clock = [cpuTime = flags.cpuTime.getValue()] {
    if (cpuTime)
      return static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
    auto now = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration<double>(now).count();
  };
  if (errs().is_displayed())
    options.progress = [](const order::Progress &progress) {
      errs() << format("%3.0f%%, cost 2^%.2f \r", 100 * progress.fraction,
                       progress.log2Cost);
      return true;
    };
  return options;
}

/// getrusage would count the peak of the process that started this one.
static std::optional<uint64_t> findPeakBytes() {
  std::ifstream status("/proc/self/status");
  uint64_t kibibytes = 0;
  for (std::string word; status >> word;)
    if (word == "VmHWM:" && status >> kibibytes)
      return kibibytes * 1024;
  return std::nullopt;
}

static std::string formatReport(const order::Order &found, double seconds) {
  std::string text;
  raw_string_ostream os(text);
  json::OStream out(os);
  auto count = [&](StringRef key, const order::BigCount &value) {
    out.attributeBegin(key);
    out.rawValue(value.toString());
    out.attributeEnd();
  };
  out.object([&] {
    out.attribute("version", reportVersion);
    count("cost", found.cost);
    count("width", found.width);
    count("workspace_bytes", found.workspaceBytes);
    out.attribute("optimal", found.optimal);
    out.attribute("search_seconds", seconds);
    out.attribute("search_peak_bytes", findPeakBytes());
    out.attribute("sliced", found.sliced);
    out.attribute("path", found.path);
  });
  return text + "\n";
}

static Error search(const Flags &flags) {
  Expected<order::Options> options = makeOptions(flags);
  if (!options)
    return options.takeError();
  if (Error error = einsum::checkOutputFiles(einsum::OutputFile{"-"},
                                             flags.input.getValue()))
    return error;
  auto value = einsum::readJSONFile(flags.input, networkVersion);
  if (!value.ok())
    return createStringError(Twine(value.status().message()));
  Expected<order::Network> network = toNetwork(*value);
  if (!network)
    return createFileError(flags.input, network.takeError());
  order::Error error;
  double start = options->clock();
  std::optional<order::Order> found = findOrder(*network, *options, error);
  if (!found)
    return createStringError(error.message);
  return einsum::writeOutputFiles(
      einsum::OutputFile{"-", formatReport(*found, options->clock() - start)});
}

int einsum::einsumOrderMain(int argc, char **argv) {
  einsum::turnSignalsIntoErrors();
  Flags flags;
  cl::HideUnrelatedOptions(flags.category);
  cl::ParseCommandLineOptions(
      argc, argv, "Finds the contraction order of a tensor network\n");
  if (Error error = search(flags)) {
    errs() << "error: " << toString(std::move(error)) << "\n";
    return 1;
  }
  return 0;
}
