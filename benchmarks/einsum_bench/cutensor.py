"""cuTENSOR 2's permutations and pairwise contractions, through its C API."""

import ctypes
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ctypes import byref, c_int32, c_int64, c_uint64, c_void_p
from typing import Any

from .libraries import Array, Function, Host
from .problem import Problem, Unsupported

#: For each type: its cudaDataType_t, and the name of its compute descriptor.
TYPES = {
    "f16": (2, "32F"),
    "bf16": (14, "32F"),
    "tf32": (0, "TF32"),
    "f32": (0, "32F"),
    "f64": (1, "64F"),
    "c64": (4, "32F"),
    "c128": (5, "64F"),
}
OP_IDENTITY, ALGO_DEFAULT, WORKSPACE_MAX, STATUS_NOT_SUPPORTED = 1, -1, 3, 15
ALIGNMENT = 256


class CuTensor:
    def __init__(self, path: str, host: Host, jit: bool) -> None:
        self.library, self.host, self.jit = ctypes.CDLL(path), host, jit
        self.library.cutensorGetErrorString.restype = ctypes.c_char_p
        self.version = f"cuTENSOR {self.library.cutensorGetVersion()}"
        self.handle = c_void_p()
        self.check(self.library.cutensorCreate(byref(self.handle)))

    def check(self, status: int) -> None:
        if status != 0:
            failure = Unsupported if status == STATUS_NOT_SUPPORTED else RuntimeError
            raise failure(self.library.cutensorGetErrorString(status).decode())

    def call(self, name: str, *arguments: Any) -> None:
        self.check(getattr(self.library, f"cutensor{name}")(self.handle, *arguments))

    def create(self, owner: ExitStack, name: str, *arguments: Any) -> c_void_p:
        made = c_void_p()
        self.call(f"Create{name}", byref(made), *arguments)
        kind = "OperationDescriptor" if name in ("Contraction", "Permutation") else name
        owner.callback(getattr(self.library, f"cutensorDestroy{kind}"), made)
        return made

    def describe(
        self, owner: ExitStack, problem: Problem, term: str, shape: tuple[int, ...]
    ) -> tuple[Any, Any]:
        """A row-major tensor is a packed one whose modes are reversed."""
        axes = [(ord(x), n) for x, n in zip(term, shape) if n > 1][::-1]
        extents = (c_int64 * len(axes))(*(n for _, n in axes))
        data_type = TYPES[problem.dtype][0]
        descriptor = self.create(
            owner, "TensorDescriptor", len(axes), extents, None, data_type, ALIGNMENT
        )
        return descriptor, (c_int32 * len(axes))(*(x for x, _ in axes))

    def operation(self, owner: ExitStack, problem: Problem) -> c_void_p:
        inputs = problem.inputs
        permutes = len(inputs) == 1 and sorted(inputs[0]) == sorted(problem.output)
        if not permutes and len(inputs) != 2:
            raise Unsupported("it is neither a permutation nor a pairwise contraction")
        name = f"CUTENSOR_COMPUTE_DESC_{TYPES[problem.dtype][1]}"
        compute = c_void_p.in_dll(self.library, name)
        read: list[Any] = []
        for term, shape in zip(inputs, problem.shapes):
            read += [*self.describe(owner, problem, term, shape), OP_IDENTITY]
        result = self.describe(owner, problem, problem.output, problem.output_shape)
        if permutes:
            return self.create(owner, "Permutation", *read, *result, compute)
        read += [*result, OP_IDENTITY]
        return self.create(owner, "Contraction", *read, *result, compute)

    @contextmanager
    def plan(self, problem: Problem) -> Iterator[Function]:
        """A function of the operands and the result. Planning leaves the GPU idle."""
        with ExitStack() as owner:
            operation = self.operation(owner, problem)
            choice = self.create(owner, "PlanPreference", ALGO_DEFAULT, int(self.jit))
            size = c_uint64()
            if len(problem.inputs) == 2:
                self.call(
                    "EstimateWorkspaceSize",
                    *(operation, choice, WORKSPACE_MAX, byref(size)),
                )
            plan = self.create(owner, "Plan", operation, choice, size)
            # A real scalar reads the first half of a complex one.
            code = "2d" if TYPES[problem.dtype][1] == "64F" else "2f"
            one, zero = struct.pack(code, 1, 0), struct.pack(code, 0, 0)
            workspace: list[Array] = []

            def run(*tensors: Array) -> Array:
                *read, result = (c_void_p(self.host.address(x)) for x in tensors)
                stream = c_void_p(self.host.stream())
                if len(read) == 1:
                    self.call("Permute", plan, one, *read, result, stream)
                    return tensors[-1]
                if not workspace:
                    workspace.append(self.host.empty(size.value))
                scratch = c_void_p(self.host.address(workspace[0]))
                written = (zero, result, result, scratch, size)
                self.call("Contract", plan, one, *read, *written, stream)
                return tensors[-1]

            yield run
