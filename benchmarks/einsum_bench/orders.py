"""`einsum-bench orders`: the order search beside cotengra and opt_einsum.

Each search gets the same shuffled network, one thread and the same CPU time, which
a busy machine disturbs least. Every path is scored here, whoever found it.
"""

import argparse
import importlib
import importlib.util
import json
import math
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from .jobs import Setting, describe_exit, show_progress
from .outputs import check_output, replace_file
from .suites import BenchError, Json
from .tables import number, table

REPORT_VERSION = 1
NETWORK_VERSION = 1
#: What each peer needs to be at its best.
PEERS = {
    "cotengra": ("cotengra", "cotengrust", "kahypar", "cmaes"),
    "opt_einsum": ("opt_einsum",),
}
#: A peer's trial that is still running at this many budgets is abandoned.
PATIENCE = 3


@dataclass(frozen=True)
class Network:
    inputs: list[list[int]]
    output: list[int]
    sizes: list[int]


@dataclass(frozen=True)
class Order:
    #: In opt_einsum's form.
    path: Sequence[Sequence[int]]
    sliced: Sequence[int] = ()


def read_json(path: Path) -> Json:
    try:
        data = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise BenchError(f"{path}: it is not JSON: {error}") from None
    if not isinstance(data, dict):
        raise BenchError(f"{path}: it is not a JSON object")
    return data


def read_shuffled(path: Path, seed: int) -> Network:
    """Renumbers tensors and labels, so that nothing is gained from their order."""
    data, rng = read_json(path), random.Random(seed)
    if data.get("version", NETWORK_VERSION) != NETWORK_VERSION:
        raise BenchError(f"{path}: it is from another version of einsumc")
    try:
        labels = range(len(data["sizes"]))
        old = rng.sample(labels, len(labels))
        new = dict(zip(old, labels))
        inputs = [[new[label] for label in tensor] for tensor in data["inputs"]]
        output = [new[label] for label in data["output"]]
        sizes = [data["sizes"][label] for label in old]
    except (KeyError, TypeError):
        raise BenchError(
            f"{path}: a network needs 'inputs', 'output' and 'sizes', with each index "
            "a position in 'sizes'"
        ) from None
    rng.shuffle(inputs)
    return Network(inputs, output, sizes)


def score(network: Network, order: Order) -> Json:
    """The cost of all slices, and the width and peak workspace of one in elements."""

    def size(labels: set[int]) -> int:
        return math.prod(network.sizes[label] for label in labels)

    tensors = [(set(tensor) - set(order.sliced), 0) for tensor in network.inputs]
    uses = Counter(label for tensor, _ in tensors for label in tensor)
    uses.update(network.output)
    cost = width = live = peak = 0
    for step in order.path:
        operands = [tensors.pop(position) for position in sorted(step, reverse=True)]
        uses.subtract(label for tensor, _ in operands for label in tensor)
        labels = {label for tensor, _ in operands for label in tensor}
        result = {label for label in labels if uses[label]}
        uses.update(result)
        held = size(result) if tensors else 0
        tensors.append((result, held))
        cost += size(labels)
        width = max(width, size(result))
        peak = max(peak, live + held)
        live += held - sum(freed for _, freed in operands)
    if len(tensors) != 1:
        raise BenchError(f"a path leaves {len(tensors)} tensors")
    return {
        "log2_cost": math.log2(max(1, cost * size(set(order.sliced)))),
        "log2_width": math.log2(max(1, width)),
        "log2_workspace": math.log2(max(1, peak)),
        "sliced": len(order.sliced),
    }


def search(
    program: str, network: Network, options: argparse.Namespace, seed: int
) -> Json:
    flags = {
        "seconds": options.cpu_seconds,
        "memory-limit": options.memory_limit,
        "item-size": options.item_size,
        "seed": seed,
    }
    command = [program, "-", "--cpu-time", "--threads=1"]
    command += [
        f"--{name}={value}" for name, value in flags.items() if value is not None
    ]
    text = json.dumps(asdict(network)).encode()
    ended = subprocess.run(command, input=text, capture_output=True)
    if ended.returncode != 0:
        raise BenchError(describe_exit(ended.returncode, ended.stderr))
    found = json.loads(ended.stdout)
    return {
        **score(network, Order(found["path"], found["sliced"])),
        "cpu_seconds": found["search_seconds"],
        "peak_bytes": found["search_peak_bytes"],
    }


def make_trial(peer: str, network: Network, width: int | None) -> Callable[[], Order]:
    """Gives a function that makes one more trial, and returns the best so far."""
    # What a library would import in its first trial is not charged to it.
    library, *_ = [importlib.import_module(name) for name in PEERS[peer]]
    names = [library.get_symbol(label) for label in range(len(network.sizes))]
    inputs = [tuple(names[label] for label in tensor) for tensor in network.inputs]
    output = tuple(names[label] for label in network.output)
    sizes = dict(zip(names, network.sizes))
    if peer == "opt_einsum":
        greedy = library.RandomGreedy(max_repeats=1)
        sets = [frozenset(tensor) for tensor in inputs]
        return lambda: Order(greedy(sets, frozenset(output), sizes))

    refine = (
        {"slicing_reconf_opts": {"target_size": width}}
        if width
        else {"reconf_opts": {}}
    )
    optimizer = library.HyperOptimizer(
        methods=["random-greedy", "kahypar", "greedy"],
        minimize="flops",
        optlib="cmaes",
        max_repeats=1,
        parallel=False,
        **refine,
    )

    # One of those trials can outlast a short budget, so the search opens with
    # cotengra's quickest method.
    quick = library.RandomGreedyOptimizer(max_repeats=8, parallel=False)
    trees: list[Any] = []

    def trial() -> Order:
        method = optimizer if trees or width else quick
        trees.append(method.search(inputs, output, sizes))
        tree = min(trees, key=lambda tree: tree.contraction_cost())
        trees[:] = [tree]
        return Order(tree.get_path(), [names.index(name) for name in tree.sliced_inds])

    return trial


