"""Keeps the disk cache within its size. Other processes may do so at the same time.

Listing a full cache takes longer than many compilations. So a folder with many entries
has a tally: a file whose length counts their bytes. Processes append to it, which needs
no lock, and list the folder only when it passes the limit.
"""

from __future__ import annotations

import contextlib
import os
import re
import time

_TALLY = "einsumc.tally"
#: With the tally, the only files in the cache's folder that are ever removed.
_OWN_FILE = re.compile(r"[0-9a-f]{64}\.cached|[0-9a-f]{16}\.draft")
#: An unfinished file this old belongs to a process that died.
_ABANDONED_SECONDS = 3600
#: So many files are quick to list at every compilation.
_FEW_FILES = 256
#: What each byte of the tally stands for.
_UNIT_BYTES = 256


def _list(folder: str) -> list[str]:
    return list(filter(_OWN_FILE.fullmatch, os.listdir(folder)))


def _add_to_tally(folder: str, size: int, mode: str = "ab") -> int:
    """Gives the bytes that the tally then stands for."""
    with open(os.path.join(folder, _TALLY), mode, buffering=0) as tally:
        tally.write(bytes(-(-size // _UNIT_BYTES)))
        return os.fstat(tally.fileno()).st_size * _UNIT_BYTES


def _estimate_bytes(folder: str, names: list[str]) -> int:
    """Names are hashes, so any of them are a fair sample."""
    sample, total = names[:: len(names) // _FEW_FILES], 0
    for name in sample:
        with contextlib.suppress(FileNotFoundError):
            total += os.path.getsize(os.path.join(folder, name))
    return total * len(names) // len(sample)


def trim(folder: str, limit: int) -> None:
    """Removes the least recently used entries, and counts the rest anew."""
    entries = []
    for name in _list(folder):
        path = os.path.join(folder, name)
        with contextlib.suppress(FileNotFoundError):
            status = os.stat(path)
            if name.endswith(".cached"):
                entries.append((status.st_mtime_ns, status.st_size, path))
            elif time.time() - status.st_mtime > _ABANDONED_SECONDS:
                os.remove(path)
    total = sum(size for _, size, _ in entries)
    if len(entries) > _FEW_FILES:
        # This leaves room for many more before the next listing.
        limit -= limit // 8
    entries.sort(reverse=True)
    while entries and (total > limit or limit == 0):
        _, size, path = entries.pop()
        total -= size
        with contextlib.suppress(FileNotFoundError):
            os.remove(path)
    if len(entries) > _FEW_FILES:
        _add_to_tally(folder, total, "wb")
        return
    with contextlib.suppress(FileNotFoundError):
        os.remove(os.path.join(folder, _TALLY))


def make_room(folder: str, size: int, limit: int) -> None:
    """Follows the storing of an entry of `size` bytes."""
    if not os.path.exists(os.path.join(folder, _TALLY)):
        names = _list(folder)
        if len(names) <= _FEW_FILES:
            return trim(folder, limit)
        size = _estimate_bytes(folder, names)
    if _add_to_tally(folder, size) > limit:
        trim(folder, limit)
