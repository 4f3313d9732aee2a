#include "einsum/Compiler/OutputFiles.h"
#include "einsum/Registration/Dialects.h"
#include "einsum/Registration/Passes.h"
#include "einsum/Registration/Source.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/WithColor.h"
#include "llvm/Support/raw_ostream.h"

using namespace mlir;

static int report(llvm::Error error) {
  llvm::WithColor::error(llvm::errs(), "einsum-opt")
      << llvm::toString(std::move(error)) << '\n';
  return 1;
}

/// Ours, and the files that MLIR's own flags write.
static std::vector<einsum::OutputFile>
listOutputs(const std::string &output, const MlirOptMainConfig &config) {
  using TextFlag = llvm::cl::opt<std::string>;
  const auto *crashReproducer = static_cast<const TextFlag *>(
      llvm::cl::getRegisteredOptions()["mlir-pass-pipeline-crash-reproducer"]);
  std::vector<einsum::OutputFile> files = {{output}};
  for (const std::string &path :
       {config.getReproducerFilename().str(), crashReproducer->getValue(),
        config.getRemarksOutputFile(),
        config.getDebugConfig().getLogActionsTo().str(),
        config.getDebugConfig().getProfileActionsTo().str()})
    if (!path.empty())
      files.push_back({path});
  return files;
}

int einsum::optMain(int argc, char **argv) {
  turnSignalsIntoErrors();
  registerPasses();
  DialectRegistry registry;
  registerDialects(registry);
  auto [input, output] = registerAndParseCLIOptions(
      argc, argv, "Runs passes of the einsumc compiler on a .mlir file\n",
      registry);
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));

  if (llvm::Error error = checkOutputFiles(listOutputs(output, config),
                                           {input, config.getIrdlFile().str()}))
    return report(std::move(error));
  auto source = openSource(input);
  if (!source)
    return report(source.takeError());
  std::string text;
  llvm::raw_string_ostream os(text);
  if (failed(MlirOptMain(os, std::move(*source), registry, config)))
    return 1;
  if (llvm::Error error = writeOutputFiles(OutputFile{output, std::move(text)}))
    return report(std::move(error));
  return 0;
}
