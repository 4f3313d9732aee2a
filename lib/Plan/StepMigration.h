#ifndef EINSUM_LIB_PLAN_STEPMIGRATION_H
#define EINSUM_LIB_PLAN_STEPMIGRATION_H

#include "einsum/Plan/Encoding.h"
#include "einsum/Plan/Step.h"

namespace einsum::plan {

/// Reads the rest of a step of version 1 or 2. Damage shows in `io`, or later
/// as IR that does not parse or verify.
Step migrateStep(Reader &io, int version, const Signature &signature);

} // namespace einsum::plan

#endif // EINSUM_LIB_PLAN_STEPMIGRATION_H
