#include "einsum/Transforms/HostFunction.h"
#include "einsum/Transforms/Passes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace einsum {
#define GEN_PASS_DEF_PLANWORKSPACEPASS
#include "einsum/Transforms/Passes.h.inc"
} // namespace einsum

using namespace mlir;
using namespace einsum;

/// No GPU comes near this many bytes, and sums below it cannot overflow.
constexpr double kMaxWorkspaceBytes = 0x1p53;

namespace {
struct Buffer {
  tile::ScratchOp op;
  /// The numbers of the first and last launches that need it.
  unsigned first = UINT_MAX, last = 0;
  /// At the symbols' typical values.
  double bytes = 0, offset = 0;
  /// The run-time offset of the byte after it.
  Value end;

  bool isLiveWith(const Buffer &other) const {
    return first <= other.last && other.first <= last;
  }
};
} // namespace

/// Rounded up, so that the next buffer is aligned.
static AffineExpr getBytes(tile::ScratchOp op) {
  AffineExpr bytes = op.getElements().getResult(0) * getBufferElementBytes(op);
  return bytes.ceilDiv(tile::scratchAlignment) * tile::scratchAlignment;
}

static std::vector<Buffer> findBuffers(func::FuncOp function) {
  std::vector<Buffer> buffers;
  DenseMap<Value, size_t> numbers;
  function.walk([&](tile::ScratchOp op) {
    numbers[op] = buffers.size();
    double bytes = estimate(getBytes(op), getTypicalValues(op.getSymbols()));
    buffers.push_back({.op = op, .bytes = std::max(0.0, bytes)});
  });
  // A buffer from outside a loop that uses it is live in all of that loop.
  SmallVector<tile::LaunchOp> launches = tile::launchesOf(function);
  DenseMap<Operation *, std::pair<unsigned, unsigned>> spans;
  for (auto [position, launch] : llvm::enumerate(launches))
    for (Operation *op = launch; op != function; op = op->getParentOp())
      spans.try_emplace(op, position, position).first->second.second = position;
  function.walk([&](tile::KernelOp kernel) {
    for (Value used : kernel.getBuffers()) {
      auto number = numbers.find(getWholeBuffer(used));
      if (number == numbers.end())
        continue;
      Buffer &buffer = buffers[number->second];
      auto [first, last] =
          spans[buffer.op->getBlock()->findAncestorOpInBlock(*kernel)];
      buffer.first = std::min(buffer.first, first);
      buffer.last = std::max(buffer.last, last);
    }
  });
  return buffers;
}

/// Also gives each scratch buffer the length that its largest trip needs.
static LogicalResult checkUsers(func::FuncOp function) {
  WalkResult result = function.walk([](tile::ScratchOp op) -> WalkResult {
    for (Operation *user : op->getUsers())
      if (!isa<tile::KernelOp, tile::OffsetOp>(user))
        return user->emitOpError("uses a scratch buffer: the workspace must be "
                                 "planned before kernels are tiled");
    SmallVector<Value> symbols;
    SmallVector<AffineExpr> renamed;
    for (auto [position, symbol] : llvm::enumerate(op.getSymbols())) {
      renamed.push_back(getAffineSymbolExpr(symbols.size(), op.getContext()));
      if (op.getElements().isFunctionOfSymbol(position) &&
          !symbols.emplace_back(tile::largestOf(symbol)))
        return op.emitOpError("has a length with no bound over its loops");
    }
    op.setElements(
        op.getElements().replaceDimsAndSymbols({}, renamed, 0, symbols.size()));
    op.getSymbolsMutable().assign(symbols);
    return success();
  });
  return failure(result.wasInterrupted());
}

/// Puts each buffer, from the largest down, in the lowest gap that holds it.
/// Returns them by offset.
static std::vector<Buffer> place(std::vector<Buffer> buffers) {
  llvm::stable_sort(buffers, [](const Buffer &a, const Buffer &b) {
    return a.bytes > b.bytes;
  });
  std::vector<Buffer> placed;
  for (Buffer buffer : buffers) {
    for (const Buffer &other : placed) {
      if (other.offset >= buffer.offset + buffer.bytes)
        break;
      if (buffer.isLiveWith(other))
        buffer.offset = std::max(buffer.offset, other.offset + other.bytes);
    }
    placed.insert(llvm::upper_bound(placed, buffer,
                                    [](const Buffer &a, const Buffer &b) {
                                      return a.offset < b.offset;
                                    }),
                  buffer);
  }
  return placed;
}

namespace {
struct PlanWorkspace : einsum::impl::PlanWorkspacePassBase<PlanWorkspace> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function.isExternal())
      return;
    if (failed(checkUsers(function)))
      return signalPassFailure();
    std::vector<Buffer> buffers = place(findBuffers(function));
    for (Buffer &buffer : buffers) {
      if (buffer.offset + buffer.bytes < kMaxWorkspaceBytes)
        continue;
      emitError(buffer.op.getLoc(), "the workspace would need more than 2^53 "
                                    "bytes at the typical extents");
      return signalPassFailure();
    }

    OpBuilder b = OpBuilder::atBlockBegin(&function.front());
    if (llvm::all_of(buffers, [](Buffer &buffer) {
          return buffer.op.getElements().isConstant();
        })) {
      for (Buffer &buffer : buffers) {
        b.setInsertionPoint(buffer.op);
        buffer.op.getOffsetMutable().assign(arith::ConstantIndexOp::create(
            b, buffer.op.getLoc(), static_cast<int64_t>(buffer.offset)));
      }
      return;
    }
    for (Operation &op : function.front())
      if (isa<tile::ChunkOp>(op))
        b.setInsertionPointAfter(&op);
    stackAtRunTime(b, buffers);
  }

  static void stackAtRunTime(OpBuilder &b, MutableArrayRef<Buffer> buffers) {
    Value zero = arith::ConstantIndexOp::create(b, buffers[0].op.getLoc(), 0);
    for (auto [index, buffer] : llvm::enumerate(buffers)) {
      Location loc = buffer.op.getLoc();
      Value offset = zero;
      for (const Buffer &below : buffers.take_front(index))
        if (buffer.isLiveWith(below))
          offset = offset == zero
                       ? below.end
                       : arith::MaxSIOp::create(b, loc, offset, below.end);
      buffer.op.getOffsetMutable().assign(offset);
      if (llvm::none_of(
              buffers.drop_front(index + 1),
              [&](const Buffer &above) { return buffer.isLiveWith(above); }))
        continue;
      // The length of an empty buffer with padded strides can be negative.
      Value bytes = affine::AffineMaxOp::create(
          b, loc,
          AffineMap::get(0, buffer.op.getSymbols().size(),
                         {getBytes(buffer.op), b.getAffineConstantExpr(0)},
                         b.getContext()),
          buffer.op.getSymbols());
      buffer.end = b.createOrFold<arith::AddIOp>(loc, bytes, offset);
    }
  }
};
} // namespace
