"""Sets the busiest multiprocessor's arithmetic against measured times of bf16 products.

Tile padding, a last wave that is nearly empty and a second launch all lengthen it. It is
a bound that is counted from the schedules, and no speed.
"""

import argparse
import csv
import math
import re
import statistics
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .jobs import Setting, describe_exit
from .suites import BenchError
from .tables import table

#: The H100 SXM, which is the default target's card, at the best rate measured on it.
COLUMN, MULTIPROCESSORS, FLOPS_PER_US, LAUNCH_US = "h100", 132, 845e6, 2
LEAST_US, TARGET = 30, 1.05

Shape = tuple[int, int, int]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "measurements",
        type=Path,
        help=f"a CSV file with the columns m, n, k and {COLUMN}, in microseconds",
    )


def read_rows(path: Path) -> list[tuple[Shape, float]]:
    try:
        lines = path.read_text("utf-8-sig").splitlines()
        rows = csv.DictReader(line for line in lines if not line.startswith("#"))
        return [
            ((int(row["m"]), int(row["n"]), int(row["k"])), float(row[COLUMN]))
            for row in rows
            if row[COLUMN] and float(row[COLUMN]) > LEAST_US
        ]
    except (KeyError, TypeError, ValueError, csv.Error) as error:
        raise BenchError(
            f"{path} must be UTF-8 text with numbers in the columns m, n, k and "
            f"{COLUMN}, between commas: {error}"
        ) from None


def bound_of(program: str, shape: Shape) -> tuple[float, str]:
    """In microseconds, with the schedule of the product."""
    m, n, k = shape
    command = [program, "mk,nk->mn", f"--shapes={m}x{k},{n}x{k}", "--dtype=bf16"]
    command += ["--fast-only", "--no-portable", "--cubins=never", "--explain"]
    ended = subprocess.run([*command, "--emit=package", "-o=-"], capture_output=True)
    if ended.returncode != 0:
        raise BenchError(describe_exit(ended.returncode, ended.stderr))
    launches = re.findall(r"tiles  (.*)", ended.stderr.decode())
    schedule = next((each for each in launches if "mma" in each), launches[0])
    split = int((re.findall(r"(?:split|peers)=(\d+)", schedule) or [1])[0])
    blocks, flops = split, 2.0
    for role, tile, loops in re.findall(r"([mnkp])(\d+):([\d.]+)", schedule):
        extent = math.prod(shape[int(loop)] for loop in loops.split("."))
        count = math.ceil(extent / int(tile))
        if "cluster=2" in schedule and role != "k" and blocks == split and count > 1:
            count += count % 2
        flops *= int(tile) * (math.ceil(count / split) if role == "k" else 1)
        blocks *= 1 if role == "k" else count
    busiest = math.ceil(blocks / MULTIPROCESSORS) * flops
    if stream := re.search(r"stream=(\d+)/(\d+)", schedule):
        tiles, runs = map(int, stream.groups())
        share = tiles / runs * math.ceil(runs / MULTIPROCESSORS)
        busiest = flops * (math.ceil((blocks - tiles) / MULTIPROCESSORS) + share)
    time = busiest * MULTIPROCESSORS / FLOPS_PER_US + LAUNCH_US * len(launches)
    return time, schedule


def run(setting: Setting, options: argparse.Namespace) -> None:
    rows = read_rows(options.measurements)
    if not rows:
        raise BenchError(f"{options.measurements} has no row over {LEAST_US} us")
    program = setting.program("einsum-compile")
    with ThreadPoolExecutor(setting.jobs) as pool:
        bounds = list(pool.map(lambda row: bound_of(program, row[0]), rows))
    ratios = [bound / measured for (bound, _), (_, measured) in zip(bounds, rows)]
    misses = [
        ["x".join(map(str, shape)), f"{ratio:.2f}", schedule]
        for ratio, (shape, _), (_, schedule) in zip(ratios, rows, bounds)
        if ratio > TARGET
    ]
    print(
        table("Misses", ["m x n x k", "bound / measured", "schedule"], misses), end=""
    )
    print(
        f"{len(misses)} of {len(rows)} rows are over {TARGET}. "
        f"The median is {statistics.median(ratios):.2f}, and the worst {max(ratios):.2f}."
    )
