#include "einsum/Host/Symbols.h"

#include "einsum/Dialect/Tile/IR/Tile.h"
#include "einsum/Subscripts/Subscripts.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace einsum;

Sizes einsum::getDenseStrides(ArrayRef<Size> shape) {
  Sizes strides(shape.size());
  Size next = 1;
  for (size_t axis = shape.size(); axis-- > 0;)
    strides[axis] = std::exchange(next, next * shape[axis]);
  return strides;
}

Size einsum::productOf(ArrayRef<Size> sizes) {
  return llvm::product_of(sizes, Size(1));
}

int64_t einsum::getTypicalStride(ArrayRef<Size> shape, bool isColumnMajor,
                                 size_t axis, Facts facts) {
  ArrayRef<Size> faster =
      isColumnMajor ? shape.take_front(axis) : shape.drop_front(axis + 1);
  return static_cast<int64_t>(std::clamp(productOf(faster).typical(facts), 1.0,
                                         static_cast<double>(kMaxElements)));
}

/// Evaluates `size` in any kind of number.
template <typename Constant, typename Symbol, typename Add, typename Multiply>
static auto evaluate(const Size &size, Constant constant, Symbol symbol,
                     Add add, Multiply multiply) {
  auto sum = constant(0);
  for (const Size::Term &term : size.symbolicTerms()) {
    auto product = constant(1);
    for (unsigned number : term.symbols)
      product = multiply(product, symbol(number));
    sum = add(sum, multiply(product, constant(term.coefficient)));
  }
  return add(sum, constant(size.constantTerm()));
}

Symbols::Symbols(func::FuncOp function) : context(function.getContext()) {
  for (Value argument : function.getArguments())
    if (argument.getType().isIndex())
      values.insert(argument);
  argumentCount = values.size();
}

Size Symbols::read(Value value) {
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return *constant;
  values.insert(value);
  return Size::symbol(llvm::find(values, value) - values.begin());
}

Size Symbols::read(AffineExpr expr, ValueRange operands) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return read(operands[symbol.getPosition()]);
  auto binary = cast<AffineBinaryOpExpr>(expr);
  Size lhs = read(binary.getLHS(), operands);
  Size rhs = read(binary.getRHS(), operands);
  return expr.getKind() == AffineExprKind::Add ? lhs + rhs : lhs * rhs;
}

Sizes Symbols::read(AffineMap map, ValueRange operands) {
  Sizes sizes;
  for (AffineExpr expr : map.getResults())
    sizes.push_back(read(expr, operands));
  return sizes;
}

SmallVector<Value> Symbols::getOperands(ArrayRef<Size> sizes) const {
  BitVector isUsed(values.size());
  isUsed.set(0, argumentCount);
  for (const Size &size : sizes)
    for (const Size::Term &term : size.symbolicTerms())
      for (unsigned number : term.symbols)
        isUsed.set(number);
  SmallVector<Value> operands;
  for (unsigned number : isUsed.set_bits())
    operands.push_back(values[number]);
  return operands;
}

AffineExpr Symbols::write(const Size &size, ValueRange operands) const {
  return evaluate(
      size,
      [&](int64_t value) { return getAffineConstantExpr(value, context); },
      [&](unsigned number) {
        return getAffineSymbolExpr(
            llvm::find(operands, values[number]) - operands.begin(), context);
      },
      std::plus(), std::multiplies());
}

AffineMap Symbols::writeMap(ArrayRef<Size> sizes, ValueRange operands) const {
  SmallVector<AffineExpr> exprs;
  for (const Size &size : sizes)
    exprs.push_back(write(size, operands));
  return AffineMap::get(0, operands.size(), exprs, context);
}

Value Symbols::build(OpBuilder &builder, Location loc, const Size &size) const {
  return tile::buildSize(builder, loc, size, getValues());
}

Size Symbols::inFullTrips(const Size &size) {
  return evaluate(
      size, [](int64_t value) { return Size(value); },
      [&](unsigned number) {
        Value largest = tile::largestOf(values[number]);
        return largest ? read(largest) : Size::symbol(number);
      },
      std::plus(), std::multiplies());
}

double Symbols::typical(const Size &size) {
  if (facts.size() < values.size())
    facts.append(tile::factsOf(getValues().drop_front(facts.size())));
  return size.typical(facts);
}
