// Slices as format version 1 wrote them. Every later einsumc reads it: do not edit it.
module attributes {einsum.version = 1 : i64} {
  func.func @sample(%arg0: tensor<6x4x?xui16> {einsum.extents = affine_map<()[s0] -> (6, 4, s0)>, einsum.hints = [#einsum.hint<typical = 5>]}, %arg1: tensor<4x6xui16>, %arg2: tensor<6x6xui16>) -> tensor<6x6x?xui16> {
    %0 = einsum.slice %arg0 periods [1, 3, 0] : tensor<6x4x?xui16> to tensor<2x1x?xui16>
    %1 = einsum.slice %arg1 periods [3, 0] : tensor<4x6xui16> to tensor<1x6xui16>
    %2 = einsum.slice %arg2 periods [0, 12] : tensor<6x6xui16> to tensor<6x1xui16>
    %3 = einsum.contract "jk,kl->l" (%1, %2) : (tensor<1x6xui16>, tensor<6x1xui16>) -> tensor<1xui16>
    %4 = einsum.contract "ijn,l->iln" (%0, %3) : (tensor<2x1x?xui16>, tensor<1xui16>) -> tensor<2x1x?xui16>
    %5 = einsum.sum_slices %4 count 72 periods [1, 12, 0] : tensor<2x1x?xui16> to tensor<6x6x?xui16>
    return %5 : tensor<6x6x?xui16>
  }
}
