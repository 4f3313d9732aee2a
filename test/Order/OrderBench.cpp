// Measures the order search on a folder of networks. docs/order.md describes
// the files and the method.

#include "einsum/Order/Order.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <algorithm>
#include <chrono>
#include <ctime>
#include <numeric>
#include <random>

#include <sys/resource.h>

using namespace llvm;
namespace order = einsum::order;

namespace {

struct Flags {
  cl::OptionCategory category{"Benchmark options"};
  cl::opt<std::string> folder{"networks", cl::Required, cl::cat(category),
                              cl::desc("The folder of the networks")};
  cl::opt<std::string> records{"records", cl::cat(category),
                               cl::desc("A file of best known costs")};
  cl::list<std::string> only{"only", cl::CommaSeparated, cl::cat(category),
                             cl::desc("The networks to run (default: all)")};
  cl::opt<double> seconds{"seconds", cl::cat(category),
                          cl::desc("The budget of each search in seconds")};
  cl::opt<uint64_t> steps{"steps", cl::cat(category),
                          cl::desc("The budget of each search in steps")};
  cl::opt<bool> cpuTime{"cpu-time", cl::cat(category),
                        cl::desc("Count CPU time, for a busy machine")};
  cl::opt<unsigned> threads{"threads", cl::cat(category),
                            cl::desc("Threads (default: one on each core)")};
  cl::opt<uint64_t> memoryLimit{"memory-limit", cl::cat(category),
                                cl::desc("Slice to this workspace in bytes")};
  cl::opt<unsigned> itemSize{"item-size", cl::init(8), cl::cat(category),
                             cl::desc("The bytes in an element (default: 8)")};
  cl::opt<uint64_t> seed{"seed", cl::cat(category),
                         cl::desc("The first seed of shuffle and search")};
  cl::opt<unsigned> runs{"runs", cl::init(1), cl::cat(category),
                         cl::desc("The seeds to try on each network")};
};

} // namespace

static Expected<json::Value> readJson(const std::string &path) {
  auto buffer = MemoryBuffer::getFile(path);
  if (!buffer)
    return createFileError(path, buffer.getError());
  StringRef text = (*buffer)->getBuffer();
  text.consume_front("\xef\xbb\xbf");
  Expected<json::Value> value = json::parse(text);
  if (!value)
    return createFileError(path, value.takeError());
  return value;
}

/// Reads a network, and renumbers its tensors and labels at random so that the
/// search gains nothing from the order in which they were written.
static Expected<order::Network> readShuffled(const std::string &path,
                                             uint64_t seed) {
  Expected<json::Value> value = readJson(path);
  if (!value)
    return value.takeError();
  std::vector<std::vector<uint64_t>> tensors;
  std::vector<uint64_t> output, sizes;
  json::Path::Root root("network");
  json::ObjectMapper mapper(*value, root);
  if (!mapper || !mapper.map("inputs", tensors) ||
      !mapper.map("output", output) || !mapper.map("sizes", sizes))
    return createFileError(path, root.getError());

  std::mt19937_64 random(seed);
  std::vector<order::Label> renamed(sizes.size());
  std::iota(renamed.begin(), renamed.end(), 0);
  llvm::shuffle(renamed.begin(), renamed.end(), random);
  llvm::shuffle(tensors.begin(), tensors.end(), random);
  tensors.push_back(output);
  order::Network network;
  network.sizes.resize(sizes.size());
  for (size_t label = 0; label < sizes.size(); ++label)
    network.sizes[renamed[label]] = sizes[label];
  for (const std::vector<uint64_t> &tensor : tensors) {
    std::vector<order::Label> &labels = network.inputs.emplace_back();
    for (uint64_t label : tensor) {
      if (label >= sizes.size())
        return createFileError(path, createStringError("index " + Twine(label) +
                                                       " has no extent"));
      labels.push_back(renamed[label]);
    }
  }
  network.output = network.inputs.back();
  network.inputs.pop_back();
  return network;
}

static Expected<std::vector<std::string>> listNetworks(const Flags &flags) {
  std::vector<std::string> names(flags.only.begin(), flags.only.end());
  if (!names.empty())
    return names;
  std::error_code error;
  for (sys::fs::directory_iterator entry(flags.folder, error), end;
       !error && entry != end; entry.increment(error))
    if (sys::path::extension(entry->path()) == ".json")
      names.emplace_back(sys::path::stem(entry->path()));
  if (error)
    return createFileError(flags.folder, error);
  if (names.empty())
    return createStringError("'" + flags.folder + "' holds no .json file");
  llvm::sort(names);
  return names;
}

static order::Options makeOptions(const Flags &flags) {
  order::Options options;
  options.itemSize = flags.itemSize;
  options.threads = flags.threads;
  if (flags.seconds.getNumOccurrences())
    options.seconds = flags.seconds;
  if (flags.steps.getNumOccurrences())
    options.steps = flags.steps;
  if (flags.memoryLimit.getNumOccurrences())
    options.memoryLimit = flags.memoryLimit;
  options.clock = [cpuTime = flags.cpuTime.getValue()] {
    if (cpuTime)
      return static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
    auto now = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration<double>(now).count();
  };
  return options;
}

static std::optional<double> findRecord(const json::Value &records,
                                        StringRef name) {
  const json::Object *all = records.getAsObject();
  const json::Object *entry = all ? all->getObject(name) : nullptr;
  return entry ? entry->getNumber("best_known") : std::nullopt;
}

static Error runAll(const Flags &flags) {
  Expected<std::vector<std::string>> names = listNetworks(flags);
  if (!names)
    return names.takeError();
  Expected<json::Value> records =
      flags.records.empty() ? json::Value(nullptr) : readJson(flags.records);
  if (!records)
    return records.takeError();

  order::Options options = makeOptions(flags);
  outs()
      << "network            tensors seed log2 cost   above log2 width sliced"
         "  seconds\n";
  for (const std::string &name : *names)
    for (unsigned run = 0; run < flags.runs; ++run) {
      options.seed = flags.seed + run;
      Expected<order::Network> network =
          readShuffled(flags.folder + "/" + name + ".json", options.seed);
      if (!network)
        return network.takeError();
      order::Error error;
      double start = options.clock();
      std::optional<order::Order> found = findOrder(*network, options, error);
      double seconds = options.clock() - start;
      if (!found)
        return createStringError(name + ": " + error.message);
      double cost = found->cost.log2();
      outs() << format("%-18s %7zu %4llu %9.3f", name.c_str(),
                       network->inputs.size(),
                       static_cast<unsigned long long>(options.seed), cost);
      if (std::optional<double> record = findRecord(*records, name))
        outs() << format(" %+7.3f", cost - *record);
      else
        outs() << "       -";
      outs() << format(" %10.2f %6zu %8.4f\n", found->width.log2(),
                       found->sliced.size(), seconds);
      outs().flush();
    }
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  outs() << "peak memory: " << usage.ru_maxrss / 1024 << " MiB\n";
  return Error::success();
}

int main(int argc, char **argv) {
  Flags flags;
  cl::HideUnrelatedOptions(flags.category);
  cl::ParseCommandLineOptions(argc, argv, "Measures the order search\n");
  if (Error error = runAll(flags)) {
    errs() << "error: " << toString(std::move(error)) << "\n";
    return 1;
  }
  return 0;
}
