"""Products for which the search must find a schedule that is easy to overlook."""

import json
import re
import shutil
import subprocess

import pytest


def profile(build_dir, subscripts, shapes, *flags):
    command = [build_dir / "bin/einsum-run", subscripts, "--shapes", shapes, *flags]
    command += [
        "--target=sm_90a",
        "--device=sim",
        "--profile",
        "--blocks=2",
        "--json=-",
    ]
    [report] = json.loads(subprocess.check_output(command))["results"]
    assert report["status"] == "ok"
    return report


def test_tf32_uses_wgmma_when_neither_operand_runs_along_the_sum(build_dir):
    report = profile(build_dir, "ki,kj->ij", "512x3000,512x2048", "--precision=tf32")
    counts = report["profile"]
    assert counts["per_launch"][0]["schedule"].startswith("wgmma")
    assert counts["shared_wavefronts"] == counts["shared_wavefronts_ideal"]


@pytest.mark.parametrize("shapes", ["1030x4096,4096x4096", "4096x4096,1030x4096"])
def test_a_few_rows_past_a_power_of_two_are_not_padded_to_a_tile(build_dir, shapes):
    counts = profile(build_dir, "ik,jk->ij", shapes, "--dtype=bf16")["profile"]
    useful = counts["flops_useful"] / counts["flops_issued"]
    assert useful * counts["multiprocessors_busy"] > 0.85
    assert re.search(r"\bcluster=2\b", counts["per_launch"][0]["schedule"])


@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs ptxas")
def test_run_time_strides_leave_registers_for_their_offsets(build_dir):
    flags = ["--dtype=bf16", "--alpha-beta", "--dynamic-strides", "--ptxas"]
    report = profile(build_dir, "abckl,nkl->abcn", "16x16x6x24x16,2288x24x16", *flags)
    assert report["ptxas"]["spill_bytes"] == 0


@pytest.mark.parametrize(
    "dtype, precision", [("c64", "tf32"), ("f32", "3xtf32"), ("c64", "3xtf32")]
)
def test_products_of_several_real_ones_use_wgmma(build_dir, dtype, precision):
    flags = [f"--dtype={dtype}", f"--precision={precision}"]
    counts = profile(build_dir, "ik,kj->ij", "3072x512,512x3072", *flags)["profile"]
    assert counts["per_launch"][0]["schedule"].startswith("wgmma")
    assert counts["shared_wavefronts"] == counts["shared_wavefronts_ideal"]


def test_a_few_tiles_with_a_long_sum_fill_the_chip_in_one_launch(build_dir):
    counts = profile(build_dir, "ik,jk->ij", "24x6000,900x6000", "--dtype=bf16")[
        "profile"
    ]
    assert len(counts["per_launch"]) == 1
    assert counts["multiprocessors_busy"] > 0.6
