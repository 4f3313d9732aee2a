"""Contractions under a memory limit give what they give without one."""

import re
import string
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest
from compiled import Package, like, random_array, run_compiler, shapes_flag, tensor
from numpy.testing import assert_array_equal

CLIQUE = "ab,ac,ad,bc,bd,cd->"


def compile_einsum(build_dir, subscripts, arrays, limit, *flags):
    package = Package.compile(
        build_dir,
        subscripts,
        shapes_flag(arrays),
        f"--dtype={arrays[0].dtype}",
        f"--memory-limit={limit}",
        "--fast-only",
        *flags,
    )
    assert package.workspace() <= limit
    return package


def find_smallest_limit(build_dir, *arguments, source=None):
    flags = ["--memory-limit=0", "--emit=ptx"]
    process = run_compiler(build_dir, *arguments, *flags, source=source, status=None)
    if process.returncode == 0:
        return 0
    return int(
        re.search(rb"smallest limit that it can meet is (\d+)", process.stderr)[1]
    )


@pytest.mark.parametrize(
    ("subscripts", "extent", "dtype", "limit"),
    [
        (CLIQUE, 12, "float64", 6000),
        (CLIQUE, 7, "int32", 1024),
        (CLIQUE, 12, "bool", 1024),
        ("ab,ac,ad,bc,bd,cd->ab", 8, "complex64", 2048),
        ("ij,jk,kl->li", 24, "float32", 1024),
        ("iij,jkm,kl->il", 24, "float32", 1024),
    ],
)
def test_slices_add_up(build_dir, subscripts, extent, dtype, limit):
    rng = np.random.default_rng(1)
    terms = subscripts.split("->")[0].split(",")
    arrays = [random_array(rng, [extent] * len(term), dtype) for term in terms]
    expected = np.einsum(subscripts, *arrays, optimize=dtype != "bool")
    package = compile_einsum(build_dir, subscripts, arrays, limit)
    assert package.slices > 1
    assert_array_equal(package(*arrays, like(expected)), expected)


def test_ranges_of_slices_give_partial_sums(build_dir):
    rng = np.random.default_rng(2)
    arrays = [random_array(rng, (8, 8)) for _ in range(6)]
    expected = np.einsum(CLIQUE + "ab", *arrays)
    package = compile_einsum(build_dir, CLIQUE + "ab", arrays, 1024)
    bounds = [0, 1, package.slices - 1, package.slices]
    parts = [
        package(*arrays, like(expected), slices=r) for r in zip(bounds, bounds[1:])
    ]
    assert all(part.any() for part in parts)
    assert_array_equal(sum(parts), expected)


