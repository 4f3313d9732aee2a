// Tunes one kernel at a time, keeping the winners so far. A candidate is judged
// by the time of the whole functions that it changes, so that the launches of a
// split sum and the state of the cache count too.

#include "einsum/Check/Roundoff.h"
#include "einsum/Check/Simulator.h"
#include "einsum/Check/WholeRun.h"
#include "einsum/Compiler/Spelling.h"
#include "einsum/Compiler/Tuning.h"
#include "einsum/Schedule/Target.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

#include <mutex>

using namespace einsum;

namespace {
/// A rival must be faster by this factor, or the difference may be noise.
constexpr double clearGain = 1.01;

/// One function, with its arguments and what the untuned code gives for them.
struct Subject {
  check::Arguments arguments;
  std::vector<check::Array> expected;
};

/// The code of every function with some choice of schedules, and its times.
struct Trial {
  plan::Package package;
  std::vector<double> seconds;
  /// The time of the changed functions, in the best trial so far and in this.
  double before = 0, after = 0;

  double total() const { return llvm::sum_of(seconds); }
};

class Tuner {
public:
  Tuner(const Source &source, CompileOptions options,
        const TuneOptions &tuneOptions, const runtime::Device &device)
      : source(source), options(std::move(options)), tuneOptions(tuneOptions),
        device(device) {}

  Result<Tuning> run() {
    Result<Trial> untuned = attempt();
    EINSUM_TRY(untuned.status());
    best = std::move(*untuned);
    for (const auto &[key, schedules] : candidates)
      total += schedules.size() - 1;
    Tuning tuning;
    for (const auto &[key, schedules] : candidates) {
      Result<Tuning::Winner> winner = tuneKernel(key, schedules);
      EINSUM_TRY(winner.status());
      tuning.winners[key] = std::move(*winner);
    }
    return tuning;
  }

private:
  Result<Tuning::Winner> tuneKernel(const std::string &key,
                                    llvm::ArrayRef<std::string> schedules) {
    Tuning::Winner winner = {schedules.front(), device.properties().name,
                             best.total(), best.total()};
    for (const std::string &schedule : schedules.drop_front()) {
      chosen[key] = schedule;
      Result<Trial> trial = attempt();
      // After a kernel's fault, every later call in the process fails too.
      if (!trial.ok() && !device.synchronize().ok())
        return check::refuse(
            "the schedule '" + schedule +
            "' left the GPU unusable: " + trial.status().message());
      if (tuneOptions.progress)
        tuneOptions.progress(++done, total,
                             trial.ok() ? ""
                                        : "'" + schedule + "' is rejected: " +
                                              trial.status().message());
      if (trial.ok() && trial->after * clearGain < trial->before) {
        winner.schedule = schedule;
        winner.seconds = trial->total();
        best = std::move(*trial);
      }
    }
    chosen[key] = winner.schedule;
    return winner;
  }

  /// Compiles with the chosen schedules, and measures what that changes.
  Result<Trial> attempt() {
    std::mutex mutex;
    options.advisor = [&](const std::string &key,
                          const std::vector<std::string> &ranked) {
      std::scoped_lock lock(mutex);
      if (best.seconds.empty()) {
        std::vector<std::string> &kept = candidates[key];
        for (const std::string &schedule : ranked)
          if (kept.size() < tuneOptions.candidates &&
              !llvm::is_contained(kept, schedule))
            kept.push_back(schedule);
      }
      return chosen[key];
    };
    Result<Compilation> compiled = compile(source, options);
    if (!compiled.ok())
      return check::refuse(compiled.status().message());
    Trial trial = {std::move(compiled->package)};
    for (auto [index, function] : llvm::enumerate(trial.package.functions)) {
      bool isRival = !best.seconds.empty();
      if (isRival && plan::serialize({{function}}) ==
                         plan::serialize({{best.package.functions[index]}})) {
        trial.seconds.push_back(best.seconds[index]);
        continue;
      }
      Result<double> seconds = measure(index, function);
      EINSUM_TRY(seconds.status());
      trial.seconds.push_back(*seconds);
      trial.before += isRival ? best.seconds[index] : 0;
      trial.after += *seconds;
    }
    return trial;
  }

