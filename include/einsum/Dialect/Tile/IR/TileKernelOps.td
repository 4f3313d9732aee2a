// Launches, and the loop nests in them.

#ifndef EINSUM_TILE_KERNEL_OPS_TD
#define EINSUM_TILE_KERNEL_OPS_TD

include "einsum/Dialect/Tile/IR/TileHostOps.td"

def Tile_LinkOp : Tile_Op<"link"> {
  let summary = "A tensor that stays on the chip between two kernels";
  let description = [{
    It is the only output of one `tile.kernel`, and one input of the next. The
    two are then a *chain*, which is one launch with the name of its last kernel.
    Where the reader would load a tile of this tensor, it runs the writer for
    that tile, and takes the values from its registers or through shared memory.

    The strides only pair the loops. Each parallel loop of the writer has the
    extent and the stride of one loop of the reader, and the reader has stride 0
    in all others. A kernel reads at most one link.
  }];
  let results = (outs Res<Tile_BufferType, "", [MemAlloc]>:$buffer);
  let assemblyFormat = "attr-dict `:` qualified(type($buffer))";
  let hasVerifier = 1;
}

def Tile_KernelOp : Tile_Op<"kernel", [AttrSizedOperandSegments]> {
  let summary = "A loop nest over strided operands";
  let description = [{
    Each kernel is a launch, unless a `tile.link` chains it to the next.

    For each point of the parallel loops, the kernel evaluates `term` at every
    point of the reduction loops, combines the values in some fixed order,
    passes the total to `epilogue`, and stores what that yields.

    - `extents` has one result for each loop, and `reductions` lists the loops
      that are summed. `strides` has one map for each term input, epilogue input
      and output, in that order, with that operand's stride in elements for each
      loop. The maps have no dimensions. They are sums and products of constants
      and `symbols`, which are arguments of the host function. A stride of zero
      broadcasts. Extents may be 0 or 1, loops may come in any order, and there
      may be none.
    - `term` takes one element of each term input, and yields one value of the
      accumulator's type. With nothing to combine, the total is the combiner's
      identity. A kernel with no reduction loops may leave `term` empty, and then
      has no term inputs and no total.
    - `epilogue` takes the total, if there is one, and one element of each
      epilogue input. It yields one element of each output. Its operands have
      stride zero in the reduction loops.
    - Both regions hold scalar `arith`, `math` and `complex` ops. They may use
      constants and scalar arguments of the host function.
    - An epilogue input may be an output too, with the same strides. No other
      operand overlaps an output.
    - An epilogue input is not read where it only reaches the unchosen side of an
      `arith.select` whose condition depends on no element. That is how
      `beta = 0` ignores the old output.

    Splitting K adds a parallel loop `split_loop`. With the `split_over` loops
    linearised as x, the first fastest, step c of that loop sums only
    `c * split_chunk <= x < (c + 1) * split_chunk`.

    ```mlir
    tile.kernel "matmul_0" [%n] extents affine_map<()[n] -> (64, n, 32)>
        reductions [2]
        strides [affine_map<()[n] -> (32, 0, 1)>, affine_map<()[n] -> (0, 1, n)>,
                 affine_map<()[n] -> (n, 1, 0)>]
        term_inputs(%a, %b : !tile.buffer<f16>, !tile.buffer<f16>)
        outputs(%c : !tile.buffer<f16>)
      term {
      ^bb0(%x: f16, %y: f16):
        %0 = arith.extf %x : f16 to f32
        %1 = arith.extf %y : f16 to f32
        %2 = arith.mulf %0, %1 : f32
        tile.yield %2 : f32
      } epilogue {
      ^bb0(%total: f32):
        %0 = arith.truncf %total : f32 to f16
        tile.yield %0 : f16
      }
    ```
  }];
  let arguments = (ins
    Variadic<Index>:$symbols,
    Arg<Variadic<Tile_BufferType>, "", [MemRead]>:$term_inputs,
    Arg<Variadic<Tile_BufferType>, "", [MemRead]>:$epilogue_inputs,
    Arg<Variadic<Tile_BufferType>, "", [MemWrite]>:$outputs,
    StrAttr:$kernel_name,
    AffineMapAttr:$extents,
    DenseI64ArrayAttr:$reductions,
    TypedArrayAttrBase<AffineMapAttr, "affine map array">:$strides,
    DefaultValuedAttr<Tile_Combiner, "Combiner::Add">:$combiner,
    DefaultValuedAttr<Tile_Precision, "Precision::IEEE">:$precision,
    OptionalAttr<Tile_ScheduleAttr>:$schedule,
    OptionalAttr<I64Attr>:$split_loop,
    OptionalAttr<DenseI64ArrayAttr>:$split_over,
    OptionalAttr<AffineMapAttr>:$split_chunk);
  let regions = (region MaxSizedRegion<1>:$term, SizedRegion<1>:$epilogue);
  let builders = [
    // Leaves both regions empty.
    OpBuilder<(ins "::llvm::StringRef":$name, "::mlir::ValueRange":$symbols,
                   "::mlir::AffineMap":$extents,
                   "::llvm::ArrayRef<int64_t>":$reductions,
                   "::llvm::ArrayRef<::mlir::AffineMap>":$strides,
                   "::mlir::ValueRange":$termInputs,
                   "::mlir::ValueRange":$epilogueInputs,
                   "::mlir::ValueRange":$outputs)>
  ];
  let assemblyFormat = [{
    $kernel_name `[` $symbols `]` `extents` $extents `reductions` $reductions
    `strides` $strides
    (`term_inputs` `(` $term_inputs^ `:` qualified(type($term_inputs)) `)`)?
    (`epilogue_inputs` `(` $epilogue_inputs^ `:`
     qualified(type($epilogue_inputs)) `)`)?
    `outputs` `(` $outputs `:` qualified(type($outputs)) `)`
    (`combiner` $combiner^)? (`precision` $precision^)?
    (`schedule` $schedule^)? attr-dict-with-keyword
    (`term` $term^)? `epilogue` $epilogue
  }];
  let extraClassDeclaration = [{
    unsigned getNumLoops() { return getExtents().getNumResults(); }
    /// Term inputs, epilogue inputs and outputs, in the order of `strides`.
    ::mlir::OperandRange getBuffers() {
      return getOperands().drop_front(getSymbols().size());
    }
    ::mlir::AffineMap getStrideMap(unsigned buffer) {
      return ::llvm::cast<::mlir::AffineMapAttr>(getStrides()[buffer]).getValue();
    }
    /// The kernel whose link this one reads, and that which reads this one's.
    /// Null if there is none.
    KernelOp getFeeder();
    KernelOp getFed();
    /// Null if there is no term.
    ::mlir::Type getAccumulatorType();
  }];
  let hasRegionVerifier = 1;
}

def Tile_YieldOp : Tile_Op<"yield", [Pure, Terminator]> {
  let summary = "Ends a region";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

#endif // EINSUM_TILE_KERNEL_OPS_TD
