"""The figures that need no GPU: counts from the simulator, and compile times."""

from collections.abc import Sequence

from . import functions
from .jobs import (
    Setting,
    find_cuda_tool,
    measure_process,
    run_batch,
    run_entries,
    show_progress,
)
from .suites import BenchError, Case, Json


def count(
    setting: Setting, cases: Sequence[Case], targets: Sequence[str], rows: list[Json]
) -> None:
    """Adds to `rows` the profile of each case on each target."""
    if not find_cuda_tool("ptxas"):
        raise BenchError("counting needs ptxas: put it on PATH, or set EINSUM_PTXAS")
    command = [setting.program("einsum-run"), "--device=sim", "--profile", "--ptxas"]
    runs = [(case, target) for target in targets for case in cases]
    entries = [{**case.entry, "target": target} for case, target in runs]

    def run(batch: Sequence[Json], deadline: float | None) -> list[Json]:
        [entry] = batch
        if "subscripts" in entry:
            return run_batch(command, batch, deadline)
        return [functions.count(command, entry)]

    for index, result in run_entries(run, entries, setting.jobs):
        case, target = runs[index]
        rows.append({"target": target, **result, **case.describe()})
        show_progress("counting", len(rows), len(runs))
        setting.save()


def compile_command(setting: Setting, entry: Json, target: str) -> list[str]:
    """Asks einsum-compile for the PTX of a case, on standard output."""
    command = [setting.program("einsum-compile"), f"--target={target}", "--emit=ptx"]
    if "subscripts" not in entry:
        return [*command, "-o=-", "--", entry["file"]]
    shapes = ["x".join(map(str, shape)) or "scalar" for shape in entry["shapes"]]
    dtype = ",".join(entry.get("dtypes") or [str(entry.get("dtype", "f32"))])
    precision = entry.get("precision", "ieee")
    if dtype.lower() in ("tf32", "3xtf32"):
        dtype, precision = "f32", dtype
    options = {
        "shapes": ",".join(shapes),
        "dtype": dtype,
        "precision": precision,
        "out-dtype": entry.get("out_dtype"),
    }
    flags = [f"--{name}={value}" for name, value in options.items() if value]
    return [*command, *flags, "-o=-", "--", entry["subscripts"]]


def time_compiler(
    setting: Setting, cases: Sequence[Case], targets: Sequence[str], rows: list[Json]
) -> None:
    """Adds to `rows` what one whole process takes to compile each case."""
    runs = [(case, target) for target in targets for case in cases]
    for case, target in runs:
        command = compile_command(setting, case.entry, target)
        try:
            result = {"status": "ok", **vars(measure_process(command))}
        except BenchError as error:
            result = {"status": "error", "message": str(error)}
        rows.append({**case.describe(), "target": target, **result})
        show_progress("compiling", len(rows), len(runs))
        setting.save()
