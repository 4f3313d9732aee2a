"""Fused programs give NumPy's numbers, in as few kernels as promised."""

import numpy as np
import pytest
from compiled import Package, like, random_array, tensor
from numpy.testing import assert_allclose, assert_array_equal


class Program:
    """Writes a function on f32 tensors, and computes each value with NumPy."""

    def __init__(self):
        self.arguments, self.lines, self.arrays = [], [], {}

    def type(self, name):
        return tensor(self.arrays[name].shape, "float32")

    def add(self, array, text=None):
        name = f"%v{len(self.arrays)}"
        self.arrays[name] = np.asarray(array, "float64")
        if text:
            self.lines.append(f"{name} = {text.replace('RESULT', self.type(name))}")
        else:
            self.arguments.append(name)
        return name

    def generic(self, subscripts, inputs, body, array, start="0.0"):
        """`body` gives %r from %x0, %x1 and so on, and from the running %sum."""
        terms, output = subscripts.split("->")
        loops = ", ".join(dict.fromkeys(output + terms.replace(",", "")))
        maps = [
            f"affine_map<({loops}) -> ({', '.join(t)})>"
            for t in [*terms.split(","), output]
        ]
        kinds = [
            '"parallel"' if c in output else '"reduction"' for c in loops.split(", ")
        ]
        init = self.add(array, f"arith.constant dense<{start}> : RESULT")
        elements = "".join(f"%x{n}: f32, " for n in range(len(inputs)))
        ops = "".join(f"{op} : f32\n" for op in body)
        return self.add(
            array,
            f"linalg.generic {{indexing_maps = [{', '.join(maps)}], "
            f"iterator_types = [{', '.join(kinds)}]}} ins({', '.join(inputs)} : "
            f"{', '.join(map(self.type, inputs))}) outs({init} : RESULT) {{\n"
            f"^bb0({elements}%sum: f32):\n{ops} linalg.yield %r : f32\n}} -> RESULT",
        )

    def contract(self, subscripts, *inputs):
        types = ", ".join(map(self.type, inputs))
        return self.add(
            np.einsum(subscripts, *map(self.arrays.get, inputs)),
            f'einsum.contract "{subscripts}" ({", ".join(inputs)}) : ({types}) -> RESULT',
        )

    def apply(self, op, function, *inputs):
        array = function(*map(self.arrays.get, inputs))
        return self.add(array, f"{op} {', '.join(inputs)} : RESULT")

    def cut(self, source, *slices):
        shape = self.arrays[source].shape
        ranges = [range(extent)[part] for extent, part in zip(shape, slices)]
        return self.add(
            self.arrays[source][slices],
            f"tensor.extract_slice {source}{[r.start for r in ranges]}"
            f"{[len(r) for r in ranges]}{[r.step for r in ranges]} "
            f": {self.type(source)} to RESULT",
        )

    def compile(self, build_dir, results, *flags):
        arguments = ", ".join(f"{name}: {self.type(name)}" for name in self.arguments)
        types = ", ".join(map(self.type, results))
        body = "\n".join([*self.lines, f"return {', '.join(results)} : {types}"])
        source = f"func.func @f({arguments}) -> ({types}) {{\n{body}\n}}"
        return Package.compile(build_dir, "--fast-only", *flags, source=source)

    def check(self, build_dir, results, *flags):
        package = self.compile(build_dir, results, *flags)
        outputs = [like(self.arrays[name], "float32") for name in results]
        package(
            *(self.arrays[n].astype("float32", order="C") for n in self.arguments),
            *outputs,
        )
        for output, name in zip(outputs, results):
            expected = self.arrays[name]
            scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
            assert_allclose(output, expected, rtol=0, atol=2e-5 * scale)
        return package


MINUS_INFINITY, PLUS_INFINITY = "0xFF800000", "0x7F800000"
PLUS, TIMES = "%t = arith.addf %x0, %x1", "%t = arith.mulf %x0, %x1"
SEMIRINGS = {
    "max-plus": (
        [PLUS, "%r = arith.maximumf %sum, %t"],
        MINUS_INFINITY,
        np.add,
        np.maximum,
    ),
    "min-plus": (
        [PLUS, "%r = arith.minimumf %t, %sum"],
        PLUS_INFINITY,
        np.add,
        np.minimum,
    ),
    "max-times": (
        [TIMES, "%r = arith.maximumf %sum, %t"],
        MINUS_INFINITY,
        np.multiply,
        np.maximum,
    ),
    "log-sum-exp": (
        [
            PLUS,
            "%e = math.exp %t",
            "%f = math.exp %sum",
            "%g = arith.addf %e, %f",
            "%r = math.log %g",
        ],
        MINUS_INFINITY,
        np.add,
        np.logaddexp,
    ),
    "stable log-sum-exp": (
        [
            PLUS,
            "%m = arith.maximumf %sum, %t",
            "%d = arith.subf %t, %sum",
            "%a = math.absf %d",
            "%n = arith.negf %a",
            "%e = math.exp %n",
            "%l = math.log1p %e",
            "%r = arith.addf %m, %l",
        ],
        MINUS_INFINITY,
        np.add,
        np.logaddexp,
    ),
}


