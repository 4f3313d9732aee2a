"""Random .mlir functions of views under tight memory limits, against NumPy."""

import re
from typing import NamedTuple

import numpy as np
import pytest
from compiled import Package, like, random_array, run_compiler, tensor
from numpy.testing import assert_array_equal


class Value(NamedTuple):
    name: str
    array: np.ndarray

    @property
    def type(self):
        return tensor(self.array.shape, "float64")


class RandomFunction:
    """Each op is written as text, and computed by NumPy."""

    def __init__(self, rng):
        self.rng, self.lines = rng, []
        self.a = Value("%a", random_array(rng, (24, 4), "float64")[::-1])
        self.b = Value("%b", random_array(rng, (4, 24), "float64").T)
        self.c = Value("%c", random_array(rng, (4, 4), "float64"))
        if rng.random() < 0.5:
            large = self.contract("ik,jk->ij", self.a, self.b)
        else:
            large = self.contract("ik,kj->ij", self.a, self.c)
        if rng.random() < 0.5:
            large = self.add(f"math.absf {large.name} : {{}}", abs(large.array))
        self.arguments = [self.a, self.b, self.c]
        self.result = self.step(self.step(large) if rng.random() < 0.3 else large)
        if self.result.array.shape[0] > 4 or rng.random() < 0.5:
            self.result = self.contract(rng.choice(["ij->i", "ij->j"]), self.result)

    def add(self, op, array):
        value = Value(f"%{len(self.lines)}", np.asarray(array))
        self.lines.append(f"{value.name} = {op.replace('{}', value.type)}")
        return value

    def contract(self, subscripts, *operands):
        names, arrays = zip(*operands)
        types = ", ".join(operand.type for operand in operands)
        op = f'einsum.contract "{subscripts}" ({", ".join(names)}) : ({types}) -> {{}}'
        return self.add(op, np.einsum(subscripts, *arrays))

    def narrow(self, x, shape):
        starts, steps = [], []
        for extent, size in zip(x.array.shape, shape):
            step = int(self.rng.integers(1, min(3, (extent - 1) // (size - 1)) + 1))
            span = (size - 1) * step
            start = int(self.rng.integers(extent - span) * self.rng.integers(2))
            is_reversed = self.rng.random() < 0.15
            starts.append(start + span * is_reversed)
            steps.append(-step if is_reversed else step)
        places = np.ix_(
            *(s + d * np.arange(n) for s, d, n in zip(starts, steps, shape))
        )
        op = f"tensor.extract_slice {x.name}{starts}{list(shape)}{steps}"
        return self.add(f"{op} : {x.type} to {{}}", x.array[places])

    def reshape(self, x):
        flat = self.add(
            f"tensor.collapse_shape {x.name} [[0, 1]] : {x.type} into {{}}",
            x.array.ravel(),
        )
        shape = list(x.array.shape[::-1])
        op = f"tensor.expand_shape {flat.name} [[0, 1]] output_shape {shape}"
        return self.add(f"{op} : {flat.type} into {{}}", flat.array.reshape(shape))

    def view(self, x, size):
        """A square view of `x`."""
        if self.rng.random() < 0.4:
            x = self.contract("ij->ji", x)
        if self.rng.random() < 0.1:
            x = self.reshape(x)
        return self.narrow(x, (size, size))

    def step(self, x):
        size = min(x.array.shape)
        v = self.view(x, size)
        w = self.view(self.arguments[self.rng.integers(3)] if size == 4 else x, size)
        subscripts = self.rng.choice(
            [
                "ij,jk,kl->il",
                "ij,ji,ij->ij",
                "ii,ij,jk->ik",
                "ki,ij,jj->ij",
                "ij,kj,ik->ik",
            ]
        )
        if self.rng.random() < 0.3:
            return self.contract(subscripts, v, v, w)
        pair = self.contract(
            self.rng.choice(["ij,jk->ik", "ij,ji->ij", "ii,ij->ij"]), v, v
        )
        return self.add(
            f"arith.subf {pair.name}, {w.name} : {{}}", pair.array - w.array
        )

    @property
    def is_in_place(self):
        return self.result.type == self.c.type

    @property
    def source(self):
        into = "{einsum.into = 2}" if self.is_in_place else ""
        body = "\n".join(self.lines)
        return f"""
        func.func @f(%a: {self.a.type} {{einsum.strides = strided<[-4, 1]>}},
                     %b: {self.b.type} {{einsum.strides = strided<[1, 24]>}},
                     %c: {self.c.type}) -> ({self.result.type} {into}) {{
          {body}
          return {self.result.name} : {self.result.type}
        }}"""

    def call(self, package, slices=None):
        arrays = [self.a.array, self.b.array, self.c.array.copy()]
        outputs = [] if self.is_in_place else [like(self.result.array)]
        return package(*arrays, *outputs, slices=slices)


def check_seed(build_dir, seed):
    """Gives the number of slices."""
    rng = np.random.default_rng(seed)
    function = RandomFunction(rng)
    flags = ["--fast-only", "--disable=chains"][: 1 + seed % 2]
    limit = f"--memory-limit={rng.choice([256, 512, 2304])}"
    tried = run_compiler(
        build_dir, limit, *flags, "--emit=ptx", source=function.source, status=None
    )
    if smallest := re.search(r"can meet is (\d+)", tried.stderr.decode()):
        limit = f"--memory-limit={smallest[1]}"
    package = Package.compile(build_dir, limit, *flags, source=function.source)
    assert_array_equal(function.call(package), function.result.array, function.source)
    count = package.shared_slices
    if count > 1 and "cannot share the slices" not in package.explanation:
        parts = [function.call(package, r) for r in [(0, 1), (1, count)]]
        assert_array_equal(sum(parts), function.result.array, function.source)
    return package.slices


@pytest.mark.parametrize(
    "seeds", [range(24), pytest.param(range(24, 150), marks=pytest.mark.full)]
)
def test_random_functions(build_dir, seeds):
    assert sum(check_seed(build_dir, seed) > 1 for seed in seeds) >= len(seeds) / 10
