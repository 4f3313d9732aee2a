"""PyTorch, CuPy and JAX behind one interface: arrays, einsum and a clock."""

import collections
import itertools
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from .problem import TYPES, Problem, Unsupported

Array = Any
Function = Callable[..., Array]
#: The arguments of a call, several times over, so that they do not stay in L2.
Copies = Sequence[Sequence[Array]]


def call_in_turn(function: Function, copies: Copies, calls: int) -> Sequence[Array]:
    """Keeps a result for each copy alive, so that the results' memory rotates too."""
    arguments = itertools.islice(itertools.cycle(copies), calls)
    return collections.deque(itertools.starmap(function, arguments), len(copies))


class Library(ABC):
    version: str

    @abstractmethod
    def random(self, shape: Sequence[int], dtype: str) -> Array:
        """A row-major array on the GPU whose parts are uniform in (-1, 1)."""

    @abstractmethod
    def to_host(self, array: Array) -> Array: ...

    @abstractmethod
    def einsum(self, problem: Problem) -> Function:
        """From the operands to a new row-major result, as einsumc gives."""

    @abstractmethod
    def time(
        self, function: Function, copies: Copies, calls: int, batches: int
    ) -> list[float]:
        """The GPU's time for a call, in each of `batches` of about `calls` calls.

        None of it is Python's. The function has been called once already.
        """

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
    def stream(self) -> int:
        """The handle of the current one."""

    @abstractmethod
    def gemm(self, dtype: str) -> Function:
        """Takes the two factors and the product."""

    @abstractmethod
    def copy(self, source: Array, destination: Array) -> None: ...


class Torch(Host):
    def __init__(self, device: str = "cuda", captures: bool = True) -> None:
        """`captures` is off for functions that launch outside PyTorch's stream."""
        import torch

        self.torch, self.device, self.captures = torch, device, captures
        if device == "cuda" and captures:
            # The default stream cannot be captured.
            torch.cuda.set_stream(torch.cuda.Stream())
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

    def time(
        self, function: Function, copies: Copies, calls: int, batches: int
    ) -> list[float]:
        cuda = self.torch.cuda
        replay = partial(call_in_turn, function, copies, calls)
        if self.captures:
            graph = cuda.CUDAGraph()
            graph.capture_begin()
            try:
                replay()
            finally:
                graph.capture_end()
            replay = graph.replay
        events = [cuda.Event(enable_timing=True) for _ in range(batches + 1)]
        for event in events:
            replay()
            event.record()
        events[-1].synchronize()
        return [a.elapsed_time(b) / 1e3 / calls for a, b in itertools.pairwise(events)]

    def release(self) -> None:
        self.torch.cuda.synchronize()
        self.torch.cuda.empty_cache()

    def empty(self, size: int) -> Array:
        return self.torch.empty(size, dtype=self.torch.uint8, device=self.device)

    def address(self, array: Array) -> int:
        return int(array.data_ptr())

    def stream(self) -> int:
        return int(self.torch.cuda.current_stream().cuda_stream)

    def gemm(self, dtype: str) -> Function:
        self.torch.backends.cuda.matmul.allow_tf32 = dtype == "tf32"
        return lambda a, b, c: self.torch.mm(a, b, out=c)

    def copy(self, source: Array, destination: Array) -> None:
        destination.copy_(source)


class CuPy(Host):
    """CuPy refuses to capture cuBLAS. So each batch is queued behind a kernel that
    waits, and the GPU starts on it only when Python has finished."""

    WAIT = """extern "C" __global__ void wait(long long clocks) {
        for (long long end = clock64() + clocks; clock64() < end;);
    }"""
    #: No chip's clock is faster.
    CLOCK_HZ = 3.2e9
    #: More launches might fill the driver's queue, which stops the host.
    MAX_CALLS = 32

    def __init__(self) -> None:
        import cupy

        self.cupy, self.wait = cupy, cupy.RawKernel(self.WAIT, "wait")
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

    def time(
        self, function: Function, copies: Copies, calls: int, batches: int
    ) -> list[float]:
        cuda, calls = self.cupy.cuda, min(calls, self.MAX_CALLS)
        host_seconds, times = 0.0, []
        for _ in range(batches + 1):
            start, end = cuda.Event(), cuda.Event()
            self.wait((1,), (1,), (np.int64(1.5 * host_seconds * self.CLOCK_HZ),))
            before = time.perf_counter()
            start.record()
            call_in_turn(function, copies, calls)
            end.record()
            host_seconds = time.perf_counter() - before
            end.synchronize()
            times.append(cuda.get_elapsed_time(start, end) / 1e3 / calls)
        return times[1:]

    def release(self) -> None:
        self.cupy.cuda.Device().synchronize()
        self.cupy.get_default_memory_pool().free_all_blocks()

    def empty(self, size: int) -> Array:
        return self.cupy.empty(size, "uint8")

    def address(self, array: Array) -> int:
        return int(array.data.ptr)

    def stream(self) -> int:
        return int(self.cupy.cuda.get_current_stream().ptr)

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
    """JAX keeps its stream to itself. So several calls are compiled as one program,
    which XLA replays as a graph, and the host's clock times longer batches."""

    MAX_CALLS, BATCH_FACTOR = 16, 5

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

    def time(
        self, function: Function, copies: Copies, calls: int, batches: int
    ) -> list[float]:
        # XLA would merge two calls on the same arrays.
        copies = copies[: min(calls, self.MAX_CALLS)]
        program = self.jax.jit(lambda copies: [function(*each) for each in copies])
        runs, times = -(-self.BATCH_FACTOR * calls // len(copies)), []
        for _ in range(batches + 1):
            start = time.perf_counter()
            self.jax.block_until_ready(call_in_turn(program, [[copies]], runs)[-1])
            times.append((time.perf_counter() - start) / (runs * len(copies)))
        return times[1:]

    def release(self) -> None:
        self.jax.clear_caches()
        self.jax.numpy.zeros(1).block_until_ready()
