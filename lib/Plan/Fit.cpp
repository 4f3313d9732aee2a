#include "einsum/Plan/Fit.h"

#include <algorithm>
#include <cinttypes>

using namespace einsum::plan;

/// No tile is longer, so a chunk gains nothing from a larger power of two.
static constexpr int64_t longestTile = 128;

static int64_t divideCeil(int64_t value, int64_t divisor) {
  return value / divisor + (value % divisor != 0);
}

/// `value` is positive. Near the end of the range of int64_t, it rounds down.
static int64_t roundUp(int64_t value, int64_t multiple) {
  return std::min(divideCeil(value, multiple), INT64_MAX / multiple) * multiple;
}

/// The largest number from `low` to `high` that is `good`, given that `low` is.
template <typename Predicate>
static int64_t findLargest(int64_t low, int64_t high, Predicate good) {
  // At small extents the largest is good, and one probe does.
  for (int64_t probe = high; low < high; probe = high - (high - low) / 2) {
    if (good(probe))
      low = probe;
    else
      high = probe - 1;
  }
  return low;
}

std::vector<unsigned> einsum::plan::findSharedChunks(const Variant &variant) {
  Program bounds;
  for (const Loop &loop : variant.loops)
    if (loop.isShared)
      for (const Expr *bound : {&loop.start, &loop.stop, &loop.step})
        bounds.add(*bound);
  std::vector<unsigned> shared;
  for (const Program::Instruction &node : bounds.instructions())
    if (node.op == Op::Chunk)
      shared.push_back(node.immediate);
  return shared;
}

Fitter::Fitter(const Function &function) : function(function) {
  for (const Variant &variant : function.variants) {
    VariantSlots &slots = variants.emplace_back();
    slots.place = fitSize;
    fitSize += 1 + variant.chunks.size();
    for (const Chunk &chunk : variant.chunks)
      slots.extents.push_back(program.add(chunk.extent));
    slots.workspace = program.add(variant.workspaceBytes);
    slots.shared = findSharedChunks(variant);
  }
}

/// One variant's part of a fit. `values` must hold all that uses no chunk.
class Fitter::Search {
public:
  Search(const Fitter &fitter, size_t variant, std::span<const int64_t> symbols,
         int64_t *fit, int64_t *values)
      : fitter(fitter), slots(fitter.variants[variant]),
        described(fitter.function.variants[variant].chunks), symbols(symbols),
        bytes(fit[slots.place]), chunks(&bytes + 1, described.size()),
        values(values) {}

  void run() {
    if (!raiseAllTo(1) || chunks.empty())
      return;
    // Raising them together first keeps one from taking all the room.
    int64_t longest = 1;
    for (size_t i = 0; i < chunks.size(); ++i)
      longest = std::max(longest, extent(i));
    raiseAllTo(findLargest(1, longest,
                           [&](int64_t size) { return raiseAllTo(size); }));
    for (size_t i = 0; i < chunks.size(); ++i)
      chunks[i] = evenOut(i);
    for (size_t i = 0; i < chunks.size(); ++i)
      raise(i);
    for (size_t i = 0; i < chunks.size(); ++i)
      roundToTiles(i);
    fits();
  }

  /// Also records the workspace's size.
  bool fits() {
    if (!chunks.empty())
      fitter.program.run({.symbols = symbols, .chunks = chunks}, values, 0,
                         slots.workspace + 1);
    bytes = values[slots.workspace];
    return fitter.meetsLimit(bytes);
  }

  int64_t extent(size_t i) const {
    return std::max<int64_t>(values[slots.extents[i]], 1);
  }
  int64_t multiple(size_t i) const { return described[i].multipleOf; }

private:
  bool raiseAllTo(int64_t size) {
    for (size_t i = 0; i < chunks.size(); ++i)
      chunks[i] = roundUp(std::min(size, extent(i)), multiple(i));
    return fits();
  }

  /// The least chunk that takes no more trips.
  int64_t evenOut(size_t i) const {
    int64_t trips = divideCeil(extent(i), chunks[i]);
    return roundUp(divideCeil(extent(i), trips), multiple(i));
  }

  void raise(size_t i) {
    int64_t unit = multiple(i);
    auto fitsWith = [&](int64_t units) {
      chunks[i] = units * unit;
      return fits();
    };
    chunks[i] = unit * findLargest(chunks[i] / unit,
                                   roundUp(extent(i), unit) / unit, fitsWith);
    chunks[i] = evenOut(i);
  }

