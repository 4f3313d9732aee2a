"""numba's device arrays."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

from .._arrays._libraries import Library


class Numba(Library):
    def adopter(self, like: Any) -> Callable[[Any], Any]:
        return functools.partial(sys.modules["numba.cuda"].as_cuda_array, sync=False)
