// The buffers and sizes of a host function.

#ifndef EINSUM_TILE_HOST_OPS_TD
#define EINSUM_TILE_HOST_OPS_TD

include "einsum/Dialect/Tile/IR/TileBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tile_ScratchOp : Tile_Op<"scratch", [AttrSizedOperandSegments]> {
  let summary = "A buffer in the workspace";
  let description = [{
    `elements` maps the symbols to the buffer's length. Its contents start
    undefined, and its address is a multiple of 256 bytes. Workspace planning
    gives it an `offset` in bytes.
  }];
  let arguments = (ins Variadic<Index>:$symbols, AffineMapAttr:$elements,
                       Optional<Index>:$offset);
  let results = (outs Res<Tile_BufferType, "", [MemAlloc]>:$buffer);
  let assemblyFormat = [{
    `[` $symbols `]` $elements (`at` $offset^)? attr-dict `:`
    qualified(type($buffer))
  }];
  let hasVerifier = 1;
}

def Tile_SliceOp : Tile_Op<"slice", [Pure, AllTypesMatch<["whole", "part"]>]> {
  let summary = "The part of a buffer that the current slice uses";
  let description = [{
    In slice s, the address is that of `whole` plus the sum over i of
    `((s / periods[i]) % parts[i]) * steps[i]` elements.

    The kernels from the first to the last that use such a buffer are a loop,
    which runs for each of the host function's `tile.slices` slices.
  }];
  let arguments = (ins Tile_BufferType:$whole, Variadic<Index>:$symbols,
                       DenseI64ArrayAttr:$periods, DenseI64ArrayAttr:$parts,
                       AffineMapAttr:$steps);
  let results = (outs Tile_BufferType:$part);
  let assemblyFormat = [{
    $whole `[` $symbols `]` `periods` $periods `parts` $parts `steps` $steps
    attr-dict `:` qualified(type($part))
  }];
  let hasVerifier = 1;
}

def Tile_OffsetOp : Tile_Op<"offset", [Pure, AllTypesMatch<["whole", "part"]>]> {
  let summary = "A buffer that starts inside another";
  let description = [{
    The address is that of `whole` plus `elements`, which is a size and may be
    negative. A kernel's strides then pick any regular part of `whole`.
  }];
  let arguments = (ins Tile_BufferType:$whole, Variadic<Index>:$symbols,
                       AffineMapAttr:$elements);
  let results = (outs Tile_BufferType:$part);
  let assemblyFormat = [{
    $whole `[` $symbols `]` $elements attr-dict `:` qualified(type($part))
  }];
  let hasVerifier = 1;
}

def Tile_DivisorOp : Tile_Op<"divisor",
    [Pure, AllTypesMatch<["multiplier", "shift"]>]> {
  let summary = "The numbers that replace a division in a kernel";
  let description = [{
    For results of w bits and a divisor d, taken as 1 if it is not positive,
    `shift` is ceil(log2 d) and `multiplier` is
    floor(2^w (2^shift - d) / d) + 1. For 0 <= x < 2^(w-1), x / d is then
    `(mulhi(x, multiplier) + x) >> shift`.
  }];
  let arguments = (ins Index:$divisor);
  let results = (outs AnyTypeOf<[I32, I64]>:$multiplier,
                      AnyTypeOf<[I32, I64]>:$shift);
  let assemblyFormat = "$divisor attr-dict `:` type($multiplier)";
}

#endif // EINSUM_TILE_HOST_OPS_TD
