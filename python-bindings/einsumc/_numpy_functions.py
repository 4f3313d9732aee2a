"""Traces NumPy's own functions, which call back when they are given a traced array."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from . import _einsum, _functions, _native, _ops, _request, _scalar_ops, _trace, _types
from ._foreign import JaxTracer, TorchTracer
from ._trace import Tracer

#: NumPy's functions that call their argument's method or attribute of this name.
_METHODS = {
    **{name: name for name in "sum prod mean var std max min".split()},
    **{name: name for name in "reshape transpose swapaxes real imag".split()},
    "amax": "max",
    "amin": "min",
}
_VIEWS = {"reshape", "transpose", "swapaxes", "real", "imag"}
_OPERATORS = {
    "add", "subtract", "multiply", "divide", "power", "bitwise_and", "bitwise_or",
    "bitwise_xor", *_ops.COMPARISONS,
}  # fmt: skip


def _is_in(module: Any, function: Any) -> bool:
    """A name is not enough: `numpy.emath.sqrt` is not `numpy.sqrt`."""
    return getattr(module, function.__name__, None) is function


def call_ufunc(ufunc: Any, method: str, args: Any, keywords: Any) -> Tracer:
    name, is_numpys = ufunc.__name__, _is_in(np, ufunc)
    is_scipys = _is_in(sys.modules.get("scipy.special"), ufunc)
    if method != "__call__":
        raise TypeError(f"jit cannot trace NumPy's {name}.{method}")
    if name not in (*_scalar_ops.FUNCTIONS, "matmul") or not (is_numpys or is_scipys):
        raise TypeError(f"jit cannot trace NumPy's {name}")
    if keywords:
        raise TypeError(f"jit cannot trace NumPy's {name} with {min(keywords)}=")
    # This is how the operators of NumPy's scalars arrive.
    is_foreign = isinstance(args[-1], TorchTracer | JaxTracer)
    if is_foreign and name in _OPERATORS and isinstance(args[0], np.generic):
        return _trace.operate(name, *args)

    operands = [_trace.lift(operand) for operand in args]
    if name == "matmul":
        a, b = map(_ops.as_array, operands)
        value = _ops.matmul(a, b, _ops.common_type([a, b]))
    elif is_numpys:
        value = _ops.apply(name, *operands)
    else:
        given = _types.to_numpy(_ops.common_type(operands))
        type = _types.from_numpy(ufunc.resolve_dtypes((given, None))[0])
        value = _ops.apply_in(type, name, *operands)
    # PyTorch wraps the results of ufuncs, and JAX does not.
    is_tensor = any(isinstance(operand, TorchTracer) for operand in args)
    return TorchTracer(value) if is_tensor else Tracer(value)


def _call_method(name: str, x: Any, /, *args: Any, **keywords: Any) -> Any:
    if not isinstance(x, Tracer):
        x = _trace.as_numpy(x)
    if name in ("real", "imag"):
        return getattr(x, name)
    if name in ("reshape", "transpose"):
        first = "shape" if name == "reshape" else "axes"
        args += (keywords.pop(first),) if first in keywords else ()
        if len(args) > 1:
            raise TypeError(f"jit cannot trace NumPy's {name} with {args[1]!r}")
    if name in _VIEWS or isinstance(x, JaxTracer):
        return getattr(x, name)(*args, **keywords)
    return getattr(_trace.as_numpy(x), name)(*args, **keywords)


def _einsum_is_view(args: Any) -> bool:
    """NumPy gives a view of one operand, unless it has something to sum."""
    subscripts, operands = _request.parse_subscripts(args[0], args[1:])
    if len(operands) != 1:
        return False
    (term,), output, _ = _native.infer(subscripts, [operands[0].value.shape])
    return bool(output) and set(term) == set(output)


def call_function(function: Any, args: Any, keywords: Any) -> Any:
    name = function.__name__
    if not _is_in(np, function) and not _is_in(np.lib.stride_tricks, function):
        raise TypeError(f"jit cannot trace {function.__module__}.{name}")
    if name in ("shape", "ndim") and len(args) == 1:
        return getattr(args[0], name)
    if name in _METHODS and args:
        return _call_method(_METHODS[name], *args, **keywords)
    if name == "clip":
        keywords = {k.removeprefix("a_"): bound for k, bound in keywords.items()}
        return _functions.clip(*args, **keywords)
    if name in ("einsum", "tensordot"):
        result = _trace.as_numpy(getattr(_einsum, name)(*args, **keywords))
    elif name in ("where", "broadcast_to", "sliding_window_view"):
        result = _trace.as_numpy(getattr(_functions, name)(*args, **keywords))
    else:
        raise TypeError(f"jit cannot trace NumPy's {name}")
    if name == "einsum":
        is_view = _einsum_is_view(args)
    else:
        result.is_number = False
        is_view = name in ("broadcast_to", "sliding_window_view")
    base = next(x for x in (*args, *keywords.values()) if isinstance(x, Tracer))
    return result.share(base) if is_view else result
