"""Chooses where a call runs."""

from __future__ import annotations

import os
from collections.abc import Iterable

from .. import _native
from .._arrays._devices import name_of, target_of
from .._native import Device
from ._callers import warn

#: The units of `Program.work` that the simulator does in about ten seconds.
_SIMULATOR_BUDGET = 2e9
_has_warned = False


class SimulatorWarning(UserWarning):
    """No GPU was found, so a small job runs on the simulator."""


def simulator(target: str | None = None) -> Device:
    folder = os.path.dirname(_native.__file__)
    path = os.fsencode(os.path.join(folder, "libeinsum_sim.so"))
    return _native.open_simulator(path, target)


def _parse(device: object) -> tuple[str, str]:
    kind, colon, detail = str(device).strip().lower().partition(":")
    if kind in ("gpu", "cuda") and (not colon or detail.isdecimal()):
        return "gpu", detail
    if kind == "sim" and "," not in detail:
        return kind, _native.parse_targets(detail)[0] if colon else ""
    raise ValueError(
        f"unknown device {device!r}; use 'gpu', 'gpu:1', 'sim' or 'sim:sm_80'"
    )


def _describe(what: str, device: Device) -> str:
    return f"{what} is on {name_of(device)} ({device.name})"


def _matches(device: Device, kind: str, detail: str) -> bool:
    if kind == "sim":
        return device.is_simulated and detail in ("", target_of(device))
    return device.has_default_driver and (not detail or int(detail) == device.ordinal)


class Placement:
    """The device of a call, from its `device=` and from where its arrays are.

    `target` is the chip to simulate when nothing else says which.
    """

    def __init__(
        self,
        device: object,
        arrays: Iterable[tuple[str, Device | None]] = (),
        target: str | None = None,
    ) -> None:
        #: Why no GPU was found, if the simulator stands in unasked.
        self.missing_gpu: str | None = None
        kind, detail = ("", "") if device is None else _parse(device)
        placed = [(what, place) for what, place in arrays if place is not None]
        if placed:
            self.device = placed[0][1]
            first = _describe(*placed[0])
            for what, place in placed:
                if place != self.device:
                    raise ValueError(f"{first}, but {_describe(what, place)}")
            if kind and not _matches(self.device, kind, detail):
                raise ValueError(f"{first}, but device={device!r}")
            return
        if kind != "sim":
            try:
                self.device = _native.open_gpu(min(int(detail or 0), 2**31 - 1))
                return
            except RuntimeError as error:
                if kind:
                    raise RuntimeError(f"no GPU was found: {error}") from None
                self.missing_gpu = str(error)
        if os.environ.get("EINSUM_SIM_TARGET"):
            target = None
        self.device = simulator(detail or target)

    def admit(self, work: float) -> None:
        """Warns about a job that the simulator takes unasked, or refuses it."""
        global _has_warned
        if self.missing_gpu is None:
            return
        if work > _SIMULATOR_BUDGET:
            raise RuntimeError(
                f"no GPU was found ({self.missing_gpu}), and this job would take the "
                f"simulator about {10 * work / _SIMULATOR_BUDGET:,.0f} seconds; "
                'pass device="sim" to run it there anyway'
            )
        if not _has_warned:
            warn(
                f"no GPU was found ({self.missing_gpu}), so small jobs run on the "
                'simulator, which is slow; pass device="sim" to ask for that',
                SimulatorWarning,
            )
            _has_warned = True


def choose_targets(
    target: str | Iterable[str] | None,
    device: object,
    arrays: Iterable[tuple[str, Device | None]],
) -> tuple[str, ...]:
    """The targets of `compile`: those named, else the chip at hand."""
    if target is not None:
        names = [target] if isinstance(target, str | int) else target
        return _native.parse_targets(",".join(map(str, names)))
    placement = Placement(device, arrays)
    return (
        _native.default_target
        if placement.missing_gpu
        else target_of(placement.device),
    )
