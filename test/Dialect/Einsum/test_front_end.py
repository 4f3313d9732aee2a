"""The passes up to linalg keep the meaning of seeded random programs."""

import itertools
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from ir_evaluator import dtype_of, evaluate

PASSES = [
    "--einsum-simplify",
    "--einsum-order-pairwise",
    "--einsum-permute-indices",
    "--convert-einsum-to-linalg",
]
TYPES = {
    "i1": "bool",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "complex<f32>": "complex64",
    "complex<f64>": "complex128",
}
NAMES = {np.dtype(dtype): name for name, dtype in TYPES.items()}


def run_opt(build_dir, text, *flags, check=True):
    command = [build_dir / "bin" / "einsum-opt", "--mlir-print-local-scope", *flags]
    result = subprocess.run(
        command, input=text, capture_output=True, encoding="utf-8", check=False
    )
    assert not check or result.returncode == 0, result.stderr[:4000]
    return result


def tensor_type(shape, element):
    return "tensor<" + "".join(f"{extent}x" for extent in shape) + element + ">"


class Value:
    def __init__(self, name, array, element, dynamic=()):
        self.name, self.array, self.element = name, array, element

        self.type = tensor_type(
            ["?" if n in dynamic else n for n in array.shape], element
        )


class Program:
    """A function under construction, and its values by NumPy."""

    def __init__(self, rng, dynamic=()):
        # Whether an axis is '?' follows from its extent, so each '?' has a source.
        self.rng, self.dynamic = rng, dynamic
        self.arguments, self.values, self.lines = [], [], []

    def argument(self, shape, element):
        dtype = dtype_of(element)
        array = self.rng.integers(
            *((-200, 200) if dtype.kind in "iu" else (-1, 3)), shape
        )
        if dtype.kind == "c":
            array = array + 1j * self.rng.integers(-2, 3, shape)
        value = Value(
            f"%a{len(self.arguments)}",
            np.asarray(array).astype(dtype),
            element,
            self.dynamic,
        )
        self.arguments.append(value)
        return value

    def define(self, text, operands, array, element):
        value = Value(f"%v{len(self.values)}", np.asarray(array), element, self.dynamic)
        types = ", ".join(operand.type for operand in operands)
        signature = f"{types} to" if "cast" in text else f"({types}) ->"
        self.lines.append(f"{value.name} = {text} : {signature} {value.type}")
        self.values.append(value)
        return value

    def contract(self, subscripts, operands, element=None, conjugate=(), path=None):
        element = (
            element or NAMES[np.result_type(*(TYPES[x.element] for x in operands))]
        )
        dtype = dtype_of(element)
        arrays = [
            (x.array.conj() if n in conjugate else x.array)
            for n, x in enumerate(operands)
        ]
        big = any(array.size > 10000 for array in arrays)
        array = np.einsum(subscripts, *(a.astype(dtype) for a in arrays), optimize=big)
        names = ", ".join(x.name for x in operands)
        options = f"conjugate = {list(conjugate)}" + (
            f", path = {path}" if path else ""
        )
        text = f'einsum.contract "{subscripts}" ({names}) {{{options}}}'
        return self.define(text, operands, array, element)

    def text(self, name, results):
        arguments = ", ".join(f"{x.name}: {x.type}" for x in self.arguments)
        types = ", ".join(x.type for x in results)
        body = [*self.lines, f"return {', '.join(x.name for x in results)} : {types}"]
        return (
            f"func.func @{name}({arguments}) -> ({types}) {{\n"
            + "\n".join(body)
            + "\n}\n"
        )


def add_contraction(program, elements):
    rng = program.rng
    sizes = dict(
        zip("abcdefg", [2, 3, 4, 2, 3, 1, rng.choice([0, 5, 5, 5, 5])], strict=True)
    )
    terms, operands = [], []
    for _ in range(rng.choice([1, 2, 2, 3, 4])):
        known = [
            x
            for x in program.values * 3 + program.arguments
            if set(x.array.shape) <= set(sizes.values())
        ]
        if known and rng.random() < 0.5:
            operand = known[rng.integers(len(known))]
            term = [
                rng.choice([k for k in sizes if sizes[k] == n])
                for n in operand.array.shape
            ]
        else:
            term = list(rng.choice(list(sizes), rng.integers(5)))
            broadcast = [k for k in sizes if rng.random() < 0.1]
            shape = [1 if k in broadcast else sizes[k] for k in term]
            operand = program.argument(shape, str(rng.choice(elements)))
        terms.append("".join(term))
        operands.append(operand)
    labels = sorted(set("".join(terms)))
    output = "".join(rng.permutation(labels)[: rng.integers(5)])
    conjugate = [n for n in range(len(operands)) if rng.random() < 0.3]
    path, left = [], len(operands)
    while left > 1:
        path.append(rng.permutation(left)[: rng.integers(1, 4)].tolist())
        left -= len(path[-1]) - 1
    path = path if rng.random() < 0.2 else None
    program.contract(",".join(terms) + "->" + output, operands, None, conjugate, path)
    if rng.random() < 0.2:
        # The same sum, written another way.
        again = ",".join(terms[::-1]) + "->" + "".join(rng.permutation(list(output)))
        flipped = sorted(len(operands) - 1 - n for n in conjugate)
        program.contract(again.upper(), operands[::-1], None, flipped)


