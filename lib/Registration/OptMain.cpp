#include "einsum/Registration/Dialects.h"
#include "einsum/Registration/Passes.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/WithColor.h"
#include "llvm/Support/raw_ostream.h"

using namespace mlir;

static llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readSource(StringRef path) {
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!file)
    return llvm::createFileError(path, file.getError());
  return einsum::prepareSource((*file)->getBuffer(),
                               (*file)->getBufferIdentifier());
}

/// Writes all of `text` or, to a regular file, none of it.
static llvm::Error writeResult(StringRef path, StringRef text) {
  auto write = [&](llvm::raw_fd_ostream &os) {
    os << text;
    os.flush();
    std::error_code code = os.error();
    os.clear_error();
    return code ? llvm::createFileError(path, code) : llvm::Error::success();
  };
  llvm::sys::fs::file_status status;
  bool isDevice =
      !llvm::sys::fs::status(path, status) && llvm::sys::fs::is_other(status);
  if (path == "-" || isDevice) {
    std::error_code code;
    llvm::raw_fd_ostream os(path, code);
    return code ? llvm::createFileError(path, code) : write(os);
  }
  // The stream is a temporary file's. An error left in it would abort.
  return llvm::writeToOutput(path, [&](raw_ostream &os) {
    return write(static_cast<llvm::raw_fd_ostream &>(os));
  });
}

static int report(llvm::Error error) {
  llvm::WithColor::error(llvm::errs(), "einsum-opt")
      << llvm::toString(std::move(error)) << '\n';
  return 1;
}

int einsum::optMain(int argc, char **argv) {
  registerPasses();
  DialectRegistry registry;
  registerDialects(registry);
  auto [input, output] = registerAndParseCLIOptions(
      argc, argv, "Runs passes of the einsumc compiler on a .mlir file\n",
      registry);
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));

  auto source = readSource(input);
  if (!source)
    return report(source.takeError());
  std::string text;
  llvm::raw_string_ostream os(text);
  if (failed(MlirOptMain(os, std::move(*source), registry, config)))
    return 1;
  if (llvm::Error error = writeResult(output, text))
    return report(std::move(error));
  return 0;
}
