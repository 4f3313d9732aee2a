"""PyTorch's and CuPy's arrays, streams, allocators and graphs.

On the simulator PyTorch's tensors are on the CPU, and CuPy is a stand-in.
"""

import gc
import sys
from contextlib import contextmanager

import einsumc
import numpy as np
import pytest
from array_kinds import copy_on, new_stream, used_bytes
from einsum_oracle import check, random
from stand_ins import make_cupy

pytestmark = pytest.mark.device
A, B = random((33, 64)), random((64, 40))
#: So long a sum is split, and its parts take a workspace.
LONG = 1000000


class Torch:
    def __init__(self, on_gpu):
        self.torch = torch = pytest.importorskip("torch")
        if on_gpu and not torch.cuda.is_available():
            pytest.skip("needs a PyTorch that finds the GPU")
        self.place = "cuda" if on_gpu else "cpu"
        self.has_streams, self.kind = on_gpu, torch.Tensor
        self.from_dlpack = torch.from_dlpack

    def array(self, values):
        return self.torch.from_numpy(values.copy()).to(self.place)

    def numpy(self, array):
        assert array.device.type == self.place
        return array.detach().cpu().numpy()

    def assign(self, to, source):
        to.copy_(source)

    @contextmanager
    def side_stream(self):
        stream = self.torch.cuda.Stream()
        with self.torch.cuda.stream(stream):
            yield stream.cuda_stream

    def capture(self, function):
        graph = self.torch.cuda.CUDAGraph()
        with self.torch.cuda.graph(graph):
            result = function()
        return result, graph.replay

    def count_allocations(self, function):
        before = self.torch.cuda.memory_stats()["allocation.all.allocated"]
        function()
        return self.torch.cuda.memory_stats()["allocation.all.allocated"] - before


class CuPy:
    has_streams = True

    def __init__(self, cupy):
        self.cupy, self.kind = cupy, cupy.ndarray
        self.array, self.numpy = cupy.asarray, cupy.asnumpy
        self.assign, self.from_dlpack = cupy.copyto, cupy.from_dlpack

    @contextmanager
    def side_stream(self):
        stream = self.cupy.cuda.Stream(non_blocking=True)
        with stream:
            yield stream.ptr

    def capture(self, function):
        stream = self.cupy.cuda.get_current_stream()
        stream.begin_capture()
        try:
            result = function()
        finally:
            graph = stream.end_capture()
        return result, graph.launch

    def count_allocations(self, function):
        cuda, sizes = self.cupy.cuda, []
        alloc = cuda.alloc
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(cuda, "alloc", lambda size: sizes.append(size) or alloc(size))
            function()
        return len(sizes)


@pytest.fixture
def torch(on_gpu):
    return Torch(on_gpu)


@pytest.fixture
def cupy(driver, on_gpu, monkeypatch):
    if not on_gpu:
        monkeypatch.setitem(sys.modules, "cupy", make_cupy(driver))
    return CuPy(pytest.importorskip("cupy"))


