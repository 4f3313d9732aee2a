#include "einsum/Target/PTX/Toolkit.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/raw_ostream.h"

#include <dlfcn.h>

using namespace llvm;

/// ptxas may repeat one complaint for each line of a kernel.
constexpr size_t kMaxLogBytes = 2000;

static std::optional<std::string> getVariable(StringRef name) {
  std::optional<std::string> value = sys::Process::GetEnv(name);
  return value && !value->empty() ? value : std::nullopt;
}

/// Adds the folders into which NVIDIA's Python packages unpack a toolkit.
static void addPythonToolkits(const Twine &sitePackages,
                              std::vector<std::string> &roots) {
  for (const char *package : {"cu13", "cuda_nvcc"})
    roots.push_back((sitePackages + "/nvidia/" + package).str());
}

static std::vector<std::string> getToolkitRoots() {
  std::vector<std::string> roots;
  for (const char *name : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"})
    if (std::optional<std::string> root = getVariable(name))
      roots.push_back(*root);

  // In a wheel, this code lies in site-packages/einsumc.
  static const char anchor = 0;
  Dl_info self;
  if (dladdr(&anchor, &self) != 0 && self.dli_fname)
    addPythonToolkits(
        sys::path::parent_path(sys::path::parent_path(self.dli_fname)), roots);

  if (std::optional<std::string> environment = getVariable("VIRTUAL_ENV")) {
    std::error_code error;
    for (sys::fs::directory_iterator it(*environment + "/lib", error), end;
         !error && it != end; it.increment(error))
      addPythonToolkits(it->path() + "/site-packages", roots);
  }
  roots.emplace_back("/usr/local/cuda");
  return roots;
}

std::optional<std::string> einsum::findPtxas() {
  if (std::optional<std::string> path = getVariable("EINSUM_PTXAS"))
    return path;
  if (ErrorOr<std::string> path = sys::findProgramByName("ptxas"))
    return *path;
  for (const std::string &root : getToolkitRoots())
    if (std::string path = root + "/bin/ptxas"; sys::fs::can_execute(path))
      return path;
  return std::nullopt;
}

std::optional<std::string> einsum::findLibdevice() {
  if (std::optional<std::string> path = getVariable("EINSUM_LIBDEVICE"))
    return path;
  std::vector<std::string> roots = getToolkitRoots();
  SmallString<128> ptxas;
  if (std::optional<std::string> path = findPtxas();
      path && !sys::fs::real_path(*path, ptxas))
    roots.emplace(roots.begin(),
                  sys::path::parent_path(sys::path::parent_path(ptxas)));
  for (const std::string &root : roots)
    if (std::string path = root + "/nvvm/libdevice/libdevice.10.bc";
        sys::fs::exists(path))
      return path;
  return std::nullopt;
}

static Expected<std::string> readFile(StringRef path) {
  ErrorOr<std::unique_ptr<MemoryBuffer>> buffer = MemoryBuffer::getFile(path);
  if (!buffer)
    return createFileError(path, buffer.getError());
  return (*buffer)->getBuffer().str();
}

Expected<std::string> einsum::assemblePTX(StringRef ptxas, StringRef ptx,
                                          StringRef chip, PtxasReport *report) {
  SmallString<128> folder;
  if (std::error_code error = sys::fs::createUniqueDirectory("einsum", folder))
    return createStringError("cannot make a temporary folder for ptxas: " +
                             error.message());
  std::string input = (folder + "/kernels.ptx").str();
  std::string output = (folder + "/kernels.cubin").str();
  std::string log = (folder + "/log").str();
  FileRemover removeFolder(folder);
  FileRemover removeInput(input);
  FileRemover removeOutput(output);
  FileRemover removeLog(log);

  if (Error error = writeToOutput(input, [&](raw_ostream &os) {
        os << ptx;
        return Error::success();
      }))
    return std::move(error);

  SmallVector<StringRef> arguments = {ptxas, "-arch", chip,
                                      "-o",  output,  input};
  if (report)
    arguments.push_back("-v");
  std::string failure;
  std::optional<sys::ProcessStatistics> statistics;
  int status =
      sys::ExecuteAndWait(ptxas, arguments, std::nullopt,
                          {StringRef(), StringRef(log), StringRef(log)}, 0, 0,
                          &failure, nullptr, &statistics);
  std::string printed = expectedToOptional(readFile(log)).value_or("");
  if (status != 0)
    return createStringError(
        ptxas + " failed for " + chip + ": " + failure +
        StringRef(printed).take_front(kMaxLogBytes).rtrim());
  if (report && statistics)
    report->seconds =
        std::chrono::duration<double>(statistics->TotalTime).count();
  if (report)
    report->log = std::move(printed);
  return readFile(output);
}
