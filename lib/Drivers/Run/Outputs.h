// The names of the files that a run writes.

#ifndef EINSUM_LIB_DRIVERS_RUN_OUTPUTS_H
#define EINSUM_LIB_DRIVERS_RUN_OUTPUTS_H

#include "Runner.h"

namespace einsum::run {

/// Refuses, before any case runs, what `checkOutputFiles` would refuse of the
/// `report`, the results and the kept files. The cases' sources and the lock
/// count among the `inputs`.
Status checkOutputs(const Request &request, const std::vector<Case> &cases,
                    const std::string &report, std::vector<std::string> inputs);

/// Where --keep saves a variant, without an extension. Names that would repeat
/// within a run are numbered.
std::string takeKeptStem(const Request &request, const Record &record,
                         const std::string &variant);

} // namespace einsum::run

#endif // EINSUM_LIB_DRIVERS_RUN_OUTPUTS_H
