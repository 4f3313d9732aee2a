#include "einsum/Compiler/OutputFiles.h"
#include "einsum/Registration/Dialects.h"
#include "einsum/Registration/Passes.h"
#include "einsum/Registration/Source.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/WithColor.h"
#include "llvm/Support/raw_ostream.h"

using namespace mlir;

static int report(llvm::Error error) {
  llvm::WithColor::error(llvm::errs(), "einsum-opt")
      << llvm::toString(std::move(error)) << '\n';
  return 1;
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
