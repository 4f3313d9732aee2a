"""einsum-order, and the benchmark that drives it."""

import json
import math
import re
import resource
import subprocess
import sys

import opt_einsum
import pytest

CHAIN = {"inputs": [[0, 1], [1, 2], [2, 3]], "output": [0, 3], "sizes": [2, 100, 3, 50]}


def torus(side):
    sites = range(side * side)
    inputs = [
        [
            2 * i,
            2 * i + 1,
            2 * (i - i % side + (i + 1) % side),
            2 * ((i + side) % len(sites)) + 1,
        ]
        for i in sites
    ]
    return {"inputs": inputs, "output": [], "sizes": [3] * (2 * len(sites))}


@pytest.fixture
def order(build_dir):
    def run(network, *flags, status=0):
        text = network if isinstance(network, str) else json.dumps(network)
        command = [build_dir / "bin/einsum-order", "-", *flags]
        done = subprocess.run(command, input=text, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stderr if status else json.loads(done.stdout)

    return run


@pytest.fixture
def bench(build_dir, tmp_path):
    def run(*arguments, status=0):
        report = tmp_path / "report.out"
        command = [
            sys.executable,
            build_dir / "bin/einsum-bench",
            "orders",
            "-o",
            report,
        ]
        done = subprocess.run([*command, *arguments], capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stderr if status else json.loads(report.read_text())["orders"]

    return run


def test_a_chain(order):
    found = order("\ufeff" + json.dumps(CHAIN, indent=1).replace("\n", "\r\n"))
    assert found["path"] == [[0, 1], [0, 1]]
    assert (found["cost"], found["workspace_bytes"], found["optimal"]) == (
        900,
        24,
        True,
    )


def test_opt_einsum_agrees_with_the_cost(order):
    network = torus(6)
    found = order(network, "--steps=200000")
    terms = [
        "".join(map(opt_einsum.get_symbol, tensor)) for tensor in network["inputs"]
    ]
    _, info = opt_einsum.contract_path(
        ",".join(terms) + "->", *[(3,) * 4] * 36, shapes=True, optimize=found["path"]
    )
    assert found["cost"] == sum(3**scale for scale in info.scale_list)
    assert found["width"] == info.largest_intermediate


@pytest.mark.parametrize(
    ("network", "flags", "message"),
    [
        ("", [], "not JSON"),
        ("[" * 100000, [], "nests more than"),
        (CHAIN | {"version": 2}, [], "newer version"),
        (CHAIN | {"version": "2"}, [], "'version' must be a positive integer"),
        ({"inputs": [[0]], "output": []}, [], "network.sizes"),
        (CHAIN | {"sizes": [2, -1, 3, 50]}, [], "network.sizes[1]"),
        (CHAIN | {"output": [2**32]}, [], "index 4294967296 has no extent"),
        (CHAIN | {"output": [0, 0]}, [], "in the output twice"),
        (CHAIN, ["--memory-limit=lots"], "--memory-limit"),
        (CHAIN, ["--memory-limit=3"], "the smallest that slicing can meet is 4 bytes"),
        (CHAIN, ["--seconds=1", "--steps=1"], "not both"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input(order, network, flags, message):
    assert message in order(network, *flags, status=1)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (lambda: [[0]] * 65537, "65537 tensors; the limit is 65536"),
        (lambda: [list(range(2**20 + 1))], "1048577 indices; the limit is 1048576"),
        (lambda: [[i] for i in range(32769)], "whose product is too large"),
    ],
)
def test_a_network_past_a_limit_is_refused(order, inputs, message):
    inputs = inputs()
    network = {"inputs": inputs, "output": [], "sizes": [2] * (inputs[-1][-1] + 1)}
    assert message in order(network, status=1)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_search_that_runs_out_of_memory_says_so(build_dir, threads):
    if re.search("EINSUM_SANITIZE:.*=.", (build_dir / "CMakeCache.txt").read_text()):
        pytest.skip("sanitizers need all of the address space")
    count = 32000
    chain = [[i, i + 1] for i in range(count)]
    ended = subprocess.run(
        [build_dir / "bin/einsum-order", "-", f"--threads={threads}"],
        input=json.dumps({"inputs": chain, "output": [], "sizes": [2] * (count + 1)}),
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (80 << 20,) * 2),
    )
    assert ended.returncode == 1 and "ran out of memory" in ended.stderr


def test_the_benchmark_scores_every_search_alike(bench, tmp_path):
    (tmp_path / "chain.json").write_text(json.dumps(CHAIN))
    (tmp_path / "records").write_text('{"chain": {"best_known": 9.8}}')
    flags = [
        "--cpu-seconds=0.2",
        "--records",
        tmp_path / "records",
        "--peers=opt_einsum",
    ]
    (row,) = bench(tmp_path, *flags)
    assert row["best_known"] == 9.8
    assert (
        row["einsumc"]["log2_cost"] == row["opt_einsum"]["log2_cost"] == math.log2(900)
    )


def test_the_benchmark_confirms_a_memory_limit(bench, tmp_path):
    (tmp_path / "torus.json").write_text(json.dumps(torus(5)))
    for row in bench(tmp_path, "--memory-limit=8192", "--runs=2"):
        assert row["einsumc"]["sliced"] > 0
        assert row["einsumc"]["log2_workspace"] <= 10
    (tmp_path / "torus.json").write_text('{"inputs": [[7]], "output": [], "sizes": []}')
    assert "a network needs" in bench(tmp_path, status=1)
    (tmp_path / "torus.json").write_text(json.dumps(CHAIN | {"version": 2}))
    assert "another version" in bench(tmp_path, status=1)


def test_small_networks_reach_their_optimum(bench, shared_dir):
    names = ["rand_8", "rand_12_hyper", "lattice_4x4", "rand_20", "mps_expect_24"]
    files = [shared_dir / f"networks/{name}.json" for name in names]
    for row in bench(*files, "--records", shared_dir / "network-records.json"):
        assert row["einsumc"]["log2_cost"] == pytest.approx(row["best_known"], abs=1e-3)


def test_the_compiler_avoids_a_huge_intermediate(build_dir):
    """In MACE's symmetric contraction, a common order makes one of 2.5 GB."""
    explained = subprocess.check_output(
        [build_dir / "bin/einsum-compile", "wxik,ekc,bci,be->bcwx", "--dtype=f64"]
        + ["--shapes=16x16x16x23,89x23x128,601x128x16,601x89", "--explain"]
        + ["--fast-only", "--no-portable"],
        text=True,
    )
    assert int(re.search(r"workspace (\d+) bytes", explained)[1]) < 0.25e9
