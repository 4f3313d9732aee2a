// Splits a network in two so that few labels are on both sides: multilevel
// hypergraph bisection with the refinement of Fiduccia and Mattheyses.

#ifndef EINSUM_LIB_ORDER_BISECT_H
#define EINSUM_LIB_ORDER_BISECT_H

#include "Problem.h"

namespace einsum::order {

/// For each leaf, 0 or 1.
using Sides = std::vector<uint8_t>;

/// What a split must weigh.
struct Balance {
  /// The mass of each leaf.
  std::vector<double> masses;
  /// The least and the most mass on side 1.
  double low = 0, high = 0;
};

/// A split with a small cut. Open labels count like any other. Neither side is
/// empty, so the problem needs two leaves.
Sides bisect(const Problem &problem, const Balance &balance, Worker &worker);

/// A split near `sides` whose cut is no larger. A side may become empty.
Sides improveBisection(const Problem &problem, const Balance &balance,
                       Sides sides, Worker &worker);

} // namespace einsum::order

#endif // EINSUM_LIB_ORDER_BISECT_H
