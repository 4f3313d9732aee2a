"""Finds in a function's bytecode which outside names it reads, and what for."""

from __future__ import annotations

import dis
import functools
import inspect
from collections import defaultdict
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple

#: The attributes that are taken of a value. "" stands for any other use of it.
Uses = frozenset[str]
ANY: Uses = frozenset([""])

_ATTRIBUTE_LOADS = {"LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM"}
_GLOBAL_LOADS = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"}
#: Code that has one of these names may read attributes that it does not name.
REFLECTIVE = {
    "getattr", "hasattr", "vars", "dir", "attrgetter", "methodcaller", "__dict__",
    "__getattribute__", "AttributeError", "format", "format_map",
}  # fmt: skip
_MAKE_TEXT = {"str", "repr", "format"}


class Reads(NamedTuple):
    """What one function reads, with the functions that are defined inside it."""

    globals: dict[str, Uses]
    #: Its parameters, its locals and the variables of its closure.
    variables: dict[str, Uses]
    #: The attributes of any object.
    attributes: dict[str, Uses]
    #: With a leading dot for each level of a relative import.
    imports: frozenset[str]
    is_reflective: bool
    #: Whether it may turn an object into text.
    makes_text: bool


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in filter(inspect.iscode, code.co_consts):
        yield from _codes(constant)


def _duplicates(op: dis.Instruction) -> bool:
    """Whether `op` copies the top of the stack, as `a.b += c` does."""
    return op.opname == "DUP_TOP" or (op.opname, op.arg) == ("COPY", 1)


def _is_in_place(op: dis.Instruction) -> bool:
    is_operator = op.opname == "BINARY_OP" and op.argrepr.endswith("=")
    return is_operator or op.opname.startswith("INPLACE_")


def _uses(following: list[dis.Instruction]) -> list[str]:
    """What the three instructions after a load do with its value."""
    if following and following[0].opname in _ATTRIBUTE_LOADS:
        return [following[0].argval]
    if len(following) < 3:
        return [""]
    first, second, third = following
    if _duplicates(first) and second.opname in _ATTRIBUTE_LOADS:
        return [second.argval]
    is_key = first.opname in ("LOAD_CONST", "LOAD_SMALL_INT", "LOAD_FAST")
    # `a[b] += c` copies both a and b.
    copies = [(op.opname, op.arg) for op in (second, third)]
    is_update = second.opname == "DUP_TOP_TWO" or copies == [("COPY", 2)] * 2
    return [] if is_key and is_update else [""]


@functools.lru_cache(1024)
def reads_of(function: CodeType) -> Reads:
    """A counter that is only ever updated, as by `n += 1`, is not read."""
    tables: list[dict[str, list[str]]] = [defaultdict(list) for _ in range(3)]
    globals, variables, attributes = tables
    imports, is_reflective, makes_text = set(), False, False
    for code in _codes(function):
        ops = [op for op in dis.get_instructions(code) if op.opname != "EXTENDED_ARG"]
        is_reflective |= not REFLECTIVE.isdisjoint(code.co_names)
        makes_text |= not _MAKE_TEXT.isdisjoint(code.co_names)
        makes_text |= any(op.opname.startswith("FORMAT_") for op in ops)
        for i, op in enumerate(ops):
            kind, name = op.opname, op.argval
            uses = _uses(ops[i + 1 : i + 4])
            if kind in _ATTRIBUTE_LOADS:
                attributes[name] += [] if _duplicates(ops[i - 1]) else uses
            elif kind in _GLOBAL_LOADS:
                globals[name] += uses
            elif "LOAD_FAST" in kind or ("LOAD_" in kind and "DEREF" in kind):
                # One instruction may load two locals.
                *others, last = name if isinstance(name, tuple) else [name]
                variables[last] += uses
                for other in others:
                    variables[other].append("")
            elif kind in ("STORE_GLOBAL", "STORE_DEREF") and _is_in_place(ops[i - 1]):
                earlier = (globals if kind == "STORE_GLOBAL" else variables)[name]
                if "" in earlier:
                    earlier.remove("")
            elif kind == "IMPORT_NAME":
                imports.add("." * ops[i - 2].argval + name)
            elif kind == "MATCH_CLASS":
                is_reflective = True
    first, second, third = (
        {name: frozenset(uses) for name, uses in table.items() if uses}
        for table in tables
    )
    return Reads(first, second, third, frozenset(imports), is_reflective, makes_text)
