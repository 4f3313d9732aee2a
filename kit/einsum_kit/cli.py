"""The command line of the kit's `run`, and the order of its work."""

import argparse
import os
import tempfile
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from pathlib import Path

from einsum_bench import tables, timed
from einsum_bench.cli import Parser, Results, add_limits, choose_peers, probe, words
from einsum_bench.jobs import Setting
from einsum_bench.outputs import check_results
from einsum_bench.suites import STANDARD, BenchError, Case, Json, load_cases

from . import wheels
from .checks import Checks, Group, is_chosen
from .verdict import Verdict, read_earlier

#: Of the time that the forms leave, so that the other checks are reached too.
TIMING_SHARE = 0.65
#: Kept back for stopping the processes and writing the reports.
CLOSING_SECONDS = 4


def parse_options(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = Parser(
        prog="run",
        description="Checks and times einsumc on the first GPU, or checks it on the "
        "simulator if there is none. The last line starts with PASS or FAIL. A second "
        "run on the same folder goes on where the first stopped.",
    )
    add = parser.add_argument
    add("folder", nargs="?", type=Path, default=Path("results"), help="for the reports")
    add("--device", choices=["gpu", "sim"], help="insist on one of these")
    add("--only", type=words, default=[], help="these checks, such as 'forms/wgmma-*'")
    add("--peers", type=words, help="the libraries to time (default: installed)")
    add_limits(parser)
    return parser.parse_args(arguments)


def key_of(case: Case) -> str:
    return f"timed/{case.suite}/{case.name}/{case.dtype}"


def find_row(rows: list[Json], case: Case) -> Json:
    """The case's row, which is added if there is none."""
    identity = case.describe()
    for row in rows:
        if identity.items() <= row.items():
            return row
    rows.append({**identity, "times": {}})
    return rows[-1]


class Timings:
    """The timed suites. Their report is einsum-bench's."""

    def __init__(
        self, options: argparse.Namespace, setting: Setting, verdict: Verdict
    ) -> None:
        cases = load_cases(STANDARD) if verdict.device != "simulator" else []
        self.cases = [case for case in cases if is_chosen(key_of(case), options.only)]
        self.peers = choose_peers(options.peers) if self.cases else ()
        self.results, self.verdict = Results(options.folder), verdict
        self.setting = replace(setting, save=self.results.save_at_times)
        check_results(options.folder)
        identity = {"compiler": verdict.compiler, "device": verdict.device}
        self.results.report |= {**identity, "timed": []}
        if (earlier := options.folder / "results.json").exists():
            self.results.report |= read_earlier(earlier, **identity)

    def run(self, seconds: float) -> None:
        report = self.results.report
        if not self.cases or seconds <= 0:
            return
        rows = [find_row(report["timed"], case) for case in self.cases]
        timed.time_all(self.setting, self.cases, self.peers, seconds, rows)
        for case, row in zip(self.cases, rows):
            own = tables.own_results(row)
            worst = max(own, key=lambda result: result["status"] != "ok")
            if worst is not tables.NOT_REACHED:
                self.verdict.add(key_of(case), worst)
        report["complete"] = True
        self.results.save()
        self.verdict.save()


def run_groups(
    groups: Iterable[Group], verdict: Verdict, jobs: int, deadline: float
) -> None:
    pool, keys = ThreadPoolExecutor(jobs), {}
    for group in groups:
        due = [x for x in group.entries if group.key(x) not in verdict.checks]
        for start in range(0, len(due), group.batch):
            batch = due[start : start + group.batch]
            keys[pool.submit(group.run, batch, deadline)] = map(group.key, batch)
    try:
        for job in as_completed(keys):
            for key, result in zip(keys[job], job.result()):
                verdict.add(key, result)
            verdict.save()
    finally:
        pool.shutdown(cancel_futures=True)


def run(kit: Path, options: argparse.Namespace, scratch: Path) -> str:
    """Gives the last line."""
    start = time.monotonic()
    end = start + 60 * options.minutes - min(CLOSING_SECONDS, 6 * options.minutes)
    wheels.use_package(kit)
    missing = wheels.use_needs(kit)
    setting = Setting(kit / "bin", options.jobs, lambda: None, options.time_limit)
    machine = probe(setting, *[f"--device={x}" for x in [options.device] if x])
    on_gpu = machine["device"] != "simulator"
    if options.device == "gpu" and not on_gpu:
        raise BenchError("the driver is the simulator, and no GPU")
    verdict = Verdict(options.folder, machine["compiler"], machine["device"])
    timings = Timings(options, setting, verdict)

    checks = Checks(kit, scratch, setting, on_gpu, machine["targets"], missing)
    forms, *rest = groups = [
        replace(group, entries=chosen)
        for group in (checks.forms(), *checks.rest())
        for chosen in [
            [x for x in group.entries if is_chosen(group.key(x), options.only)]
        ]
    ]
    keys = [group.key(entry) for group in groups for entry in group.entries]
    keys += map(key_of, timings.cases)
    if not keys:
        raise BenchError("--only matches no check")

    def announce(what: str) -> None:
        print(f"[{time.monotonic() - start:3.0f} s] {what}", flush=True)

    announce(f"einsumc {verdict.compiler} on the {verdict.device}: the kernel forms")
    if machine["no_gpu"]:
        print(f"There is no GPU: {machine['no_gpu']}")
    run_groups([forms], verdict, options.jobs, end)
    if timings.cases:
        announce("the timed suites")
        others = any(g.key(x) not in verdict.checks for g in rest for x in g.entries)
        timings.run((end - time.monotonic()) * (TIMING_SHARE if others else 1))
    announce("the other checks")
    run_groups(rest, verdict, options.jobs, end)
    if timings.cases:
        announce("the timings that remain")
        timings.run(end - time.monotonic())
        print(tables.format_report(timings.results.report)[0], end="")
    announce(f"done; the reports are in {options.folder}")

    remark = "" if on_gpu else "; no GPU ran anything, and nothing was timed"
    remark += f"; only {','.join(options.only)}" if options.only else ""
    print(verdict.conclude(keys, remark))
    verdict.save()
    return verdict.line


def main(kit: Path, arguments: Sequence[str] | None = None) -> int:
    """`kit` is the folder that it was unpacked into. Returns the exit status."""
    try:
        options = parse_options(arguments)
        with tempfile.TemporaryDirectory(prefix="einsumc-kit") as scratch:
            os.environ["EINSUM_CACHE_DIR"] = f"{scratch}/cache"
            line = run(kit, options, Path(scratch))
    except (BenchError, OSError) as error:
        line = f"FAIL: {' '.join(str(error).split())}"
    except KeyboardInterrupt:
        line = "FAIL: interrupted; run it again to go on"
    print(line)
    return 0 if line.startswith("PASS") else 1
