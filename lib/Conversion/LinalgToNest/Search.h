// Reductions that keep the best term, as argmax does.

#ifndef EINSUM_LIB_CONVERSION_LINALGTONEST_SEARCH_H
#define EINSUM_LIB_CONVERSION_LINALGTONEST_SEARCH_H

#include "RunningValues.h"

#include "einsum/Conversion/LinalgToNest/Reductions.h"

namespace einsum {

/// What a search does. One result, the *key*, is the greatest or the least of
/// the terms. Each other result, a *payload*, comes from the same term as the
/// key: argmax has the term's position as its payload.
struct Search {
  /// A result, and the value that a term offers for it.
  struct Member {
    unsigned result = 0;
    mlir::Value offered;
    /// How the body compares it, if it is an integer.
    bool isUnsigned = false;
  };

  /// Which of two terms with equal keys is kept.
  enum class Tie : uint8_t { First, Last, LeastPayload, GreatestPayload };

  enum class NaNs : uint8_t {
    Absent,  ///< The key is an integer, or the body promises that there are
             ///< none.
    Win,     ///< A NaN beats every number.
    Lose,    ///< Every number beats a NaN, except perhaps an initial one.
    Freeze,  ///< The first NaN becomes the key, and the payloads stop changing.
    Restart, ///< A NaN replaces the key, and the next term replaces the NaN.
  };

  /// The key, and then the payloads.
  llvm::SmallVector<Member> members;
  bool seeksGreatest = true;
  NaNs nans = NaNs::Absent;
  /// Between equal numbers, and between two NaNs.
  Tie tie = Tie::First, nanTie = Tie::First;

  bool hasMerge() const {
    return nans != NaNs::Freeze && nans != NaNs::Restart;
  }
};

/// Nothing unless the results in `group` are a search.
std::optional<Search> matchSearch(const RunningValues &body,
                                  llvm::ArrayRef<unsigned> group);

/// `search` has a merge.
Reduction buildReduction(const RunningValues &body, const Search &search);

} // namespace einsum

#endif // EINSUM_LIB_CONVERSION_LINALGTONEST_SEARCH_H
