"""A case as the peers see it, and the check of their results against NumPy."""

import math
import random
import string
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .suites import Json

#: For each type: NumPy's name, the bytes of an element, and the error allowed
#: relative to a typical result. That of f32 is too small for TF32 to pass.
TYPES = {
    "f16": ("float16", 2, 2e-2),
    "bf16": ("bfloat16", 2, 1e-1),
    "tf32": ("float32", 4, 1e-2),
    "f32": ("float32", 4, 3e-4),
    "f64": ("float64", 8, 1e-10),
    "c64": ("complex64", 8, 3e-4),
    "c128": ("complex128", 16, 1e-10),
}
OTHER_NAMES = {name: key for key, (name, _, _) in TYPES.items() if key != "tf32"}
#: The keys of a case that change what is computed.
VARIATIONS = ("layouts", "conjugate", "alpha_beta", "out_dtype")
SAMPLED_LABELS = 6
WRONG = {"status": "wrong", "message": "the result differs from NumPy's"}


class Unsupported(Exception):
    """The peer cannot express the case."""


@dataclass(frozen=True)
class Problem:
    """An einsum in letters alone, with an explicit output."""

    inputs: tuple[str, ...]
    output: str
    shapes: tuple[tuple[int, ...], ...]
    dtype: str

    @staticmethod
    def of(entry: Json) -> "Problem":
        names = {n.lower() for n in entry.get("dtypes") or [entry.get("dtype", "f32")]}
        dtype = ",".join(sorted(OTHER_NAMES.get(name, name) for name in names))
        precision = entry.get("precision", "ieee")
        if (dtype, precision) == ("f32", "tf32"):
            dtype = "tf32"
        elif dtype not in TYPES or precision != "ieee":
            raise Unsupported(f"the peers are not run in {dtype} ({precision})")
        if any(entry.get(key) for key in VARIATIONS):
            raise Unsupported("the peers are run on plain, row-major einsums only")
        shapes = tuple(map(tuple, entry["shapes"]))
        if not all(map(math.prod, shapes)):
            raise Unsupported("an operand is empty")
        *inputs, output = spell_out(entry["subscripts"], shapes)
        return Problem(tuple(inputs), output, shapes, dtype)

    @property
    def subscripts(self) -> str:
        return f"{','.join(self.inputs)}->{self.output}"

    @property
    def extents(self) -> dict[str, int]:
        pairs = [pair for term in zip(self.inputs, self.shapes) for pair in zip(*term)]
        return dict(sorted(pairs))

    @property
    def output_shape(self) -> tuple[int, ...]:
        return tuple(self.extents[label] for label in self.output)

    @property
    def nbytes(self) -> int:
        """Of the operands and the result."""
        shapes = (*self.shapes, self.output_shape)
        return TYPES[self.dtype][1] * sum(map(math.prod, shapes))

    def sample(self) -> list[tuple[slice, ...]]:
        """A small box of the result, after the slices of the operands it needs."""
        generator = random.Random(0)
        boxes = {}
        for place, label in enumerate(reversed(self.output)):
            last = self.extents[label] - 1
            first = generator.randint(0, max(last - 1, 0))
            stop = last + 1 if place < SAMPLED_LABELS else first + 1
            boxes[label] = slice(first, stop, max(last - first, 1))
        whole = slice(None)
        return [
            tuple(boxes.get(x, whole) if n > 1 else whole for x, n in zip(term, shape))
            for term, shape in zip(
                (*self.inputs, self.output), (*self.shapes, self.output_shape)
            )
        ]

    def is_right(self, parts: Sequence[Any]) -> bool:
        """`parts` are the boxes of `sample`, from operands uniform in (-1, 1)."""
        is_complex = self.dtype.startswith("c")
        wide = np.complex128 if is_complex else np.float64
        *operands, result = (np.asarray(part, wide) for part in parts)
        expected = np.einsum(self.subscripts, *operands, optimize=("greedy", 10**9))
        terms = math.prod(n for x, n in self.extents.items() if x not in self.output)
        typical = math.sqrt(terms * ((1 + is_complex) / 3) ** len(operands))
        bound = TYPES[self.dtype][2] * (typical + np.abs(expected))
        return bool(np.all(np.abs(result - expected) <= bound))


def spell_out(subscripts: str, shapes: Sequence[Sequence[int]]) -> list[str]:
    """The terms and then the output, with a letter for every axis."""
    left, arrow, right = "".join(subscripts.split()).partition("->")
    terms = left.split(",")
    widths = [len(s) - len(t.replace("...", "")) for t, s in zip(terms, shapes)]
    # Characters of private use stand for the axes under an ellipsis.
    hidden = "".join(chr(0xE000 + axis) for axis in range(max(widths)))
    if not arrow:
        once = [x for x in left if x not in ".," and left.count(x) == 1]
        right = "..." + "".join(sorted(once))
    spelled = [
        term.replace("...", hidden[len(hidden) - width :])
        for term, width in zip([*terms, right], [*widths, len(hidden)])
    ]
    labels = dict.fromkeys("".join(spelled))
    if len(labels) > len(string.ascii_letters):
        raise Unsupported("there are more labels than letters")
    letters = dict(zip(labels, string.ascii_letters))
    return ["".join(letters[label] for label in term) for term in spelled]
