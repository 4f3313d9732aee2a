// What became of each case, as a table and as JSON.

#ifndef EINSUM_LIB_DRIVERS_RUN_REPORT_H
#define EINSUM_LIB_DRIVERS_RUN_REPORT_H

#include "Case.h"
#include "einsum/Check/Profile.h"
#include "einsum/Check/WholeRun.h"

#include "llvm/Support/JSON.h"

namespace einsum::run {

/// What ptxas says, as the most or the total over a module's kernels.
struct Assembly {
  int64_t registers = 0, spillBytes = 0, stackBytes = 0;
  /// Such as "C7510": wgmma was serialised, or setmaxnreg ignored.
  std::vector<std::string> notes;
  double seconds = 0;
};

/// Assembles `ptx` and adds what ptxas says to `assembly`. Gives the cubin.
Result<std::string> assemble(const std::string &ptx, const std::string &target,
                             Assembly &assembly);

/// One function of one case, on one target.
struct Record {
  std::string name, group, subscripts, types, target, variant;
  std::vector<std::pair<Shape, ElementType>> tensors;
  /// Empty if all went well.
  std::string failure;
  /// Whether the failure is a wrong result rather than an error.
  bool wrong = false;
  /// Whether the failure is a lack of memory, on the host or the GPU.
  bool outOfMemory = false;
  /// Of an error that ends the process: "hang", "fault" or "time limit".
  std::string cause;
  /// The refusal that the case expected.
  std::string refusal;
  double compileSeconds = 0, flops = 0;
  size_t workspaceBytes = 0, launches = 0;
  /// "whole", "sampled elements" or "sampled blocks", if anything was compared.
  std::string checked;
  Comparison comparison;
  /// How many elements of the results were compared with the source function,
  /// and why a result was not.
  int64_t sourceElements = 0;
  std::string sourceOmission;
  /// How many calls gave the same bits.
  size_t repeats = 0;
  /// How the bits compare with the simulator's, if that was asked: "same",
  /// "different", "approximate" or "too large".
  std::string simulatorBits;
  std::optional<Profile> profile;
  std::optional<Assembly> assembly;
  std::optional<Timing> timing;
};

/// A figure that has a target. `value` is NaN where the target does not apply.
struct Counted {
  const char *name;
  double value, target;
  bool isCeiling = false;

  bool missed() const { return isCeiling ? value > target : value < target; }
};

/// The counted targets of docs/performance.md, for what the record holds.
std::vector<Counted> countedFigures(const Record &record);

/// Which columns a table has.
struct Columns {
  bool profile = false, assembly = false, timing = false;
  size_t nameWidth = 4;
};

void printHeader(llvm::raw_ostream &out, const Columns &columns);
/// One line. With `launches`, a line for each launch follows.
void printRow(llvm::raw_ostream &out, const Columns &columns,
              const Record &record, bool launches);
/// The long form, for a single case.
void printDetails(llvm::raw_ostream &out, const Record &record);

llvm::json::Value toJSON(const Record &record);

} // namespace einsum::run

#endif // EINSUM_LIB_DRIVERS_RUN_REPORT_H
