"""The arrays that `jit` passes to a function, and the operations they record."""

from __future__ import annotations

import contextvars
import functools
import math
import operator
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from . import _ir, _native, _request, _scalar_ops, _types
from ._ir import Builder, Extent, RunTimeExtent, Shape, Value
from ._memory import expand_index
from ._shapes import (
    Axis,
    broadcast_indices,
    broadcast_shapes,
    match_axes,
    resolve_shape,
    static,
    to_axes,
    to_shape,
)

#: The function that this thread is tracing.
ACTIVE: contextvars.ContextVar[Builder | None] = contextvars.ContextVar(
    "einsumc.trace", default=None
)
#: Integer powers up to this are products.
_MOST_MULTIPLIED = 64


def _builder() -> Builder:
    builder = ACTIVE.get()
    if builder is None:
        raise TypeError("a traced array was used after its function had returned")
    return builder


def _forward(name: str) -> Callable[..., Tracer]:
    return lambda *operands: apply(name, *operands)


def _reflected(name: str) -> Callable[[Any, Any], Tracer]:
    return lambda right, left: apply(name, left, right)


def _untraceable(what: str, advice: str) -> Callable[..., NoReturn]:
    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(f"jit cannot trace {what}: {advice}")

    return refuse


def _in_place(name: str) -> Callable[[Tracer, Any], Tracer]:
    def update(x: Tracer, other: Any) -> Tracer:
        result = matmul(x, other) if name == "matmul" else apply(name, x, other)
        # NumPy gives a number, which cannot change, for an array of rank 0.
        if not x.shape and not x.is_argument:
            return result
        if x.is_argument or len(x.aliases) > 1:
            raise TypeError(
                "jit cannot trace an update in place of an argument, or of an array "
                "that shares its memory with another: write y = y + z for y += z"
            )
        new, old = ("buifc".index(_types.kind_of(y.value.type)) for y in (result, x))
        if new > old:
            raise TypeError(f"an update in place of {x} cannot give {result.dtype}")
        if result.shape != x.shape:
            raise ValueError(
                f"an update in place of {x} cannot give the shape {result.shape}"
            )
        x.value = convert(result, x.value.type)
        return x

    return update


def _gives_view(function: Callable[..., Tracer]) -> Callable[..., Tracer]:
    """Notes that in NumPy the result may share its first operand's memory."""

    def view(x: Any, *args: Any) -> Tracer:
        result = function(x, *args)
        if isinstance(x, Tracer):
            result.aliases = x.aliases
            x.aliases[id(result)] = result
        return result

    return view


_NO_VALUE = "a traced array has no value until the kernel runs"


