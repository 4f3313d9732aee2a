// The command line that einsum-compile and einsum-run share.

#ifndef EINSUM_COMPILER_COMMANDLINE_H
#define EINSUM_COMPILER_COMMANDLINE_H

#include "einsum/Compiler/Compiler.h"

#include <memory>

namespace llvm::cl {
class OptionCategory;
} // namespace llvm::cl

namespace einsum {

/// Registers with llvm::cl, for as long as it lives:
/// - the one positional argument, a .mlir file, "-" or subscripts;
/// - for subscripts: --shapes, --dtype, --out-dtype, --name, --precision,
///   --optimize, --conjugate, --alpha-beta;
/// - for any input: --target, --disable, --schedule, --tuning, --memory-limit,
///   --min-slices, --search-seconds, --explain, --remarks and --threads.
class CompileCommandLine {
public:
  explicit CompileCommandLine(llvm::cl::OptionCategory &category);
  ~CompileCommandLine();

  bool hasInput() const;
  /// Reads the file, or describes the einsum. `operands`, such as those of
  /// .npy files, take the place of --shapes, and --dtype then gives the type
  /// to compute in.
  Result<Source> getSource(std::vector<OperandSpec> operands = {}) const;

  bool hasTargets() const;
  Result<CompileOptions> getOptions(bool readTuning = true) const;
  const std::string &getTuningPath() const;

  /// Whether --remarks asks to print Compilation::remarks.
  bool wantsRemarks() const;

private:
  struct Flags;
  std::unique_ptr<Flags> flags;
};

/// The file that `getSource` read: its path, "-", or nothing for subscripts.
std::string getSourcePath(const Source &source);

/// The whole of einsum-compile. Each of these returns the exit status, and may
/// be called once in a process.
int einsumCompileMain(int argc, char **argv);

/// The whole of einsum-translate.
int einsumTranslateMain(int argc, char **argv);

} // namespace einsum

#endif // EINSUM_COMPILER_COMMANDLINE_H
