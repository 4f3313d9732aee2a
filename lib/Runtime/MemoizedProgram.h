// Spares a repeated call the arithmetic on its run-time extents.

#ifndef EINSUM_LIB_RUNTIME_MEMOIZEDPROGRAM_H
#define EINSUM_LIB_RUNTIME_MEMOIZEDPROGRAM_H

#include "PerThread.h"
#include "einsum/Plan/Program.h"

#include <algorithm>
#include <atomic>

namespace einsum::runtime {

/// A program whose latest values each thread keeps, in a table of fixed size.
class MemoizedProgram : public plan::Program {
public:
  /// Computes the first `count` slots of `values`.
  void evaluate(const plan::Bindings &bindings, int64_t *values,
                size_t count) const {
    std::span<const int64_t> symbols = bindings.symbols;
    if (symbols.empty() || symbols.size() + count > capacity)
      return run(bindings, values, 0, count);
    // The programs of one function have neighbouring entries.
    uint64_t hash = 0;
    for (int64_t symbol : symbols)
      hash = (hash + symbol) * 0x9E3779B97F4A7C15;
    Entry &entry = perThread<std::array<Entry, entries>>()
        [((hash >> 32) + 2 * id + (count == size())) % entries];
    Key key{id,
            count,
            symbols.size(),
            bindings.multiprocessors,
            bindings.slice,
            bindings.firstSlice};
    int64_t *kept = entry.numbers.data() + symbols.size();
    if (entry.key == key &&
        std::equal(symbols.begin(), symbols.end(), entry.numbers.begin())) {
      std::copy_n(kept, count, values);
      return;
    }
    run(bindings, values, 0, count);
    entry.key = key;
    std::ranges::copy(symbols, entry.numbers.begin());
    std::copy_n(values, count, kept);
  }

private:
  static constexpr size_t entries = 64, capacity = 512;

  struct Key {
    uint64_t id = 0;
    size_t count = 0, symbols = 0;
    int64_t multiprocessors = 0, slice = 0, firstSlice = 0;
    bool operator==(const Key &) const = default;
  };
  struct Entry {
    Key key;
    /// The symbols, and then the values.
    std::array<int64_t, capacity> numbers;
  };

  /// An address would not do, since a later program may get the same one.
  static inline std::atomic<uint64_t> lastId = 0;
  uint64_t id = ++lastId;
};

} // namespace einsum::runtime

#endif // EINSUM_LIB_RUNTIME_MEMOIZEDPROGRAM_H
