"""CuPy and JAX need a GPU. These have the calls that einsumc and its tests make."""

import ctypes
import math
import types
from contextlib import ExitStack, nullcontext

import einsumc
import numpy as np
from array_kinds import captured, copy_on, in_context, new_stream, wait_for


def make_cupy(driver):
    current = []

    class Stream:
        def __init__(self, non_blocking=False, null=False):
            self.ptr = 0 if null else new_stream(driver, not non_blocking)

        def __del__(self):
            assert not self.ptr or not driver.cuStreamDestroy_v2(
                ctypes.c_void_p(self.ptr)
            )

        def __enter__(self):
            current.append(self)

        def __exit__(self, *error):
            current.pop()

        def begin_capture(self):
            self.capture = ExitStack()
            self.replay = self.capture.enter_context(captured(driver, self.ptr))

        def end_capture(self):
            self.capture.close()
            return types.SimpleNamespace(launch=self.replay)

    def alloc(size):
        """Never frees. As CuPy's own does, it allocates during a capture too."""
        address, relaxed = ctypes.c_uint64(), ctypes.c_int(2)
        driver.cuThreadExchangeStreamCaptureMode(ctypes.byref(relaxed))
        with in_context(driver):
            assert not driver.cuMemAlloc_v2(
                ctypes.byref(address), ctypes.c_size_t(size)
            )
        driver.cuThreadExchangeStreamCaptureMode(ctypes.byref(relaxed))
        return address.value

    class ndarray:
        __module__ = "cupy"

        def __init__(self, shape, dtype, address, strides):
            self.shape, self.dtype, self.strides = shape, dtype, strides
            self.address, self.nbytes = address, math.prod(shape) * dtype.itemsize

        @property
        def __cuda_array_interface__(self):
            fields = {"shape": self.shape, "strides": self.strides, "version": 3}
            fields |= {"typestr": self.dtype.str, "data": (self.address, False)}
            return fields | {"stream": current[-1].ptr or 1}

        @property
        def T(self):
            return ndarray(
                self.shape[::-1], self.dtype, self.address, self.strides[::-1]
            )

    def asarray(values):
        array = ndarray(
            values.shape, values.dtype, alloc(values.nbytes), values.strides
        )
        source = einsumc.to_device(values, stream=current[-1].ptr)
        copyto(array, source)
        return array

    def asnumpy(array):
        wait_for(driver, current[-1].ptr)
        memory = np.empty(array.nbytes, "uint8")
        arguments = map(
            ctypes.c_uint64, (memory.ctypes.data, array.address, memory.size)
        )
        with in_context(driver):
            assert driver.cuMemcpyDtoH_v2(*arguments) == 0
        return np.ndarray(array.shape, array.dtype, memory, 0, array.strides)

    def copyto(to, source):
        copy_on(driver, current[-1].ptr, to.address, source.address, to.nbytes)

    def from_dlpack(source):
        array = ndarray(source.shape, source.dtype, source.address, source.strides)
        array.capsule = source.__dlpack__(stream=current[-1].ptr or 1)
        return array

    current.append(Stream(null=True))
    cuda = types.SimpleNamespace(
        alloc=alloc,
        Device=nullcontext,
        Stream=Stream,
        get_current_stream=lambda device=-1: current[-1],
    )
    return types.SimpleNamespace(
        cuda=cuda,
        ndarray=ndarray,
        asarray=asarray,
        asnumpy=asnumpy,
        copyto=copyto,
        from_dlpack=from_dlpack,
    )


def make_jax(driver):
    """As XLA does, it computes on one stream and names another to `__dlpack__`."""
    compute, named = new_stream(driver), new_stream(driver)
    place = einsumc.to_device(0).place

    class Array:
        def __neg__(self):
            return self

        def __dlpack__(self, stream):
            place.order_after(stream, compute)

    # The function's module tells einsumc who takes an array.
    scope = {"__name__": "jax._src.dlpack", "named": named}
    from_dlpack = eval("lambda array: array.__dlpack__(stream=named)", scope)
    return types.SimpleNamespace(
        compute_stream=compute,
        device_put=lambda value, device: Array(),
        ensure_compile_time_eval=nullcontext,
        from_dlpack=from_dlpack,
        local_devices=lambda backend: [types.SimpleNamespace(local_hardware_id=0)],
    )
