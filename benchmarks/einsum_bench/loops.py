"""What the machine code of each case's main loop can reach, by the model in replay.py."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from . import replay, sass
from .jobs import Setting, run_batch, run_entries, show_progress
from .suites import BenchError, Case, Json

REGISTERS_PER_SM, THREADS_PER_SM, REGISTER_UNIT = 65536, 2048, 8


def describe_loop(launch: Json, ptx: Path, target: str) -> Json:
    """Empty if the kernel has no loop, or one that the model does not cover."""
    log, listing = sass.assemble(ptx, target, f"--entry={launch['kernel']}")
    body = sass.main_loop(listing)
    if not body or any(each.name.endswith(("GMMA", "IMMA", "IDP")) for each in body):
        return {}
    [registers] = map(int, re.findall(r"Used (\d+) registers", log))
    threads = launch["block"][0]
    blocks = min(
        REGISTERS_PER_SM // (threads * (registers + -registers % REGISTER_UNIT)),
        round(launch["occupancy"] * THREADS_PER_SM / threads),
    )
    return {
        "replay": replay.Multiprocessor(
            body, target, threads // sass.WARP, blocks
        ).run(),
        "clashing": replay.share_of_clashes(body),
        "after_barrier": replay.count_after_barrier(body),
        "schedule": launch["schedule"],
    }


def measure_case(setting: Setting, entry: Json) -> Json:
    """Of the launch with most arithmetic, if arithmetic bounds it."""
    with tempfile.TemporaryDirectory(prefix="einsum-bench") as folder:
        command = [setting.program("einsum-run"), "--device=sim", "--profile"]
        [run] = run_batch([*command, "--blocks=1", f"--keep={folder}"], [entry], None)
        if run["status"] != "ok":
            return run
        launches = run["profile"]["per_launch"]
        launch = max(launches, key=lambda each: each["flops_useful"], default=None)
        if not launch or launch["bound"] != "arithmetic":
            return {"status": "ok"}
        [ptx] = Path(folder).glob("*.ptx")
        return {"status": "ok", **describe_loop(launch, ptx, entry["target"])}


def measure(
    setting: Setting, cases: Sequence[Case], targets: Sequence[str], rows: list[Json]
) -> None:
    """Adds to `rows` each einsum on each target."""
    if not set(targets) <= set(replay.RATES):
        raise BenchError(f"loops are modelled for {' and '.join(replay.RATES)} only")
    runs = [(case, t) for t in targets for case in cases if not case.is_function]
    entries = [{**case.entry, "target": target} for case, target in runs]

    def run(batch: Sequence[Json], deadline: float | None) -> list[Json]:
        return [measure_case(setting, entry) for entry in batch]

    for index, result in run_entries(run, entries, setting.jobs):
        case, target = runs[index]
        rows.append({"target": target, **result, **case.describe()})
        show_progress("replaying", len(rows), len(runs))
        setting.save()