class Overrun(BaseException):
    """Not an Exception, which cotengra would take for a failed trial."""


def abandon(*_: object) -> None:
    raise Overrun


def search_with_peer(peer: str, network: Network, options: argparse.Namespace) -> Json:
    # cotengra limits only the largest tensor, and is allowed all the memory for it.
    limit = options.memory_limit
    trial = make_trial(peer, network, limit and max(1, limit // options.item_size))
    start = time.process_time()
    best = None
    signal.signal(signal.SIGPROF, abandon)
    try:
        signal.setitimer(signal.ITIMER_PROF, PATIENCE * options.cpu_seconds)
        while time.process_time() - start < options.cpu_seconds:
            best = trial()
        signal.setitimer(signal.ITIMER_PROF, 0)
    except Overrun:
        pass
    seconds = time.process_time() - start
    return {**(score(network, best) if best else {}), "cpu_seconds": seconds}


def choose_peers(options: argparse.Namespace) -> list[str]:
    able = [] if options.cpu_seconds is None else list(PEERS)
    if options.memory_limit is not None and able:
        able = ["cotengra"]
    asked = able if options.peers is None else options.peers
    chosen = []
    for peer in asked:
        if peer not in able:
            raise BenchError(
                f"'{peer}' cannot run: the peers are cotengra and opt_einsum, both "
                "need --cpu-seconds, and only cotengra takes --memory-limit"
            )
        missing = [name for name in PEERS[peer] if not importlib.util.find_spec(name)]
        message = f"{peer} needs: pip install {' '.join(missing)}"
        if missing and options.peers:
            raise BenchError(message)
        if missing:
            print(f"note: {message}", file=sys.stderr)
        else:
            chosen.append(peer)
    return chosen


def format_rows(rows: Sequence[Json], peers: Sequence[str]) -> str:
    def cells(row: Json) -> list[object]:
        ours, record = row["einsumc"], row["best_known"]
        line = [row["name"], row["tensors"], row["seed"], number(record)]
        line += [number(ours["log2_cost"])]
        line += [number(record and ours["log2_cost"] - record, "+.2f")]
        line += [number(ours["log2_workspace"]), number(ours["cpu_seconds"], ".3f")]
        line += [number(ours["peak_bytes"] and ours["peak_bytes"] / 1e6, ".0f")]
        for peer in peers:
            line += [
                number(row[peer].get("log2_cost")),
                number(row[peer]["cpu_seconds"]),
            ]
        return line

    header = ["network", "tensors", "seed", "best known", "einsumc", "above"]
    header += ["workspace", "CPU s", "peak MB"]
    header += [title for peer in peers for title in (peer, "CPU s")]
    return table(
        "Orders: log2 of the cost, and of the workspace in elements",
        header,
        map(cells, rows),
    )


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("networks", nargs="+", type=Path, help="JSON files, or folders of them")
    add("--records", type=Path, help="a JSON file with each network's best_known")
    add(
        "--cpu-seconds", type=float, help="the budget of each search (default: its own)"
    )
    add("--memory-limit", type=int, help="slice to this many bytes of workspace")
    add("--item-size", type=int, default=8, help="the bytes in an element (default: 8)")
    add("--seed", type=int, default=0, help="the first seed of shuffle and search")
    add("--runs", type=int, default=1, help="how many seeds to take")
    add("--peers", nargs="*", help=f"any of {', '.join(PEERS)} (default: installed)")
    add("-o", "--output", type=Path, help="a file for the results as JSON")


def run(programs: Path, options: argparse.Namespace) -> None:
    budget = 1 if options.cpu_seconds is None else options.cpu_seconds
    if not (0 < budget < 1e6 and options.runs > 0 and options.item_size > 0):
        raise BenchError("--cpu-seconds, --runs and --item-size must be positive")
    program = Setting(programs, 1, lambda: None).program("einsum-order")
    peers = choose_peers(options)
    records = read_json(options.records) if options.records else {}
    files = [
        file
        for path in options.networks
        for file in (sorted(path.glob("*.json")) if path.is_dir() else [path])
    ]
    if not files:
        raise BenchError(f"{options.networks[0]} holds no .json file")
    if options.output:
        check_output(options.output, [*files, *filter(None, [options.records])])

    rows: list[Json] = []
    try:
        for file in files:
            entry = records.get(file.stem)
            record = entry.get("best_known") if isinstance(entry, dict) else None
            for seed in range(options.seed, options.seed + options.runs):
                network = read_shuffled(file, seed)
                row = {
                    "name": file.stem,
                    "tensors": len(network.inputs),
                    "seed": seed,
                    "best_known": record if isinstance(record, int | float) else None,
                    "einsumc": search(program, network, options, seed),
                }
                rows.append(
                    row | {p: search_with_peer(p, network, options) for p in peers}
                )
                show_progress("searching", len(rows), len(files) * options.runs)
                if options.output:
                    report = {"version": REPORT_VERSION, "orders": rows}
                    replace_file(options.output, json.dumps(report) + "\n")
    finally:
        print(format_rows(rows, peers), end="")
