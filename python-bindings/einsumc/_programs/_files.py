"""Writes files by the rules of einsum/Compiler/OutputFiles.h."""

from __future__ import annotations

import errno
import os
from collections.abc import Mapping, Sequence

from .. import _native


def replace_files(contents: Mapping[str, bytes], inputs: Sequence[str] = ()) -> None:
    """Replaces all of the files or none. As with `open`, their folders must exist."""
    for path in contents:
        if not os.path.exists(os.path.dirname(path) or os.curdir):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
    _native.write_files(contents, inputs, chosen_names=False)
