// CUTLASS's own Hopper GEMM. Its pipelines, and the host code that makes its
// tensor maps, are known to be right on hardware.

#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>

using namespace cutlass;
using cute::Int;
using BlockTile = cute::Shape<Int<128>, Int<128>, Int<64>>;
using Cluster = cute::Shape<Int<2>, Int<2>, Int<1>>;
using Rows = layout::RowMajor;

using Epilogue = epilogue::collective::CollectiveBuilder<
    arch::Sm90, arch::OpClassTensorOp, BlockTile, Cluster,
    epilogue::collective::EpilogueTileAuto, float, float, void, Rows, 8, half_t,
    Rows, 8, epilogue::TmaWarpSpecializedCooperative>::CollectiveOp;
using MainLoop = gemm::collective::CollectiveBuilder<
    arch::Sm90, arch::OpClassTensorOp, bfloat16_t, Rows, 8, bfloat16_t, Rows, 8,
    float, BlockTile, Cluster, gemm::collective::StageCount<3>,
    gemm::KernelTmaWarpSpecializedCooperative>::CollectiveOp;
using HopperGemm =
    gemm::kernel::GemmUniversal<cute::Shape<int, int, int>, MainLoop, Epilogue>;

extern "C" __global__ __launch_bounds__(
    HopperGemm::MaxThreadsPerBlock,
    1) void hopper_gemm(const __grid_constant__ HopperGemm::Params parameters) {
  extern __shared__ __align__(1024) char storage[];
  HopperGemm()(parameters, storage);
}

/// Gives the kernel's parameters, and in `shape` the grid, the threads and the
/// shared bytes. With eight multiprocessors, a block may take several tiles.
extern "C" int prepare(int m, int n, int k, void **buffers,
                       HopperGemm::Params *parameters, int *shape) {
  HopperGemm::Arguments arguments{gemm::GemmUniversalMode::kGemm, {m, n, k}};
  arguments.mainloop = {static_cast<bfloat16_t *>(buffers[0]),
                        {k, {}, 0},
                        static_cast<bfloat16_t *>(buffers[1]),
                        {{}, n, 0}};
  arguments.epilogue.ptr_D = static_cast<half_t *>(buffers[2]);
  arguments.epilogue.dD = {n, {}, 0};
  arguments.hw_info.sm_count = 8;
  if (!HopperGemm::can_implement(arguments))
    return 1;
  *parameters = HopperGemm::to_underlying_arguments(arguments, nullptr);
  dim3 grid = HopperGemm::get_grid_shape(*parameters);
  for (unsigned value :
       {grid.x, grid.y, grid.z, HopperGemm::get_block_shape().x,
        unsigned(HopperGemm::SharedStorageSize)})
    *shape++ = value;
  return 0;
}
