"""A function under jit follows the values that it reads beside its arrays."""

import collections
import copy
import dataclasses
import enum
import functools
import gc
import itertools
import logging
import math
import os
import pickle
import random
import sys
import types
import weakref

import einsumc
import numpy as np
import pytest

X = np.arange(1.0, 5.0)
SCALE = 2
SETTINGS = types.ModuleType("settings")


@pytest.fixture
def x(isolated):
    """On the device, so that calls after the first take the warm path."""
    return einsumc.to_device(X)


def factor(result):
    (value,) = set(np.asarray(result) / X)
    return value


class Layer:
    scale = 2

    @einsumc.jit
    def forward(self, x):
        return x * self.scale


@einsumc.jit
def scaled(x):
    return x * SCALE


def helper():
    return SCALE


@functools.singledispatch
def dispatched(_):
    return SCALE


def from_import(x):
    from settings import scale

    return x * scale


class Slotted:
    __slots__ = ("scale",)

    def __init__(self):
        self.scale = 2

    @einsumc.jit
    def forward(self, x):
        return x * self.scale


@dataclasses.dataclass
class Record:
    scale: float = 2

    @property
    def computed(self):
        return self.scale + 0

    def __call__(self, x):
        return x * self.scale

    @einsumc.jit
    def forward(self, x):
        return self(x)


class Forwarding:
    def __init__(self):
        self._table = {"scale": 2}

    def __getattr__(self, name):
        return self._table[name]


class Shown:
    scale = 2

    def __repr__(self):
        return f"{self.scale}"


class Table(collections.abc.Mapping):
    scale = 2

    def __getitem__(self, key):
        return self.scale

    def __iter__(self):
        return iter([0])

    def __len__(self):
        return 1


class Builds:
    def __init__(self):
        self.value = SCALE


def set_global(value):
    globals()["SCALE"] = value


def ways_to_read():
    """Functions that multiply by 2, each with what changes that factor."""
    for name, function in {
        "global": lambda x: x * SCALE,
        "helper": lambda x: x * helper(),
        "nested jit": lambda x: scaled(x),
        "comprehension": lambda x: [x * SCALE for _ in range(1)][0],
        "constructor": lambda x: x * Builds().value,
        "globals()": lambda x: x * globals()["SCALE"],
        "library's decorator": np.errstate(all="ignore")(lambda x: x * SCALE),
        "singledispatch": lambda x: x * dispatched(0),
    }.items():
        yield name, function, set_global

    cell = 2

    def set_cell(value):
        nonlocal cell
        cell = value

    yield "closure", lambda x: x * cell, set_cell

    def default(x, by=2):
        return x * by

    def keyword(x, *, by=2):
        return x * by

    def attributed(x):
        return x * attributed.by

    attributed.by = 2
    yield "default", default, lambda v: setattr(default, "__defaults__", (v,))
    yield "keyword default", keyword, lambda v: keyword.__kwdefaults__.update(by=v)
    yield "function's attribute", attributed, lambda v: setattr(attributed, "by", v)

    set_module = functools.partial(setattr, SETTINGS, "scale")
    yield "module", lambda x: x * SETTINGS.scale, set_module
    yield "import", from_import, set_module

    def reading(name, read, make, change):
        holder = make()
        return name, lambda x: x * read(holder), functools.partial(change, holder)

    def assign(holder, value):
        holder.scale = value

    def first(holder, value):
        holder[0] = value

    def subclass():
        return type("Derived", (type("Base", (), {"scale": 2}),), {})

    for name, read, make in [
        ("attribute", lambda h: h.scale, Record),
        ("slot", lambda h: h.scale, Slotted),
        ("property", lambda h: h.computed, Record),
        ("getattr", lambda h: getattr(h, "sc" + "ale", 2), types.SimpleNamespace),
        ("asdict", lambda h: dataclasses.asdict(h)["scale"], Record),
        ("getattr by another name", lambda h, get=getattr: get(h, "scale"), Layer),
        ("field of a format", lambda h, text="{0.scale}": int(text.format(h)), Layer),
        ("str", lambda h: int(str(h)), Shown),
        ("f-string", lambda h: int(f"{h}"), Shown),
        ("inherited get", lambda h: h.get(0), Table),
        ("inherited values", lambda h: sum(h.values()), Table),
        ("shadowed class attribute", lambda h: h.scale, Layer),
        ("overridden class attribute", lambda h: h.scale, subclass),
    ]:
        yield reading(name, read, make, assign)
    for name, make in [
        ("list", lambda: [2]),
        ("dict", lambda: {0: 2}),
        ("deque", lambda: collections.deque([2])),
        ("UserDict", lambda: collections.UserDict({0: 2})),
        ("array", lambda: np.full(3, 2)),
        ("large array", lambda: np.full(100_000, 2)),
        ("long list", lambda: [2] * 10_000),
    ]:
        yield reading(name, lambda h: h[0], make, first)
    yield reading(
        "class of an object",
        lambda h: h.scale,
        lambda: subclass()(),
        lambda h, v: assign(type(h).__base__, v),
    )
    yield reading(
        "nested",
        lambda h: h.parts["a"][0].scale,
        lambda: types.SimpleNamespace(parts={"a": (Record(),)}),
        lambda h, v: assign(h.parts["a"][0], v),
    )
    yield reading(
        "__getattr__",
        lambda h: h.scale,
        Forwarding,
        lambda h, v: h._table.update(scale=v),
    )
    yield reading(
        "length", len, lambda: [0, 0], lambda h, v: h.__setitem__(slice(None), [0] * v)
    )
    yield reading(
        "environment",
        lambda h: int(h.get("JIT_TEST_SCALE", 2)),
        lambda: os.environ,
        lambda h, v: h.update(JIT_TEST_SCALE=str(v)),
    )
    for name, function in {
        "os.environ": lambda x: x * int(os.environ.get("JIT_TEST_SCALE")),
        "os.getenv": lambda x: x * int(os.getenv("JIT_TEST_SCALE")),
    }.items():
        yield name, function, lambda v: os.environ.update(JIT_TEST_SCALE=str(v))
    record, table = Record(), {0: 2}
    reference, get = weakref.ref(record), table.get
    change = functools.partial(assign, record)
    yield "weak reference", lambda x: x * reference().scale, change
    yield "callable object", record, change
    yield "partial", functools.partial(Record.__call__, record), change
    yield "method of a dict", lambda x: x * get(0), functools.partial(first, table)


