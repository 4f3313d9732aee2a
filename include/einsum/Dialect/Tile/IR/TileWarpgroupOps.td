// The types and ops of kernels in which one warpgroup fetches and others
// multiply.

#ifndef EINSUM_TILE_WARPGROUP_OPS_TD
#define EINSUM_TILE_WARPGROUP_OPS_TD

include "einsum/Dialect/Tile/IR/TileBodyOps.td"

def Tile_TensorMapType : TypeDef<Tile_Dialect, "TensorMap"> {
  let mnemonic = "tensor_map";
  let summary = "the description of a tensor that TMA reads";
}

def Tile_RingType : TypeDef<Tile_Dialect, "Ring"> {
  let mnemonic = "ring";
  let summary = "barriers that say whether each stage is filled or free";
}

def Tile_MultiprocessorsOp : Tile_Op<"multiprocessors", [Pure]> {
  let summary = "On the host: how many multiprocessors the device has";
  let results = (outs Index:$count);
  let assemblyFormat = "attr-dict";
}

def Tile_TensorMapOp : Tile_Op<"tensor_map", [Pure]> {
  let summary = "On the host: describes a buffer to TMA";
  let description = [{
    `extents`, `strides` and `box` have an entry for each dimension, in elements.
    Boxes arrive in swizzled lines of `line_bytes`.
  }];
  let arguments = (ins Tile_BufferType:$buffer, Variadic<Index>:$symbols,
                       AffineMapAttr:$extents, AffineMapAttr:$strides,
                       DenseI32ArrayAttr:$box, I32Attr:$line_bytes);
  let results = (outs Tile_TensorMapType:$map);
  let assemblyFormat = [{
    $buffer `[` $symbols `]` `extents` $extents `strides` $strides `box` $box
    `lines` $line_bytes attr-dict `:` qualified(type($buffer))
  }];
  let hasVerifier = 1;
}

def Tile_SpecializeOp : Tile_Op<"specialize",
    [RecursiveMemoryEffects, NoRegionArguments]> {
  let summary = "Ends a kernel with different code for different warpgroups";
  let description = [{
    The first `threads` threads run `consumers`, where a barrier concerns them
    alone. The warpgroup after them runs `producer`, or just one of its threads
    does if `alone` is set. `registers` has each thread's budget at the start, as
    a producer and as a consumer.
  }];
  let arguments = (ins I32Attr:$threads, UnitAttr:$alone,
                       ConfinedAttr<DenseI32ArrayAttr, [DenseArrayCount<3>]>:$registers);
  let regions = (region SizedRegion<1>:$producer, SizedRegion<1>:$consumers);
  let assemblyFormat = [{
    `registers` $registers attr-dict-with-keyword
    `producer` (`alone` $alone^)? $producer `consumers` $threads $consumers
  }];
  let hasVerifier = 1;
}

def Tile_RingOp : Tile_Op<"ring"> {
  let summary = "Sets up two barriers for each stage, and waits for all threads";
  let description = [{
    A stage is filled after `fills` arrivals and all the bytes that they
    announce, and free after `uses` arrivals. In a `cluster` of two blocks,
    both use each stage of both.
  }];
  let arguments = (ins I32Attr:$stages, I32Attr:$fills, I32Attr:$uses,
                       UnitAttr:$cluster);
  let results = (outs Res<Tile_RingType, "", [MemAlloc]>:$ring);
  let assemblyFormat = [{
    $stages `fills` $fills `uses` $uses (`cluster` $cluster^)? attr-dict
  }];
  let hasVerifier = 1;
}

def Tile_AcquireOp : Tile_Op<"acquire"> {
  let summary = "Waits until a stage is filled, or free";
  let description = [{ `lap` is 0 and 1 by turns on each way round the ring. }];
  let arguments = (ins Tile_RingType:$ring, I32:$stage, I32:$lap, UnitAttr:$free);
  let assemblyFormat = "(`free` $free^)? $ring `[` $stage `]` `lap` $lap attr-dict";
}

def Tile_PublishOp : Tile_Op<"publish"> {
  let summary = "Arrives at a stage's barrier for filling";
  let description = [{
    With `bytes`, one thread arrives and announces that much from TMA. Without,
    every thread arrives.
  }];
  let arguments = (ins Tile_RingType:$ring, I32:$stage, Optional<I1>:$condition,
                       OptionalAttr<I32Attr>:$bytes);
  let assemblyFormat = [{
    $ring `[` $stage `]` (`bytes` $bytes^)? (`if` $condition^)? attr-dict
  }];
  let hasVerifier = 1;
}

def Tile_ReleaseOp : Tile_Op<"release"> {
  let summary = "Each warp says that it has done with a stage";
  let arguments = (ins Tile_RingType:$ring, I32:$stage, Optional<I1>:$condition);
  let assemblyFormat = "$ring `[` $stage `]` (`if` $condition^)? attr-dict";
}

def Tile_FetchOp : Tile_Op<"fetch"> {
  let summary = "Starts copying a tile to shared memory with TMA";
  let description = [{
    Elements out of bounds become zero. With `paired`, each block of a cluster
    fetches half of the tile for both.
  }];
  let arguments = (ins Arg<Tile_ViewType, "", [MemRead]>:$view,
                       Variadic<Tile_Int>:$tiles,
                       Arg<Tile_SharedType, "", [MemWrite]>:$shared,
                       I32:$stage, Tile_RingType:$ring, UnitAttr:$paired);
  let assemblyFormat = [{
    (`paired` $paired^)? $view `[` $tiles `:` type($tiles) `]` `to` $shared `[`
    $stage `]` `fills` $ring attr-dict `:` qualified(type($view)) `->`
    qualified(type($shared))
  }];
  let hasVerifier = 1;
}

def Tile_FenceOp : Tile_Op<"fence"> {
  let summary = "Lets `wgmma` see what this thread wrote to shared memory";
  let assemblyFormat = "attr-dict";
}

def Tile_WgmmaOp : Tile_Op<"wgmma", [AllTypesMatch<["total", "result"]>]> {
  let summary = "Adds a product of shared tiles to a total, by warpgroups";
  let description = [{
    The layouts are those that `tile.mma` would take the factors in. The left one
    may be in such registers. With `overlap`, the op returns once the product
    before it is done, and the last is done when their loop ends.
  }];
  let arguments = (ins AnyTypeOf<[Tile_SharedType, Tile_RegistersType]>:$lhs,
                       Tile_SharedType:$rhs, Tile_RegistersType:$total,
                       Optional<I32>:$stage, StrAttr:$instruction,
                       Tile_LayoutAttr:$lhs_layout, Tile_LayoutAttr:$rhs_layout,
                       UnitAttr:$lhs_unsigned, UnitAttr:$rhs_unsigned,
                       UnitAttr:$overlap);
  let results = (outs Tile_RegistersType:$result);
  let assemblyFormat = [{
    $instruction $lhs `as` qualified($lhs_layout) `,` $rhs `as`
    qualified($rhs_layout) `,` $total (`stage` $stage^)? attr-dict `:` type($lhs)
    `,` qualified(type($rhs)) `,` qualified(type($total))
  }];
  let extraClassDeclaration = [{ ::einsum::FactorBits describe(bool isLhs); }];
  let hasVerifier = 1;
}

#endif // EINSUM_TILE_WARPGROUP_OPS_TD