def make_program(seed):
    rng = np.random.default_rng(seed)
    program = Program(rng, [n for n in (0, 2, 3, 4, 5) if rng.random() < 0.25])
    elements = rng.choice(list(TYPES), rng.choice([1, 1, 2, 3]))
    for _ in range(rng.integers(1, 5)):
        add_contraction(program, elements)
        last = program.values[-1]
        wider = [
            name for name in elements if np.can_cast(TYPES[last.element], TYPES[name])
        ]
        if wider and rng.random() < 0.2:
            element = str(rng.choice(wider))
            array = last.array.astype(dtype_of(element))
            program.define(f"einsum.cast {last.name}", [last], array, element)
    results = [x for x in program.values[:-1] if rng.random() < 0.2] + program.values[
        -1:
    ]
    return program, results


def check(build_dir, programs, passes):
    """Runs the passes on the programs, compares their results, and returns the IR."""
    text = "".join(
        program.text(f"f{n}", results) for n, (program, results) in enumerate(programs)
    )
    printed = run_opt(build_dir, text, *passes).stdout
    functions = printed.split("func.func")[1:]
    for (program, results), function in zip(programs, functions, strict=True):
        actual = evaluate(function, [x.array for x in program.arguments])
        for got, result in zip(actual, results, strict=True):
            want = result.array
            message = program.text("f", results) + function
            assert got.shape == want.shape, message
            if want.dtype.kind in "fc":
                tolerance = 1e-11 * np.abs(want).max(initial=1)
                np.testing.assert_allclose(
                    got, want, rtol=0, atol=tolerance, err_msg=message
                )
            else:
                np.testing.assert_array_equal(
                    got.astype(want.dtype), want, err_msg=message
                )
    return printed


@pytest.mark.parametrize(
    "passes",
    [
        PASSES,
        ["--einsum-simplify=reassociate=true"],
        PASSES[1:3],
        PASSES[3:],
        ["--canonicalize"],
    ],
)
@pytest.mark.parametrize("start", [0, pytest.param(1000, marks=pytest.mark.full)])
def test_random_programs(build_dir, passes, start):
    count = 5000 if start else 300
    check(
        build_dir, [make_program(seed) for seed in range(start, start + count)], passes
    )


@pytest.mark.parametrize("later", [[], [PASSES[0], *PASSES[2:]]])
@pytest.mark.parametrize(
    "options", ["min-slices=2", "min-slices=7", "memory-limit=512 best-effort"]
)
def test_random_programs_in_slices(build_dir, options, later):
    passes = [PASSES[0], f"{PASSES[1]}={options}", *later]
    printed = check(build_dir, [make_program(seed) for seed in range(300)], passes)
    assert "einsum.slices" in printed
    assert "arith.minsi" in printed or "memory-limit" in options


@pytest.mark.parametrize("passes", [[], PASSES])
def test_the_slices_of_version_1_keep_their_meaning(build_dir, passes):
    text = (Path(__file__).parent / "Inputs/version-1-slices.mlir").read_text()
    printed = run_opt(build_dir, text, *passes).stdout
    rng = np.random.default_rng(0)
    a, b, c = (rng.integers(0, 4, shape) for shape in [(6, 4, 5), (4, 6), (6, 6)])
    (result,) = evaluate(printed.split("func.func")[1], [a, b, c])
    expected = np.einsum("ijn,jk,kl->iln", a, b, c)
    np.testing.assert_array_equal(result.astype("uint16"), expected)


@pytest.mark.parametrize("dynamic", [(), (129,)])
def test_large_steps_are_rewritten_correctly(build_dir, dynamic):
    """Sizes at which sums are hoisted, halves are narrowed and batches are transposed."""
    program = Program(np.random.default_rng(0), dynamic)
    a = program.argument([127, 129, 61], "f16")
    b = program.argument([129, 71, 61], "f16")
    c = program.argument([71, 131, 7], "f16")
    d = program.argument([131, 257], "f16")
    results = [
        program.contract("ikb,kjb->ijb", [a, b], "f32"),
        program.contract("ikb,kjb,jlp,lm->mbi", [a, b, c, d], "f16"),
    ]
    passes = ["--einsum-set-target=target=sm_80", *PASSES[:3]]
    printed = check(build_dir, [(program, results)], passes)
    assert printed.count("einsum.materialize") >= 3
    assert "einsum.cast" in printed
    assert "einsum.strides" in printed


def test_results_may_be_what_numpy_converts_to_safely(build_dir):
    pairs = list(itertools.product(TYPES, TYPES))
    text = "".join(
        f"func.func @f(%a: tensor<2x{a}>) {{ "
        f'einsum.contract "i" (%a) : (tensor<2x{a}>) -> tensor<2x{b}> return }}\n// -----\n'
        for a, b in pairs
    )
    errors = run_opt(build_dir, text, "--split-input-file", check=False).stderr
    refused = set(
        re.findall(r"element type '(.*?)', which the result's '(.*?)'", errors)
    )
    assert refused == {(a, b) for a, b in pairs if not np.can_cast(TYPES[a], TYPES[b])}


