"""Writes reports by the rules of einsum/Compiler/OutputFiles.h.

einsum-bench runs with the standard library alone, so it cannot call that code.
"""

import contextlib
import errno
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from .suites import BenchError

#: How the files start whose names einsum-bench chooses, in every release.
MARKS = {
    "results.json": rb'\{"version": \d+, "complete": ',
    "results.md": rb"# einsumc \S+ on the ",
    "results.svg": rb"<svg [^>]*><style>text \{ font: 11px sans-serif; fill: #222 \}",
}


def check_output(path: Path, inputs: Iterable[Path], mark: bytes = b"") -> None:
    """Refuses an input, a path that cannot be written, and a file without `mark`."""
    place = Path(os.path.realpath(path))
    nearest = next(each for each in (path, place, *place.parents) if each.exists())
    cause = None
    if place.is_file():
        for source in inputs:
            if source.exists() and source.samefile(place):
                raise BenchError(f"cannot write '{path}': it is the input '{source}'")
    if place.is_dir():
        cause = os.strerror(errno.EISDIR)
    elif nearest not in (path, place) and not nearest.is_dir():
        cause = os.strerror(errno.ENOTDIR)
    elif not os.access(nearest, os.W_OK):
        cause = os.strerror(errno.EACCES)
    elif mark and nearest in (path, place) and not starts_with(place, mark):
        cause = (
            "einsumc did not write the file that is there; move it, or choose "
            "another folder"
        )
    if cause:
        raise BenchError(f"cannot write '{path}': {cause}")


def starts_with(path: Path, mark: bytes) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.match(mark, file.read(1000)))


def check_results(folder: Path, inputs: Iterable[Path] = ()) -> None:
    inputs = list(inputs)
    for name, mark in MARKS.items():
        check_output(folder / name, inputs, mark)


def replace_file(path: Path, text: str) -> None:
    """Leaves the old file as it was unless the new one is whole."""
    data = text.encode(errors="replace")
    is_descriptor = re.fullmatch(r"/dev/std...|/dev/fd/\d+", str(path))
    if is_descriptor or (path.exists() and not path.is_file()):
        with path.open("ab") as file:
            file.write(data)
        return
    place = Path(os.path.realpath(path))
    place.parent.mkdir(parents=True, exist_ok=True)
    draft = place.with_name(f"{os.urandom(8).hex()}.draft")
    old = place.stat() if place.exists() else None
    try:
        draft.touch(0o600 if old else 0o666, exist_ok=False)
        draft.write_bytes(data)
        if old:
            with contextlib.suppress(PermissionError):
                os.chown(draft, -1, old.st_gid)
                os.chown(draft, old.st_uid, -1)
            # It also copies the access control list, and times that are now stale.
            shutil.copystat(place, draft)
            os.utime(draft)
        draft.replace(place)
    finally:
        draft.unlink(missing_ok=True)
