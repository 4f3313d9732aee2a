"""Times einsumc and each installed peer on a GPU, within a total time."""

import ctypes.util
import importlib.util
import os
import random
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from .jobs import Setting, run_entries, show_progress
from .suites import Case, Json

#: In the order of running, with each one's share of the time that is left. What
#: one does not use passes to the rest.
SHARES = {
    "einsumc": 8,
    "floor": 3,
    "torch": 4,
    "cutensor": 3,
    "cupy": 2,
    "jax": 3,
    "cutensor-jit": 3,
}
PEERS = tuple(SHARES)[1:]
#: These spend most of their time compiling, so several processes take turns on
#: the GPU. Each process gets a few cases, to repay its start.
COMPILERS = ("einsumc", "cutensor-jit")
BATCH = 8


def is_installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


def find_cutensor() -> str | None:
    """The library from NVIDIA's Python package, or else the system's."""
    for folder in sys.path:
        path = Path(folder, "cutensor", "lib", "libcutensor.so.2")
        if path.is_file():
            return str(path)
    return os.environ.get("EINSUM_CUTENSOR") or ctypes.util.find_library("cutensor")


def installed_peers() -> list[str]:
    if not is_installed("numpy"):
        return []
    found = {name for name in ("torch", "cupy", "jax") if is_installed(name)}
    # The floor and cuTENSOR work on the arrays of one of these two.
    if found & {"torch", "cupy"}:
        found |= {"floor", "cutensor", "cutensor-jit"} if find_cutensor() else {"floor"}
    return [peer for peer in PEERS if peer in found]


def fair_order(cases: Sequence[Case]) -> list[int]:
    """Takes from each suite in turn, so that a run cut short samples them all."""
    suites: dict[str, list[int]] = {}
    for index, case in enumerate(cases):
        suites.setdefault(case.suite, []).append(index)
    for indices in suites.values():
        random.Random(0).shuffle(indices)
    turns = [pair for indices in suites.values() for pair in enumerate(indices)]
    return [index for _, index in sorted(turns)]


def command_of(setting: Setting, contender: str, lock: str) -> list[str]:
    if contender == "einsumc":
        run = setting.program("einsum-run")
        return [run, "--check", "--time", f"--lock={lock}"]
    start = "import sys; sys.path.insert(0, sys.argv.pop(1)); "
    start += "from einsum_bench.worker import main; main()"
    package_folder = str(Path(__file__).resolve().parent.parent)
    return [sys.executable, "-c", start, package_folder, contender, f"--lock={lock}"]


def time_all(
    setting: Setting,
    cases: Sequence[Case],
    peers: Sequence[str],
    seconds: float,
    rows: list[Json],
) -> None:
    """Adds a row for each case. Its `times` hold the contenders that reached it."""
    rows += [{**case.describe(), "times": {}} for case in cases]
    order = fair_order(cases)
    contenders = ["einsumc", *(peer for peer in PEERS if peer in peers)]
    end = time.monotonic() + seconds
    with tempfile.NamedTemporaryFile(prefix="einsum-bench") as lock:
        for place, contender in enumerate(contenders):
            share = SHARES[contender] / sum(SHARES[c] for c in contenders[place:])
            now = time.monotonic()
            entries = [{**cases[i].entry, "flops": rows[i].get("flops")} for i in order]
            parallel = contender in COMPILERS
            results = run_entries(
                command_of(setting, contender, lock.name),
                entries,
                jobs=setting.jobs if parallel else 1,
                batch=BATCH if parallel else len(entries),
                deadline=now + share * (end - now),
            )
            for done, (index, result) in enumerate(results, 1):
                row = rows[order[index]]
                row.setdefault("flops", result.get("flops"))
                kept = ("status", "message", "time", "version")
                row["times"][contender] = {k: result[k] for k in kept if result.get(k)}
                show_progress(f"timing {contender}", done, len(cases))
                setting.save()
