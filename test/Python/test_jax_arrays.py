"""JAX's arrays, which name no stream. On the simulator they are on the CPU."""

import sys

import einsumc
import numpy as np
import pytest
from array_kinds import copy_on, used_bytes
from einsum_oracle import BFLOAT16, check, random
from stand_ins import make_jax

A, B = random((33, 64)), random((64, 40))


@pytest.fixture
def jax(on_gpu):
    jax = pytest.importorskip("jax")
    if jax.default_backend() != ("gpu" if on_gpu else "cpu"):
        pytest.skip(f"JAX computes on a {jax.default_backend()}")
    return jax


@pytest.fixture
def late(jax, on_gpu):
    """Gives a copy of an array, which XLA makes only after much other work."""
    ballast = jax.numpy.eye(8192 if on_gpu else 64)

    @jax.jit
    def copy(array, matrix):
        for _ in range(8):
            matrix = jax.numpy.matmul(matrix, matrix, precision="highest")
        return array * matrix.max()

    return lambda array: copy(array, ballast)


@pytest.mark.device
@pytest.mark.parametrize("dtype", ["float32", BFLOAT16, "complex64", "int8"], ids=str)
def test_results_are_jaxs_arrays(jax, dtype):
    x, y = random(A.shape, dtype), random(B.shape, dtype)
    a, b = jax.numpy.asarray(x), jax.numpy.asarray(y)
    for _ in range(2):
        result = einsumc.einsum("ij,jk", a, b)
        assert isinstance(result, jax.Array) and result.devices() == a.devices()
        check(result + 0, "ij,jk", x, y)


@pytest.mark.device
def test_jit_scalars_and_out(jax):
    a, b = jax.numpy.asarray(A), jax.numpy.asarray(B)
    product, total = einsumc.jit(lambda x, w: (x @ w, x.sum()))(a, b)
    check(product, "ij,jk", A, B)
    check(total, "ij->", A)
    with pytest.raises(ValueError, match="read-only"):
        einsumc.einsum("ij,jk", a, b, out=product)


@pytest.mark.device
def test_a_call_waits_for_xla_and_xla_for_the_call(jax, late):
    b = jax.numpy.asarray(B)
    for _ in range(3):
        values = random(A.shape)
        result = -einsumc.einsum("ij,jk", late(jax.numpy.asarray(values)), b)
        check(result, "ij,jk", -values, B)


@pytest.mark.device
def test_a_dropped_result_is_freed_after_xla_has_read_it(driver, jax, late):
    zeros, used = jax.numpy.zeros(A.shape), []
    for _ in range(4):
        values = random(A.shape)
        kept = late(einsumc.einsum("ij->ij", jax.numpy.asarray(values)))
        reuses = [einsumc.einsum("ij->ij", zeros) for _ in range(4)]
        np.testing.assert_array_equal(kept, values)
        del reuses
        used.append(used_bytes(driver))
    # Less than two rounds' results, so they do not pile up.
    assert used[-1] - used[0] < 10 * A.nbytes


@pytest.mark.device
def test_a_dropped_operand_is_not_reused_too_early(driver, jax, stalls):
    zeros, a = jax.numpy.zeros(B.shape), einsumc.to_device(A)
    for stall in stalls:
        values = random(B.shape)
        b = jax.numpy.asarray(values).block_until_ready()
        with stall(0):
            result = einsumc.einsum("ij,jk", a, b)
            del b
            reuses = [-zeros for _ in range(4)]
        check(result, "ij,jk", A, values)
        assert not np.any(reuses)


def test_a_free_follows_the_stream_that_xla_does_not_name(driver, monkeypatch):
    jax = make_jax(driver)
    monkeypatch.setitem(sys.modules, "jax", jax)
    loans = einsumc._arrays._loans
    monkeypatch.setattr(loans, "_jax_scalar", loans._jax_scalar.__wrapped__)
    kept = einsumc.to_device(0 * A, stream=jax.compute_stream)
    before = used_bytes(driver)
    x = einsumc.to_device(A)
    taken = jax.from_dlpack(x)
    copy_on(driver, jax.compute_stream, kept.address, x.address, A.nbytes)
    del x, taken
    assert used_bytes(driver) == before
