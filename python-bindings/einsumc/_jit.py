"""`jit`: a function of arrays, compiled as one program so that its steps fuse."""

from __future__ import annotations

import functools
import inspect
import re
import traceback
import types
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import (
    _cache,
    _devices,
    _ir,
    _layout,
    _libraries,
    _native,
    _request,
    _trace,
    _tuning,
    _types,
)
from ._execute import CALLS, execute
from ._kernel import Kernel
from ._request import Request, Tensor
from ._trace import Tracer

_MOST_TRACES = 256
#: Positional arguments of these types are fixed in the kernel.
_STATIC = (int, str, tuple, type, type(None), np.dtype, types.FunctionType)
#: And these are given by each call.
_SCALARS = {float: "f64", complex: "c128"}


class _Static(NamedTuple):
    """Its type is kept, because 1, 1.0 and True are equal."""

    type: type
    value: Any


#: A tensor, a fixed value, or the type of a run-time scalar.
_Argument = Tensor | _Static | str
_Keywords = tuple[tuple[str, _Static], ...]


class _Traced(NamedTuple):
    text: str
    is_tuple: bool


_TRACING_ERRORS = TypeError, ValueError, IndexError, OverflowError, AttributeError


def _locate(error: Exception) -> None:
    """Starts an error of the package's with the place of the user's line."""
    frames = list(traceback.walk_tb(error.__traceback__))
    own = [(frame, line) for frame, line in frames if _ir.is_users(frame.f_globals)]
    if own and own[-1] != frames[-1] and len(error.args) == 1:
        frame, line = own[-1]
        error.args = (f"{frame.f_code.co_filename}:{line}: {error.args[0]}",)


def _freeze(keywords: dict[str, Any]) -> _Keywords:
    frozen = tuple((k, _Static(type(v), v)) for k, v in sorted(keywords.items()))
    for name, static in frozen:
        try:
            hash(static)
        except TypeError:
            raise TypeError(
                f"{name}= is fixed in the kernel, so it cannot be a "
                f"{static.type.__name__}; pass arrays by position"
            ) from None
    return frozen


