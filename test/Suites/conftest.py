"""Runs einsum-run for the tests of this folder."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parents[1] / "benchmarks"))


class EinsumRun:
    def __init__(self, build_dir, folder, on_gpu):
        self.program, self.folder = build_dir / "bin/einsum-run", folder
        self.simulator, self.on_gpu = build_dir / "lib/libeinsum_sim.so", on_gpu

    def __call__(self, *arguments, **environment):
        """Runs it in the test's folder, on the device that pytest was given."""
        if self.on_gpu:
            arguments = ("--device=gpu", *arguments)
        else:
            environment.setdefault("EINSUM_CUDA_DRIVER", self.simulator)
        return subprocess.run(
            [self.program, *map(str, arguments)],
            capture_output=True,
            text=True,
            cwd=self.folder,
            env={**os.environ, **environment},
        )

    def results(self, *arguments, **environment):
        ended = self(*arguments, "--json=-", **environment)
        assert ended.returncode in (0, 1) and ended.stdout, ended.stderr
        return json.loads(ended.stdout)["results"]

    def passes(self, *arguments, **environment):
        """The results of a run in which nothing may fail."""
        results = self.results(*arguments, **environment)
        failures = [
            "{name} {dtype} {target}: {message}".format(**result)
            for result in results
            if result["status"] != "ok"
        ]
        assert results and not failures, "\n".join(failures)
        return results

    def suite(self, cases, *arguments):
        """The results of `cases`, in order, from a process on each core."""
        size = -(-len(cases) // len(os.sched_getaffinity(0)))

        def run(start):
            path = self.folder / f"suite{start}.json"
            path.write_text(json.dumps(cases[start : start + size]))
            return self.results("--suite", path, *arguments)

        with ThreadPoolExecutor() as pool:
            return sum(pool.map(run, range(0, len(cases), size)), [])


@pytest.fixture
def einsum_run(build_dir, tmp_path, on_gpu):
    return EinsumRun(build_dir, tmp_path, on_gpu)


@pytest.fixture(scope="session")
def fake_gpu(build_dir, tmp_path_factory):
    """The path of the driver in Inputs/fake_gpu.c."""
    path = tmp_path_factory.mktemp("driver") / "libfake_gpu.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", HERE / "Inputs/fake_gpu.c", "-o", path]
        + ["-Wl,--no-as-needed", build_dir / "lib/libeinsum_sim.so", "-ldl"]
        + [f"-Wl,-rpath,{build_dir}/lib", "-Wl,--defsym=einsum_sim_version=0"],
        check=True,
    )
    return path
