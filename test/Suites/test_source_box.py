"""At full size, --check compares a box of each result with the source function.

test/Check/SourceTest.cpp plants the faults that this must find.
"""

import subprocess
from pathlib import Path

import pytest

INPUTS = Path(__file__).parent / "Inputs"
LARGE = "ij,jk,kl->il", "--shapes=90000x64,64x8,8x9000", "--check", "--blocks=1"


def test_the_report_says_whether_the_source_was_compared(einsum_run):
    [result] = einsum_run.passes(*LARGE)
    check = result["check"]
    assert (check["method"], check["source_omitted"]) == ("sampled blocks", "")
    assert check["source_elements"] >= 16
    assert "check passed (source box)" in einsum_run(*LARGE).stdout

    [result] = einsum_run.passes(*LARGE, "--source-limit=1000")
    assert result["check"]["source_elements"] == 0
    assert result["check"]["source_omitted"]
    assert "not compared with" in einsum_run(*LARGE, "--source-limit=1000").stdout


@pytest.mark.parametrize("file", ["functions.mlir", "reductions.mlir"])
def test_functions_whole_and_through_their_launches(einsum_run, file):
    for result in einsum_run.passes(INPUTS / file, "--check"):
        assert result["check"]["method"] == "whole"
        assert result["check"]["source_elements"] == result["check"]["elements"] > 0
    for result in einsum_run.passes(INPUTS / file, "--check", "--blocks=2"):
        assert result["check"]["source_elements"] > 0


def test_reductions_with_several_values_at_full_size(einsum_run):
    file = INPUTS / "reductions.mlir"
    for result in einsum_run.passes(file, "--check", "--blocks=2", "--extents=3000017"):
        assert result["check"]["source_elements"] >= 4


def test_a_file_with_loops_over_slices(einsum_run, build_dir, tmp_path):
    """The loops are in the source here, as well as in the plan."""
    case = ["ij,jk,kl,lm->im", "--shapes=101x37,37x41,41x43,43x103", "--dtype=f64"]
    case += ["--memory-limit=2048", "--after=einsum-order-pairwise", "--emit=mlir"]
    looped = tmp_path / "looped.mlir"
    subprocess.run([build_dir / "bin/einsum-compile", *case, "-o", looped], check=True)
    assert "scf.for" in looped.read_text()
    for flags in [], ["--blocks=1"]:
        [result] = einsum_run.passes(looped, "--check", *flags)
        assert result["check"]["source_elements"] > 0
