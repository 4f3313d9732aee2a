"""Kernels that are compiled ahead of their calls."""

import pickle
import shutil
import subprocess
from pathlib import Path

import einsumc
import numpy as np
import pytest
from einsum_oracle import check, place, random
from einsumc import Dynamic, TensorSpec

A, B = random((20, 24)), random((24, 16))


@pytest.fixture
def matmul():
    return einsumc.compile("ij,jk->ik", (20, 24), [24, 16], name="product")


@pytest.fixture
def dynamic():
    rows = Dynamic(typical=32, max=100)
    return einsumc.compile("ij,jk,k->i", (rows, None), "?x16", (16,), target="sm_80")


@pytest.mark.device
def test_calls(matmul):
    compilations = einsumc.cache_info().compilations
    check(matmul(A, B), "ij,jk", A, B)
    check(matmul(np.asfortranarray(A), B, device="sim"), "ij,jk", A, B)
    for layout in ["c", "c", "offset1"]:
        out, _ = place(np.zeros((20, 16), "float32"), layout)
        assert matmul(place(A, layout)[0], place(B, layout)[0], out=out) is out
        check(out, "ij,jk", A, B)
    assert einsumc.cache_info().compilations == compilations


def test_wrong_calls(matmul):
    for operands, options, error, message in [
        ((A,), {}, ValueError, "takes 2 operands"),
        ((A, A), {}, ValueError, r"operand 1 has the shape \(20, 24\).*\(24, 16\)"),
        ((A, B[0]), {}, ValueError, "operand 1 has the shape"),
        ((A, B.astype(float)), {}, TypeError, "operand 1 is float64"),
        ((place(A, "fortran")[0], B), {}, ValueError, "operand 0 has the strides"),
        ((A, B), {"alpha": 2}, ValueError, "without alpha="),
        ((A, B), {"out": (A, A)}, ValueError, "out has 2 arrays"),
        ((A, B), {"device": "sim:sm_80"}, RuntimeError, "compiled for sm_90a"),
    ]:
        with pytest.raises(error, match=message):
            matmul(*operands, **options)


def test_wrong_shapes_and_targets():
    for shape, options, error, message in [
        ((-1, 2), {}, ValueError, "None is a run-time extent"),
        ((1.5, 2), {}, TypeError, "not an extent"),
        ((2**70, 2), {}, ValueError, "64 bits"),
        ((2**40, 2**40), {}, ValueError, "elements"),
        ("2x3,4", {}, ValueError, "more than one shape"),
        ((Dynamic(min=5, max=2), 2), {}, ValueError, "max|min"),
        (TensorSpec((2, 3), strides=[1]), {}, ValueError, "2 axes but 1 strides"),
        ((2, 3), {"target": "gfx90a"}, ValueError, "unknown target"),
        ((2, 3), {"dtype": object}, TypeError, "not supported"),
    ]:
        with pytest.raises(error, match=message):
            einsumc.compile("ij->ji", shape, **options)


@pytest.mark.device
def test_examples_give_types_and_strides():
    row = np.broadcast_to(random(24, "float16"), (20, 24))
    kernel = einsumc.compile("ij,jk", row, B.T.copy().T, order="F")
    result = kernel(row, B)
    check(result, "ij,jk", row, B)
    assert result.flags.f_contiguous
    with pytest.raises(ValueError, match="strides"):
        kernel(A.astype("float16"), B)


@pytest.mark.device
def test_scalars_have_defaults():
    kernel = einsumc.compile("ij->ji", A, alpha=2, beta=0.5)
    kernel = pickle.loads(pickle.dumps(kernel))
    np.testing.assert_array_equal(kernel(A, out=A.T.copy()), 2 * A.T + 0.5 * A.T)
    np.testing.assert_array_equal(kernel(A, alpha=-1, beta=0), -A.T)
    with pytest.raises(ValueError, match="out="):
        kernel(A)


@pytest.mark.device
def test_run_time_extents(dynamic, gpus):
    for rows, depth in [(32, 24), (1, 1), (0, 3), (5, 0), (99, 37)]:
        operands = random((rows, depth)), random((depth, 16)), random(16)
        check(dynamic(*operands, device=gpus[-1]), "ij,jk,k->i", *operands)
    with pytest.raises(ValueError, match="at most 100"):
        dynamic(random((101, 24)), B, B[0])
    with pytest.raises(ValueError, match="operand 1 has the shape"):
        dynamic(A, B[:1], B[0])
    sizes = [dynamic.workspace_bytes_for((8, n), (n, 16), (16,)) for n in (64, 2**20)]
    assert sizes[0] <= dynamic.workspace_bytes <= sizes[1]


@pytest.mark.device
def test_run_time_strides():
    view = TensorSpec((None, None), "int32", strides=(None, None))
    kernel = einsumc.compile("ij->ij", view, out=view)
    x = random((5, 6), "int32")
    np.testing.assert_array_equal(kernel(x), x)
    for layout in ["fortran", "reversed", "step2"]:
        out, _ = place(0 * x, layout)
        kernel(place(x, layout)[0], out=out)
        np.testing.assert_array_equal(out, x)


def test_inspection(matmul):
    assert ".target sm_90a" in matmul.ptx and ".entry product" in matmul.ptx
    assert 'einsum.contract "ij,jk->ik"' in matmul.mlir()
    assert "tile.schedule" in matmul.mlir(after="einsum-tile-for-gpu")
    assert "product" in matmul.explain()
    assert matmul.workspace_bytes == 0
    with pytest.raises(ValueError, match="einsum-tile-for-gpu"):
        matmul.mlir(after="tile")


