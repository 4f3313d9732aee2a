// einsum-compile and einsum-translate, as functions that the wheel can call.

#include "einsum/Compiler/CommandLine.h"
#include "einsum/Compiler/OutputFiles.h"
#include "einsum/Compiler/Tuning.h"
#include "einsum/Registration/Dialects.h"
#include "einsum/Registration/Source.h"
#include "einsum/Target/C/EmitC.h"
#include "einsum/Target/PTX/TranslateToPTX.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/SourceMgr.h"

using namespace einsum;
using llvm::StringRef;
using llvm::Twine;
namespace cl = llvm::cl;

namespace {
enum class Emit : uint8_t { C, PTX, Package, MLIR };

struct OutputFlags {
  explicit OutputFlags(cl::OptionCategory &category) : in(category) {}

  cl::cat in;
  cl::opt<std::string> output{
      "o", cl::value_desc("path"), in,
      cl::desc("The folder to write into; for one file, also its name or '-'")};
  cl::opt<Emit> emit{
      "emit", cl::init(Emit::C), cl::desc("What to write"), in,
      cl::values(
          clEnumValN(Emit::C, "c", "A header, a C file and PTX (default)"),
          clEnumValN(Emit::PTX, "ptx", "The first target's kernels"),
          clEnumValN(Emit::Package, "package", "Saved kernels and their plan"),
          clEnumValN(Emit::MLIR, "mlir", "The IR after the pass in --after"))};
  cl::opt<std::string> after{
      "after", cl::init("einsum-to-nvvm"), cl::value_desc("pass"), in,
      cl::desc("The pass after which --emit mlir prints, or 'input'")};
  cl::opt<CubinPolicy> cubins{
      "cubins", cl::init(CubinPolicy::IfPtxasFound), in,
      cl::desc("Whether to embed machine code beside the PTX"),
      cl::values(clEnumValN(CubinPolicy::IfPtxasFound, "auto",
                            "If ptxas is found (default)"),
                 clEnumValN(CubinPolicy::Always, "always", "Or else fail"),
                 clEnumValN(CubinPolicy::Never, "never", "PTX alone"))};
  cl::opt<bool> noPortable{
      "no-portable", in,
      cl::desc("Add no code for chips other than the targets")};
  cl::opt<bool> fastOnly{
      "fast-only", in,
      cl::desc("Add no code for calls that are not aligned to 16 bytes")};
  cl::opt<bool> tune{"tune", in,
                     cl::desc("First time each kernel's best schedules on the "
                              "GPU, and store the winners in --tuning")};
  cl::opt<unsigned> candidates{
      "tune-candidates", cl::init(TuneOptions().candidates),
      cl::value_desc("count"), in,
      cl::desc("How many to time for each kernel (default 12)")};
};
} // namespace

static int reportError(const Twine &message) {
  llvm::errs() << "error: " << message << "\n";
  return 1;
}

static std::string getStem(const Source &source) {
  if (const auto *spec = std::get_if<EinsumSpec>(&source))
    return spec->name;
  StringRef file = std::get<MLIRText>(source).fileName;
  return file == "<stdin>" ? "kernels" : llvm::sys::path::stem(file).str();
}

static std::string join(StringRef folder, const Twine &name) {
  llvm::SmallString<128> path(folder);
  llvm::sys::path::append(path, name);
  return std::string(path);
}

static llvm::Error addCFiles(const plan::Package &package, StringRef folder,
                             StringRef stem, std::vector<OutputFile> &files) {
  plan::Result<CSources> sources = emitC(package);
  if (!sources.ok())
    return llvm::createStringError(Twine(sources.status().message()));
  files.push_back({join(folder, stem + ".h"), std::move(sources->header)});
  files.push_back({join(folder, stem + ".c"), std::move(sources->source)});
  for (const plan::Function &function : package.functions)
    for (const plan::Variant &variant : function.variants)
      files.push_back({join(folder, function.name + "." + variant.target + "." +
                                        variant.name + ".ptx"),
                       variant.ptx});
  return llvm::Error::success();
}

