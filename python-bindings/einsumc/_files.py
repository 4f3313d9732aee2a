"""Writes files so that a failure or a crash leaves the earlier ones whole."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping


def replace_files(contents: Mapping[str, bytes]) -> None:
    """Writes each file beside its place, and renames once all are written."""
    moves: dict[str, str] = {}
    try:
        for path, data in contents.items():
            if os.path.exists(path) and not os.path.isfile(path):
                # A device or a pipe must not be replaced, and a folder cannot be.
                with open(path, "wb") as file:
                    file.write(data)
                continue
            place = os.path.realpath(path)
            draft = os.path.join(os.path.dirname(place), f"{os.urandom(8).hex()}.draft")
            try:
                with open(draft, "xb") as file:
                    moves[draft] = place
                    file.write(data)
            except OSError as error:
                raise OSError(error.errno, error.strerror, path) from None
        for draft, place in moves.items():
            os.replace(draft, place)
    finally:
        for draft in moves:
            with contextlib.suppress(FileNotFoundError):
                os.remove(draft)
