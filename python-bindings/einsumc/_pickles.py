"""The names that pickles store.

A pickle names each function and class with its module. Here all are named as members
of `einsumc` itself, so that moving the code cannot break a stored pickle.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import Any

from ._programs._cache import CacheInfo
from ._programs._kernel import _from_bytes
from ._tracing._jit import _bind, _restore

#: What pickles name beside the public names. None of these may be renamed.
_PRIVATE: tuple[Any, ...] = (CacheInfo, _from_bytes, _bind, _restore)
#: Pickles of releases 0.1 and 0.2 look for the same names in these modules.
_OLD_MODULES = (
    "_cache", "_devices", "_einsum", "_execute", "_functions", "_jit", "_kernel",
    "_order",
)  # fmt: skip


def install(name: str, public: Iterable[str]) -> None:
    package = sys.modules[name]
    for member in (*_PRIVATE, *(getattr(package, each) for each in public)):
        member.__module__ = name
        setattr(package, member.__name__, member)
    for old in _OLD_MODULES:
        sys.modules[f"{name}.{old}"] = package
