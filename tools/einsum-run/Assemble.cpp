#include "Report.h"
#include "einsum/Target/PTX/Toolkit.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Program.h"

namespace einsum::run {

using llvm::StringRef;

/// The number that stands before `words` in `line`, or 0.
static int64_t numberBefore(StringRef line, StringRef words) {
  int64_t number = 0;
  if (size_t place = line.find(words); place != StringRef::npos)
    llvm::to_integer(line.take_front(place).rsplit(' ').second, number, 10);
  return number;
}

static void readLog(StringRef log, Assembly &assembly) {
  for (StringRef line : llvm::split(log, '\n')) {
    assembly.registers =
        std::max(assembly.registers, numberBefore(line, " registers"));
    assembly.stackBytes =
        std::max(assembly.stackBytes, numberBefore(line, " bytes stack frame"));
    assembly.spillBytes += numberBefore(line, " bytes spill stores");
    if (size_t place = line.find("(C75"); place != StringRef::npos)
      assembly.notes.push_back(line.substr(place + 1, 5).str());
  }
}

static std::string readAll(const std::string &path) {
  auto buffer = llvm::MemoryBuffer::getFile(path);
  return buffer ? (*buffer)->getBuffer().str() : "";
}

Result<std::string> assemble(const std::string &ptx, const std::string &target,
                             Assembly &assembly) {
  namespace fs = llvm::sys::fs;
  std::optional<std::string> ptxas = findPtxas();
  if (!ptxas)
    return refuse(
        "--ptxas found no ptxas: put it on PATH, or set EINSUM_PTXAS");
  llvm::SmallString<128> folder;
  if (std::error_code error = fs::createUniqueDirectory("einsum-run", folder))
    return refuse("cannot make a temporary folder: " + error.message());
  llvm::scope_exit remove(
      [&] { static_cast<void>(fs::remove_directories(folder)); });
  std::string source = (folder + "/kernels.ptx").str();
  std::string cubin = (folder + "/kernels.cubin").str();
  std::string log = (folder + "/log").str();
  if (std::error_code error = llvm::sys::writeFileWithEncoding(source, ptx))
    return refuse("cannot write " + source + ": " + error.message());

  std::string why;
  std::optional<llvm::sys::ProcessStatistics> statistics;
  int status = llvm::sys::ExecuteAndWait(
      *ptxas, {*ptxas, "-v", "--gpu-name", target, source, "-o", cubin},
      std::nullopt, {std::nullopt, StringRef(log), StringRef(log)}, 0, 0, &why,
      nullptr, &statistics);
  if (status != 0)
    return refuse("ptxas failed: " + why +
                  StringRef(readAll(log)).take_front(2000).trim().str());
  readLog(readAll(log), assembly);
  if (statistics)
    assembly.seconds +=
        std::chrono::duration<double>(statistics->TotalTime).count();
  return readAll(cubin);
}

} // namespace einsum::run
