"""Streams, contexts, graphs, and the lifetime of what a GPU may still use."""

import ctypes
import subprocess
from contextlib import contextmanager
from pathlib import Path

import einsumc
import numpy as np
import pytest
from array_kinds import Interfaced, Packed, free_bytes, in_context, new_stream
from einsum_oracle import BFLOAT16, check, random

A, B = random((5, 7)), random((7, 3))
ZEROS = np.zeros((5, 3), "float32")


@contextmanager
def captured(driver, stream):
    """Gives a function that replays the graph. A capture fails on any wait."""
    handle, graph, ready = ctypes.c_void_p(stream), ctypes.c_void_p(), ctypes.c_void_p()

    def replay():
        with in_context(driver):
            assert driver.cuGraphLaunch(ready, handle) == 0

    assert driver.cuStreamBeginCapture_v2(handle, 0) == 0
    try:
        yield replay
    finally:
        assert driver.cuStreamEndCapture(handle, ctypes.byref(graph)) == 0
    no_flags = ctypes.c_ulonglong(0)
    assert driver.cuGraphInstantiateWithFlags(ctypes.byref(ready), graph, no_flags) == 0


def on_stream(stream, *arrays):
    return [einsumc.to_device(x, stream=stream) for x in arrays]


def test_calls_follow_the_callers_stream_and_never_wait(driver):
    stream = new_stream(driver)
    a = Interfaced(einsumc.to_device(A), stream=stream)
    b = Packed(einsumc.to_device(B, stream=stream))
    out = einsumc.to_device(ZEROS, stream=new_stream(driver))
    einsumc.einsum("ij,jk", a, b, out=out, beta=1)
    with captured(driver, stream) as replay:
        einsumc.einsum("ij,jk", a, b, out=Interfaced(out, stream=stream), beta=1)
    check(out, "ij,jk", A, B)
    replay()
    check(out, "ij,jk", A, B, alpha=2)
    einsumc.compile("ij,jk", A, B)(a, b)
    einsumc.jit(lambda x, y: y @ x)(b, a)
    assert set(b.streams) == {stream}


def test_a_graph_outlives_its_kernel(driver, empty_cache):
    stream = new_stream(driver)
    a, b, out = on_stream(stream, A, B, ZEROS)
    with captured(driver, stream) as replay:
        einsumc.einsum("ij,jk", a, b, out=out)
    einsumc.clear_cache()
    replay()
    check(out, "ij,jk", A, B)


@pytest.mark.parametrize("blocking", [False, True])
def test_what_is_dropped_during_a_capture_is_freed_later(driver, tmp_path, blocking):
    stream = new_stream(driver, blocking)
    einsumc.compile("ij->j", A).save(tmp_path / "kernel")
    kernel = einsumc.load(tmp_path / "kernel")
    check(kernel(A), "ij->j", A)
    before = free_bytes(driver)
    arrays = on_stream(stream, A) + on_stream(0, A)
    with captured(driver, stream):
        del kernel, arrays
    assert free_bytes(driver) < before
    einsumc.einsum("ij->j", A)
    assert free_bytes(driver) >= before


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
