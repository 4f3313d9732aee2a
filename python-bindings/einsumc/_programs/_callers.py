"""Tells the user's stack frames from those of libraries."""

from __future__ import annotations

import sys
import warnings
from typing import Any


def package_of(scope: dict[str, Any]) -> str:
    """The top-level package of the module whose globals are `scope`."""
    return str(scope.get("__name__")).partition(".")[0]


def is_users(scope: dict[str, Any]) -> bool:
    """Whether a frame with these globals runs the caller's own code."""
    return package_of(scope) not in ("einsumc", "numpy")


def warn(message: str, category: type[Warning]) -> None:
    """Warns at the line that called the package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and package_of(frame.f_globals) == "einsumc":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
