#include "Matrix.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace einsum;
using namespace einsum::tile;

namespace {
/// A real number made from each element of a factor.
struct Piece {
  /// 1 for the imaginary part.
  int part = 0;
  bool negated = false;
  /// What rounding to tf32 loses.
  bool remainder = false;
  auto operator<=>(const Piece &) const = default;
};

/// One real product, and the part of the total that takes it.
struct RealProduct {
  Piece lhs, rhs;
  int part;
};

/// The operands that one factor gives to instructions.
class Fragments {
public:
  Fragments(Emitter &emitter, Registers &tile, Multiplicand type, int size,
            bool rounds)
      : emitter(emitter), tile(tile), type(type), size(size), rounds(rounds) {}
  const Values &get(unsigned first, Piece piece);

private:
  Value toTF32(Value value);
  Value copyOnce(Value value);

  Emitter &emitter;
  Registers &tile;
  Multiplicand type;
  int size;
  /// Left to itself, the instruction drops the low bits of an f32.
  bool rounds;
  std::map<std::pair<unsigned, Piece>, Values> known;
};
} // namespace

Value Fragments::toTF32(Value value) {
  Type word = emitter.getI32Type();
  if (!rounds)
    return pack(emitter, value, value.getType()).front();
  return emitter.remember(
      {TypeID::get<NVVM::ConvertFloatToTF32Op>().getAsOpaquePointer(),
       value,
       {},
       {}},
      [&]() -> Value {
        return NVVM::ConvertFloatToTF32Op::create(emitter, word, value,
                                                  NVVM::FPRoundingMode::RNA);
      });
}

/// Whether some of `values` arrive in a vector that holds them in another
/// order, or among others, as the parts of complex numbers do.
static bool needsCopies(ArrayRef<Value> values) {
  for (auto [index, each] : llvm::enumerate(values)) {
    Value value = each;
    if (auto cast = value.getDefiningOp<LLVM::BitcastOp>())
      value = cast.getArg();
    auto extract = value.getDefiningOp<LLVM::ExtractElementOp>();
    if (!extract)
      continue;
    auto length = static_cast<int64_t>(std::min<size_t>(
        extract.getVector().getType().getNumElements(), values.size()));
    if (constantOf(extract.getPosition()).value_or(0) % length !=
        static_cast<int64_t>(index) % length)
      return true;
  }
  return false;
}

/// ptxas would repeat a plain copy before every instruction that uses it, but
/// it keeps the result of an XOR with a zero that it cannot see.
Value Fragments::copyOnce(Value value) {
  Type word = emitter.getI32Type();
  Value zero = emitter.remember(
      {TypeID::get<NVVM::BlockIdYOp>().getAsOpaquePointer(), {}, {}, {}},
      [&]() -> Value { return NVVM::BlockIdYOp::create(emitter, word); });
  Values words = unpack(emitter, pack(emitter, value, value.getType()), word);
  for (Value &each : words)
    each = emitter.bitXor(each, zero);
  return emitter.createOrFold<LLVM::BitcastOp>(value.getType(),
                                               gather(emitter, words));
}

const Values &Fragments::get(unsigned first, Piece piece) {
  Values &values = known[{first, piece}];
  if (!values.empty())
    return values;
  Values parts;
  for (unsigned number = first; number < first + size; ++number)
    parts.push_back(splitParts(emitter, tile.get(number))[piece.part]);
  bool copied = byteWidth(type) >= bankBytes && !rounds && needsCopies(parts);
  for (Value value : parts) {
    if (copied)
      value = copyOnce(value);
    if (piece.remainder)
      value = LLVM::FSubOp::create(
          emitter, value,
          LLVM::BitcastOp::create(emitter, value.getType(), toTF32(value)));
    if (piece.negated)
      value = LLVM::FNegOp::create(emitter, value);
    values.push_back(type == Multiplicand::TF32 ? toTF32(value) : value);
  }
  if (byteWidth(type) < bankBytes)
    values = pack(emitter, values, tile.element());
  if (type == Multiplicand::F16)
    for (Value &word : values)
      word = emitter.createOrFold<LLVM::BitcastOp>(
          VectorType::get(2, tile.element()), word);
  return values;
}

static SmallVector<RealProduct> realProductsOf(MmaOp op) {
  auto partsIn = [](TypedValue<RegistersType> tile) {
    return isa<ComplexType>(tile.getType().getElementType()) ? 2 : 1;
  };
  // The small corrections of 3xtf32 are added first.
  SmallVector<std::pair<bool, bool>> remainders{{false, false}};
  if (op.getCompensated())
    remainders.insert(remainders.begin(), {{true, false}, {false, true}});
  SmallVector<RealProduct> products;
  for (auto [lhsRemainder, rhsRemainder] : remainders)
    for (int lhs = 0; lhs < partsIn(op.getLhs()); ++lhs)
      for (int rhs = 0; rhs < partsIn(op.getRhs()); ++rhs)
        products.push_back({{lhs, false, lhsRemainder},
                            {rhs, lhs + rhs == 2, rhsRemainder},
                            (lhs + rhs) % 2});
  return products;
}

