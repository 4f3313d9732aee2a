"""The record of what has been checked, which a later run adds to, and its summary."""

import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from einsum_bench.outputs import check_output, replace_file
from einsum_bench.suites import BenchError, Json
from einsum_bench.tables import NOT_REACHED, outcome

VERSION = 1
MARK = rb'\{\s*"version": \d+,\s*"verdict": '
#: What is kept of einsum-run's results, and of the others.
KEYS: tuple[str, ...] = ("status", "cause", "message", "repeats", "simulator_bits")
KEYS += ("passed", "skips", "log")
FINE = ("ok", "skipped")
LISTED_FAILURES = 40


class Verdict:
    def __init__(self, folder: Path, compiler: str, device: str) -> None:
        """Takes up the folder's record, if it has one."""
        self.path, self.compiler, self.device = (
            folder / "verdict.json",
            compiler,
            device,
        )
        #: By GROUP/NAME.
        self.checks: dict[str, Json] = {}
        self.line = "FAIL: the run did not finish"
        check_output(self.path, (), MARK)
        if self.path.exists():
            self.checks = read_earlier(self.path, compiler, device)["checks"]

    def add(self, key: str, result: Json) -> None:
        self.checks[key] = {name: result[name] for name in KEYS if result.get(name)}

    def save(self) -> None:
        """Each check has a line of its own."""
        head = {"version": VERSION, "verdict": self.line}
        head |= {"compiler": self.compiler, "device": self.device}
        lines = (f"{json.dumps(k)}: {json.dumps(v)}" for k, v in self.checks.items())
        body = ",\n".join(sorted(lines))
        replace_file(
            self.path, f'{json.dumps(head)[:-1]}, "checks": {{\n{body}\n}}}}\n'
        )

    def conclude(self, keys: Iterable[str], remark: str) -> str:
        """Sets `line` from the checks that were due, and gives the text above it."""
        results = {key: self.checks.get(key, NOT_REACHED) for key in keys}
        groups: dict[str, list[Json]] = {}
        for key, result in results.items():
            groups.setdefault(key.partition("/")[0], []).append(result)
        lines = [f"{name:10} {describe(group)}" for name, group in groups.items()]

        failures = [
            f"{outcome(result).upper()} {key}: {result.get('message', '')}"[:300]
            for key, result in results.items()
            if outcome(result) not in (*FINE, "not reached")
        ]
        lines += [" ".join(line.split()) for line in failures[:LISTED_FAILURES]]
        counts = Counter(map(outcome, results.values()))
        passed = set(counts) <= set(FINE) and counts["ok"] > 0
        if "not reached" in counts:
            remark += "; run it again to go on"
        self.line = (
            f"{'PASS' if passed else 'FAIL'} on the {self.device}: "
            f"{list_counts(counts)}{remark}"
        )
        return "\n".join(lines)


def read_earlier(path: Path, compiler: str, device: str) -> Json:
    """A report that this run can add to."""
    try:
        report: Json = json.loads(path.read_bytes())
        found = report["compiler"], report["device"]
    except (ValueError, KeyError) as error:
        raise BenchError(f"{path} is damaged: {error}") from None
    if report["version"] != VERSION or found != (compiler, device):
        raise BenchError(
            "{} is from einsumc {} on the {}; name another folder".format(path, *found)
        )
    return report


def list_counts(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.most_common())


def describe(results: list[Json]) -> str:
    parts = [list_counts(Counter(map(outcome, results)))]
    if bits := Counter(x["simulator_bits"] for x in results if "simulator_bits" in x):
        parts.append(f"bits beside the simulator's: {list_counts(bits)}")
    if passed := sum(x.get("passed", 0) for x in results):
        parts.append(f"{passed} tests passed")
    skips = Counter(
        reason
        for result in results
        for reason in result.get("skips")
        or [result.get("message")] * (result["status"] == "skipped")
    )
    parts += [f"{count} skipped: {reason}" for reason, count in skips.most_common()]
    return "; ".join(parts)
