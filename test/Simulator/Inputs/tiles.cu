// Matrix instructions as CuTe drives them. Every fragment layout, swizzle and
// descriptor comes from its headers, so none depends on our reading of the
// manual. A test appends the instances that it wants, as KERNEL lines.

#include <cute/tensor.hpp>

using namespace cute;
using f16 = half_t;
using bf16 = bfloat16_t;
using tf32 = tfloat32_t;

#define KERNEL(name, ...)                                                      \
  extern "C" __global__ void name(const void *a, const void *b, void *c) {     \
    __VA_ARGS__(a, b, c);                                                      \
  }

template <typename T, typename Rows, typename Columns>
__device__ auto rowMajor(const void *data, Rows rows, Columns columns) {
  return make_tensor(make_gmem_ptr(static_cast<T *>(const_cast<void *>(data))),
                     make_shape(rows, columns), LayoutRight());
}

template <typename From, typename To>
__device__ void copyByBlock(const From &from, To &&to) {
#pragma unroll 1
  for (int i = threadIdx.x; i < size(from); i += blockDim.x)
    to(i) = from(i);
}

/// C += A B^T for 32 x 16 x 64, by one warp, straight from global memory.
template <typename Operation>
__device__ void multiply(const void *a, const void *b, void *c) {
  using Atom = MMA_Atom<Operation>;
  auto mma = make_tiled_mma(Atom());
  auto mine = mma.get_slice(threadIdx.x);
  auto gA =
      mine.partition_A(rowMajor<typename Atom::ValTypeA>(a, _32(), _64()));
  auto gB =
      mine.partition_B(rowMajor<typename Atom::ValTypeB>(b, _16(), _64()));
  auto gC =
      mine.partition_C(rowMajor<typename Atom::ValTypeC>(c, _32(), _16()));
  auto rC = mine.make_fragment_C(gC);
  copy(gC, rC);
#pragma unroll 1
  for (int k = 0; k < size<2>(gA); ++k) {
    auto rA = make_fragment_like(gA(_, _, k));
    auto rB = make_fragment_like(gB(_, _, k));
    copy(gA(_, _, k), rA);
    copy(gB(_, _, k), rB);
    gemm(mma, rA, rB, rC);
  }
  copy(rC, gC);
}

/// Copies 32 x 32 halves with ldmatrix, into the fragments of an mma's A.
template <typename Operation, typename Order>
__device__ void loadFragments(const void *a, const void *, void *c) {
  __shared__ alignas(16) f16 tile[32 * 32];
  auto shared = make_tensor(make_smem_ptr(tile), Shape<_32, _32>(), Order());
  copyByBlock(rowMajor<f16>(a, _32(), _32()), shared);
  __syncthreads();
  auto mma = make_tiled_mma(SM80_16x8x16_F16F16F16F16_TN());
  auto mine = mma.get_slice(threadIdx.x);
  auto registers = mine.partition_fragment_A(shared);
  auto load = make_tiled_copy_A(Copy_Atom<Operation, f16>(), mma);
  auto part = load.get_slice(threadIdx.x);
  copy(load, part.partition_S(shared), part.retile_D(registers));
  copy(registers, mine.partition_A(rowMajor<f16>(c, _32(), _32())));
}

/// Copies 32 x 32 halves with stmatrix, from the fragments of an mma's A.
template <typename Operation, typename Order>
__device__ void storeFragments(const void *a, const void *, void *c) {
  __shared__ alignas(16) f16 tile[32 * 32];
  auto shared = make_tensor(make_smem_ptr(tile), Shape<_32, _32>(), Order());
  auto mma = make_tiled_mma(SM80_16x8x16_F16F16F16F16_TN());
  auto mine = mma.get_slice(threadIdx.x);
  auto registers = mine.partition_fragment_A(shared);
  copy(mine.partition_A(rowMajor<f16>(a, _32(), _32())), registers);
  auto store = make_tiled_copy_A(Copy_Atom<Operation, f16>(), mma);
  auto part = store.get_slice(threadIdx.x);
  copy(store, part.retile_S(registers), part.partition_D(shared));
  __syncthreads();
  copyByBlock(shared, rowMajor<f16>(c, _32(), _32()));
}

#if __CUDA_ARCH__ >= 900
/// Copies one element for each thread through shared memory. With `Masked`,
/// every third is zero.
template <typename Operation, typename T, bool Masked>
__device__ void copyAsync(const void *a, const void *, void *c) {
  __shared__ T tile[32];
  const T &source = static_cast<const T *>(a)[threadIdx.x];
  if constexpr (Masked)
    Operation::copy(source, tile[threadIdx.x], threadIdx.x % 3);
  else
    Operation::copy(source, tile[threadIdx.x]);
  cp_async_wait<0>();
  static_cast<T *>(c)[threadIdx.x] = tile[threadIdx.x];
}

/// C += A B^T for 64 x N, with 128 bytes along K, by one warpgroup.
template <typename Operation, template <typename> class AtomA,
          template <typename> class AtomB>
__device__ void multiplyByGroup(const void *a, const void *b, void *c) {
  using Atom = MMA_Atom<Operation>;
  using A = typename Atom::ValTypeA;
  using B = typename Atom::ValTypeB;
  auto n = get<1>(typename Atom::Shape_MNK());
  Int<128 / sizeof(A)> k;
  extern __shared__ __align__(1024) char storage[];
  auto sA = make_tensor(make_smem_ptr(reinterpret_cast<A *>(storage)),
                        tile_to_shape(AtomA<A>(), make_shape(_64(), k)));
  auto sB = make_tensor(make_smem_ptr(reinterpret_cast<B *>(storage + 8192)),
                        tile_to_shape(AtomB<B>(), make_shape(n, k)));
  copyByBlock(rowMajor<A>(a, _64(), k), sA);
  copyByBlock(rowMajor<B>(b, n, k), sB);
  tma_store_fence();
  __syncthreads();

  auto mma = make_tiled_mma(Atom());
  auto mine = mma.get_slice(threadIdx.x);
  auto gC = mine.partition_C(rowMajor<typename Atom::ValTypeC>(c, _64(), n));
  auto rC = mine.make_fragment_C(gC);
  auto rA = mine.partition_fragment_A(sA);
  if constexpr (!std::is_base_of_v<GMMA::DescriptorIterator,
                                   typename Atom::FrgTypeA>)
    copy(mine.partition_A(sA), rA);
  copy(gC, rC);
  warpgroup_fence_operand(rC);
  warpgroup_arrive();
  gemm(mma, rA, mine.partition_fragment_B(sB), rC);
  warpgroup_commit_batch();
  warpgroup_wait<0>();
  warpgroup_fence_operand(rC);
  copy(rC, gC);
}
#endif