class Tracer:
    """Stands for an array while `jit` traces. It has NumPy's operators.

    A weak one stands for a Python number, and so takes its partner's type.
    """

    def __init__(
        self, value: Value, is_weak: bool = False, is_argument: bool = False
    ) -> None:
        self.value, self.is_weak, self.builder = value, is_weak, _builder()
        self.is_argument = is_argument
        #: The live arrays that share its memory, itself included.
        self.aliases = weakref.WeakValueDictionary({id(self): self})

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"jit cannot trace an array's attribute {name!r}")

    def __repr__(self) -> str:
        return f"Tracer(shape={self.shape}, dtype={_types.LONG_NAMES[self.value.type]})"

    @property
    def shape(self) -> Shape:
        return self.value.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(static(self.shape, "size"))

    @property
    def dtype(self) -> np.dtype[Any]:
        return _types.to_numpy(self.value.type)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array of rank 0 has no length")
        return static(self.shape[:1], "len")[0]

    __add__, __radd__ = _forward("add"), _reflected("add")
    __sub__, __rsub__ = _forward("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _forward("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _forward("divide"), _reflected("divide")
    __pow__, __rpow__ = _forward("power"), _reflected("power")
    __and__, __rand__ = _forward("bitwise_and"), _reflected("bitwise_and")
    __or__, __ror__ = _forward("bitwise_or"), _reflected("bitwise_or")
    __xor__, __rxor__ = _forward("bitwise_xor"), _reflected("bitwise_xor")
    __iadd__, __isub__ = _in_place("add"), _in_place("subtract")
    __imul__, __itruediv__ = _in_place("multiply"), _in_place("divide")
    __ipow__, __imatmul__ = _in_place("power"), _in_place("matmul")
    __iand__, __ior__ = _in_place("bitwise_and"), _in_place("bitwise_or")
    __ixor__ = _in_place("bitwise_xor")
    __lt__, __le__ = _forward("less"), _forward("less_equal")
    __gt__, __ge__ = _forward("greater"), _forward("greater_equal")
    __eq__, __ne__ = _forward("equal"), _forward("not_equal")  # type: ignore[assignment]
    __neg__, __invert__ = _forward("negative"), _forward("invert")
    __abs__ = _forward("absolute")
    conj = conjugate = _forward("conjugate")
    real = property(_gives_view(_forward("real")))
    imag = property(_gives_view(_forward("imag")))

    __bool__ = _untraceable("a branch on an array or a float", "use einsumc.where")
    __float__ = __int__ = __index__ = __complex__ = item = _untraceable(
        "a conversion to a Python number", _NO_VALUE
    )
    __array__ = _untraceable("a conversion to a NumPy array", _NO_VALUE)
    __iter__ = _untraceable("a loop over an array", "use broadcasting and sums")
    __setitem__ = _untraceable("an assignment to elements", "use einsumc.where")
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __divmod__ = _untraceable(
        "// or %", "use / and einsumc.floor"
    )
    __lshift__ = __rlshift__ = __rshift__ = __rrshift__ = _untraceable(
        "a shift", "multiply or divide by a power of two"
    )

    def copy(self) -> Tracer:
        return Tracer(self.value, self.is_weak)

    __pos__ = copy

    def __matmul__(self, other: Any) -> Tracer:
        return matmul(self, other)

    def __array_ufunc__(
        self, ufunc: Any, method: str, *args: Any, **kwargs: Any
    ) -> Any:
        if (
            method == "__call__"
            and not kwargs
            and ufunc.__name__ in _scalar_ops.FUNCTIONS
        ):
            return apply(ufunc.__name__, *args)
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        return _call_by_name(name, args, kwargs)

    def __array_function__(self, function: Any, _: Any, args: Any, kwargs: Any) -> Any:
        return _call_by_name(function.__name__, args, kwargs)

    @_gives_view
    def __getitem__(self, key: Any) -> Tracer:
        ranges: list[range | None] = []
        indices: list[str] = []
        shape: list[Extent] = []
        for item in expand_index(key, self.ndim):
            if item is None:
                shape.append(1)
                continue
            extent = self.shape[len(ranges)]
            taken = _select(item, extent)
            ranges.append(taken)
            if isinstance(item, slice):
                indices.append(f"d{len(shape)}")
                shape.append(extent if taken is None else len(taken))
            else:
                indices.append("0")
        if all(taken is None for taken in ranges):
            return reindex(self, indices, tuple(shape))
        if 0 in shape:
            return reindex(Tracer(convert(0, self.value.type)), [], tuple(shape))
        part = _builder().extract_slice(as_tracer(self).value, ranges)
        return reindex(Tracer(part), indices, tuple(shape))

    def astype(self, dtype: Any) -> Tracer:
        return Tracer(convert(self, _types.parse_type(dtype)))

    def transpose(self, *axes: Any) -> Tracer:
        given = axes[0] if len(axes) == 1 else axes or None
        order = range(self.ndim)[::-1] if given is None else to_axes(given, self.ndim)
        if len(order) != self.ndim:
            raise ValueError(f"axes is {given}, but the array has {self.ndim} axes")
        indices = [f"d{order.index(axis)}" for axis in range(self.ndim)]
        return reindex(self, indices, tuple(self.shape[axis] for axis in order))

    @property
    def T(self) -> Tracer:
        return self.transpose()

    def swapaxes(self, first: int, second: int) -> Tracer:
        order = list(range(self.ndim))
        (i,), (j,) = to_axes(first, self.ndim), to_axes(second, self.ndim)
        order[i], order[j] = j, i
        return self.transpose(order)

    @property
    def mT(self) -> Tracer:
        return self.swapaxes(-1, -2)

    @_gives_view
    def reshape(self, *shape: Any) -> Tracer:
        is_packed = len(shape) == 1 and np.iterable(shape[0])
        return _reshape(self, to_shape(shape[0] if is_packed else shape))

    def sum(
        self, axis: Axis = None, dtype: Any = None, keepdims: bool = False
    ) -> Tracer:
        type = _total_type(self, dtype)
        axes = to_axes(axis, self.ndim)
        labels = [_native.sublist_label(n) for n in range(self.ndim)]
        kept = "".join(label for i, label in enumerate(labels) if i not in axes)
        total = contract("".join(labels) + "->" + kept, [self], type, type)
        return _keep_axes(total, axes) if keepdims else total

    def prod(
        self, axis: Axis = None, dtype: Any = None, keepdims: bool = False
    ) -> Tracer:
        return _reduce(
            "multiply", self.astype(_total_type(self, dtype)), axis, keepdims
        )

    def max(self, axis: Axis = None, keepdims: bool = False) -> Tracer:
        return _reduce("maximum", self, axis, keepdims)

    def min(self, axis: Axis = None, keepdims: bool = False) -> Tracer:
        return _reduce("minimum", self, axis, keepdims)

    def mean(self, axis: Axis = None, keepdims: bool = False) -> Tracer:
        type = self.value.type if _types.kind_of(self.value.type) in "fc" else "f64"
        total = self.sum(axis, _types.accumulator_of(type), keepdims)
        return apply("divide", total, _count(self, axis)).astype(type)

    def var(self, axis: Axis = None, ddof: int = 0, keepdims: bool = False) -> Tracer:
        """Sums the squares about the mean, which is accurate for a large mean."""
        type = self.value.type if _types.kind_of(self.value.type) in "fc" else "f64"
        wide = self.astype(_types.accumulator_of(type))
        offset = apply("subtract", wide, wide.mean(axis, keepdims=True))
        square = apply("multiply", offset, apply("conjugate", offset))
        total = apply("real", square).sum(axis, keepdims=keepdims)
        return apply("divide", total, _count(self, axis) - ddof).astype(
            _ir.real_type(type)
        )

    def std(self, axis: Axis = None, ddof: int = 0, keepdims: bool = False) -> Tracer:
        return apply("sqrt", self.var(axis, ddof, keepdims))


def _call_by_name(name: str, args: Any, kwargs: Any) -> Any:
    """Traces a NumPy function as the package's function of that name."""
    from . import _einsum, _functions

    name = {"amax": "max", "amin": "min"}.get(name, name)
    if name in _functions.__all__:
        return getattr(_functions, name)(*args, **kwargs)
    if name in ("einsum", "tensordot", "transpose"):
        return getattr(_einsum, name)(*args, **kwargs)
    raise TypeError(f"jit cannot trace NumPy's {name}")


# Types


def lift(operand: Any) -> Tracer | _types.Number:
    """Gives a traced array, or a Python number that has no type yet."""
    builder = _builder()
    if isinstance(operand, Tracer):
        if operand.builder is not builder:
            raise TypeError("a traced array was used outside its own function")
        return operand
    if isinstance(operand, RunTimeExtent):
        return Tracer(builder.extent(operand), is_weak=True)
    if isinstance(operand, np.generic | np.ndarray) and operand.ndim == 0:
        return Tracer(
            builder.constant(operand.item(), _types.from_numpy(operand.dtype))
        )
    if isinstance(operand, _types.Number):
        return operand
    raise TypeError(
        f"jit cannot trace a {type(operand).__name__} that is not an argument of the "
        "function: pass every array as an argument"
    )


def _type_of(operand: Tracer | _types.Number) -> str:
    if isinstance(operand, Tracer):
        return operand.value.type
    if isinstance(operand, int):
        return "bool" if isinstance(operand, bool) else "i64"
    return "f64" if isinstance(operand, float) else "c128"


def _is_weak(operand: Tracer | _types.Number) -> bool:
    return not isinstance(operand, Tracer) or operand.is_weak


def common_type(operands: Sequence[Tracer | _types.Number]) -> str:
    """NumPy's promotion, in which a Python number gives only its kind."""

    def level(type: str) -> int:
        return "bifc".index(_types.kind_of(type).replace("u", "i"))

    strong = [_type_of(x) for x in operands if not _is_weak(x)]
    weak = [_type_of(x) for x in operands if _is_weak(x)]
    type = _native.promote(strong or weak)
    for other in weak:
        if level(other) > level(type):
            is_float = _types.kind_of(type) == "f"
            type = _native.promote([type, "c64" if is_float else other])
    return type


def convert(operand: Tracer | _types.Number, type: str) -> Value:
    if isinstance(operand, Tracer):
        return _builder().cast(operand.value, type)
    if _types.kind_of(type) in "iu":
        limits = np.iinfo(_types.to_numpy(type))
        if not limits.min <= operand.real <= limits.max:
            raise OverflowError(f"{operand} does not fit {_types.LONG_NAMES[type]}")
    return _builder().constant(operand, type)


def as_tracer(operand: Any) -> Tracer:
    lifted = lift(operand)
    if isinstance(lifted, Tracer):
        return lifted
    return Tracer(convert(lifted, _type_of(lifted)), is_weak=True)


def _total_type(x: Tracer, dtype: Any) -> str:
    if dtype is not None:
        return _types.parse_type(dtype)
    widest = {"b": "i64", "i": "i64", "u": "u64"}
    return widest.get(_types.kind_of(x.value.type), x.value.type)


# Element-wise functions


def _map(values: Sequence[Value], type: str, body: Sequence[str]) -> Value:
    shape = broadcast_shapes([value.shape for value in values])
    inputs = [(value, broadcast_indices(value.shape, shape)) for value in values]
    return _builder().generic(inputs, type, shape, body)


def _integer_power(base: Tracer, exponent: int) -> Tracer:
    if exponent == 0:
        one = _builder().constant(1, base.value.type)
        return reindex(Tracer(one, base.is_weak), [], base.shape)
    if exponent == 1:
        return base
    half = _integer_power(apply("multiply", base, base), exponent // 2)
    return apply("multiply", half, base) if exponent % 2 else half


def apply(name: str, *operands: Any) -> Tracer:
    """Applies one of `_scalar_ops.FUNCTIONS`, with NumPy's broadcasting."""
    function = _scalar_ops.FUNCTIONS[name]
    lifted = [lift(operand) for operand in operands]
    type, is_weak = common_type(lifted), all(map(_is_weak, lifted))
    if function.is_inexact and _types.kind_of(type) not in "fc":
        type = "f64" if name == "divide" else _native.promote([type, "f16"])
    if name == "power" and isinstance(exponent := lifted[1], int | float):
        if exponent in range(_MOST_MULTIPLIED + 1):
            base = Tracer(convert(lifted[0], type), is_weak)
            return _integer_power(base, int(exponent))
    body = function.body(name, type)
    values = [convert(operand, type) for operand in lifted]
    result = {"same": type, "real": _ir.real_type(type), "bool": "bool"}[
        function.result
    ]
    return Tracer(_map(values, result, body) if body else values[0], is_weak)


def where(condition: Any, if_true: Any, if_false: Any) -> Tracer:
    choices = [lift(if_true), lift(if_false)]
    type = common_type(choices)
    values = [convert(lift(condition), "bool"), *(convert(x, type) for x in choices)]
    element = _ir.element_type(_ir.signless_type(type))
    return Tracer(_map(values, type, [f"arith.select %x0, %x1, %x2 : {element}"]))


# Shapes


@_gives_view
def reindex(x: Tracer, indices: Sequence[str], shape: Shape) -> Tracer:
    """The array of `shape` whose element (d0, d1...) is that of `x` at `indices`."""
    value = as_tracer(x).value
    if shape == x.shape and list(indices) == broadcast_indices(shape, shape):
        return x
    return Tracer(_builder().generic([(value, indices)], value.type, shape, []))


def _select(item: Any, extent: Extent) -> range | None:
    """The positions that a basic index takes of an axis, or None for a `:`."""
    if isinstance(item, bool) or not isinstance(item, slice | int | np.integer):
        raise TypeError(
            f"jit cannot trace the index {item!r}: it takes integers, slices, None "
            "and '...'"
        )
    if isinstance(item, slice) and item == slice(None):
        return None
    if not isinstance(extent, int):
        raise TypeError(
            f"jit cannot trace the index {item!r} of a run-time extent, which takes "
            "only ':'; pass the view as an argument"
        )
    if isinstance(item, slice):
        return range(extent)[item]
    if not -extent <= item < extent:
        raise IndexError(f"index {item} is outside an axis of extent {extent}")
    return range(extent)[item:][:1]


def _with_unit_axes(x: Tracer, shape: Shape) -> Tracer:
    """Reshapes to a shape that differs only in axes of extent 1."""
    loops = (f"d{axis}" for axis, extent in enumerate(shape) if extent != 1)
    return reindex(x, ["0" if n == 1 else next(loops) for n in x.shape], shape)


def _keep_axes(x: Tracer, axes: Sequence[int]) -> Tracer:
    rank = x.ndim + len(axes)
    return x[tuple(None if axis in axes else slice(None) for axis in range(rank))]


def _reshape(x: Tracer, wanted: Shape) -> Tracer:
    shape = resolve_shape(x.shape, wanted)
    if 0 in shape:
        return reindex(Tracer(convert(0, x.value.type)), [], shape)
    old, new = (tuple(n for n in s if n != 1) for s in (x.shape, shape))
    if old == new:
        return _with_unit_axes(x, shape)
    runs = match_axes(old, new)
    merged = tuple(
        old[axes[0]]
        if len(axes) == 1
        else math.prod(static(old[axes[0] : axes[-1] + 1], "this reshape"))
        for axes, _ in runs
    )
    value = _with_unit_axes(x, old).value
    if merged != old:
        value = _builder().collapse(value, [axes for axes, _ in runs], merged)
    if merged != new:
        value = _builder().expand(value, [axes for _, axes in runs], new)
    return _with_unit_axes(Tracer(value), shape)


# Reductions and contractions


def _count(x: Tracer, axis: Axis) -> Any:
    extents = [lift(x.shape[i]) for i in to_axes(axis, x.ndim)]
    return functools.reduce(operator.mul, extents, 1)


def _reduce(combiner: str, x: Tracer, axis: Axis, keepdims: bool) -> Tracer:
    axes, value = to_axes(axis, x.ndim), as_tracer(x).value
    ops = _scalar_ops.FUNCTIONS[combiner].body(combiner, value.type)
    if not axes:
        return x.copy()
    if combiner != "multiply" and any(x.shape[i] == 0 for i in axes):
        raise ValueError(f"an axis of extent 0 has no {combiner}")
    kept = [i for i in range(x.ndim) if i not in axes]
    loops = [*kept, *sorted(axes)]
    total = _builder().generic(
        [(value, [f"d{loops.index(i)}" for i in range(x.ndim)])],
        value.type,
        tuple(x.shape[i] for i in kept),
        [op.replace("%x1", "%sum") for op in ops],
        len(axes),
        _scalar_ops.identity(combiner, value.type),
    )
    return _keep_axes(Tracer(total), axes) if keepdims else Tracer(total)


def contract(
    subscripts: str,
    operands: Sequence[Tracer],
    compute_type: str,
    sum_type: str,
    attributes: str = "",
) -> Tracer:
    terms, output, _ = _native.infer(subscripts, [x.shape for x in operands])
    extents: dict[str, list[Shape]] = {}
    for term, operand in zip(terms, operands):
        for label, extent in zip(term, operand.shape):
            extents.setdefault(label, []).append((extent,))
    shape = tuple(broadcast_shapes(extents[label])[0] for label in output)

    def load(operand: Tracer) -> Value:
        # The contraction widens by itself, and keeps real operands real.
        type = as_tracer(operand).value.type
        is_exact = all(
            _native.converts_safely(type, t) for t in (compute_type, sum_type)
        )
        return operand.value if is_exact else convert(operand, compute_type)

    explicit = ",".join(terms) + "->" + output
    values = [load(operand) for operand in operands]
    return Tracer(_builder().contract(explicit, values, sum_type, shape, attributes))


def matmul(left: Any, right: Any) -> Tracer:
    a, b = as_tracer(left), as_tracer(right)
    if not a.ndim or not b.ndim:
        raise ValueError("a matrix product needs operands with at least one axis")
    inner = a.shape[-1], b.shape[-min(b.ndim, 2)]
    if inner[0] != inner[1] and all(isinstance(n, int) for n in inner):
        raise ValueError(f"a matrix product cannot join {a.shape} and {b.shape}")
    row, column = "i" * (a.ndim > 1), "k" * (b.ndim > 1)
    type = common_type([a, b])
    return contract(f"...{row}j,...j{column}->...{row}{column}", [a, b], type, type)


def trace_einsum(
    subscripts: str, operands: Sequence[Any], alpha: Any, options: _request.Options
) -> Tracer:
    lifted = [lift(operand) for operand in operands]
    weak_type = common_type(lifted)
    tracers = [
        Tracer(convert(x, weak_type)) if _is_weak(x) else as_tracer(x) for x in lifted
    ]
    tensors = [_request.Tensor(x.value.type, x.shape) for x in tracers]
    einsum = _request.make_einsum("", subscripts, tensors, None, 0, options)
    compute_type, result_type = einsum.compute_type, einsum.result.type
    is_wider = _native.converts_safely(compute_type, result_type)
    sum_type = result_type if is_wider else compute_type
    is_scaled = not isinstance(alpha, _types.Number) or alpha != 1
    if is_scaled:
        sum_type = _types.accumulator_of(sum_type)
    attributes = (
        [] if einsum.precision == "ieee" else [f'precision = "{einsum.precision}"']
    )
    if not isinstance(einsum.optimize, str):
        attributes.append(f"path = {[list(step) for step in einsum.optimize]}")
    listed = "{" + ", ".join(attributes) + "} " if attributes else ""
    total = contract(subscripts, tracers, compute_type, sum_type, listed)
    return (apply("multiply", alpha, total) if is_scaled else total).astype(result_type)
