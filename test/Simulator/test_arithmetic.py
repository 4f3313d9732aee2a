"""Scalar instructions against exact integer and rational arithmetic."""

import itertools
import math
import random
from fractions import Fraction

import numpy as np
import pytest
import snippets

# The bits of the exponent and of the fraction.
FORMATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}
MODES = ["rn", "rz", "rm", "rp"]
COUNT = 256


def width(name):
    return 32 if name == "tf32" else int(name.lstrip("bsuf"))


def execute(device, instruction, result_bits, source_bits, rows):
    """Runs `instruction d, x0, x1, ...` on each row of bit patterns."""
    names = [f"x{index}" for index in range(len(source_bits))]
    if ";" not in instruction:
        instruction += f" d, {', '.join(names)};"
    loads = "".join(
        f".reg .b{bits} {name}; ld.global.b{bits} {name}, [row+{8 * index}];\n"
        for index, (name, bits) in enumerate(zip(names, source_bits))
    )
    ptx = f""".version 8.8\n.target {device.target}\n.address_size 64
        .visible .entry k(.param .u64 table) {{
        .reg .b64 row; .reg .b32 t; .reg .pred p; .reg .b{result_bits} d;
        mov.u32 t, %tid.x; ld.param.u64 row, [table]; mad.wide.u32 row, t, 40, row;
        {loads} {instruction} st.global.b{result_bits} [row+32], d; }}"""
    table = device.put(np.array([[*row] + [0] * (5 - len(row)) for row in rows], "u8"))
    device.launch(device.function(device.load(ptx), "k"), 1, len(rows), [table])
    return table.get()[:, 4].tolist()


