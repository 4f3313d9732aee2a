#include "Report.h"
#include "einsum/Target/PTX/Toolkit.h"

#include "llvm/ADT/StringExtras.h"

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

Result<std::string> assemble(const std::string &ptx, const std::string &target,
                             Assembly &assembly) {
  std::optional<std::string> ptxas = findPtxas();
  if (!ptxas)
    return refuse(
        "--ptxas found no ptxas: put it on PATH, or set EINSUM_PTXAS");
  PtxasReport report;
  llvm::Expected<std::string> cubin = assemblePTX(*ptxas, ptx, target, &report);
  if (!cubin)
    return refuse(llvm::toString(cubin.takeError()));
  readLog(report.log, assembly);
  assembly.seconds += report.seconds;
  return std::move(*cubin);
}

} // namespace einsum::run
