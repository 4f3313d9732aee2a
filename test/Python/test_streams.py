"""Streams, contexts, graphs, and the lifetime of what a GPU may still use."""

import ctypes
import subprocess
from pathlib import Path

import einsumc
import numpy as np
import pytest
from array_kinds import (
    RELEASE_THRESHOLD,
    RESERVED_BYTES,
    Interfaced,
    Packed,
    captured,
    copy_on,
    in_context,
    new_stream,
    pool_figure,
    used_bytes,
    wait_for,
)
from einsum_oracle import BFLOAT16, check, random

A, B = random((5, 7)), random((7, 3))
ZEROS = np.zeros((5, 3), "float32")


def on_stream(stream, *arrays):
    return [einsumc.to_device(x, stream=stream) for x in arrays]


@pytest.mark.device
def test_calls_follow_the_callers_stream_and_never_wait(driver):
    stream = new_stream(driver)
    a = Interfaced(einsumc.to_device(A), stream=stream)
    b = Packed(einsumc.to_device(B, stream=stream))
    out = einsumc.to_device(ZEROS, stream=new_stream(driver))
    einsumc.einsum("ij,jk", a, b, out=out, beta=1)
    wait_for(driver, stream)
    with captured(driver, stream) as replay:
        einsumc.einsum("ij,jk", a, b, out=Interfaced(out, stream=stream), beta=1)
    check(out, "ij,jk", A, B)
    replay()
    check(out, "ij,jk", A, B, alpha=2)
    einsumc.compile("ij,jk", A, B)(a, b)
    einsumc.jit(lambda x, y: y @ x)(b, a)
    assert set(b.streams) == {stream}


@pytest.mark.device
def test_a_call_follows_and_precedes_the_work_on_each_arrays_stream(driver, stalls):
    first, second = new_stream(driver), new_stream(driver)
    for stall in stalls:
        values = random(B.shape)
        a, out = on_stream(first, A, ZEROS)
        b, new, zeros = on_stream(second, 0 * B, values, 0 * B)
        with stall(second):
            copy_on(driver, second, b.address, new.address, B.nbytes)
            einsumc.einsum("ij,jk", a, b, out=out)
            copy_on(driver, second, b.address, zeros.address, B.nbytes)
        check(out, "ij,jk", A, values)


@pytest.mark.device
def test_a_dropped_operand_is_freed_after_the_call(driver, stalls):
    first, second = new_stream(driver), new_stream(driver)
    before = used_bytes(driver)
    for stall in stalls:
        values = random(B.shape)
        a, out = on_stream(first, A, ZEROS)
        b, zeros = on_stream(second, values, 0 * B)
        with stall(first):
            einsumc.einsum("ij,jk", a, b, out=out)
            del b
            reuses = [einsumc.einsum("ij->ij", zeros) for _ in range(4)]
        check(out, "ij,jk", A, values)
    del a, out, zeros, reuses
    assert used_bytes(driver) <= before


@pytest.mark.device
@pytest.mark.parametrize(
    "own, consumer", [(0, None), (None, None), (None, 1), (None, 2)]
)
def test_an_exported_array_is_freed_after_its_consumers_work(
    driver, stalls, own, consumer
):
    own, consumer = (new_stream(driver) if s is None else s for s in (own, consumer))
    before = used_bytes(driver)
    for stall in stalls:
        values = random(A.shape)
        x, zeros = on_stream(own, values, 0 * A)
        (kept,) = on_stream(consumer, 0 * A)
        address, capsule = x.address, x.__dlpack__(stream=consumer)
        with stall(consumer):
            copy_on(driver, consumer, kept.address, address, A.nbytes)
            del x, capsule
            reuses = [einsumc.einsum("ij->ij", zeros) for _ in range(4)]
        np.testing.assert_array_equal(kept, values)
    del kept, zeros, reuses
    assert used_bytes(driver) <= before


