#include "Outputs.h"

#include "einsum/Compiler/CommandLine.h"
#include "einsum/Compiler/OutputFiles.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"

#include <set>

namespace einsum::run {

using llvm::StringRef;

static std::string toFileName(std::string text) {
  for (char &c : text)
    c = llvm::isAlnum(c) || c == '.' || c == '-' ? c : '_';
  return text;
}

std::string takeKeptStem(const Request &request, const Record &record,
                         const std::string &variant) {
  std::string stem = toFileName(
      llvm::join_items(".", record.name, record.types, record.target, variant));
  if (unsigned count = ++request.keptStems[stem]; count > 1)
    stem += "." + std::to_string(count);
  return request.keep + "/" + stem;
}

/// Only running a case tells its variant, and the names of a file's functions.
/// So this gives the names that --keep could choose, among those that are in
/// the folder or that `others` have.
static std::vector<OutputFile>
findPossiblyKept(const Request &request, const std::vector<Case> &cases,
                 const std::vector<std::string> &others) {
  std::set<std::string> names;
  for (const std::string &path : others)
    names.emplace(llvm::sys::path::filename(path));
  std::error_code error;
  for (llvm::sys::fs::directory_iterator entry(request.keep, error), end;
       !error && entry != end; entry.increment(error))
    names.emplace(llvm::sys::path::filename(entry->path()));

  llvm::Regex form(R"(^(.*)\.[^.]+\.sm_[^.]+\.[^.]+(\.[0-9]+)?\.(ptx|cubin)$)");
  // This name finds out whether the folder can be made and written.
  std::vector<OutputFile> files = {{request.keep + "/*.ptx"}};
  for (const std::string &name : names)
    if (llvm::SmallVector<StringRef> parts;
        form.match(name, &parts) && (request.ptxas || parts.back() == "ptx") &&
        llvm::any_of(cases, [&](const Case &each) {
          return !each.spec() || toFileName(each.name) == parts[1];
        }))
      files.push_back(
          {.path = request.keep + "/" + name, .hasChosenName = true});
  return files;
}

Status checkOutputs(const Request &request, const std::vector<Case> &cases,
                    const std::string &report,
                    std::vector<std::string> inputs) {
  std::vector<std::string> named = request.outputs;
  if (!report.empty())
    named.push_back(report);
  std::vector<OutputFile> files = {{"-"}};
  for (const std::string &path : named)
    files.push_back({path});

  for (const Case &each : cases)
    if (!each.spec())
      inputs.push_back(getSourcePath(each.source));
  // Replacing it would let another process take the lock too.
  inputs.push_back(request.lock);
  named.push_back(request.lock);
  if (!request.keep.empty())
    llvm::append_range(files, findPossiblyKept(request, cases, named));
  if (llvm::Error error = checkOutputFiles(files, inputs))
    return refuse(llvm::toString(std::move(error)));
  return {};
}

} // namespace einsum::run
