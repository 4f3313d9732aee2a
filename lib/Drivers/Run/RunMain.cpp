// The command line of einsum-run.

#include "einsum/Drivers/Drivers.h"

#include "Outputs.h"
#include "Runner.h"
#include "einsum/Compiler/CommandLine.h"
#include "einsum/Compiler/InputFiles.h"
#include "einsum/Compiler/OutputFiles.h"
#include "einsum/Compiler/Spelling.h"
#include "einsum/Schedule/Target.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/GlobPattern.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/PrettyStackTrace.h"

#include <chrono>

using namespace einsum;
using namespace einsum::run;
namespace cl = llvm::cl;

namespace {

constexpr int reportVersion = 1;

using Flag = cl::opt<bool>;
using Text = cl::opt<std::string>;
using List = cl::list<std::string>;

struct Flags {
  cl::OptionCategory category{"einsum-run options"};
  cl::cat in{category};
  CompileCommandLine compile{category};

  List suites{"suite", cl::value_desc("file.json"), in,
              cl::desc("Run the cases of a suite; --dtype then lists the types "
                       "to run each in")};
  List cases{"case", cl::CommaSeparated, cl::value_desc("pattern,..."), in,
             cl::desc("Only the cases whose name or group matches; * and ? "
                      "are wildcards")};
  Text function{"function", cl::value_desc("name"), in,
                cl::desc("The function of a .mlir file to run (default: all)")};
  Text device{"device", cl::value_desc("gpu|sim"), in,
              cl::desc("Where to run (default: a GPU, else the simulator)")};

  Flag check{"check", in, cl::desc("Compare the results with a reference")};
  Flag time{"time", in, cl::desc("Time each case on a GPU")};
  cl::opt<unsigned> repeat{
      "repeat", cl::value_desc("count"), cl::init(1), in,
      cl::desc("Make each call this many times, and compare their bits")};
  Flag compareBits{"compare-bits", in,
                   cl::desc("Compare the GPU's bits with the simulator's")};
  cl::opt<double> timeLimit{
      "time-limit", cl::value_desc("seconds"), in,
      cl::desc("Report a case that takes longer, and end the run")};
  Text lock{"lock", cl::value_desc("file"), in,
            cl::desc("Lock this file while using the GPU, so that several "
                     "runs can share it")};
  Flag profile{"profile", in,
               cl::desc("Count, and check, sampled blocks on the simulator")};
  Flag ptxas{"ptxas", in,
             cl::desc("Report registers, spills and notes from ptxas")};
  Flag whole{"whole", in,
             cl::desc("Simulate every block, however long it takes")};
  cl::opt<unsigned> blocks{
      "blocks", cl::value_desc("count"), in,
      cl::desc("Simulate this many blocks of each launch (default: 3 to 16)")};
  cl::opt<double> sourceLimit{
      "source-limit", cl::value_desc("multiply-adds"), cl::init(1e8), in,
      cl::desc("Beside sampled blocks, compare a result with the source if one "
               "element costs no more than this (default: 1e8)")};
  Flag allVariants{"all-variants", in,
                   cl::desc("--ptxas and --keep cover every variant, not only "
                            "the one that runs")};

  List operands{"operands", cl::CommaSeparated, cl::value_desc("a.npy,b.npy"),
                in, cl::desc("The operands' values (default: random)")};
  List extents{"extents", cl::CommaSeparated, cl::value_desc("64,n=32"), in,
               cl::desc("Run-time extents and strides, in order or by name")};
  List scalars{"scalars", cl::CommaSeparated, cl::value_desc("2,beta=0"), in,
               cl::desc("Scalar arguments, in order or by name")};
  cl::opt<uint64_t> seed{"seed", cl::value_desc("number"), in,
                         cl::desc("Picks the random data and blocks")};
  Flag shrink{"shrink", in,
              cl::desc("Cut the extents down to small, awkward ones")};
  List layouts{"layouts", cl::CommaSeparated, cl::value_desc("fortran,c"), in,
               cl::desc("The layout of each operand, and of the result")};
  Text dynamic{"dynamic", cl::value_desc("labels|all"), in,
               cl::desc("Give these labels' extents at run time")};
  cl::opt<unsigned> hint{
      "hint", cl::value_desc("extent"), in,
      cl::desc("Their typical extent (default: their own; 0: no hint)")};
  Flag dynamicStrides{"dynamic-strides", in,
                      cl::desc("Give all strides at run time")};

