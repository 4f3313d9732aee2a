"""`python -m einsumc`: the versions, and the driver and GPUs that are found."""

from __future__ import annotations

import argparse
import importlib.metadata
import platform
from collections.abc import Iterator

from . import _native
from ._arrays import _devices
from ._programs import _placement
from ._programs._cache import cache_info


def _describe_gpus() -> Iterator[tuple[str, str]]:
    try:
        path, version, count = _native.describe_driver()
    except RuntimeError as error:
        yield "GPU", f"none found: {error}"
        return
    yield "driver", f"{path}, for CUDA {version // 1000}.{version % 1000 // 10}"
    for ordinal in range(count):
        try:
            gpu = _native.open_gpu(ordinal)
            size = f"{gpu.memory_bytes / 2**30:.0f} GiB"
            yield f"gpu:{ordinal}", f"{gpu.name}, {size}, {_devices.target_of(gpu)}"
        except (RuntimeError, MemoryError) as error:
            yield f"gpu:{ordinal}", f"unusable: {error}"


def _describe() -> Iterator[tuple[str, str]]:
    yield "einsumc", _native.compiler_version
    yield "Python", platform.python_version()
    for package in ("numpy", "ml_dtypes", "torch", "opt_einsum", "mpi4py"):
        try:
            yield package, importlib.metadata.version(package)
        except importlib.metadata.PackageNotFoundError:
            yield package, "not installed"
    yield (
        "libdevice",
        _native.find_libdevice() or "none found, so jit has no math functions",
    )
    yield from _describe_gpus()
    try:
        yield "simulator", _placement.simulator().name
    except RuntimeError as error:
        yield "simulator", f"unusable: {error}"
    try:
        yield "cache", cache_info().folder or "in memory only"
    except ValueError as error:
        yield "cache", f"unusable: {error}"


if __name__ == "__main__":
    argparse.ArgumentParser("python -m einsumc", description=__doc__).parse_args()
    for name, value in _describe():
        print(f"{name:11}{value}")
