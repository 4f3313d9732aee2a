#ifndef EINSUM_TILE_PASSES_TD
#define EINSUM_TILE_PASSES_TD

include "mlir/Pass/PassBase.td"

class Tile_Pass<string name, string op, list<Option> more = []> : Pass<name, op> {
  let options = !listconcat([
    Option<"target", "target", "std::string", "",
           "A chip to use in place of the module's einsum.target">,
    Option<"maxSharedBytes", "max-shared-bytes", "int64_t", "0",
           "The shared memory that a block may use; 0 for what the module's "
           "einsum.target allows">
  ], more);
}

def SelectSchedulePass : Tile_Pass<"einsum-select-schedule",
                                   "::mlir::func::FuncOp", [
    Option<"schedule", "schedule", "std::string", "",
           "Schedules to use, as '[KERNEL:] SCHEDULE', separated by semicolons">,
    Option<"splitK", "split-k", "bool", "true",
           "Let several blocks share a long sum">,
    Option<"hopper", "hopper", "bool", "true",
           "Use warpgroup instructions where the chip has them">]> {
  let summary = "Give each kernel a schedule";
  let description = [{
    Searches for the axes, tile sizes, instruction, threads, staging, pipeline
    depth and split of the sum that the cost model likes best, and records them
    on each `tile.kernel`. A schedule that is already there is checked, and
    completed if it has no threads. Sums of halves are widened to f32. A launch
    that is not a chain is refused.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def SplitKPass : Tile_Pass<"einsum-split-k", "::mlir::func::FuncOp"> {
  let summary = "Share long reductions between blocks";
  let description = [{
    A launch whose last kernel has `split` above 1 becomes two. The first writes
    each part's state to the workspace, in a buffer for each of its values. The
    second merges the states in a fixed order, so that every run gives the same
    bits, and applies the epilogue.

    With run-time extents, and outside loops, each launch computes the number of
    parts: `split` at the typical extents, more for fewer tiles or a longer sum,
    and fewer for the reverse.

    A launch whose kernel has a `stream` gets a `tile.stream` with its buffers,
    and a launch before it that clears the counters.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def TileForGPUPass : Tile_Pass<"einsum-tile-for-gpu", "::mlir::func::FuncOp"> {
  let summary = "Turn each tile.launch into a gpu.launch of loops over tiles";
  let description = [{
    Every kernel gets one skeleton: find the block's tile, step through the
    reduction if there is one, merge the states of lanes and then of warps, apply
    the epilogue and store. A link's writer runs where its reader would load it.
    Shared tiles get no offsets yet, and there are no barriers.
    `tile.shared_budget` records the shared memory that the scheduler counted on.
  }];
  let dependentDialects = [
    "::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect",
    "::mlir::complex::ComplexDialect", "::mlir::gpu::GPUDialect",
    "::mlir::math::MathDialect", "::mlir::scf::SCFDialect"
  ];
}

def PadSharedMemoryPass : Tile_Pass<"einsum-pad-shared-memory",
                                    "::mlir::func::FuncOp"> {
  let summary = "Lay out shared tiles so that no access has a bank conflict";
  let description = [{
    Derives each `tile.alloc`'s element order and XOR swizzle from the banks
    that its writers and readers touch. A swizzle does the work of padding, and
    takes no space.
  }];
}

def PipelinePass : Pass<"einsum-pipeline", "::mlir::func::FuncOp"> {
  let summary = "Fetch the next steps of a sum while this one is computed";
  let description = [{
    In a loop marked `tile.stages = N`, a fill is a copy or a write to a shared
    tile that needs only loop counters and global memory. Each filled tile gets
    N stages, and its fill moves N - 1 steps ahead.

    A loop with `tile.wgmma` gets a producer warpgroup instead, which fills a
    ring of N stages, with TMA where a tile is made of boxes. Its blocks stay on
    their SMs and take one tile after another. A kernel may have one such loop,
    at any depth.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def AllocateSharedMemoryPass : Pass<"einsum-allocate-shared-memory",
                                    "::mlir::func::FuncOp"> {
  let summary = "Give each shared tile and ring its offset";
  let description = [{
    A tile may take the bytes of tiles that are no longer live. That costs a
    barrier, so it is done only where the launch would otherwise exceed its
    `tile.shared_budget`, and outside loops if that is enough. Without a budget,
    the launch takes as little as it can. Needing more than the budget is an
    error, since the scheduler has counted resident blocks by it.

    The total becomes the launch's `dynamic_shared_memory_size`. If every tile
    and ring has an offset already, those are kept.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def InsertBarriersPass : Pass<"einsum-insert-barriers", "::mlir::func::FuncOp"> {
  let summary = "Order the accesses to shared memory";
  let description = [{
    Puts a barrier between any two accesses that may touch the same bytes, one
    of which writes. Accesses are found from memory effects, and their bytes from
    offsets and stage numbers. No barrier that the pass adds could be left out.

    It also groups `cp.async` copies with `tile.commit`, waits for each group as
    late as it can, and adds the proxy fence that `wgmma` needs to see what
    threads wrote. A `tile.publish` gets its waits and fences as a barrier does.
    Whatever synchronisation is there already is kept and counted on.
  }];
  let dependentDialects = ["::mlir::gpu::GPUDialect"];
}

#endif // EINSUM_TILE_PASSES_TD