  Result<double> measure(size_t index, const plan::Function &function) {
    bool isFirst = index == subjects.size();
    check::StepReader steps(function);
    if (isFirst) {
      auto arguments = check::Arguments::create(function.signature, {});
      EINSUM_TRY(arguments.status());
      EINSUM_TRY(arguments->chooseData(steps, /*seed=*/0));
      EINSUM_TRY(arguments->makeTensors(function.signature));
      subjects.push_back({std::move(*arguments)});
    }
    Subject &subject = subjects[index];
    auto executable = runtime::Executable::create(function);
    EINSUM_TRY(executable.status());
    check::WholeRun call(**executable, device, subject.arguments);
    EINSUM_TRY(call.upload(/*forTiming=*/true));
    Result<std::vector<check::Array>> outputs = call.execute();
    EINSUM_TRY(outputs.status());
    if (isFirst)
      subject.expected = *outputs;
    Result<check::Comparison> comparison = check::compareSchedules(
        steps, subject.arguments.symbols, subject.arguments.data.fractionBits,
        *outputs, subject.expected);
    EINSUM_TRY(comparison.status());
    if (!comparison->passed())
      return check::refuse("in " + function.name + ", " +
                           comparison->failure());
    Result<check::Timing> timing = call.time();
    EINSUM_TRY(timing.status());
    return timing->median;
  }

  const Source &source;
  CompileOptions options;
  const TuneOptions &tuneOptions;
  const runtime::Device &device;
  std::map<std::string, std::vector<std::string>> candidates;
  std::map<std::string, std::string> chosen;
  std::vector<Subject> subjects;
  Trial best;
  size_t done = 0, total = 0;
};
} // namespace

static Result<runtime::Device *> openGpu() {
  Result<runtime::Driver *> driver = runtime::Driver::open();
  EINSUM_TRY(driver.status());
  if (check::Simulator::isSimulator(**driver))
    return check::refuse("the driver is the simulator");
  return runtime::Device::open(**driver);
}

/// The targets that the options name, or else the one that the source gets.
static Result<std::vector<std::string>>
findTargets(const Source &source, const CompileOptions &options) {
  if (!options.targets.empty())
    return parseTargets(llvm::join(options.targets, ","));
  CompileOptions whole = options;
  whole.stopAfter.clear();
  whole.ptxOnly = whole.portable = whole.explain = false;
  whole.cubins = CubinPolicy::Never;
  Result<Compilation> plain = compile(source, whole);
  EINSUM_TRY(plain.status());
  return std::vector{plain->package.functions.front().variants.front().target};
}

Result<Tuning> einsum::tune(const Source &source, const CompileOptions &options,
                            const TuneOptions &tuneOptions) {
  if (tuneOptions.candidates == 0)
    return compileError("tuning needs at least one candidate");
  if (options.searchSeconds > 0)
    return compileError("tuning needs the same order on every "
                        "compile, which a timed search may not give");
  Result<std::vector<std::string>> targets = findTargets(source, options);
  EINSUM_TRY(targets.status());
  Result<runtime::Device *> device = openGpu();
  if (!device.ok())
    return compileError("tuning needs a GPU: " + device.status().message(),
                        Blame::Environment);

  const runtime::DeviceProperties &properties = (*device)->properties();
  CompileOptions trials = options;
  trials.stopAfter.clear();
  trials.keepSteps = trials.fastOnly = true;
  trials.disabled.emplace_back("size-classes");
  trials.portable = trials.ptxOnly = trials.explain = false;
  std::vector<Target> asked;
  for (const std::string &name : *targets)
    asked.push_back(*findTarget(name));
  const Target *newest = findTargetFor(properties.architecture, asked);
  if (!newest)
    return compileError("no target runs on " + properties.name + ": add sm_" +
                        std::to_string(properties.architecture) +
                        " to the targets");
  trials.targets = {newest->name.str()};
  Result<Tuning> tuning =
      Tuner(source, std::move(trials), tuneOptions, **device).run();
  if (!tuning.ok())
    return compileError(tuning.status().message());
  return std::move(*tuning);
}
