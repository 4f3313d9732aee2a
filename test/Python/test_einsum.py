"""The keywords of einsum, and its errors."""

import re

import einsumc
import numpy as np
import opt_einsum
import pytest
from einsum_oracle import BFLOAT16, agree, check, random

pytestmark = pytest.mark.device
A, B = random((5, 7)), random((7, 3))


def test_results_are_numpys_kind():
    result = agree("ij,jk", A, B)
    assert type(result) is np.ndarray and result.flags.c_contiguous
    assert result.flags.owndata and result.flags.writeable
    total = einsumc.einsum(b"i,i,", [1, 2], (3, 4), 0.5)
    assert type(total) is np.float64 and total == 5.5


def test_sublists():
    check(einsumc.einsum(A, [0, 1], B, [1, 2]), "ij,jk", A, B)
    check(einsumc.einsum(A, [..., 70000], B, np.array([70000, 60])), "ij,jk", A, B)
    check(einsumc.einsum(A, [0, 1], B, [1, 2], [2, 0]), "ij,jk->ki", A, B)
    # The implicit output is in the order of the integers.
    check(einsumc.einsum(A, [26, 25]), "ij->ji", A)


def test_rank_64():
    x = random((2, *[1] * 61, 3, 4))
    np.testing.assert_array_equal(einsumc.transpose(x), x.T)


def test_alpha_and_beta_are_run_time_values():
    before = random((5, 3))
    einsumc.einsum("ij,jk", A, B, out=before.copy(), alpha=9, beta=9)
    compilations = einsumc.cache_info().compilations
    for alpha, beta in [(2, 3), (np.float32(0.5), -1.0), (1, 1), (0, True)]:
        out = before.copy()
        assert einsumc.einsum("ij,jk", A, B, out=out, alpha=alpha, beta=beta) is out
        check(out, "ij,jk", A, B, alpha=alpha, addend=beta * before)
    assert einsumc.cache_info().compilations == compilations


def test_a_warm_call_heeds_its_scalars():
    a, b, out = map(einsumc.to_device, (A, B, np.zeros((5, 3), "float32")))
    for alpha, beta in 2 * [(1, 0), (2, 0), (3.0, 0), (1, 1), (np.float32(4), 2)]:
        before = out.numpy()
        einsumc.einsum("ij,jk", a, b, out=out, alpha=alpha, beta=beta)
        check(out, "ij,jk", A, B, alpha=alpha, addend=beta * before)
    with pytest.raises(TypeError, match="alpha is 2j"):
        einsumc.einsum("ij,jk", a, b, out=out, alpha=2j)


def test_scalars_of_other_kinds():
    agree("ij,jk", A, random((7, 3), "complex64"), alpha=1 - 2j)
    agree("ij,jk", random((5, 7), "int8"), random((7, 3), "int8"), alpha=-3.0)


@pytest.mark.parametrize("narrow, wide", [("int8", "int32"), (BFLOAT16, "float32")])
def test_wider_results(narrow, wide):
    a, b = random((33, 64), narrow), random((64, 17), narrow)
    assert agree("ij,jk", a, b, out_dtype=wide).dtype == wide


def test_halves_accumulate_in_f32():
    assert einsumc.einsum("i->", np.ones(5000, "float16")) == 5000


def test_dtype_converts_the_operands():
    assert agree("ij,jk", A, B, dtype=np.float64).dtype == "float64"
    x = np.array([1.9, -2.9, 3.5])
    options = {"dtype": "int32", "casting": "unsafe"}
    assert einsumc.einsum("i,i", x, x, **options) == np.einsum("i,i", x, x, **options)


def test_precision(gpus):
    a, b = random((64, 64)), random((64, 64))
    fast = einsumc.einsum("ij,jk", a, b, precision="tf32", device=gpus[-1])
    check(fast, "ij,jk", a, b, precision=2**-12)
    with pytest.raises(AssertionError):
        check(fast, "ij,jk", a, b)


def test_order_follows_the_operands():
    a, b = np.asfortranarray(A), np.asfortranarray(B)
    for order in "FAK":
        assert agree("ij,jk", a, b, order=order).flags.f_contiguous
    for order in "CAK":
        assert agree("ij,jk", A, B, order=order).flags.c_contiguous


def test_host_outputs_of_any_layout():
    whole = np.full((3, 10), 7, ">f4")
    agree("ij,jk", A.astype(">f4"), B, out=whole[::-1, ::2].T)
    assert (whole[:, 1::2] == 7).all()
    records = np.zeros((5, 7), [("flag", "u1"), ("value", "f4")])
    records["value"] = A
    agree("ij,jk", records["value"], B)


def test_paths():
    c = random((3, 4))
    forward = einsumc.compile("ij,jk,kl", A, B, c, optimize=[(0, 1), (0, 1)])
    backward = einsumc.compile("ij,jk,kl", A, B, c, optimize=[(1, 2), (0, 1)])
    assert re.search("5x3x|3x5x", forward.mlir("einsum-order-pairwise"))
    assert re.search("7x4x|4x7x", backward.mlir("einsum-order-pairwise"))
    path, _ = np.einsum_path("ij,jk,kl", A, B, c)
    for optimize in [path, opt_einsum.DynamicProgramming(), True]:
        agree("ij,jk,kl", A, B, c, optimize=optimize)


def test_as_opt_einsums_backend():
    c, d = random((3, 4)), random(4)
    result = opt_einsum.contract("ij,jk,kl,l->li", A, B, c, d, backend="einsumc")
    check(result, "ij,jk,kl,l->li", A, B, c, d)
    result = opt_einsum.contract("ij,jk->ki", *map(einsumc.to_device, (A, B)))
    assert isinstance(result, einsumc.DeviceArray)
    check(result, "ij,jk->ki", A, B)


