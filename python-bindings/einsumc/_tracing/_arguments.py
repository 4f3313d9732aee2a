"""Sorts the arguments of a function under `jit`: arrays, run-time scalars, the rest."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._arrays import _specs

#: Positional arguments of these types are given by each call.
_SCALARS = {float: "f64", complex: "c128"}
#: Equal values of one of these types cannot be told apart.
_EXACT = {int, bool, str, type(None)}
_ARRAY_PROTOCOLS = (
    "__dlpack__",
    "__cuda_array_interface__",
    "__array__",
    "__array_interface__",
)

#: The types met so far whose arrays may promote as Python numbers do, as JAX's may.
_WEAKLY_TYPED: set[type] = set()

#: Tells one fixed argument from another.
Fixed = tuple[Any, ...]


class Call(NamedTuple):
    args: tuple[Any, ...]
    keywords: dict[str, Any]
    #: For each of `args`: None for an array, the type of a scalar, or a `Fixed`.
    kinds: tuple[Fixed | str | None, ...]
    arrays: tuple[Any, ...]
    scalars: tuple[Any, ...]
    #: The fixed arguments whose contents a guard must check, since `key` does not.
    objects: list[Any]
    key: object


def _fix(value: Any, objects: list[Any]) -> Fixed:
    """2 equals 2.0 and 0.0 equals -0.0, but each gives a kernel of its own."""
    kind = type(value)
    if kind in _EXACT:
        return kind, value
    if kind in _SCALARS:
        return kind, repr(value)
    if kind is tuple:
        return kind, *[_fix(item, objects) for item in value]
    objects.append(value)
    return ()


@functools.lru_cache(256)
def _is_array_type(kind: type) -> bool:
    if issubclass(kind, type | tuple | str):
        return False
    if hasattr(kind, "weak_type"):
        _WEAKLY_TYPED.add(kind)
    return issubclass(kind, list) or any(hasattr(kind, p) for p in _ARRAY_PROTOCOLS)


def _is_array(value: Any) -> bool:
    """For a value whose type has no protocol of arrays."""
    if any(name in getattr(value, "__dict__", ()) for name in _ARRAY_PROTOCOLS):
        return not isinstance(value, type)
    try:
        memoryview(value)
    except TypeError:
        return False
    return True


def _has_elements(value: Any) -> bool:
    kind: type = type(value)
    return _is_array_type(kind) and not isinstance(value, list | np.generic)


def sort(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    keywords: dict[str, Any],
    has_shapes: bool = False,
) -> Call:
    """With `has_shapes`, a tuple, a string or a `TensorSpec` stands for an array."""
    if keywords and any(map(_has_elements, keywords.values())):
        bound = inspect.signature(function).bind(*args, **keywords)
        args, keywords = bound.args, bound.kwargs
        for name, value in keywords.items():
            if _has_elements(value):
                raise TypeError(
                    f"{name}= is fixed in the kernel, so it cannot be a "
                    f"{type(value).__name__}; pass arrays by position"
                )
    kinds: list[Fixed | str | None] = []
    arrays: list[Any] = []
    scalars = []
    objects: list[Any] = []
    weak: tuple[int, ...] = ()
    for value in args:
        kind: type = type(value)
        if kind in _SCALARS:
            kinds.append(_SCALARS[kind])
            scalars.append(value)
        elif (
            _is_array_type(kind)
            or (has_shapes and _specs.is_shape(value))
            or (kind not in _EXACT and kind is not tuple and _is_array(value))
        ):
            kinds.append(None)
            if kind in _WEAKLY_TYPED and value.weak_type:
                weak += (len(arrays),)
            arrays.append(value)
        else:
            kinds.append(_fix(value, objects))
    sorted_kinds = tuple(kinds)
    key: tuple[Any, ...] = sorted_kinds, weak
    if keywords:
        key += tuple([(name, _fix(v, objects)) for name, v in keywords.items()])
    fields = args, keywords, sorted_kinds, tuple(arrays), tuple(scalars), objects, key
    return tuple.__new__(Call, fields)
