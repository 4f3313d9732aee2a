#include "Warpgroup.h"

#include "TF32.h"
#include "einsum/Layout/Descriptor.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace einsum;
using namespace einsum::tile;
using llvm::formatv;

namespace {
/// The descriptors of one factor's parts.
class Descriptors {
public:
  Descriptors(Emitter &emitter, SharedMemory &shared, Value buffer, Value stage,
              const Layout &layout, Descriptor plan);
  /// Of the part that starts at this register of the layout.
  Value at(unsigned number);

  Descriptor plan;

private:
  Emitter &emitter;
  const SharedLayout &places;
  const Layout &layout;
  int elementBytes;
  /// In units of 16 bytes.
  Value start;
};
} // namespace

Descriptors::Descriptors(Emitter &emitter, SharedMemory &shared, Value buffer,
                         Value stage, const Layout &layout, Descriptor plan)
    : plan(std::move(plan)), emitter(emitter), places(shared.layoutOf(buffer)),
      layout(layout),
      elementBytes(
          byteWidth(cast<SharedType>(buffer.getType()).getElementType())) {
  // In a cluster, higher bits of an address name the block.
  constexpr int64_t addressMask = 0x3FFFF;
  Value base =
      LLVM::PtrToIntOp::create(emitter, emitter.getI32Type(), shared.base());
  start = emitter.add(
      emitter.shift(emitter.bitAnd(base, addressMask), -bitCount(vectorBytes)),
      emitter.i32(shared.startOf(buffer, nullptr).offset / vectorBytes));
  for (auto [place, bit] :
       llvm::enumerate(ArrayRef(layout.warps).drop_front(warpgroupBits)))
    if (bit)
      start = emitter.add(
          start,
          emitter.mul(emitter.bitAnd(emitter.shift(emitter.warpgroup(),
                                                   -static_cast<int>(place)),
                                     1),
                      unswizzledOffset(places, bit, 1, elementBytes) /
                          vectorBytes));
  if (stage)
    start = emitter.add(
        start, emitter.mul(stage, shared.stageBytesOf(buffer) / vectorBytes));
}

Value Descriptors::at(unsigned number) {
  int64_t offset =
      unswizzledOffset(places, layout.registers, number, elementBytes);
  Value low = emitter.add(start, emitter.i32(offset / vectorBytes +
                                             static_cast<uint32_t>(plan.bits)));
  Value high = emitter.i32(static_cast<int64_t>(plan.bits >> 32));
  return emitter
      .assembly("mov.b64 $0, {$1, $2};", emitter.getI64Type(), {low, high})
      .front();
}

static FailureOr<Descriptors> describe(Emitter &emitter, SharedMemory &shared,
                                       WgmmaOp op, bool isLhs, Value stage) {
  Value buffer = isLhs ? op.getLhs() : op.getRhs();
  std::optional<Descriptor> plan =
      planDescriptor(shared.layoutOf(buffer), op.describe(isLhs),
                     byteWidth(op.getRhs().getType().getElementType()));
  if (!plan)
    return op.emitOpError(
        "has a factor whose shared layout fits no descriptor");
  return Descriptors(emitter, shared, buffer, stage,
                     (isLhs ? op.getLhsLayout() : op.getRhsLayout()).getValue(),
                     *plan);
}

static std::string typesOf(WgmmaOp op, const Instruction &instruction) {
  if (instruction.type == Multiplicand::I8)
    return formatv("s32.{0}8.{1}8", op.getLhsUnsigned() ? 'u' : 's',
                   op.getRhsUnsigned() ? 'u' : 's');
  return formatv("f32.{0}.{0}", instruction.name.rsplit('.').second);
}

Values tile::finishProducts(Emitter &emitter, ValueRange sums) {
  return emitter.assembly("wgmma.wait_group.sync.aligned 0;", sums.getTypes(),
                          sums, /*tied=*/true);
}

