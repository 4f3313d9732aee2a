#ifndef EINSUM_DIALECT_EINSUM_TRANSFORMS_PASSES_TD
#define EINSUM_DIALECT_EINSUM_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def EinsumSetTarget : Pass<"einsum-set-target", "::mlir::ModuleOp"> {
  let summary = "Say which chip the module is compiled for";
  let description = [{
    Writes the module's `einsum.target`, which all later passes read.
  }];
  let options = [
    Option<"target", "target", "std::string", "",
           "The chip; by default the one that the module names, if any">,
    Option<"maxSharedBytes", "max-shared-bytes", "int64_t", "0",
           "The shared memory that a block may use; 0 for no further cap">,
    Option<"warpgroups", "warpgroups", "bool", "true",
           "Use warpgroup instructions where the chip has them">,
  ];
  let dependentDialects = ["::einsum::EinsumDialect"];
}

def EinsumSimplify : Pass<"einsum-simplify", "::mlir::ModuleOp"> {
  let summary = "Merge and share contractions before they are ordered";
  let description = [{
    Inlines calls, removes private functions, and records the module's format
    version and each function's run-time extents. Then, in each function, it:

    - spells out implicit outputs and ellipses, and detaches the axes of extent
      1 that broadcast;
    - folds permutations, diagonals and widening casts into the contractions
      that read them;
    - computes equal contractions once, whatever their labels and the order of
      their operands and axes;
    - where `reassociate` allows, merges a contraction into its only user, so
      that both are ordered together, up to the 12 operands for which the search
      is exact.

    A contraction with a `path` keeps its operands.
  }];
  let options = [
    Option<"reassociate", "reassociate", "std::string", [{"auto"}],
           "Whether contractions that were written apart may be regrouped: "
           "true, false, or auto for only in f64, complex<f64> and integers">,
  ];
  let dependentDialects = ["::einsum::EinsumDialect"];
}

def EinsumOrderPairwise : Pass<"einsum-order-pairwise", "::mlir::func::FuncOp"> {
  let summary = "Split contractions into steps of one or two operands";
  let description = [{
    Follows each contraction's `path`, or searches for an order. A run-time
    extent counts as its typical value. Indices that one operand alone has are
    summed first, unless the step is too small to repay another launch. Equal
    steps are computed once.

    Intermediates have the result's element type, but stay real until a complex
    operand joins them. If the result is `f16` or `bf16`, they are `f32`. A step
    that is large enough to need tensor cores takes them as `bf16` for a `bf16`
    result, and with the precision `tf32` for an `f16` one.

    In floating point, the search leaves scalars out, and each multiplies an
    operand that it was written beside. If the order found multiplies three or
    more tensors of one shape that were written apart, the order from left to
    right takes its place, unless that is modelled at over twice the time.

    To meet `memory-limit`, one contraction of a function may be sliced: some of
    its static indices are cut into equal parts, with `einsum.slice` on the
    operands and `einsum.sum_slices` on the result.
  }];
  let options = [
    Option<"objective", "objective", "std::string", [{"time"}],
           "What to minimise: time (arithmetic, bytes and launches) or arithmetic">,
    Option<"effort", "effort", "std::string", [{"auto"}],
           "auto, greedy, or optimal, which remarks on an order not proved best">,
    Option<"seconds", "seconds", "double", "0",
           "Search for this long instead; the order may then vary between runs">,
    Option<"seed", "seed", "uint64_t", "0", "The seed of the search">,
    Option<"threads", "threads", "unsigned", "0",
           "The most threads to search with; 0 for one on each core">,
    Option<"memoryLimit", "memory-limit", "int64_t", "-1",
           "The most bytes of live intermediates; negative for no limit">,
    Option<"minSlices", "min-slices", "int64_t", "1",
           "The fewest slices to cut one contraction into, if it can be cut">,
    Option<"flopsPerSecond", "flops-per-second", "double", "5e13",
           "The modelled rate of f32 arithmetic">,
    Option<"bytesPerSecond", "bytes-per-second", "double", "2e12",
           "The modelled memory bandwidth">,
    Option<"chains", "chains", "bool", "true",
           "Count on narrow steps sharing a launch with the step before">,
  ];
}

def EinsumPermuteIndices : Pass<"einsum-permute-indices", "::mlir::func::FuncOp"> {
  let summary = "Choose the index order and strides of each intermediate";
  let description = [{
    Reorders the axes of each tensor that only contractions read, so that its
    producer and its readers both move long contiguous runs. The permutation
    becomes part of their subscripts, and costs no kernel. Rows are padded to
    32 or 16 bytes where that wastes little.

    An explicit transposition is added only around a step with much arithmetic
    whose batch index is the fastest in a large operand or result.
  }];
  let options = [
    Option<"pad", "pad", "bool", "true", "Pad the rows of intermediates">,
    Option<"transpose", "transpose", "bool", "true",
           "Add explicit transpositions where they pay">,
  ];
}

#endif // EINSUM_DIALECT_EINSUM_TRANSFORMS_PASSES_TD
