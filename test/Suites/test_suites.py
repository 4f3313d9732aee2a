"""The benchmark and conformance suites: right results, and the counted targets."""

import json
import shutil
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
SUITES = HERE.parent.parent / "benchmarks/suites"
TARGETS = ("sm_80", "sm_90a")
TYPES = {"tccg": ("f64", "f32", "bf16"), "transposes": ("f32",), "workloads": (None,)}
#: The figures that every TCCG contraction and every transposition must meet, unless
#: docs/performance.md lists the miss.
REQUIRED = {"shared", "load", "store", "reuse", "spill", "stack", "notes"}

full = pytest.mark.full


def read_cases(path):
    suite = json.loads(path.read_text(encoding="utf-8"))
    return suite["cases"] if isinstance(suite, dict) else suite


def runs_of(suite, every):
    """Each case in each type on each target, or every so many of those."""
    return [
        {**case, "dtype": dtype or case["dtype"], "target": target}
        for case in read_cases(SUITES / f"{suite}.json")
        for dtype in TYPES[suite]
        for target in TARGETS
    ][::every]


def describe(results, problem):
    return "\n".join(
        "{name} {dtype} {target}: ".format(**result) + found
        for result in results
        if (found := result["message"] if result["status"] != "ok" else problem(result))
    )


def compared_nothing(result):
    return "" if result["check"]["elements"] else "no element was compared"


def is_a_listed_miss(result, figure):
    """Whether the manual's table of misses has the case, with this very value."""
    manual = (HERE.parent.parent / "docs/performance.md").read_text(encoding="utf-8")
    rows = (line.split(" | ") for line in manual.splitlines())
    return any(
        f"`{result['name']}`" in cases
        and f" {result['dtype']}" in cases
        and target in ("both", result["target"])
        and f"`{figure}`" in figures
        and f"{result['counted'][figure]['value']:.2f}" in figures
        for cases, target, figures, _ in (row for row in rows if len(row) == 4)
    )


# The steps are coprime to the number of types and targets, so they mix them.
@pytest.mark.parametrize(
    ("suite", "every"),
    [("tccg", 49), ("transposes", 29), ("workloads", 27)]
    + [pytest.param(s, 3 if s == "workloads" else 1, marks=full) for s in TYPES],
)
def test_whole_runs_at_small_awkward_extents(einsum_run, suite, every):
    results = einsum_run.suite(runs_of(suite, every), "--shrink", "--check")
    assert not describe(results, compared_nothing)
    assert {result["check"]["method"] for result in results} == {"whole"}


@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs ptxas")
@pytest.mark.parametrize(
    ("suite", "every"),
    [("tccg", 59), ("transposes", 39)]
    + [pytest.param(suite, 1, marks=full) for suite in ("tccg", "transposes")],
)
def test_sampled_blocks_and_counts_at_full_size(einsum_run, suite, every):
    def misses(result):
        return compared_nothing(result) or ", ".join(
            "{} is {value:.3g}, not {target}".format(name, **result["counted"][name])
            for name in result["misses"]
            if name in REQUIRED and not is_a_listed_miss(result, name)
        )

    results = einsum_run.suite(runs_of(suite, every), "--profile", "--ptxas")
    assert not describe(results, misses)


def check_conformance(einsum_run, cases, target):
    results = einsum_run.suite(cases, "--check", "--target", target)
    assert len(results) == len(cases)
    assert not describe(results, lambda result: "")


@pytest.mark.parametrize(
    ("target", "every"),
    [("sm_90a", 4), pytest.param("sm_80", 1, marks=full)],
)
def test_pitfalls(einsum_run, target, every):
    cases = read_cases(HERE / "Inputs/pitfalls.json")
    check_conformance(einsum_run, cases[::every], target)


@pytest.mark.parametrize(
    ("target", "every"),
    [("sm_80", 8), pytest.param("sm_90a", 1, marks=full)],
)
def test_the_subscripts_of_numpys_and_opt_einsums_tests(
    einsum_run, shared_dir, target, every
):
    cases = read_cases(shared_dir / "conformance/peer-suite.json")
    check_conformance(einsum_run, cases[::every], target)


@pytest.mark.parametrize(
    "stage", ["pad-shared-memory", "pipeline", "split-k", "hopper"]
)
@full
def test_each_optional_stage_can_be_left_out(einsum_run, stage):
    cases = runs_of("tccg", 41) + runs_of("transposes", 59)
    results = einsum_run.suite(cases, "--check", "--blocks=2", "--disable", stage)
    assert not describe(results, compared_nothing)


def test_unpadded_shared_memory_is_right_but_has_conflicts(einsum_run):
    tiles = (
        "--schedule=scalar axes=p64:0,p64:1 lanes=b2,b3,b4,b5,a2 warps=a3,a4 staged=0"
    )
    case = ("ij->ji", "--shapes=4096x4096", tiles, "--profile")
    [padded] = einsum_run.passes(*case)
    [plain] = einsum_run.passes(*case, "--disable=pad-shared-memory")
    assert padded["counted"]["shared"]["value"] <= 1.05
    assert plain["counted"]["shared"]["value"] > 1.5
    assert "shared" in plain["misses"]
