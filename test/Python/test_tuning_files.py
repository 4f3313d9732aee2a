"""`tuning=`, with a file that has one schedule for a product of A and B."""

import json
import pickle
from pathlib import Path

import einsumc
import pytest
from einsum_oracle import check, random

STORED = (Path(__file__).parents[1] / "Suites/Inputs/tuning-v1.json").read_text()
[WINNER] = json.loads(STORED)["winners"].values()
A, B = random((48, 40)), random((40, 24))


@pytest.fixture
def path(tmp_path):
    (tmp_path / "t.json").write_text(STORED)
    return tmp_path / "t.json"


def product(a, b):
    return a @ b


def test_kernels_take_the_schedule_and_keep_it(path):
    assert WINNER["schedule"] not in einsumc.compile("ij,jk->ik", A, B).explain()
    kernels = [
        einsumc.compile("ij,jk->ik", A, B, tuning=path),
        einsumc.jit(product).compile(A, B, tuning=str(path)),
        einsumc.jit(tuning=path)(product).compile(A, B),
    ]
    path.unlink()
    for kernel in pickle.loads(pickle.dumps(kernels)):
        assert WINNER["schedule"] in kernel.explain()
        assert WINNER["schedule"] in kernel.mlir(after="einsum-select-schedule")
        check(kernel(A, B), "ij,jk", A, B)


@pytest.mark.parametrize("uses_jit", [False, True])
def test_warm_calls_follow_the_files_contents(path, empty_cache, uses_jit):
    a, b = einsumc.to_device(A), einsumc.to_device(B)
    jitted = einsumc.jit(product, tuning=path)

    def compilations():
        before = einsumc.cache_info().compilations
        result = (
            jitted(a, b) if uses_jit else einsumc.einsum("ij,jk", a, b, tuning=path)
        )
        check(result, "ij,jk", A, B)
        return einsumc.cache_info().compilations - before

    assert [compilations(), compilations()] == [1, 0]
    path.write_text(STORED.replace("1.5", "1.25"))
    assert compilations() == 0
    # Only a call that reaches the stored schedule can find it broken.
    path.write_text(STORED.replace("axes=", "axe="))
    with pytest.raises(ValueError, match="tune it again"):
        compilations()


def test_bad_files(path):
    with pytest.raises(FileNotFoundError, match="missing.json"):
        einsumc.einsum("ij,jk", A, B, tuning=path.with_name("missing.json"))
    path.write_text("[]")
    with pytest.raises(ValueError, match="t.json: it is not a tuning file"):
        einsumc.compile("ij,jk", A, B, tuning=path)
    with pytest.raises(ValueError, match="to jit itself"):
        einsumc.jit(lambda a: einsumc.einsum("ij->", a, tuning=path))(A)
