#include "Runner.h"

#include "Outputs.h"
#include "einsum/Compiler/OutputFiles.h"
#include "einsum/Interpreter/Expected.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FormatVariadic.h"

#include <chrono>
#include <sys/file.h>

namespace einsum::run {
namespace {

/// In the units of countWork: about ten seconds of the simulator.
constexpr double maxWholeWork = 3e8;
/// The multiply-adds that the reference may spend on a box of a result: after a
/// whole run of an einsum or of a .mlir file on a GPU, after one on the slower
/// simulator, and beside sampled blocks.
constexpr double einsumBudget = 1e8, fileBudget = 2e9, simulatorBudget = 3e10,
                 blocksBudget = 1e6;
/// A few minutes. One element of a .mlir file's result may cost this much.
constexpr double fileLimit = 1e11;

Status write(llvm::ArrayRef<OutputFile> files) {
  if (llvm::Error error = writeOutputFiles(files))
    return refuse(llvm::toString(std::move(error)));
  return {};
}

/// An exclusive lock on a file, for as long as it lives.
class FileLock {
public:
  /// Waits for the lock. An empty path locks nothing.
  static Result<FileLock> acquire(const std::string &path) {
    FileLock lock;
    if (path.empty())
      return lock;
    lock.file.reset(std::fopen(path.c_str(), "a"));
    if (!lock.file || flock(fileno(lock.file.get()), LOCK_EX) != 0)
      return refuse("cannot lock '" + path + "': " + llvm::sys::StrError());
    return lock;
  }

private:
  std::unique_ptr<FILE, int (*)(FILE *)> file = {nullptr, std::fclose};
};

class FunctionRunner {
public:
  FunctionRunner(const Case &testCase, const Request &request,
                 const Machine &machine, const runtime::Executable &executable,
                 Watchdog &watchdog, Record &record)
      : testCase(testCase), request(request), machine(machine),
        executable(executable), function(executable.function()),
        steps(function), watchdog(watchdog), record(record) {}

  Status run() {
    Result<Arguments> bound =
        bindArguments(function.signature, testCase, request.arguments);
    EINSUM_TRY(bound.status());
    arguments = std::move(*bound);
    for (auto [tensor, view] :
         llvm::zip(function.signature.tensors, arguments.views))
      record.tensors.emplace_back(view.shape, tensor.type);
    Result<size_t> workspace = executable.workspaceBytes(arguments.symbols);
    EINSUM_TRY(workspace.status());
    record.workspaceBytes = *workspace;
    Result<double> flops = countFlops(steps, arguments.symbols);
    EINSUM_TRY(flops.status());
    record.flops = *flops;
    checkSignature();

    Result<bool> whole = runsWhole();
    EINSUM_TRY(whole.status());
    if (request.profile || (request.check && !*whole))
      EINSUM_TRY(sampleBlocks());
    if (*whole)
      EINSUM_TRY(runWhole());
    else if (request.check && record.comparison.passed())
      EINSUM_TRY(compareLaunches());
    record.variant = function.variants[variant].name;
    record.launches = function.variants[variant].launchCount();
    return keepAndAssemble();
  }

private:
  void checkSignature() {
    const auto &[shape, type] = record.tensors.back();
    if (testCase.expectedShape.value_or(shape) != shape ||
        testCase.expectedType.value_or(type) != type)
      record.comparison.fail("the result is " + toString(shape) + " " +
                             plan::elementName(type) +
                             ", which is not what the suite expects");
  }

  Result<bool> runsWhole() {
    bool needsValues =
        !request.outputs.empty() || !request.arguments.operands.empty();
    bool onlyCounts = request.profile || request.ptxas || !request.keep.empty();
    if (needsValues || request.whole || request.time || request.repeat > 1 ||
        request.compareBits)
      return true;
    if ((onlyCounts && !request.check) || request.blocks > 0)
      return false;
    if (machine.gpu())
      return true;
    Result<double> work = countWork(steps, arguments.symbols);
    EINSUM_TRY(work.status());
    if (*work > maxWholeWork && !request.check)
      return refuse("the simulator would take long to run all of this: "
                    "--check runs sampled blocks, and --whole runs them all");
    return *work <= maxWholeWork;
  }

