"""Run-time extents and strides, and the variants that serve them."""

import ctypes
import re

import numpy as np
import pytest
from compiled import Package, Refused, like, random_array, run_compiler, tensor
from numpy.testing import assert_allclose, assert_array_equal


def offset_by_one(array):
    view = np.zeros(array.size + 1, array.dtype)[1:].reshape(array.shape)
    view[...] = array
    return view


@pytest.mark.parametrize("chip", ["sm_75", "sm_80", "sm_90a"])
def test_one_package_serves_every_extent(build_dir, chip):
    package = Package.compile(
        build_dir,
        "ij,jk,kl->il",
        "--shapes=?256x?256,?x?256,?x?256",
        "--dtype=f16",
        "--out-dtype=f32",
        f"--target={chip}",
    )
    assert package.variants == [(chip, "fast"), (chip, "general")]
    rng = np.random.default_rng(1)
    for i, j, k, m in [
        (64, 32, 16, 24),
        (33, 17, 9, 5),
        (1, 1, 1, 1),
        (8, 0, 8, 8),
        (0, 8, 8, 8),
    ]:
        a, b, c = (random_array(rng, s, "float16") for s in [(i, j), (j, k), (k, m)])
        expected = a.astype("float32") @ b @ c
        for first in [a, offset_by_one(a)]:
            result = package(
                first, b, c, like(expected), symbols=(i, j, k, m), chip=chip
            )
            assert_array_equal(result, expected)


def test_fast_only_names_the_condition_that_a_call_breaks(build_dir):
    package = Package.compile(build_dir, "ij,jk", "--shapes=64x?,?x64", "--fast-only")
    a = np.ones((64, 64), "float32")
    assert_array_equal(package(a, a, like(a), symbols=[64]), a @ a)
    with pytest.raises(Refused, match="'in0' aligned to 16 bytes"):
        package(offset_by_one(a), a, like(a), symbols=[64])
    with pytest.raises(Refused, match="in0_extent1"):
        package(a, a, like(a), symbols=[63])


@pytest.mark.parametrize("extent", [4, 12, 72])
def test_a_broken_hint_writes_nothing(build_dir, extent):
    shapes = "--shapes=?(min=8,max=64,multiple_of=8)"
    package = Package.compile(build_dir, "i->i", shapes)
    x = np.ones(extent, "float32")
    with pytest.raises(Refused, match="in0_extent0"):
        package(x, like(x), symbols=[extent])


def test_promises_make_the_general_variant_needless(build_dir):
    t, facts = tensor((64, 64), "float32"), "{einsum.align = 16}"
    source = f"""
    func.func @f(%a: {t} {facts}) -> ({t} {facts}) {{
      %r = einsum.contract "ij,jk" (%a, %a) : ({t}, {t}) -> {t}
      return %r : {t}
    }}"""
    assert Package.compile(build_dir, source=source).variants == [("sm_90a", "general")]


def test_hints_steer_the_order(build_dir):
    def first_step(shapes):
        process = run_compiler(build_dir, "ij,jk,kl", f"--shapes={shapes}", "--explain")
        return re.search(r"1\. (\w+,\w+)", process.stdout.decode())[1]

    assert "i" in first_step("?8x512,512x512,512x?4096")
    assert "l" in first_step("?4096x512,512x512,512x?8")


