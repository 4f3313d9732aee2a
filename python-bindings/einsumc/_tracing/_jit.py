"""`jit`: a function of arrays, compiled as one program so that its steps fuse."""

from __future__ import annotations

import functools
import inspect
import itertools
import operator
import re
import sys
import traceback
import types
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from .. import _native
from .._arrays import _devices, _layout, _libraries, _specs, _types
from .._arrays._specs import Tensor
from .._programs import _cache, _callers, _placement, _request, _tuning
from .._programs._execute import CALLS, execute
from .._programs._kernel import Kernel
from .._programs._request import Request
from . import _arguments, _foreign, _guards, _ir, _ops, _trace
from ._trace import Tracer

#: How many traces a function keeps for one state, and how many states.
_MOST_TRACES = 256

#: A tensor, a fixed value, or the type of a run-time scalar.
_Argument = Tensor | _arguments.Fixed | str
#: Builds what the function returns from a tuple of arrays. None is for one array.
_Pack = Callable[[tuple[Any, ...]], Any] | None


class _Traced(NamedTuple):
    listing: _ir.Listing
    #: Those of the listing, which each call with host arrays needs.
    text: str
    user_lines: tuple[str, ...]
    results: list[_ir.Value]
    pack: _Pack
    #: As in `Builder`.
    settings: dict[Callable[[], object], object]
    checks: _ir.Checks


class _State:
    """The traces that hold while the values that a function reads stay the same."""

    def __init__(self, guard: _guards.Guard) -> None:
        self.holds, self.is_complete = guard
        self.traces: dict[object, _Traced] = {}
        #: Stands for this in CALLS, which must not keep the function alive.
        self.token = object()
        #: That of the calls in CALLS.
        self.pack: _Pack = None
        self.checks: _ir.Checks = {}
        self.settings: dict[Callable[[], object], object] = {}


def _remember(table: dict[Any, Any], key: object, value: object) -> None:
    table[key] = value
    if len(table) > _MOST_TRACES:
        table.pop(list(table)[0], None)


_TRACING_ERRORS = TypeError, ValueError, IndexError, OverflowError, AttributeError


def _locate(error: Exception) -> None:
    """Starts an error of the package's with the place of the user's line."""
    frames = list(traceback.walk_tb(error.__traceback__))
    own = [
        (frame, line) for frame, line in frames if _callers.is_users(frame.f_globals)
    ]
    if own and own[-1] != frames[-1] and len(error.args) == 1:
        frame, line = own[-1]
        error.args = (f"{frame.f_code.co_filename}:{line}: {error.args[0]}",)


def _unpack(name: str, returned: Any) -> tuple[Sequence[Tracer], _Pack]:
    kind = type(returned)
    pack = kind if kind in (tuple, list) else None
    if issubclass(kind, tuple) and hasattr(kind, "_make"):
        pack = kind._make
    items = returned if pack else [returned]
    if not items or not all(isinstance(item, Tracer) for item in items):
        raise TypeError(
            f"{name} must return a traced array, or a tuple or a list of them, "
            f"but returned {returned!r}"
        )
    return items, pack


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:
        return []


