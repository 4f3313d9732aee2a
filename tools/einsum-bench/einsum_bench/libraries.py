"""PyTorch, CuPy and JAX behind one interface: arrays, einsum and a clock."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .problem import TYPES, Problem, Unsupported

Array = Any
Function = Callable[..., Array]


class Library(ABC):
    version: str
    #: Long enough that the clock's own cost does not count.
    batch_seconds = 2e-3

    @abstractmethod
    def random(self, shape: Sequence[int], dtype: str) -> Array:
        """A row-major array on the GPU whose parts are uniform in (-1, 1)."""

    @abstractmethod
    def to_host(self, array: Array) -> Array: ...

    @abstractmethod
    def einsum(self, problem: Problem) -> Function:
        """From the operands to a new row-major result, as einsumc gives."""

    @abstractmethod
    def seconds(self, work: Callable[[], Array]) -> float:
        """The GPU's time for what `work` queues, which returns its last result."""

    @abstractmethod
    def release(self) -> None:
        """Gives back the memory of dead arrays, and fails if the GPU is lost."""


class Host(Library):
    """A library whose arrays can also serve cuBLAS and cuTENSOR directly."""

    @abstractmethod
    def empty(self, size: int) -> Array:
        """So many bytes."""

    @abstractmethod
    def address(self, array: Array) -> int: ...

    @abstractmethod
    def gemm(self, dtype: str) -> Function:
        """Takes the two factors and the product."""

    @abstractmethod
    def copy(self, source: Array, destination: Array) -> None: ...


class Torch(Host):
    def __init__(self, device: str = "cuda") -> None:
        import torch

        self.torch, self.device = torch, device
        self.version = f"PyTorch {torch.__version__}"

    def random(self, shape: Sequence[int], dtype: str) -> Array:
        kind = getattr(self.torch, TYPES[dtype][0])
        array = self.torch.empty(shape, dtype=kind, device=self.device)
        parts = self.torch.view_as_real(array) if kind.is_complex else array
        parts.uniform_(-1, 1)
        return array

    def to_host(self, array: Array) -> Array:
        array = array.cpu()
        return (array.float() if array.dtype == self.torch.bfloat16 else array).numpy()

    def einsum(self, problem: Problem) -> Function:
        self.torch.backends.cuda.matmul.allow_tf32 = problem.dtype == "tf32"
        einsum, subscripts = self.torch.einsum, problem.subscripts
        return lambda *operands: einsum(subscripts, *operands).contiguous()

    def seconds(self, work: Callable[[], Array]) -> float:
        start, end = (self.torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        work()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3

    def release(self) -> None:
        self.torch.cuda.synchronize()
        self.torch.cuda.empty_cache()

    def empty(self, size: int) -> Array:
        return self.torch.empty(size, dtype=self.torch.uint8, device=self.device)

    def address(self, array: Array) -> int:
        return int(array.data_ptr())

    def gemm(self, dtype: str) -> Function:
        self.torch.backends.cuda.matmul.allow_tf32 = dtype == "tf32"
        return lambda a, b, c: self.torch.mm(a, b, out=c)

    def copy(self, source: Array, destination: Array) -> None:
        destination.copy_(source)


class CuPy(Host):
    def __init__(self) -> None:
        import cupy

        self.cupy = cupy
        self.version = f"CuPy {cupy.__version__}"

    def random(self, shape: Sequence[int], dtype: str) -> Array:
        if dtype == "bf16":
            raise Unsupported("CuPy is not run in bf16")
        array = self.cupy.random.uniform(-1, 1, shape)
        if dtype.startswith("c"):
            array = array + 1j * self.cupy.random.uniform(-1, 1, shape)
        return array.astype(TYPES[dtype][0], copy=False)

    def to_host(self, array: Array) -> Array:
        return self.cupy.asnumpy(array)

    def einsum(self, problem: Problem) -> Function:
        self.require_ieee(problem.dtype)
        cupy, subscripts = self.cupy, problem.subscripts
        return lambda *operands: cupy.asarray(
            cupy.einsum(subscripts, *operands, optimize=True), order="C"
        )

    def seconds(self, work: Callable[[], Array]) -> float:
        start, end = self.cupy.cuda.Event(), self.cupy.cuda.Event()
        start.record()
        work()
        end.record()
        end.synchronize()
        return float(self.cupy.cuda.get_elapsed_time(start, end)) / 1e3

    def release(self) -> None:
        self.cupy.cuda.Device().synchronize()
        self.cupy.get_default_memory_pool().free_all_blocks()

    def empty(self, size: int) -> Array:
        return self.cupy.empty(size, "uint8")

    def address(self, array: Array) -> int:
        return int(array.data.ptr)

    def gemm(self, dtype: str) -> Function:
        self.require_ieee(dtype)
        return lambda a, b, c: self.cupy.dot(a, b, out=c)

    def copy(self, source: Array, destination: Array) -> None:
        self.cupy.copyto(destination, source)

    @staticmethod
    def require_ieee(dtype: str) -> None:
        if dtype == "tf32":
            raise Unsupported("CuPy cannot turn TF32 on for one call")


class Jax(Library):
    """JAX keeps its stream to itself, so the host's clock times longer batches."""

    batch_seconds = 1e-2

    def __init__(self, platform: str = "gpu") -> None:
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        import jax

        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_default_device", jax.devices(platform)[0])
        self.jax, self.arrays_made = jax, 0
        self.version = f"JAX {jax.__version__}"

    def random(self, shape: Sequence[int], dtype: str) -> Array:
        if dtype.startswith("c"):
            part = "f32" if dtype == "c64" else "f64"
            return self.jax.lax.complex(*(self.random(shape, part) for _ in range(2)))
        self.arrays_made += 1
        key = self.jax.random.key(self.arrays_made)
        return self.jax.random.uniform(key, shape, TYPES[dtype][0], -1, 1)

    def to_host(self, array: Array) -> Array:
        return np.asarray(array)

    def einsum(self, problem: Problem) -> Function:
        precision = "default" if problem.dtype in ("tf32", "f16", "bf16") else "highest"
        einsum, subscripts = self.jax.numpy.einsum, problem.subscripts
        function: Function = self.jax.jit(
            lambda *operands: einsum(subscripts, *operands, precision=precision)
        )
        return function

    def seconds(self, work: Callable[[], Array]) -> float:
        for array in self.jax.live_arrays():
            array.block_until_ready()
        start = time.perf_counter()
        work().block_until_ready()
        return time.perf_counter() - start

    def release(self) -> None:
        self.jax.clear_caches()
        self.jax.numpy.zeros(1).block_until_ready()
