"""A product whose factors are one value computes one triangle of its sums."""

import json
import subprocess

import numpy as np
import pytest
from compiled import Package, like, random_array, run_compiler, tensor
from numpy.testing import assert_array_equal


def source(subscripts, shape, dtype, rhs="%a", open_extents=False):
    """`c = alpha * einsum(a, rhs) + beta * c`, and the shape of c. %b is a's twin."""
    terms, output = subscripts.split("->")
    extents = {x: n for term in terms.split(",") for x, n in zip(term, shape)}
    result = [extents[x] for x in output]
    wide = "float32" if dtype == "float16" else dtype
    a, r = (
        tensor([None] * len(each) if open_extents else each, kind)
        for each, kind in ((shape, dtype), (result, wide))
    )
    s = tensor((), wide)[len("tensor<") : -1]
    operands = "(%a, %a) {conjugate = [1]}" if rhs == "conj" else f"(%a, {rhs})"
    text = f"""
      func.func @f(%a: {a}, %b: {a}, %alpha: {s}, %beta: {s}, %c: {r})
          -> ({r} {{einsum.into = 4}}) {{
        %p = einsum.contract "{subscripts}" {operands} : ({a}, {a}) -> {r}
        %r = einsum.scale %alpha * %p + %beta * %c : ({s}, {r}, {s}, {r}) -> {r}
        return %r : {r}
      }}"""
    return text, result, wide


def check(build_dir, subscripts, shape, dtype, schedule, chip="sm_90a", rhs="%a"):
    rng = np.random.default_rng(0)
    text, result, wide = source(subscripts, shape, dtype, rhs)
    flags = ["--target", chip, "--schedule", f"{schedule} mirrored"]
    package = Package.compile(build_dir, *flags, source=text)
    a, c = random_array(rng, shape, dtype), random_array(rng, result, wide)
    product = np.einsum(subscripts, a, a if rhs == "%a" else a.conj(), dtype=wide)
    for alpha, beta, old in (2, 3, c.copy()), (1, 0, like(c)):
        scalars = np.array([alpha, beta], wide)
        found = package(a, a.copy(), old, scalars=scalars, chip=chip)
        assert_array_equal(found, alpha * product + beta * c)


# From one tile a side up to so many that blocks are numbered in bands.
@pytest.mark.parametrize("rows", [3, 8, 9, 17, 32, 40, 215, 224, 387, 400])
def test_every_tile_is_stored_once(build_dir, rows):
    check(build_dir, "ik,jk->ij", (rows, 5), "float32", "scalar axes=n8:1,m8:0,k4:2")


@pytest.mark.parametrize(
    ("subscripts", "shape", "dtype", "schedule"),
    [
        ("Lia,Ljb->iajb", (20, 5, 14), "float64", "mma.m16n8k4.f64 axes=n32:3.2,m32:1.0,k8:4"),
        ("Lia,Ljb->ijab", (9, 7, 10), "float32", "scalar axes=n8:3,n2:1,m8:2,m2:0,k4:4"),
        ("bik,bjk->bij", (3, 70, 40), "float16", "mma.m16n8k16.f16 axes=m32:1,n32:2,p1:0,k32:3"),
        ("ikb,jkb->ijb", (21, 6, 5), "int32", "scalar axes=p2:2,m8:0,n8:1,k4:3"),
        ("ki,kj->ij", (300, 50), "float64", "mma.m16n8k4.f64 axes=n16:1,m16:0,k16:2 split=3"),
        ("ik,jk->ij", (200, 72), "float16", "wgmma.m64k16.f16 axes=m64:0,n64:1,k32:2"),
        ("ik,jk->ij", (40, 12), "complex128", "mma.m16n8k4.f64 axes=m16:0,n16:1,k4:2"),
    ],
)  # fmt: skip
def test_each_kind_of_schedule(build_dir, subscripts, shape, dtype, schedule):
    check(build_dir, subscripts, shape, dtype, schedule)


@pytest.mark.parametrize("split", [1, 2])
def test_the_image_of_a_hermitian_sum_is_its_conjugate(build_dir, split):
    schedule = f"mma.m8n8k4.f64 axes=m16:0,n16:1,k4:2 split={split}"
    check(build_dir, "ik,jk->ij", (40, 12), "complex128", schedule, "sm_80", "conj")