@pytest.mark.parametrize(
    "function, change", [pytest.param(f, c, id=name) for name, f, c in ways_to_read()]
)
def test_a_changed_value_is_seen(function, change, x, monkeypatch):
    monkeypatch.setitem(sys.modules, "settings", SETTINGS)
    monkeypatch.setattr(SETTINGS, "scale", 2, raising=False)
    monkeypatch.setenv("JIT_TEST_SCALE", "2")
    jitted = einsumc.jit(function)
    assert [factor(jitted(x)) for _ in range(2)] == [2, 2]
    for value in [3, 2]:
        change(value)
        seen = [factor(jitted(x)) for _ in range(2)]
        change(2)
        assert seen == [value] * 2


def test_compile_sees_a_changed_value():
    layer = Layer()
    before = layer.forward.compile(X)
    layer.scale = 3
    assert [factor(k(X)) for k in (before, layer.forward.compile(X))] == [2, 3]


def test_a_changed_function_is_seen(x):
    class Mode(enum.Enum):
        ON, OFF = 1, 2

    unset = object()
    box = types.SimpleNamespace(step=lambda x: x * 2, mode=Mode.ON, mark=object())

    @einsumc.jit
    def function(x):
        return box.step(x) if box.mode is Mode.ON and box.mark is not unset else +x

    seen = []
    for change in [
        {},
        {"step": lambda x: x * 3},
        {"mode": Mode.OFF},
        {"mode": Mode.ON},
        {"mark": unset},
    ]:
        vars(box).update(change)
        seen.append(factor(function(x)))
    assert seen == [2, 3, 1, 3, 1]


def test_a_namespace_that_is_compared_whole_is_watched(x):
    options, usual = (types.SimpleNamespace(mode=1) for _ in range(2))
    function = einsumc.jit(lambda x: x * (2 if options == usual else 3))
    assert factor(function(x)) == 2
    options.mode = 0
    assert factor(function(x)) == 3


def test_what_no_guard_sees_is_read_by_every_call(x):
    numbers, generator = itertools.cycle([2, 3]), np.random.default_rng(0)
    function = einsumc.jit(lambda x: x * next(numbers))
    assert [factor(function(x)) for _ in range(4)] == [2, 3, 2, 3]
    for draw in [
        lambda x: x * random.choice([2, 3]),
        lambda x: x * int(np.random.randint(2, 4)),
        lambda x: x * int(generator.integers(2, 4)),
    ]:
        function = einsumc.jit(draw)
        assert {factor(function(x)) for _ in range(40)} == {2, 3}


def test_a_function_may_change_what_it_reads(x):
    class Alternating:
        is_odd = False

        @einsumc.jit
        def forward(self, x):
            self.is_odd ^= True
            return x * (2 if self.is_odd else 3)

    layer = Alternating()
    assert [factor(layer.forward(x)) for _ in range(6)] == [2, 3] * 3


