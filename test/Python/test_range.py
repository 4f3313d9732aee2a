"""Values stay in range: brackets, intermediates of halves, and networks' scalars."""

import itertools

import einsumc
import numpy as np
import pytest
from einsum_oracle import BFLOAT16, agree, random


def wide(*arrays):
    return [x.astype("float64") for x in arrays]


def close(got, want, tolerance):
    got = np.asarray(got).astype("complex128")
    np.testing.assert_allclose(got, want, 0, tolerance * np.abs(want).max())


# Brackets.
def test_a_half_product_that_is_scaled_first():
    def chain(q, k, v):
        return ((q / 1024) @ k.T) @ v

    q, k, v = (np.full((256, 128), value, "float16") for value in (1, 32, 32))
    close(einsumc.jit(chain)(q, k, v), chain(*wide(q, k, v)), 2e-3)


@pytest.mark.parametrize("dtype", ["float32", BFLOAT16, "complex64"])
@pytest.mark.parametrize("memory_limit", [None, "1MB"])
def test_brackets_keep_single_precision_in_range(dtype, memory_limit):
    a, b, x = (
        np.full(shape, 2.0**power).astype(dtype)
        for shape, power in [((64, 64), -100), ((64, 64), 100), (64, 100)]
    )
    product = einsumc.jit(lambda a, b, x: (a @ b) @ x, memory_limit=memory_limit)
    close(product(a, b, x), np.full(64, 2.0**112), 0)


@pytest.mark.parametrize(
    "dtype, reassociate, regroups",
    [
        *[(name, None, False) for name in ("f16", "bf16", "f32", "c64")],
        *[(name, None, True) for name in ("f64", "c128", "int32")],
        ("f32", True, True),
        ("f64", False, False),
    ],
)
def test_reassociate(dtype, reassociate, regroups):
    product = einsumc.jit(reassociate=reassociate)(lambda a, b, x: (a @ b) @ x)
    kernel = product.compile((99, 99), (99, 99), (99,), dtype=dtype)
    steps = kernel.mlir(after="einsum-simplify").count("einsum.contract")
    assert steps == (1 if regroups else 2)


def test_reassociate_is_checked():
    with pytest.raises(TypeError, match="reassociate"):
        einsumc.jit(lambda x: x, reassociate="no")


# Intermediates of f16.
@pytest.mark.parametrize("outer, inner", [(2.0**-14, 30), (2.0**15, 2.0**-16)])
def test_an_intermediate_beyond_the_range_of_f16(gpus, outer, inner):
    n = 168
    a, b = np.full((n, n), outer, "float16"), np.full((n, n), inner, "float16")
    for device, path in itertools.product(gpus, [[(1, 2), (0, 1)], [(0, 1), (0, 1)]]):
        got = einsumc.einsum("ij,jk,kl->il", a, b, b, optimize=path, device=device)
        close(got, np.full((n, n), outer * (inner * n) ** 2), 1e-3)


@pytest.mark.parametrize("target", ["sm_80", "sm_90a"])
def test_steps_of_f16_keep_tensor_cores(target):
    shapes = [(1024, 1024)] * 4
    kernel = einsumc.compile("ij,jk,kl,lm", *shapes, dtype="f16", target=target)
    tiles = [line for line in kernel.explain().splitlines() if " tiles " in line]
    assert tiles and all("mma" in line for line in tiles)
    kernel.profile(blocks=2)


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_a_scaled_network_of_halves_keeps_tensor_cores(dtype):
    shapes, keywords = [(1024, 1024)] * 3, {"dtype": dtype, "target": "sm_90a"}
    traced = einsumc.jit(lambda *x: einsumc.einsum("ij,jk,kl", *x, alpha=0.5))
    for kernel in (
        einsumc.compile("ij,jk,kl", *shapes, alpha=0.5, beta=1, **keywords),
        traced.compile(*shapes, **keywords),
    ):
        tiles = [line for line in kernel.explain().splitlines() if " tiles " in line]
        assert tiles and all("mma" in line for line in tiles)
        assert f"wgmma.m64k16.{dtype}" in tiles[0]


