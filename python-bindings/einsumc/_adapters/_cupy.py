"""CuPy's allocator."""

from __future__ import annotations

import sys
from typing import Any

from .._arrays import _layout, _types
from .._arrays._layout import Shape, Strides
from .._arrays._libraries import Allocator, Library
from .._native import Device


class CuPy(Library):
    has_allocator = True

    def allocator(
        self, type: str, shape: Shape, strides: Strides, device: Device
    ) -> Allocator:
        cupy, dtype = sys.modules["cupy"], _types.to_numpy(type)
        span = _layout.span(shape, strides)
        byte_strides = tuple(dtype.itemsize * stride for stride in strides)

        def allocate(stream: int) -> Any:
            with cupy.cuda.Device(device.ordinal):
                memory = cupy.cuda.alloc(dtype.itemsize * len(span))
                if span.start:
                    memory -= dtype.itemsize * span.start
                return cupy.ndarray(shape, dtype, memory, byte_strides)

        return allocate

    def adopter(self, like: Any) -> None:
        return None