static llvm::Error addFiles(const Compilation &result, Emit emit,
                            StringRef output, StringRef stem,
                            std::vector<OutputFile> &files) {
  auto addOne = [&](StringRef extension, std::string contents) -> llvm::Error {
    bool isFolder =
        output.ends_with("/") || llvm::sys::fs::is_directory(output);
    if (isFolder && stem.contains('/'))
      return llvm::createStringError("'" + stem + "' cannot name a file in '" +
                                     output + "': give -o the file's name");
    files.push_back({isFolder ? join(output, stem + extension) : output.str(),
                     std::move(contents)});
    return llvm::Error::success();
  };
  switch (emit) {
  case Emit::PTX:
    return addOne(".ptx", result.ptx);
  case Emit::MLIR:
    return addOne(".out.mlir", result.ir);
  case Emit::Package:
    return addOne(".einsum", plan::serialize(result.package));
  case Emit::C:
    break;
  }
  return addCFiles(result.package, output, stem, files);
}

/// Returns where the output goes, or nothing if only --explain is wanted.
static Outcome<std::string> applyOutputFlags(const OutputFlags &flags,
                                             CompileOptions &options) {
  auto makeError = [](const char *message) {
    return CompileError{CompileError::Kind::Value, message};
  };
  bool isText = flags.emit == Emit::PTX || flags.emit == Emit::MLIR;
  std::string output = flags.output;
  if (output.empty() && isText)
    output = "-";
  if (output.empty() && !options.explain && !flags.tune)
    return makeError("say where to write with -o FOLDER, or ask for --emit ptx "
                     "or --explain");
  if (output == "-" && flags.emit == Emit::C)
    return makeError("C output is several files, so -o must name a folder; "
                     "--emit ptx prints to '-'");
  if (flags.after.getNumOccurrences() != 0 && flags.emit != Emit::MLIR)
    return makeError("--after goes with --emit mlir");
  if (StringRef(flags.after).ltrim('-').empty())
    return makeError("--after needs the name of a pass");
  if (options.explain && flags.emit == Emit::MLIR)
    return makeError("--explain needs the whole pipeline, which --emit mlir "
                     "stops early");
  if (flags.emit == Emit::PTX && options.targets.size() > 1)
    return makeError("--emit ptx writes one module, so it takes one target");

  if (flags.emit == Emit::MLIR)
    options.stopAfter = flags.after;
  bool needsPlan = options.explain && options.explainAs == ExplainFormat::Text;
  options.ptxOnly = (flags.emit == Emit::PTX || output.empty()) && !needsPlan;
  options.keepSteps = flags.emit == Emit::Package;
  options.fastOnly = flags.fastOnly;
  if (!output.empty() && !isText) {
    options.portable = !flags.noPortable;
    options.cubins = flags.cubins;
  }
  return output;
}

static void showProgress(size_t done, size_t total, const std::string &fault) {
  constexpr size_t width = 30;
  llvm::raw_ostream &os = llvm::errs();
  if (os.is_displayed())
    os << "\r\033[K";
  if (!fault.empty())
    os << "warning: " << fault << "\n";
  if (os.is_displayed() && done < total)
    os << "tuning [" << std::string(width * done / total, '#')
       << std::string(width - width * done / total, ' ') << "] " << done << "/"
       << total;
}

/// Tunes, adds the winners to the file at `path`, and makes `options` use them.
static llvm::Error updateTuning(const Source &source, CompileOptions &options,
                                const std::string &path, unsigned candidates) {
  auto failure = [](const Twine &text) {
    return llvm::createStringError(text);
  };
  if (path.empty() || path == "-")
    return failure("--tune needs --tuning FILE to store its winners in");
  Outcome<Tuning> stored =
      llvm::sys::fs::exists(path) ? Tuning::read(path) : Tuning();
  if (!stored.ok())
    return failure(stored.error().message);
  Outcome<Tuning> found = tune(source, options, {candidates, showProgress});
  if (!found.ok())
    return failure(found.error().message);
  for (const auto &[key, winner] : found->winners) {
    stored->winners[key] = winner;
    llvm::errs() << llvm::formatv("{0}: {1:F1} us, from {2:F1}: {3}\n", key,
                                  winner.seconds * 1e6,
                                  winner.untunedSeconds * 1e6, winner.schedule);
  }
  stored->applyTo(options);
  return writeOutputFiles(OutputFile{path, stored->str()});
}

