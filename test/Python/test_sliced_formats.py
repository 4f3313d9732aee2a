"""Sliced packages and pickles in formats 1 and 2.

Runtime/test_old_formats.py says how they were made, and runs their ranges of slices.
"""

import pickle
from pathlib import Path

import einsumc
import pytest
from einsum_oracle import check, random

SAMPLES = Path(__file__).parents[1] / "Runtime/Inputs/sliced"


@pytest.mark.parametrize("version", [1, 2])
def test_the_loop_is_migrated(version):
    package = einsumc.load(SAMPLES / f"format-{version}.einsum")
    pickled = pickle.loads((SAMPLES / f"format-{version}.pickle").read_bytes())
    operands = random((6, 8)), random((8, 5)), random(5)
    for kernel in [package, pickled, pickle.loads(pickle.dumps(package))]:
        assert (kernel.slices, kernel.launches) == (6, 3)
        check(kernel(*operands), "ij,jk,k->i", *operands)
    # Profiling checks each launch against its stored description.
    assert len(package.profile()["per_launch"]) == 3
