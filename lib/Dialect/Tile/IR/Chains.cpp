// Links, and the chains of kernels that they make.

#include "einsum/Dialect/Tile/IR/Tile.h"

using namespace mlir;
using namespace einsum;
using namespace einsum::tile;

/// The kernel other than `self` that uses a link among `buffers`.
static KernelOp across(KernelOp self, ValueRange buffers) {
  for (Value buffer : llvm::make_filter_range(buffers, isLink))
    for (Operation *user : buffer.getUsers())
      if (user != self)
        return dyn_cast<KernelOp>(user);
  return nullptr;
}

KernelOp KernelOp::getFeeder() {
  return across(*this, getBuffers().drop_back(getOutputs().size()));
}

KernelOp KernelOp::getFed() { return across(*this, getOutputs()); }

KernelChain tile::chainOf(KernelOp last) {
  KernelChain chain;
  for (KernelOp kernel = last; kernel; kernel = kernel.getFeeder())
    chain.insert(chain.begin(), kernel);
  return chain;
}

std::vector<KernelChain> tile::chainsOf(Block &body) {
  std::vector<KernelChain> chains;
  for (KernelOp kernel : body.getOps<KernelOp>())
    if (!kernel.getFed())
      chains.push_back(chainOf(kernel));
  return chains;
}

std::optional<SmallVector<int, 8>> tile::pairLoops(KernelOp writer,
                                                   KernelOp reader) {
  Value buffer = writer.getOutputs().front();
  OperandRange buffers = reader.getBuffers();
  if (llvm::count(buffers, buffer) != 1 ||
      !llvm::equal(writer.getSymbols(), reader.getSymbols()))
    return std::nullopt;
  SmallVector<Size> read = toSizes(
      reader.getStrideMap(llvm::find(buffers, buffer) - buffers.begin()));
  SmallVector<Size> written =
      toSizes(writer.getStrideMap(writer.getBuffers().size() - 1));
  SmallVector<Size> readerExtents = toSizes(reader.getExtents());
  for (auto [extent, stride] : llvm::zip_equal(readerExtents, read))
    if (extent == 1)
      stride = 0;

  SmallVector<int, 8> pairs(written.size(), -1);
  for (auto [loop, extent] : llvm::enumerate(toSizes(writer.getExtents()))) {
    if (extent == 1 || llvm::is_contained(writer.getReductions(), loop))
      continue;
    Size *found = llvm::find(read, written[loop]);
    if (written[loop] == 0 || found == read.end() ||
        readerExtents[found - read.begin()] != extent)
      return std::nullopt;
    pairs[loop] = static_cast<int>(found - read.begin());
    *found = 0;
  }
  if (llvm::any_of(read, [](const Size &stride) { return stride != 0; }))
    return std::nullopt;
  return pairs;
}

LogicalResult LinkOp::verify() {
  auto users = llvm::to_vector((*this)->getUsers());
  // The kernels come later, so nothing has vouched for them yet.
  auto isKernel = [&](Operation *user) {
    return isa<KernelOp>(user) && user->getBlock() == (*this)->getBlock() &&
           succeeded(user->getName().verifyInvariants(user)) &&
           succeeded(cast<KernelOp>(user).verifyRegions());
  };
  if (users.size() != 2 || users[0] == users[1] ||
      !llvm::all_of(users, isKernel))
    return emitOpError("expects two kernels to use it, once each");
  if (users[1]->isBeforeInBlock(users[0]))
    std::swap(users[0], users[1]);
  Operation *next = users[0]->getNextNode();
  while (!isa<KernelOp>(next))
    next = next->getNextNode();
  auto writes = [&](Operation *user) {
    return llvm::is_contained(cast<KernelOp>(user).getOutputs(), getBuffer());
  };
  if (next != users[1] || !writes(users[0]) || writes(users[1]))
    return emitOpError(
        "expects one kernel to write it and the next to read it");

  auto writer = cast<KernelOp>(users[0]), reader = cast<KernelOp>(users[1]);
  if (writer.getOutputs().size() != 1 || writer.getSplitLoop())
    return emitOpError("expects a writer with no other output and no split");
  if (llvm::count_if(reader.getBuffers().drop_back(reader.getOutputs().size()),
                     isLink) > 1)
    return emitOpError("expects to be the only link that its reader reads");
  if (!pairLoops(writer, reader))
    return emitOpError("expects its reader and its writer to step through it "
                       "with loops of the same extents and strides");
  return success();
}
