"""Loops of a compiled function, from its source to a run on the simulator."""

import ctypes
import re

import numpy as np
import pytest
from compiled import Package, Refused, like, random_array
from numpy.testing import assert_array_equal


def two_layers(rows, depth, width, dtype, hints=""):
    """`abs(a @ b) @ c`, whose one intermediate is rows x width."""
    shapes = [(rows, depth), (depth, width), (width, 64), (rows, width), (rows, 64)]
    a, b, c, hidden, result = (f"tensor<{m}x{n}x{dtype}>" for m, n in shapes)
    return f"""func.func @f(%a: {a} {hints}, %b: {b}, %c: {c}) -> {result} {{
      %p = einsum.contract "ij,jk->ik" (%a, %b) : ({a}, {b}) -> {hidden}
      %q = math.absf %p : {hidden}
      %r = einsum.contract "ik,kl->il" (%q, %c) : ({hidden}, {c}) -> {result}
      return %r : {result}
    }}"""


def operands(rows, depth, width, dtype):
    """Sparse signs, whose products are exact in any type, and the result."""
    rng = np.random.default_rng(rows)
    a, b, c = (
        rng.choice([-1, 0, 1], shape, p=[0.1, 0.8, 0.1])
        for shape in [(rows, depth), (depth, width), (width, 64)]
    )
    return [array.astype(dtype) for array in (a, b, c, abs(a @ b) @ c)]


def compile_unchained(build_dir, source, limit, *flags):
    flags = (f"--memory-limit={limit}", "--disable=chains", *flags)
    return Package.compile(build_dir, *flags, source=source)


def misaligned(array):
    room = np.empty(array.size + 1, array.dtype)
    room[1:] = array.ravel()
    return room[1:].reshape(array.shape)


def test_tensor_maps_follow_the_trips_of_a_prime_extent(build_dir):
    schedule = "--schedule=f_1: wgmma.m64k16.f16 axes=m64:0,n64:1,k32:2"
    source = two_layers(331, 32, 64, "f16")
    package = compile_unchained(build_dir, source, 20000, schedule)
    assert re.search(r"3 slices of length \d+, the last of", package.explanation)
    assert "wgmma" in package.explanation
    a, b, c, expected = operands(331, 32, 64, np.float16)
    # The second call takes the general variant.
    for first in (a, misaligned(a)):
        assert_array_equal(package(first, b, c, like(expected)), expected)
        assert package.launches == 6


def test_a_sum_is_split_in_a_ragged_trip(build_dir):
    schedule = "--schedule=f_0: scalar axes=n16:1,m16:0,k16:2 split=2"
    source = two_layers(
        "?", 64, 16, "f32", "{einsum.hints = [#einsum.hint<typical = 32>]}"
    )
    package = compile_unchained(build_dir, source, 8192, schedule)
    fast, general = package.explanation.split("general variant")
    assert "f_0_sum" in fast and "f_0_sum" not in general
    a, b, c, expected = operands(101, 64, 16, np.float32)
    assert_array_equal(package(a, b, c, like(expected), symbols=[101]), expected)
    # A row takes 64 bytes, and 128 more for its partial sums.
    assert package.launches == 3 * 3


def test_the_limit_holds_at_every_extent(build_dir):
    package = compile_unchained(build_dir, two_layers("?", 8, 32, "f32"), 8192)
    for rows in [*range(200), 100_003, 2**40 + 1]:
        assert package.workspace([rows]) <= 8192
    for rows, trips in [(0, 0), (1, 1), (64, 1), (65, 2), (211, 4)]:
        a, b, c, expected = operands(rows, 8, 32, np.float32)
        assert_array_equal(package(a, b, c, like(expected), symbols=[rows]), expected)
        assert package.launches == 2 * trips


@pytest.mark.parametrize("rows", [3, 331])
def test_ranges_add_up_across_chips_and_variants(build_dir, rows):
    source = two_layers("?", 8, 32, "f32")
    package = compile_unchained(build_dir, source, 8192, "--target=sm_80,sm_90a")
    a, b, c, expected = operands(rows, 8, 32, np.float32)
    count = ctypes.c_int64()
    package.runtime.einsum_package_slice_count(
        package.handle, ctypes.c_size_t(0), ctypes.byref(count)
    )
    third = count.value // 3
    calls = [((0, third), "sm_80", a), ((third, 2 * third), "sm_90a", misaligned(a))]
    calls += [((2 * third, count.value), "sm_90a", a)]
    shares = [
        package(first, b, c, like(expected), symbols=[rows], slices=ends, chip=chip)
        for ends, chip, first in calls
    ]
    assert_array_equal(sum(shares), expected)


def test_a_call_that_cannot_fit_names_the_value_and_its_line(build_dir):
    # The product cannot go into `a` until all of `a` has been read.
    source = """!m = tensor<?x?xf32>
    func.func @square(%a: !m {einsum.hints = [#einsum.hint<typical = 8>,
                                              #einsum.hint<typical = 8>]})
        -> (!m {einsum.into = 0}) {
      %r = einsum.contract "ij,jk->ik" (%a, %a) : (!m, !m) -> !m
      return %r : !m
    }"""
    package = Package.compile(build_dir, "--memory-limit=4096", source=source)
    a = random_array(np.random.default_rng(0), (32, 32), "float32")
    assert_array_equal(package(a.copy(), symbols=[32]), a @ a)
    reason = (
        r"limit is 4096; the largest value, tensor<\?x\?xf32> at <stdin>:5, has 4356 "
    )
    with pytest.raises(Refused, match=reason):
        package.workspace([33])