def test_intermediates_of_f16_are_rounded_and_not_truncated():
    """The intermediate is just below 1, so truncation would give the f16 below."""
    eye = np.eye(168, dtype="float16")
    a, b = eye * np.float16(1 + 2.0**-10), eye * np.float16(1 - 2.0**-10)
    a[0, 0], a[1, 1] = np.inf, np.nan
    c = np.ones_like(eye)
    got = einsumc.einsum("ij,jk,kl", a, b, c, optimize=[(0, 1), (0, 1)])
    assert np.isnan(got[:2]).all() and (got[2:] == 1).all()


def test_slices_of_f16_stay_in_range():
    a, b = np.full((256, 256), 2**-14, "float16"), np.full((256, 256), 30, "float16")
    path = [(1, 2), (0, 1)]
    got = einsumc.einsum("ij,jk,kl", a, b, b, optimize=path, memory_limit="150kB")
    close(got, np.full((256, 256), 3600.0), 1e-3)


# Networks.
def chain_of(cores, extras, place):
    """`place` arranges a list of (core, labels) and one of (extra, labels)."""
    links = [(core, [site, site + 1]) for site, core in enumerate(cores)]
    return [x for pair in place(links, extras) for x in pair]


def alternate(first, second):
    return [x for pair in zip(first, second, strict=True) for x in pair]


PLACES = {
    "after each": alternate,
    "before each": lambda cores, extras: alternate(extras, cores),
    "all first": lambda cores, extras: extras + cores,
    "all last": lambda cores, extras: cores + extras,
}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    "dtype, size", [("float32", 100), ("float64", 1e-12), ("complex64", 0.01j)]
)
def test_scalars_stay_with_their_cores(place, dtype, size):
    cores = [(np.eye(4) * size).astype(dtype)] * 40
    scalars = [(np.array(1 / size, dtype), [])] * 40
    got = einsumc.einsum(*chain_of(cores, scalars, PLACES[place]), [0, 40])
    close(got, np.eye(4), 1e-5)


@pytest.mark.parametrize(
    "shape, labels, kept",
    [((1,), [99], []), ((1, 1), [99, 98], [99]), ((8,), [99], [99]), ((8,), [99], [])],
)
def test_factors_of_other_shapes_stay_with_their_cores(shape, labels, kept):
    cores = [np.eye(4, dtype="float32") * 100] * 40
    factors = [(np.full(shape, 0.01, "float32"), labels)] * 40
    got = einsumc.einsum(*chain_of(cores, factors, alternate), [*kept, 0, 40])
    want = np.broadcast_to(np.eye(4), (shape[0], 4, 4))
    close(got, want if kept else want.sum(0), 1e-5)


def test_dot_products_stay_with_their_cores():
    x, arguments = np.full(4, 0.05, "float32"), []
    for site in range(30):
        core = np.eye(4, dtype="float32") * 100
        arguments += [core, [site, site + 1], x, [100 + site], x, [100 + site]]
    close(einsumc.einsum(*arguments, [0, 30]), np.eye(4), 1e-5)


def test_large_cores_beside_small_inputs():
    core = np.eye(4, dtype="float32")[:, None, :] * np.float32([[50], [50]])
    small, arguments = np.full((8, 2), 0.01, "float32"), [np.ones(4, "float32"), [0]]
    for site in range(60):
        arguments += [core, [site, 100 + site, site + 1], small, [99, 100 + site]]
    close(einsumc.einsum(*arguments, [99, 60]), np.ones((8, 4)), 1e-4)


@pytest.mark.parametrize("powers", [(-90, -90, 100), (100, -100, 70), (90, 90, -100)])
def test_only_the_whole_product_of_scalars_needs_to_be_in_range(powers):
    s, t, size = (np.float32(2.0**power) for power in powers)
    got = einsumc.einsum(",,i->i", s, t, np.full(5, size))
    close(got, np.full(5, 2.0 ** sum(powers)), 0)


def test_scalars_beside_large_steps_take_no_launch_or_memory():
    shapes = [(1024, 1024), (), (1024, 1000), (), (1000, 1024)]
    scaled = einsumc.compile("ij,,jk,,kl", *shapes, dtype="f16")
    plain = einsumc.compile("ij,jk,kl", *shapes[::2], dtype="f16")
    assert scaled.launches == plain.launches
    assert scaled.workspace_bytes <= 1.1 * plain.workspace_bytes
    agree("ij,,j,u->iu", *(random(shape) for shape in [(600, 500), (), 500, 1]))
