// Turns trees and paths into orders, with exact figures.

#ifndef EINSUM_LIB_ORDER_SCORE_H
#define EINSUM_LIB_ORDER_SCORE_H

#include "Problem.h"

namespace einsum::order {

/// The operands of each step, numbered as in `Step::operands`.
using Sequence = std::vector<std::vector<Node>>;

/// The steps of `tree`, in the order that needs the least workspace among those
/// that finish one operand before they start the other.
Sequence scheduleTree(const Network &network, const Tree &tree,
                      const std::vector<Label> &sliced, const Options &options);

/// The order that takes the steps of `sequence`, which may have any number of
/// operands.
Order scoreSequence(const Network &network, const Sequence &sequence,
                    std::vector<Label> sliced, const Options &options);

/// The steps of `path`, or nothing and a `message` if it does not contract
/// `inputs` tensors into one.
std::optional<Sequence> readPath(const Path &path, size_t inputs,
                                 std::string &message);

/// The bytes of workspace that a tensor of `size` elements takes.
BigCount getWorkspaceBytes(const BigCount &size, const Options &options);

/// The distinct labels of a tensor.
Labels sortLabels(std::vector<Label> labels);

} // namespace einsum::order

#endif // EINSUM_LIB_ORDER_SCORE_H
