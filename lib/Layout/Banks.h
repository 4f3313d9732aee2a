// The arithmetic of banks and vectors, in bits.

#ifndef EINSUM_LIB_LAYOUT_BANKS_H
#define EINSUM_LIB_LAYOUT_BANKS_H

#include "einsum/Layout/SharedLayout.h"

namespace einsum {

/// How many bits number the elements in `bytes`; none if one does not fit.
inline int bitsWithin(int bytes, int elementBytes) {
  return bytes > elementBytes ? bitCount(bytes / elementBytes) : 0;
}

/// The span of some vectors over GF(2).
class Subspace {
public:
  bool contains(unsigned vector) const { return reduce(vector) == 0; }
  void add(unsigned vector) {
    if (unsigned rest = reduce(vector))
      basis.push_back(rest);
  }
  int rank() const { return static_cast<int>(basis.size()); }

private:
  unsigned reduce(unsigned vector) const {
    for (unsigned member : basis)
      vector = std::min(vector, vector ^ member);
    return vector;
  }
  llvm::SmallVector<unsigned, 8> basis;
};

} // namespace einsum

#endif // EINSUM_LIB_LAYOUT_BANKS_H