class Jitted:
    """A function that `jit` compiles for each layout of its arrays."""

    __module__ = "einsumc"

    def __init__(
        self,
        function: Callable[..., Any],
        memory_limit: int | str | None = None,
        tuning: _tuning.Path | None = None,
    ) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._name = re.sub(r"\W", "_", getattr(function, "__name__", "f"), flags=re.A)
        self._memory_limit = _request.parse_memory_limit(memory_limit)
        self._tuning = tuning
        # It stands for the function in CALLS, which must not keep closures alive.
        self._token = object()
        self._trace = functools.lru_cache(_MOST_TRACES)(self._run_traced)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return self
        bound = Jitted(
            self._function.__get__(instance), self._memory_limit, self._tuning
        )
        # Later look-ups find it on the instance, with its traces.
        return vars(instance).setdefault(self._function.__name__, bound)

    def _parameter_names(self, count: int) -> list[str]:
        try:
            parameters = inspect.signature(self._function).parameters.values()
        except ValueError:
            return [""] * count
        names = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
        return names + [""] * (count - len(names))

    def _run_traced(
        self, arguments: tuple[_Argument, ...], keywords: _Keywords, alignment: int
    ) -> _Traced:
        builder = _ir.Builder()

        def stand_in(name: str, argument: _Argument) -> Any:
            if isinstance(argument, Tensor):
                return Tracer(builder.tensor_argument(name, argument), is_argument=True)
            if isinstance(argument, str):
                return Tracer(builder.scalar_argument(name, argument), is_weak=True)
            return argument.value

        token = _trace.ACTIVE.set(builder)
        try:
            names = self._parameter_names(len(arguments))
            # The list keeps the arguments alive, so that their views know of them.
            values = list(map(stand_in, names, arguments))
            returned = self._function(*values, **{k: v.value for k, v in keywords})
            is_tuple = isinstance(returned, tuple | list)
            items = returned if is_tuple else [returned]
            if not items or not all(isinstance(item, Tracer) for item in items):
                raise TypeError(
                    f"{self._name} must return a traced array or a tuple of them, "
                    f"but returned {returned!r}"
                )
            results = [_trace.as_tracer(item).value for item in items]
        except _TRACING_ERRORS as error:
            _locate(error)
            raise
        finally:
            _trace.ACTIVE.reset(token)
        return _Traced(builder.finish(self._name, results, alignment), is_tuple)

    def _by_position(
        self, args: tuple[Any, ...], keywords: dict[str, Any]
    ) -> tuple[tuple[Any, ...], _Keywords]:
        if any(getattr(value, "ndim", 0) for value in keywords.values()):
            bound = inspect.signature(self._function).bind(*args, **keywords)
            args, keywords = bound.args, bound.kwargs
        return args, _freeze(keywords)

    def __call__(self, *args: Any, device: Any = None, **keywords: Any) -> Any:
        """Runs the function as one program. `device` is as in `einsum`."""
        if _trace.ACTIVE.get() is not None:
            return self._function(*args, **keywords)
        args, fixed = self._by_position(args, keywords) if keywords else (args, ())
        kinds = tuple(map(_classify, args))
        arrays = tuple(x for x, kind in zip(args, kinds) if kind is None)
        scalars = tuple(x for x, kind in zip(args, kinds) if type(kind) is str)
        tuning = _tuning.find(self._tuning)
        key = (self._token, kinds, fixed, device, tuning)
        result = CALLS.call(key, arrays, scalars)
        if result is not NotImplemented:
            return result

        stream, operands, arguments = _native.find_stream(arrays), [], []
        for number, (given, kind) in enumerate(zip(args, kinds)):
            if kind is None:
                operands.append(_libraries.read(f"argument {number}", given, stream))
            arguments.append(_request.describe(operands[-1]) if kind is None else kind)
        placement = _devices.Placement(device, _libraries.places(operands))
        traced = self._trace(tuple(arguments), fixed, _layout.USEFUL_ALIGNMENT)
        targets = (_devices.target_of(placement.device),)
        request = Request(
            traced.text,
            targets,
            self._memory_limit,
            exact_alignment=True,
            tuning=_tuning.read(tuning),
        )
        program = _cache.get_program(request)
        results = [None] * len(program.results)
        # A warm call could not tell a tuple of one result from that result.
        if traced.is_tuple and len(results) == 1:
            return (execute(program, [*operands, None], scalars, placement, None),)
        return execute(program, [*operands, *results], scalars, placement, key)

    def _trace_examples(
        self, examples: Sequence[Any], dtype: Any, keywords: dict[str, Any]
    ) -> tuple[str, list[tuple[str, Any]]]:
        default_type = "f32" if dtype is None else _types.parse_type(dtype)
        arguments: list[_Argument] = []
        places = []
        for number, example in enumerate(examples):
            kind = None if _request.is_shape(example) else _classify(example)
            name, place = f"argument {number}", None
            if kind is None:
                tensor, place = _request.describe_example(name, example, default_type)
            arguments.append(tensor if kind is None else kind)
            places.append((name, place))
        return self._trace(tuple(arguments), _freeze(keywords), 0).text, places

    def compile(
        self,
        *arrays_or_shapes: Any,
        dtype: Any = None,
        target: str | Iterable[str] | None = None,
        device: Any = None,
        tuning: _tuning.Path | None = None,
        **keywords: Any,
    ) -> Kernel:
        """Compiles the function, as `einsumc.compile` does an einsum.

        `dtype` is the type of bare shapes. A tuple or a string is a shape here,
        so pass a fixed one by keyword. The kernel takes the arrays and the floats.
        `tuning` takes the place of the one that `jit` was given.
        """
        text, places = self._trace_examples(arrays_or_shapes, dtype, keywords)
        targets = _devices.choose_targets(target, device, places)
        file = _tuning.find(self._tuning if tuning is None else tuning)
        request = Request(text, targets, self._memory_limit, tuning=_tuning.read(file))
        return Kernel(_cache.get_program(request))

    def trace(self, *arrays_or_shapes: Any, dtype: Any = None, **keywords: Any) -> str:
        """The function as the text of a .mlir file, for `einsum-compile`."""
        return self._trace_examples(arrays_or_shapes, dtype, keywords)[0]


def _classify(argument: Any) -> _Static | str | None:
    """Gives None for an array."""
    if isinstance(argument, _STATIC):
        return _Static(type(argument), argument)
    return _SCALARS.get(type(argument))


def jit(
    function: Callable[..., Any] | None = None,
    *,
    memory_limit: int | str | None = None,
    tuning: _tuning.Path | None = None,
) -> Any:
    """Compiles a function of arrays into fused kernels.

    The function is traced once for each layout of its arrays. It may use
    operators, `None` indexing, reshapes, `einsum`, reductions and the package's
    math functions, and returns one array or a tuple. Python floats are given by
    each call. Integers, strings, tuples and keywords are fixed in the kernel.

    `memory_limit` is the most bytes of workspace, and `tuning` a file of schedules
    that `einsum-compile --tune` wrote.
    """
    if function is None:
        return functools.partial(jit, memory_limit=memory_limit, tuning=tuning)
    if not callable(function):
        raise TypeError(f"jit takes a function, not {type(function).__name__}")
    return Jitted(function, memory_limit, tuning)
