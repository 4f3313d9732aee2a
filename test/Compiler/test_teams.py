"""Small steps that share a launch give what launches of their own do."""

import itertools
import re
import string

import numpy as np
import pytest
from compiled import Package, like, random_array, shapes_flag


def grid_network(rng, rows, columns, dtype):
    """A lattice of tensors, with a bond between neighbours and one open index."""
    labels = iter(string.ascii_letters)
    terms = {site: "" for site in itertools.product(range(rows), range(columns))}
    sizes = {}
    for row, column in terms:
        for other in ((row + 1, column), (row, column + 1)):
            if other in terms:
                sizes[label := next(labels)] = int(rng.integers(2, 5))
                terms[row, column] += label
                terms[other] += label
    sizes[label := next(labels)] = 37
    terms[0, 0] += label
    arrays = [
        random_array(rng, [sizes[x] for x in term], dtype) for term in terms.values()
    ]
    return ",".join(terms.values()) + "->" + label, arrays


@pytest.mark.parametrize("target", ["sm_80", "sm_90a"])
@pytest.mark.parametrize("limit", [[], ["--memory-limit=1MB"]])
def test_a_network_takes_few_launches(build_dir, target, limit):
    subscripts, arrays = grid_network(np.random.default_rng(1), 5, 5, "float64")
    expected = np.einsum(subscripts, *arrays, optimize="greedy")
    flags = [subscripts, shapes_flag(arrays), "--dtype=f64", "--target", target, *limit]
    launches = []
    for disabled in (["--disable=chains"], ["--disable=chains,teams"]):
        package = Package.compile(build_dir, *flags, *disabled)
        result = package(*arrays, like(expected), chip=target)
        np.testing.assert_allclose(result, expected, rtol=1e-12)
        assert re.search(rf"total {package.launches} launch", package.explanation)
        launches.append(package.launches)
    assert 3 * launches[0] <= launches[1]
