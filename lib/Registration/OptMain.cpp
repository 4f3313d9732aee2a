#include "einsum/Compiler/OutputFiles.h"
#include "einsum/Registration/Dialects.h"
#include "einsum/Registration/Passes.h"
#include "einsum/Registration/Source.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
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

namespace {
struct Upgrade : PassWrapper<Upgrade, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Upgrade)

  StringRef getArgument() const override { return "einsum-upgrade"; }
  StringRef getDescription() const override {
    return "Rewrite the ops of earlier releases, as einsum-opt does on reading";
  }
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<arith::ArithDialect, complex::ComplexDialect,
                    linalg::LinalgDialect, scf::SCFDialect,
                    tensor::TensorDialect>();
  }
  void runOnOperation() override {
    if (failed(einsum::upgradeAndVerify(getOperation())))
      signalPassFailure();
  }
};
} // namespace

/// Whether `text` names an op whose form has changed since a release.
static bool mayBeOld(StringRef text) {
  return text.contains("tile.kernel") || text.contains("einsum.slice ") ||
         text.contains("sum_slices");
}

/// MLIR's driver has no step between parsing and verifying, so a first pass
/// upgrades and verifies instead.
static void upgradeOnReading(MlirOptMainConfig &config) {
  config.setPassPipelineSetupFn([asked = config](PassManager &manager) {
    manager.addPass(std::make_unique<Upgrade>());
    if (failed(asked.setupPassPipeline(manager)))
      return failure();
    if (!manager.empty() && isa<Upgrade>(*manager.begin()))
      return success();
    // --pass-pipeline has replaced all that the manager held.
    std::string pipeline = "einsum-upgrade";
    llvm::raw_string_ostream os(pipeline);
    for (Pass &pass : manager.getPasses())
      pass.printAsTextualPipeline(os << ',');
    manager.clear();
    return parsePassPipeline(pipeline, manager);
  });
  config.verifyOnParsing(false);
}

int einsum::optMain(int argc, char **argv) {
  turnSignalsIntoErrors();
  registerPasses();
  PassRegistration<Upgrade>();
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
  if (mayBeOld((*source)->getBuffer()))
    upgradeOnReading(config);
  std::string text;
  llvm::raw_string_ostream os(text);
  if (failed(MlirOptMain(os, std::move(*source), registry, config)))
    return 1;
  if (llvm::Error error = writeOutputFiles(OutputFile{output, std::move(text)}))
    return report(std::move(error));
  return 0;
}
