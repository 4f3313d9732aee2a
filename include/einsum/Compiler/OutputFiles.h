// Replaces several files, all of them or none. Link EinsumOutputFiles.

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
};

/// Writes every file beside its destination, making folders as needed, and
/// renames them only once all are written. Devices and pipes are written
/// directly, and symbolic links are followed.
llvm::Error writeOutputFiles(llvm::ArrayRef<OutputFile> files);

/// For programs: a closed pipe, a file size limit or a fault inside LLVM then
/// ends the run with a message and status 1, like any other error.
void turnSignalsIntoErrors();

} // namespace einsum

#endif // EINSUM_COMPILER_OUTPUTFILES_H
