// Turns trees and paths into orders, with exact figures.

#ifndef EINSUM_LIB_ORDER_SCORE_H
#define EINSUM_LIB_ORDER_SCORE_H

#include "Problem.h"

namespace einsum::order {

/// The operands of each step, numbered as in `Step::operands`.
using Sequence = std::vector<std::vector<Node>>;

/// As `Order::extents`. A label is sliced if it is shorter than in the network.
using Extents = std::vector<uint64_t>;

/// The order that takes the steps of `sequence`, which may have any number of
/// operands. Every figure that the library reports, or holds to a memory limit,
/// comes from here.
Order scoreSequence(const Network &network, const Sequence &sequence,
                    Extents extents, const Options &options);

/// Scores the steps of `tree`, in the sequence that needs the least workspace
/// among those that finish one operand before they start the other.
Order scoreTree(const Network &network, const Tree &tree,
                const Extents &extents, const Options &options);

/// What the memory limit is on.
BigCount measure(const Order &order, const Options &options);

inline bool fits(const Order &order, const Options &options) {
  return !options.memoryLimit ||
         measure(order, options) <= *options.memoryLimit;
}

inline uint64_t divideUp(uint64_t dividend, uint64_t divisor) {
  return (dividend / divisor) + (dividend % divisor != 0);
}

/// The steps of `path`, or nothing and a `message` if it does not contract
/// `inputs` tensors into one.
std::optional<Sequence> readPath(const Path &path, size_t inputs,
                                 std::string &message);

} // namespace einsum::order

#endif // EINSUM_LIB_ORDER_SCORE_H