def test_profile(matmul, dynamic):
    figures = matmul.profile()
    assert figures["launches"] == len(figures["per_launch"]) == 1
    assert figures["flops_useful"] == 2 * 20 * 24 * 16 <= figures["flops_issued"]
    assert figures["store_bytes_used"] == pytest.approx(4 * 20 * 16, 0.01)
    assert figures["max_error"] < 1e-5
    small, large = (dynamic.profile((9, n), (n, 16), (16,)) for n in (10, 1000))
    assert large["flops_useful"] > 50 * small["flops_useful"]


@pytest.mark.device
def test_save_and_load(dynamic, tmp_path):
    dynamic.save(tmp_path / "kernel")
    loaded = einsumc.load(tmp_path / "kernel")
    operands = A, B, B[0]
    np.testing.assert_array_equal(loaded(*operands), dynamic(*operands))
    assert (loaded.ptx, loaded.explain()) == (dynamic.ptx, dynamic.explain())
    assert loaded.mlir() == dynamic.mlir() and loaded.targets == ("sm_80",)

    good = (tmp_path / "kernel").read_bytes()
    for data in [b"", good[:-1], good[:-1] + bytes([good[-1] ^ 1]), b"\xff" * 99]:
        (tmp_path / "kernel").write_bytes(data)
        with pytest.raises(ValueError, match="cannot load .*kernel: "):
            einsumc.load(tmp_path / "kernel")
    with pytest.raises(FileNotFoundError, match="nowhere/kernel"):
        dynamic.save(tmp_path / "nowhere" / "kernel")
    with pytest.raises(IsADirectoryError):
        dynamic.save(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["kernel"]


def test_a_typical_extent_that_is_also_a_stride():
    kernel = einsumc.compile("bij->bi", (3, 8, Dynamic(typical=100)), target="sm_80")
    assert kernel.profile()["operand_bytes"] == 4 * (3 * 8 * 100 + 3 * 8)


@pytest.mark.device
def test_the_first_format_still_loads():
    """compile("ij,j->i", (None, 3), (3,), target="sm_80", alpha=2) made the file."""
    kernel = einsumc.load(Path(__file__).parent / "Inputs" / "kernel-v1.einsum")
    x, v = random((9, 3)), random(3)
    check(kernel(x, v), "ij,j", x, v, alpha=2)
    assert "tensor<?x3xf32>" in kernel.mlir()


@pytest.mark.device
def test_a_saved_chain_still_loads():
    """compile("ij,jk,kl->il", (9, 4), (4, 3), (3, 5), target="sm_80") made the file."""
    kernel = einsumc.load(Path(__file__).parent / "Inputs" / "kernel-steps-v2.einsum")
    operands = random((9, 4)), random((4, 3)), random((3, 5))
    check(kernel(*operands), "ij,jk,kl->il", *operands)
    # Profiling checks each launch against its stored step.
    assert kernel.profile()["launches"] == 1


def test_loads_what_einsum_compile_wrote(build_dir, tmp_path):
    (tmp_path / "two.mlir").write_text("""
      func.func @copy(%x: tensor<4xf32>) -> tensor<4xf32> { return %x : tensor<4xf32> }
      func.func @axpy(%a: f32, %x: tensor<?xf32>, %b: f32, %y: tensor<?xf32>)
          -> (tensor<?xf32> {einsum.into = 3}, tensor<f32>) {
        %r = einsum.scale %a * %x + %b * %y
            : (f32, tensor<?xf32>, f32, tensor<?xf32>) -> tensor<?xf32>
        %s = einsum.contract "i->" (%x) : (tensor<?xf32>) -> tensor<f32>
        return %r, %s : tensor<?xf32>, tensor<f32>
      }""")
    compiler = build_dir / "bin" / "einsum-compile"
    command = [compiler, "two.mlir", "--emit=package", "--cubins=never", "-o", "two"]
    subprocess.run([*command, "--target=sm_80"], cwd=tmp_path, check=True)
    with pytest.raises(ValueError, match="name=: its functions are 'copy', 'axpy'"):
        einsumc.load(tmp_path / "two")
    kernel = einsumc.load(tmp_path / "two", name="axpy")
    x, y = np.arange(5, dtype="float32"), np.ones(5, "float32")
    updated, total = kernel(2, x, 3, y)
    assert updated is y and y.tolist() == [3, 5, 7, 9, 11] and total == 10


def test_exported_c_links_and_checks_its_arguments(build_dir, tmp_path, python):
    einsumc.compile("i,i->", (None,), (None,), name="dot").export_c(tmp_path)
    (tmp_path / "main.c").write_text("""
      #include "dot.h"
      int main(void) {
        return dot(0, 0, 0, 5, 0, dot_workspace_size(5), 0) !=
               EINSUM_ERROR_INVALID_ARGUMENT;
      }""")
    include = Path(__file__).parents[2] / "include"
    runtime = build_dir / "lib" / "libeinsum_runtime.a"
    command = [shutil.which("cc"), f"-I{include}", "main.c", "dot.c", runtime, "-lm"]
    subprocess.run(command, cwd=tmp_path, check=True)
    simulator = str(build_dir / "lib" / "libeinsum_sim.so")
    python(command=[tmp_path / "a.out"], EINSUM_CUDA_DRIVER=simulator)
