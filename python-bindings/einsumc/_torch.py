"""PyTorch's tensors, allocator and autograd. Loaded when a tensor first arrives."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch.autograd import forward_ad

from . import _layout, _libraries, _memory, _native, _types
from ._einsum import einsum
from ._layout import Shape, Strides
from ._native import Device, View
from ._request import Dynamic

_KEYS = torch._C.DispatchKey
_dispatch_modes = torch._C._len_torch_dispatch_stack
_has_key = torch._C._dispatch_tls_is_dispatch_key_included
_is_jit_tracing = torch._C._is_tracing
_is_batch = torch._C._functorch.is_legacy_batchedtensor
#: A gradient has operands of its own, so it does not inherit these keywords.
_GRADIENT_OPTIONS = {
    "dtype": None,
    "out_dtype": None,
    "order": "C",
    "casting": "safe",
    "optimize": "auto",
}


def _dtype(type: str) -> Any:
    return getattr(torch, _types.LONG_NAMES[type])


def _is_watched() -> bool:
    """Whether a tracer or a dispatch mode is at work.

    It would see the allocation of a result, and miss the kernel that fills it.
    """
    return bool(_dispatch_modes() or _is_jit_tracing() or _has_key(_KEYS.PreDispatch))


def _is_intercepted(tensor: Any) -> bool:
    """Whether PyTorch must see what is done to `tensor`, which may have no memory."""
    keys = torch._C._dispatch_keys(tensor)
    is_wrapper = keys.has(_KEYS.Python) or keys.has(_KEYS.Functionalize)
    return is_wrapper or tensor.is_meta or _is_watched()


def _is_transformed(tensor: Any) -> bool:
    """Whether forward mode, or a transform such as torch.func.grad, is at work."""
    if torch._C._are_functorch_transforms_active():
        transforms = torch._C._functorch.get_interpreter_stack()
        return any(t.key().name != "Functionalize" for t in transforms)
    return (
        forward_ad._current_level >= 0
        and forward_ad.unpack_dual(tensor).tangent is not None
    )


def _needs_gradient(tensor: Any) -> bool:
    return (tensor.requires_grad and torch.is_grad_enabled()) or _is_transformed(tensor)


def _flags(tensor: Any) -> int:
    """A wrapper needs no flag: it has a type of its own, or no memory to read."""
    is_tracked = _needs_gradient(tensor) or _is_watched()
    return int(tensor.is_conj() + 2 * tensor.is_neg() + 4 * is_tracked)


def shape_of(tensor: Any) -> tuple[int | Dynamic, ...]:
    """A tracer's extents are not plain integers, and may change at each run."""
    return tuple(n if type(n) is int else Dynamic() for n in tensor.shape)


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

    def needs_gradient(self, array: Any) -> bool:
        return _needs_gradient(array) or _is_batch(array)

    def is_intercepted(self, array: Any) -> bool:
        return _is_intercepted(array)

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
    """Copies another library's array, since autograd could not see it change."""
    if isinstance(array, torch.Tensor):
        return array
    view = _libraries.read(name, array).view
    if not view.on_host:
        return torch.as_tensor(array).clone()
    elements = _memory.as_numpy(view).copy()
    if view.type != "bf16":
        return torch.from_numpy(elements)
    return torch.from_numpy(elements.view("int16")).view(torch.bfloat16)


def to_tensors(what: str, arrays: Sequence[Any]) -> list[Any]:
    tensors = [_to_tensor(f"{what} {i}", x) for i, x in enumerate(arrays)]
    # A first operand that was a number must not pull the result to the host.
    given = next(x for x in arrays if isinstance(x, torch.Tensor))
    if tensors[0] is not arrays[0]:
        tensors[0] = tensors[0].to(given.device)
    return tensors


def einsum_with_gradients(
    subscripts: str, operands: Sequence[Any], options: dict[str, Any]
) -> Any:
    """Calls `einsum` as an operation that autograd, torch.func and tracers can see."""
    tensors = to_tensors("operand", operands)
    terms, output, _ = _native.infer(subscripts, [shape_of(x) for x in tensors])
    return Contraction(terms, output, options).apply(tensors)


class _Layout(NamedTuple):
    """All that an operand's own gradient needs of it."""

    shape: Any
    dtype: Any
    device: Any


