"""Moves `einsum` to a kernel with run-time extents when an extent keeps changing.

Einsums that differ only in their extents and strides are one family. Its first
members get a kernel each. Once one of its numbers has taken several values of
about the same size, every number that has ever changed is left to run time. A
sweep over powers of two therefore stays static, and a growing cache does not.
"""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Iterator

from ._request import Dynamic, Einsum, Tensor

#: How many values of about the same size a number takes before it is dynamic.
_PATIENCE = 3
_MOST_FAMILIES = 1024
_MOST_MEMBERS = 256


def _typical(value: int) -> int:
    """The power of four that is within a factor of two of `value`."""
    return int(4 ** max(1, abs(value).bit_length() // 2))


def _numbers(einsum: Einsum) -> list[int]:
    """The extents and strides that may change.

    Extents of 0 and 1 change what is computed, and strides of 0 and 1 change
    how it is best loaded, so those are part of the family.
    """
    return [
        number
        for tensor in (*einsum.operands, einsum.result)
        for number in (*tensor.shape, *tensor.strides)
        if isinstance(number, int) and abs(number) > 1
    ]


def _relax(einsum: Einsum, typical: Iterator[int | None]) -> Einsum:
    """Leaves to run time each of the `_numbers` that gets a typical value."""

    def take(number: object) -> int | None:
        return next(typical) if isinstance(number, int) and abs(number) > 1 else None

    def relax(tensor: Tensor) -> Tensor:
        shape = tuple(Dynamic(t) if (t := take(n)) else n for n in tensor.shape)
        strides = tuple(None if take(s) else s for s in tensor.strides)
        return tensor._replace(shape=shape, strides=strides)

    operands = tuple(map(relax, einsum.operands))
    return einsum._replace(operands=operands, result=relax(einsum.result))


class _Family:
    def __init__(self, count: int) -> None:
        self.values: list[set[int]] = [set() for _ in range(count)]
        self.is_restless = False
        #: Earlier choices stand, so that equal inputs keep giving equal bits.
        self.members: OrderedDict[Einsum, Einsum] = OrderedDict()

    def choose(self, einsum: Einsum, numbers: list[int]) -> Einsum:
        if einsum not in self.members:
            self.members[einsum] = self._decide(einsum, numbers)
        self.members.move_to_end(einsum)
        if len(self.members) > _MOST_MEMBERS:
            self.members.popitem(last=False)
        return self.members[einsum]

    def _decide(self, einsum: Einsum, numbers: list[int]) -> Einsum:
        for seen, number in zip(self.values, numbers):
            if len(seen) < 2 or not self.is_restless:
                seen.add(number)
                alike = sum(_typical(value) == _typical(number) for value in seen)
                self.is_restless |= alike > _PATIENCE
        if not self.is_restless:
            return einsum
        pairs = zip(self.values, numbers)
        return _relax(einsum, (_typical(n) if len(s) > 1 else None for s, n in pairs))


_lock = threading.Lock()
_families: OrderedDict[Einsum, _Family] = OrderedDict()


def generalize(einsum: Einsum) -> Einsum:
    """Gives the einsum to compile for a call of static shapes."""
    numbers = _numbers(einsum)
    pattern = _relax(einsum, iter([1] * len(numbers)))
    with _lock:
        if pattern not in _families:
            _families[pattern] = _Family(len(numbers))
        _families.move_to_end(pattern)
        if len(_families) > _MOST_FAMILIES:
            _families.popitem(last=False)
        return _families[pattern].choose(einsum, numbers)


def forget() -> None:
    with _lock:
        _families.clear()
