"""Measures what a generated function costs an application: bytes and host time.

usage: python test/Runtime/runtime_benchmark.py [BUILD]
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
INCLUDE = HERE.parent.parent / "include"
EXTENT = 64

# Subscripts, shapes, type, and the number of run-time extents.
CASES = [
    ("ij,jk->ik", "4096x4096,4096x4096", "bf16", 0),
    ("ij,jk->ik", "?x?,?x?", "bf16", 3),
    ("akic,kjcb->ijab", "151x23x23x151,23x23x151x151", "f64", 0),
    ("akic,kjcb->ijab", "?x?x?x?,?x?x?x?", "f64", 6),
]


def build_program(build, folder, case, targets="sm_80,sm_90a"):
    """Builds Inputs/repeat.c around one case, as a user's stripped program."""
    subscripts, shapes, dtype, extents = case
    subprocess.run(
        [build / "bin/einsum-compile", subscripts, "--shapes", shapes]
        + ["--dtype", dtype, "--name=work", "--target", targets, "-o", folder],
        check=True,
    )
    program = folder / "repeat"
    subprocess.run(
        ["cc", "-O2", "-s", f"-DEXTENTS={'n,' * extents}", "-I", INCLUDE, "-I", folder]
        + [HERE / "Inputs/repeat.c", folder / "work.c", "-o", program]
        + ["-L", build / "lib", "-leinsum_runtime", "-leinsum_sim"]
        + ["-Wl,--wrap=malloc", f"-Wl,-rpath,{build / 'lib'}"],
        check=True,
    )
    return program


def repeat(build, program, calls):
    driver = {"EINSUM_CUDA_DRIVER": str(build / "lib/libeinsum_sim.so")}
    command = [program, str(calls), str(EXTENT)]
    return json.loads(subprocess.check_output(command, env=os.environ | driver))


def main():
    build = Path(sys.argv[1] if len(sys.argv) > 1 else "build").resolve()
    print("| Function | Extents | Program, KB | Launches | Host ns for each launch |")
    print("|---|---|---|---|---|")
    for case in CASES:
        with tempfile.TemporaryDirectory() as folder:
            program = build_program(build, Path(folder), case)
            runs = [repeat(build, program, 100_000) for _ in range(7)]
            each = statistics.median(
                run["call_ns"] / run["launches"] - run["driver_ns"] for run in runs
            )
            print(
                f"| `{case[0]}`, {case[2]} | {'run-time' if case[3] else 'static'} "
                f"| {program.stat().st_size / 1000:.0f} | {runs[0]['launches']} "
                f"| {each:.0f} |"
            )
    print("\nTargets: under 500 KB, and under 1000 ns on top of the driver.")


if __name__ == "__main__":
    main()
