"""Compiles with einsum-compile, and runs the result as a C program would."""

import ctypes
import functools
import os
import re
import subprocess

import numpy as np

TYPES = {
    "bool": "i1",
    "int8": "i8",
    "int32": "i32",
    "uint8": "ui8",
    "float16": "f16",
    "float32": "f32",
    "float64": "f64",
    "complex64": "complex<f32>",
    "complex128": "complex<f64>",
}


class Refused(Exception):
    """The runtime returned a status other than success."""


class Call(ctypes.Structure):
    _fields_ = (
        ("tensors", ctypes.POINTER(ctypes.c_uint64)),
        ("tensor_count", ctypes.c_size_t),
        ("scalars", ctypes.POINTER(ctypes.c_uint64)),
        ("scalar_count", ctypes.c_size_t),
        ("symbols", ctypes.POINTER(ctypes.c_int64)),
        ("symbol_count", ctypes.c_size_t),
        ("workspace", ctypes.c_uint64),
        ("workspace_size", ctypes.c_size_t),
        ("stream", ctypes.c_void_p),
        ("slices", ctypes.POINTER(ctypes.c_int64)),
    )


def c_array(kind, values):
    return (kind * len(values))(*values)


def tensor(shape, dtype):
    """The MLIR type. An extent of None is given at run time."""
    extents = ["?" if extent is None else str(extent) for extent in shape]
    return f"tensor<{'x'.join([*extents, TYPES[np.dtype(dtype).name]])}>"


def random_array(rng, shape, dtype="float32"):
    """Small whole numbers, so that sums are exact in any order."""
    values = rng.integers(-2, 3, shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * rng.integers(-2, 3, shape)
    return np.asarray(values).astype(dtype)


def run_compiler(build_dir, *arguments, source=None, status=0, **options):
    """Runs einsum-compile, with the text `source` as its input if there is one."""
    process = subprocess.run(
        [build_dir / "bin" / "einsum-compile", *(["-"] if source else []), *arguments],
        input=source and source.encode(),
        capture_output=True,
        check=False,
        **options,
    )
    assert status in (None, process.returncode), process.stderr.decode()
    return process


@functools.cache
def load_libraries(build_dir):
    path = str(build_dir / "lib" / "libeinsum_sim.so")
    os.environ["EINSUM_CUDA_DRIVER"] = path
    simulator = ctypes.CDLL(path)
    simulator.einsum_sim_launch_count.restype = ctypes.c_uint64
    runtime = ctypes.CDLL(str(build_dir / "lib" / "libeinsum_test_runtime.so"))
    runtime.einsum_last_error.restype = ctypes.c_char_p
    return simulator, runtime


class Package:
    def __init__(self, build_dir, data, explanation=""):
        self.simulator, self.runtime = load_libraries(build_dir)
        self.explanation = explanation
        self.handle = ctypes.c_void_p()
        self.check(
            self.runtime.einsum_package_load(
                data, ctypes.c_size_t(len(data)), ctypes.byref(self.handle)
            )
        )

    @classmethod
    def compile(cls, build_dir, *arguments, source=None, portable=False):
        flags = ["--emit=package", "--cubins=never", "--explain", "-o", "-"]
        flags += [] if portable else ["--no-portable"]
        process = run_compiler(build_dir, *arguments, *flags, source=source)
        return cls(build_dir, process.stdout, process.stderr.decode())

    def check(self, status):
        if status != 0:
            raise Refused(self.runtime.einsum_last_error().decode())

    @property
    def slices(self):
        found = re.search(r"for each of (\d+) slices", self.explanation)
        return int(found[1]) if found else 1

    @property
    def shared_slices(self):
        """The slices of which a call may run a range."""
        count = ctypes.c_int64()
        self.check(
            self.runtime.einsum_package_slice_count(
                self.handle, ctypes.c_size_t(0), ctypes.byref(count)
            )
        )
        return count.value

    @property
    def variants(self):
        return re.findall(r"^(\S+), (\S+) variant", self.explanation, re.MULTILINE)

    def workspace(self, symbols=(), function=0):
        size = ctypes.c_size_t()
        self.check(
            self.runtime.einsum_package_workspace_size(
                self.handle,
                ctypes.c_size_t(function),
                c_array(ctypes.c_int64, symbols),
                ctypes.c_size_t(len(symbols)),
                ctypes.byref(size),
            )
        )
        return size.value

    def drive(self, name, *arguments):
        wide = [ctypes.c_uint64(a) if isinstance(a, int) else a for a in arguments]
        assert getattr(self.simulator, name)(*wide) == 0, name

    def allocate(self, size):
        address = ctypes.c_uint64()
        self.drive("cuMemAlloc_v2", ctypes.byref(address), max(size, 1))
        return address.value

    def use_chip(self, chip):
        device, context = ctypes.c_int(), ctypes.c_void_p()
        self.drive("einsum_sim_find_device", chip.encode(), ctypes.byref(device))
        self.drive("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
        self.drive("cuCtxSetCurrent", context)

    def __call__(
        self, *arrays, scalars=(), symbols=(), slices=None, function=0, chip="sm_90a"
    ):
        """Mirrors the memory behind each array, which may be a view, on the device.
        Copies it all back afterwards, and returns the last array."""
        self.use_chip(chip)
        owners = [array if array.base is None else array.base for array in arrays]
        blocks = [self.allocate(owner.nbytes) for owner in owners]
        for owner, block in zip(owners, blocks):
            self.drive("cuMemcpyHtoD_v2", block, owner.ctypes.data, owner.nbytes)
        addresses = [
            block + array.ctypes.data - owner.ctypes.data
            for array, owner, block in zip(arrays, owners, blocks)
        ]
        scalars = [np.array(scalar) for scalar in scalars]
        size = self.workspace(symbols, function)
        call = Call(
            c_array(ctypes.c_uint64, addresses),
            len(addresses),
            c_array(ctypes.c_uint64, [scalar.ctypes.data for scalar in scalars]),
            len(scalars),
            c_array(ctypes.c_int64, symbols),
            len(symbols),
            self.allocate(size),
            size,
            None,
            slices and c_array(ctypes.c_int64, slices),
        )
        before = self.simulator.einsum_sim_launch_count()
        try:
            self.check(
                self.runtime.einsum_package_launch(
                    self.handle, ctypes.c_size_t(function), ctypes.byref(call)
                )
            )
            self.drive("cuCtxSynchronize")
            for owner, block in zip(owners, blocks):
                self.drive("cuMemcpyDtoH_v2", owner.ctypes.data, block, owner.nbytes)
        finally:
            for block in [*blocks, call.workspace]:
                self.drive("cuMemFree_v2", block)
        self.launches = self.simulator.einsum_sim_launch_count() - before
        return arrays[-1]


def like(expected, dtype=None):
    """An output that holds a value no test expects."""
    return np.full(np.shape(expected), 77, dtype or expected.dtype)


def shapes_flag(arrays):
    return "--shapes=" + ",".join("x".join(map(str, a.shape)) or "()" for a in arrays)
