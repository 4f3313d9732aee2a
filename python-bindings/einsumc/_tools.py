"""The command-line programs, run from the package's one copy of the compiler."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable

from . import _native


def _run(main: Callable[[list[bytes]], int]) -> int:
    # Python's handler would not run until the program had ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return main([os.fsencode(argument) for argument in sys.argv])


def einsum_compile() -> int:
    return _run(_native.compile_main)


def einsum_opt() -> int:
    return _run(_native.opt_main)


def einsum_run() -> int:
    return _run(_native.run_main)


def einsum_translate() -> int:
    return _run(_native.translate_main)
