"""The peers' side of einsum-bench, on the CPU and with a clock that counts calls."""

import importlib.util
import subprocess
from pathlib import Path

import numpy as np
import pytest
from einsum_bench import libraries, worker
from einsum_bench.cutensor import CuTensor
from einsum_bench.problem import TYPES, Problem, Unsupported
from einsum_bench.suites import STANDARD, load_cases
from random_cases import random_case

MATMUL = {"subscripts": "...ij,kj", "shapes": [[3, 5, 70], [4, 70]]}


class NumPy(libraries.Host):
    """Each call that is timed takes a millisecond."""

    version = "NumPy"

    def __init__(self):
        self.generator, self.calls = np.random.default_rng(0), []

    def random(self, shape, dtype):
        return np.array(self.generator.uniform(-1, 1, shape), TYPES[dtype][0])

    def to_host(self, array):
        return array

    def einsum(self, problem):
        def function(*operands):
            self.calls.append(id(operands[0]))
            return np.einsum(problem.subscripts, *operands)

        return function

    def time(self, function, copies, calls, batches):
        before = len(self.calls)
        libraries.call_in_turn(function, copies, calls)
        return [1e-3 * max((len(self.calls) - before) / calls, 1)] * batches

    def release(self):
        self.calls.clear()

    def empty(self, size):
        return np.empty(size, np.uint8)

    def address(self, array):
        return array.ctypes.data

    def stream(self):
        return 0

    def gemm(self, dtype):
        return lambda a, b, c: self.calls.extend([a.shape] * 3)

    def copy(self, source, destination):
        self.calls.append(source.shape)


@pytest.fixture
def timer(tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "MAX_COPIES", 3)
    return worker.Timer(NumPy(), tmp_path / "lock")


def test_spelling_out_keeps_numpys_meaning():
    generator = np.random.default_rng(0)
    for seed in range(300):
        case = random_case("tiny", seed)
        if all(map(all, case["shapes"])):
            problem = Problem.of({key: case[key] for key in ("subscripts", "shapes")})
            operands = [generator.integers(9, size=shape) for shape in case["shapes"]]
            expected = np.einsum(case["subscripts"], *operands)
            assert problem.output_shape == expected.shape
            assert np.array_equal(np.einsum(problem.subscripts, *operands), expected)


def test_the_peers_can_express_every_standard_einsum():
    cases = [case for case in load_cases(STANDARD) if not case.is_function]
    problems = [Problem.of(case.entry) for case in cases]
    assert len(problems) == 38 + 4 * 48 + 3 * 57
    with pytest.raises(Unsupported):
        Problem.of({**MATMUL, "layouts": ["fortran"]})


def test_times_one_call_on_rotating_buffers(timer, monkeypatch):
    monkeypatch.setattr(worker, "BATCH_SECONDS", 7e-3)
    problem = Problem.of(MATMUL)
    result = timer.measure(problem, timer.library.einsum(problem), takes_result=False)
    assert result["status"] == "ok" and result["time"]["seconds"] == 1e-3
    calls = timer.library.calls[-7:]
    assert len(set(calls)) == 3 and all(a != b for a, b in zip(calls, calls[1:]))


@pytest.mark.parametrize(
    "spoil", [lambda a: a.astype(np.float16).astype(np.float32), lambda a: a[:, ::-1]]
)
def test_a_wrong_or_less_precise_peer_gets_no_time(timer, spoil):
    problem = Problem.of(MATMUL)
    einsum = timer.library.einsum(problem)
    result = timer.measure(problem, lambda a, b: einsum(spoil(a), spoil(b)), False)
    assert result["status"] == "wrong" and "time" not in result


def test_the_floor_is_the_slower_of_a_gemm_and_a_copy(timer):
    problem = Problem.of(MATMUL)
    assert timer.floor(timer.library, problem, 0)["time"]["seconds"] == 1e-3
    assert set(timer.library.calls) == {(problem.nbytes // 2,)}
    slow = timer.floor(timer.library, problem, 1.25 * 2 * 256**3)
    assert slow["time"]["seconds"] == pytest.approx(1.25 * 3e-3)
    assert (256, 256) in timer.library.calls


def test_cutensor_gets_row_major_tensors_and_leaks_nothing(timer, tmp_path):
    source = Path(__file__).resolve().parent / "Inputs/cutensor.c"
    path = tmp_path / "libcutensor.so"
    subprocess.run(["cc", "-O1", "-shared", "-fPIC", source, "-o", path], check=True)
    cutensor = CuTensor(str(path), timer.library, jit=True)
    for case in (
        {"subscripts": "abc->cab", "shapes": [[2, 3, 4]]},
        {"subscripts": "nka,nbk->bna", "shapes": [[1, 3, 4], [2, 5, 3]]},
    ):
        problem = Problem.of({**case, "dtype": "f64"})
        with cutensor.plan(problem) as function:
            assert timer.measure(problem, function, takes_result=True)["status"] == "ok"
    with (
        pytest.raises(Unsupported),
        cutensor.plan(Problem.of({"subscripts": "ii", "shapes": [[2, 2]]})),
    ):
        pass
    assert cutensor.library.liveObjects() == 0


@pytest.mark.parametrize("name", ["torch", pytest.param("jax", marks=pytest.mark.full)])
def test_libraries_give_right_results_in_every_type(timer, name):
    if not importlib.util.find_spec(name):
        pytest.skip(f"needs {name}")
    library = {"torch": libraries.Torch, "jax": libraries.Jax}[name]("cpu")
    if name == "torch":
        library.time = timer.library.time
    timer.library = library
    for dtype in TYPES:
        problem = Problem.of({**MATMUL, "dtype": dtype})
        result = timer.measure(problem, library.einsum(problem), takes_result=False)
        assert result["status"] == "ok", dtype
    if name == "torch":
        assert timer.floor(library, Problem.of(MATMUL), 2 * 128**3)["status"] == "ok"
