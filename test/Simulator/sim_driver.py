"""The simulator's driver API, through ctypes."""

import ctypes as c
from contextlib import contextmanager

import numpy as np

FILL = c.CFUNCTYPE(None, c.c_void_p, c.c_uint64, c.c_void_p, c.c_uint64)
VISIT = FILL
CLASSES = "integer float move matrix global shared local async_copy sync control"
PIPES = "f16 f32 f64 matrix_f16 matrix_tf32 matrix_f64 matrix_i8"
MAP_TYPES = {"uint8": 0, "int8": 0, "uint16": 1, "uint32": 2, "int32": 3, "int64": 5}
MAP_TYPES |= {"float16": 6, "float32": 7, "float64": 8, "bfloat16": 9}
SWIZZLES = {0: 0, 32: 1, 64: 2, 128: 3}


def words(names):
    return [(name, c.c_uint64) for name in names.split()]


class Counters(c.Structure):
    _fields_ = [
        *[(name, c.c_uint64 * 3) for name in ("grid", "block", "cluster")],
        *words(
            """shared_bytes blocks_per_multiprocessor blocks_run warnings
            shared_wavefronts shared_wavefronts_ideal load_bytes_used
            load_bytes_moved store_bytes_used store_bytes_moved load_bytes_total
            store_bytes_total request_bytes request_sector_bytes flops_issued"""
        ),
        *words(" ".join("flops_" + pipe for pipe in PIPES.split())),
        *words("integer_mad_ops thread_instructions warp_instructions"),
        *words(" ".join(name + "_instructions" for name in CLASSES.split())),
    ]


class LaunchAttribute(c.Structure):
    _fields_ = [("id", c.c_uint64), ("value", c.c_uint32 * 16)]


class LaunchConfig(c.Structure):
    _fields_ = [
        ("grid", c.c_uint * 3),
        ("block", c.c_uint * 3),
        ("shared", c.c_uint),
        ("stream", c.c_void_p),
        ("attributes", c.POINTER(LaunchAttribute)),
        ("count", c.c_uint),
    ]


class CudaError(Exception):
    """Its text starts with the error's name, less CUDA_ERROR_."""


def dim3(size):
    size = [size] if isinstance(size, int) else list(size)
    return (c.c_uint * 3)(*size, *[1] * (3 - len(size)))


def aligned_bytes(size, alignment):
    storage = np.zeros(size + alignment, np.uint8)
    return storage[-storage.ctypes.data % alignment :][:size]


class Buffer:
    def __init__(self, device, address, shape, dtype):
        self.device, self.address = device, address
        self.shape, self.dtype = shape, np.dtype(dtype)

    def get(self):
        result = np.empty(self.shape, self.dtype)
        self.device.call("cuMemcpyDtoH_v2", result, self.address, result.nbytes)
        return result


class Device:
    """A simulated chip with a context of its own, current until `close`."""

    def __init__(self, library, target, strict=True):
        self.library, self.target = library, target
        self.ordinal = self.create(
            c.c_int, "einsum_sim_add_device", target, strict, ...
        )
        self.context = self.create(c.c_uint64, "cuCtxCreate_v2", ..., 0, self.ordinal)

    def close(self):
        self.call("cuCtxDestroy_v2", self.context)

    def call(self, name, *arguments):
        def convert(value):
            if isinstance(value, np.ndarray):
                return c.c_void_p(value.ctypes.data)
            if isinstance(value, str):
                return value.encode()
            return c.c_uint64(value) if isinstance(value, int) else value

        status = getattr(self.library, name)(*map(convert, arguments))
        if status:
            text = c.c_char_p()
            self.library.cuGetErrorName(status, c.byref(text))
            message = self.library.einsum_sim_last_error().decode(errors="replace")
            name = text.value.decode().removeprefix("CUDA_ERROR_")
            raise CudaError(f"{name}: {message}")

    def create(self, kind, name, *arguments):
        """Calls a function whose result goes to the argument given as `...`."""
        result = kind()
        self.call(name, *[c.byref(result) if a is ... else a for a in arguments])
        return result.value

    @contextmanager
    def lenient(self):
        self.call("einsum_sim_set_strict", self.ordinal, 0)
        try:
            yield
        finally:
            self.call("einsum_sim_set_strict", self.ordinal, 1)

    def empty(self, shape, dtype):
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        address = self.create(c.c_uint64, "cuMemAlloc_v2", ..., size)
        return Buffer(self, address, shape, dtype)

    def put(self, array):
        array = np.ascontiguousarray(array)
        buffer = self.empty(array.shape, array.dtype)
        self.call("cuMemcpyHtoD_v2", buffer.address, array, array.nbytes)
        return buffer

    def load(self, ptx):
        return self.create(c.c_uint64, "cuModuleLoadData", ..., ptx)

    def function(self, module, name):
        return self.create(c.c_uint64, "cuModuleGetFunction", ..., module, name)

    def allow_shared(self, function, size):
        self.call("cuFuncSetAttribute", function, 8, size)

    def launch(self, function, grid, block, arguments=(), shared=0, cluster=None):
        """Arguments are buffers, NumPy values, or ints of 32 bits."""

        def pack(value):
            if isinstance(value, Buffer):
                return np.array(value.address, np.uint64)
            return np.array(value, np.int32 if isinstance(value, int) else None)

        values = [pack(value) for value in arguments]
        pointers = np.array([value.ctypes.data for value in values] + [0], np.uint64)
        if cluster is None:
            shape = [*dim3(grid), *dim3(block), shared]
            self.call("cuLaunchKernel", function, *shape, None, pointers, None)
        else:
            size = LaunchAttribute(4, (c.c_uint32 * 16)(*dim3(cluster)))
            config = LaunchConfig(
                dim3(grid), dim3(block), shared, None, c.pointer(size), 1
            )
            self.call("cuLaunchKernelEx", c.byref(config), function, pointers, None)
        counters = Counters()
        self.call("einsum_sim_get_counters", c.byref(counters), c.sizeof(counters))
        return counters

    def tensor_map(self, buffer, box, swizzle=0, shape=None, **changes):
        """Describes a row-major buffer, or its corner of `shape`.

        `box` is in NumPy's order. `changes` replace the driver's arguments.
        """
        rank = len(buffer.shape)
        strides = np.cumprod(buffer.shape[:0:-1]) * buffer.dtype.itemsize
        arguments = {
            "result": aligned_bytes(128, 64),
            "type": MAP_TYPES[buffer.dtype.name],
            "rank": rank,
            "address": buffer.address,
            "extents": (shape or buffer.shape)[::-1],
            "strides": strides,
            "box": box[::-1],
            "steps": [1] * rank,
            "interleave": 0,
            "swizzle": SWIZZLES.get(swizzle, swizzle),
            "promotion": 0,
            "fill": 0,
        } | changes
        for name in ("extents", "strides", "box", "steps"):
            wide = name in ("extents", "strides")
            arguments[name] = np.array(arguments[name], "u8" if wide else "u4")
        self.call("cuTensorMapEncodeTiled", *arguments.values())
        return arguments["result"]


def load_library(build_dir):
    library = c.CDLL(str(build_dir / "lib" / "libeinsum_sim.so"))
    library.einsum_sim_last_error.restype = c.c_char_p
    library.einsum_sim_launch_count.restype = c.c_uint64
    return library