@pytest.mark.parametrize("semiring", SEMIRINGS)
def test_semirings_have_their_identity_in_masked_lanes(build_dir, semiring):
    body, start, times, plus = SEMIRINGS[semiring]
    rng = np.random.default_rng(1)
    # Every term is on the far side of zero, so a lane that reads as 0 would win.
    sign = 1 if plus is np.minimum else -1
    a, b = sign * rng.uniform(200, 203, (37, 19)), rng.uniform(1, 2, (19, 21))
    a[rng.random(a.shape) < 0.3] = a[5] = sign * np.inf
    program = Program()
    expected = plus.reduce(times(a[:, :, None], b), axis=1)
    inputs = [program.add(a), program.add(b)]
    program.check(
        build_dir, [program.generic("ij,jk->ik", inputs, body, expected, start)]
    )


def test_log_sum_exp_includes_its_initial_value(build_dir):
    body = SEMIRINGS["log-sum-exp"][0]
    program = Program()
    a = np.array([[0.0, 1], [-np.inf, -np.inf], [np.inf, 0], [500, 500]])
    expected = np.logaddexp.reduce(2 * a, axis=1, initial=2)
    inputs = [program.add(a)] * 2
    program.check(
        build_dir, [program.generic("ij,ij->i", inputs, body, expected, "2.0")]
    )


def gaussian_product(program, x, y, v, compute=True):
    x, y, v = map(program.add, (x, y, v))
    a, b = program.arrays[x], program.arrays[y]
    gaps = a[:, None] - b if compute else np.broadcast_to(0.0, (len(a), *b.shape))
    d = program.generic("id,jd->ijd", [x, y], ["%r = arith.subf %x0, %x1"], gaps)
    squares = (gaps**2).sum(2) if compute else gaps[:, :, 0]
    body = ["%t = arith.mulf %x0, %x0", "%r = arith.addf %sum, %t"]
    distances = program.generic("ijd->ij", [d], body, squares)
    body = ["%t = arith.negf %x0", "%r = math.exp %t"]
    weights = np.exp(-squares) if compute else squares
    kernel = program.generic("ij->ij", [distances], body, weights)
    body = [TIMES, "%r = arith.addf %sum, %t"]
    values = program.arrays[v]
    product = (
        weights @ values if compute else np.broadcast_to(0.0, (len(a), values.shape[1]))
    )
    return program.generic("ij,jv->iv", [kernel, v], body, product)


@pytest.mark.parametrize(("rows", "columns"), [(48, 37), (37, 48), (31, 37)])
def test_a_kernel_matrix_is_chained_or_computed_in_bands(build_dir, rows, columns):
    rng = np.random.default_rng(2)
    program = Program()
    shapes = [(rows, 5), (columns, 5), (columns, 3)]
    result = gaussian_product(program, *(rng.random(shape) for shape in shapes))
    package = program.check(build_dir, [result], "--memory-limit=2048")
    assert (package.launches, package.workspace()) == (1, 0)
    flags = "--memory-limit=2048", "--disable=chains"
    package = program.check(build_dir, [result], *flags)
    assert package.slices > 1
    assert package.workspace() <= 2048


def test_a_kernel_matrix_of_a_million_points_is_never_stored_whole(build_dir):
    program = Program()
    points, values = (np.broadcast_to(0.0, (10**6, n)) for n in (100, 120))
    result = gaussian_product(program, points, points, values, compute=False)
    assert "-> chip" in (package := program.compile(build_dir, [result])).explanation
    assert package.workspace() < 2e9
    package = program.compile(build_dir, [result], "--disable=chains")
    assert package.workspace() < 2e9
    assert "slices, to keep the workspace small" in package.explanation


def test_a_reshaped_result_takes_no_copy(build_dir):
    source = """
    func.func @upsample(%x: tensor<3x5xf32>)
        -> (tensor<6x15xf32> {einsum.strides = strided<[1, 6]>}) {
      %empty = tensor.empty() : tensor<3x2x5x3xf32>
      %tiles = linalg.broadcast ins(%x : tensor<3x5xf32>) outs(%empty : tensor<3x2x5x3xf32>) dimensions = [1, 3]
      %r = tensor.collapse_shape %tiles [[0, 1], [2, 3]] : tensor<3x2x5x3xf32> into tensor<6x15xf32>
      return %r : tensor<6x15xf32>
    }"""
    package = Package.compile(build_dir, source=source)
    x = random_array(np.random.default_rng(3), (3, 5))
    result = package(x, np.zeros((15, 6), "float32").T)
    assert_array_equal(result, x.repeat(2, 0).repeat(3, 1))
    assert (package.launches, package.workspace()) == (1, 0)