def test_run_time_strides_and_several_results(build_dir):
    m, v = tensor((None, None), "float64"), tensor((None,), "float64")
    strided = "einsum.strides = strided<[?, ?]>"
    source = f"""
    func.func @f(%a: {m} {{{strided}}}, %x: {v}, %y: {v} {{einsum.strides = strided<[?]>}},
                 %alpha: f64, %beta: f64) -> ({v} {{einsum.into = 2}}, {m}) {{
      %p = einsum.contract "ij,j" (%a, %x) : ({m}, {v}) -> {v}
      %r = einsum.scale %alpha * %p + %beta * %y : (f64, {v}, f64, {v}) -> {v}
      %t = einsum.contract "ij->ji" (%a) : ({m}) -> {m}
      return %r, %t : {v}, {m}
    }}"""
    package = Package.compile(build_dir, source=source)
    rng = np.random.default_rng(2)
    base = random_array(rng, (24, 40), "float64")
    views = [
        base,
        base.T,
        base[::-2, 1::3],
        np.broadcast_to(base, (2, 24, 40))[:, 0],
        base[:3, :0],
    ]
    for a in views:
        x = random_array(rng, a.shape[1], "float64")
        y = random_array(rng, 2 * a.shape[0], "float64")[::-2]
        expected = 2 * a @ x - y
        symbols = [*a.shape, *(stride // 8 for stride in a.strides), -2]
        transposed = package(a, x, y, like(a.T), scalars=[2.0, -1.0], symbols=symbols)
        assert_array_equal(y, expected)
        assert_array_equal(transposed, a.T)


def test_the_portable_variant_serves_other_chips(build_dir):
    flags = ["ij,jk", "--shapes=?4096x?4096,?x?4096", "--dtype=f16", "--fast-only"]
    package = Package.compile(build_dir, *flags, portable=True)
    assert package.variants == [("sm_90a", "fast"), ("sm_80", "portable-fast")]
    a = random_array(np.random.default_rng(3), (24, 24), "float16")
    for chip in ["sm_86", "sm_90a", "sm_120"]:
        assert_array_equal(package(a, a, like(a), symbols=[24] * 3, chip=chip), a @ a)
    with pytest.raises(Refused, match="sm_86"):
        Package.compile(build_dir, *flags)(
            a, a, like(a), symbols=[24] * 3, chip="sm_86"
        )


def chain_of_squares(name, count):
    t = tensor((16, 16), "float32")
    steps = "".join(
        f'%x{n + 1} = einsum.contract "ij,jk" (%x{n}, %x{n}) {{path = [[0, 1]]}} : ({t}, {t}) -> {t}\n'
        for n in range(count)
    )
    return (
        f"func.func @{name}(%x0: {t}) -> {t} {{\n{steps} return %x{count} : {t}\n}}\n"
    )


def test_equal_steps_share_one_kernel(build_dir):
    source = (
        chain_of_squares("f", 5) + chain_of_squares("g", 2) + chain_of_squares("h", 41)
    )
    options = ["--emit=ptx", "--disable=teams"]
    ptx = run_compiler(build_dir, *options, source=source).stdout.decode()
    # Only the steps at the ends of a chain differ, in their layouts.
    assert ptx.count(".entry h_") == ptx.count(".entry f_") < 5
    package = Package.compile(build_dir, source=source)
    x = np.roll(np.eye(16, dtype="float32"), 1, 0)
    x[0, 0] = 1
    for function, power in enumerate([32, 4]):
        result = package(x, like(x), function=function)
        assert_allclose(result, np.linalg.matrix_power(x, power))


def test_threads_do_not_change_the_output(build_dir):
    flags = ["ab,bc,cd,de,ef", "--shapes=8x?,?x24,24x32,32x40,40x9", "--target=80,90"]
    flags += ["--emit=package", "--cubins=never", "-o", "-"]
    outputs = {
        run_compiler(build_dir, *flags, f"--threads={n}").stdout for n in (1, 2, 7)
    }
    assert len(outputs) == 1


class CompileOptions(ctypes.Structure):
    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("targets", ctypes.c_char_p),
        ("disable", ctypes.c_char_p),
        ("memory_limit", ctypes.c_char_p),
        ("no_portable", ctypes.c_int),
    )


def test_c_programs_compile_at_run_time(build_dir):
    library = ctypes.CDLL(str(build_dir / "lib" / "libeinsum_compiler.so"))
    library.einsum_compilation_error.restype = ctypes.c_char_p
    library.einsum_compilation_package.restype = ctypes.c_void_p

    def compile_subscripts(shapes, options):
        compilation, size = ctypes.c_void_p(), ctypes.c_size_t()
        status = library.einsum_compile_subscripts(
            b"f",
            b"ij,j",
            shapes,
            b"FP64",
            ctypes.byref(options),
            ctypes.byref(compilation),
        )
        data = library.einsum_compilation_package(compilation, ctypes.byref(size))
        outcome = ctypes.string_at(data, size.value) if data else None
        error = library.einsum_compilation_error(compilation).decode()
        library.einsum_compilation_free(compilation)
        assert (status == 0) == (outcome is not None) == (error == "")
        return outcome or error

    options = CompileOptions(ctypes.sizeof(CompileOptions), b"sm80")
    package = Package(build_dir, compile_subscripts(b"5x?,?", options))
    a = random_array(np.random.default_rng(4), (5, 7), "float64")
    assert_array_equal(package(a, a[0].copy(), np.zeros(5), symbols=[7]), a @ a[0])
    assert "'j'" in compile_subscripts(b"5x7,8", options)
    assert "struct_size" in compile_subscripts(b"5x7,7", CompileOptions())
