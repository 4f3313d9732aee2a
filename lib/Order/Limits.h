// Holds an order to the memory limit in exact arithmetic, and chooses how long
// the parts of its sliced labels are.

#ifndef EINSUM_LIB_ORDER_LIMITS_H
#define EINSUM_LIB_ORDER_LIMITS_H

#include "Score.h"

namespace einsum::order {

/// The compiler counts slices in 64 bits.
inline constexpr uint64_t maxSlices = uint64_t{1} << 62;

//===-- Limits.cpp --------------------------------------------------------===//

/// The best order within the limit that is found from `tree`, which exceeds it,
/// or else the leanest.
Order searchToMeetLimit(const Network &network, const Tree &tree,
                        const Options &options, Scheduler &scheduler);

/// Slices `sequence`, which exceeds the limit, until it fits or is as lean as
/// it can be.
Order sliceToMeetLimit(const Network &network, const Sequence &sequence,
                       const Options &options, Scheduler &scheduler);

//===-- Parts.cpp ---------------------------------------------------------===//

/// What orders with `Options::loops` are compared by; less is better.
double priceLoops(const Order &order, const Options &options);

/// Makes the parts of `order`, which fits, as long as the limit allows, and
/// rounds them to whole tiles. In a small network, also tries other labels.
Order lengthenParts(const Network &network, Order order,
                    const Options &options);

/// Cuts labels until there are `Loops::minSlices` slices or none is left to
/// cut, each time the one that leaves each of that many GPUs the least to do.
Order addSlices(const Network &network, Order order, const Options &options);

} // namespace einsum::order

#endif // EINSUM_LIB_ORDER_LIMITS_H