def test_other_changes_cause_no_trace(x):
    log, counts, total = [], {"traces": 0}, 0
    logger = logging.getLogger(__name__)

    @dataclasses.dataclass
    class Model:
        weight: np.ndarray
        step: int = 0
        calls: int = 0

        @einsumc.jit
        def forward(self, x, *, activation=np.abs):
            nonlocal total
            total += 1
            counts["traces"] += 1
            self.calls += 1
            log.append(x.shape)
            logger.debug("tracing")
            return activation(x * math.sqrt(self.weight.shape[0])).astype(np.float64)

    model = Model(np.zeros((4, 100_000)))
    for model.step in range(3):
        model.weight += 1
        assert factor(model.forward(x)) == 2
        assert model.forward(x[:2]).shape == (2,)
    assert (len(log), counts["traces"], total, model.calls) == (2, 2, 2, 2)


@pytest.mark.parametrize("kind", [Layer, Slotted, Record])
@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda o: pickle.loads(pickle.dumps(o))]
)
def test_a_copy_computes_with_itself(kind, duplicate, x):
    first = kind()
    first.forward(x)
    second = duplicate(first)
    second.scale = 3
    assert [factor(o.forward(x)) for o in (second, first, second)] == [3, 2, 3]


def test_jitted_functions_are_copied_and_pickled(x):
    assert pickle.loads(pickle.dumps(scaled)) is scaled is copy.deepcopy(scaled)
    first = Record()
    first.fused, first.method = einsumc.jit(first.__call__), first.forward
    first.fused(x)
    for second in [copy.deepcopy(first), pickle.loads(pickle.dumps(first))]:
        second.scale = 3
        calls = second.fused, second.method, first.fused, first.method
        assert [factor(call(x)) for call in calls] == [3, 3, 2, 2]


def test_methods_of_every_kind(x):
    class Derived(Layer):
        def forward(self, x):
            return np.asarray(super().forward(x)) * 10

        @einsumc.jit
        def both(self, x):
            return Layer.forward(self, x) + super().forward(x)

        @classmethod
        @einsumc.jit
        def of_class(cls, x):
            return x * cls.scale

        @staticmethod
        @einsumc.jit
        def static(x):
            return x * 2

    class Tripling(Derived):
        scale = 3

    for layer in [Derived(), Tripling()] * 2:
        calls = layer.forward, layer.both, layer.of_class, layer.static
        expected = [10 * layer.scale, 2 * layer.scale, layer.scale, 2]
        assert [factor(call(x)) for call in calls] == expected
        assert factor(Layer.forward(layer, x)) == layer.scale


def test_objects_are_not_kept_alive(x):
    layer = Layer()
    layer.forward(x)
    reference = weakref.ref(layer)
    gc.disable()
    try:
        del layer
        assert reference() is None
    finally:
        gc.enable()


@dataclasses.dataclass(frozen=True)
class Frozen:
    scale: float


@pytest.mark.parametrize(
    "wrap, unwrap",
    [
        (lambda v: v, lambda v: v),
        (lambda v: ((v,),), lambda v: v[0][0]),
        (lambda v: frozenset([v]), max),
        (lambda v: [v], max),
        (Frozen, lambda v: v.scale),
        (lambda v: lambda: v, lambda v: v()),
    ],
)
def test_equal_fixed_arguments_are_told_apart(wrap, unwrap):
    def function(x, *, by):
        return x * unwrap(by)

    small, jitted = np.array([100], "int8"), einsumc.jit(function)
    for value in [2, 2.0, np.int16(2), 0.0, -0.0, 2]:
        result = np.asarray(jitted(einsumc.to_device(small), by=wrap(value)))
        assert repr(result) == repr(function(small, by=wrap(value)))


def test_an_object_may_be_an_argument(x):
    record, function = Record(), einsumc.jit(lambda record, x: x * record.scale)
    for record.scale in [2, 3, 2]:
        assert factor(function(record, x)) == record.scale


def test_results_keep_their_container(x):
    Pair = collections.namedtuple("Pair", "first second")
    for make in [lambda y: [y], lambda y: (y,), lambda y: Pair(y, y)]:
        function = einsumc.jit(lambda x, make=make: make(x * 2) if x.size > 2 else +x)
        for _ in range(2):
            assert type(function(x)) is type(make(0)) and factor(function(x)[0]) == 2
            assert function(x[:2]).shape == (2,)


def test_a_parameter_named_device_gets_its_value():
    function = einsumc.jit(lambda x, device=None: x * (2 if device else 3))
    assert factor(function(X, device="sim")) == 2
