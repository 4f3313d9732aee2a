"""The corners of NumPy's meaning, which a function keeps under jit."""

import copy
import itertools
import numbers
import operator

import einsumc
import numpy as np
import pytest
from einsum_oracle import random
from test_jit import V, X, same_as_numpy

full = pytest.mark.full
TYPES = "bool int8 uint8 int32 uint64 float16 float32 complex64".split()
OPERATORS = [operator.add, operator.truediv, operator.pow, operator.lt, operator.and_]


def traced_type(function, *arguments):
    """The type of the traced result, found with no compilation. None is a refusal."""
    found = []

    def note(*arguments):
        found.append(function(*arguments))
        return found[0]

    try:
        einsumc.jit(note).trace(*arguments)
    except (TypeError, OverflowError):
        return None
    return found[0].dtype


def check_types(cases):
    """Most must be traced, and no type may differ from the one without jit."""
    pairs = []
    for function, *arguments in cases:
        try:
            expected = function(*arguments).dtype
        except (TypeError, ValueError, OverflowError, RuntimeError):
            continue
        pairs.append((traced_type(function, *arguments), expected))
        assert pairs[-1][0] is None or pairs[-1][0] == expected, (function, arguments)
    assert sum(traced is None for traced, _ in pairs) < len(pairs) / 5


def operator_cases(arrays, functions=OPERATORS):
    for function, x in itertools.product(functions, arrays):
        for other in [*arrays, True, 2, 0.5, np.float64(2)]:
            yield function, x, other
        yield (lambda x, f=function: f(x, 2.0)), x
        yield (lambda x, f=function: f(np.float64(2), x)), x
    for name, x in itertools.product("sum prod mean var conj".split(), arrays):
        yield operator.methodcaller(name), x


@pytest.mark.filterwarnings("ignore")
def test_types_of_results():
    arrays = [np.ones(2, type) for type in TYPES]
    functions = [
        np.power,
        np.maximum,
        lambda a, b: np.clip(a, b, b),
        lambda a, b: np.einsum("...,...", a, b),
        lambda a, b: a * np.sqrt(b),
    ]
    check_types(operator_cases(arrays, OPERATORS + functions))
    unary = [np.square, np.conj, np.exp, np.floor, np.imag, np.abs, operator.pos]
    check_types(itertools.product(unary, arrays))


def test_arguments_by_position():
    def function(x):
        means = x.mean(0, np.float64), np.mean(x, 1, None, None, True)
        spreads = x.var(0, np.float64), np.std(x, 0, None, None, 1, True)
        peaks = x.max(0, None, True), np.amin(x, 1, None, False, -0.5)
        return *means, *spreads, *peaks, x.sum(0, None, None, True)

    same_as_numpy(function, X)


def test_arguments_by_keyword():
    def function(x):
        shapes = np.reshape(x, shape=(6, 5)), np.transpose(x, axes=(1, 0))
        return *shapes, np.clip(x, a_min=0, a_max=None), np.var(x, correction=2)

    same_as_numpy(function, X)


@pytest.mark.filterwarnings("ignore")
def test_too_few_elements():
    def function(x, empty):
        spreads = x.var(ddof=50), empty.std(1), x[:1].var(0, ddof=1)
        return *spreads, empty.mean(1), empty.prod(1), empty.max(1, initial=3)

    same_as_numpy(function, X, X[:, :0])
    assert einsumc.logsumexp(X[:, :0], 1).tolist() == [-np.inf] * 5
    assert einsumc.softmax(X[:, :0]).shape == (5, 0)


def test_integers_compare_exactly():
    def function(i, u, small):
        wide = i < u, u <= i, i == u, u > -1, i < 2**63
        return *wide, small > -1, small == 256, 300 >= small, np.clip(small, -1, 300)

    signed = np.array([2**53, -1, 2**63 - 1, 5], "int64")
    unsigned = np.array([2**53 + 1, 2**64 - 1, 2**63, 5], "uint64")
    same_as_numpy(function, signed, unsigned, np.array([0, 255], "uint8"))


def test_halves_are_multiplied_in_single_precision():
    x = np.array([300, 300, 1 / 300, 1.031], "float16")
    same_as_numpy(lambda x: (x.prod(), x[3:] ** 63), x, tolerance=1e-3)


