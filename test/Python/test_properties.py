"""Random subscripts, types and strides, against NumPy."""

import einsumc
import numpy as np
import pytest
from einsum_oracle import BFLOAT16, LAYOUTS, check, place, random
from einsumc import _native
from einsumc._arrays import _types
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

NUMPY_TYPES = [np.dtype(code) for code in "?bhilBHILefdFD"]
BUDGETS = [15, pytest.param(400, marks=pytest.mark.full)]
EXTENTS = [1, 2, 3, 4, 5, 8, 17, 33]


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


@st.composite
def einsums(draw):
    """Subscripts with diagonals, ellipses and broadcasts, and their shapes."""
    sizes = {label: draw(st.sampled_from(EXTENTS)) for label in "abC"}
    sizes |= {label: draw(st.sampled_from([2, 1, 3, 7, 0])) for label in "de"}
    batch = draw(st.lists(st.integers(1, 3), max_size=2))
    terms, shapes = [], []
    for _ in range(draw(st.integers(1, 3))):
        term = draw(st.lists(st.sampled_from(list(sizes)), max_size=3))
        stretched = draw(st.sampled_from([None, None, *sizes]))
        shape = [1 if label == stretched else sizes[label] for label in term]
        if batch and draw(st.booleans()):
            at = draw(st.integers(0, len(term)))
            shape[at:at] = batch[draw(st.integers(0, len(batch))) :]
            term.insert(at, "...")
        terms.append(term)
        shapes.append(tuple(shape))
    subscripts = ",".join(map("".join, terms))
    if draw(st.booleans()):
        labels = sorted({label for term in terms for label in term})
        kept = [c for c in labels if c == "..." or draw(st.booleans())]
        subscripts += "->" + "".join(draw(st.permutations(kept)))
    return subscripts, shapes


@st.composite
def calls(draw, gpus):
    subscripts, shapes = draw(einsums())
    types = draw(st.lists(st.sampled_from(NUMPY_TYPES), min_size=1, max_size=2))
    if draw(st.integers(0, 7)) == 7:
        types = [BFLOAT16]
    generator = np.random.default_rng(draw(st.integers(0, 99)))
    arrays = [random(s, draw(st.sampled_from(types)), generator) for s in shapes]
    layouts = [draw(st.sampled_from(LAYOUTS)) for _ in shapes]
    return subscripts, arrays, layouts, draw(st.sampled_from(gpus))


@pytest.mark.device
@pytest.mark.parametrize("examples", BUDGETS)
def test_views_of_any_type(examples, gpus):
    @seeded(examples)
    @given(calls(gpus))
    def run(call):
        subscripts, arrays, layouts, device = call
        dtype = np.result_type(*arrays)
        if dtype.kind == "f":
            # Whole-range integers would overflow a half.
            arrays = [x % 4 if x.dtype.kind in "iu" else x for x in arrays]
        pairs = [place(np.asarray(x), how, device) for x, how in zip(arrays, layouts)]
        result = einsumc.einsum(subscripts, *(view for view, _ in pairs))
        assert result.dtype == dtype
        check(result, subscripts, *(values for _, values in pairs))

    run()


@pytest.mark.device
@pytest.mark.parametrize("examples", [6, pytest.param(150, marks=pytest.mark.full)])
def test_accumulation_into_views(examples):
    writable = [layout for layout in LAYOUTS if layout != "broadcast"]
    types = ["float32", "float16", "complex128", "int16"]

    @seeded(examples)
    @given(einsums(), st.sampled_from(types), st.sampled_from(writable))
    def run(einsum, dtype, layout):
        subscripts, shapes = einsum
        generator = np.random.default_rng(0)
        arrays = [random(shape, dtype, generator) for shape in shapes]
        shape = np.shape(np.einsum(subscripts, *arrays))
        out, before = place(random(shape, dtype, generator), layout)
        einsumc.einsum(subscripts, *arrays, out=out, alpha=3, beta=-2)
        check(out, subscripts, *arrays, alpha=3, addend=np.asarray(-2 * before))

    run()


def test_inference_agrees_with_numpy_on_any_text():
    """Both refuse the same subscripts, and give the same shape for the others."""
    shape = st.lists(st.integers(1, 3), max_size=3).map(tuple)
    tokens = st.lists(st.sampled_from([*"aabbA,", " ", "->", "...", ".", "-", "$"]))

    @seeded(300)
    @given(tokens.map("".join), st.lists(shape, min_size=1, max_size=2))
    def run(subscripts, shapes):
        try:
            expected = np.shape(np.einsum(subscripts, *map(np.zeros, shapes)))
        except ValueError as error:
            # PyTorch's meaning, which the compiler takes, sums such an ellipsis.
            if "no '...' ellipsis provided to broadcast" in str(error):
                if "output has more" in str(error):
                    return
            with pytest.raises(ValueError):
                _native.infer(subscripts, shapes)
        else:
            assert _native.infer(subscripts, shapes)[2] == expected

    run()


@pytest.mark.parametrize("casting", _types.CASTINGS)
def test_casting_rules_are_numpys(casting):
    for source in NUMPY_TYPES:
        for target in NUMPY_TYPES:
            names = _types.from_numpy(source), _types.from_numpy(target)
            assert _native.promote(list(names)) == _types.from_numpy(
                np.result_type(source, target)
            )
            if np.can_cast(source, target, casting):
                _types.check_cast("x", *names, casting)
                continue
            with pytest.raises(TypeError, match=f"from {source} to {target}"):
                _types.check_cast("x", *names, casting)
