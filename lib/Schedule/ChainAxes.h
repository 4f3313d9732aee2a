// The axes of a chain. Loops that have the same role in every kernel form one,
// which has the same tile size wherever it appears.

#ifndef EINSUM_LIB_SCHEDULE_CHAINAXES_H
#define EINSUM_LIB_SCHEDULE_CHAINAXES_H

#include "Tilings.h"
#include "einsum/Schedule/Chain.h"

namespace einsum {

class ChainAxes {
public:
  /// A tile size for each group.
  using Sizes = std::vector<int>;

  struct Group {
    double extent = 1;
    /// The first kernel that has it sums over it, so no link does.
    bool isPrivateSum = false;
    /// The tile sizes worth trying, in rising order.
    llvm::SmallVector<int> sizes;
  };

  explicit ChainAxes(const Chain &chain);

  llvm::ArrayRef<Group> groups() const { return all; }
  Tiling tilingOf(size_t kernel, const Sizes &sizes) const;

private:
  std::vector<Group> all;
  /// For each kernel, its axes, with the number of a group for each tile size.
  std::vector<Tiling> patterns;
};

} // namespace einsum

#endif // EINSUM_LIB_SCHEDULE_CHAINAXES_H
