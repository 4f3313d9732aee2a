"""What a kernel is compiled for: the type, shape and strides of each array."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from .. import _native
from . import _layout, _libraries, _types
from ._libraries import Operand


@dataclasses.dataclass(frozen=True)
class Dynamic:
    """An extent that each call gives. It never broadcasts.

    `typical` is the value that the order and the schedule are chosen for. The
    others are promises, and a call that breaks one is refused.
    """

    typical: int | None = None
    min: int | None = None
    max: int | None = None
    multiple_of: int | None = None

    def __post_init__(self) -> None:
        for name, value in list(vars(self).items()):
            if value is not None:
                object.__setattr__(self, name, operator.index(value))


Extent = int | Dynamic


@dataclasses.dataclass(frozen=True)
class TensorSpec:
    """Stands for an array in `compile`, where a bare shape says too little.

    `strides` are in elements, and `None` among them is given by each call.
    """

    shape: Sequence[int | Dynamic | None] | str
    dtype: Any = None
    strides: Sequence[int | None] | None = None


class Tensor(NamedTuple):
    type: str
    shape: tuple[Extent, ...]
    #: Empty for C order. None is a run-time stride.
    strides: tuple[int | None, ...] = ()
    #: The promised alignment in bytes, or 0 for one element.
    alignment: int = 0
    conjugate: bool = False

    def is_dense(self, order: str) -> bool:
        strides = self.strides or dense_strides(self.shape, "C")
        wanted = dense_strides(self.shape, order)
        return all(n == 1 or a == b for n, a, b in zip(self.shape, strides, wanted))


def dense_strides(shape: tuple[Extent, ...], order: str) -> tuple[int | None, ...]:
    """Strides that depend on a run-time extent are None."""
    if order == "F":
        return dense_strides(shape[::-1], "C")[::-1]
    strides: list[int | None] = []
    stride: int | None = 1
    for extent in reversed(shape):
        strides.append(stride)
        stride = stride * max(extent, 1) if stride and isinstance(extent, int) else None
    return tuple(reversed(strides))


def describe(operand: Operand, is_output: bool = False) -> Tensor:
    """The layout that an array has on the device, or will have once copied."""
    view = operand.view
    strides, alignment = view.steps, _layout.alignment(view.address)
    if view.on_host:
        alignment = _layout.USEFUL_ALIGNMENT
        if is_output or _layout.is_sparse(view.shape, strides):
            order = _layout.nearest_order(view.shape, strides)
            strides = _layout.dense(view.shape, order)
    alignment = max(alignment, _types.size_of(view.type))
    strides = _layout.canonical(view.shape, strides)
    return Tensor(view.type, view.shape, strides, alignment, operand.conjugate)


def _parse_shape(name: str, shape: Any) -> tuple[Extent, ...]:
    if isinstance(shape, str):
        parsed, *more = _native.parse_shapes(shape)
        if more:
            raise ValueError(f"{name}: '{shape}' is more than one shape")
        return tuple(e if isinstance(e, int) else Dynamic(*e) for e in parsed)
    extents: list[Extent] = []
    for extent in shape:
        if extent is None or isinstance(extent, Dynamic):
            extents.append(extent or Dynamic())
        elif isinstance(extent, str) and len(one := _parse_shape(name, extent)) == 1:
            extents.append(one[0])
        elif not hasattr(extent, "__index__"):
            raise TypeError(f"{name}: {extent!r} in the shape {shape} is not an extent")
        elif operator.index(extent) < 0:
            raise ValueError(
                f"{name} has the negative extent {extent}; None is a run-time extent"
            )
        else:
            extents.append(operator.index(extent))
    return tuple(extents)


def is_shape(given: Any) -> bool:
    return isinstance(given, tuple | list | str | TensorSpec)


def describe_example(
    name: str, given: Any, default_type: str, is_output: bool = False
) -> tuple[Tensor, _native.Device | None]:
    """Reads an array or a shape that stands for later arrays of its layout."""
    if not is_shape(given):
        if _libraries.is_tracked(given):
            given = given.detach()
        operand = _libraries.read(name, given)
        return describe(operand, is_output)._replace(alignment=0), operand.view.place
    spec = given if isinstance(given, TensorSpec) else TensorSpec(given)
    shape = _parse_shape(name, spec.shape)
    element = default_type if spec.dtype is None else _types.parse_type(spec.dtype)
    if spec.strides is None:
        return Tensor(element, shape), None
    if len(spec.strides) != len(shape):
        raise ValueError(
            f"{name} has {len(shape)} axes but {len(spec.strides)} strides"
        )
    strides = tuple(None if s is None else operator.index(s) for s in spec.strides)
    return Tensor(element, shape, strides), None