  /// Spends what room is left on trips that hold whole tiles.
  void roundToTiles(size_t i) {
    int64_t even = chunks[i];
    for (int64_t tile = longestTile; tile > multiple(i); tile /= 2) {
      chunks[i] = roundUp(even, tile);
      if (chunks[i] < extent(i) && chunks[i] % multiple(i) == 0 && fits())
        return;
    }
    chunks[i] = even;
  }

  const Fitter &fitter;
  const VariantSlots &slots;
  const std::vector<Chunk> &described;
  std::span<const int64_t> symbols;
  int64_t &bytes;
  std::span<int64_t> chunks;
  int64_t *values;
};

void Fitter::agreeOnSharedChunks(std::span<const int64_t> symbols, int64_t *fit,
                                 int64_t *temporaries) const {
  for (size_t number = 0; number < variants.front().shared.size(); ++number) {
    auto forEachVariant = [&](auto visit) {
      for (size_t variant = 0; variant < variants.size(); ++variant) {
        unsigned i = variants[variant].shared[number];
        Search search(*this, variant, symbols, fit, temporaries);
        if (applies(fit, variant))
          visit(search, i, fit + variants[variant].place);
      }
    };
    int64_t least = INT64_MAX, unit = 1;
    bool takesOneTrip = true;
    forEachVariant([&](Search &search, unsigned i, const int64_t *own) {
      least = std::min(least, own[1 + i]);
      takesOneTrip &= own[1 + i] >= search.extent(i);
    });
    if (takesOneTrip)
      continue;
    forEachVariant([&](Search &search, unsigned i, const int64_t *) {
      if (search.multiple(i) <= least)
        unit = std::max(unit, search.multiple(i));
    });
    forEachVariant([&](Search &search, unsigned i, int64_t *own) {
      own[1 + i] = least / unit * unit;
      search.fits();
      if (own[1 + i] % search.multiple(i) != 0)
        own[0] = poison;
    });
  }
}

void Fitter::compute(std::span<const int64_t> symbols, int64_t *fit,
                     int64_t *temporaries) const {
  program.run({symbols}, temporaries, 0, program.size());
  for (size_t variant = 0; variant < variants.size(); ++variant)
    Search(*this, variant, symbols, fit, temporaries).run();
  agreeOnSharedChunks(symbols, fit, temporaries);
}

Result<int64_t> Fitter::workspaceBytes(std::span<const int64_t> symbols,
                                       const int64_t *fit) const {
  int64_t most = -1;
  size_t leanest = 0;
  for (size_t variant = 0; variant < variants.size(); ++variant) {
    int64_t bytes = fit[variants[variant].place];
    if (meetsLimit(bytes))
      most = std::max({most, bytes, int64_t{0}});
    else if (!function.signature.memoryLimit)
      return refuse(symbols, fit, variant);
    // As an unsigned number, poison is above every size.
    else if (uint64_t(bytes) < uint64_t(fit[variants[leanest].place]))
      leanest = variant;
  }
  if (most < 0)
    return refuse(symbols, fit, leanest);
  return most;
}

Status Fitter::refuse(std::span<const int64_t> symbols, const int64_t *fit,
                      size_t variant) const {
  int64_t bytes = fit[variants[variant].place];
  if (bytes == poison)
    return makeError(EINSUM_ERROR_OVERFLOW,
                     "the size of the workspace overflows 64 bits");
  const Scratch *largest = nullptr;
  int64_t most = 0;
  for (const Scratch &value : function.variants[variant].scratch) {
    int64_t size =
        value.bytes
            .evaluate({.symbols = symbols, .chunks = chunksOf(fit, variant)})
            .value_or(0);
    if (size > most)
      std::tie(largest, most) = std::pair(&value, size);
  }
  Status refusal = makeError(EINSUM_ERROR_INVALID_ARGUMENT,
                             "at these extents the workspace needs %" PRId64
                             " bytes, but the memory limit is %" PRId64,
                             bytes, function.signature.memoryLimit.value_or(0));
  if (!largest)
    return refusal;
  return makeError(
      refusal.code(), "%s; the largest value, %s%s%s, has %" PRId64 " bytes",
      refusal.message().c_str(), largest->name.c_str(),
      largest->source.empty() ? "" : " at ", largest->source.c_str(), most);
}
