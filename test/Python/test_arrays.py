"""Other libraries' arrays, streams, memory and threads."""

import array
import gc
import sys
import tracemalloc
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import einsumc
import numpy as np
import pytest
from array_kinds import Interfaced, Packed, used_bytes, wait_for
from einsum_oracle import BFLOAT16, agree, check, random
from einsumc._arrays._memory import HostExport

A, B = random((5, 7)), random((7, 3))


class Unversioned(Packed):
    def __dlpack__(self, stream=None):
        return super().__dlpack__(stream=stream)


class Namespaced(Packed):
    def __array_namespace__(self):
        return types.SimpleNamespace(from_dlpack=Namespaced)


@pytest.mark.device
@pytest.mark.parametrize("kind", [Interfaced, Packed, Unversioned])
def test_device_protocols(kind):
    a, b = kind(einsumc.to_device(A.T.copy()).T), kind(einsumc.to_device(B))
    out = einsumc.to_device(np.zeros((5, 3), "float32"))
    for _ in range(2):
        result = einsumc.einsum("ij,jk", a, b)
        assert isinstance(result, einsumc.DeviceArray)
        check(result, "ij,jk", A, B)
        wrapped = kind(out)
        assert einsumc.einsum("ij,jk", a, b, out=wrapped) is wrapped
        check(out, "ij,jk", A, B)


@pytest.mark.device
def test_host_protocols():
    numbers = array.array("d", [1, 2, 3])
    assert einsumc.einsum("i,i,i", numbers, Packed(np.ones(3)), b"\1\2\3") == 14
    out = array.array("d", [0, 0, 0])
    assert einsumc.einsum("i,i->i", memoryview(numbers), numbers, out=out) is out
    assert out.tolist() == [1, 4, 9]


@pytest.mark.device
def test_bfloat16_through_dlpack():
    x = random((4, 8), BFLOAT16)
    check(einsumc.einsum("ij->ji", Packed(einsumc.to_device(x))), "ij->ji", x)
    on_host = einsumc.einsum("ij->ji", Namespaced(HostExport(x)))
    assert type(on_host) is Namespaced
    check(einsumc.to_device(on_host), "ij->ji", x)


@pytest.mark.device
def test_the_result_is_of_the_first_arrays_kind():
    a, b = einsumc.to_device(A), einsumc.to_device(B)
    assert type(agree("ij,jk", A, b)) is np.ndarray
    assert type(agree("ij,jk", a, B)) is einsumc.DeviceArray
    assert type(agree(",ij", np.float32(2), a)) is einsumc.DeviceArray
    for first in [a, a, A]:
        result = einsumc.einsum("ij,jk", Namespaced(first), Interfaced(b))
        assert type(result) is Namespaced and type(result.array) is type(first)
        check(result.array, "ij,jk", A, B)


def test_operands_on_two_gpus():
    a, b = einsumc.to_device(A, "gpu:0"), einsumc.to_device(B, "gpu:1")
    with pytest.raises(ValueError, match="operand 0 is on gpu:0.*operand 1 .* gpu:1"):
        einsumc.einsum("ij,jk", a, Interfaced(b))
    with pytest.raises(ValueError, match="operand 1 is on gpu:1.*device='gpu:0'"):
        einsumc.einsum("ij,jk", A, b, device="gpu:0")
    assert einsumc.einsum("jk,ij", b, A).device == "gpu:1"


@pytest.mark.device
@pytest.mark.parametrize(
    "fields, error, message",
    [
        ({"typestr": ">f4"}, TypeError, "'>f4' is not supported"),
        ({"typestr": None}, TypeError, "no valid 'typestr'"),
        ({"data": (0, False)}, TypeError, "no elements in memory"),
        ({"data": (256, False)}, ValueError, "not in a GPU's memory"),
        ({"data": (256,)}, TypeError, "no valid 'data'"),
        ({"shape": (5, -7)}, ValueError, "negative extent"),
        ({"shape": 5}, TypeError, "no valid 'shape'"),
        ({"strides": (28,)}, ValueError, "one stride for each axis"),
        ({"strides": (28, 3)}, ValueError, "whole number"),
        ({"mask": A}, TypeError, "masked"),
    ],
)
def test_broken_interfaces(fields, error, message):
    with pytest.raises(error, match="operand 0: .*" + message):
        einsumc.einsum("ij", Interfaced(einsumc.to_device(A), **fields))