@pytest.mark.device
def test_an_export_that_ends_during_a_capture_is_freed_later(driver):
    stream = new_stream(driver)
    before = used_bytes(driver)
    capsule = einsumc.to_device(A).__dlpack__(stream=stream)
    with captured(driver, stream):
        del capsule
    assert used_bytes(driver) > before
    einsumc.einsum("ij->j", A)
    assert used_bytes(driver) <= before


def test_the_simulator_refuses_a_free_that_no_stream_orders(driver, capfd):
    own, other = new_stream(driver), new_stream(driver)
    x, kept = on_stream(own, A, A)
    address, before = x.address, used_bytes(driver)
    copy_on(driver, other, kept.address, address, A.nbytes)
    del x
    assert "another stream may still be using it" in capfd.readouterr().err
    assert used_bytes(driver) == before
    with in_context(driver):
        assert driver.cuMemFree_v2(ctypes.c_uint64(address)) == 0


@pytest.mark.device
def test_the_pool_keeps_freed_memory_until_the_cache_is_cleared(driver):
    size, shared = 128 << 20, ctypes.c_void_p()
    x = einsumc.to_device(A)
    einsumc._arrays._memory.allocate("u8", (size,), (1,), x.place, 0)
    assert pool_figure(driver, RESERVED_BYTES) >= size
    einsumc.clear_cache()
    assert pool_figure(driver, RESERVED_BYTES) < size
    assert driver.cuDeviceGetDefaultMemPool(ctypes.byref(shared), 0) == 0
    assert pool_figure(driver, RELEASE_THRESHOLD, shared) == 0


@pytest.mark.device
def test_a_graph_has_its_own_workspace(driver):
    stream, values = new_stream(driver), random((2, 1000000))
    # So long a sum is split, and its parts take a workspace.
    assert einsumc.compile("i,i->", values[0], values[0]).workspace_bytes
    x, out = on_stream(stream, values[0], np.float32(0))
    with captured(driver, stream) as replay:
        einsumc.einsum("i,i->", x, x, out=out)
    for row in values:
        einsumc.einsum("i->i", row, out=x)
        replay()
        check(out, "i,i->", row, row)


@pytest.mark.device
def test_calls_and_frees_beside_a_capture_leave_it_whole(driver):
    stream = new_stream(driver)
    a, b = on_stream(new_stream(driver), A, B)
    results = [einsumc.einsum("ij,jk", a, b)]
    with captured(driver, stream):
        results[0] = einsumc.einsum("ij,jk", a, b)
    check(results[0], "ij,jk", A, B)


@pytest.mark.device
def test_a_graph_outlives_its_kernel(driver, empty_cache):
    stream = new_stream(driver)
    a, b, out = on_stream(stream, A, B, ZEROS)
    with captured(driver, stream) as replay:
        einsumc.einsum("ij,jk", a, b, out=out)
    einsumc.clear_cache()
    replay()
    check(out, "ij,jk", A, B)


@pytest.mark.device
@pytest.mark.parametrize("blocking", [False, True])
def test_what_is_dropped_during_a_capture_is_freed_later(driver, tmp_path, blocking):
    stream = new_stream(driver, blocking)
    einsumc.compile("ij->j", A).save(tmp_path / "kernel")
    kernel = einsumc.load(tmp_path / "kernel")
    check(kernel(A), "ij->j", A)
    before = used_bytes(driver)
    arrays = on_stream(stream, A) + on_stream(0, A)
    with captured(driver, stream):
        del kernel, arrays
    assert used_bytes(driver) > before
    einsumc.einsum("ij->j", A)
    assert used_bytes(driver) <= before


@pytest.mark.device
def test_what_cannot_be_captured_is_refused_and_spares_the_capture(driver):
    stream = new_stream(driver)
    a, b, out = on_stream(stream, A, B, ZEROS)
    outside = einsumc.to_device(B)
    einsumc.einsum("ij,jk", a, outside, out=out)
    with captured(driver, stream):
        for operands, options, message in [
            ((a, B), {"out": out}, "every array must be on the GPU"),
            ((a, b), {}, "need out="),
            ((Interfaced(a), b), {}, "need out="),
            ((a, outside), {"out": out}, "that of another is not"),
        ]:
            with pytest.raises(ValueError, match=message):
                einsumc.einsum("ij,jk", *operands, **options)


