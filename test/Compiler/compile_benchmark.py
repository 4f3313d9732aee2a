"""Measures einsum-compile's time and memory: python test/Compiler/compile_benchmark.py"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from compiled import shapes_flag
from test_slicing import random_circuit

ROOT = Path(__file__).resolve().parents[2]


def measure(build_dir, *arguments):
    """Seconds on the clock, seconds of processor time, and peak megabytes."""
    command = [build_dir / "bin" / "einsum-compile", *arguments, "--emit=ptx"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0, arguments
    seconds = time.perf_counter() - start
    return seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def report(name, figures):
    print(
        f"| {name} | {figures[0]:.2f} | {figures[1]:.2f} | {figures[2]:.0f} |",
        flush=True,
    )


def measure_tccg(build_dir):
    suite = json.loads((ROOT / "benchmarks/suites/tccg.json").read_text())
    figures = []
    for case in suite["cases"]:
        shapes = ",".join("x".join(map(str, shape)) for shape in case["shapes"])
        for dtype in ["f64", "f32", "bf16"]:
            flags = [case["subscripts"], f"--shapes={shapes}", f"--dtype={dtype}"]
            figures.append(measure(build_dir, *flags))
    report("TCCG, median", [statistics.median(f) for f in zip(*figures)])
    report("TCCG, largest", [max(f) for f in zip(*figures)])


def measure_functions(build_dir, count):
    with tempfile.NamedTemporaryFile("w", suffix=".mlir") as source:
        for n in range(count):
            a, b = f"tensor<{n + 64}x64xf32>", "tensor<64x64xf32>"
            source.write(
                f"func.func @f{n}(%a: {a}, %b: {b}) -> {a} {{ %r = einsum.contract "
                f'"ij,jk" (%a, %b) : ({a}, {b}) -> {a} return %r : {a} }}\n'
            )
        source.flush()
        report(f"{count:,} different functions", measure(build_dir, source.name))


def measure_circuit(build_dir, tensors, *flags):
    subscripts, arrays, _ = random_circuit(np.random.default_rng(7), 14, tensors - 28)
    figures = measure(build_dir, subscripts, shapes_flag(arrays), "--dtype=c64", *flags)
    report(" ".join([f"A circuit of {tensors:,} tensors", *flags]), figures)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build-dir", type=Path, default=ROOT / "build")
    build = parser.parse_args().build_dir
    print("| Input | Clock, s | Processor, s | Peak memory, MB |\n|---|---|---|---|")
    measure_tccg(build)
    measure_functions(build, 100)
    measure_functions(build, 1000)
    measure_circuit(build, 200)
    measure_circuit(build, 200, "--memory-limit=200kB")
    measure_circuit(build, 2000)
