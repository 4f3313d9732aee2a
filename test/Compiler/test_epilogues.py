"""Epilogues that do not run where, or when, their sums were made."""

import numpy as np
import pytest
from compiled import Package, random_array, shapes_flag

WGMMA = "wgmma.m64k16.f16 axes=m64:0,n64:1,k32:2"
STAGED = "m=a0,a1,a2,a3 n=b0,b1,b2 k=c0,c1,c2,c3 warps=a4,a5 staged=0,1,2,3 stages=2"


@pytest.mark.parametrize(
    "schedule",
    [
        f"{WGMMA} {STAGED}",
        f"{WGMMA} {STAGED} peers=2",
        # Some slices of the last tile lie past the edge, which cuts none.
        f"{WGMMA} peers=8",
        # Fewer slices than peers, and a tile that cannot be cut.
        "scalar axes=m2:0,n1:1,k32:2 peers=4",
        "scalar axes=m3:0,n5:1,k32:2 peers=2",
    ],
)
@pytest.mark.parametrize("beta", [0, 2])
def test_the_old_result_is_read_once_and_only_if_beta_asks(build_dir, schedule, beta):
    rng = np.random.default_rng(0)
    rows, columns = (72, 88) if "wgmma" in schedule else (7, 9)
    a = random_array(rng, (rows, 104), "float16")
    b = random_array(rng, (columns, 104), "float16")
    old = random_array(rng, (rows, columns), "float16")
    flags = [shapes_flag([a, b]), "--dtype=f16", "--alpha-beta", "--schedule", schedule]
    package = Package.compile(build_dir, "ik,jk->ij", *flags)
    result = old.copy() if beta else np.full_like(old, np.nan)
    package(a, b, result, scalars=np.float32([3, beta]))
    np.testing.assert_array_equal(result, 3 * (a @ b.T) + beta * old)
    assert package.launches == 1
