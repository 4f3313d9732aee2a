// Takes one case through compiling, running, checking and counting.

#ifndef EINSUM_LIB_DRIVERS_RUN_RUNNER_H
#define EINSUM_LIB_DRIVERS_RUN_RUNNER_H

#include "Arguments.h"
#include "Machine.h"
#include "Report.h"
#include "Watchdog.h"

#include <map>

namespace einsum::run {

struct Request {
  CompileOptions options;
  ArgumentFlags arguments;
  bool check = false, time = false, profile = false, ptxas = false;
  /// Makes the call this many times, which must all give the same bits.
  size_t repeat = 1;
  /// Runs the call on the simulator too, which must give the GPU's bits.
  bool compareBits = false;
  /// Simulates every block, however long that takes.
  bool whole = false;
  /// Simulates this many blocks of each launch, however small it is.
  int64_t blocks = 0;
  /// Beside sampled blocks, the most multiply-adds that one element of a result
  /// may cost for it to be compared with the source.
  double sourceLimit = 0;
  /// Compiles and assembles the variants that the call does not take, too.
  bool allVariants = false;
  bool remarks = false;
  /// The one function of a file to run. Empty means all.
  std::string function;
  /// Where to write the results, and the folder for PTX and cubins.
  std::vector<std::string> outputs;
  std::string keep;
  /// How often each name in that folder has been given out.
  mutable std::map<std::string, unsigned> keptStems;
  /// A file to lock while the device is in use.
  std::string lock;
};

/// A record for each function. Failures are in the records.
std::vector<Record> runCase(Case testCase, const std::string &target,
                            const Request &request, const Machine &machine,
                            Watchdog &watchdog);

} // namespace einsum::run

#endif // EINSUM_LIB_DRIVERS_RUN_RUNNER_H
