"""Each target takes the whole pipeline, and --emit mlir shows that pipeline."""

import re
import subprocess

import numpy as np
import pytest
from compiled import Package, like, random_array, run_compiler, shapes_flag
from numpy.testing import assert_array_equal

DENSITY = "ig,ij,jg->g", "--shapes=512x16384,512x512,512x16384", "--dtype=f64"
#: Long enough for split-K, and with two equal steps.
SOURCE = """
!a = tensor<32x65536xf32>
!r = tensor<32x32xf32>
func.func @gram(%a: !a, %b: !a) -> (!r, !r) {
  %0 = einsum.contract "ik,jk->ij" (%a, %b) : (!a, !a) -> !r
  %1 = einsum.contract "ik,jk->ij" (%b, %b) : (!a, !a) -> !r
  return %0, %1 : !r, !r
}
func.func @flip(%r: !r) -> !r {
  %0 = einsum.contract "ij->ji" (%r) : (!r) -> !r
  return %0 : !r
}
"""


def output(build_dir, *flags, source=None):
    return run_compiler(build_dir, *flags, source=source).stdout.decode()


def variants_of(build_dir, *flags):
    """For each target, what --explain says of its fast variant."""
    text = output(build_dir, *flags, "--explain", "--fast-only")
    return dict(re.findall(r"^(\S+), \S+ variant\n((?:  .*\n)*)", text, re.MULTILINE))


def test_each_target_gets_what_it_would_alone(build_dir):
    chips = ["sm_75", "sm_80", "sm_90a"]
    alone = {}
    for chip in chips:
        alone |= variants_of(build_dir, *DENSITY, f"--target={chip}")
    assert list(alone) == chips
    # Otherwise one fusion for all would pass.
    assert len({text.count("  then ") for text in alone.values()}) > 1
    for order in chips, chips[::-1]:
        assert variants_of(build_dir, *DENSITY, f"--target={','.join(order)}") == alone


def test_a_module_may_name_its_target(build_dir):
    source = SOURCE.replace(
        "func.func @gram", "module @m attributes {A} {\nfunc.func @gram"
    )
    source = (
        source.replace("{A}", '{einsum.target = #einsum.target<chip = "sm_86">}') + "}"
    )
    assert ".target sm_86" in output(build_dir, "--emit=ptx", source=source)
    assert ".target sm_80" in output(
        build_dir, "--emit=ptx", "--target=80", source=source
    )


@pytest.mark.parametrize("cut", ["--memory-limit=6kB", "--min-slices=4"])
def test_ranges_of_slices_add_up_across_chips(build_dir, cut):
    rng = np.random.default_rng(1)
    arrays = [random_array(rng, (48, 48)) for _ in range(4)]
    subscripts = "ab,bc,cd,da->"
    package = Package.compile(
        build_dir,
        subscripts,
        shapes_flag(arrays),
        cut,
        "--target=sm_75,sm_90a",
        "--disable=chains",
    )
    expected = np.einsum(subscripts, *arrays)
    assert package.slices > 1
    ranges = {"sm_75": (0, 1), "sm_90a": (1, package.slices)}
    parts = [
        package(*arrays, like(expected), slices=slices, chip=chip)
        for chip, slices in ranges.items()
    ]
    assert_array_equal(sum(parts), expected)


def test_every_name_gives_one_module_that_parses(build_dir):
    refusal = run_compiler(
        build_dir, "--emit=mlir", "--after=x", source=SOURCE, status=1
    )
    names = refusal.stderr.decode().strip().partition("the names are ")[2].split(", ")
    assert {"einsum-fuse-nests", "einsum-form-kernels", "einsum-to-nvvm"} <= set(names)
    texts = {
        name: output(build_dir, "--emit=mlir", f"--after={name}", source=SOURCE)
        for name in names
    }
    for name, text in texts.items():
        assert text.count("func.func @") == 2, name
    subprocess.run(
        [build_dir / "bin" / "einsum-opt", "--split-input-file"],
        input="// -----\n".join(texts.values()).encode(),
        stdout=subprocess.DEVNULL,
        check=True,
    )
    # Nothing runs past the pass that is named.
    assert "tile.launch" not in texts["einsum-fuse-nests"]
    assert texts["einsum-form-kernels"] == texts["einsum-bufferize"]
    assert "gram_0_sum" not in texts["einsum-select-schedule"]
    assert "gram_0_sum" in texts["einsum-split-k"]


@pytest.mark.parametrize("flags", [[], ["--memory-limit=1kB"]], ids=["free", "limited"])
def test_the_ir_is_that_of_the_code_that_runs(build_dir, flags):
    ir = output(build_dir, "--emit=mlir", *flags, source=SOURCE)
    translated = subprocess.run(
        [build_dir / "bin" / "einsum-translate", "--mlir-to-ptx"],
        input=ir,
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    real = output(build_dir, "--emit=ptx", *flags, source=SOURCE)

    def kernels(ptx):
        """Labels are numbered across a module."""
        bodies = re.findall(r"\.entry (.*?^})", ptx, re.MULTILINE | re.DOTALL)
        return sorted(re.sub(r"BB\d+_|//.*", "", body).split() for body in bodies)

    assert kernels(translated) == kernels(real) != []
    # The limit leaves no room for partial sums, which only the driver finds out.
    schedules = output(
        build_dir, "--emit=mlir", "--after=einsum-split-k", *flags, source=SOURCE
    )
    assert ("_sum" in schedules) == ("_sum" in real) == (not flags)
