"""Packages from releases 0.1 and 0.2 describe their launches in a binary form."""

import pickle
from pathlib import Path

import einsumc
import pytest

INPUTS = Path(__file__).parent / "Inputs"


@pytest.mark.parametrize(
    ("name", "launches", "flops", "operand_bytes"),
    [
        ("split", 2, 1059712, 262656),
        ("chain", 1, 9720, 6588),
        ("masked", 1, 909, 918),
        ("sliced", 3, 655360, 835584),
    ],
)
def test_old_launches_are_checked_and_counted(name, launches, flops, operand_bytes):
    loaded = einsumc.load(INPUTS / "steps-v2.einsum", name=name)
    for kernel in loaded, pickle.loads(pickle.dumps(loaded)):
        # This raises if a block's values are not those of the migrated step.
        counts = kernel.profile(blocks=1)
        assert counts["elements_checked"] > 0
        assert counts["per_launch"][0]["schedule"].startswith("scalar axes=")
        assert (counts["launches"], counts["flops_useful"]) == (launches, flops)
        assert counts["operand_bytes"] == operand_bytes


def test_the_first_version_is_checked_too():
    kernel = einsumc.load(INPUTS / "kernel-v1.einsum")
    assert kernel.profile((900, 3), (3,))["elements_checked"] > 0
