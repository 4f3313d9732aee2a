"""The search as an optimiser of opt_einsum's. Loaded on first use."""

from __future__ import annotations

from typing import Any

from opt_einsum.paths import PathOptimizer

from .._programs import _order


class Optimizer(PathOptimizer):  # type: ignore[misc]
    """`find_order` as the `optimize=` of opt_einsum, quimb and the like.

    opt_einsum cannot slice, so its `memory_limit`, in elements, bounds each
    intermediate of an order that has no slices. A limit that no order is found
    to meet raises `ValueError`.
    """

    __module__ = "einsumc"

    def __init__(self, seconds: float | None = None, seed: int = 0) -> None:
        self.seconds, self.seed = seconds, seed

    def __call__(
        self, inputs: Any, output: Any, size_dict: Any, memory_limit: int | None = None
    ) -> list[tuple[int, ...]]:
        return _order.search(
            inputs,
            output,
            size_dict,
            seconds=self.seconds,
            memory_limit=memory_limit,
            limit_width=True,
            itemsize=1,
            seed=self.seed,
            threads=0,
        ).path
