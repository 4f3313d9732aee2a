"""Random functions of views under tight memory limits, against NumPy."""

import functools
import re

import einsumc
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

EXTENTS = [6, 8, 8, 32, 32, 32]


def random_range(rng, extent, size):
    """A slice that takes `size` of `extent` indices."""
    step = int(rng.integers(1, min(3, (extent - 1) // max(size - 1, 1)) + 1))
    span = (size - 1) * step + 1
    start = int(rng.integers(0, extent - span + 1)) * int(rng.integers(2))
    if rng.random() < 0.3:
        return slice(start + span - 1, start - 1 if start else None, -step)
    return slice(start, start + span, step)


def random_view(rng, x):
    kind, (rows, columns) = rng.integers(12), x.shape
    if kind < 3:
        return x.T
    if kind == 3:
        return x.reshape(columns, rows)
    if kind == 4 and rows == columns:
        return np.broadcast_to(np.einsum("ii->i", x), x.shape)
    if kind == 5 and columns >= 6:
        return sliding_window_view(x, 3, axis=1)[:, :, int(rng.integers(3))]
    if kind == 6 and columns >= 6:
        return sliding_window_view(x[int(rng.integers(rows))], columns // 2)
    if kind == 7 and rows % 2 == 0:
        return x.reshape(2, rows // 2, columns)[1]
    return x


def fit(rng, x, shape):
    """A view of `x` with this shape."""
    x = random_view(rng, x)
    index = [
        slice(1) if extent < size or extent == 1 else random_range(rng, extent, size)
        for extent, size in zip(x.shape, shape)
    ]
    return np.broadcast_to(x[tuple(index)], shape)


def random_function(seed, *arguments):
    """Small whole numbers stay exact through these few steps."""
    rng = np.random.default_rng(seed)
    a, b = arguments
    large = a @ b.T if rng.random() < 0.6 else a @ b[:8]
    values = [a, b, abs(large) if rng.random() < 0.5 else large]

    def pick(shape):
        newest = max(len(values) - int(rng.geometric(0.8)), 0)
        return fit(rng, values[newest], shape)

    def step():
        m, n, k = (int(extent) for extent in rng.choice(EXTENTS, 3))
        kind = rng.integers(8)
        v = pick((m, m))
        if kind == 0:
            return v * v.T
        if kind == 1:
            return v @ v
        if kind == 2:
            return v.sum(0)[:, None] - v
        if kind == 3:
            return pick((m, n)) - v.max(int(rng.integers(2)))[:, None]
        if kind == 4:
            return np.maximum(pick((m, n)), pick((m, n)))
        if kind == 5:
            return np.einsum("ij,jk,kl->il", v, pick((m, k)), pick((k, n)))
        return pick((m, k)) @ pick((k, n))

    def finish():
        x = step()
        kind, axis = rng.integers(6), int(rng.integers(2))
        return [x, x + 1, x.sum(axis), 2 * x.sum(axis), x.min(axis), x.sum()][kind]

    values += [step() for _ in range(rng.random() < 0.3)]
    return tuple(finish() for _ in range(1 + (rng.random() < 0.2)))


def random_argument(rng):
    whole = rng.integers(-1, 2, (64, 64)).astype("float64")
    views = [whole[:32, :8].copy(), whole[::-2, :8], whole[:8, 1:33].T]
    return views[rng.integers(len(views))]


def compile_within(function, arguments, limit):
    """Takes the smallest limit that can be met, if that is larger."""
    try:
        return einsumc.jit(function, memory_limit=limit).compile(*arguments)
    except ValueError as error:
        smallest = re.search(r"can meet is (\d+)", str(error))
        if not smallest:
            raise
        return einsumc.jit(function, memory_limit=smallest[1]).compile(*arguments)


def check(function, arguments, limit):
    """Gives the kernel."""
    kernel = compile_within(function, arguments, limit)
    results, expected = kernel(*arguments, device="sim"), function(*arguments)
    results = results if isinstance(results, tuple) else (results,)
    expected = expected if isinstance(expected, tuple) else (expected,)
    for result, right in zip(results, expected, strict=True):
        np.testing.assert_allclose(result, right, 0, 1e-13 * np.max(abs(right)))
    return kernel


def check_seed(seed):
    rng = np.random.default_rng([seed, 1])
    arguments = random_argument(rng), random_argument(rng)
    limit = int(rng.choice([256, 1024, 1536, 4500]))
    return check(functools.partial(random_function, seed), arguments, limit)


@pytest.mark.parametrize(
    "seeds", [range(12), pytest.param(range(12, 200), marks=pytest.mark.full)]
)
def test_random_functions(seeds):
    sliced = 0
    for seed in seeds:
        print("seed", seed)
        sliced += check_seed(seed).slices > 1
    assert sliced >= len(seeds) / 6


def narrowed(a):
    v = (a @ a[:4])[:4]
    return v * v.T


def narrowed_and_multiplied(a):
    v = (a @ a[:4])[:4]
    return v @ v


def reversed_rows(a):
    v = abs(a @ a.T)[::-1]
    return v.sum(0)[:, None] - v


def strided_and_shifted(a):
    v = abs(a @ a.T)
    return (v[1::2] * v[-2::-2]).max(1)


def views_of_an_argument(a):
    windows = sliding_window_view(a[::-1, 0], 4)
    return abs(windows @ a.T).sum(1) * np.einsum("ii", a[:4])


@pytest.mark.parametrize(
    ("function", "rows", "limit"),
    [
        (narrowed, 384, 8192),
        (narrowed_and_multiplied, 384, 8192),
        (reversed_rows, 24, 256),
        (reversed_rows, 24, 2304),
        (strided_and_shifted, 24, 1024),
        (views_of_an_argument, 63, 2048),
    ],
)
def test_a_value_is_sliced_through_its_views(function, rows, limit):
    a = np.arange(rows * 4.0).reshape(rows, 4) % 7
    assert check(function, [a], limit).workspace_bytes <= limit


def test_views_are_sliced_with_no_limit():
    def function(a):
        v = abs(a @ a.T)[::-1]
        return (v * v.T).sum(1)

    kernel = einsumc.jit(function).compile((2**15, 4), dtype="f64")
    assert kernel.slices > 1 and kernel.workspace_bytes <= 2**30
    # This checks sampled blocks of each launch.
    kernel.profile(blocks=1)