def test_linalg_softmax_is_stable(build_dir):
    t = tensor((None, None), "float32")
    source = f"""
    func.func @f(%x: {t}) -> {t} {{
      %r = linalg.softmax dimension(1) ins(%x : {t}) outs(%x : {t}) -> {t}
      return %r : {t}
    }}"""
    x = random_array(np.random.default_rng(4), (9, 35))
    result = Package.compile(build_dir, source=source)(
        x + 1000, like(x), symbols=x.shape
    )
    assert_allclose(result, np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-5)


@pytest.mark.parametrize("rows", [np.s_[:3], np.s_[5:], np.s_[::-2]], ids=str)
def test_a_part_of_a_product_is_not_its_epilogue(build_dir, rows):
    program, rng = Program(), np.random.default_rng(0)
    a, b = (program.add(random_array(rng, shape)) for shape in [(40, 8), (8, 5)])
    part = program.cut(program.contract("ij,jk->ik", a, b), rows, np.s_[:])
    assert program.check(build_dir, [part]).launches == 2


@pytest.mark.parametrize("start", [1, 8])
def test_a_product_of_parts_takes_no_copy(build_dir, start):
    program = Program()
    x = program.add(random_array(np.random.default_rng(0), (80, 96)))
    a = program.cut(x, np.s_[3:67], np.s_[start : start + 32])
    b = program.cut(x, np.s_[70:6:-2], np.s_[start : start + 64])
    product = program.contract("ij,jk->ik", a, b)
    package = program.check(build_dir, [product], "--disable=split-k")
    assert (package.launches, package.workspace()) == (1, 0)


def test_parts_are_read_in_a_loop_over_slices(build_dir):
    program, rng = Program(), np.random.default_rng(0)
    x = program.add(random_array(rng, (66, 10)))
    a, b = (program.cut(x, np.s_[n : n + 64], np.s_[1:-1]) for n in (1, 2))
    squares = program.apply("math.absf", np.abs, program.contract("ij,kj->ik", a, b))
    result = program.contract("ik,kj->i", squares, b)
    flags = ["--memory-limit=5000", "--disable=chains"]
    assert program.check(build_dir, [result], *flags).slices > 1


def test_a_reversal_is_not_written_in_place(build_dir):
    source = """func.func @f(%x: tensor<5000xf32>) -> (tensor<5000xf32> {einsum.into = 0}) {
      %r = tensor.extract_slice %x[4999][5000][-1] : tensor<5000xf32> to tensor<5000xf32>
      return %r : tensor<5000xf32>
    }"""
    x = np.arange(5000, dtype="float32")
    assert_array_equal(Package.compile(build_dir, source=source)(x.copy()), x[::-1])


def random_program(rng):
    """Square matrices and vectors, so that any op can follow any other."""
    program = Program()
    n = rng.choice([6, 12, 20])
    matrices = [program.add(rng.uniform(-1, 1, (n, n))) for _ in range(2)]
    vectors = [program.add(rng.uniform(-1, 1, n))]

    def pick(values):
        return values[-1] if rng.random() < 0.6 else rng.choice(values)

    for _ in range(rng.integers(4, 10)):
        a, b, v = pick(matrices), rng.choice(matrices), pick(vectors)
        x, y = program.arrays[a], program.arrays[v]
        kind = rng.integers(9)
        if kind == 0:
            matrices.append(program.apply("math.tanh", np.tanh, a))
        elif kind == 1:
            matrices.append(program.apply("arith.subf", np.subtract, a, b))
        elif kind == 2:
            matrices.append(
                program.contract(rng.choice(["ij,jk->ik", "ij,kj->ki"]), a, b)
            )
        elif kind == 3:
            matrices.append(program.contract("ij->ji", a))
        elif kind == 4:
            body = ["%r = arith.addf %x0, %x1"]
            matrices.append(program.generic("ij,j->ij", [a, v], body, x + y))
        elif kind == 5:
            body = ["%r = arith.maximumf %sum, %x0"]
            vectors.append(
                program.generic("ij->i", [a], body, x.max(1), MINUS_INFINITY)
            )
        elif kind == 6:
            vectors.append(program.contract("ij,j->i", a, v))
        elif kind == 7:
            matrices.append(program.cut(a, np.s_[::-1], np.s_[:]))
        else:
            vectors.append(program.apply("math.absf", np.abs, v))
    last = program.contract("ij,i->j", matrices[-1], vectors[-1])
    return program, [last, *rng.choice(matrices + vectors, rng.integers(3))]


@pytest.mark.parametrize(
    "seed",
    [*range(6), *(pytest.param(n, marks=pytest.mark.full) for n in range(6, 40))],
)
def test_random_programs_fused_unfused_and_sliced(build_dir, seed):
    program, results = random_program(np.random.default_rng(seed))
    fused = program.check(build_dir, results)
    assert (
        fused.launches <= program.check(build_dir, results, "--disable=fusion").launches
    )
    try:
        program.check(
            build_dir, results, f"--memory-limit={fused.workspace() * 3 // 4}"
        )
    except AssertionError as error:
        assert "the smallest limit that it can meet" in str(error)