FailureOr<Registers> tile::lowerWgmma(Emitter &emitter, const Target &target,
                                      SharedMemory &shared, WgmmaOp op,
                                      Registers *lhs, Registers &total,
                                      Value stage) {
  const Instruction &instruction = *findInstruction(op.getInstruction());
  FailureOr<Descriptors> right = describe(emitter, shared, op, false, stage);
  std::optional<Descriptors> left;
  if (failed(right))
    return failure();
  if (!lhs) {
    FailureOr<Descriptors> described =
        describe(emitter, shared, op, true, stage);
    if (failed(described))
      return failure();
    left.emplace(*described);
  }

  // Registers must be final before the fence, which an empty tie ensures.
  const Layout &lhsLayout = op.getLhsLayout().getValue(),
               &rhsLayout = op.getRhsLayout().getValue(),
               &whole = total.layout();
  Requests fragments(
      lhsLayout,
      ArrayRef(lhsLayout.registers)
          .take_front(bitCount(instruction.m * instruction.k / warpSize)));
  auto read = op.getLhs().getDefiningOp<ReadOp>();
  bool rounds = instruction.type == Multiplicand::TF32 &&
                !(read && llvm::any_of(read.getShared().getUsers(),
                                       llvm::IsaPred<FetchOp, WriteOp>));
  DenseMap<unsigned, Values> words;
  if (lhs)
    for (unsigned first : fragments.firsts()) {
      Values elements = lhs->get(fragments.members(first));
      if (rounds)
        for (Value &element : elements)
          element = roundToTF32(emitter, target, element);
      Values packed = pack(emitter, elements, lhs->element());
      words[first] = emitter.assembly("", ValueRange(packed).getTypes(), packed,
                                      /*tied=*/true);
    }
  Registers result(op.getType());
  SmallVector<unsigned> numbers = whole.registerNumbers();
  result.set(numbers, total.all());
  NVVM::WgmmaFenceAlignedOp::create(emitter);

  Bits covered(ArrayRef(whole.registers).take_front(2));
  covered.append(right->plan.columns);
  Requests parts(whole, covered);
  Layout steps{whole.shape, op.describe(/*isLhs=*/true).moreDepth};
  for (unsigned step : steps.registerNumbers())
    for (unsigned part : parts.firsts()) {
      SmallVector<unsigned> members = parts.members(part);
      llvm::erase_if(
          members, [&](unsigned number) { return !whole.hasRegister(number); });
      auto firstIn = [&](const Layout &factor) {
        return factor.matchRegister(whole, part) |
               factor.matchRegister(steps, step);
      };
      Values operands = lhs ? words[firstIn(lhsLayout)]
                            : Values{left->at(firstIn(lhsLayout))};
      size_t count = members.size();
      std::string text = formatv(
          "wgmma.mma_async.sync.aligned.m64n{0}k{1}.{2} {3}, {4}, ${5}, 1",
          2 * count, instruction.k, typesOf(op, instruction),
          printOperands(0, count),
          lhs ? printOperands(count, operands.size())
              : "$" + std::to_string(count),
          count + operands.size());
      if (instruction.type != Multiplicand::I8)
        text += ", 1, 1";
      if (byteWidth(instruction.type) == 2) {
        if (left)
          text += left->plan.transposed ? ", 1" : ", 0";
        text += right->plan.transposed ? ", 1" : ", 0";
      }
      operands.push_back(right->at(firstIn(rhsLayout)));
      Values sums = result.get(members);
      operands.append(sums);
      result.set(members,
                 emitter.assembly(text + ";", ValueRange(sums).getTypes(),
                                  operands, /*tied=*/true));
    }

  NVVM::WgmmaGroupSyncAlignedOp::create(emitter);
  if (op.getOverlap())
    NVVM::WgmmaWaitGroupSyncOp::create(emitter, 1);
  else
    result.set(numbers, finishProducts(emitter, result.all()));
  return result;
}