@pytest.mark.parametrize("dtype", ["complex64", pytest.param("complex128", marks=full)])
def test_each_part_of_a_complex_function_is_accurate(dtype):
    parts = [0, 1e-20, -1e-5, 0.5, -3, 20]
    z = np.array([complex(*pair) for pair in itertools.product(parts, parts)], dtype)
    z = np.append(z, np.array([1000j, 1 + 1e-20j, complex(-4, -0.0), -4], dtype))
    functions = [np.sin, np.cos, np.exp, np.sqrt, np.log, np.abs, lambda z: z**-1]
    results = einsumc.jit(lambda z: tuple(f(z[1:]) for f in functions))(z)
    for function, result in zip(functions, results):
        with np.errstate(all="ignore"):
            expected = function(z[1:].astype(complex)).astype(dtype)
        for part in np.real, np.imag:
            tolerance = 30 * np.finfo(dtype).eps
            np.testing.assert_allclose(
                part(result), part(expected), tolerance, 1e-37, err_msg=str(function)
            )


def test_a_float_argument_that_python_would_make_complex_is_refused():
    function = einsumc.jit(lambda x, s, t: x * (s - t) ** 0.5)
    for _ in "cold", "warm":
        with pytest.raises(ValueError, match=r"\(-4.0\) \*\* 0.5"):
            function(V, 1.0, 5.0)
        np.testing.assert_array_equal(function(V, 5.0, 1.0), 2 * V)
    same_as_numpy(lambda x, s, t: x * s**t, V, -2.0, 3.0)


def test_a_run_time_extent_does_not_wrap_in_a_narrow_integer():
    function = einsumc.jit(lambda x: x + x.shape[0])
    with pytest.raises(TypeError, match="may not fit int8"):
        function.compile((None,), dtype="int8")
    assert function.compile((None,), dtype="int64")(np.zeros(300, "int64"))[0] == 300


def test_hasattr_gives_pythons_answer_or_is_refused():
    names = ["shape", "ndim", "dtype", "__len__", "real", "numpy", "requires_grad"]

    def function(x, s):
        answers = [hasattr(value, name) for value in (x, s, 2 * s) for name in names]
        return x * sum(answer << i for i, answer in enumerate(answers))

    same_as_numpy(function, V.astype("float64"), 2.0, tolerance=1e-12)
    with pytest.raises(TypeError, match="attribute 'flags'"):
        einsumc.jit(lambda x: x * hasattr(x, "flags"))(V)


def test_a_root_is_not_a_power_at_infinity():
    same_as_numpy(lambda x: (x**0.5, x**-1), np.array([-np.inf, 4, -0.0], "float32"))


def test_functions_of_a_float_are_not_python_numbers():
    def function(x, s):
        python = x * -abs(s / 2), x * ((s > 0) + (s > 1))
        return *python, x * np.exp(s), x * einsumc.exp(s), np.einsum("i,->i", x, s)

    same_as_numpy(function, np.full(2, 0.01, "float16"), 12.0, tolerance=1e-3)


def test_alpha_keeps_integers_exact():
    x = np.array([2**60 + 1], "int64")
    same_as_numpy(lambda x: einsumc.einsum("i->i", x, alpha=2.0), x)
    with pytest.raises(TypeError, match="alpha is 0.5"):
        einsumc.jit(lambda x: einsumc.einsum("i->i", x, alpha=0.5))(x)


def test_isinstance_sees_what_is_traced():
    kinds = np.ndarray, np.floating, float, numbers.Number

    def function(x, s):
        answers = [isinstance(v, k) for v in (x, x.sum(), s, s * s) for k in kinds]
        return x * sum(
            answer << i for i, answer in enumerate([*answers, np.isscalar(s)])
        )

    same_as_numpy(function, V.astype("float64"), 2.0, tolerance=1e-12)


@pytest.mark.parametrize(
    "function, name",
    [
        (lambda x: np.emath.sqrt(x), "scimath.sqrt"),
        (lambda x: np.emath.log(x), "scimath.log"),
        (lambda x: np.exp(x, dtype="float64"), "dtype="),
        (lambda x: np.add.reduce(x), "add.reduce"),
        (lambda x: x.sum(where=x > 0), "'where'"),
        (lambda x: x.max(0, True), "keepdims by keyword"),
        (lambda x: np.reshape(x, -1, "F"), "'F'"),
        (lambda x: np.reshape(x, -1, order="F"), "'order'"),
        (lambda x: x.astype("i8"), "ambiguous"),
    ],
)
def test_refusals_by_name(function, name):
    with pytest.raises(TypeError, match=name):
        einsumc.jit(function)(X)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("make", [np.asmatrix, np.ma.masked_array])
def test_arrays_with_other_operators_are_refused(make):
    with pytest.raises(TypeError, match="operators and methods are not NumPy's"):
        einsumc.jit(lambda x: x * x)(make(X[:, :5]))