class Contraction:
    """Subscripts with no ellipsis, and the keywords of `einsum`."""

    def __init__(self, terms: list[str], output: str, options: dict[str, Any]) -> None:
        self.terms, self.output, self.options = terms, output, options
        self.subscripts = ",".join(terms) + "->" + output

    def apply(self, operands: Sequence[Any]) -> Any:
        if any(map(_is_batch, operands)):
            return self._apply_to_batches(operands)
        is_transformed = any(map(_is_transformed, operands))
        if not is_transformed and any(map(_is_intercepted, operands)):
            from .torch_ops import record_einsum

            return record_einsum(self, operands)
        return _Einsum.apply(self, *operands)

    def batched(self, axes: Sequence[int | None]) -> Contraction:
        """Has a new first axis in its result, and one at `axes` in its operands."""
        used = set("".join(self.terms))
        fresh = (_native.sublist_label(n) for n in range(len(used) + 1))
        batch = next(label for label in fresh if label not in used)
        terms = [
            term if axis is None else term[:axis] + batch + term[axis:]
            for term, axis in zip(self.terms, axes)
        ]
        return Contraction(terms, batch + self.output, self.options)

    def _apply_to_batches(self, operands: Sequence[Any]) -> Any:
        """For `vectorize=True` and `is_grads_batched`, which predate torch.func.vmap."""
        depth = torch._C._vmapmode_increment_nesting() - 1
        torch._C._vmapmode_decrement_nesting()
        contraction = self
        for level in range(depth, 0, -1):
            # An operand that has no batch at this level gets an axis of extent 1.
            operands = [torch._remove_batch_dim(x, level, 1, 0) for x in operands]
            contraction = contraction.batched([0] * len(operands))
        if any(map(_is_batch, operands)):
            raise TypeError("a batched tensor has outlived its batch")
        result = contraction.apply(operands)
        for level in range(1, depth + 1):
            is_batch = result.shape[0] != 1
            result = torch._add_batch_dim(result, 0, level) if is_batch else result[0]
        return result

    def save(self, ctx: Any, operands: Sequence[Any], needed: Sequence[bool]) -> None:
        """Keeps only what another operand's gradient reads, so the rest may change."""
        ctx.contraction, ctx.needed, count = self, needed, sum(needed)
        ctx.layouts = [_Layout(x.shape, x.dtype, x.device) for x in operands]
        kept = (x if count > own else None for x, own in zip(operands, needed))
        ctx.save_for_backward(*kept)

    def gradients(self, ctx: Any, upstream: Any) -> list[Any]:
        operands = ctx.saved_tensors
        return [
            self._gradient(number, operands, ctx.layouts[number], upstream)
            if needed and upstream is not None
            else None
            for number, needed in enumerate(ctx.needed)
        ]

    def _gradient(
        self, number: int, operands: Sequence[Any], operand: _Layout, upstream: Any
    ) -> Any:
        """Contracts the result's gradient with every other operand."""
        term = self.terms[number]
        terms = [self.output, *self.terms[:number], *self.terms[number + 1 :]]
        others = [x.conj() for i, x in enumerate(operands) if i != number]
        # A label on which the operand broadcasts is summed. The gradient is
        # constant along one that nothing else has.
        extents = dict(zip(term, operand.shape))
        shared = set("".join(terms))
        kept = "".join(c for c, n in extents.items() if n != 1 and c in shared)
        options = self.options | _GRADIENT_OPTIONS
        options["alpha"] = self.options["alpha"].conjugate()
        part = Contraction(terms, kept, options).apply([upstream, *others])
        part = part if operand.dtype.is_complex else part.real
        part = part.to(operand.device, operand.dtype)
        # A kept label has extent 1 where all the other operands broadcast.
        sizes = dict(zip(kept, part.shape))
        part = part.reshape([sizes.get(label, 1) for label in extents])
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
    def forward(contraction: Contraction, *operands: Any) -> Any:
        return einsum(contraction.subscripts, *operands, **contraction.options)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        contraction, *operands = inputs
        contraction.save(ctx, operands, ctx.needs_input_grad[1:])
        ctx.save_for_forward(*operands)
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(ctx: Any, upstream: Any) -> tuple[Any, ...]:
        return None, *ctx.contraction.gradients(ctx, upstream)

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Any) -> Any:
        operands = ctx.saved_tensors
        first, *rest = (
            ctx.contraction.apply([*operands[:i], tangent, *operands[i + 1 :]])
            for i, tangent in enumerate(tangents)
            if tangent is not None
        )
        return sum(rest, first)

    @staticmethod
    def vmap(
        info: Any, axes: tuple[Any, ...], contraction: Contraction, *operands: Any
    ) -> tuple[Any, int]:
        return contraction.batched(axes[1:]).apply(operands), 0