@pytest.mark.device
def test_read_only_output_is_refused_when_warm_too():
    a, out = einsumc.to_device(A), einsumc.to_device(A)
    einsumc.einsum("ij", a, out=Interfaced(out))
    with pytest.raises(ValueError, match="read-only"):
        einsumc.einsum("ij", a, out=Interfaced(out, data=(out.address, True)))


@pytest.mark.device
def test_device_array_views():
    x = random((4, 5, 6), "int16")
    on_device = einsumc.to_device(x)
    for key in [1, (-1, None, slice(3, 0, -2)), (..., 2), slice(9, 9), (0, 1, 2)]:
        np.testing.assert_array_equal(on_device[key].numpy(), x[key], strict=True)
    np.testing.assert_array_equal(on_device.transpose((1, 2, 0)), x.transpose(1, 2, 0))
    for key in [4, (0, 0, 0, 0), (..., ...)]:
        with pytest.raises(IndexError):
            on_device[key]


@pytest.mark.device
def test_too_large_a_result_is_a_memory_error():
    x = einsumc.to_device(np.ones(2**19, "float32"))
    with pytest.raises(MemoryError, match="cannot allocate"):
        einsumc.einsum("i,j->ij", x, x)


@pytest.mark.device
def test_the_cache_holds_no_operand(driver):
    before = used_bytes(driver)
    a = Packed(einsumc.to_device(A))
    einsumc.einsum("ij,ij", a, a)
    alive = weakref.ref(a)
    del a
    # The next call finds the GPU done with it.
    wait_for(driver, 0)
    einsumc.einsum("ij,ij", A, A)
    assert alive() is None and used_bytes(driver) <= before


@pytest.mark.parametrize("calls", [2000, pytest.param(100_000, marks=pytest.mark.full)])
def test_nothing_leaks(driver, calls):
    def resident_bytes():
        with open("/proc/self/statm") as file:
            return int(file.read().split()[1]) * 4096

    a, b = Interfaced(einsumc.to_device(A)), Unversioned(einsumc.to_device(B))
    c = einsumc.to_device(random((3, 40)))

    def run(count):
        for i in range(count):
            einsumc.einsum("ij,jk,kl->", a, b, c if i % 50 else c.numpy(), alpha=2.5)
            b.streams.clear()
        gc.collect()
        references = [sys.getrefcount(x) for x in (a, b, b.array, c)]
        return used_bytes(driver), references

    driver.einsum_sim_stub_launches(1)
    tracemalloc.start()
    try:
        state = run(200)
        traced, resident = tracemalloc.get_traced_memory()[0], resident_bytes()
        assert run(calls) == state
        assert tracemalloc.get_traced_memory()[0] - traced < 16_000
        assert resident_bytes() - resident < 1 << 20
    finally:
        tracemalloc.stop()
        driver.einsum_sim_stub_launches(0)


@pytest.mark.device
def test_threads_share_one_compilation(empty_cache):
    inputs = [random((9, 11)) for _ in range(16)]
    before = einsumc.cache_info().compilations
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda x: agree("ij,kj", einsumc.to_device(x), x), inputs))
    assert einsumc.cache_info().compilations == before + 1


def test_compiling_releases_the_gil(empty_cache):
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        with ThreadPoolExecutor(1) as pool:
            kernel = einsumc.compile("ij,jk", A, B)
            # Nothing else in mlir() lets another thread run.
            future = pool.submit(kernel.mlir, "einsum-to-nvvm")
            assert not future.done()
            assert "nvvm" in future.result()
    finally:
        sys.setswitchinterval(interval)
