"""NumPy's rules for the shapes of traced arrays, whose extents may be unknown."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._ir import Extent, RunTimeExtent, Shape


def static(shape: Shape, what: str) -> list[int]:
    extents = [extent for extent in shape if isinstance(extent, int)]
    if len(extents) != len(shape):
        raise TypeError(f"jit cannot trace {what} with the run-time extents of {shape}")
    return extents


def to_shape(shape: Any) -> Shape:
    extents = shape if np.iterable(shape) else [shape]
    # In the shape of a traced array, a run-time extent is itself traced.
    return tuple(getattr(n, "extent", None) or operator.index(n) for n in extents)


def broadcast_shapes(shapes: Sequence[Shape]) -> Shape:
    result: list[Extent] = [1] * max(map(len, shapes))
    for shape in shapes:
        for axis, extent in enumerate(shape, len(result) - len(shape)):
            known = result[axis]
            if extent == 1 or extent == known:
                continue
            if known != 1 and isinstance(known, int) and isinstance(extent, int):
                listed = " and ".join(map(str, shapes))
                raise ValueError(f"the shapes {listed} do not broadcast together")
            if known == 1 or isinstance(extent, int):
                result[axis] = extent
    return tuple(result)


def broadcast_indices(shape: Shape, to: Shape) -> list[str]:
    axes = enumerate(shape, len(to) - len(shape))
    return ["0" if n == 1 != to[axis] else f"d{axis}" for axis, n in axes]


def resolve_shape(old: Shape, new: Shape) -> Shape:
    """Fills in an extent of -1, and checks that the sizes agree."""
    spare = [n for n in old if isinstance(n, RunTimeExtent) and n not in new]
    have, want = (
        math.prod(n for n in shape if isinstance(n, int) and n != -1)
        for shape in (old, new)
    )
    missing: Extent = have // want if want else 0
    if len(spare) == 1 and missing == 1:
        missing = spare[0]
    shape = tuple(missing if n == -1 else n for n in new)
    run_time = [[n for n in s if not isinstance(n, int)] for s in (old, shape)]
    if run_time[0] != run_time[1]:
        raise TypeError(f"jit cannot reshape the run-time extents of {old} to {new}")
    static = [n for n in shape if isinstance(n, int)]
    if new.count(-1) > 1 or min(static, default=0) < 0 or math.prod(static) != have:
        raise ValueError(f"an array of the shape {old} cannot take the shape {new}")
    return shape


def match_axes(old: Shape, new: Shape) -> list[tuple[list[int], list[int]]]:
    """Splits two shapes with no unit axes into runs of axes of equal size."""
    runs, i, j = [], 0, 0
    while i < len(old):
        left, right = i + 1, j + 1
        while old[i:left] != new[j:right]:
            a = math.prod(static(old[i:left], "this reshape"))
            b = math.prod(static(new[j:right], "this reshape"))
            if a == b:
                break
            left, right = left + (a < b), right + (b < a)
        runs.append((list(range(i, left)), list(range(j, right))))
        i, j = left, right
    return runs
