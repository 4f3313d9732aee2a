"""The results of ranges of slices add up to the whole, or ranges are refused."""

import numpy as np
import pytest
from compiled import (
    Package,
    Refused,
    like,
    random_array,
    run_compiler,
    shapes_flag,
    tensor,
)
from numpy.testing import assert_array_equal

MAP = "affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>"


def reduction(op, initial):
    return f"""
      %init = arith.constant dense<{initial}> : !v
      %r = linalg.generic {{indexing_maps = [{MAP}],
                           iterator_types = ["reduction", "parallel"]}}
          ins(%p : !m) outs(%init : !v) {{
      ^bb0(%x: f64, %total: f64):
        %0 = {op} %x, %total : f64
        linalg.yield %0 : f64
      }} -> !v"""


def source_of(tail, returned="%r : !m", dtype="float64"):
    """A function in which `tail` follows %p, the product that is sliced."""
    return f"""
    !m = {tensor((6, 6), dtype)}
    !v = {tensor((6,), dtype)}
    func.func @f(%a: !m, %b: !m) -> ({returned.partition(":")[2]}) {{
      %p = einsum.contract "ij,jk,kl->il" (%a, %b, %a) : (!m, !m, !m) -> !m
      {tail}
      return {returned}
    }}"""


def compile_tail(build_dir, *arguments, **keywords):
    source = source_of(*arguments, **keywords)
    # That many slices cut an index that is summed too.
    package = Package.compile(
        build_dir, "--min-slices=72", "--fast-only", source=source
    )
    assert package.slices >= 72
    return package


def three_ranges(package):
    bounds = [0, 1, package.slices // 2 + 1, package.slices]
    return list(zip(bounds, bounds[1:]))


def operands(dtype="float64"):
    rng = np.random.default_rng(0)
    return random_array(rng, (6, 6), dtype), random_array(rng, (6, 6), dtype)


TWO = "%two = arith.constant dense<2.0> : !m\n"
LINEAR = {
    "scaled": (TWO + "%r = arith.divf %p, %two : !m", lambda p, a: p / 2),
    "times_an_argument": ("%r = arith.mulf %a, %p : !m", lambda p, a: a * p),
    "antisymmetrised": (
        """%t = einsum.contract "ij->ji" (%p) : (!m) -> !m
        %r = arith.subf %p, %t : !m""",
        lambda p, a: p - p.T,
    ),
    "masked": (
        TWO
        + """%zero = arith.constant dense<0.0> : !m
        %keep = arith.cmpf olt, %a, %two : !m
        %r = arith.select %keep, %p, %zero : tensor<6x6xi1>, !m""",
        lambda p, a: np.where(a < 2, p, 0),
    ),
    "summed": (reduction("arith.addf", 0.0), lambda p, a: p.sum(0)),
}
NOT_LINEAR = {
    "squared": ("%r = arith.mulf %p, %p : !m", lambda p, a: p * p),
    "absolute": ("%r = math.absf %p : !m", lambda p, a: abs(p)),
    "plus_a_constant": (TWO + "%r = arith.addf %p, %two : !m", lambda p, a: p + 2),
    "plus_an_argument": ("%r = arith.subf %a, %p : !m", lambda p, a: a - p),
    "masked_by_itself": (
        """%zero = arith.constant dense<0.0> : !m
        %keep = arith.cmpf ogt, %p, %zero : !m
        %r = arith.select %keep, %p, %zero : tensor<6x6xi1>, !m""",
        lambda p, a: np.maximum(p, 0),
    ),
    "summed_from_one": (reduction("arith.addf", 1.0), lambda p, a: p.sum(0) + 1),
    "maximum": (
        reduction("arith.maximumf", "0xFFF0000000000000"),
        lambda p, a: p.max(0),
    ),
    "minimum": (
        reduction("arith.minimumf", "0x7FF0000000000000"),
        lambda p, a: p.min(0),
    ),
}


def prepare(build_dir, tail, function):
    a, b = operands()
    expected = function(a @ b @ a, a)
    returned = "%r : !m" if expected.ndim == 2 else "%r : !v"
    return compile_tail(build_dir, tail, returned), (a, b), expected


@pytest.mark.parametrize("name", LINEAR)
def test_ranges_add_up_through_linear_ops(build_dir, name):
    package, arrays, expected = prepare(build_dir, *LINEAR[name])
    parts = [package(*arrays, like(expected), slices=r) for r in three_ranges(package)]
    assert_array_equal(sum(parts), expected)


@pytest.mark.parametrize("name", NOT_LINEAR)
def test_other_ops_allow_only_the_whole_range(build_dir, name):
    package, arrays, expected = prepare(build_dir, *NOT_LINEAR[name])
    for bounds in three_ranges(package):
        with pytest.raises(Refused, match="would not add up"):
            package(*arrays, like(expected), slices=bounds)
    assert_array_equal(
        package(*arrays, like(expected), slices=(0, package.slices)), expected
    )


def test_a_result_from_outside_the_loop_allows_only_the_whole_range(build_dir):
    package = compile_tail(build_dir, "%r = math.absf %a : !m", "%p, %r : !m, !m")
    a, b = operands()
    with pytest.raises(Refused, match="would not add up"):
        package(a, b, like(a), like(a), slices=(0, 1))


@pytest.mark.parametrize(
    ("dtype", "wide"), [("int8", "int32"), ("int8", "float32"), ("bool", "int32")]
)
def test_sums_that_wrap_or_saturate_do_not_add_up_once_widened(build_dir, dtype, wide):
    type = tensor((6, 6), wide)
    tail = f"%r = einsum.cast %p : !m to {type}"
    package = compile_tail(build_dir, tail, f"%r : {type}", dtype)
    a, b = operands(dtype)
    with pytest.raises(Refused, match="would not add up"):
        package(a, b, like(a, wide), slices=(0, 1))


@pytest.mark.parametrize("dtype", ["float16", "float64", "complex64", "int32"])
def test_ranges_need_a_beta_of_zero(build_dir, dtype):
    a, b = operands(dtype)
    flags = [shapes_flag([a, b]), f"--dtype={dtype}", "--alpha-beta", "--fast-only"]
    package = Package.compile(build_dir, "ij,jk", *flags, "--min-slices=72")
    kind = np.dtype("float32" if dtype == "float16" else dtype).type

    def call(beta, slices):
        return package(a, b, like(a), scalars=[kind(2), kind(beta)], slices=slices)

    zeros = [0, -0.0, 0]
    parts = [call(*each) for each in zip(zeros, three_ranges(package))]
    assert_array_equal(sum(parts), 2 * a @ b)
    for beta in [1, -2, 1j][: 3 if dtype == "complex64" else 2]:
        with pytest.raises(Refused, match="only if 'beta' is 0"):
            call(beta, (0, 1))
    assert_array_equal(call(1, (0, package.slices)), 2 * a @ b + 77)


@pytest.mark.parametrize(
    ("name", "promise"),
    [("scaled", "add up to the result"), ("squared", "but the whole is refused")],
)
def test_the_header_says_whether_ranges_add_up(build_dir, tmp_path, name, promise):
    source = source_of({**LINEAR, **NOT_LINEAR}[name][0])
    flags = ["--min-slices=2", "--cubins=never", "--fast-only", "--no-portable"]
    run_compiler(build_dir, *flags, "-o", tmp_path, source=source)
    (header,) = tmp_path.glob("*.h")
    assert promise in header.read_text()
