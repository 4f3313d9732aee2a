"""Stream-K: blocks that share the last tiles' sums unevenly."""

import re

import numpy as np
import pytest
from compiled import Package, random_array, run_compiler, shapes_flag

SHAPES = "--shapes=200x200,136x200"
HALVES = "wgmma.m64k16.f16 axes=m64:0,n48:1,k32:2"


def compile_product(build_dir, a, b, schedule, *flags):
    flags = [shapes_flag([a, b]), "--dtype=f16", "--schedule", schedule, *flags]
    return Package.compile(build_dir, "ik,jk->ij", *flags)


@pytest.mark.parametrize(
    "stream", ["1/2", "5/7", "4/12", "12/18", "11/77", "6/8 cluster=2"]
)
@pytest.mark.parametrize("beta", [0, 2])
def test_each_tile_is_finished_once(build_dir, stream, beta):
    rng = np.random.default_rng(0)
    a, b = (random_array(rng, (rows, 200), "float16") for rows in (200, 136))
    old = random_array(rng, (200, 136), "float16")
    schedule = f"{HALVES} stream={stream}"
    package = compile_product(build_dir, a, b, schedule, "--alpha-beta")
    # The second call finds the counters as the first has left them.
    for _ in range(2):
        result = old.copy() if beta else np.full_like(old, np.nan)
        package(a, b, result, scalars=np.float32([3, beta]))
        np.testing.assert_array_equal(result, 3 * (a @ b.T) + beta * old)


def test_parts_are_added_in_the_order_of_the_sum(build_dir):
    # The second part of the second tile comes in an earlier turn than its first.
    a, b = np.zeros((64, 160), "float16"), np.zeros((96, 160), "float16")
    a[:, [0, 32, 96]], b[:, [0, 32, 96]] = [4096, -4096, 1], [8192, 8192, 1]
    package = compile_product(build_dir, a, b, f"{HALVES} stream=2/5")
    result = np.full((64, 96), np.nan, "float16")
    package(a, b, result)
    np.testing.assert_array_equal(result, 1)


def explain(build_dir, shapes, *flags):
    flags = [f"--shapes={shapes}", "--dtype=bf16", "--fast-only", *flags]
    ended = run_compiler(build_dir, "ik,jk->ij", *flags, "--explain", "--emit=ptx")
    return ended.stderr.decode()


def test_the_search_streams_a_last_wave_that_is_half_empty(build_dir):
    shapes = "2304x16384,3072x16384"
    assert re.search(r"stream=\d+/\d+", explain(build_dir, shapes))
    for flag in "--disable=split-k", "--memory-limit=1000":
        assert "stream=" not in explain(build_dir, shapes, flag)
    assert "stream=" not in explain(build_dir, "2816x4096,3072x4096")


@pytest.mark.parametrize(
    "schedule, flags, message",
    [
        (f"{HALVES} stream=3", [], "a number of tiles and one of blocks"),
        (f"{HALVES} stream=13/20", [], "streams 13 tiles, but the result has 12"),
        (f"{HALVES} stream=4/4", [], "more blocks than tiles"),
        (f"{HALVES} stream=2/15", [], "no more than their 14 steps"),
        (f"{HALVES} stream=3/4 cluster=2", [], "tiles and blocks are even"),
        (f"{HALVES} stream=2/4 peers=2", [], "no split or peers"),
        ("scalar axes=m8:0,n32:1,k8:2 stream=2/4", [], "needs wgmma"),
        (f"{HALVES} stream=2/4", ["--shapes=?x200,136x200"], "known when compiling"),
    ],
)
def test_streams_that_cannot_work(build_dir, schedule, flags, message):
    flags = ["--dtype=f16", "--schedule", schedule, *(flags or [SHAPES])]
    ended = run_compiler(build_dir, "ik,jk->ij", *flags, "--emit=ptx", status=1)
    assert message in ended.stderr.decode()
