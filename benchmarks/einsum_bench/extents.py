"""What each einsum loses when all its extents are given at run time, with no hint."""

from collections.abc import Sequence

from .jobs import Setting, run_batch, run_entries, show_progress
from .suites import Case, Json

#: The name of each ratio, and the figure of a profile that it compares.
FIGURES = {
    "bytes": "load_bytes_total",
    "busy": "multiprocessors_busy",
    "time": "modelled_seconds",
}


def compare(setting: Setting, entry: Json) -> Json:
    command = [setting.program("einsum-run"), "--device=sim", "--profile"]
    entries = [entry, {**entry, "dynamic": "all", "hint": 0}]
    fixed, free = runs = run_batch(command, entries, None)
    for run in runs:
        if run["status"] != "ok":
            return run
    ratios = {
        name: free["profile"][key] / whole if (whole := fixed["profile"][key]) else None
        for name, key in FIGURES.items()
    }
    return {"status": "ok", "variant": free["variant"], **ratios}


def measure(
    setting: Setting, cases: Sequence[Case], targets: Sequence[str], rows: list[Json]
) -> None:
    """Adds to `rows` each einsum on each target."""
    runs = [(case, t) for t in targets for case in cases if not case.is_function]
    entries = [{**case.entry, "target": target} for case, target in runs]

    def run(batch: Sequence[Json], deadline: float | None) -> list[Json]:
        return [compare(setting, entry) for entry in batch]

    for index, result in run_entries(run, entries, setting.jobs):
        case, target = runs[index]
        rows.append({"target": target, **result, **case.describe()})
        show_progress("comparing", len(rows), len(runs))
        setting.save()
