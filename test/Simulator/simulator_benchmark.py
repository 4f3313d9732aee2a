"""Measures the simulator's speed and memory on kernels that einsumc emits.

Only the time inside launches counts, with every check on. A case's figure is
the best of several runs. The exit status is 1 if a target is missed.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from interposer import Interposer

LEAST_RATE = 50e6  # Thread-instructions a second and core.
MOST_BYTES = 1e9

MATMUL = "ij,jk->ik --shapes 512x512,512x512"
SPEED = {
    "f32 multiply-adds": f"{MATMUL} --dtype f32 --target sm_80",
    "f64 mma.sync": f"{MATMUL} --dtype f64 --target sm_80",
    "bf16 mma.sync": f"{MATMUL} --dtype bf16 --target sm_80",
    "bf16 wgmma, TMA": "ij,jk->ik --shapes 2048x256,256x2048 --dtype bf16 --target sm_90a",
    "f32 permutation": "abc->cba --shapes 200x100x200 --dtype f32 --target sm_80",
    "f32 sum": "ij->i --shapes 2000x2000 --dtype f32 --target sm_80",
}
# An operand and the result each have more than 2^32 elements.
LARGE = "ij,jk->ik --shapes 70000x70000,70000x70000 --dtype bf16"
MEMORY = {target: f"{LARGE} --target {target}" for target in ("sm_80", "sm_90a")}


def measure(interposer, log, arguments, threads):
    """The instructions, FLOPs, CPU and wall seconds, and peak bytes of a run."""
    log.write_text("")
    process = interposer.start(arguments, LAUNCH_LOG=log, EINSUM_SIM_THREADS=threads)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(output)
    launches = [map(float, line.split()) for line in log.read_text().splitlines()]
    return *map(sum, zip(*launches)), 1024 * usage.ru_maxrss


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build-dir", type=Path, default=Path("build"))
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--only", default="", help="a part of the cases' names")
    options = parser.parse_args()
    cores, met = len(os.sched_getaffinity(0)), True
    with tempfile.TemporaryDirectory() as name:
        interposer = Interposer(options.build_dir.resolve(), Path(name))
        log = Path(name) / "launches"

        def best(arguments, threads, field):
            words = [*arguments.split(), "--whole"]
            runs = [
                measure(interposer, log, words, threads) for _ in range(options.repeat)
            ]
            return min(runs, key=lambda run: run[field])

        print(f"{'':20}M thread-instructions/s  GFLOP/s  speed-up on {cores} cores")
        for title, arguments in SPEED.items():
            if options.only in title:
                instructions, flops, cpu, wall, _ = best(arguments, 1, 2)
                gain = wall / best(arguments, cores, 3)[3]
                rate = instructions / cpu
                print(
                    f"{title:20}{rate / 1e6:23.0f}{flops / cpu / 1e9:9.2f}{gain:21.2f}"
                )
                met &= rate >= LEAST_RATE
        for target, arguments in MEMORY.items():
            if options.only in f"memory {target}":
                peak = measure(interposer, log, arguments.split(), cores)[4]
                print(f"sampled check of 70000^3 on {target}: {peak / 1e6:.0f} MB")
                met &= peak <= MOST_BYTES
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