@pytest.fixture(params=["torch", "cupy"])
def library(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def streamed(library):
    return library if library.has_streams else pytest.skip("needs --device=gpu")


@pytest.mark.parametrize("dtype", ["float16", "float32", "complex128", "int8"])
def test_results_are_the_librarys_arrays(library, dtype):
    x, y = random((64, 33), dtype), random((64, 40), dtype)
    a, b = library.array(x).T, library.array(y)
    for order in "CCF":
        result = einsumc.einsum("ij,jk", a, b, order=order)
        assert type(result) is library.kind
        check(library.numpy(result), "ij,jk", x.T, y)
    assert einsumc._native.read_array(result).steps == (1, 33)


def test_out_kernels_and_jit(library):
    before = random((33, 40))
    a, b, out = map(library.array, (A, B, before))
    assert einsumc.einsum("ij,jk", a, B, out=out, alpha=2, beta=3) is out
    check(library.numpy(out), "ij,jk", A, B, alpha=2, addend=3 * before)
    check(library.numpy(einsumc.compile("ij,jk", a, b)(a, b)), "ij,jk", A, B)
    layer = einsumc.jit(lambda x, w: (einsumc.maximum(x @ w, 0), x.sum()))
    for _ in range(2):
        hidden, total = map(library.numpy, layer(a, b))
        np.testing.assert_allclose(hidden, np.maximum(A @ B, 0), atol=1e-5)
        check(total, "ij->", A)


def test_the_librarys_allocator_gives_result_and_workspace(streamed):
    values = random(LONG)
    x = streamed.array(values)
    check(streamed.numpy(einsumc.einsum("i,i->", x, x)), "i,i->", values, values)
    assert streamed.count_allocations(lambda: einsumc.einsum("i,i->", x, x)) == 2


def test_a_call_runs_on_the_current_stream_and_never_waits(streamed, stalls):
    with streamed.side_stream() as stream:
        for stall in stalls:
            values = random(LONG)
            x, new, zeros = map(streamed.array, (0 * values, values, 0 * values))
            with stall(stream):
                streamed.assign(x, new)
                result = einsumc.einsum("i,i->", x, x)
                streamed.assign(x, zeros)
            check(streamed.numpy(result), "i,i->", values, values)


def test_a_call_waits_for_the_stream_of_another_librarys_array(
    driver, streamed, stalls
):
    other = new_stream(driver)
    with streamed.side_stream():
        a = streamed.array(A)
        for stall in stalls:
            values = random(B.shape)
            b, new = (einsumc.to_device(x, stream=other) for x in (0 * B, values))
            with stall(other):
                copy_on(driver, other, b.address, new.address, B.nbytes)
                result = einsumc.einsum("ij,jk", a, b)
            check(streamed.numpy(result), "ij,jk", A, values)


def test_a_dropped_operand_is_not_reused_too_early(driver, streamed, stalls):
    other = new_stream(driver)
    a = einsumc.to_device(A, stream=other)
    with streamed.side_stream():
        zeros = streamed.array(0 * B)
        for stall in stalls:
            values = random(B.shape)
            b, reuses = streamed.array(values), None
            with stall(other):
                result = einsumc.einsum("ij,jk", a, b)
                del b
                reuses = [einsumc.einsum("ij->ij", zeros) for _ in range(4)]
            check(result, "ij,jk", A, values)
            assert not any(streamed.numpy(x).any() for x in reuses)


def test_an_array_that_the_library_took_is_freed_after_its_work(
    driver, streamed, stalls
):
    own = new_stream(driver)
    zeros = einsumc.to_device(0 * A, stream=own)
    before = used_bytes(driver)
    with streamed.side_stream() as stream:
        for stall in stalls:
            values, kept = random(A.shape), streamed.array(0 * A)
            taken = streamed.from_dlpack(einsumc.to_device(values, stream=own))
            with stall(stream):
                streamed.assign(kept, taken)
                del taken
                reuses = [einsumc.einsum("ij->ij", zeros) for _ in range(4)]
            np.testing.assert_array_equal(streamed.numpy(kept), values)
    del reuses
    assert used_bytes(driver) <= before


def test_an_array_outlives_the_stream_that_took_it(driver, streamed):
    before = used_bytes(driver)
    with streamed.side_stream():
        taken = streamed.from_dlpack(einsumc.to_device(A))
    gc.collect()
    np.testing.assert_array_equal(streamed.numpy(taken), A)
    del taken
    assert used_bytes(driver) <= before


def test_a_first_call_is_captured_and_replayed(streamed, empty_cache):
    norm = einsumc.jit(lambda v: (v * v).sum())
    with streamed.side_stream():
        a, b, x = map(streamed.array, (A, B, random(LONG)))
        (product, total), replay = streamed.capture(
            lambda: (einsumc.einsum("ij,jk", a, b), norm(x))
        )
        einsumc.clear_cache()
        for _ in range(2):
            rows, values = random(A.shape), random(LONG)
            streamed.assign(a, streamed.array(rows))
            streamed.assign(x, streamed.array(values))
            replay()
            check(streamed.numpy(product), "ij,jk", rows, B)
            check(streamed.numpy(total), "i,i->", values, values)


def test_a_host_array_is_refused_and_spares_the_capture(streamed):
    def calls():
        with pytest.raises(ValueError, match="every array must be on the GPU"):
            einsumc.einsum("ij,jk", a, B)
        return einsumc.einsum("ij,jk", a, b)

    with streamed.side_stream():
        a, b = streamed.array(A), streamed.array(B)
        result, replay = streamed.capture(calls)
        replay()
        check(streamed.numpy(result), "ij,jk", A, B)


def test_pytorchs_gradients_and_lazy_views(torch):
    x, y = random((9, 6), "complex128"), random((6, 5), "complex128")

    def gradients(einsum):
        a, b = (torch.array(values).requires_grad_() for values in (x, y))
        einsum("ij,jk->ki", a.conj(), b[:, ::2]).abs().sum().backward()
        return a.grad, b.grad

    expected = gradients(torch.torch.einsum)
    torch.torch.testing.assert_close(gradients(einsumc.einsum), expected)


def test_pytorchs_bfloat16_and_empty_tensors(torch):
    a, b = (torch.array(x).bfloat16() for x in (A, B))
    result = einsumc.einsum("ij,jk", a, b, out_dtype="float32")
    check(torch.numpy(result), "ij,jk", *(torch.numpy(x.float()) for x in (a, b)))
    assert einsumc.einsum("ij->ji", a).equal(a.T)
    assert einsumc.einsum("ij,jk", a[:0], b).shape == (0, 40)
    assert not einsumc.einsum("ij,jk", a[:, :0], b[:0]).any()


def test_pytorch_and_cupy_in_one_call(torch, cupy):
    a, b = torch.array(A), cupy.array(B)
    check(torch.numpy(einsumc.einsum("ij,jk", a, b)), "ij,jk", A, B)
    check(cupy.numpy(einsumc.einsum("jk,ij", b, a)), "jk,ij", B, A)