  Status sampleBlocks() {
    Result<Simulator> simulator = machine.simulatorFor(record.target);
    EINSUM_TRY(simulator.status());
    Result<Profile> sampled = profile(executable, steps, *simulator,
                                      {.symbols = arguments.symbols,
                                       .scalars = arguments.scalars,
                                       .misalignments = arguments.misalignments,
                                       .blocks = request.blocks,
                                       .seed = request.arguments.seed,
                                       .modelTraffic = request.profile});
    EINSUM_TRY(sampled.status());
    variant = sampled->variant;
    record.checked = "sampled blocks";
    record.comparison.merge(sampled->totals.comparison);
    if (request.profile)
      record.profile = std::move(*sampled);
    return {};
  }

  Status runWhole() {
    const runtime::Device *device = machine.gpu();
    if (!device) {
      Result<Simulator> simulator = machine.simulatorFor(record.target);
      EINSUM_TRY(simulator.status());
      device = simulator->device;
    }
    EINSUM_TRY(chooseData(arguments, steps, testCase, request.arguments));
    EINSUM_TRY(fillTensors(arguments, function.signature, request.arguments));
    Result<std::vector<Array>> outputs = executeOn(*device);
    EINSUM_TRY(outputs.status());
    if (request.check)
      EINSUM_TRY(compare(*outputs));
    if (request.compareBits)
      EINSUM_TRY(compareWithSimulator(*outputs));
    if (record.comparison.passed())
      return save(*outputs);
    record.timing.reset();
    return {};
  }

  /// All that keeps the device busy, and nothing that only needs the host.
  Result<std::vector<Array>> executeOn(const runtime::Device &device) {
    EINSUM_TRY(executable.prepare(device));
    watchdog.enter(Phase::Waiting);
    Result<FileLock> lock = FileLock::acquire(request.lock);
    watchdog.enter(machine.gpu() ? Phase::Device : Phase::Host);
    llvm::scope_exit leave([&] { watchdog.enter(Phase::Host); });
    EINSUM_TRY(lock.status());
    WholeRun call(executable, device, arguments);
    EINSUM_TRY(call.upload(request.time));
    Result<size_t> chosen = call.chooseVariant();
    EINSUM_TRY(chosen.status());
    variant = *chosen;
    Result<std::vector<Array>> outputs = call.execute();
    EINSUM_TRY(outputs.status());
    if (request.time) {
      bool hasFewBits =
          arguments.data.fractionBits > 0 && request.arguments.operands.empty();
      Result<Timing> timing = hasFewBits ? timeOnFullBits(device) : call.time();
      EINSUM_TRY(timing.status());
      if (machine.isReal())
        record.timing = *timing;
    }
    Result<size_t> unlike = call.countUnlike(*outputs, request.repeat - 1);
    EINSUM_TRY(unlike.status());
    if (*unlike > 0)
      record.comparison.fail(
          llvm::formatv("{0} of {1} calls gave other bits than the first",
                        *unlike, request.repeat));
    else if (request.repeat > 1)
      record.repeats = request.repeat;
    return outputs;
  }

  /// Inputs with few bits draw less power, which would flatter the time.
  Result<Timing> timeOnFullBits(const runtime::Device &device) const {
    Arguments timed = arguments;
    for (auto [index, array] : llvm::enumerate(timed.tensors)) {
      Result<Array> own = Array::create(array.type(), array.view());
      EINSUM_TRY(own.status());
      own->randomize({mixBits(request.arguments.seed, index)});
      array = std::move(*own);
    }
    WholeRun call(executable, device, timed);
    EINSUM_TRY(call.upload(/*forTiming=*/true));
    return call.time();
  }

