"""Calibration against CUDA C++ and libcu++, compiled by nvcc."""

import itertools
import math

import numpy as np
from calibration import TYPES, cases
from numpy.testing import assert_array_equal


def transform(bench, target, name, source, shape, *more, grid=1, cluster=None):
    device = bench.open(target)
    result = device.empty(shape, source.dtype)
    ptx = bench.nvcc("copies.cu", target)
    bench.run(ptx, name, grid, 64, [device.put(source), result, *more], 0, cluster)
    return result.get()


def random_integers(shape):
    return np.random.default_rng(0).integers(-1000, 1000, shape, np.int32)


@cases([(4, 0), (4, 2), (8, 0), (8, 3), (16, 0), (16, 6)])
def pipeline(bench, size, zeros):
    runs = np.random.default_rng(0).integers(1, 256, (7, 64, size), np.uint8)
    result = transform(bench, "sm_90a", f"reverse_{size}_{zeros}", runs, runs.shape, 7)
    runs[..., size - zeros :] = 0
    assert_array_equal(result, runs[:, ::-1])


@cases(["sm_80", "sm_90a"])
def barriers(bench, target):
    runs = random_integers((7, 32))
    result = transform(bench, target, "hand_over", runs, runs.shape, 7)
    assert_array_equal(result, runs[:, ::-1])


@cases()
def exchange(bench):
    warps, lane = random_integers((2, 32)), np.arange(32)
    results = transform(bench, "sm_90a", "exchange", warps, (11, 2, 32))
    sources = [
        31 - lane,
        lane // 8 * 8 + 5,
        np.where(lane % 16 >= 3, lane - 3, lane),
        np.where(lane + 3 < 32, lane + 3, lane),
        lane ^ 9,
    ]
    assert_array_equal(results[:5], [warps[:, source] for source in sources])
    ballots = ((warps & 1) << lane).sum(1).astype(np.int32)
    votes = [ballots, (warps > 990).any(1), (warps > -990).all(1)]
    totals = [*votes, warps.sum(1), warps.min(1), [(warps & 1).sum()] * 2]
    assert_array_equal(results[5:], np.repeat(np.array(totals)[..., None], 32, 2))


@cases(["read_neighbour", "write_neighbour", "write_after_exit"])
def cluster(bench, name):
    values = random_integers((2, 4, 64))
    result = transform(bench, "sm_90a", name, values, values.shape, grid=8, cluster=4)
    assert_array_equal(result, np.roll(values, -1, 1)[..., ::-1])


@cases()
def dependent_launch(bench):
    values = random_integers(64)
    result = transform(bench, "sm_90a", "after_last_launch", values, 64)
    assert_array_equal(result, values + 1)


@cases()
def bulk(bench):
    values = random_integers(300)
    assert_array_equal(transform(bench, "sm_90a", "bulk", values, 300, 300), values + 1)


ROUTES = ["block", "cluster", "multicast"]


@cases(itertools.product(range(1, 6), ROUTES))
def tensor(bench, rank, route):
    """The load sticks out on both sides, and the second block's store at the end."""
    device = bench.open("sm_90a")
    box = (2, 3, 3, 4, 12)[-rank:]
    start, shape = (0, -1, 1, -2, -4)[-rank:], (3, 2, 3, 5, 4)[-rank:]
    source = random_integers(shape)
    result = device.put(np.zeros((*box[:-1], 20), np.int32))
    second = (0, 1, 0, 1, 12)[-rank:]
    corners = np.zeros((3, 5), np.int32)
    corners[0, :rank], corners[2, :rank] = start[::-1], second[::-1]
    maps = [device.tensor_map(buffer, box) for buffer in (device.put(source), result)]
    arguments = [*maps, device.put(corners), int(np.prod(box)), ROUTES.index(route)]
    ptx = bench.nvcc("copies.cu", "sm_90a")
    bench.run(ptx, f"move_box_{rank}", 2, 64, arguments, 0, 2)

    def window(corner):
        return tuple(slice(at, at + size) for at, size in zip(corner, box))

    tile = np.pad(source, 12)[window(np.add(start, 12))]
    expected = np.zeros(np.add(result.shape, 4), np.int32)
    expected[window([0] * rank)], expected[window(second)] = tile + 1, tile + 2
    assert_array_equal(result.get(), expected[tuple(map(slice, result.shape))])


@cases(["f32", "f64"])
def functions(bench, name):
    device = bench.open("sm_80")
    x = (4 * np.random.default_rng(0).normal(size=256)).astype(TYPES[name])
    result = device.empty((16, x.size), x.dtype)
    ptx = bench.nvcc("functions.cu", "sm_80")
    bench.run(ptx, name, 1, x.size, [device.put(x), result])
    x, y, large = (v.astype(np.float64) for v in (x, x[::-1], x * x.dtype.type(1e9)))
    expected = [np.exp(x), np.expm1(x), np.log(abs(x)), np.log1p(abs(x))]
    expected += [np.sin(x), np.cos(large), np.tanh(x), np.arctan2(x, y)]
    expected += [[*map(math.erf, x)], np.cbrt(x), abs(x) ** y, np.hypot(x, y)]
    expected += [np.fmod(x, y), x / y, abs(x) ** -0.5, np.rint(x)]
    np.testing.assert_allclose(result.get(), expected, 4 * np.finfo(result.dtype).eps)


@cases()
def histogram(bench):
    device = bench.open("sm_80")
    values = np.random.default_rng(0).integers(-(2**63), 2**63, 5 * 96)
    counts = device.put(np.zeros(7, np.int32))
    ptx = bench.nvcc("functions.cu", "sm_80")
    bench.run(ptx, "histogram", 5, 96, [device.put(values), counts])
    assert_array_equal(counts.get(), np.bincount(values % 7))


@cases()
def last_block(bench):
    device = bench.open("sm_80")
    rows = random_integers((5, 96))
    total, count = device.empty(96, np.int32), device.put(np.zeros(1, np.int32))
    arguments = [device.put(rows), device.empty(rows.shape, np.int32), total, count]
    bench.run(bench.nvcc("functions.cu", "sm_80"), "last_block", 5, 96, arguments)
    assert_array_equal(total.get(), (rows * rows).sum(0))
