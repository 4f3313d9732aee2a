"""Device arrays that another library has taken through DLPack.

A library gives an array back once it has queued its last use, which may not have
run yet. The array's memory is freed on the array's own stream, so that stream must
first wait for the library's.
"""

from __future__ import annotations

import contextlib
import functools
import sys
from collections import deque
from typing import Any

import numpy as np

from .._native import Device, View

#: What XLA has given back, with its device and its own stream.
_from_xla: deque[tuple[View, Device, int]] = deque()


class _Loan:
    """Lives as long as the consumer holds the array."""

    def __init__(self, array: View, device: Device, own: int, consumer: int) -> None:
        self.array, self.device, self.own, self.consumer = array, device, own, consumer
        self.is_to_xla = _calling_package() == "jax"
        # CuPy destroys a stream with its object, which its arrays do not hold.
        cupy = sys.modules.get("cupy")
        self.cupy_stream = cupy and cupy.cuda.get_current_stream(device.ordinal)

    def __del__(self) -> None:
        if not self._order_streams():
            self.device.keep_until_idle(self.array)
        elif self.is_to_xla:
            # XLA may hold its own locks here, so JAX is called later.
            _from_xla.append((self.array, self.device, self.own))

    def _order_streams(self) -> bool:
        """Fails during a capture, whose edge no event may cross."""
        try:
            if any(map(self.device.is_capturing, (self.own, self.consumer))):
                return False
            self.device.order_after(self.own, self.consumer)
        except RuntimeError:
            return False
        return True


def _calling_package() -> str:
    """The package that called `__dlpack__`, perhaps through a wrapper's."""
    frame = sys._getframe()
    while frame.f_back and (
        frame.f_globals is globals() or frame.f_code.co_name == "__dlpack__"
    ):
        frame = frame.f_back
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def lend(array: View, device: Device, own: int, consumer: int) -> View:
    """The view to export of an array on the stream `own`, for the stream `consumer`."""
    loan = _Loan(array, device, own, consumer)
    return View(array.address, array.type, array.shape, array.steps, device, own, loan)


@functools.cache
def _jax_scalar(ordinal: int) -> Any:
    jax = sys.modules["jax"]
    gpus = jax.local_devices(backend="gpu")
    gpu = next(gpu for gpu in gpus if gpu.local_hardware_id == ordinal)
    return jax.device_put(np.float32(0), gpu)


def _order_after_xla(device: Device, stream: int) -> None:
    """XLA computes on another stream than the one that it names to `__dlpack__`.

    A new result follows all earlier work there, and DLPack makes `stream` wait for it.
    """
    with sys.modules["jax"].ensure_compile_time_eval():
        result = -_jax_scalar(device.ordinal)
    result.__dlpack__(stream=stream or 1)


def collect() -> None:
    """Frees what XLA has given back, in the order of XLA's work."""
    if not _from_xla:
        return
    returned: dict[tuple[Device, int], list[View]] = {}
    # Other threads add to the queue and take from it meanwhile.
    with contextlib.suppress(IndexError):
        while True:
            array, device, stream = _from_xla.popleft()
            returned.setdefault((device, stream), []).append(array)
    for (device, stream), arrays in returned.items():
        is_ordered = False
        try:
            # A failure of JAX's is about arrays that this caller no longer has.
            with contextlib.suppress(Exception):
                if not device.is_capturing(stream):
                    _order_after_xla(device, stream)
                    is_ordered = True
        finally:
            if not is_ordered:
                device.keep_until_idle(arrays)