def test_the_epilogue_of_an_image_has_its_own_positions_and_inputs(build_dir):
    text = """
      !a = tensor<21x6xf32>
      !r = tensor<21x21xf32>
      func.func @f(%a: !a, %rows: tensor<21xf32>) -> !r {
        %p = einsum.contract "ik,jk->ij" (%a, %a) : (!a, !a) -> !r
        %r = linalg.generic {
            indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>],
            iterator_types = ["parallel", "parallel"]}
            ins(%rows : tensor<21xf32>) outs(%p : !r) {
        ^bb0(%row: f32, %sum: f32):
          %j = linalg.index 1 : index
          %integer = arith.index_cast %j : index to i32
          %column = arith.sitofp %integer : i32 to f32
          %scaled = arith.mulf %sum, %row : f32
          %moved = arith.addf %scaled, %column : f32
          linalg.yield %moved : f32
        } -> !r
        return %r : !r
      }"""
    schedule = "--schedule=scalar axes=n8:1,m8:0,k4:2 mirrored"
    package = Package.compile(build_dir, schedule, source=text)
    rng = np.random.default_rng(0)
    a, rows = random_array(rng, (21, 6)), random_array(rng, 21)
    expected = a @ a.T * rows[:, None] + np.arange(21, dtype="float32")
    assert_array_equal(package(a, rows, like(expected)), expected)


def test_run_time_extents(build_dir):
    rng = np.random.default_rng(0)
    text, _, _ = source("ik,jk->ij", (1, 1), "float32", open_extents=True)
    schedule = "--schedule=scalar axes=n8:1,m8:0,k4:2 mirrored"
    package = Package.compile(build_dir, schedule, source=text)
    for rows, depth in (0, 4), (4, 0), (4, 4), (16, 8), (24, 8), (388, 4), (400, 4):
        a, c = random_array(rng, (rows, depth)), random_array(rng, (rows, rows))
        scalars, symbols = np.float32([1, 1]), (rows, depth, rows, depth)
        found = package(a, a.copy(), c.copy(), scalars=scalars, symbols=symbols)
        assert_array_equal(found, a @ a.T + c)


@pytest.mark.parametrize(
    ("subscripts", "rhs", "axes", "message"),
    [
        ("ikl,jkl->ij", "%b", "n8:1,m8:0,k4:3.2", "sums are not symmetric"),
        ("ikl,kjl->ij", "%a", "n8:1,m8:0,k4:3.2", "sums are not symmetric"),
        ("ikl,jkl->ij", "%a", "n16:1,m8:0,k4:3.2", "the same tile sizes"),
        ("ikl,jkl->ij", "%a", "p8:1,p8:0,k4:3.2", "loops that correspond"),
        ("iak,jbk->iajb", "%a", "n8:2.3,m8:1.0,k4:4", "loops that correspond"),
    ],
)
def test_what_cannot_be_mirrored_is_refused(build_dir, subscripts, rhs, axes, message):
    text, _, _ = source(subscripts, (16, 16, 16), "float32", rhs)
    flags = ["--emit=ptx", "-o", "-", f"--schedule=scalar axes={axes} mirrored"]
    refusal = run_compiler(build_dir, *flags, source=text, status=1)
    assert message in refusal.stderr.decode()


@pytest.mark.parametrize(
    ("dtype", "target"), [("float64", "sm_90a"), ("float16", "sm_80")]
)
def test_the_search_halves_the_arithmetic(build_dir, tmp_path, dtype, target):
    text, result, _ = source("Lia,Ljb->iajb", (600, 30, 210), dtype)
    (tmp_path / "f.mlir").write_text(text)
    flags = [
        "--device=sim",
        "--profile",
        "--blocks=2",
        "--json=-",
        f"--target={target}",
    ]
    command = [build_dir / "bin/einsum-run", tmp_path / "f.mlir", *flags]
    [report] = json.loads(subprocess.check_output(command))["results"]
    assert report["status"] == "ok"
    assert report["profile"]["flops_issued"] <= 0.55 * 2 * 600 * np.prod(result)
