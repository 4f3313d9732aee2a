"""Messages name the user's line, and the caches do not depend on it."""

import pickle
import re
import subprocess

import einsumc
import numpy as np
import opt_einsum
import pytest
from test_cache import counted

# The product is read twice, so a remark says that it is not fused.
SOURCE = """\
def f(a, b):
    product = a @ b{gap}
    return product @ product.T, product.sum(0)
"""
SHAPES = (64, 32), (32, 48)


def define(file, first_line=1, gap="", **options):
    scope = {}
    text = "\n" * (first_line - 1) + SOURCE.format(gap=gap)
    exec(compile(text, file, "exec"), scope)
    return einsumc.jit(scope["f"], **options)


def lines_in(text, file):
    assert "<traced>" not in text
    return {int(n) for n in re.findall(rf"{re.escape(file)}\"?:(\d+)", text)}


def test_each_op_has_the_innermost_line_of_the_users():
    def inner(x):
        return opt_einsum.contract("ij,kj->ik", x, x, backend="einsumc")

    def outer(x):
        y = np.clip(x, 0, 1)
        return inner(y)

    text = einsumc.jit(outer).trace((3, 4))
    first = inner.__code__.co_firstlineno
    assert lines_in(text, "test_source_lines.py") == {first + 1, first + 4}
    assert set(re.findall(r'loc\("(.*?)"', text)) == {"test_source_lines.py"}
    ops = [
        line for line in text.splitlines() if re.match(r" *%\w+ = (?!linalg.g)", line)
    ]
    assert ops and all(" loc(" in op for op in ops)


def test_a_function_that_has_moved_is_in_the_cache(empty_cache):
    kernels = []

    def build(*place):
        return counted(lambda: kernels.append(define(*place).compile(*SHAPES)))

    assert build("one.py") == (1, 0)
    assert build("two.py", 11, "\n\n") == (0, 0)
    einsumc.clear_cache()
    assert build("one.py", 21) == (0, 1)
    assert len({kernel.ptx for kernel in kernels}) == 1

    one, two, moved = (pickle.loads(pickle.dumps(k)).explain() for k in kernels)
    lines = lines_in(one, "one.py")
    assert lines and lines <= {2, 3}
    assert lines_in(two, "two.py") == {{2: 12, 3: 15}[n] for n in lines}
    assert "one.py" not in two
    assert lines_in(moved, "one.py") == {n + 20 for n in lines}


@pytest.mark.parametrize(
    "file, shown",
    [
        ("/some/folder/model.py", "model.py"),
        ('a "b" \\1:é.py', 'a "b" \\1:é.py'),
        ("line\nbreak\udcff.py", "line\\nbreak\\udcff.py"),
    ],
)
def test_any_file_name_is_shown_on_one_line(file, shown, build_dir):
    function = define(file, 40)
    lines = lines_in(function.compile(*SHAPES).explain(), shown)
    assert lines and lines <= {41, 42}
    opt = [build_dir / "bin/einsum-opt", "-"]
    subprocess.run(opt, input=function.trace(*SHAPES).encode(), check=True)


def test_a_plain_einsum_names_its_call():
    ring = "ab,bc,cd,de,ef,fg,gh,hi,ij,jk,kl,la->"

    def call():
        return einsumc.compile(ring, *[(4, 4)] * 12, memory_limit=1)

    place = f"test_source_lines.py:{call.__code__.co_firstlineno + 1}: "
    with pytest.raises(ValueError, match=f"^{place}.*memory limit"):
        call()


def test_a_refused_call_names_the_line_where_the_function_is_now(empty_cache, tmp_path):
    source = (
        "def f(a):\n    v = a @ a.T\n    return np.einsum('ii,ij,jk', v, v, v).max()"
    )
    for file, blank_lines in ("one.py", 0), ('t"wo.py', 30):
        scope = {"np": np}
        exec(compile("\n" * blank_lines + source, file, "exec"), scope)
        kernel = einsumc.jit(scope["f"], memory_limit=10**6).compile((None, 200))
        kernel.save(tmp_path / "saved")
        for each in kernel, einsumc.load(tmp_path / "saved"):
            with pytest.raises(ValueError, match="memory limit") as refusal:
                each.workspace_bytes_for((10**6, 200))
            lines = lines_in(str(refusal.value), file)
            assert lines and lines <= {blank_lines + 2, blank_lines + 3}
    kernel.export_c(tmp_path, portable=False)
