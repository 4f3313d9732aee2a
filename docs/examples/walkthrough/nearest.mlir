// For each point, its best match among the others, and the sum of all its scores.
// The scores are stored on request; a chain would otherwise keep them on the chip.
!points = tensor<100003x512xf32>
!scores = tensor<100003x100003xf32>
!row = tensor<100003xf32>
func.func @nearest(%x: !points) -> (!row, !row) {
  %scores = einsum.contract "id,jd->ij" (%x, %x) {einsum.materialize} : (!points, !points) -> !scores
  %lowest = arith.constant dense<0xFF800000> : !row
  %best = linalg.reduce { arith.maximumf } ins(%scores : !scores) outs(%lowest : !row) dimensions = [1]
  %sums = einsum.contract "ij->i" (%scores) : (!scores) -> !row
  return %best, %sums : !row, !row
}
