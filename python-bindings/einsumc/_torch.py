"""PyTorch's tensors, allocator and autograd. Loaded when a tensor first arrives."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from . import _layout, _libraries, _memory, _native, _types
from ._einsum import einsum
from ._layout import Shape, Strides
from ._native import Device, View


def _dtype(type: str) -> Any:
    return getattr(torch, _types.LONG_NAMES[type])


def _is_tracked(tensor: Any) -> bool:
    if tensor.requires_grad and torch.is_grad_enabled():
        return True
    if torch._C._are_functorch_transforms_active():
        return True
    return (
        forward_ad._current_level >= 0
        and forward_ad.unpack_dual(tensor).tangent is not None
    )


def _flags(tensor: Any) -> int:
    return int(tensor.is_conj() + 2 * tensor.is_neg() + 4 * _is_tracked(tensor))


def describe(tensor: Any) -> View:
    """Reads a tensor where PyTorch has no C exchange API, as before 2.10."""
    device, stream = None, 0
    if tensor.is_cuda:
        device = _native.open_gpu(tensor.device.index)
        stream = torch.cuda.current_stream(tensor.device).cuda_stream
    address, type = tensor.data_ptr(), _types.parse_type(tensor.dtype)
    return View(address, type, tensor.shape, tensor.stride(), device, stream, tensor)


class _Torch(_libraries.Library):
    has_allocator = True
    always_writable = True

    def __init__(self) -> None:
        self.read = describe
        self.flags = _flags
        self.written = torch.autograd.graph.increment_version

    def is_tracked(self, array: Any) -> bool:
        return _is_tracked(array)

    def settle(self, array: Any, keep_conjugate: bool) -> tuple[Any, bool]:
        if array.layout != torch.strided or array.is_nested:
            raise TypeError("only dense tensors are supported")
        if array.device.type not in ("cpu", "cuda"):
            raise TypeError(f"a tensor on {array.device} is not supported")
        _types.parse_type(array.dtype)
        # Autograd's tensors of zeros have no memory.
        if array._is_zerotensor():
            array = array.clone()
        array = array.resolve_neg()
        if not keep_conjugate:
            array = array.resolve_conj()
        return array, array.is_conj()

    def allocator(
        self, type: str, shape: Shape, strides: Strides, device: Device
    ) -> _libraries.Allocator:
        dtype, place = _dtype(type), torch.device("cuda", device.ordinal)
        return lambda _: torch.empty_strided(shape, strides, dtype=dtype, device=place)

    def adopter(self, like: Any) -> None:
        return None

    def empty_on_host(self, type: str, shape: Shape, order: str) -> Any:
        strides = _layout.dense(shape, order)
        return torch.empty_strided(shape, strides, dtype=_dtype(type), device="cpu")


TORCH = _Torch()


def _to_tensor(name: str, array: Any) -> Any:
    if isinstance(array, torch.Tensor):
        return array
    view = _libraries.read(name, array).view
    if not view.on_host:
        return torch.as_tensor(array)
    tensor = TORCH.empty_on_host(view.type, view.shape, "C")
    _memory.as_numpy(describe(tensor))[...] = _memory.as_numpy(view)
    return tensor


def einsum_with_gradients(
    subscripts: str, operands: Sequence[Any], options: dict[str, Any]
) -> Any:
    """Calls `einsum` as an operation that autograd and torch.func can see."""
    tensors = [_to_tensor(f"operand {i}", x) for i, x in enumerate(operands)]
    terms, output, _ = _native.infer(subscripts, [tuple(x.shape) for x in tensors])
    # A first operand that was a number must not pull the result to the host.
    given = next(x for x in operands if isinstance(x, torch.Tensor))
    if tensors[0] is not operands[0]:
        tensors[0] = tensors[0].to(given.device)
    return _Einsum.apply(_Contraction(terms, output, options), *tensors)


class _Contraction:
    """Subscripts with no ellipsis, and the keywords of `einsum`."""

    def __init__(self, terms: list[str], output: str, options: dict[str, Any]) -> None:
        self.terms, self.output, self.options = terms, output, options

    def gradient(self, number: int, operands: Sequence[Any], upstream: Any) -> Any:
        """Contracts the result's gradient with every other operand."""
        term, operand = self.terms[number], operands[number]
        terms = [self.output, *self.terms[:number], *self.terms[number + 1 :]]
        others = [x.conj() for i, x in enumerate(operands) if i != number]
        # A label on which the operand broadcasts is summed. The gradient is
        # constant along one that nothing else has.
        extents = dict(zip(term, operand.shape))
        shared = set("".join(terms))
        kept = "".join(c for c, n in extents.items() if n != 1 and c in shared)
        passed = ("precision", "memory_limit", "device", "comm", "tuning")
        options = {name: self.options[name] for name in passed}
        options["alpha"] = self.options["alpha"].conjugate()
        part = _Einsum.apply(_Contraction(terms, kept, options), upstream, *others)
        part = part if operand.is_complex() else part.real
        part = part.to(operand.device, operand.dtype)
        part = part[tuple(slice(None) if c in kept else None for c in extents)]
        part = part.expand(tuple(extents.values()))
        for label in extents:
            part = _spread_to_diagonal(part, term, label, list(extents))
        return _gather_axes(part, term, list(extents))


def _spread_to_diagonal(part: Any, term: str, label: str, labels: list[str]) -> Any:
    """Appends an axis for each repeat of `label`, with zeros off the diagonal."""
    for _ in range(term.count(label) - 1):
        axis = labels.index(label)
        part = torch.diag_embed(part.movedim(axis, -1), dim1=axis, dim2=-1)
    return part


def _gather_axes(part: Any, term: str, labels: list[str]) -> Any:
    """Permutes the labels, followed by their repeats, into the order of `term`."""
    axes = labels + [c for c in labels for _ in range(term.count(c) - 1)]
    places = {c: [i for i, a in enumerate(axes) if a == c] for c in labels}
    return part.permute([places[c].pop() for c in term])


class _Einsum(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(contraction: _Contraction, *operands: Any) -> Any:
        subscripts = ",".join(contraction.terms) + "->" + contraction.output
        return einsum(subscripts, *operands, **contraction.options)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.contraction = inputs[0]
        ctx.save_for_backward(*inputs[1:])
        ctx.save_for_forward(*inputs[1:])
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(ctx: Any, upstream: Any) -> tuple[Any, ...]:
        operands = ctx.saved_tensors
        return None, *(
            ctx.contraction.gradient(number, operands, upstream)
            if needed and upstream is not None
            else None
            for number, needed in enumerate(ctx.needs_input_grad[1:])
        )

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Any) -> Any:
        operands = ctx.saved_tensors
        first, *rest = (
            _Einsum.apply(ctx.contraction, *operands[:i], tangent, *operands[i + 1 :])
            for i, tangent in enumerate(tangents)
            if tangent is not None
        )
        return sum(rest, first)

    @staticmethod
    def vmap(
        info: Any, axes: tuple[Any, ...], contraction: _Contraction, *operands: Any
    ) -> tuple[Any, int]:
        used = set("".join(contraction.terms))
        fresh = (_native.sublist_label(n) for n in range(len(used) + 1))
        batch = next(label for label in fresh if label not in used)
        terms = [
            term if axis is None else term[:axis] + batch + term[axis:]
            for term, axis in zip(contraction.terms, axes[1:])
        ]
        batched = _Contraction(terms, batch + contraction.output, contraction.options)
        return _Einsum.apply(batched, *operands), 0
