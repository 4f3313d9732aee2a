"""What tensor cores do to results, and what the checks make of it."""

import subprocess

import ml_dtypes
import numpy as np
import pytest

LARGEST = np.finfo(np.float32).max
TF32 = "mma.m16n8k8.tf32 axes=n8:1,m16:0,k32:2"
#: One warp or warpgroup takes the whole of each sum.
UNSPLIT = {
    "f16": ("sm_80", "mma.m16n8k16.f16 axes=n8:1,m16:0,k64:2"),
    "bf16": ("sm_90a", "wgmma.m64k16.bf16 axes=m64:0,n8:1,k64:2"),
    "f32": ("sm_80", TF32),
    "c64": ("sm_90a", TF32),
}


@pytest.fixture
def multiply(einsum_run, tmp_path):
    """The product of a and the transpose of b, which must pass the check."""

    def run(a, b, *options, check=("--check",)):
        np.save(tmp_path / "a.npy", a)
        np.save(tmp_path / "b.npy", b)
        files = "--operands=a.npy,b.npy", "--output=c.npy"
        einsum_run.passes("ik,jk->ij", *files, "--whole", *check, *options)
        return np.load(tmp_path / "c.npy")

    return run


def operands(depth, dtype, low=-1.0, rows=16, columns=8):
    random = np.random.default_rng(depth)
    shape = rows + columns, depth
    both = random.uniform(low, 1, shape)
    if np.dtype(dtype).kind == "c":
        both = both + 1j * random.uniform(low, 1, shape)
    return np.split(both.astype(dtype), [rows])


def error(got, a, b):
    exact = a.astype(complex) @ b.astype(complex).T
    return np.linalg.norm(got - exact) / np.linalg.norm(exact)


WGMMA = "wgmma.m64k8.tf32 axes=m64:0,n8:1,k32:2"
INSTRUCTIONS = [("sm_80", TF32), ("sm_90a", TF32), ("sm_90a", WGMMA)]


@pytest.mark.parametrize("target, schedule", INSTRUCTIONS)
@pytest.mark.parametrize(
    "depth, dtype, low",
    [
        (32, np.float32, -1),
        (64, np.float32, 0),
        (1024, np.complex64, -1),
        (65536, np.float32, -1),
        (65536, np.float32, 0),
        pytest.param(1 << 20, np.float32, -1, marks=pytest.mark.full),
        pytest.param(65536, np.complex64, 0, marks=pytest.mark.full),
    ],
)
def test_3xtf32_is_within_twice_the_error_of_f32(
    multiply, target, schedule, depth, dtype, low
):
    a, b = operands(depth, dtype, low)
    plain = np.cumsum(a[:, None] * b, axis=2, dtype=dtype)[..., -1]
    got = multiply(
        a, b, "--precision=3xtf32", "--target", target, "--schedule", schedule
    )
    assert error(got, a, b) < 2 * error(plain, a, b)


@pytest.mark.parametrize("target", ["sm_80", "sm_90a"])
@pytest.mark.parametrize("low", [-1, 0])
def test_3xtf32_keeps_up_with_f32_when_both_split_their_sums(multiply, target, low):
    a, b = operands(16384, np.float32, low, rows=32, columns=32)
    plain = multiply(a, b, "--target", target)
    got = multiply(a, b, "--target", target, "--precision=3xtf32")
    assert not np.array_equal(got, plain)
    assert error(got, a, b) < 2 * error(plain, a, b)


@pytest.mark.parametrize("target, schedule", INSTRUCTIONS)
@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_3xtf32_is_infinite_or_nan_only_where_f32_is(multiply, target, schedule, dtype):
    """Each result is one product, of values whose low parts have either sign."""
    magnitudes = [1e-30, 0.3, 0.5, 0.7, 4097, 8191, 1e19, 1.1e30, LARGEST, np.inf]
    values = np.array([0, np.nan, *magnitudes, *np.negative(magnitudes)], np.float32)
    a = np.zeros((len(values), 40), dtype)
    a[:, 9] = values
    options = "--precision=3xtf32", "--target", target, "--schedule", schedule
    got = multiply(a, a.real, *options, check=())
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(got.real, np.outer(values, values), rtol=1e-6)


@pytest.mark.parametrize(
    "dtype, options",
    [
        (np.float32, ["--schedule=wgmma.m64k8.tf32 axes=m64:0,n8:1,k32:2"]),
        (
            np.float32,
            [
                "--schedule=wgmma.m64k8.tf32 axes=m64:0,n8:1,k32:2",
                "--layouts=fortran,c,c",
            ],
        ),
        (np.complex64, ["--target=sm_80", "--schedule", TF32]),
        (np.complex64, ["--target=sm_90a", "--schedule", TF32]),
        (np.complex64, ["--schedule", WGMMA]),
    ],
)
def test_tf32_operands_are_rounded(multiply, dtype, options):
    """Truncated, they would make every product 0.07% small."""
    a, b = operands(256, dtype, low=0, rows=64)
    assert error(multiply(a, b, "--precision=tf32", *options), a, b) < 1e-4