def test_an_index_is_cut_no_finer_than_the_limit_needs(build_dir):
    arrays = [np.empty((256, 256), "float32")] * 3
    package = compile_einsum(build_dir, "ij,jk,kl->il", arrays, 256 * 256 * 4 // 3)
    assert package.slices == 4


def test_a_limit_that_the_best_order_meets_slices_nothing(build_dir):
    arrays = [np.empty((64, 64), "float32")] * 3
    assert compile_einsum(build_dir, "ij,jk,kl->il", arrays, 64 * 64 * 4).slices == 1


def test_steps_that_no_slice_changes_run_once(build_dir):
    rng = np.random.default_rng(3)
    shapes = [(16, 16, 5), *[(16, 16)] * 5, (5, 5), (5, 6), (6,)]
    subscripts = "abx,ac,ad,bc,bd,cd,xy,yz,z->"
    arrays = [random_array(rng, shape, "float64") for shape in shapes]
    expected = np.einsum(subscripts, *arrays, optimize=True)
    package = compile_einsum(build_dir, subscripts, arrays, 12000, "--disable=chains")
    assert_array_equal(package(*arrays, like(expected)), expected)
    before, inside = package.explanation.split("for each of")
    hoisted, repeated = before.count("  kernel "), inside.count("  kernel ")
    assert hoisted >= 3
    assert package.launches == hoisted + package.slices * repeated


def test_halves_are_summed_over_slices_in_f32(build_dir):
    # 2,048 is where f16 stops counting, and each slice adds 1.
    eye = np.eye(12, dtype="float16")
    first = eye.copy()
    first[0, 0] = 2048
    first[11, 11] = 2
    arrays = [first, *[eye] * 5]
    limit = find_smallest_limit(build_dir, CLIQUE, shapes_flag(arrays), "--dtype=f16")
    package = compile_einsum(build_dir, CLIQUE, arrays, limit + 1024)
    assert package.slices >= 12
    assert package(*arrays, np.zeros((), "float16")) == 2060


@pytest.mark.parametrize("beta", [0, 3])
def test_alpha_and_beta_apply_once(build_dir, beta):
    rng = np.random.default_rng(4)
    arrays = [random_array(rng, (12, 12)) for _ in range(6)]
    old = random_array(rng, (12,))
    expected = 2 * np.einsum(CLIQUE + "a", *arrays, optimize=True) + beta * old
    package = compile_einsum(build_dir, CLIQUE + "a", arrays, 3000, "--alpha-beta")
    assert package.slices > 1
    out = old if beta else np.full(12, np.nan, "float32")
    assert_array_equal(package(*arrays, out, scalars=np.float32([2, beta])), expected)


def test_run_time_extents_and_strides_stay_whole(build_dir):
    a, b, c, r = [
        tensor(s, "float32") for s in [(None, 32), (32, 32), (32, 32), (None, 32)]
    ]
    source = f"""
    func.func @f(%a: {a} {{einsum.hints = [#einsum.hint<typical = 16>]}},
                 %b: {b} {{einsum.strides = strided<[?, -1]>}},
                 %c: {c} {{einsum.strides = strided<[?, 1]>}}) -> {r} {{
      %r = einsum.contract "ij,jk,kl->il" (%a, %b, %c) : ({a}, {b}, {c}) -> {r}
      return %r : {r}
    }}"""
    package = Package.compile(build_dir, "--memory-limit=600", source=source)
    assert package.slices > 1
    assert package.workspace((16, 32, 32)) <= 600
    rng = np.random.default_rng(5)
    for rows, stride in [(16, 32), (5, 35), (0, 32)]:
        x = random_array(rng, (rows, 32))
        y = random_array(rng, (32, stride))[:, 31::-1]
        z = random_array(rng, (32, stride))[:, :32]
        result = package(x, y, z, like(x), symbols=(rows, stride, stride))
        assert_array_equal(result, x @ y @ z)


def test_other_ops_stay_outside_the_loop(build_dir):
    t = tensor((32, 32), "float32")
    source = f"""
    func.func @f(%a: {t}, %b: {t}) -> ({t} {{einsum.into = 0}}, {t}) {{
      %m = math.absf %b : {t}
      %p = einsum.contract "ij,jk,kl->il" (%a, %m, %a) : ({t}, {t}, {t}) -> {t}
      %r = arith.addf %p, %a : {t}
      return %r, %p : {t}, {t}
    }}"""
    limit = find_smallest_limit(build_dir, "--disable=chains", source=source) + 1024
    flags = f"--memory-limit={limit}", "--disable=chains"
    package = Package.compile(build_dir, *flags, source=source)
    assert package.slices > 1
    rng = np.random.default_rng(6)
    a, b = random_array(rng, (32, 32)), random_array(rng, (32, 32))
    expected = a @ abs(b) @ a
    updated = a.copy()
    assert_array_equal(package(updated, b, like(a)), expected)
    assert_array_equal(updated, expected + a)


def test_the_slices_of_a_stored_file_run_whole_and_in_ranges(build_dir):
    sample = Path(__file__).parents[1] / "Dialect/Einsum/Inputs/version-1-slices.mlir"
    package = Package.compile(build_dir, "--fast-only", source=sample.read_text())
    assert package.slices == 72
    rng = np.random.default_rng(9)
    shapes = [(6, 4, 5), (4, 6), (6, 6)]
    arrays = [rng.integers(0, 9, shape, "uint16") for shape in shapes]
    expected = np.einsum("ijn,jk,kl->iln", *arrays)

    def run(slices):
        return package(*arrays, like(expected), symbols=(5,), slices=slices)

    assert_array_equal(run(None), expected)
    assert_array_equal(run((0, 31)) + run((31, 72)), expected)


@pytest.mark.parametrize("rows", [100_000, 100_003])
def test_a_prime_extent_takes_as_few_slices_as_its_neighbour(build_dir, rows):
    arrays = [np.empty(s, "float32") for s in [(rows, 512), (512, 512), (rows, 512)]]
    limit = 2_700_000
    package = compile_einsum(
        build_dir, "ij,jk,ik->i", arrays, limit, "--disable=chains"
    )
    fewest = rows * 512 * 4 / limit
    assert fewest <= package.slices < 1.1 * fewest


def random_network(rng):
    labels = string.ascii_lowercase[: rng.integers(4, 8)]
    extents = dict(zip(labels, rng.choice([1, 4, 6, 7, 8], len(labels))))
    terms = [
        "".join(rng.choice(list(labels), rng.integers(2, 4)))
        for _ in range(rng.integers(4, 8))
    ]
    used = sorted(set("".join(terms)))
    output = "".join(rng.choice(used, rng.integers(0, 3), replace=False))
    arrays = [random_array(rng, [extents[c] for c in t], "float64") for t in terms]
    return ",".join(terms) + "->" + output, arrays


@pytest.mark.parametrize(
    "seed",
    [*range(4), *(pytest.param(n, marks=pytest.mark.full) for n in range(4, 36))],
)
def test_the_smallest_limit_can_be_met(build_dir, seed):
    subscripts, arrays = random_network(np.random.default_rng(seed))
    flags = [subscripts, shapes_flag(arrays), "--dtype=f64"]
    smallest = find_smallest_limit(build_dir, *flags)
    expected = np.einsum(subscripts, *arrays, optimize=True)
    for limit in [smallest, smallest + 700]:
        package = compile_einsum(build_dir, subscripts, arrays, limit)
        assert_array_equal(package(*arrays, like(expected)), expected)
    run_compiler(
        build_dir, *flags, f"--memory-limit={smallest - 1}", "--explain", status=1
    )


def test_split_sums_give_way_to_the_limit(build_dir):
    flags = ["i,i", "--shapes=4000000,4000000", "--fast-only"]
    assert Package.compile(build_dir, *flags).workspace() > 0
    package = Package.compile(build_dir, *flags, "--memory-limit=0")
    assert package.workspace() == 0
    assert "no sum is split between blocks" in package.explanation


def test_the_drawing_shows_the_slices_and_the_names(build_dir):
    t = tensor((64, 64), "float32")
    source = f"""
    func.func @f(%rho: {t}) -> {t} {{
      %r = einsum.contract "ij,jk,kl->il" (%rho, %rho, %rho) : ({t}, {t}, {t}) -> {t}
      return %r : {t}
    }}"""
    process = run_compiler(
        build_dir, "--explain=svg", "--memory-limit=5kB", source=source
    )
    text = "".join(ET.fromstring(process.stdout).itertext())
    assert "4 slices" in text
    assert text.count("rho") == 3


def random_circuit(rng, qubits, gates, widths=(2,)):
    """The network of one amplitude, and that amplitude from the state vector."""
    state = np.zeros((2,) * qubits, complex)
    state[(0,) * qubits] = 1
    wires = list(range(qubits))
    terms = [[wire] for wire in wires]
    arrays = [np.array([1, 0], complex)] * qubits
    for gate in range(gates):
        width = widths[gate % len(widths)]
        chosen = list(rng.choice(qubits, width, replace=False))
        real, imaginary = rng.normal(size=(2, 2**width, 2**width))
        arrays.append(np.linalg.qr(real + 1j * imaginary)[0].reshape((2,) * 2 * width))
        state = np.tensordot(arrays[-1], state, (range(width, 2 * width), chosen))
        state = np.moveaxis(state, range(width), chosen)
        new = [qubits + 2 * gate + n for n in range(width)]
        terms.append(new + [wires[qubit] for qubit in chosen])
        for qubit, wire in zip(chosen, new):
            wires[qubit] = wire
    terms += [[wire] for wire in wires]
    arrays += [np.array([0, 1], complex)] * qubits
    subscripts = ",".join("".join(chr(0x4E00 + n) for n in term) for term in terms)
    return (
        subscripts + "->",
        [a.astype("complex64") for a in arrays],
        state[(1,) * qubits],
    )


@pytest.mark.parametrize(
    ("qubits", "gates", "widths", "limit"),
    [
        (8, 36, [2], 4000),
        pytest.param(14, 172, [2, 1, 1], 12000, marks=pytest.mark.full),
    ],
)
def test_a_circuit_matches_its_state_vector(build_dir, qubits, gates, widths, limit):
    subscripts, arrays, amplitude = random_circuit(
        np.random.default_rng(7), qubits, gates, widths
    )
    package = compile_einsum(build_dir, subscripts, arrays, limit)
    assert package.slices > 1
    result = package(*arrays, np.zeros((), "complex64"))
    assert abs(result - amplitude) < 1e-4 * 2 ** (-qubits / 2)


@pytest.mark.parametrize("subscripts", ["ij,jk->ik", "ij,ij->", CLIQUE])
def test_work_can_be_cut_up_with_no_limit(build_dir, subscripts):
    rng = np.random.default_rng(8)
    arrays = [random_array(rng, (12, 12)) for _ in subscripts.split(",")]
    expected = np.einsum(subscripts, *arrays, optimize=True)
    package = Package.compile(
        build_dir, subscripts, shapes_flag(arrays), "--min-slices=4"
    )
    assert 4 <= package.slices <= 6
    ranges = [(n, n + 1) for n in range(package.slices)]
    parts = [package(*arrays, like(expected), slices=r) for r in ranges]
    assert_array_equal(sum(parts), expected)