@pytest.mark.device
def test_the_interface_names_the_stream_where_dlpack_gives_the_type(driver):
    """CuPy's arrays of bfloat16 are like this."""

    class Both(Packed):
        @property
        def __cuda_array_interface__(self):
            fields = {"typestr": "|V2", "data": (self.array.address, False)}
            return {**fields, "shape": self.array.shape, "stream": stream, "version": 3}

    stream, x = new_stream(driver), random((4, 8), BFLOAT16)
    both = Both(einsumc.to_device(x, stream=stream))
    check(einsumc.einsum("ij->ji", both), "ij->ji", x)
    assert set(both.streams) == {stream}


@pytest.mark.device
def test_no_array_keeps_the_per_thread_stream():
    a = einsumc.to_device(A, stream=2)
    result = einsumc.einsum("ij,jk", Interfaced(a, stream=2), B)
    check(result, "ij,jk", A, B)
    assert [x.__cuda_array_interface__["stream"] for x in (a, result)] == [1, 1]
    with pytest.raises(ValueError, match="not a CUDA stream"):
        einsumc.to_device(A, stream=-1)


def test_streams_and_memory_of_other_contexts(driver):
    context, stream, address = (ctypes.c_void_p() for _ in range(3))
    assert driver.cuCtxCreate_v2(ctypes.byref(context), 0, 0) == 0
    try:
        assert driver.cuStreamCreate(ctypes.byref(stream), 0) == 0
        assert driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(256)) == 0
        a = Interfaced(einsumc.to_device(A), stream=stream.value)
        check(einsumc.einsum("ij,jk", a, einsumc.to_device(B)), "ij,jk", A, B)
        with pytest.raises(ValueError, match="operand 0: .*primary context cannot use"):
            einsumc.einsum("ij->", Interfaced(a.array, data=(address.value, False)))
        elsewhere = Interfaced(einsumc.to_device(A, "gpu:1"), stream=stream.value)
        with pytest.raises(
            ValueError, match="GPU 1, but its stream belongs to another"
        ):
            einsumc.einsum("ij->ji", elsewhere)
    finally:
        assert driver.cuCtxDestroy_v2(context) == 0


def test_arrays_with_no_stream_live_until_the_gpu_is_done(build_dir, tmp_path, python):
    path, libraries = tmp_path / "busy.so", build_dir / "lib"
    source = Path(__file__).parent / "Inputs/busy_gpu.c"
    link = ["-Wl,--no-as-needed", libraries / "libeinsum_sim.so"]
    command = ["cc", "-shared", "-fPIC", source, *link, f"-Wl,-rpath,{libraries}"]
    subprocess.run([*command, "-o", path], check=True)
    script = """
        import ctypes, os, weakref, einsumc
        from array_kinds import Interfaced, Packed

        driver = ctypes.CDLL(os.environ["EINSUM_CUDA_DRIVER"])
        busy, waits = (ctypes.c_int.in_dll(driver, name) for name in ("busy", "waits"))
        x, out = einsumc.to_device([1.0, 2.0]), einsumc.to_device([0.0, 0.0])

        def call_on_temporary(wrap):
            temporary = x[:]
            einsumc.einsum("i->i", wrap(temporary), out=out)
            return weakref.ref(temporary)

        busy.value, waits.value = 1, 0
        kinds = [Packed, lambda array: Interfaced(array, stream=None)] * 4
        held = [call_on_temporary(kind) for kind in kinds]
        assert all(ref() is not None for ref in held) and waits.value == 0
        assert call_on_temporary(Interfaced)() is None
        call_on_temporary(Packed)
        assert held[0]() is None and held[1]() is not None and waits.value == 1
        einsumc.einsum("i->i", x, out=Packed(out))
        assert waits.value == 2
        busy.value = 0
        einsumc.einsum("i->i", x, out=out)
        assert all(ref() is None for ref in held) and waits.value == 2
    """
    python(script, EINSUM_CUDA_DRIVER=str(path))