  List outputs{"output", cl::CommaSeparated, cl::value_desc("result.npy"), in,
               cl::desc("Save the results")};
  cl::alias outputAlias{"o", cl::aliasopt(outputs), cl::CommaSeparated};
  Text json{"json", cl::value_desc("file|-"), in,
            cl::desc("Write the report as JSON")};
  Text keep{"keep", cl::value_desc("folder"), in,
            cl::desc("Save each case's PTX, and with --ptxas its cubin")};
  Flag perLaunch{"per-launch", in,
                 cl::desc("Add a line for each launch to a suite's table")};
};

std::vector<std::string> valuesOf(const List &list) {
  return {list.begin(), list.end()};
}

/// One of the options that CompileCommandLine registers.
template <typename Option>
const Option &compileFlag(llvm::StringRef name) {
  return *static_cast<const Option *>(cl::getRegisteredOptions()[name]);
}

Result<Request> readRequest(const Flags &flags) {
  Result<CompileOptions> options = flags.compile.getOptions();
  EINSUM_TRY(options.status());
  if (options->targets.empty())
    options->targets = {defaultTarget().name.str()};
  Request request = {.options = std::move(*options),
                     .arguments = {.extents = valuesOf(flags.extents),
                                   .scalars = valuesOf(flags.scalars),
                                   .seed = flags.seed},
                     .check = flags.check,
                     .time = flags.time,
                     .profile = flags.profile,
                     .ptxas = flags.ptxas,
                     .repeat = flags.repeat,
                     .compareBits = flags.compareBits,
                     .whole = flags.whole,
                     .blocks = flags.blocks,
                     .sourceLimit = flags.sourceLimit,
                     .allVariants = flags.allVariants,
                     .remarks = flags.compile.wantsRemarks(),
                     .function = flags.function,
                     .outputs = valuesOf(flags.outputs),
                     .keep = flags.keep,
                     .lock = flags.lock};
  if (flags.repeat == 0 || !(flags.timeLimit >= 0))
    return refuse("--repeat must be positive, and --time-limit not negative");
  if (!(flags.sourceLimit >= 0))
    return refuse("--source-limit must not be negative");
  if (flags.blocks > 0 && flags.compareBits)
    return refuse("--compare-bits needs a whole run, so leave out --blocks");
  if (flags.blocks > 0 && !flags.check && !flags.profile)
    return refuse("--blocks goes with --check or --profile");
  for (const std::string &path : flags.operands) {
    auto file = readFile(path, Array::maxBytes());
    EINSUM_TRY(file.status());
    Result<Array> array = parseNpy((*file)->getBuffer());
    if (!array.ok())
      return refuse(path + ": " + array.status().message());
    request.arguments.operands.push_back(std::move(*array));
  }
  return request;
}

Result<std::vector<Case>> readSingleCase(const Flags &flags,
                                         const Request &request) {
  if (!flags.cases.empty())
    return refuse("--case goes with --suite");
  std::vector<OperandSpec> operands;
  for (const Array &array : request.arguments.operands) {
    const Shape &shape = array.view().shape;
    operands.push_back({array.type(), {shape.begin(), shape.end()}});
  }
  // With --alpha-beta, the last file is what the result holds at first.
  if (compileFlag<Flag>("alpha-beta") && !operands.empty())
    operands.pop_back();
  Result<Source> source = flags.compile.getSource(operands);
  EINSUM_TRY(source.status());
  Case only = {.source = std::move(*source)};
  only.name = only.spec() ? only.spec()->name
                          : std::get<MLIRText>(only.source).fileName;
  return std::vector{std::move(only)};
}

/// Adds `original` to `cases` once for each type that --dtype lists.
Status addInEachType(Case original, std::vector<Case> &cases) {
  if (!original.spec()) {
    cases.push_back(std::move(original));
    return {};
  }
  EinsumSpec &spec = *original.spec();
  if (const auto &flag = compileFlag<Text>("precision");
      flag.getNumOccurrences() > 0) {
    Result<Precision> precision = parsePrecision(flag.getValue());
    EINSUM_TRY(precision.status());
    spec.precision = *precision;
  }
  if (const auto &flag = compileFlag<Text>("out-dtype"); !flag.empty()) {
    Result<ElementType> type = parseElementType(flag.getValue());
    EINSUM_TRY(type.status());
    spec.resultType = *type;
    original.expectedType.reset();
  }
  spec.optimize = llvm::StringRef(compileFlag<Text>("optimize")).trim().lower();
  if (compileFlag<Flag>("alpha-beta"))
    spec.scaling = Scaling::AlphaBeta;
  const List &types = compileFlag<List>("dtype");
  if (types.empty())
    cases.push_back(original);
  original.expectedType.reset();
  for (const std::string &type : types)
    EINSUM_TRY(setType(*cases.emplace_back(original).spec(), type));
  return {};
}

Result<std::vector<Case>> readSuites(const Flags &flags) {
  if (flags.compile.hasInput() || !flags.operands.empty() ||
      !flags.outputs.empty() || !compileFlag<Text>("shapes").empty() ||
      !compileFlag<cl::list<unsigned>>("conjugate").empty())
    return refuse("--suite takes no other input, and none of --shapes, "
                  "--conjugate, --operands and --output");
  std::vector<llvm::GlobPattern> patterns;
  for (const std::string &text : flags.cases) {
    auto pattern = llvm::GlobPattern::create(llvm::StringRef(text).trim());
    if (!pattern)
      return refuse("--case " + text + ": " +
                    llvm::toString(pattern.takeError()));
    patterns.push_back(std::move(*pattern));
  }
  std::vector<Case> cases;
  for (const std::string &path : flags.suites) {
    Result<std::vector<Case>> suite = readSuite(path);
    EINSUM_TRY(suite.status());
    for (Case &each : *suite)
      if (patterns.empty() || llvm::any_of(patterns, [&](const auto &pattern) {
            return pattern.match(each.name) || pattern.match(each.group);
          }))
        EINSUM_TRY(addInEachType(std::move(each), cases));
  }
  if (cases.empty())
    return refuse(patterns.empty() ? "the suite has no cases"
                                   : "--case matches no name and no group");
  return cases;
}

void addAdjustments(const Flags &flags, Adjustments &adjustments) {
  adjustments.shrink = flags.shrink;
  adjustments.dynamicStrides |= flags.dynamicStrides;
  if (!flags.layouts.empty())
    adjustments.layouts = valuesOf(flags.layouts);
  if (!flags.dynamic.empty())
    adjustments.dynamic = flags.dynamic;
  if (flags.hint.getNumOccurrences() > 0)
    adjustments.hint = flags.hint;
}

/// Prints each record as it comes, and keeps the JSON file up to date, so that
/// a run that is cut short leaves what it had.
class Reporter {
public:
  Reporter(const Flags &flags, const Machine &machine,
           const std::vector<Case> &cases)
      : flags(flags), machine(machine),
        out(flags.json == "-" ? llvm::errs() : llvm::outs()),
        columns{flags.profile, flags.ptxas, flags.time} {
    for (const Case &each : cases)
      columns.nameWidth = std::max(columns.nameWidth, each.name.size());
    if (isSuite())
      printHeader(out, columns);
  }

