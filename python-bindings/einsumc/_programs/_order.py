"""The search for a contraction order, apart from any compilation."""

from __future__ import annotations

import operator
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from .. import _native
from . import _request
from ._progress import Progress


class Order(Sequence[tuple[int, ...]]):
    """A contraction tree with its figures, from `find_order`.

    It is also the sequence of its path's steps, so it can be the `optimize=` of
    `einsumc.einsum` or of opt_einsum.

    Attributes:
        path: The steps, in opt_einsum's form.
        cost: The sum, over the steps of all slices, of the product of the extents
            of every index in the step.
        width: The elements of the largest intermediate, in one slice.
        sliced: The indices that are looped over outside the steps.
        slices: The product of their extents.
        workspace_bytes: The peak of the live intermediates, in one slice.
        optimal: Whether exact search proved that no order costs less.
    """

    def __init__(self, found: _native.FoundOrder, labels: list[Any]) -> None:
        path, cost, width, sliced, slices, workspace, optimal = found.describe()
        self.path = [tuple(step) for step in path]
        self.cost = cost
        self.width = width
        self.sliced = [labels[label] for label in sliced]
        self.slices = slices
        self.workspace_bytes = workspace
        self.optimal = optimal
        self._found: _native.FoundOrder | None = found
        self._names = [str(label) for label in labels]

    def __len__(self) -> int:
        return len(self.path)

    def __getitem__(self, step: Any) -> Any:
        return self.path[step]

    def __repr__(self) -> str:
        def power(count: int) -> str:
            return str(count) if count < 10**18 else f"2**{count.bit_length() - 1}+"

        return (
            f"<einsumc.Order of {len(self)} steps: cost {power(self.cost)}, "
            f"width {power(self.width)}, slices {power(self.slices)}>"
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_found": None}

    def _tree(self) -> _native.FoundOrder:
        if self._found is None:
            raise ValueError("a copied or unpickled order cannot be drawn")
        return self._found

    def graphviz(self) -> str:
        """The tree in the DOT language."""
        return self._tree().graphviz(self._names)

    def svg(self) -> str:
        """The tree as an SVG document."""
        return self._tree().svg(self._names)


def _count(what: str, value: Any, least: int, bits: int) -> int:
    number = operator.index(value)
    if not least <= number < 2**bits:
        raise ValueError(
            f"{what} is {number}, but must be from {least} to 2^{bits} - 1"
        )
    return number


def search(
    inputs: Iterable[Iterable[Hashable]],
    output: Iterable[Hashable],
    sizes: Sequence[int] | Mapping[Any, int],
    *,
    seconds: float | None,
    memory_limit: int | None,
    limit_width: bool,
    itemsize: int,
    seed: int,
    threads: int,
) -> Order:
    numbers: dict[Any, int] = {}

    def listed(term: Iterable[Any]) -> Iterable[Any]:
        # The order of a set changes between runs, and the search must not.
        return sorted(term, key=repr) if isinstance(term, set | frozenset) else term

    terms = [[numbers.setdefault(x, len(numbers)) for x in listed(t)] for t in inputs]
    kept: dict[Any, int] = {}
    for label in listed(output):
        if label not in numbers:
            raise ValueError(f"the output index {label!r} is on no input")
        if label in kept:
            raise ValueError(f"the output has the index {label!r} twice")
        kept[label] = numbers[label]
    table = sizes if isinstance(sizes, Mapping) else dict(enumerate(sizes))
    extents = []
    for label in numbers:
        if label not in table:
            raise ValueError(f"sizes has no extent for the index {label!r}")
        extents.append(_count(f"the extent of {label!r}", table[label], 0, 64))

    with Progress() as progress:
        found = _native.find_order(
            terms,
            list(kept.values()),
            extents,
            None if seconds is None else float(seconds),
            memory_limit,
            limit_width,
            _count("itemsize", itemsize, 1, 32),
            _count("seed", seed, 0, 64),
            _count("threads", threads, 0, 16),
            progress,
        )
    return Order(found, list(numbers))


def find_order(
    inputs: Iterable[Iterable[Hashable]],
    output: Iterable[Hashable],
    sizes: Sequence[int] | Mapping[Any, int],
    seconds: float | None = None,
    memory_limit: int | str | None = None,
    itemsize: int = 4,
    seed: int = 0,
    *,
    threads: int = 0,
) -> Order:
    """Searches for the order of pairwise contractions with the least arithmetic.

    Args:
        inputs: The indices of each tensor. An index is any hashable value.
        output: The indices of the result.
        sizes: The extent of each index: a dict, or a list if indices are integers.
        seconds: A wall-clock budget. By default the effort grows with the cost,
            and the order is the same on every machine.
        memory_limit: The most bytes of live intermediates. Indices are sliced
            until the order fits.
        itemsize: The bytes in an element.
        seed: Seeds the search.
        threads: The most threads to use, or 0 for one on each core.
    """
    return search(
        inputs,
        output,
        sizes,
        seconds=seconds,
        memory_limit=_request.parse_memory_limit(memory_limit),
        limit_width=False,
        itemsize=itemsize,
        seed=seed,
        threads=threads,
    )
