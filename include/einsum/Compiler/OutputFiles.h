// How the programs and the Python package write files. Link EinsumOutputFiles.

#ifndef EINSUM_COMPILER_OUTPUTFILES_H
#define EINSUM_COMPILER_OUTPUTFILES_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <string>

namespace einsum {

struct OutputFile {
  /// "-" is standard output.
  std::string path;
  std::string contents;
  /// Whether we made the name up, as with NAME.c in a folder that the user
  /// named. It may then replace only a file for which `isGenerated` holds.
  bool hasChosenName = false;
};

/// Refuses, without changing anything, an output that
/// - is one of `inputs` by any name or link, where "-" is standard input;
/// - is another output too, unless both go to a device, pipe or descriptor;
/// - has a chosen name, and would replace a file that einsumc did not write;
/// - is a folder or a read-only file, or lies in a folder that cannot be made
///   or written.
/// It ignores the contents, so that it can run before the work. An empty path
/// in `inputs` stands for none.
llvm::Error checkOutputFiles(llvm::ArrayRef<OutputFile> files,
                             llvm::ArrayRef<std::string> inputs = {});

/// Checks the files, writes each beside its destination, making folders as
/// needed, and renames them only once all are written. A replaced file keeps
/// its mode, its access control list and, where we may, its owner and group.
/// Symbolic links are followed. Devices, pipes and open descriptors such as
/// /dev/stdout are written directly.
llvm::Error writeOutputFiles(llvm::ArrayRef<OutputFile> files,
                             llvm::ArrayRef<std::string> inputs = {});

/// Replaces the file at `path` by what `update` returns. Updates of one file
/// take turns, also between processes, so `update` can read the file and add to
/// it. A file that was missing is empty at that time.
llvm::Error
updateOutputFile(const std::string &path,
                 llvm::function_ref<llvm::Expected<std::string>()> update);

/// Whether `contents` start as einsumc starts a file with this `extension`,
/// such as ".c".
bool isGenerated(llvm::StringRef extension, llvm::StringRef contents);

/// For programs: a closed pipe, a file size limit or a fault inside LLVM then
/// ends the run with a message and status 1, like any other error. No signal
/// leaves a half-written file behind.
void turnSignalsIntoErrors();

} // namespace einsum

#endif // EINSUM_COMPILER_OUTPUTFILES_H