int einsum::einsumCompileMain(int argc, char **argv) {
  turnSignalsIntoErrors();
  cl::OptionCategory category("Options");
  CompileCommandLine commandLine(category);
  OutputFlags flags(category);
  cl::HideUnrelatedOptions(category);
  cl::SetVersionPrinter([](llvm::raw_ostream &os) {
    os << "einsumc " << getCompilerVersion() << "\n";
  });
  if (!cl::ParseCommandLineOptions(
          argc, argv,
          "Compiles tensor contractions to GPU kernels\n\n"
          "  einsum-compile ring.mlir --target sm_80,sm_90a -o out/\n"
          "  einsum-compile 'ij,jk->ik' --shapes 64x32,32x16 --emit ptx\n",
          &llvm::errs()))
    return 1;

  Outcome<Source> source = commandLine.getSource();
  if (!source.ok())
    return reportError(source.error().message);
  Outcome<CompileOptions> options =
      commandLine.getOptions(/*readTuning=*/!flags.tune);
  if (!options.ok())
    return reportError(options.error().message);
  Outcome<std::string> output = applyOutputFlags(flags, *options);
  if (!output.ok())
    return reportError(output.error().message);
  if (flags.tune)
    if (llvm::Error error = updateTuning(
            *source, *options, commandLine.getTuningPath(), flags.candidates))
      return reportError(llvm::toString(std::move(error)));

  Outcome<Compilation> result = compile(*source, *options);
  if (!result.ok())
    return reportError(result.error().message);
  if (commandLine.wantsRemarks())
    for (const std::string &remark : result->remarks)
      llvm::errs() << "remark: " << remark << "\n";

  std::vector<OutputFile> files;
  if (*output == "-")
    llvm::errs() << result->explanation;
  else
    files.push_back({"-", result->explanation});
  if (!output->empty())
    if (llvm::Error error =
            addFiles(*result, flags.emit, *output, getStem(*source), files))
      return reportError(llvm::toString(std::move(error)));
  if (llvm::Error error = writeOutputFiles(files))
    return reportError(llvm::toString(std::move(error)));
  return 0;
}

static mlir::FailureOr<std::string>
translateFile(std::unique_ptr<llvm::MemoryBuffer> text) {
  mlir::DialectRegistry registry;
  registerDialects(registry);
  registerPTXTranslationInterfaces(registry);
  mlir::MLIRContext context(registry, mlir::MLIRContext::Threading::DISABLED);
  context.printOpOnDiagnostic(false);
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(std::move(text), llvm::SMLoc());
  mlir::SourceMgrDiagnosticHandler printer(sources, &context);
  auto module = mlir::parseSourceFile<mlir::ModuleOp>(sources, &context);
  if (!module)
    return mlir::failure();
  return translateToPTX(*module);
}

int einsum::einsumTranslateMain(int argc, char **argv) {
  turnSignalsIntoErrors();
  cl::OptionCategory category("Options");
  cl::cat in(category);
  cl::opt<std::string> input(cl::Positional, cl::init("-"),
                             cl::desc("<file.mlir | ->"), in);
  cl::opt<std::string> output("o", cl::init("-"), cl::value_desc("path"),
                              cl::desc("The file to write"), in);
  cl::opt<bool> toPTX(
      "mlir-to-ptx", cl::Required, in,
      cl::desc("Print the kernels of --einsum-to-nvvm's output as PTX"));
  cl::HideUnrelatedOptions(category);
  if (!cl::ParseCommandLineOptions(
          argc, argv, "Translates the output of einsum-opt\n", &llvm::errs()))
    return 1;
  auto text = openSource(input);
  if (!text)
    return reportError(llvm::toString(text.takeError()));
  mlir::FailureOr<std::string> ptx = translateFile(std::move(*text));
  if (mlir::failed(ptx))
    return 1;
  if (llvm::Error error = writeOutputFiles(OutputFile{output, std::move(*ptx)}))
    return reportError(llvm::toString(std::move(error)));
  return 0;
}
