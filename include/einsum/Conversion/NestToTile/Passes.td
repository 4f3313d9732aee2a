#ifndef EINSUM_NESTTOTILE_PASSES_TD
#define EINSUM_NESTTOTILE_PASSES_TD

include "mlir/Pass/PassBase.td"

def BufferizePass : Pass<"einsum-bufferize", "::mlir::func::FuncOp"> {
  let summary = "Turns each loop nest into a launch over buffers";
  let description = [{
    Indices become strides and offsets. A tensor is written straight to where
    its `nest.output` sends it, unless the old contents of that buffer are still
    to be read: then a further launch copies it there, with a remark.

    A tensor that is only passed between nests gets a `tile.scratch`. Its rows
    are padded to 16 bytes if they are long, so that they move in whole vectors.
  }];
  let dependentDialects = ["::einsum::tile::TileDialect"];
}

#endif // EINSUM_NESTTOTILE_PASSES_TD
