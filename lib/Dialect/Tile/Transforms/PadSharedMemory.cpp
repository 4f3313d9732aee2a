#include "einsum/Dialect/Tile/Transforms/Analysis.h"
#include "einsum/Dialect/Tile/Transforms/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace einsum::tile {
#define GEN_PASS_DEF_PADSHAREDMEMORYPASS
#include "einsum/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace einsum::tile

using namespace mlir;
using namespace einsum;
using namespace einsum::tile;

namespace {
struct PadSharedMemory : tile::impl::PadSharedMemoryPassBase<PadSharedMemory> {
  using Base::Base;
  void runOnOperation() override {
    FailureOr<Machine> machine = findMachine(getOperation(), target);
    if (failed(machine))
      return signalPassFailure();
    getOperation().walk([&](AllocOp alloc) {
      SmallVector<SharedUser, 2> users = describeUsers(alloc, *machine->target);
      if (users.empty() || alloc.getLayout())
        return;
      int elementBytes = byteWidth(alloc.getType().getElementType());
      alloc.setLayoutAttr(SharedLayoutAttr::get(
          &getContext(),
          bestSharedLayout(alloc.getShape(), users, elementBytes)));
    });
  }
};
} // namespace
