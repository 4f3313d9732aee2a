// Six times the number of 4-cliques at each vertex of a graph. Every order of
// this network has an intermediate of 24^3 elements, unless it is sliced.
!edges = tensor<24x24xf64>

func.func @cliques(%e: !edges {einsum.name = "edges"}) -> tensor<24xf64> {
  %r = einsum.contract "ab,ac,ad,bc,bd,cd->a" (%e, %e, %e, %e, %e, %e)
      : (!edges, !edges, !edges, !edges, !edges, !edges) -> tensor<24xf64>
  return %r : tensor<24xf64>
}
