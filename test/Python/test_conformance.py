"""The conformance suites and the applications' contractions, through Python."""

import json
from pathlib import Path

import einsumc
import numpy as np
import pytest
from einsum_oracle import agree, check, place, random

ROOT = Path(__file__).parents[2]
#: In a checkout, or in a GPU kit.
FOLDERS = [ROOT / "test/Suites/Inputs", ROOT / "share/einsumc/suites"]
SUITE = next(filter(Path.is_dir, FOLDERS)) / "pitfalls.json"
PITFALLS = json.loads(SUITE.read_bytes())["cases"]
TARGETS = ["sm_90a", pytest.param("sm_80", marks=pytest.mark.full)]


def into_nan(case, operands, device):
    shape, dtype = case["output_shape"], case["output_dtype"]
    out = einsumc.to_device(np.full(shape, np.nan, dtype), device)
    assert agree(case["subscripts"], *operands, out=out, beta=0) is out


def infinite_off_diagonal(case, operands, device):
    values = operands[0].numpy()
    values[~np.eye(len(values), dtype=bool)] = np.inf
    result = agree(case["subscripts"], values, device=device)
    assert np.isfinite(result).all()


def lazy_conjugate(case, operands, device):
    torch = pytest.importorskip("torch")
    a, b = (x.numpy() for x in operands)
    lazy = torch.from_numpy(b).conj()
    result = einsumc.einsum(case["subscripts"], a, lazy, device=device)
    check(result, case["subscripts"], a, b.conj())


def into_reversed(case, operands, device):
    out, _ = place(random(case["output_shape"], "float64"), "reversed", device)
    agree(case["subscripts"], *(x.numpy() for x in operands), out=out)


def sliding_windows(case, operands, device):
    windows = np.lib.stride_tricks.sliding_window_view(random((3, 9)), 5, axis=1)
    view = einsumc.to_device(windows, device)
    assert view.steps == (9, 1, 1)
    agree(case["subscripts"], view, view)


def into_operand(case, operands, device):
    a, b = (x.numpy() for x in operands)
    with pytest.raises(ValueError, match="overlaps"):
        einsumc.einsum(case["subscripts"], *operands, out=operands[1])
    np.testing.assert_array_equal(operands[1], b)
    result = b.copy()
    einsumc.einsum(case["subscripts"], a, result, out=result, device=device)
    check(result, case["subscripts"], a, b)


def into_wider_steps(case, operands, device):
    whole = einsumc.to_device(np.full((3, 14), 7.0), device)
    agree(case["subscripts"], *operands, out=whole[:, ::2])
    assert (whole.numpy()[:, 1::2] == 7).all()


def fortran_result(case, operands, device):
    assert agree(case["subscripts"], *operands, order="F").steps == (1, 3, 6)


def c_result(case, operands, device):
    assert agree(case["subscripts"], *operands).steps == (5, 1)


def after_look_alike(case, operands, device):
    einsumc.clear_cache()
    agree("pqrs,qt->prst", *operands)
    agree(case["subscripts"], *operands)


SETUPS = {
    "zero-contracted-extent-leaves-nan": into_nan,
    "scalar-output-buffer-nary": into_nan,
    "beta-zero-keeps-nan": into_nan,
    # Every case has full mantissas, and is checked at its own type's precision.
    "silent-tf32": into_nan,
    "infinity-becomes-nan": infinite_off_diagonal,
    "lazy-conjugate-ignored": lazy_conjugate,
    "negative-strides-abort": into_reversed,
    "overlapping-window-view": sliding_windows,
    "output-aliases-input": into_operand,
    "strided-output-with-cast": into_wider_steps,
    "fortran-output-order-ignored": fortran_result,
    "result-is-transposed-view": c_result,
    "plan-cache-key-collision": after_look_alike,
}


def run_case(case, target, on_gpu):
    device, subscripts = "gpu" if on_gpu else f"sim:{target}", case["subscripts"]
    specs = list(zip(case["shapes"], case["dtypes"]))
    if case["expect"] == "error":
        with pytest.raises(ValueError):
            einsumc.einsum(subscripts, *(random(*s) for s in specs), device=device)
        return
    if case.get("compile_only"):
        specs = [einsumc.TensorSpec(*spec) for spec in specs]
        figures = einsumc.compile(subscripts, *specs, target=target).profile()
        assert figures["elements_checked"] > 0 and figures["max_error"] < 1e-5
        return
    layouts = case.get("layouts", ["c"] * len(specs))
    operands = [place(random(*s), how, device)[0] for s, how in zip(specs, layouts)]
    result = agree(subscripts, *operands)
    assert result.shape == tuple(case["output_shape"])
    assert result.dtype == case["output_dtype"]
    if "setup" in case:
        SETUPS[case["name"]](case, operands, device)


def tier(case):
    """The quick tier has what only Python can arrange. test/Suites has the rest."""
    is_quick = "setup" in case or case["expect"] == "error"
    return pytest.param(
        case, id=case["name"], marks=() if is_quick else pytest.mark.full
    )


@pytest.mark.device
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("case", [tier(case) for case in PITFALLS])
def test_pitfall(case, target, on_gpu):
    run_case(case, target, on_gpu)


@pytest.mark.device
@pytest.mark.full
@pytest.mark.parametrize("target", TARGETS)
def test_peer_suite(shared_dir, subtests, target, on_gpu):
    for case in json.loads((shared_dir / "conformance/peer-suite.json").read_bytes()):
        with subtests.test(case["name"]):
            run_case(case, target, on_gpu)


@pytest.mark.full
@pytest.mark.parametrize("target", TARGETS)
def test_workloads(shared_dir, subtests, target):
    for case in json.loads((shared_dir / "benchmarks/workloads.json").read_bytes()):
        with subtests.test(case["name"]):
            kernel = einsumc.compile(
                case["subscripts"], *case["shapes"], dtype=case["dtype"], target=target
            )
            figures = kernel.profile()
            assert figures["elements_checked"] > 0 and figures["max_error"] < 1e-2
