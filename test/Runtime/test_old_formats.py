"""Generated C with a loop over slices, in formats 1 and 2, on today's runtime.

Release 0.2 made Inputs/sliced/format-2.* from source.mlir.txt beside them. The files
of format 1 are the same, less the one field that release 0.1 did not store.
"""

import itertools
import subprocess
from ctypes import c_int64, c_size_t
from pathlib import Path

import numpy as np
import pytest
from test_applications import ROOT, STRICT, Application, whole_numbers

SAMPLES = Path(__file__).parent / "Inputs" / "sliced"
OPERANDS = [whole_numbers(shape, np.float32) for shape in [(6, 8), (8, 5), (5,)]]


def sum_of_slices(begin, end):
    """The slices are the 2 x 4 blocks of the first operand, row by row."""
    a, b, v = OPERANDS
    numbers = np.kron(np.arange(6).reshape(3, 2), np.ones((2, 4)))
    return a * ((begin <= numbers) & (numbers < end)) @ b @ v


@pytest.mark.parametrize("version", [1, 2])
def test_generated_c_on_every_range(version, build_dir, tmp_path, monkeypatch):
    library, simulator = tmp_path / "sliced.so", build_dir / "lib/libeinsum_sim.so"
    subprocess.run(
        ["cc", "-std=c99", *STRICT, "-shared", "-fPIC", "-I", ROOT / "include"]
        + ["-xc", SAMPLES / f"format-{version}.c.txt", "-o", library, "-Wl,-z,defs"]
        + ["-L", build_dir / "lib", "-leinsum_runtime"],
        check=True,
    )
    monkeypatch.setenv("EINSUM_CUDA_DRIVER", str(simulator))
    app = Application(library, simulator)
    result = np.full(6, np.nan, np.float32)
    tensors = [app.upload(array) for array in [*OPERANDS, result]]
    assert app.call("sliced", tensors, []) == 0, app.error()
    np.testing.assert_array_equal(app.download(tensors[3], result), sum_of_slices(0, 6))

    size = app.kernels.sliced_workspace_size()
    workspace = app.upload(np.zeros(size, np.uint8)), c_size_t(size)
    for begin, end in itertools.combinations(range(7), 2):
        ends = c_int64(begin), c_int64(end)
        assert app.kernels.sliced_slices(*tensors, *ends, *workspace, None) == 0
        share = app.download(tensors[3], result)
        np.testing.assert_array_equal(share, sum_of_slices(begin, end))
