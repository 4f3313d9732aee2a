#include "einsum/Compiler/OutputFiles.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/raw_ostream.h"

#include <csignal>

using namespace llvm;
namespace fs = llvm::sys::fs;

namespace {
struct StagedFile {
  SmallString<128> temporary;
  SmallString<128> destination;
};
} // namespace

/// A stream that is destroyed with an error set ends the process.
static std::error_code writeAll(raw_fd_ostream &os, StringRef contents) {
  os << contents;
  os.flush();
  std::error_code error = os.error();
  os.clear_error();
  return error;
}

static std::error_code writeInPlace(const einsum::OutputFile &file) {
  if (file.path == "-")
    return writeAll(outs(), file.contents);
  std::error_code error;
  raw_fd_ostream os(file.path, error);
  return error ? error : writeAll(os, file.contents);
}

static std::error_code stage(const einsum::OutputFile &file,
                             std::vector<StagedFile> &staged) {
  StagedFile paths;
  if (fs::real_path(file.path, paths.destination))
    paths.destination = file.path;
  if (fs::is_directory(paths.destination))
    return std::make_error_code(std::errc::is_a_directory);
  StringRef folder = sys::path::parent_path(paths.destination);
  if (!folder.empty())
    if (std::error_code error =
            fs::create_directories(folder, true, fs::all_all))
      return error;
  // Renaming would find this out too late, when others are already replaced.
  if (std::error_code error =
          fs::access(paths.destination, fs::AccessMode::Exist);
      error == std::errc::filename_too_long)
    return error;

  // fs::createUniqueFile would also replace any '%' in the user's path.
  SmallString<32> name;
  fs::createUniquePath(".einsum-%%%%%%%%%%%%", name, /*MakeAbsolute=*/false);
  sys::path::append(paths.temporary, folder, name);
  std::error_code error;
  raw_fd_ostream os(paths.temporary, error, fs::CD_CreateNew);
  if (error)
    return error;
  sys::RemoveFileOnSignal(paths.temporary);
  staged.push_back(paths);
  error = writeAll(os, file.contents);
  // Network file systems report a full disk only on closing.
  os.close();
  error = error ? error : os.error();
  os.clear_error();
  return error;
}

Error einsum::writeOutputFiles(ArrayRef<OutputFile> files) {
  auto fail = [](StringRef path, std::error_code error) {
    std::string name =
        path == "-" ? "to standard output" : "'" + path.str() + "'";
    return createStringError("cannot write " + name + ": " + error.message());
  };
  std::vector<StagedFile> staged;
  llvm::scope_exit removeLeftovers([&] {
    for (const StagedFile &file : staged) {
      std::remove(std::string(file.temporary).c_str());
      sys::DontRemoveFileOnSignal(file.temporary);
    }
  });
  for (const OutputFile &file : files) {
    fs::file_status status;
    bool isStream = file.path == "-" ||
                    (!fs::status(file.path, status) && fs::is_other(status));
    if (std::error_code error =
            isStream ? writeInPlace(file) : stage(file, staged))
      return fail(file.path, error);
  }
  for (const StagedFile &file : staged)
    if (std::error_code error = fs::rename(file.temporary, file.destination))
      return fail(file.destination, error);
  return Error::success();
}

void einsum::turnSignalsIntoErrors() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  install_fatal_error_handler([](void *, const char *reason, bool) {
    sys::RunInterruptHandlers();
    errs() << "error: " << reason << "\n";
    std::_Exit(1);
  });
}
