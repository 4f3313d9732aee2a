"""`einsum` over the ranks of an MPI communicator, each of which sums some slices.

Every step that can fail ends with the ranks comparing outcomes, so an error on
one is raised on all and none waits for ever.
"""

from __future__ import annotations

import builtins
import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._arrays import _libraries, _memory, _specs, _types
from .._programs import _cache, _placement, _request
from .._programs._execute import Program, execute
from .._programs._job import Job
from .._programs._request import Options, Request

_T = TypeVar("_T")
#: MPI counts elements in 32 bits.
_MOST_ELEMENTS = 2**30


def _together(comm: Any, step: Callable[[], _T]) -> _T:
    try:
        result = step()
    except BaseException as error:
        kind = next(k for k in type(error).__mro__ if k.__module__ == "builtins")
        comm.allgather((kind.__name__, str(error)))
        raise
    for rank, failure in enumerate(comm.allgather(None)):
        if failure:
            is_plain = failure[0] in ("ValueError", "TypeError", "MemoryError")
            kind = getattr(builtins, failure[0]) if is_plain else RuntimeError
            raise kind(f"on rank {rank}: {failure[1] or failure[0]}")
    return result


def _rank_on_node(comm: Any, mpi: Any) -> int:
    node = comm.Split_type(mpi.COMM_TYPE_SHARED)
    rank = int(node.rank)
    node.Free()
    return rank


def _place(job: Job, rank_on_node: int) -> None:
    """Spreads a node's ranks over its GPUs, unless the caller has placed them."""
    is_placed = any(place for _, place in job.places)
    if (
        job.options.device in (None, "gpu", "cuda")
        and not is_placed
        and not job.placement.missing_gpu
    ):
        count = _native.describe_driver()[2]
        job.placement = _placement.Placement(f"gpu:{rank_on_node % count}")


def _partial_einsum(job: Job) -> _request.Einsum:
    """The job with no scaling, and with a dense result in the type of its sums."""
    source = job.source
    is_wider = _native.converts_safely(source.compute_type, source.result.type)
    type = _types.accumulator_of(
        source.result.type if is_wider else source.compute_type
    )
    result = _specs.Tensor(type, source.result.shape, (), 16)
    return source._replace(result=result, scalars=0)


@functools.lru_cache(16)
def _load(data: bytes) -> Program:
    return Program(_native.Program(data))


def _share_program(comm: Any, job: Job) -> Program:
    """Rank 0 compiles for every rank's chip, so that all have one order."""
    requests = comm.allgather(job.request(_partial_einsum(job)))
    for rank, request in enumerate(requests):
        if request._replace(targets=()) != requests[0]._replace(targets=()):
            raise ValueError(
                f"ranks 0 and {rank} differ in their subscripts, options, or operands' "
                "shapes, strides, alignment or types"
            )
    targets = tuple(dict.fromkeys(request.targets[0] for request in requests))
    shared: Request = requests[0]._replace(targets=targets, min_slices=comm.size)

    def compile() -> bytes | None:
        return _cache.get_program(shared).native.to_bytes() if comm.rank == 0 else None

    data = comm.bcast(_together(comm, compile))
    return _together(comm, lambda: _load(data))


def _sum_own_slices(comm: Any, job: Job, program: Program) -> NDArray[Any]:
    count, size = program.native.slice_count, comm.size
    slices = range(-(-count * comm.rank // size), -(-count * (comm.rank + 1) // size))
    shape = program.native.layouts([])[-1][0]
    part = np.zeros(shape, _types.to_numpy(program.tensors[-1].type))
    if slices:
        operands = [*job.inputs, _libraries.read_output("the partial sum", part)]
        execute(program, operands, (), job.placement, None, slices=slices)
    return part


def _add_up(comm: Any, mpi: Any, part: NDArray[Any]) -> NDArray[Any]:
    """Every rank gets rank 0's total, and so the same bits."""
    flat = part.reshape(-1)
    op = mpi.LOR if part.dtype == bool else mpi.SUM
    for start in range(0, flat.size, _MOST_ELEMENTS):
        piece = flat[start : start + _MOST_ELEMENTS]
        if comm.rank == 0:
            comm.Reduce(mpi.IN_PLACE, piece, op)
        else:
            comm.Reduce(piece, None, op)
        comm.Bcast(piece)
    return part


def _deliver(job: Job, total: NDArray[Any]) -> Any:
    """Scales the total into `out`, or into a new array of the operands' kind."""
    like, device = _libraries.first_array(job.inputs), job.placement.device
    view = _memory.view_of(total)
    stream = (like.view.stream or 0) if like else 0
    order = _request.choose_order(job.options.order, job.source.operands)
    last = Job(
        "...->...",
        [_memory.upload(view, view.steps, device, stream)],
        job.out.array if job.out else None,
        job.scalars,
        Options(None, job.source.result.type, order, "unsafe", "ieee", "auto"),
    )
    program = _cache.get_program(last.request(last.source))
    operands = [*last.inputs, last.out]
    return execute(program, operands, job.scalars, last.placement, None, kin=job.inputs)


def einsum_on_ranks(comm: Any, make_job: Callable[[], Job]) -> Any:
    try:
        from mpi4py import MPI
    except ImportError:
        raise TypeError(
            "comm= takes a communicator of mpi4py, which is missing"
        ) from None
    if not isinstance(comm, MPI.Intracomm):
        raise TypeError(f"comm= takes a communicator of mpi4py, not {comm!r}")
    rank_on_node = _rank_on_node(comm, MPI)

    def check() -> Job:
        job = make_job()
        _place(job, rank_on_node)
        return job

    job = _together(comm, check)
    program = _share_program(comm, job)
    part = _together(comm, lambda: _sum_own_slices(comm, job, program))
    total = _add_up(comm, MPI, part)
    return _together(comm, lambda: _deliver(job, total))