  /// The simulated chip is the GPU's, since its tensor cores did the sums
  /// whichever target the code is for.
  Status compareWithSimulator(const std::vector<Array> &outputs) {
    Result<double> work = countWork(steps, arguments.symbols);
    EINSUM_TRY(work.status());
    if (*work > maxWholeWork && !request.whole) {
      record.simulatorBits = "too large";
      return {};
    }
    Result<Simulator> simulator = machine.simulatorFor(machine.target());
    EINSUM_TRY(simulator.status());
    WholeRun call(executable, *simulator->device, arguments);
    EINSUM_TRY(call.upload(/*forTiming=*/false));
    Result<std::vector<Array>> simulated = call.execute();
    EINSUM_TRY(simulated.status());
    Comparison bits;
    for (auto [index, actual, expected] :
         llvm::zip(findOutputs(), outputs, *simulated))
      compareBits(actual, expected, function.signature.tensors[index].name,
                  bits);
    // The manual leaves the last bits of these instructions open.
    llvm::StringRef ptx = function.variants[variant].ptx;
    bool approximates = ptx.contains(".approx.") || ptx.contains("div.full.");
    record.simulatorBits = bits.passed()  ? "same"
                           : approximates ? "approximate"
                                          : "different";
    if (!bits.passed() && !approximates)
      record.comparison.fail("the GPU's bits are not the simulator's: " +
                             bits.failure());
    return {};
  }

  /// The indices of the tensors that are written, as `execute` gives them.
  std::vector<size_t> findOutputs() const {
    std::vector<size_t> indices;
    for (auto [index, tensor] : llvm::enumerate(function.signature.tensors))
      if (tensor.role != plan::Role::Input)
        indices.push_back(index);
    return indices;
  }

  Status compare(const std::vector<Array> &outputs) {
    double budget = !machine.gpu()    ? simulatorBudget
                    : testCase.spec() ? einsumBudget
                                      : fileBudget;
    Result<SourceCheck> check =
        check::checkOutputs(testCase.source, steps, arguments, outputs,
                            {budget, testCase.spec() ? INFINITY : fileLimit,
                             request.arguments.seed});
    EINSUM_TRY(check.status());
    if (!check->omission.empty())
      return refuse("the reference cannot check it: " + check->omission);
    // The blocks of a profile are a check of their own, and not counted here.
    if (record.comparison.passed())
      record.comparison = {};
    record.checked = check->isWhole ? "whole" : "sampled elements";
    record.comparison.merge(check->comparison);
    record.sourceElements = check->comparison.count();
    return {};
  }

  Status compareLaunches() {
    EINSUM_TRY(chooseData(arguments, steps, testCase, request.arguments));
    Result<SourceCheck> check = checkLaunches(
        testCase.source, steps, variant, arguments,
        {blocksBudget, request.sourceLimit, request.arguments.seed});
    EINSUM_TRY(check.status());
    // The record's error stays that of the PTX.
    if (!check->comparison.passed())
      record.comparison.fail(check->comparison.failure());
    record.sourceElements = check->comparison.count();
    record.sourceOmission = check->omission;
    return {};
  }

  Status save(const std::vector<Array> &outputs) const {
    if (request.outputs.empty())
      return {};
    if (request.outputs.size() != outputs.size())
      return refuse("the function has " + std::to_string(outputs.size()) +
                    " results, but --output names " +
                    std::to_string(request.outputs.size()) + " files");
    std::vector<OutputFile> files;
    for (auto [index, array] : llvm::zip(findOutputs(), outputs)) {
      Result<std::string> contents = formatNpy(array);
      EINSUM_TRY(contents.status());
      files.push_back(
          {request.outputs[function.signature.tensors[index].result],
           std::move(*contents)});
    }
    return write(files);
  }

  Status keepAndAssemble() {
    if (request.ptxas)
      record.assembly.emplace();
    std::vector<OutputFile> files;
    for (auto [index, code] : llvm::enumerate(function.variants)) {
      if (index != variant && !request.allVariants)
        continue;
      std::string stem = takeKeptStem(request, record, code.name);
      files.push_back({stem + ".ptx", code.ptx, /*hasChosenName=*/true});
      if (!record.assembly || code.launches.empty())
        continue;
      Result<std::string> cubin =
          assemble(code.ptx, code.target, *record.assembly);
      EINSUM_TRY(cubin.status());
      files.push_back(
          {stem + ".cubin", std::move(*cubin), /*hasChosenName=*/true});
    }
    return request.keep.empty() ? Status() : write(files);
  }

