#include "einsum/Dialect/Einsum/IR/ElementTypes.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"

using namespace mlir;

bool einsum::isSupportedElementType(Type type) {
  if (auto complex = dyn_cast<ComplexType>(type))
    return isa<Float32Type, Float64Type>(complex.getElementType());
  if (auto integer = dyn_cast<IntegerType>(type))
    return type.isSignlessInteger(1) ||
           llvm::is_contained({8U, 16U, 32U, 64U}, integer.getWidth());
  return isa<Float16Type, BFloat16Type, Float32Type, Float64Type>(type);
}

int64_t einsum::getElementBytes(Type type) {
  int64_t bytes =
      llvm::divideCeil(getRealType(type).getIntOrFloatBitWidth(), 8);
  return isa<ComplexType>(type) ? 2 * bytes : bytes;
}

bool einsum::isHalf(Type type) { return type.isF16() || type.isBF16(); }

Type einsum::getRealType(Type type) {
  auto complex = dyn_cast<ComplexType>(type);
  return complex ? complex.getElementType() : type;
}

Type einsum::getSignlessType(Type type) {
  auto integer = dyn_cast<IntegerType>(type);
  return integer ? IntegerType::get(type.getContext(), integer.getWidth())
                 : type;
}

Type einsum::getAccumulatorType(Type type) {
  return isHalf(type) ? Float32Type::get(type.getContext()) : type;
}

bool einsum::canConvertSafely(Type from, Type to) {
  if (from == to || from.isInteger(1))
    return true;
  if (isa<ComplexType>(to))
    return canConvertSafely(getRealType(from), getRealType(to));
  if (isa<ComplexType>(from))
    return false;
  bool widens = from.getIntOrFloatBitWidth() < to.getIntOrFloatBitWidth();
  // NumPy lets 64-bit integers into f64, having nothing wider to offer.
  if (isa<FloatType>(to))
    return widens || to.isF64();
  if (isa<FloatType>(from))
    return false;
  if (from.isUnsignedInteger() == to.isUnsignedInteger())
    return from.getIntOrFloatBitWidth() <= to.getIntOrFloatBitWidth();
  return from.isUnsignedInteger() && widens;
}

Type einsum::promoteTypes(ArrayRef<Type> types) {
  auto holdsAll = [&](Type candidate) {
    return llvm::all_of(
        types, [&](Type type) { return canConvertSafely(type, candidate); });
  };
  for (Type type : types)
    if (holdsAll(type))
      return type;
  Builder b(types.front().getContext());
  for (Type wider : std::initializer_list<Type>{b.getI16Type(), b.getI32Type(),
                                                b.getI64Type(), b.getF32Type(),
                                                b.getF64Type()})
    if (holdsAll(wider))
      return wider;
  return ComplexType::get(b.getF64Type());
}
