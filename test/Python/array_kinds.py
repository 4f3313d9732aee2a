"""Arrays of other libraries, and those libraries' own calls of the driver."""

import ctypes
import gc
from contextlib import contextmanager

import einsumc

#: Of CUmemPool_attribute.
RELEASE_THRESHOLD, RESERVED_BYTES, USED_BYTES = 4, 5, 7


class Interfaced:
    """An array that has the CUDA array interface alone."""

    def __init__(self, array, **fields):
        self.array = array
        self.__cuda_array_interface__ = {**array.__cuda_array_interface__, **fields}


class Packed:
    """An array that has DLPack alone."""

    def __init__(self, array):
        self.array, self.streams = array, []

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, *, stream=None, max_version=None):
        self.streams.append(stream)
        return self.array.__dlpack__(stream=stream, max_version=max_version)


@contextmanager
def in_context(driver):
    context = ctypes.c_void_p()
    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert driver.cuCtxPushCurrent_v2(context) == 0
    try:
        yield
    finally:
        assert driver.cuCtxPopCurrent_v2(ctypes.byref(context)) == 0


def pool_figure(driver, attribute, pool=None):
    """An attribute of a memory pool, by default of the one that einsumc uses."""
    value = ctypes.c_uint64()
    with in_context(driver):
        if pool is None:
            pool, array = ctypes.c_void_p(), einsumc.to_device(0)
            address = ctypes.c_uint64(array.address)
            assert driver.cuPointerGetAttribute(ctypes.byref(pool), 17, address) == 0
            del array
        assert driver.cuCtxSynchronize() == 0
        assert driver.cuMemPoolGetAttribute(pool, attribute, ctypes.byref(value)) == 0
    return value.value


def used_bytes(driver):
    gc.collect()
    return pool_figure(driver, USED_BYTES)


def new_stream(driver, blocking=False):
    stream = ctypes.c_void_p()
    with in_context(driver):
        assert driver.cuStreamCreate(ctypes.byref(stream), int(not blocking)) == 0
    return stream.value


def copy_on(driver, stream, to, source, size):
    """Queues a copy between two device addresses."""
    arguments = map(ctypes.c_uint64, (to, source, size, stream))
    with in_context(driver):
        assert driver.cuMemcpyDtoDAsync_v2(*arguments) == 0


def wait_for(driver, stream):
    with in_context(driver):
        assert driver.cuStreamSynchronize(ctypes.c_void_p(stream)) == 0


@contextmanager
def captured(driver, stream):
    """Gives a function that replays the graph. A capture fails on any wait."""
    handle, graph, ready = ctypes.c_void_p(stream), ctypes.c_void_p(), ctypes.c_void_p()

    def replay():
        with in_context(driver):
            assert driver.cuGraphLaunch(ready, handle) == 0
        wait_for(driver, stream)

    with in_context(driver):
        assert driver.cuStreamBeginCapture_v2(handle, 0) == 0
    try:
        yield replay
    finally:
        with in_context(driver):
            assert driver.cuStreamEndCapture(handle, ctypes.byref(graph)) == 0
    arguments = ctypes.byref(ready), graph, ctypes.c_ulonglong(0)
    with in_context(driver):
        assert driver.cuGraphInstantiateWithFlags(*arguments) == 0