  /// Fails after a record whose cause ends the run.
  Status add(const Record &record) {
    if (isSuite())
      printRow(out, columns, record, flags.perLaunch);
    else
      printDetails(out, record);
    EINSUM_TRY(flush());
    if (!isSuite() && !record.failure.empty())
      llvm::errs() << "error: " << (record.wrong ? "wrong result: " : "")
                   << record.failure << '\n';
    failures += !record.failure.empty();
    missing += llvm::any_of(countedFigures(record),
                            [](const Counted &c) { return c.missed(); });
    results.push_back(toJSON(record));
    auto now = std::chrono::steady_clock::now();
    if (!record.cause.empty()) {
      if (isSuite() || flags.json == "-")
        EINSUM_TRY(save(/*complete=*/false));
      return refuse("the run ends at '" + record.name + "' (" + record.cause +
                    ")");
    }
    // Rewriting a long report after every case would take quadratic time.
    if (flags.json == "-" || !isSuite() ||
        (results.size() > 64 && now - saved < std::chrono::seconds(2)))
      return {};
    saved = now;
    return save(/*complete=*/false);
  }

  /// Gives whether every case went well.
  Result<bool> finish() {
    if (isSuite()) {
      out << results.size() << " runs on the " << machine.name() << ": "
          << failures << " failed";
      if (columns.profile || columns.assembly)
        out << ", " << missing << " miss a counted target (!)";
      out << '\n';
      EINSUM_TRY(flush());
    }
    // A failed run of one case leaves an earlier report as it was.
    if (isSuite() || failures == 0 || flags.json == "-")
      EINSUM_TRY(save(/*complete=*/true));
    return failures == 0;
  }

private:
  bool isSuite() const { return !flags.suites.empty(); }

