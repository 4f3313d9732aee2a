"""Run-time extents with no hint get schedules for several sizes."""

import re

import einsumc
import numpy as np
import pytest

OPEN = (None, None)


def matmul(*shapes, **options):
    return einsumc.compile("ik,kj->ij", *(shapes or (OPEN, OPEN)), **options)


def variants(kernel):
    return re.findall(r"^sm_\w+, (\S+) variant$", kernel.explain(), re.MULTILINE)


@pytest.mark.parametrize(("dtype", "target"), [("bf16", "sm_90a"), ("f64", "sm_80")])
@pytest.mark.parametrize(
    ("m", "n", "k"),
    [(4096, 4096, 4096), (3000, 2200, 520), (1000, 1000, 1000), (128, 96, 50_000)],
)
def test_open_extents_do_about_as_well_as_fixed_ones(dtype, target, m, n, k):
    shapes = (m, k), (k, n)
    found = matmul(dtype=dtype, target=target).profile(*shapes)
    fixed = matmul(*shapes, dtype=dtype, target=target).profile()
    assert found["load_bytes_total"] <= 1.5 * fixed["load_bytes_total"]
    assert found["per_launch"][0]["grid"][0] >= 100


@pytest.mark.parametrize("target", ["sm_80", "sm_90a"])
def test_every_size_gives_the_right_sums(target):
    kernel = matmul(dtype="f16", out_dtype="f32", target=target)
    rng = np.random.default_rng(0)
    schedules = set()
    for m, n, k in [
        *[(0, 8, 8), (8, 8, 0), (0, 8, 9000), (1, 1, 1), (40, 24, 56)],
        *[(16, 8, 20_000), (130, 136, 4104), (520, 648, 256)],
        *[(17, 9, 20_001), (521, 647, 255)],
    ]:
        a = rng.integers(-3, 4, (m, k)).astype(np.float16)
        b = rng.integers(-3, 4, (k, n)).astype(np.float16)
        np.testing.assert_array_equal(
            kernel(a, b, device=f"sim:{target}"), a.astype(float) @ b.astype(float)
        )
        launches = kernel.profile(a, b, blocks=1)["per_launch"]
        schedules |= {launch["schedule"] for launch in launches[:1]}
    assert len(schedules) >= 4


def test_the_parts_of_a_sum_follow_the_call():
    long = einsumc.Dynamic(typical=1 << 16)
    side = einsumc.Dynamic(typical=128)
    kernel = matmul((side, long), (long, side), dtype="f64", target="sm_80")

    def blocks(m, k):
        return kernel.profile((m, k), (k, m), blocks=1)["per_launch"][0]["grid"][0]

    assert blocks(128, 1 << 16) >= 100
    assert blocks(32, 1 << 16) >= 100
    assert blocks(32, 256) <= 4
    # A full chip needs no more than one part.
    assert kernel.workspace_bytes_for((2048, 512), (512, 2048)) == 8 * 2048**2


@pytest.mark.parametrize(
    ("subscripts", "large"),
    [("ik,kj->ij", (8192,) * 2), ("akic,kjcb->ijab", (100,) * 4)],
)
def test_a_large_call_needs_no_room_for_another_class(subscripts, large):
    shape = (None,) * len(large)
    kernel = einsumc.compile(subscripts, shape, shape, dtype="f64", target="sm_90a")
    assert "fast-long" in variants(kernel)
    assert kernel.workspace_bytes_for(large, large) <= 32 << 20


@pytest.mark.parametrize("typical", [None, (128, 1 << 16)])
@pytest.mark.parametrize(("dtype", "target"), [("bf16", "sm_90a"), ("f32", "sm_80")])
def test_the_workspace_of_a_call_serves_smaller_ones(typical, dtype, target):
    side, depth = map(einsumc.Dynamic, typical or OPEN)
    kernel = matmul((side, depth), (depth, side), dtype=dtype, target=target)
    extents = [int(8 * 1.7**n) for n in range(14)]
    sizes = np.array(
        [
            [kernel.workspace_bytes_for((m, 8 * k), (8 * k, m)) for k in extents]
            for m in extents
        ]
    )
    assert sizes.any()
    assert (np.diff(sizes, axis=0) >= 0).all() and (np.diff(sizes, axis=1) >= 0).all()


def test_the_typical_call_takes_the_first_variant():
    kernel = matmul(dtype="bf16", target="sm_90a")
    first = re.search(r"tiles  (.*)", kernel.explain())[1]
    assert kernel.profile()["per_launch"][0]["schedule"] == first


def test_run_time_strides_grow_with_their_class():
    rows = einsumc.TensorSpec(OPEN, "f32", (None, 1))
    text = matmul(rows, rows, target="sm_80").explain()
    for line in re.findall(r"^  for (.*)", text, re.MULTILINE):
        values = dict(each.split(" = ") for each in line.split(", "))
        assert values["in0_stride0"] == values["in0_extent1"]
    assert "fast-long" in text


def test_promises_bound_the_classes():
    extent = einsumc.Dynamic(max=1000, multiple_of=24)
    text = matmul((extent, extent), (extent, extent), dtype="bf16").explain()
    values = set(map(int, re.findall(r"extent\d = (\d+)", text)))
    assert max(values) == 984
    assert all(value % 24 == 0 for value in values)


def test_hinted_extents_have_one_class():
    extent = einsumc.Dynamic(typical=256)
    kernel = matmul((extent, extent), (extent, extent), target="sm_80")
    assert variants(kernel) == ["fast", "general"]


def test_a_memory_limit_holds_in_every_class():
    kernel = matmul(dtype="bf16", target="sm_90a", memory_limit=1000)
    assert "fast-large" in variants(kernel)
    for m, k in (64, 1 << 16), (4096, 4096):
        assert kernel.workspace_bytes_for((m, k), (k, m)) <= 1000
        assert kernel.profile((m, k), (k, m))["launches"] == 1


def test_classes_run_wherever_their_target_does():
    a = np.ones((520, 264), np.float16)
    kernel = matmul(dtype="f16", target="sm_80")
    np.testing.assert_array_equal(kernel(a, a.T.copy(), device="sim:sm_86"), 264)
    shared = re.findall(r"([\d.]+) kB of shared memory", kernel.explain())
    assert max(map(float, shared)) <= 101.4
