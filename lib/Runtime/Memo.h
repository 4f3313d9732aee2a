// Spares a repeated call the arithmetic on its run-time extents.

#ifndef EINSUM_LIB_RUNTIME_MEMO_H
#define EINSUM_LIB_RUNTIME_MEMO_H

#include "PerThread.h"
#include "einsum/Plan/Expr.h"

#include <algorithm>
#include <array>
#include <atomic>

namespace einsum::runtime {

/// The results of one computation. Each thread keeps the latest results of all
/// memos in a table of fixed size.
class Memo {
public:
  /// Fills `values`, with `compute` unless this thread has them. That returns
  /// whether it succeeded, as this does, and failures are not kept. The values
  /// must depend on the bindings alone. Chunks follow from the symbols, and
  /// there must be no counters.
  template <typename Compute>
  bool get(const plan::Bindings &bindings, std::span<int64_t> values,
           Compute compute) const {
    std::span<const int64_t> symbols = bindings.symbols;
    if (symbols.size() + values.size() > capacity)
      return compute();
    // The memos of one function have neighbouring entries.
    uint64_t hash = 0;
    for (int64_t symbol : symbols)
      hash = (hash + symbol) * 0x9E3779B97F4A7C15;
    Entry &entry =
        perThread<std::array<Entry, entries>>()[((hash >> 32) + id) % entries];
    Key key{id, symbols.size(), bindings.multiprocessors, bindings.firstSlice};
    int64_t *kept = entry.numbers.data() + symbols.size();
    if (entry.key == key &&
        std::equal(symbols.begin(), symbols.end(), entry.numbers.begin())) {
      std::copy_n(kept, values.size(), values.begin());
      return true;
    }
    if (!compute())
      return false;
    entry.key = key;
    std::ranges::copy(symbols, entry.numbers.begin());
    std::ranges::copy(values, kept);
    return true;
  }

private:
  static constexpr size_t entries = 64, capacity = 512;

  struct Key {
    uint64_t id = 0;
    size_t symbols = 0;
    int64_t multiprocessors = 0, firstSlice = 0;
    bool operator==(const Key &) const = default;
  };
  struct Entry {
    Key key;
    /// The symbols, and then the values.
    std::array<int64_t, capacity> numbers;
  };

  /// An address would not do, since a later memo may get the same one.
  static inline std::atomic<uint64_t> lastId = 0;
  uint64_t id = ++lastId;
};

} // namespace einsum::runtime

#endif // EINSUM_LIB_RUNTIME_MEMO_H