@pytest.mark.parametrize("name", ["i8", "u8", "i1", " I8"])
def test_names_that_numpy_reads_otherwise_are_refused(name):
    x = np.ones(2, "int8")
    for call in [
        lambda: einsumc.einsum("i,i", x, x, dtype=name),
        lambda: einsumc.einsum("i,i", x, x, out_dtype=name),
        lambda: einsumc.compile("i", einsumc.TensorSpec((2,), name)),
        lambda: einsumc.jit(abs).compile((2,), dtype=name),
    ]:
        with pytest.raises(TypeError, match="ambiguous"):
            call()
    assert einsumc.einsum("i,i", x, x, dtype="<i8").dtype == "int64"


def updating(take):
    def function(x):
        y = x * 2
        part = take(y)
        part += 1
        return y, part

    return function


@pytest.mark.parametrize(
    "take",
    [
        lambda y: np.einsum("ii->i", y),
        lambda y: np.einsum(y, [1, 0]),
        lambda y: np.einsum("...", y),
        lambda y: np.transpose(y),
        lambda y: np.reshape(y, -1),
        lambda y: np.swapaxes(y, 0, 1),
        lambda y: np.real(y),
        lambda y: y.conj().T,
        lambda y: y.astype("float32", copy=False)[0],
        lambda y: y[0, 0, ...],
        lambda y: y[:1, :1].reshape(()),
    ],
)
def test_an_update_of_a_view_is_refused(take):
    y, _ = updating(take)(np.ones((3, 3), "float32"))
    assert y[0, 0] == 3
    with pytest.raises(TypeError, match="shares its memory"):
        einsumc.jit(updating(take))(np.ones((3, 3), "float32"))


def test_an_update_of_a_copy_leaves_the_original():
    takes = [
        lambda y: y[0, 0],
        lambda y: y.conj(),
        lambda y: np.conj(y),
        lambda y: +y,
        lambda y: copy.copy(y),
        lambda y: copy.deepcopy(y),
        lambda y: np.clip(y, None, None),
        lambda y: np.einsum("ij->i", y),
        lambda y: einsumc.einsum("ii->i", y),
        lambda y: einsumc.reshape(y, y.shape),
        lambda y: einsumc.real(y),
    ]
    same_as_numpy(lambda x: sum((updating(t)(x) for t in takes), ()), random((3, 3)))


def test_an_array_of_rank_0_is_updated_in_place():
    def function(x):
        first = same = np.where(x.sum() > 0, x.max(), x.min())
        first += np.float64(1)
        return (same,)

    same_as_numpy(function, X)


@pytest.mark.parametrize(
    "condition",
    [
        lambda a, b: a.shape == b.shape,
        lambda a, b: a.shape[0] != b.shape[0],
        lambda a, b: a.shape == (4,),
        lambda a, b: a.shape[0] > 1,
        lambda a, b: 0 in a.shape,
        lambda a, b: a.shape[0],
        lambda a, b: a.size == 0,
    ],
)
def test_a_branch_on_a_run_time_extent_is_refused(condition):
    function = einsumc.jit(lambda a, b: a if condition(a, b) else b)
    with pytest.raises(TypeError, match="a branch on .* a run-time extent"):
        function.compile((None,), (None,))


@pytest.mark.filterwarnings("ignore")
def test_run_time_extents_are_numbers():
    def function(x, counts):
        assert x.shape == (x * 2).shape
        n = x.shape[0]
        scaled = x.reshape(n, 1, 6) * n**-0.5 / (x.size - 1), x * n**-1
        return *scaled, x.var(0, ddof=2), counts < n

    kernel = einsumc.jit(function).compile((None, 6), np.zeros(1, "int8"))
    for rows in [1, 300]:
        arrays = random((rows, 6)), np.array([100], "int8")
        expected = function(*arrays)
        for result, wanted in zip(kernel(*arrays), expected):
            np.testing.assert_allclose(result, wanted, 1e-5, strict=True)


def test_no_run_time_elements_have_no_maximum():
    kernel = einsumc.jit(lambda a, b: (a + b).max(1)).compile(*[(None, None)] * 2)
    assert kernel(X[:0], X[:0]).shape == (0,)
    with pytest.raises(ValueError, match="at least 1"):
        kernel(X[:, :0], X[:, :0])
    total = einsumc.jit(lambda a: einsumc.logsumexp(a, 1)).compile((5, None))
    assert total(X[:, :0]).tolist() == [-np.inf] * 5


def test_only_arrays_with_axes_are_iterable():
    def function(x, s):
        return x * s * [np.iterable(y) for y in (x, x[0], x.sum(), s)].count(True)

    x = np.ones((2, 3))
    np.testing.assert_array_equal(einsumc.jit(function)(x, 0.5), function(x, 0.5))