class Jitted:
    """A function that `jit` compiles for each layout of its arrays."""

    __wrapped__: Callable[..., Any]

    def __init__(
        self,
        function: Callable[..., Any],
        memory_limit: int | str | None = None,
        tuning: _tuning.Path | None = None,
        reassociate: bool | None = None,
    ) -> None:
        if not isinstance(reassociate, bool | None):
            raise TypeError(
                f"reassociate must be True, False or None, not {reassociate!r}"
            )
        copied = ["__dict__"] if inspect.isfunction(function) else []
        functools.update_wrapper(self, function, updated=copied)
        self._name = re.sub(r"\W", "_", getattr(function, "__name__", "f"), flags=re.A)
        self._memory_limit = _request.parse_memory_limit(memory_limit)
        self._tuning = tuning
        self._reassociate = reassociate
        self._is_users = _callers.is_users({"__name__": self.__module__})
        self._takes_device = any(p.name == "device" for p in _parameters(function))
        #: By the key of the arguments, with the latest first. Bound methods share it.
        self._states: dict[object, tuple[_State, ...]] = {}
        #: For a bound method, the function under `jit` and the object.
        self._binding: tuple[Jitted, Any] | None = None

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        function = self.__wrapped__
        is_bound = isinstance(function, types.MethodType | staticmethod)
        if instance is None or is_bound or not hasattr(type(function), "__get__"):
            return self
        return _bind(self, instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        if self._binding:
            return _bind, self._binding
        # Under a decorator, the function's name leads here and not to the function.
        name = vars(self).get("__qualname__", "")
        found: Any = sys.modules.get(self.__module__)
        for part in name.split("."):
            found = getattr(found, part, None)
        if found is self:
            return str(name)
        return _restore, (), {**vars(self), "_states": {}}

    def _find_state(self, call: _arguments.Call) -> _State:
        function, states = self.__wrapped__, self._states.get(call.key, ())
        for state in states:
            if state.settings and any(f() != v for f, v in state.settings.items()):
                continue
            if state.holds(function, *call.objects):
                break
        else:
            state = _State(_guards.watch([function, *call.objects]))
        if not states or state is not states[0]:
            others = [other for other in states if other is not state]
            _remember(self._states, call.key, (state, *others[: _MOST_TRACES - 1]))
        return state

    def _run_traced(
        self, call: _arguments.Call, arguments: Sequence[_Argument], alignment: int
    ) -> _Traced:
        builder = _ir.Builder(Jitted._run_traced.__code__)
        scalar_numbers = itertools.count()

        def stand_in(name: str, argument: _Argument, given: Any) -> Any:
            if isinstance(argument, Tensor):
                value = builder.tensor_argument(name, argument)
                return _foreign.trace_argument(value, given, self._is_users)
            if isinstance(argument, str):
                scalar = Tracer(builder.scalar_argument(name, argument))
                scalar.on_host = operator.itemgetter(next(scalar_numbers))
                return scalar
            return given

        token = _ops.ACTIVE.set(builder)
        try:
            parameters = _parameters(self.__wrapped__)
            names = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
            names += [""] * len(arguments)
            # The list keeps the arguments alive, so that their views know of them.
            values = list(map(stand_in, names, arguments, call.args))
            returned = self.__wrapped__(*values, **call.keywords)
            items, pack = _unpack(self._name, returned)
            results = [_trace.as_array(item) for item in items]
        except _TRACING_ERRORS as error:
            _locate(error)
            raise
        finally:
            _ops.ACTIVE.reset(token)
        listing = builder.finish(self._name, results, alignment)
        return _Traced(
            listing,
            listing.text(),
            listing.user_lines(),
            results,
            pack,
            builder.settings,
            builder.checks,
        )

    def _trace(
        self,
        state: _State,
        call: _arguments.Call,
        arguments: Sequence[_Argument],
        alignment: int,
    ) -> tuple[_Traced, bool]:
        """Also says whether the trace holds for later calls in this state."""
        key = (*arguments, alignment, *map(type, call.args))
        if traced := state.traces.get(key):
            return traced, True
        traced = self._run_traced(call, arguments, alignment)
        # A function that changes what it reads has to run at every call.
        if not state.is_complete or not state.holds(self.__wrapped__, *call.objects):
            return traced, False
        if not state.traces:
            state.pack = traced.pack
        state.settings = state.settings | traced.settings
        state.checks = state.checks | traced.checks
        _remember(state.traces, key, traced)
        return traced, True

    def __call__(self, /, *args: Any, device: Any = None, **keywords: Any) -> Any:
        """Runs the function as one program. `device` is as in `einsum`."""
        if self._takes_device and device is not None:
            keywords["device"] = device
        if _ops.ACTIVE.get() is not None:
            return self.__wrapped__(*args, **keywords)
        call = _arguments.sort(self.__wrapped__, args, keywords)
        state = self._find_state(call)
        key = (state.token, device, _tuning.find(self._tuning))
        for check in state.checks.values():
            check(call.scalars)
        result, pack = CALLS.call(key, call.arrays, call.scalars), state.pack
        if result is NotImplemented:
            result, pack = self._call_cold(state, call, key)
        if pack is None:
            return result
        return pack(result if type(result) is tuple else (result,))

    def _call_cold(
        self, state: _State, call: _arguments.Call, key: tuple[Any, ...]
    ) -> tuple[Any, _Pack]:
        _, device, tuning = key
        for array in call.arrays:
            library = _libraries.library_of(array)
            if library.is_intercepted(array):
                assert isinstance(library, _foreign.RecordingLibrary)
                return self._call_as_operator(library, state, call, device, tuning)
        stream, operands, arguments = _native.find_stream(call.arrays), [], []
        for number, (given, kind) in enumerate(zip(call.args, call.kinds)):
            if kind is None:
                operands.append(_libraries.read(f"argument {number}", given, stream))
            arguments.append(_specs.describe(operands[-1]) if kind is None else kind)
        placement = _placement.Placement(device, _libraries.places(operands))
        traced, lasts = self._trace(state, call, arguments, _layout.USEFUL_ALIGNMENT)
        targets = (_devices.target_of(placement.device),)
        request = self._request(traced, targets, tuning)
        program = _cache.get_program(request._replace(exact_alignment=True))
        tensors = [*operands, *[None] * len(program.results)]
        for check in traced.checks.values():
            check(call.scalars)
        kept = key if lasts and traced.pack == state.pack else None
        return execute(program, tensors, call.scalars, placement, kept), traced.pack

    def _call_as_operator(
        self,
        library: _foreign.RecordingLibrary,
        state: _State,
        call: _arguments.Call,
        device: Any,
        tuning: _tuning.TuningFile | None,
    ) -> tuple[Any, _Pack]:
        """For a call that `library` must see, as when PyTorch is tracing."""
        tensors = library.to_arguments(call.arrays)
        layouts = map(library.describe, tensors)
        arguments = [next(layouts) if kind is None else kind for kind in call.kinds]
        traced, _ = self._trace(state, call, arguments, 0)
        request = self._request(traced, (), tuning)
        results = library.record(request, traced.results, tensors, call.scalars, device)
        return results if traced.pack else results[0], traced.pack

    def _request(
        self,
        traced: _Traced,
        targets: tuple[str, ...],
        tuning: _tuning.TuningFile | None,
    ) -> Request:
        return Request(
            traced.text,
            targets,
            self._memory_limit,
            tuning=_tuning.read(tuning),
            reassociate=self._reassociate,
            user_lines=traced.user_lines,
        )

    def _trace_examples(
        self, examples: Sequence[Any], dtype: Any, keywords: dict[str, Any]
    ) -> tuple[_Traced, list[tuple[str, Any]]]:
        default_type = "f32" if dtype is None else _types.parse_type(dtype)
        call = _arguments.sort(self.__wrapped__, tuple(examples), keywords, True)
        arguments: list[_Argument] = []
        places = []
        for number, (example, kind) in enumerate(zip(call.args, call.kinds)):
            name, place = f"argument {number}", None
            if kind is None:
                tensor, place = _specs.describe_example(name, example, default_type)
            arguments.append(tensor if kind is None else kind)
            places.append((name, place))
        return self._trace(self._find_state(call), call, arguments, 0)[0], places

    def compile(
        self,
        /,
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
        traced, places = self._trace_examples(arrays_or_shapes, dtype, keywords)
        targets = _placement.choose_targets(target, device, places)
        file = _tuning.find(self._tuning if tuning is None else tuning)
        program = _cache.get_program(self._request(traced, targets, file))
        return Kernel(program, file.path if file else None)

    def trace(self, *arrays_or_shapes: Any, dtype: Any = None, **keywords: Any) -> str:
        """The function as the text of a .mlir file, for `einsum-compile`."""
        traced, _ = self._trace_examples(arrays_or_shapes, dtype, keywords)
        return traced.listing.text_with_locations()


def _restore() -> Jitted:
    return object.__new__(Jitted)


def _bind(method: Jitted, instance: Any) -> Jitted:
    """The object holds no part of the result, so its copies compute with themselves."""
    bound = _restore()
    bound.__dict__ = method.__dict__.copy()
    bound.__wrapped__ = types.MethodType(method.__wrapped__, instance)
    bound._binding = method, instance
    return bound


def jit(
    function: Callable[..., Any] | None = None,
    *,
    memory_limit: int | str | None = None,
    tuning: _tuning.Path | None = None,
    reassociate: bool | None = None,
) -> Any:
    """Compiles a function of arrays into fused kernels.

    The function is traced once for each layout of its arrays. It may use
    operators, `None` indexing, reshapes, `einsum`, reductions and the package's
    math functions, and returns one array or a tuple. Python floats are given by
    each call. Integers, strings, tuples and keywords are fixed in the kernel, as are
    the values that the function reads from outside. If one changes, it is traced again.

    `memory_limit` is the most bytes of workspace, and `tuning` a file of schedules
    that `einsum-compile --tune` wrote. `reassociate` says whether contractions that
    were written apart, as in `(a @ b) @ x`, may be regrouped. By default they are
    only in float64, complex128 and integers.
    """
    if function is None:
        return functools.partial(
            jit, memory_limit=memory_limit, tuning=tuning, reassociate=reassociate
        )
    if not callable(function):
        raise TypeError(f"jit takes a function, not {type(function).__name__}")
    return Jitted(function, memory_limit, tuning, reassociate)
