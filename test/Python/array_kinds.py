"""Arrays of other libraries, and those libraries' own calls of the driver."""

import ctypes
from contextlib import contextmanager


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
    yield
    assert driver.cuCtxPopCurrent_v2(ctypes.byref(context)) == 0


def free_bytes(driver):
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    with in_context(driver):
        assert driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total)) == 0
    return free.value


def new_stream(driver, blocking=False):
    stream = ctypes.c_void_p()
    with in_context(driver):
        assert driver.cuStreamCreate(ctypes.byref(stream), int(not blocking)) == 0
    return stream.value
