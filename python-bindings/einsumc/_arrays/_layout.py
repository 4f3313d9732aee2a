"""Arithmetic on shapes and strides. Strides are in elements."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

Shape = tuple[int, ...]
Strides = tuple[int, ...]
Axis = int | Sequence[int] | None

#: No kernel gains from a pointer that is aligned to more bytes than this.
USEFUL_ALIGNMENT = 16


def dense(shape: Shape, order: str = "C") -> Strides:
    if order == "F":
        return dense(shape[::-1])[::-1]
    strides, stride = [], 1
    for extent in reversed(shape):
        strides.append(stride)
        stride *= max(extent, 1)
    return tuple(reversed(strides))


def same(shape: Shape, first: Strides, second: Strides) -> bool:
    """Whether both strides put every element in the same place."""
    return 0 in shape or all(n == 1 or a == b for n, a, b in zip(shape, first, second))


def is_dense(shape: Shape, strides: Strides, order: str = "C") -> bool:
    return same(shape, strides, dense(shape, order))


def canonical(shape: Shape, strides: Strides) -> Strides:
    """One spelling for equal layouts: nothing for C order, 0 on unit axes."""
    if is_dense(shape, strides):
        return ()
    return tuple(0 if n == 1 else stride for n, stride in zip(shape, strides))


def nearest_order(shape: Shape, strides: Strides) -> str:
    is_fortran = is_dense(shape, strides, "F") and not is_dense(shape, strides)
    return "F" if is_fortran else "C"


def span(shape: Shape, strides: Strides) -> range:
    """The offsets from the lowest element to the highest."""
    if 0 in shape:
        return range(0)
    reaches = [(n - 1) * stride for n, stride in zip(shape, strides)]
    return range(sum(min(r, 0) for r in reaches), sum(max(r, 0) for r in reaches) + 1)


def is_sparse(shape: Shape, strides: Strides) -> bool:
    """Whether packing the elements on the host beats copying their gaps too."""
    return len(span(shape, strides)) > 2 * math.prod(shape)


def may_overlap(shape: Shape, strides: Strides) -> bool:
    """Whether some axis steps into the span of those with smaller strides."""
    if 0 in shape:
        return False
    covered = 1
    for stride, extent in sorted((abs(s), n) for n, s in zip(shape, strides) if n > 1):
        if stride < covered:
            return True
        covered += (extent - 1) * stride
    return False


def alignment(address: int) -> int:
    return math.gcd(address, USEFUL_ALIGNMENT)


def to_axes(axis: Axis, rank: int) -> tuple[int, ...]:
    if axis is None:
        return tuple(range(rank))
    return tuple(np.lib.array_utils.normalize_axis_tuple(axis, rank))


def expand_index(key: Any, rank: int) -> list[Any]:
    """Gives an index one item for each axis, beside its `None`s."""
    items = list(key) if isinstance(key, tuple) else [key]
    ellipses = [i for i, item in enumerate(items) if item is ...]
    missing = rank - sum(item is not None and item is not ... for item in items)
    if len(ellipses) > 1:
        raise IndexError("an index can have only one ellipsis")
    if missing < 0:
        raise IndexError(f"too many indices for an array of {rank} axes")
    place = ellipses[0] if ellipses else len(items)
    items[place : place + 1] = [slice(None)] * missing
    return items
