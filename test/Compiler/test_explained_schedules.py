"""--schedule takes what --explain prints, and then gives the same kernels."""

import re

import pytest
from compiled import run_compiler

SPLIT = ["ik,kj->ij", "--shapes=64x100000,100000x64", "--dtype=f16"]


def compile_package(build_dir, *flags, **keywords):
    """Gives the package, and the name and the schedule of each launch."""
    flags = [*flags, "--emit=package", "--explain", "--cubins=never", "-o", "-"]
    process = run_compiler(
        build_dir, *flags, "--fast-only", "--no-portable", **keywords
    )
    plan = process.stderr.decode()
    found = re.findall(r"^  kernel (\S+):.*?^    tiles  (.*?)$", plan, re.M | re.S)
    return process.stdout, found


@pytest.mark.parametrize(
    ("flags", "feature"),
    [
        (SPLIT, "split="),
        ([*SPLIT, "--target=sm_80", "--alpha-beta"], "split="),
        (["i,i", "--shapes=?4000000,?4000000"], "split="),
        (["ij,jk,kl->il", "--shapes=40000x200,200x32,32x64", "--dtype=f16"], " | "),
        (["ij,jk->ik", "--shapes=4096x4096,4096x4096", "--dtype=bf16"], "wgmma"),
        (["ab,bc,cd,de,ea->", "--shapes=" + ",".join(["32x32"] * 5)], "scalar"),
    ],
)
def test_explained_schedules_give_the_same_package(build_dir, flags, feature):
    package, schedules = compile_package(build_dir, *flags)
    assert any(feature in schedule for _, schedule in schedules)
    entries = [f"{name}: {schedule}" for name, schedule in schedules]
    for given in {"; ".join(entries), entries[0], entries[-1]}:
        assert compile_package(build_dir, *flags, "--schedule", given)[0] == package


def test_the_kernel_that_adds_up_the_parts_takes_a_schedule(build_dir):
    given = "einsum_0_sum: scalar axes=p64:0.1,k16:3"
    _, (_, (name, schedule)) = compile_package(build_dir, *SPLIT, "--schedule", given)
    assert name == "einsum_0_sum" and schedule.startswith("scalar axes=p64:0.1,k16:")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--disable=split-k"], b"does not split its sum"),
        ([], b"cannot split it again"),
    ],
)
def test_a_schedule_for_the_parts_is_never_ignored(build_dir, flags, message):
    given = "--schedule=einsum_0_sum: scalar axes=p64:0.1,k16:3 split=2"
    process = run_compiler(build_dir, *SPLIT, *flags, given, "--explain", status=1)
    assert message in process.stderr
