"""Plain matmuls in Triton's language, which annotates only its constants."""

# mypy: ignore-errors

import triton
import triton.language as tl


@triton.jit
def pointer_matmul(
    a,
    b,
    c,
    n,
    k,
    TILE_M: tl.constexpr,
    TILE_N: tl.constexpr,
    TILE_K: tl.constexpr,
    B_IS_K_MAJOR: tl.constexpr,
    PRECISION: tl.constexpr,
    SUM: tl.constexpr,
):
    # Without this, the loop may run no times, and ptxas serialises wgmma.
    tl.assume(k > 0)
    rows = tl.program_id(0) * TILE_M + tl.arange(0, TILE_M)
    columns = tl.program_id(1) * TILE_N + tl.arange(0, TILE_N)
    depth = tl.arange(0, TILE_K)
    a += rows[:, None] * k + depth[None, :]
    if B_IS_K_MAJOR:
        b += depth[:, None] + columns[None, :] * k
    else:
        b += depth[:, None] * n + columns[None, :]
    total = tl.zeros((TILE_M, TILE_N), SUM)
    for _ in range(0, k, TILE_K):
        total = tl.dot(tl.load(a), tl.load(b), total, PRECISION, out_dtype=SUM)
        a += TILE_K
        b += TILE_K if B_IS_K_MAJOR else TILE_K * n
    tl.store(c + rows[:, None] * n + columns[None, :], total)


@triton.jit
def tma_matmul(
    a,
    b,
    c,
    n,
    k,
    TILE_M: tl.constexpr,
    TILE_N: tl.constexpr,
    TILE_K: tl.constexpr,
    B_IS_K_MAJOR: tl.constexpr,
    PRECISION: tl.constexpr,
    SUM: tl.constexpr,
):
    tl.assume(k > 0)
    row = tl.program_id(0) * TILE_M
    column = tl.program_id(1) * TILE_N
    total = tl.zeros((TILE_M, TILE_N), SUM)
    for depth in range(0, k, TILE_K):
        left = a.load([row, depth])
        right = b.load([column, depth]).T if B_IS_K_MAJOR else b.load([depth, column])
        total = tl.dot(left, right, total, PRECISION, out_dtype=SUM)
    rows = row + tl.arange(0, TILE_M)
    columns = column + tl.arange(0, TILE_N)
    tl.store(c + rows[:, None] * n + columns[None, :], total)