def samples(names):
    """Edge values and random ones, as bits. Floats are finite."""
    generator = random.Random(0)

    def one(name):
        bits = width(name)
        if name not in FORMATS:
            edges = [0, 1, 2, -1, -2, bits - 1, bits, bits + 1, 1 << bits - 1]
            noise = generator.getrandbits(generator.choice([5, bits // 2, bits, bits]))
            return (
                generator.choice([*edges, (1 << bits - 1) - 1, *[noise] * 10]) % 2**bits
            )
        exponent_bits, fraction_bits = FORMATS[name]
        bias = 2 ** (exponent_bits - 1) - 1
        near = bias + generator.randint(-3, 12)
        exponent = generator.choice(
            [0, 1, 2 * bias, generator.randint(0, 2 * bias), *[near] * 6]
        )
        # Trailing zeros make ties.
        zeros = generator.choice([0, generator.randint(0, fraction_bits)])
        fraction = generator.getrandbits(fraction_bits) >> zeros << zeros
        return (
            generator.getrandbits(1) << bits - 1 | exponent << fraction_bits | fraction
        )

    return [[one(name) for name in names] for _ in range(COUNT)]


def value(bits, name):
    if name not in FORMATS:
        return bits - (bits >> width(name) - 1 << width(name) if name[0] == "s" else 0)
    exponent_bits, fraction_bits = FORMATS[name]
    exponent = bits >> fraction_bits & 2**exponent_bits - 1
    significand = bits % 2**fraction_bits + (2**fraction_bits if exponent else 0)
    scale = max(exponent, 1) - (2 ** (exponent_bits - 1) - 1) - fraction_bits
    return (-1) ** (bits >> width(name) - 1) * significand * Fraction(2) ** scale


def to_integer(exact, mode):
    return {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}[mode](
        exact
    )


def rounded(exact, name, mode):
    """The bits of a number that is not zero."""
    exponent_bits, fraction_bits = FORMATS[name]
    least = 2 - 2 ** (exponent_bits - 1)
    exact = Fraction(exact)
    exponent = exact.numerator.bit_length() - exact.denominator.bit_length()
    exponent = max(exponent - (abs(exact) < Fraction(2) ** exponent), least)
    units = abs(to_integer(exact / Fraction(2) ** (exponent - fraction_bits), mode))
    infinity = 2**exponent_bits - 1 << fraction_bits
    overflows = mode in ("rn", "rm" if exact < 0 else "rp")
    magnitude = min(
        (exponent - least << fraction_bits) + units, infinity - (not overflows)
    )
    return (exact < 0) << width(name) - 1 | magnitude


def check(device, instruction, result, sources, function, mode="rn"):
    """`function` gives None where the result is not defined."""
    rows = samples(sources)
    actual = execute(device, instruction, width(result), [*map(width, sources)], rows)
    compared = 0
    for row, bits in zip(rows, actual):
        exact = function(*map(value, row, sources))
        if exact is None or (result in FORMATS and exact == 0):
            continue
        floating = result in FORMATS
        expected = (
            rounded(exact, result, mode) if floating else exact % 2 ** width(result)
        )
        assert bits == expected, f"{instruction} of {list(map(hex, row))}"
        compared += 1
    assert compared > COUNT / 2


@pytest.mark.parametrize("name", [s + n for s in "su" for n in ("16", "32", "64")])
def test_integers(device, name):
    bits, two = width(name), [name, name]

    def quotient(a, b):
        return math.trunc(Fraction(a, b)) if b else None

    for opcode, sources, function in [
        ("add", two, lambda a, b: a + b),
        ("sub", two, lambda a, b: a - b),
        ("mul.lo", two, lambda a, b: a * b),
        ("mul.hi", two, lambda a, b: a * b >> bits),
        ("mad.lo", [name] * 3, lambda a, b, c: a * b + c),
        ("mad.hi", [name] * 3, lambda a, b, c: (a * b >> bits) + c),
        ("div", two, quotient),
        ("rem", two, lambda a, b: a - b * quotient(a, b) if b else None),
        ("min", two, min),
        ("max", two, max),
        ("shr", [name, "u32"], lambda a, b: a >> min(b, bits)),
    ]:
        check(device, f"{opcode}.{name}", name, sources, function)
    compare = f"setp.lt.{name} p, x0, x1; selp.u32 d, 1, 0, p;"
    check(device, compare, "u32", two, lambda a, b: a < b)
    check(device, f"shl.b{bits}", name, [name, "u32"], lambda a, b: a << min(b, bits))
    if name[0] == "s":
        check(device, f"abs.{name}", name, [name], abs)
        check(device, f"neg.{name}", name, [name], lambda a: -a)
    if bits < 64:
        wide = f"{name[0]}{2 * bits}"
        check(device, f"mad.wide.{name}", wide, [*two, wide], lambda a, b, c: a * b + c)
    for other in ["s16", "u32", "s64", "u64"]:
        check(device, f"cvt.{other}.{name}", other, [name], lambda a: a)
        check(
            device,
            f"cvt.sat.{other}.{name}",
            other,
            [name],
            lambda a, to=other: clamp(a, to),
        )


def clamp(number, name):
    low = -(2 ** (width(name) - 1)) if name[0] == "s" else 0
    return min(max(number, low), low + 2 ** width(name) - 1)


def pieces(word, name):
    bits = width(name)
    return [value(word >> at & 2**bits - 1, name) for at in range(0, 32, bits)]


def packed(function, name):
    def apply(a, b):
        low, high = map(function, pieces(a, name), pieces(b, name))
        return low % 65536 | high << 16

    return apply


def permute(a, b, selectors):
    chosen = [selectors >> at & 15 for at in range(0, 16, 4)]
    bytes_ = [(b << 32 | a) >> 8 * (s & 7) & 255 for s in chosen]
    spread = [(x >> 7) * 255 if s & 8 else x for x, s in zip(bytes_, chosen)]
    return int.from_bytes(bytes(spread), "little")


BIT_OPERATIONS = {
    "popc.b32": lambda a: a.bit_count(),
    "clz.b32": lambda a: 32 - a.bit_length(),
    "bfind.u32": lambda a: a.bit_length() - 1,
    "brev.b32": lambda a: int(f"{a:032b}"[::-1], 2),
    "bfe.u32": lambda a, b, c: a >> b % 256 & 2 ** (c % 256) - 1,
    "bfi.b32": lambda a, b, c, e: (
        b ^ (b ^ a << c % 256) & 2 ** (e % 256) - 1 << c % 256
    ),
    "shf.l.wrap.b32": lambda a, b, c: (b << 32 | a) << c % 32 >> 32,
    "shf.r.clamp.b32": lambda a, b, c: (b << 32 | a) >> min(c, 32),
    "lop3.b32 d, x0, x1, x2, 0xCA;": lambda a, b, c: a & b | ~a & c,
    "prmt.b32": permute,
    "bmsk.clamp.b32": lambda a, b: 2 ** min(b, 32) - 1 << min(a, 32),
    "szext.wrap.s32": lambda a, b: b % 32 and value(a % 2 ** (b % 32), f"s{b % 32}"),
    "szext.clamp.u32": lambda a, b: a % 2 ** min(b, 32),
    "mul24.lo.u32": lambda a, b: a % 2**24 * (b % 2**24),
    "dp4a.s32.u32": lambda a, b, c: c + int(np.dot(pieces(a, "s8"), pieces(b, "u8"))),
    "add.s16x2": packed(lambda a, b: a + b, "s16"),
    "min.u16x2": packed(min, "u16"),
    "max.relu.s16x2": packed(lambda a, b: max(a, b, 0), "s16"),
    "add.cc.u32 d, x0, x1; addc.u32 d, x2, 0;": lambda a, b, c: c + (a + b >> 32),
    "sub.cc.u32 d, x0, x1; subc.u32 d, x2, 0;": lambda a, b, c: c - (a < b),
    """and.b32 x0, x0, 1; list: .branchtargets even, odd; brx.idx x0, list;
    odd: neg.s32 x1, x1; even: mov.b32 d, x1;""": lambda a, b: -b if a & 1 else b,
}


def test_bit_operations(device):
    for instruction, function in BIT_OPERATIONS.items():
        sources = ["u32"] * function.__code__.co_argcount
        check(device, instruction, "u32", sources, function)


ARITHMETIC = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "fma": lambda a, b, c: a * b + c,
}
DIVISION = {"div": lambda a, b: b and a / b, "rcp": lambda a: a and 1 / a}


@pytest.mark.parametrize(
    "name, mode",
    [("f16", "rn"), ("bf16", "rn"), *itertools.product(["f32", "f64"], MODES)],
)
def test_rounding(device, name, mode):
    for opcode, function in (
        ARITHMETIC | (DIVISION if width(name) > 16 else {})
    ).items():
        sources = [name] * function.__code__.co_argcount
        check(device, f"{opcode}.{mode}.{name}", name, sources, function, mode)


@pytest.mark.parametrize("name, mode", [*itertools.product(FORMATS, MODES)])
def test_conversions(device, name, mode):
    for source in ["f32", "f64", "s32", "u64", "s64"]:
        if source not in FORMATS or width(source) > width(name):
            check(
                device, f"cvt.{mode}.{name}.{source}", name, [source], lambda a: a, mode
            )
    for to in ["s16", "s32", "u32", "s64", "u64"]:
        instruction = f"cvt.{mode}i.{to}.{name}"
        check(
            device,
            instruction,
            to,
            [name],
            lambda a, to=to: clamp(to_integer(a, mode), to),
        )
    if name != "f64":
        check(device, f"cvt.f64.{name}", "f64", [name], lambda a: a)


@pytest.mark.parametrize("name, mode", [*itertools.product(["f16", "bf16"], MODES)])
def test_mixed_precision(open_device, name, mode):
    device = open_device("sm_100")
    for opcode in ["add", "sub", "fma"]:
        sources = [name] * (2 if opcode == "fma" else 1) + ["f32"]
        check(
            device,
            f"{opcode}.{mode}.f32.{name}",
            "f32",
            sources,
            ARITHMETIC[opcode],
            mode,
        )


@pytest.mark.parametrize(
    "name, opcode", [*itertools.product(["f16", "bf16", "f32"], ARITHMETIC)]
)
def test_packed_is_two_scalars(open_device, name, opcode):
    device, bits = open_device("sm_100"), width(name)
    count = ARITHMETIC[opcode].__code__.co_argcount
    rows = samples([name] * count)
    singles = execute(device, f"{opcode}.rn.{name}", bits, [bits] * count, rows)
    joined = [[a | b << bits for a, b in zip(*pair)] for pair in zip(rows, rows[::-1])]
    pairs = execute(
        device, f"{opcode}.rn.{name}x2", 2 * bits, [2 * bits] * count, joined
    )
    assert pairs == [a | b << bits for a, b in zip(singles, singles[::-1])]


ONE, NAN, INFINITY, MINUS = 0x3F800000, 0x7FFFFFFF, 0x7F800000, 0x80000000


@pytest.mark.parametrize(
    "instruction, sources, expected",
    [
        ("sub.rn.f32", [ONE, ONE], 0),
        ("sub.rm.f32", [ONE, ONE], MINUS),
        ("sub.f32", [INFINITY, INFINITY], NAN),
        ("add.ftz.f32", [1, 1], 0),
        ("mul.ftz.f32", [0x00800000, 0x3F000000 | MINUS], MINUS),
        ("add.sat.f32", [ONE, ONE], ONE),
        ("add.sat.f32", [NAN, ONE], 0),
        ("min.f32", [NAN, ONE], ONE),
        ("min.NaN.f32", [ONE, 0x7FC00000], NAN),
        ("min.f32", [0, MINUS], MINUS),
        ("max.f32", [MINUS, 0], 0),
        ("min.xorsign.abs.f32", [MINUS | 0x7F800000, ONE], MINUS | ONE),
        ("min.xorsign.abs.f32", [NAN, ONE], ONE),
        ("max.xorsign.abs.f32", [MINUS | ONE, MINUS], ONE),
        ("copysign.f32", [MINUS, ONE], MINUS | ONE),
        ("sqrt.rp.f32", [0x40000000], 0x3FB504F4),
        ("sqrt.rn.f32", [0x40000000], 0x3FB504F3),
        ("cvt.rna.tf32.f32", [ONE | 0x1000], ONE | 0x2000),
        ("cvt.rn.tf32.f32", [ONE | 0x1000], ONE),
        ("cvt.rn.f16x2.f32", [ONE, MINUS], 0x3C008000),
        ("cvt.rn.bf16x2.f32", [NAN, 0x7F7FFFFF], 0x7FFF7F80),
        ("cvt.rn.satfinite.bf16x2.f32", [0, 0x7F7FFFFF], 0x7F7F),
        ("cvt.rzi.s32.f32", [NAN], 0),
        ("cvt.rni.f32.f32", [0x40200000], 0x40000000),
        ("setp.ne.f32 p, x0, x0; selp.u32 d, 1, 0, p;", [NAN], 0),
        ("setp.neu.f32 p, x0, x0; selp.u32 d, 1, 0, p;", [NAN], 1),
    ],
)
def test_special_values(device, instruction, sources, expected):
    assert execute(device, instruction, 32, [32] * len(sources), [sources]) == [
        expected
    ]


@pytest.mark.parametrize(
    "space, at, expected", [("global", "in", 0), ("shared", "s", 2)]
)
def test_atomic_sum_of_subnormals(device, space, at, expected):
    body = f"""st.{space}.u32 [{at}], 1; red.{space}.add.f32 [{at}], 0f00000001;
        ld.{space}.u32 r0, [{at}]; st.global.u32 [out], r0;"""
    assert snippets.run(device, body, threads=1)[0][0] == expected


def test_half_zero_keeps_its_sign_when_rounding_down(open_device):
    body = "mov.b16 h0, 0; add.rm.f32.f16 r0, h0, 0f00000000; st.global.u32 [out], r0;"
    assert snippets.run(open_device("sm_100"), body, threads=1)[0][0] == 0
