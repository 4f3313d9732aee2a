#include "einsum/Dialect/Tile/IR/Tile.h"
#include "einsum/Transforms/HostFunction.h"
#include "einsum/Transforms/Passes.h"

#include <numeric>

namespace einsum {
#define GEN_PASS_DEF_SPECULATEPASS
#include "einsum/Transforms/Passes.h.inc"
} // namespace einsum

using namespace mlir;
using namespace einsum;

/// The widest access of one thread.
constexpr int64_t kVectorBytes = 16;

namespace {
/// The divisors of the symbols, as promised and as assumed.
class Divisibility {
public:
  explicit Divisibility(func::FuncOp function) {
    for (Value symbol : getSymbols(function))
      divisors[symbol] = getFact(symbol, tile::multipleOfAttrName, 1);
  }

  int64_t get(Value symbol) const { return divisors.lookup(symbol); }

  /// Assumes what makes the rows of each operand whole vectors.
  void visit(tile::KernelOp kernel) {
    symbols = kernel.getSymbols();
    for (auto [number, buffer] : llvm::enumerate(kernel.getBuffers())) {
      int64_t width = kVectorBytes / getBufferElementBytes(buffer);
      ArrayRef<AffineExpr> strides = kernel.getStrideMap(number).getResults();
      const auto *row = llvm::find(strides, 1);
      if (row == strides.end() || tile::isLink(buffer))
        continue;
      // The row comes first, since dense strides are its multiples.
      SmallVector<AffineExpr> sizes = {
          kernel.getExtents().getResult(row - strides.begin())};
      llvm::copy_if(strides, std::back_inserter(sizes),
                    [](AffineExpr stride) { return stride != 1; });
      // Assumptions that cannot be used would only turn calls away.
      for (AffineExpr size : sizes)
        width = getDivisor(size, width, /*ofTypical=*/true);
      for (AffineExpr size : sizes)
        assume(size, width);
    }
  }

private:
  /// The largest divisor of `limit`, a power of two, that surely divides `size`
  /// or, with `ofTypical`, that could be assumed to.
  int64_t getDivisor(AffineExpr size, int64_t limit, bool ofTypical) const {
    if (auto constant = dyn_cast<AffineConstantExpr>(size))
      return std::gcd(constant.getValue(), limit);
    if (auto position = dyn_cast<AffineSymbolExpr>(size)) {
      Value symbol = symbols[position.getPosition()];
      return std::gcd(ofTypical ? getFact(symbol, tile::typicalAttrName, 0)
                                : get(symbol),
                      limit);
    }
    auto binary = cast<AffineBinaryOpExpr>(size);
    int64_t lhs = getDivisor(binary.getLHS(), limit, ofTypical);
    int64_t rhs = getDivisor(binary.getRHS(), limit, ofTypical);
    if (size.getKind() == AffineExprKind::Mul)
      return std::min(lhs * rhs, limit);
    return size.getKind() == AffineExprKind::Add ? std::min(lhs, rhs) : 1;
  }

  /// Makes `size` a multiple of `width`, as far as typical values allow.
  void assume(AffineExpr size, int64_t width) {
    if (getDivisor(size, width, /*ofTypical=*/false) == width)
      return;
    if (auto position = dyn_cast<AffineSymbolExpr>(size)) {
      int64_t wanted = getDivisor(size, width, /*ofTypical=*/true);
      int64_t &divisor = divisors[symbols[position.getPosition()]];
      divisor = std::lcm(divisor, wanted);
      return;
    }
    auto binary = dyn_cast<AffineBinaryOpExpr>(size);
    if (!binary)
      return;
    auto assumeSide = [&](AffineExpr side, AffineExpr other) {
      bool isFactor = size.getKind() == AffineExprKind::Mul;
      assume(side, isFactor ? width / getDivisor(other, width, false) : width);
    };
    assumeSide(binary.getLHS(), binary.getRHS());
    assumeSide(binary.getRHS(), binary.getLHS());
  }

  DenseMap<Value, int64_t> divisors;
  /// Of the kernel being visited.
  ValueRange symbols;
};
} // namespace

static bool isTypicallyNarrow(tile::KernelOp kernel) {
  SmallVector<int64_t> typical = getTypicalValues(kernel.getSymbols());
  ArrayRef<AffineExpr> extents = kernel.getExtents().getResults();
  std::array<double, 2> points = {1, 1};
  for (auto [loop, extent] : llvm::enumerate(extents))
    points[llvm::is_contained(kernel.getReductions(), loop)] *=
        estimate(extent, typical);
  double largest = std::max(kernel.getFed() ? 0 : points[0], points[1]);
  for (auto [number, buffer] : llvm::enumerate(kernel.getBuffers())) {
    if (tile::isLink(buffer))
      continue;
    AffineMap strides = kernel.getStrideMap(number);
    double span = 1;
    for (auto [extent, stride] : llvm::zip_equal(extents, strides.getResults()))
      span +=
          (estimate(extent, typical) - 1) * std::abs(estimate(stride, typical));
    largest = std::max(largest, span);
  }
  return largest < kNarrowLimit;
}

namespace {
struct Speculate : einsum::impl::SpeculatePassBase<Speculate> {
  using SpeculatePassBase::SpeculatePassBase;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function.isExternal())
      return;
    Divisibility divisibility(function);
    SmallVector<tile::KernelOp> dynamicKernels;
    function.walk([&](tile::KernelOp kernel) {
      if (!hasRunTimeSizes(kernel))
        return;
      dynamicKernels.push_back(kernel);
      divisibility.visit(kernel);
    });
    Builder b(&getContext());
    if (!dynamicKernels.empty() &&
        llvm::all_of(dynamicKernels, isTypicallyNarrow))
      function->setAttr(tile::narrowAttrName, b.getUnitAttr());

    // Setting the attributes one at a time would be quadratic.
    SmallVector<DictionaryAttr> dictionaries;
    function.getAllArgAttrs(dictionaries);
    for (auto [argument, dictionary] :
         llvm::zip_equal(function.getArguments(), dictionaries)) {
      NamedAttrList facts(dictionary);
      auto strengthen = [&](StringRef fact, int64_t value) {
        if (value > getFact(argument, fact, 1))
          facts.set(fact, b.getI64IntegerAttr(value));
      };
      if (argument.getType().isIndex())
        strengthen(tile::multipleOfAttrName, divisibility.get(argument));
      else if (alignPointers && isa<tile::BufferType>(argument.getType()) &&
               isUsedInRows(argument))
        strengthen(tile::alignAttrName, kVectorBytes);
      dictionary = facts.getDictionary(&getContext());
    }
    function.setAllArgAttrs(dictionaries);
  }

  /// Whether some kernel steps through neighbouring elements of `buffer`.
  static bool isUsedInRows(Value buffer) {
    return llvm::any_of(buffer.getUses(), [](OpOperand &use) {
      if (isa<tile::SliceOp, tile::OffsetOp>(use.getOwner()))
        return isUsedInRows(use.getOwner()->getResult(0));
      auto kernel = dyn_cast<tile::KernelOp>(use.getOwner());
      return kernel &&
             llvm::is_contained(kernel
                                    .getStrideMap(use.getOperandNumber() -
                                                  kernel.getSymbols().size())
                                    .getResults(),
                                1);
    });
  }
};
} // namespace
