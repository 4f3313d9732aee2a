// The dialect, its types and attributes, and its sizes as affine maps.

#include "einsum/Dialect/Tile/IR/Tile.h"

#include "einsum/Dialect/Einsum/IR/ElementTypes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace einsum;
using namespace einsum::tile;

namespace einsum::tile {
template <typename T>
static FailureOr<T> parseNotation(AsmParser &parser) {
  SMLoc place = parser.getCurrentLocation();
  std::string text, error = "malformed layout";
  if (parser.parseString(&text))
    return failure();
  std::optional<T> value;
  if constexpr (std::is_same_v<T, Schedule>)
    value = T::parse(text, &error);
  else
    value = T::parse(text);
  if (!value)
    return parser.emitError(place, error);
  return *value;
}
} // namespace einsum::tile

#include "einsum/Dialect/Tile/IR/TileDialect.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "einsum/Dialect/Tile/IR/TileAttrs.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "einsum/Dialect/Tile/IR/TileTypes.cpp.inc"

namespace {
/// Prints each layout once, at the top of the file.
struct LayoutAliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;
  AliasResult getAlias(Attribute attribute, raw_ostream &os) const override {
    if (!isa<LayoutAttr, SharedLayoutAttr>(attribute))
      return AliasResult::NoAlias;
    os << (isa<LayoutAttr>(attribute) ? "layout" : "shared");
    return AliasResult::FinalAlias;
  }
};
} // namespace

void TileDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "einsum/Dialect/Tile/IR/TileAttrs.cpp.inc"
      >();
  addTypes<
#define GET_TYPEDEF_LIST
#include "einsum/Dialect/Tile/IR/TileTypes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "einsum/Dialect/Tile/IR/TileOps.cpp.inc"
      >();
  addInterfaces<LayoutAliases>();
}

LogicalResult BufferType::verify(function_ref<InFlightDiagnostic()> emitError,
                                 Type elementType) {
  if (!isElementType(elementType))
    return emitError() << "a buffer cannot hold " << elementType;
  return success();
}

static LogicalResult report(function_ref<InFlightDiagnostic()> emitError,
                            const std::string &fault) {
  return fault.empty() ? success() : emitError() << fault;
}

LogicalResult LayoutAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                 Layout value) {
  return report(emitError, value.check());
}

LogicalResult
SharedLayoutAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                         SharedLayout value) {
  return report(emitError, value.check());
}

bool tile::isElementType(Type type) {
  return isSupportedElementType(type) &&
         (!type.isInteger() || type.isSignlessInteger());
}

int tile::byteWidth(Type type) {
  return static_cast<int>(getElementBytes(type));
}

std::optional<Size> tile::toSize(AffineExpr expr) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return Size(constant.getValue());
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return Size::symbol(symbol.getPosition());
  bool isSum = expr.getKind() == AffineExprKind::Add;
  if (!isSum && expr.getKind() != AffineExprKind::Mul)
    return std::nullopt;
  auto binary = cast<AffineBinaryOpExpr>(expr);
  std::optional<Size> lhs = toSize(binary.getLHS()),
                      rhs = toSize(binary.getRHS());
  if (!lhs || !rhs)
    return std::nullopt;
  return isSum ? *lhs + *rhs : *lhs * *rhs;
}

SmallVector<Size> tile::toSizes(AffineMap map) {
  return llvm::map_to_vector(map.getResults(), [](AffineExpr expr) {
    return toSize(expr).value_or(0);
  });
}

AffineExpr tile::toExpr(const Size &size, MLIRContext *context) {
  AffineExpr sum = getAffineConstantExpr(0, context);
  for (const Size::Term &term : size.symbolicTerms()) {
    AffineExpr product = getAffineConstantExpr(1, context);
    for (unsigned symbol : term.symbols)
      product = product * getAffineSymbolExpr(symbol, context);
    sum = sum + product * term.coefficient;
  }
  return sum + size.constantTerm();
}

AffineMap tile::toMap(ArrayRef<Size> sizes, unsigned symbolCount,
                      MLIRContext *context) {
  return AffineMap::get(
      0, symbolCount,
      llvm::map_to_vector(
          sizes, [&](const Size &size) { return toExpr(size, context); }),
      context);
}

Value tile::buildSize(OpBuilder &builder, Location loc, const Size &size,
                      ValueRange symbols) {
  Value sum;
  auto constant = [&](int64_t value) -> Value {
    return arith::ConstantIndexOp::create(builder, loc, value);
  };
  for (const Size::Term &term : size.symbolicTerms()) {
    Value product =
        term.coefficient == 1 ? Value() : constant(term.coefficient);
    for (unsigned number : term.symbols)
      product = product ? arith::MulIOp::create(builder, loc, symbols[number],
                                                product)
                        : symbols[number];
    sum = sum ? arith::AddIOp::create(builder, loc, sum, product) : product;
  }
  if (!sum)
    return constant(size.constantTerm());
  if (size.constantTerm() == 0)
    return sum;
  return arith::AddIOp::create(builder, loc, sum,
                               constant(size.constantTerm()));
}
