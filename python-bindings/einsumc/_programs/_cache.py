"""Compiled programs, cached in memory and on disk."""

from __future__ import annotations

import contextlib
import os
import threading
from collections import Counter, OrderedDict
from collections.abc import Iterator
from typing import NamedTuple

from .. import _native
from .._arrays import _loans
from . import _callers, _eviction
from ._execute import CALLS, Program
from ._files import replace_files
from ._progress import Progress
from ._request import Request, to_json

_MOST_PROGRAMS = 512
#: How many copies of one traced program are kept, each naming its own source lines.
_MOST_COPIES = 16
_DEFAULT_DISK_BYTES = 256 << 20


class CacheInfo(NamedTuple):
    """What this process has compiled and loaded, and where the disk cache is."""

    compilations: int
    disk_hits: int
    folder: str | None


class _Slot:
    """Holds one program. Threads that want it wait for the one that compiles."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.compiled: _native.Program | None = None
        #: By the `user_lines` of the request.
        self.programs: dict[tuple[str, ...], Program] = {}


_lock = threading.Lock()
_slots: OrderedDict[tuple[Request, str], _Slot] = OrderedDict()
_counts: Counter[str] = Counter()
_unusable_folders: set[str] = set()


def _disk_limit() -> int:
    text = os.environ.get("EINSUM_CACHE_SIZE")
    try:
        return _native.parse_byte_count(text) if text else _DEFAULT_DISK_BYTES
    except ValueError as error:
        raise ValueError(f"EINSUM_CACHE_SIZE: {error}") from None


def _folder() -> str | None:
    if _disk_limit() == 0:
        return None
    if folder := os.environ.get("EINSUM_CACHE_DIR"):
        return os.path.abspath(folder)
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.join(base, "einsumc") if os.path.isabs(base) else None


def _load(path: str, key: str) -> _native.Program | None:
    """Gives nothing for an entry that is missing, damaged or of another key."""
    try:
        with open(path, "rb") as file:
            program = _native.Program(file.read())
    except (OSError, ValueError):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    return program if program.note("cache key") == key else None


def _store(folder: str, path: str, data: bytes) -> None:
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        if len(data) <= _disk_limit():
            replace_files({path: data})
        _eviction.make_room(folder, len(data), _disk_limit())
    except OSError as error:
        if folder not in _unusable_folders:
            _unusable_folders.add(folder)
            _callers.warn(
                f"kernels cannot be cached in {folder} ({error}); set "
                "EINSUM_CACHE_DIR, or EINSUM_CACHE_SIZE=0 for no disk cache",
                RuntimeWarning,
            )


def _identify_libdevice() -> object:
    """Traced functions take their math functions from this file."""
    path = _native.find_libdevice()
    if not path or not os.path.exists(path):
        return None
    return path, os.path.getmtime(path)


def _load_or_compile(request: Request, convention: str) -> _native.Program:
    import hashlib

    notes = {"python request": to_json(request), "python convention": convention}
    libdevice = _identify_libdevice() if isinstance(request.source, str) else None
    text = to_json([_native.compiler_version, libdevice, notes])
    key = notes["cache key"] = hashlib.sha256(text.encode()).hexdigest()
    folder = _folder()
    path = os.path.join(folder or "", key + ".cached")
    if folder and (program := _load(path, key)):
        _counts["disk_hits"] += 1
        return program
    with Progress() as progress:
        data = _native.compile(request, notes, progress)
    _counts["compilations"] += 1
    if folder:
        _store(folder, path, data)
    return _native.Program(data)


@contextlib.contextmanager
def _located_errors(request: Request) -> Iterator[None]:
    """Makes the compiler's errors name the user's line."""
    try:
        yield
    except (ValueError, RuntimeError) as error:
        if len(error.args) != 1:
            raise
        if isinstance(request.source, str):
            error.args = (request.locate(str(error)),)
        elif line := _callers.users_line():
            error.args = (f"{line}: {error}",)
        raise


def get_program(request: Request, convention: str = "") -> Program:
    """Compiles at most once. `convention` is kept with the program as a note."""
    lines, unlocated = request.user_lines, request._replace(user_lines=())
    key = (unlocated, convention)
    with _lock:
        slot = _slots.pop(key, None) or _Slot()
        _slots[key] = slot
        if len(_slots) > _MOST_PROGRAMS:
            _slots.popitem(last=False)
    with slot.lock:
        if slot.compiled is None:
            with _located_errors(request):
                slot.compiled = _load_or_compile(unlocated, convention)
        if lines not in slot.programs:
            if len(slot.programs) == _MOST_COPIES:
                slot.programs.clear()
            native = slot.compiled
            if lines:
                native = native.relocated(request.locate, to_json(request))
            slot.programs[lines] = Program(native)
        return slot.programs[lines]


def cache_info() -> CacheInfo:
    """Counts this process's compilations and loads from the disk cache."""
    return CacheInfo(_counts["compilations"], _counts["disk_hits"], _folder())


def clear_cache(disk: bool = False) -> None:
    """Forgets the kernels in memory, and with `disk=True` those on disk too.

    It waits for the GPUs that ran them, so do not call it during a capture, and
    gives the free memory of einsumc's pool back to the system.
    """
    CALLS.clear()
    with _lock:
        _slots.clear()
    _loans.collect()
    _native.release_all()
    if disk and (folder := _folder()) and os.path.isdir(folder):
        _eviction.trim(folder, 0)


def _renew_locks() -> None:
    """A forked child has none of the threads that may have held them."""
    global _lock
    _lock = threading.Lock()
    for slot in _slots.values():
        slot.lock = threading.Lock()


os.register_at_fork(after_in_child=_renew_locks)
