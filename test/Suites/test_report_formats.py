"""Today's reports have every key of version 1, with a value of the same kind.

Release 0.1 wrote the samples with the commands of these tests. Their times come from
the fake GPU, and mean nothing.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from einsum_bench import jobs, plot, tables

INPUTS = Path(__file__).resolve().parent / "Inputs"
SUITE = INPUTS / "report-v1-suite.json"
needs_ptxas = pytest.mark.skipif(not jobs.find_cuda_tool("ptxas"), reason="needs ptxas")


def list_keys(value, path=""):
    """The path of each value, alone and with its kind unless that is null."""
    keys = {path}
    if isinstance(value, dict):
        for key, item in value.items():
            keys |= list_keys(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            keys |= list_keys(item, f"{path}[]")
    elif value is not None:
        kind = "number" if type(value) in (int, float) else type(value).__name__
        keys.add(f"{path}: {kind}")
    return keys


def assert_extends(text, sample):
    new, old = json.loads(text), json.loads(sample.read_text())
    assert new["version"] == old["version"]
    assert list_keys(old) - list_keys(new) == set()


@needs_ptxas
def test_einsum_run(einsum_run, fake_gpu):
    flags = "--check", "--profile", "--ptxas", "--time", "--json=-"
    ended = einsum_run("--suite", SUITE, *flags, EINSUM_CUDA_DRIVER=fake_gpu)
    assert_extends(ended.stdout, INPUTS / "report-v1.json")


@needs_ptxas
def test_einsum_bench_over_its_first_results(build_dir, fake_gpu, tmp_path):
    shutil.copytree(INPUTS / "bench-v1", tmp_path, dirs_exist_ok=True)
    subprocess.run(
        [sys.executable, build_dir / "bin/einsum-bench", SUITE, "-o", tmp_path]
        + ["--measure=timed,counted,compile", "--target=90", "--peers="],
        env={**os.environ, "EINSUM_CUDA_DRIVER": fake_gpu},
        check=True,
    )
    text = (tmp_path / "results.json").read_text()
    assert json.loads(text)["timed"][0]["suite"] == SUITE.stem
    assert_extends(text, INPUTS / "bench-v1/results.json")


def test_the_first_results_still_make_tables_and_a_plot():
    report = json.loads((INPUTS / "bench-v1/results.json").read_text())
    assert "| one sm_90a | 1/1 " in tables.format_report(report)[0]
    assert "product: 1.00" in plot.draw(report)


def test_einsum_order_and_its_benchmark(build_dir):
    inputs = INPUTS.parents[1] / "Order/Inputs"
    network = inputs / "network-v1.json"
    text = subprocess.check_output([build_dir / "bin/einsum-order", network])
    assert_extends(text, inputs / "order-v1.json")
    assert json.loads(text)["cost"] == 900

    command = [sys.executable, build_dir / "bin/einsum-bench", "orders", network]
    text = subprocess.check_output([*command, "--peers", "-o", "/dev/stdout"])
    assert_extends(text.splitlines()[0], inputs / "bench-orders-v1.json")