static NVVM::MMATypes ptxTypeOf(Multiplicand type, bool isUnsigned) {
  switch (type) {
  case Multiplicand::F16:
    return NVVM::MMATypes::f16;
  case Multiplicand::BF16:
    return NVVM::MMATypes::bf16;
  case Multiplicand::TF32:
    return NVVM::MMATypes::tf32;
  case Multiplicand::F64:
    return NVVM::MMATypes::f64;
  case Multiplicand::I8:
    return isUnsigned ? NVVM::MMATypes::u8 : NVVM::MMATypes::s8;
  }
  llvm_unreachable("unknown multiplicand");
}

/// Gives a struct of the new sums.
static Value emitInstruction(Emitter &emitter, MmaOp op,
                             const Instruction &instruction, ValueRange lhs,
                             ValueRange rhs, ValueRange sums) {
  Type type = LLVM::LLVMStructType::getLiteral(
      emitter.getContext(), llvm::to_vector(sums.getTypes()));
  // The NVVM op lacks the f64 shapes of 16 rows.
  if (instruction.type == Multiplicand::F64 && instruction.m == 16) {
    Values operands(lhs);
    llvm::append_range(operands, rhs);
    llvm::append_range(operands, sums);
    StringAttr name = emitter.getStringAttr(
        llvm::formatv("llvm.nvvm.mma.m16n8k{0}.row.col.f64", instruction.k));
    return LLVM::CallIntrinsicOp::create(emitter, type, name, operands)
        .getResult(0);
  }
  std::optional<NVVM::MMAIntOverflow> overflow;
  if (instruction.type == Multiplicand::I8)
    overflow = NVVM::MMAIntOverflow::wrapped;
  return NVVM::MmaOp::create(
      emitter, type, lhs, rhs, sums,
      ArrayRef<int64_t>{instruction.m, instruction.n, instruction.k},
      std::nullopt, overflow,
      std::array{ptxTypeOf(instruction.type, op.getLhsUnsigned()),
                 ptxTypeOf(instruction.type, op.getRhsUnsigned())},
      std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
}

Registers tile::lowerMma(Emitter &emitter, MmaOp op, Registers &lhs,
                         Registers &rhs, Registers &total) {
  const Instruction &instruction = *findInstruction(op.getInstruction());
  int lhsSize = instruction.m * instruction.k / warpSize,
      rhsSize = instruction.n * instruction.k / warpSize,
      sumSize = instruction.m * instruction.n / warpSize;
  Fragments lhsFragments(emitter, lhs, instruction.type, lhsSize,
                         op.getCompensated()),
      rhsFragments(emitter, rhs, instruction.type, rhsSize,
                   op.getCompensated());

  // The instruction repeats over the sums, and outside that over K, so that
  // neighbouring instructions do not wait for each other.
  const Layout &whole = total.layout();
  Layout repeats{whole.shape,
                 Bits(ArrayRef(whole.registers).drop_front(bitCount(sumSize)))};
  Layout steps{whole.shape};
  for (Bit bit : ArrayRef(lhs.layout().registers).drop_front(bitCount(lhsSize)))
    if (!llvm::is_contained(repeats.registers, bit))
      steps.registers.push_back(bit);

  SmallVector<unsigned> numbers = whole.registerNumbers();
  SmallVector<Values> sums(whole.registerRange());
  for (unsigned number : numbers)
    sums[number] = splitParts(emitter, total.get(number));
  SmallVector<RealProduct> products = realProductsOf(op);
  for (unsigned step : steps.registerNumbers())
    for (const RealProduct &product : products)
      for (unsigned repeat : repeats.registerNumbers()) {
        auto firstIn = [&](const Registers &factor) {
          return factor.layout().matchRegister(repeats, repeat) |
                 factor.layout().matchRegister(steps, step);
        };
        const Values &a = lhsFragments.get(firstIn(lhs), product.lhs);
        const Values &b = rhsFragments.get(firstIn(rhs), product.rhs);
        MutableArrayRef<Values> own =
            MutableArrayRef(sums).slice(size_t{repeat} * sumSize, sumSize);
        Value next =
            emitInstruction(emitter, op, instruction, a, b,
                            llvm::map_to_vector(own, [&](const Values &sum) {
                              return sum[product.part];
                            }));
        for (auto [place, sum] : llvm::enumerate(own))
          sum[product.part] = LLVM::ExtractValueOp::create(
              emitter, next, static_cast<int64_t>(place));
      }

  Registers result(op.getType());
  for (unsigned number : numbers)
    result.set(number, joinParts(emitter, sums[number]));
  return result;
}