def test_tensordot_and_transpose():
    x, y = random((2, 3, 4), "int32"), random((3, 4, 2), "int32")
    for axes in [2, ([0, -1], [2, 1]), (1, 0)]:
        expected = np.tensordot(x, y, axes)
        np.testing.assert_array_equal(einsumc.tensordot(x, y, axes), expected)
    np.testing.assert_array_equal(
        einsumc.transpose(x, (1, -1, 0)), x.transpose(1, 2, 0)
    )
    for axes in [1, 4, -1, ([0], [0, 1]), ([1, 1], [0, 0]), ([5], [0])]:
        with pytest.raises(ValueError):
            einsumc.tensordot(x, y, axes)
    with pytest.raises(ValueError, match="do not match"):
        einsumc.tensordot(A, B[:1], 1)
    with pytest.raises(ValueError, match="3 axes"):
        einsumc.transpose(x, (0, 1))


def frozen(array):
    array.flags.writeable = False
    return array


OUT = np.zeros((5, 3), "float32")


@pytest.mark.parametrize(
    "arguments, options, error, message",
    [
        (("ij,jk",), {}, ValueError, "at least one operand"),
        (("ij,jk", A), {}, ValueError, "operand"),
        (("ij,jk", A, A), {}, ValueError, "'j'"),
        (("ij→i", A), {}, ValueError, "arrow"),
        (("i\ud800", A), {}, ValueError, "surrogate"),
        ((A,), {}, ValueError, "subscripts"),
        ((A, [0, -1]), {}, ValueError, "-1"),
        ((A, [0, 2**80]), {}, ValueError, "64 bits"),
        ((A, [0, 1.5]), {}, TypeError, "list of integers"),
        (("i", ["a"]), {}, TypeError, "operand 0: the type <U1"),
        (("i,", [1], None), {}, TypeError, "operand 1: the type object"),
        (("i", np.ones(2, np.longdouble)), {}, TypeError, "not supported"),
        (("ij", [[1], [2, 3]]), {}, ValueError, "operand 0"),
        (("ij", A), {"dtype": "float16"}, TypeError, "operand 0 cannot be cast"),
        (("ij", A), {"dtype": "f8x"}, TypeError, "f8x"),
        (("ij", A), {"out_dtype": "int32"}, TypeError, "result cannot be cast"),
        (("ij", A), {"casting": "never"}, ValueError, "casting"),
        (("ij", A), {"order": "X"}, ValueError, "order"),
        (("ij", A), {"precision": "high"}, ValueError, "tf32"),
        (("ij", A), {"optimize": "best"}, ValueError, "greedy"),
        (("ij", A), {"optimize": 3}, TypeError, "optimize"),
        (("ij", A), {"optimize": [(0, 1)]}, ValueError, "path"),
        (("ij", A), {"memory_limit": -1}, ValueError, "memory_limit"),
        (("ij", A), {"device": "cpu"}, ValueError, "unknown device"),
        (("ij", A), {"device": "sim:sm_20"}, ValueError, "sm_80"),
        (("ij", A), {"device": "gpu:9"}, ValueError, "no GPU 9"),
        (("ij", A), {"beta": 1}, ValueError, "out="),
        (("ij", A), {"alpha": "2"}, TypeError, "alpha must be a number"),
        (("i", [1, 2]), {"alpha": 0.5}, TypeError, "alpha is 0.5"),
        (("ij", A), {"comm": "world"}, TypeError, "mpi4py"),
        (("ij,jk", A, B), {"out": OUT.T}, ValueError, r"\(3, 5\)"),
        (("ij,jk", A, B), {"out": OUT.tolist()}, TypeError, "must be an array"),
        (("ij,jk", A, B), {"out": frozen(OUT.copy())}, ValueError, "read-only"),
        (("ij,jk", A, B), {"out": OUT, "out_dtype": "f64"}, TypeError, "out_dtype"),
        (("ij,jk", A, B), {"out": OUT, "dtype": "f64"}, TypeError, "cannot be cast"),
        (
            ("ij,jk", A, B),
            {"out": np.lib.stride_tricks.as_strided(OUT, (5, 3), (4, 4))},
            ValueError,
            "overlap",
        ),
    ],
)
def test_errors(arguments, options, error, message):
    with pytest.raises(error, match=message):
        einsumc.einsum(*arguments, **options)
    assert not OUT.any()


def test_with_no_gpu(python):
    python("""
        import warnings, einsumc, numpy as np, pytest
        x = np.eye(3)
        with warnings.catch_warnings(record=True) as seen:
            warnings.simplefilter("always")
            assert einsumc.einsum("ii", x, device="sim") == 3 and not seen
            assert einsumc.compile("ii", x).targets == ("sm_90a",) and not seen
            assert einsumc.einsum("ii", x) == einsumc.einsum("ii", x) == 3
        (warning,) = seen
        assert warning.category is einsumc.SimulatorWarning
        assert "no-driver.so" in str(warning.message)
        assert warning.filename == "<string>"

        big = np.broadcast_to(np.float32(1), (8192, 8192))
        with pytest.raises(RuntimeError, match='seconds; pass device="sim"'):
            einsumc.einsum("ij,jk", big, big)
        with pytest.raises(RuntimeError, match="no GPU was found: .*no-driver.so"):
            einsumc.einsum("ii", x, device="gpu")
        with pytest.raises(BufferError, match="simulator"):
            einsumc.to_device(x, "sim").__dlpack__()
    """)
