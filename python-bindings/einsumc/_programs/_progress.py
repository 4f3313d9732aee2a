"""One line on a terminal, for a search that takes over a second."""

from __future__ import annotations

import sys
import time

_QUIET_SECONDS = 1
_CLEAR_LINE = "\r\x1b[K"


class Progress:
    def __init__(self) -> None:
        self.start = time.monotonic()
        self.is_shown = False

    def __call__(self, fraction: float, log2_cost: float) -> None:
        is_long = time.monotonic() - self.start >= _QUIET_SECONDS
        if is_long and sys.stderr is not None and sys.stderr.isatty():
            self.is_shown = True
            line = f"searching for an order: {fraction:4.0%}, cost 2^{log2_cost:.2f}"
            print(_CLEAR_LINE + line, end="", file=sys.stderr, flush=True)

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *error: object) -> None:
        if self.is_shown:
            print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)
