#include "einsum/Host/SizeClasses.h"

#include "einsum/Dialect/Tile/Transforms/Analysis.h"
#include "einsum/Host/HostFunction.h"
#include "einsum/Host/Symbols.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace einsum;

// Classes lie where a kernel's work takes this many seconds: from where latency
// decides, over where the chip fills, to where the rates do.
constexpr double kTinyWork = 0.1e-6, kSmallWork = 2e-6, kMediumWork = 15e-6,
                 kLargeWork = 100e-6;
/// Enough to pay for adding up the parts of a split sum.
constexpr double kLongSumWork = 20e-6;

namespace {
using Values = SmallVector<int64_t>;

class Proposer {
public:
  explicit Proposer(func::FuncOp function)
      : function(function), target(*findMachine(function).target),
        symbols(getSymbols(function)), open(symbols.size()) {
    for (auto [number, symbol] : llvm::enumerate(symbols)) {
      promises.push_back(
          Parameter::read(cast<BlockArgument>(symbol)).value_or(Parameter()));
      open[number] = promises.back().isOpen;
    }
  }

  SmallVector<SizeClass> run() {
    function.walk([&](tile::KernelOp kernel) {
      if (open.any() && hasRunTimeSizes(kernel))
        kernels.emplace_back(kernel, tile::describe(kernel));
    });
    if (kernels.empty())
      return {};
    Values typical = getTypicalValues(symbols);
    Values large = grow(typical, open, kLargeWork);
    Values tiny = grow(typical, open, kTinyWork);
    SmallVector<SizeClass> classes;
    auto add = [&](StringRef name, const Values &values) {
      if (values != typical && llvm::none_of(classes, [&](SizeClass &other) {
            return other.symbols == values;
          }))
        classes.push_back({name, values});
    };
    add("large", large);
    if (BitVector summed = findSummed(large); summed.any())
      add("long", grow(tiny, summed, kLongSumWork));
    add("medium", grow(typical, open, kMediumWork));
    add("small", grow(typical, open, kSmallWork));
    add("tiny", tiny);
    return classes;
  }

private:
  using Kernel = std::pair<tile::KernelOp, Problem>;

  size_t numberOf(Value symbol) const {
    return llvm::find(symbols, symbol) - symbols.begin();
  }

  /// The roofline's time, without that of launching.
  double secondsOf(Kernel &kernel, const Values &values) const {
    for (auto [symbol, facts] :
         llvm::zip_equal(kernel.first.getSymbols(), kernel.second.facts))
      if (size_t number = numberOf(symbol); number < values.size())
        facts.typical = values[number];
    return estimateExtraSeconds(workOf(kernel.second), target);
  }

  Kernel &findLongest(const Values &values) {
    return *llvm::max_element(kernels, [&](Kernel &a, Kernel &b) {
      return secondsOf(a, values) < secondsOf(b, values);
    });
  }

  /// Gives the `chosen` extents the least power of two at which some kernel has
  /// this much work, as far as their promises allow.
  Values grow(Values values, const BitVector &chosen, double seconds) {
    for (int64_t extent = 4; extent < kNarrowLimit; extent *= 2) {
      for (unsigned number : chosen.set_bits()) {
        const Parameter &promised = promises[number];
        int64_t step = promised.multipleOf;
        values[number] =
            step *
            std::min(llvm::divideCeilSigned(
                         std::max(extent, promised.min.value_or(0)), step),
                     promised.max.value_or(INT64_MAX) / step);
      }
      if (secondsOf(findLongest(values), values) >= seconds)
        break;
    }
    return withDenseStrides(std::move(values));
  }

  /// The open extents that the longest kernel only sums over.
  BitVector findSummed(const Values &values) {
    auto &[kernel, problem] = findLongest(values);
    std::array<BitVector, 2> used = {BitVector(open.size()),
                                     BitVector(open.size())};
    for (const Loop &loop : problem.loops)
      for (const Size::Term &term : loop.extent.symbolicTerms())
        for (unsigned position : term.symbols)
          if (size_t number = numberOf(kernel.getSymbols()[position]);
              number < open.size())
            used[loop.summed].set(number);
    return used[1].reset(used[0]) &= open;
  }

  Values withDenseStrides(Values values) {
    auto facts = llvm::map_to_vector(
        values, [](int64_t value) { return SymbolFacts{.typical = value}; });
    for (BlockArgument argument : function.getArguments()) {
      Parameter tensor = Parameter::read(argument).value_or(Parameter());
      if (!tensor.shape)
        continue;
      ArrayRef<AffineExpr> strides = tensor.strides.getResults();
      for (auto [axis, stride] : llvm::enumerate(strides))
        if (auto symbol = dyn_cast<AffineSymbolExpr>(stride);
            symbol && promises[symbol.getPosition()].isStride)
          values[symbol.getPosition()] = getTypicalStride(
              tile::toSizes(tensor.shape), strides.front() == 1, axis, facts);
    }
    return values;
  }

  func::FuncOp function;
  const Target &target;
  SmallVector<Value> symbols;
  std::vector<Parameter> promises;
  BitVector open;
  /// Those with run-time sizes.
  std::vector<Kernel> kernels;
};
} // namespace

SmallVector<SizeClass> einsum::proposeSizeClasses(func::FuncOp function) {
  if (!function.getOps<scf::ForOp>().empty() ||
      !function.getOps<tile::ChunkOp>().empty())
    return {};
  return Proposer(function).run();
}

void einsum::setTypicalValues(func::FuncOp function,
                              ArrayRef<int64_t> symbols) {
  Builder b(function);
  SmallVector<DictionaryAttr> dictionaries;
  function.getAllArgAttrs(dictionaries);
  for (auto [symbol, value] : llvm::zip_equal(getSymbols(function), symbols)) {
    DictionaryAttr &own =
        dictionaries[cast<BlockArgument>(symbol).getArgNumber()];
    NamedAttrList facts(own);
    facts.set(tile::typicalAttrName, b.getI64IntegerAttr(value));
    own = facts.getDictionary(b.getContext());
  }
  function.setAllArgAttrs(dictionaries);
}