  /// A closed pipe ends the run, since nobody would read the rest.
  Status flush() {
    out.flush();
    std::error_code error = out.error();
    out.clear_error();
    return error ? refuse("cannot print the report: " + error.message())
                 : Status();
  }

  Status save(bool complete) const {
    if (flags.json.empty())
      return {};
    llvm::json::Value report =
        llvm::json::Object{{"version", reportVersion},
                           {"compiler", getCompilerVersion()},
                           {"device", machine.name()},
                           {"targets", llvm::json::Array(machine.gpuTargets())},
                           {"no_gpu", llvm::json::fixUTF8(machine.whyNoGpu())},
                           {"complete", complete},
                           {"results", llvm::json::Array(results)}};
    OutputFile file = {flags.json, llvm::formatv("{0:1}\n", report)};
    if (llvm::Error error = writeOutputFiles(file))
      return refuse(llvm::toString(std::move(error)));
    return {};
  }

  const Flags &flags;
  const Machine &machine;
  llvm::raw_fd_ostream &out;
  Columns columns;
  llvm::json::Array results;
  size_t failures = 0, missing = 0;
  std::chrono::steady_clock::time_point saved =
      std::chrono::steady_clock::now();
};

Result<bool> runAll(const Flags &flags, const char *argv0) {
  Result<Request> request = readRequest(flags);
  EINSUM_TRY(request.status());
  Result<std::vector<Case>> cases = flags.suites.empty()
                                        ? readSingleCase(flags, *request)
                                        : readSuites(flags);
  EINSUM_TRY(cases.status());
  std::vector<std::string> inputs = valuesOf(flags.suites);
  llvm::append_range(inputs, flags.operands);
  inputs.push_back(flags.compile.getTuningPath());
  EINSUM_TRY(checkOutputs(*request, *cases, flags.json, inputs));
  Result<Machine> machine = Machine::open(
      flags.time && flags.device.empty() ? "gpu" : flags.device.getValue(),
      argv0);
  if (!machine.ok() && flags.time)
    return refuse("--time needs a GPU: " + machine.status().message());
  EINSUM_TRY(machine.status());
  if (flags.time && !machine->gpu())
    return refuse("--time needs a GPU; --profile gives a modelled time");
  if (flags.compareBits && !machine->isReal())
    return refuse("--compare-bits needs a GPU");
  if (flags.time && !machine->isReal())
    llvm::errs()
        << "note: the driver is the simulator, so no time is reported\n";
  if (!flags.compile.hasTargets())
    request->options.targets = {machine->target()};

  Reporter reporter(flags, *machine, *cases);
  Watchdog watchdog(flags.timeLimit, [&](const Record &record) {
    llvm::errs() << "error: " << reporter.add(record).message() << '\n';
    llvm::outs().flush();
  });
  for (Case &each : *cases) {
    addAdjustments(flags, each.adjustments);
    for (const std::string &target : each.target.empty()
                                         ? request->options.targets
                                         : std::vector{each.target}) {
      llvm::PrettyStackTraceFormat where("running '%s' for %s",
                                         each.name.c_str(), target.c_str());
      for (const Record &record :
           runCase(each, target, *request, *machine, watchdog))
        EINSUM_TRY(reporter.add(record));
    }
  }
  return reporter.finish();
}

} // namespace

int einsum::einsumRunMain(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  turnSignalsIntoErrors();
  Flags flags;
  cl::HideUnrelatedOptions(flags.category);
  cl::SetVersionPrinter([](llvm::raw_ostream &out) {
    out << "einsum-run " << getCompilerVersion() << '\n';
  });
  cl::ParseCommandLineOptions(
      argc, argv, "Compiles, runs, checks and counts tensor contractions\n");
  Result<bool> passed = runAll(flags, argv[0]);
  if (!passed.ok())
    llvm::errs() << "error: " << passed.status().message() << '\n';
  return passed.ok() && *passed ? 0 : 1;
}
