"""The names of devices."""

from __future__ import annotations

from .. import _native
from .._native import Device


def target_of(device: Device) -> str:
    return _native.target_for(device.architecture)


def name_of(device: Device) -> str:
    """The name that `device=` takes."""
    if device.has_default_driver:
        return f"gpu:{device.ordinal}"
    return f"sim:{target_of(device)}"
