"""What `save` and `export_c` may replace, and the pickles of releases 0.1 and 0.2."""

import os
import pickle
import pickletools
import shutil
import subprocess
from pathlib import Path

import einsumc
import numpy as np
import pytest
from einsum_oracle import check, random

TESTS = Path(__file__).parents[1]


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return einsumc.compile("i,i->", (8,), (8,), name="dot")


def test_replaced_files_keep_their_modes_and_links(kernel):
    kernel.export_c("new/out")
    os.symlink("target", "link")
    kernel.save("link")
    modes = {"new/out/dot.c": 0o600, "new/out/dot.h": 0o664, "target": 0o750}
    for path, mode in modes.items():
        os.chmod(path, mode)
    other = einsumc.compile("i,i->i", (8,), (8,), name="dot")
    other.export_c("new/out")
    other.save("link")
    assert {path: os.stat(path).st_mode & 0o777 for path in modes} == modes
    assert os.path.islink("link") and einsumc.load("target").ptx == other.ptx
    assert "Output of shape [8]" in Path("new/out/dot.h").read_text()


@pytest.mark.parametrize("name", ["dot.h", "dot.c"])
def test_export_spares_a_hand_written_file(kernel, empty_cache, name):
    os.mkdir("out")
    Path("out", name).write_text("int main(void) {}")
    before = einsumc.cache_info()
    with pytest.raises(FileExistsError, match=f"out/{name}': einsumc did not write"):
        kernel.export_c("out")
    assert os.listdir("out") == [name] and einsumc.cache_info() == before
    assert Path("out", name).read_text() == "int main(void) {}"


def test_odd_names(kernel):
    for name in ["-", b"\xff%%"]:
        kernel.save(name)
        assert einsumc.load(name).ptx == kernel.ptx
    with pytest.raises(ValueError, match="null byte"):
        kernel.save("-\0.einsum")


def test_save_spares_the_tuning_file(tmp_path):
    path = Path(shutil.copy(TESTS / "Suites/Inputs/tuning-v1.json", tmp_path))
    stored = path.read_bytes()
    for kernel in [
        einsumc.compile("i->", (8,), tuning=path),
        einsumc.jit(lambda x: x.sum(), tuning=path).compile((8,)),
    ]:
        with pytest.raises(FileExistsError, match="it is the input"):
            kernel.save(path)
    assert path.read_bytes() == stored


def test_save_spares_the_other_functions_of_a_package(build_dir, tmp_path):
    copy = "func.func @{}(%x: tensor<4xf32>) -> tensor<4xf32> {{ return %x : tensor<4xf32> }}"
    path = tmp_path / "two"
    command = [build_dir / "bin/einsum-compile", "-", "--emit=package", "-o", path]
    source = copy.format("f") + copy.format("g")
    subprocess.run([*command, "--cubins=never"], input=source.encode(), check=True)
    with pytest.raises(FileExistsError, match="it is the input"):
        einsumc.load(path, name="f").save(path)
    assert einsumc.load(path, name="g").name == "g"


def test_the_first_pickles_still_open(tmp_path):
    """Release 0.1 pickled a dict of these, with each kernel for sm_80.

    einsum: compile("ij,j->i", (Dynamic(9, max=100), 3), (3,), alpha=2, beta=0.5)
    chain: compile("ij,jk,kl->il", (9, 4), (4, 3), (3, 5), order="F")
    traced: `s * (x @ y), x.sum()` under jit, compiled for 1.5, (4, 3) and (3, 5)
    order: find_order(["ij", "jk", "kl"], "il", dict(i=2, j=100, k=3, l=50))
    """
    stored = pickle.loads((TESTS / "Python/Inputs/pickles-v1.pickle").read_bytes())
    a, b, c, v = random((9, 4)), random((4, 3)), random((3, 5)), random(3)
    result = stored["einsum"](b, v, out=np.ones(4, "float32"))
    np.testing.assert_allclose(result, 2 * b @ v + 0.5, atol=1e-5)
    result = stored["chain"](a, b, c)
    check(result, "ij,jk,kl->il", a, b, c)
    assert result.flags.f_contiguous
    product, total = stored["traced"](3.0, b, c)
    np.testing.assert_allclose(product, 3 * b @ c, atol=1e-5)
    np.testing.assert_allclose(total, b.sum(), atol=1e-5)

    # Each still has its source, its explanation and its steps.
    for name, launches in [("einsum", 1), ("chain", 1), ("traced", 2)]:
        kernel = pickle.loads(pickle.dumps(stored[name]))
        assert kernel.profile()["launches"] == launches
        assert "einsum.contract" in kernel.mlir() and kernel.name in kernel.explain()
    stored["einsum"].export_c(tmp_path)
    assert "at most 100, tuned for 9" in (tmp_path / "einsum.h").read_text()
    order = stored["order"]
    assert (list(order), order.cost, order.slices) == ([(0, 1), (0, 1)], 900, 1)


def test_the_pickles_of_release_2_still_open(python):
    """Release 0.2 pickled a dict of these, with each kernel for sm_80.

    sliced: compile("ij,jk,kl->il", (64, 8), (8, 48), (48, 4), memory_limit=4096,
                    optimize=[(0, 1), (0, 1)])
    traced: `(x * x).max(axis=1)` under jit, compiled for (None, 3)
    jitted: jit(operator.matmul, memory_limit="1 MiB", reassociate=True)
    method: jit(einsumc.maximum).__get__(2.0)
    members: a dict of every public name but `Optimizer`
    values: (TensorSpec((Dynamic(9), 3), "f64"), CacheInfo(1, 2, "folder"))
    """
    path = TESTS / "Python/Inputs/pickles-v2.pickle"
    stored = pickle.loads(path.read_bytes())
    a, b, c = random((64, 8)), random((8, 48)), random((48, 4))
    check(stored["sliced"](a, b, c), "ij,jk,kl->il", a, b, c)
    assert stored["sliced"].slices > 1 and stored["sliced"].workspace_bytes <= 4096
    x = random((5, 3))
    np.testing.assert_array_equal(stored["traced"](x), (x * x).max(axis=1))
    assert "linalg.generic" in stored["traced"].mlir()
    check(stored["jitted"](a, b), "ij,jk->ik", a, b)
    np.testing.assert_array_equal(stored["method"](4 * x), np.maximum(2, 4 * x))
    assert len(stored["members"]) == 56
    for name, member in stored["members"].items():
        assert member is getattr(einsumc, name)
    spec, info = stored["values"]
    assert spec == einsumc.TensorSpec((einsumc.Dynamic(9), 3), "f64")
    assert (info.compilations, info.folder) == (1, "folder")
    # Here the pickle itself imports the package.
    python(f"import pickle; pickle.load(open({str(path)!r}, 'rb'))")


def test_pickles_name_no_private_module():
    stored = pickle.loads((TESTS / "Python/Inputs/pickles-v2.pickle").read_bytes())
    members = [getattr(einsumc, name) for name in einsumc.__all__]
    ops = pickletools.genops(pickle.dumps([stored, members], protocol=3))
    modules = {text.split()[0] for op, text, _ in ops if op.name == "GLOBAL"}
    assert {name for name in modules if name.startswith("einsumc")} == {"einsumc"}