def test_promotion_is_numpys(build_dir):
    triples = list(itertools.combinations(TYPES, 3))
    text = "".join(
        f"func.func @f(%a: tensor<{a}>, %b: tensor<{b}>, %c: tensor<{c}>) {{ einsum.contract "
        f'",," (%a, %b, %c) : (tensor<{a}>, tensor<{b}>, tensor<{c}>) -> tensor<i1> return }}'
        "\n// -----\n"
        for a, b, c in triples
    )
    errors = run_opt(build_dir, text, "--split-input-file", check=False).stderr
    expected = [
        NAMES[np.result_type(*(TYPES[name] for name in triple))] for triple in triples
    ]
    assert re.findall(r"make the result '(.*?)'", errors) == expected


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
def test_casts_between_all_types(build_dir):
    programs = []
    for source, target in itertools.product(TYPES, TYPES):
        program = Program(np.random.default_rng(1))
        x = program.argument([16], source)
        if x.array.dtype.kind in "fc":
            x.array = x.array + 1
        array = x.array.astype(dtype_of(target))
        programs.append(
            (program, [program.define(f"einsum.cast {x.name}", [x], array, target)])
        )
    check(build_dir, programs, PASSES)


@pytest.mark.parametrize("element", ["f16", "f64", "complex<f32>", "ui8", "i1"])
@pytest.mark.parametrize("beta", [0, 3])
def test_scale_ignores_the_addend_when_beta_is_zero(build_dir, element, beta):
    program = Program(np.random.default_rng(2), [5])
    x, y = program.argument([5, 3], element), program.argument([5, 3], element)
    scalars = [program.argument([], element) for _ in range(2)]
    for scalar, number in zip(scalars, [2, beta], strict=True):
        scalar.type, scalar.array = element, np.array(number).astype(dtype_of(element))
    array = scalars[0].array * x.array + scalars[1].array * y.array
    if beta == 0 and y.array.dtype.kind in "fc":
        y.array[:] = np.nan
    operands = [scalars[0], x, scalars[1], y]
    text = "einsum.scale {} * {} + {} * {}".format(
        *(operand.name for operand in operands)
    )
    check(
        build_dir, [(program, [program.define(text, operands, array, element)])], PASSES
    )


def test_documented_examples_compile(build_dir):
    page = (Path(__file__).parents[3] / "docs" / "dialect.md").read_text(
        encoding="utf-8"
    )
    examples = re.findall(r"```mlir\n(.*?)```", page, re.DOTALL)
    printed = run_opt(build_dir, "".join(examples), *PASSES).stdout
    assert printed.count("func.func") == len(examples) > 0
    assert "einsum.contract" not in printed


@pytest.mark.parametrize("suite", ["pitfalls", "peer-suite"])
def test_conformance_cases_verify_as_numpy_does(build_dir, shared_dir, suite):
    cases = json.loads(
        (shared_dir / "conformance" / f"{suite}.json").read_text(encoding="utf-8")
    )
    chunks = {"ok": [], "error": []}
    for case in cases:
        elements = [NAMES[np.dtype(dtype)] for dtype in case["dtypes"]]
        types = list(map(tensor_type, case["shapes"], elements))
        element = NAMES[np.dtype(case.get("output_dtype", "complex128"))]
        result = tensor_type(case.get("output_shape", []), element)
        names = [f"%a{n}" for n in range(len(types))]
        arguments = ", ".join(map("{}: {}".format, names, types))
        chunks[case["expect"]].append(
            f"func.func @f({arguments}) -> {result} {{ %r = einsum.contract "
            f"{json.dumps(case['subscripts'], ensure_ascii=False)} ({', '.join(names)}) : "
            f"({', '.join(types)}) -> {result} return %r : {result} }}\n// -----\n"
        )
    printed = run_opt(
        build_dir, "".join(chunks["ok"]), "--split-input-file", *PASSES
    ).stdout
    assert printed.count("func.func") == len(chunks["ok"])
    errors = run_opt(
        build_dir, "".join(chunks["error"]), "--split-input-file", check=False
    ).stderr
    assert errors.count("error: 'einsum.contract' op") == len(chunks["error"])
    assert "but the result has" not in errors


def test_rank_64(build_dir):
    program = Program(np.random.default_rng(3), [3])
    x = program.argument([2, *[1] * 61, 2, 3], "i32")
    m = program.argument([3, 3], "i32")
    result = program.define(
        f'einsum.contract "a...i,ij,jk->k...a" ({x.name}, {m.name}, {m.name})',
        [x, m, m],
        x.array.swapaxes(0, 63),
        "i32",
    )
    # NumPy cannot index so many axes, so only the steps are checked.
    printed = run_opt(build_dir, program.text("f", [result]), *PASSES).stdout
    assert printed.count('"reduction"') == 2
    assert "d64" in printed
