#include "einsum/Dialect/Einsum/IR/Machine.h"
#include "einsum/Dialect/Tile/IR/Tile.h"
#include "einsum/Host/Passes.h"

namespace einsum {
#define GEN_PASS_DEF_OVERLAPLAUNCHESPASS
#include "einsum/Host/Passes.h.inc"
} // namespace einsum

using namespace mlir;
using namespace einsum;

namespace {
struct OverlapLaunches
    : einsum::impl::OverlapLaunchesPassBase<OverlapLaunches> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    auto launches = tile::launchesOf(function);
    if (!findMachine(function).target->has(Feature::DependentLaunch) ||
        (launches.size() == 1 && launches.front()->getParentOp() == function))
      return;
    for (tile::LaunchOp launch : launches)
      launch->setAttr(tile::overlapsAttrName, UnitAttr::get(&getContext()));
  }
};
} // namespace