  const Case &testCase;
  const Request &request;
  const Machine &machine;
  const runtime::Executable &executable;
  const plan::Function &function;
  StepReader steps;
  Watchdog &watchdog;
  Record &record;
  Arguments arguments;
  size_t variant = 0;
};

/// Whether the call is sure to take the fast variant.
bool isPlainlyAligned(const Case &testCase) {
  const EinsumSpec *spec = testCase.spec();
  return spec && !testCase.adjustments.dynamicStrides &&
         llvm::all_of(testCase.misalignments, std::logical_not<>()) &&
         llvm::all_of(spec->operands, [](const OperandSpec &operand) {
           return llvm::all_of(operand.shape, [](const ExtentSpec &extent) {
             return extent.size.has_value();
           });
         });
}

Result<plan::Package> compileCase(Case &testCase, const Request &request,
                                  Record &record) {
  EINSUM_TRY(applyAdjustments(testCase));
  CompileOptions options = request.options;
  options.targets = {record.target};
  options.keepSteps = true;
  if (!testCase.schedule.empty())
    options.schedule = testCase.schedule;
  llvm::append_range(options.disabled, testCase.disabled);
  if (testCase.memoryLimit)
    options.memoryLimit = testCase.memoryLimit;
  options.fastOnly = !request.allVariants && isPlainlyAligned(testCase);
  auto start = std::chrono::steady_clock::now();
  Result<Compilation> compiled = compile(testCase.source, options);
  record.compileSeconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start)
          .count();
  EINSUM_TRY(compiled.status());
  llvm::errs() << compiled->explanation;
  for (const std::string &remark : compiled->remarks)
    if (request.remarks)
      llvm::errs() << remark << '\n';

  std::vector<plan::Function> &functions = compiled->package.functions;
  std::erase_if(functions, [&](const plan::Function &function) {
    return !request.function.empty() && function.name != request.function;
  });
  if (functions.empty())
    return refuse(
        "there is no public function" +
        (request.function.empty() ? "" : " '" + request.function + "'"));
  for (const plan::Function &function : functions)
    if (function.signature.tensors.empty())
      return refuse("'" + function.name +
                    "' has no tensors, so there is nothing to run");
  if (functions.size() > 1 &&
      !(request.outputs.empty() && request.arguments.operands.empty()))
    return refuse("there are several functions: choose one with --function");
  return std::move(compiled->package);
}

} // namespace

std::vector<Record> runCase(Case testCase, const std::string &target,
                            const Request &request, const Machine &machine,
                            Watchdog &watchdog) {
  Record common = {.name = testCase.name, .group = testCase.group};
  common.target = target;
  if (const EinsumSpec *spec = testCase.spec()) {
    common.subscripts = spec->subscripts;
    common.types = describeTypes(*spec);
  }
  watchdog.start(common);
  llvm::scope_exit stop([&] { watchdog.enter(Phase::Waiting); });
  Result<plan::Package> package = compileCase(testCase, request, common);
  if (!package.ok()) {
    (testCase.expectsRefusal ? common.refusal : common.failure) =
        package.status().message();
    return {common};
  }
  if (testCase.expectsRefusal) {
    common.failure = "it compiles, but should be refused";
    return {common};
  }

  std::vector<Record> records;
  for (plan::Function &function : package->functions) {
    Record &record = records.emplace_back(common);
    if (!testCase.spec()) {
      if (testCase.name == std::get<MLIRText>(testCase.source).fileName ||
          package->functions.size() > 1)
        record.name = function.name;
      record.types = plan::elementName(function.signature.tensors.back().type);
    }
    auto executable = runtime::Executable::create(std::move(function));
    Status status = executable.status();
    if (status.ok())
      status = FunctionRunner(testCase, request, machine, **executable,
                              watchdog, record)
                   .run();
    record.wrong = !record.comparison.passed();
    record.failure =
        record.wrong ? record.comparison.failure() : status.message();
    record.outOfMemory =
        !record.wrong && status.code() == EINSUM_ERROR_OUT_OF_MEMORY;
    // After a kernel's fault, every later call in the process fails too.
    if (!status.ok() && machine.isReal() &&
        !machine.gpu()->synchronize().ok()) {
      record.cause = "fault";
      break;
    }
  }
  return records;
}

} // namespace einsum::run