@pytest.mark.parametrize("target", ["sm_80", "sm_90a"])
def test_a_factor_that_is_also_added_keeps_its_bits(einsum_run, tmp_path, target):
    """With a zero matrix, x . 0 + x is x, although x is rounded as a factor."""
    (tmp_path / "f.mlir").write_text("""
        !t = tensor<512x512xf32>
        func.func @f(%x: !t, %y: !t) -> !t {
          %0 = linalg.matmul {einsum.precision = "tf32"}
               ins(%x, %y : !t, !t) outs(%x : !t) -> !t
          return %0 : !t
        }""")
    x = np.random.default_rng(0).random((512, 512), np.float32)
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "y.npy", np.zeros_like(x))
    files = "--operands=x.npy,y.npy", "--output=z.npy"
    einsum_run.passes("f.mlir", *files, "--whole", "--target", target)
    np.testing.assert_array_equal(np.load(tmp_path / "z.npy"), x)


def long_sum(name, depth):
    target, schedule = UNSPLIT[name]
    types = f"--dtype={name}", "--precision=tf32"
    wide = ["--out-dtype=f32"] if "16" in name else []
    shapes = [f"--shapes=16x{depth},8x{depth}"] if depth else []
    return *shapes, *types, *wide, "--target", target, "--schedule", schedule


@pytest.mark.parametrize("low", [-1, 0, 0.9])
@pytest.mark.parametrize(
    "name, dtype", [("f16", np.float16), ("bf16", ml_dtypes.bfloat16), ("f32", "f4")]
)
def test_the_check_allows_for_truncation(multiply, name, dtype, low):
    a, b = operands(1 << 17, dtype, low)
    got = multiply(a, b, *long_sum(name, None))
    # Rounding to the nearest would leave less than a fifth of this.
    assert error(got, a, b) > 4e-5


def test_the_check_of_linalg_allows_for_truncation(einsum_run, tmp_path):
    (tmp_path / "f.mlir").write_text("""
        !a = tensor<16x16384xf16>
        !b = tensor<16384x8xf16>
        !c = tensor<16x8xf32>
        func.func @f(%a: !a, %b: !b) -> !c {
          %zero = arith.constant dense<0.0> : !c
          %0 = linalg.matmul ins(%a, %b : !a, !b) outs(%zero : !c) -> !c
          return %0 : !c
        }""")
    a, b = operands(16384, np.float16, low=0.9)
    np.save(tmp_path / "a.npy", a)
    np.save(tmp_path / "b.npy", b.T)
    target, schedule = UNSPLIT["f16"]
    options = "--operands=a.npy,b.npy", "--target", target, "--schedule", schedule
    [result] = einsum_run.passes("f.mlir", *options, "--check", "--whole")
    assert result["check"]["max_error"] > 5e-5


@pytest.mark.parametrize("name", UNSPLIT)
@pytest.mark.parametrize(
    "depth", [16384, 1 << 17, pytest.param(1 << 21, marks=pytest.mark.full)]
)
def test_the_check_shows_one_missing_term(einsum_run, fake_gpu, name, depth):
    """Eight elements of each operand are lost, and so each sum's first term."""
    case = "ik,jk->ij", *long_sum(name, depth), "--layouts=fortran,fortran,c", "--check"
    einsum_run.passes(*case, EINSUM_CUDA_DRIVER=fake_gpu)
    size = {"f32": "32", "c64": "64"}.get(name, "16")
    ended = einsum_run(*case, EINSUM_CUDA_DRIVER=fake_gpu, LOSE_BYTES=size)
    assert ended.returncode == 1 and "error: wrong result: " in ended.stderr


def test_sampled_elements_show_one_missing_term(einsum_run, fake_gpu):
    case = "ik,jk->ij", "--shapes=48x65536,48x65536", "--dtype=bf16", "--check"
    [result] = einsum_run.passes(*case, EINSUM_CUDA_DRIVER=fake_gpu)
    assert result["check"]["method"] == "sampled elements"
    assert (
        einsum_run(*case, EINSUM_CUDA_DRIVER=fake_gpu, LOSE_BYTES="2").returncode == 1
    )


@pytest.mark.parametrize("name", UNSPLIT)
def test_sampled_blocks_of_long_sums_are_exact(einsum_run, name):
    [result] = einsum_run.passes(
        "ik,jk->ij", *long_sum(name, 1 << 16), "--check", "--blocks=1"
    )
    assert result["check"]["method"] == "sampled blocks"
    assert result["check"]["max_error"] == 0


@pytest.mark.parametrize("depth", [16384, 65536])
def test_the_tuner_rejects_only_a_missing_term(build_dir, fake_gpu, tmp_path, depth):
    def warnings(**environment):
        command = [build_dir / "bin/einsum-compile", "ik,jk->ij", "--target=sm_80"]
        command += [f"--shapes=16x{depth},8x{depth}", "--dtype=f16", "--out-dtype=f32"]
        command += ["--tune", "--tune-candidates=2", "--cubins=never"]
        return subprocess.run(
            [*command, f"--tuning={len(environment)}.json"],
            env={"EINSUM_CUDA_DRIVER": fake_gpu, **environment},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            check=True,
        ).stderr

    assert "is rejected" not in warnings()
    assert "is rejected" in warnings(LOSE_BYTES="2", LOSE_AFTER="2")
