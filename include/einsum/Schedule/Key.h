// The name under which a kernel's tuned schedule is stored.

#ifndef EINSUM_SCHEDULE_KEY_H
#define EINSUM_SCHEDULE_KEY_H

#include "einsum/Schedule/Chain.h"

namespace einsum {

/// The target, a colon and a hash of all that decides which schedules fit.
/// Users' files hold these, so a change here orphans their tuning.
std::string keyOf(const Chain &chain, const Machine &machine, bool maySplit);

} // namespace einsum

#endif // EINSUM_SCHEDULE_KEY_H
