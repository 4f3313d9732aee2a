// The body of a package.

#ifndef EINSUM_LIB_PLAN_COMPRESSION_H
#define EINSUM_LIB_PLAN_COMPRESSION_H

#include "einsum/Plan/Plan.h"

namespace einsum::plan {

std::string compressAll(std::string_view plain, Compression compression);

/// Nothing unless `packed` gives exactly `expected` bytes.
std::optional<std::string> expandAll(std::string_view packed, uint64_t expected,
                                     Compression compression);

} // namespace einsum::plan

#endif // EINSUM_LIB_PLAN_COMPRESSION_H
