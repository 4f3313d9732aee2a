"""Runs cases in other processes, so that a crash or a hang costs one case."""

import contextlib
import importlib.util
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .suites import BenchError, Json

#: Takes entries and a deadline, and gives the results of those that it reached.
Runner = Callable[[Sequence[Json], float | None], list[Json]]
CASE_SECONDS = 60


@dataclass(frozen=True)
class Setting:
    """What every part of a benchmark run shares."""

    programs: Path
    jobs: int
    #: Called whenever the report has grown.
    save: Callable[[], None]
    #: The time limit of a case that uses the GPU.
    case_seconds: float = CASE_SECONDS

    def program(self, name: str) -> str:
        path = self.programs / name
        if not path.is_file():
            raise BenchError(f"this needs {name}, which is not in {self.programs}")
        return str(path)


def is_installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


def find_cuda_tool(name: str) -> str | None:
    """Looks on PATH, in the CUDA Toolkit, and in NVIDIA's Python packages."""
    roots = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH")]
    roots += ["/usr/local/cuda", *(f"{folder}/nvidia/cu13" for folder in sys.path)]
    folders = os.get_exec_path() + [f"{root}/bin" for root in roots if root]
    chosen = os.environ.get(f"EINSUM_{name.upper()}")
    return chosen or shutil.which(name, path=os.pathsep.join(folders))


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def measure_process(command: Sequence[str]) -> Usage:
    """Runs a program that must succeed, and gives what it took."""
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log) as child:
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
        seconds = time.perf_counter() - start
        if child.returncode != 0:
            log.seek(0)
            raise BenchError(describe_exit(child.returncode, log.read()))
    return Usage(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def describe_exit(status: int, log: bytes) -> str:
    lines = log.decode(errors="replace").strip().splitlines()
    if status < 0:
        return f"the process ended with signal {-status}"
    return lines[-1].removeprefix("error: ") if lines else f"exit status {status}"


def run_process(
    command: Sequence[str | Path], log: Path, timeout: float | None
) -> int | None:
    """The exit status, or None if it was killed at the timeout. Its output goes to a
    file, since a pipe would stay open for as long as any of its children live."""
    with log.open("wb") as file:
        child = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=file, stderr=file
        )
    try:
        return child.wait(timeout)
    except subprocess.TimeoutExpired:
        return None
    finally:
        # A process that is stuck in the driver may outlive even this.
        child.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(2)


def run_batch(
    command: Sequence[str], entries: Sequence[Json], deadline: float | None
) -> list[Json]:
    """One result for each entry, or for as many as the deadline allows.

    The command takes --suite and --json as einsum-run does. It keeps its report
    up to date, so a process that ends early is started again on the rest. It
    may let SIGALRM end it at a case's time limit.
    """
    results: list[Json] = []
    while len(results) < len(entries):
        timeout = None if deadline is None else deadline - time.monotonic()
        if timeout is not None and timeout <= 0:
            break
        with tempfile.TemporaryDirectory(prefix="einsum-bench") as folder:
            suite, report = Path(folder, "suite.json"), Path(folder, "report.json")
            suite.write_text(json.dumps(entries[len(results) :]))
            log, files = Path(folder, "log"), [f"--suite={suite}", f"--json={report}"]
            status = run_process([*command, *files], log, timeout)
            if report.exists():
                results += json.loads(report.read_bytes())["results"]
            if status == -signal.SIGALRM and len(results) < len(entries):
                message = "it had not finished at the time limit"
                results.append({"status": "error", "cause": "hang", "message": message})
            elif status is not None and not report.exists():
                message = describe_exit(status, log.read_bytes())
                message = message.removeprefix(f"{suite}: ").removeprefix("cases[0]: ")
                results.append({"status": "error", "message": message})
    return results


def run_entries(
    run: Runner,
    entries: Sequence[Json],
    jobs: int,
    batch: int = 1,
    deadline: float | None = None,
) -> Iterator[tuple[int, Json]]:
    """The index and the result of each entry that was reached, in order."""
    starts = range(0, len(entries), batch)
    pool = ThreadPoolExecutor(jobs)
    try:
        batches = pool.map(
            lambda start: run(entries[start : start + batch], deadline), starts
        )
        for start, results in zip(starts, batches):
            yield from enumerate(results, start)
    finally:
        pool.shutdown(cancel_futures=True)


def show_progress(what: str, done: int, total: int) -> None:
    if sys.stderr.isatty():
        end = "\n" if done == total else ""
        print(f"\r{what}: {done} of {total}\033[K", end=end, file=sys.stderr)
