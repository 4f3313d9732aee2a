"""The inputs that each fuzzer starts from. Each function takes the build folder."""

import io
import json
import re
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

TESTS = Path(__file__).resolve().parents[1]
sys.path.append(str(TESTS / "Simulator"))

import ptx_text  # noqa: E402
import snippets  # noqa: E402
from test_faults import FAULTS  # noqa: E402

Seeds = Iterator[str | bytes]

COMMANDS = [
    "ij,jk->ik --shapes 256x128,128x512 --dtype f16 --target sm_90a",
    "ij,jk->ik --shapes 256x128,128x512 --dtype f16 --target sm_80",
    "ij,jk->ik --shapes 33x17,17x9 --dtype f64 --target sm_75",
    "ij,jk,kl->il --shapes 4096x32,32x4096,4096x32 --dtype f16 --target sm_80",
    "ij->i --shapes ?x5001 --dtype c64 --target sm_80",
    "ij->ji --shapes 33x? --dtype i8 --target sm_80",
]
SCHEDULES = [
    "scalar axes=p64:0,p64:1",
    "scalar axes=n16:1,m1:0,k7:2 lanes=a0,c2,a1,a2,a3 warps=c1,c0 split=2",
    "scalar axes=p32:1,p32:0,k8:2 lanes=a0,a1,a2,b0,_ warps=b1 staged=0,1,2",
    "mma.m16n8k16.f16 axes=n128:1,m64:0,k32:2 m=b0,b1,b2,b3 n=a0,a3,a4 "
    "k=c0,c1,c2,c3 warps=a5,a6 staged=0,1,2 stages=3 resident=2",
    "wgmma.m64k16.f16 axes=m128:0,n256:1,k64:2 m=a0,a1,a2,a3 n=b0,b1,b2 "
    "k=c0,c1,c2,c3 warps=a4,a5,a6 staged=0,1,2 stages=3 cluster=2",
]
# What neither the compiler nor the faulty kernels use.
DECLARATIONS = """\
.version 8.8
.target sm_100, debug
.address_size 64
.file 1 "a.cu"
.global .align 8 .u32 table[2][2] = {{1, 0x2}, {03, -4}};
.const .f32 half = 0f3F000000;
.shared .v2 .f64 pair;
.func (.param .b32 y) twice(.param .b32 x) {
.reg .b32 r; ld.param.b32 r, [x]; add.s32 r, r, r; st.param.b32 [y], r; ret;
}
.entry k(.param .u64 .ptr.global.align 16 a) .reqntid 32, 2 .reqnctapercluster 2 {
.reg .b32 r<4>; .reg .f64 d; .reg .pred p; .local .b8 stack[16];
.loc 1 2 3
.pragma "nounroll";
{ .param .b32 x; .param .b32 y; @!p call.uni (y), twice, (x); }
targets: .branchtargets one, two;
brx.idx r0, targets;
one: ld.global.u32 r1, [table+4]; mov.f64 d, 1.5e-3; /* c */
two: mov.u32 r2, %clock; exit;
}
.section .debug_info { .b8 1 }
"""
ARITHMETIC = """\
fma.rn.ftz.sat.f32 r0, r1, r2, 0f3F800000; div.rz.f64 d0, d1, d2;
ex2.approx.f16x2 r0, r1; max.NaN.bf16 h0, h1, h2; testp.finite.f32 p0, r0;
cvt.rni.sat.s8.f32 r0, r1; cvt.rn.bf16x2.f32 r0, r1, r2; cvt.rna.tf32.f32 r0, r1;
mad.hi.cc.u32 r0, r1, r2, r3; addc.u64 d0, d1, 1; dp4a.u32.s32 r0, r1, r2, r3;
lop3.b32 r0, r1, r2, r3, 0x96; prmt.b32 r0, r1, r2, r3; bfe.s64 d0, d1, 1, 2;
shf.l.wrap.b32 r0, r1, r2, r3; selp.b16 h0, h1, h2, p0; mov.b64 {r0, _}, d0;
setp.ltu.and.f32 p0|p1, r0, r1, !p2; vote.sync.ballot.b32 r0, p0, -1;
redux.sync.min.s32 r0, r1, -1; elect.sync r0|p0, -1; cvta.to.shared.u64 d0, d1;
atom.global.cas.b64 d0, [out], d1, d2; red.shared.add.noftz.f16x2 [s], r0;
"""


def compile_each(build_dir: Path, *options: str) -> Iterator[list[Path]]:
    """The files that einsum-compile writes for each command."""
    for command in COMMANDS:
        with tempfile.TemporaryDirectory() as folder:
            program = build_dir / "bin" / "einsum-compile"
            arguments = [*command.split(), *options, "-o", folder]
            subprocess.run([program, *arguments], check=True)
            yield sorted(Path(folder).iterdir())


def subscripts(build_dir: Path) -> Seeds:
    yield from ("...ij, jλ->...λi|7x3x5,?x1", "ii,->|?x3,", "a→b…")
    yield f"a...,...b,...|2x1x4,4x3,{2**58}"
    # A generated equation, whose labels include the wide spaces.
    labels = "".join(map(chr, range(0x1100, 0x2200)))
    terms = re.findall(".{64}", labels)
    yield ",".join(terms) + "->"
    yield f"{terms[0]}|{'x'.join('1' * 64)}"


def spelling(build_dir: Path) -> Seeds:
    yield from (word for command in COMMANDS for word in command.split()[2::2])
    yield "7x3x5, ?(typical=4, multiple_of=2)×1;?8*3,scalar,()"
    yield from ("sm_90a, compute_80;12.0", "1.5e3 GiB", "torch.complex64", "3xTF32")
    yield from SCHEDULES


def source(build_dir: Path) -> Seeds:
    yield '\ufeff#a = affine_map<(i) -> (i)>\r\n!b = [#a, "\\""] // c\nf {#a}'
    yield from (path.read_bytes() for path in sorted(TESTS.glob("*/Inputs/*.mlir")))


def npy(build_dir: Path) -> Seeds:
    shapes = [(), (3,), (2, 3), (2, 0, 5), (2, 1, 3)]
    types = "? i1 >i2 <u4 >i8 <f2 >f4 <f8 >c8 <c16 V2 i1,i1".split()
    for number, name in enumerate(types):
        dtype, shape = np.dtype(name), shapes[number % len(shapes)]
        data = bytes(range(int(np.prod(shape)) * dtype.itemsize))
        array = np.frombuffer(data, dtype).reshape(shape, order="CF"[number % 2])
        file = io.BytesIO()
        np.lib.format.write_array(file, array, version=(1 + number % 3, 0))
        yield file.getvalue()


def tuning(build_dir: Path) -> Seeds:
    yield (TESTS / "Suites" / "Inputs" / "tuning-v1.json").read_bytes()
    for schedule in SCHEDULES:
        yield json.dumps({"version": 1, "winners": {"": {"schedule": schedule}}})


def ptx(build_dir: Path) -> Seeds:
    yield DECLARATIONS
    yield from (path.read_bytes() for path in sorted(TESTS.glob("*/Inputs/*.ptx")))
    head = snippets.HEAD[: snippets.HEAD.index("mov.")]
    for body in [*ARITHMETIC.splitlines(), *(fault.body("-") for fault in FAULTS)]:
        yield head.format(target="sm_90a", directives="") + body + "\n}"
    # One instruction of each kind keeps the compiler's modules short.
    for (path,) in compile_each(build_dir, "--emit=ptx"):
        text = path.read_text()
        statements = list(ptx_text.statements(text))
        repeats = {*statements} - {*{s.mnemonic: s for s in statements}.values()}
        yield re.sub(r"\s*\n\s*", "\n", ptx_text.replace(text, repeats, lambda _: ""))


def encode_string(text: bytes) -> bytes:
    """As a package stores one: twice the length in LEB128, then the bytes."""
    rest, length = 2 * len(text), bytearray()
    while rest >= 0x80:
        length.append(rest & 0x7F | 0x80)
        rest >>= 7
    return bytes([*length, rest]) + text


def find_strings(contents: bytes, start: bytes) -> Iterator[bytes]:
    """What may be a string of 64 bytes or more that starts with this pattern."""
    for match in re.finditer(rb"[\x80-\xff]{1,2}[\x01-\x7f](?=%s)" % start, contents):
        length = sum((byte & 0x7F) << 7 * i for i, byte in enumerate(match[0])) // 2
        yield contents[match.end() : match.end() + length]


def package(build_dir: Path) -> Seeds:
    frozen = [
        TESTS / "Plan/Inputs/package-v1.bin",
        TESTS / "Plan/Inputs/package-v3.bin",
        TESTS / "Python/Inputs/kernel-v1.einsum",
    ]
    compiled = compile_each(build_dir, "--emit=package", "--cubins=never")
    files = [path.read_bytes() for path in frozen]
    files += [path.read_bytes() for (path,) in compiled]
    yield files[0]
    for file in files:
        contents = zlib.decompress(file[32:])
        # Only the kernels' parameters are read, and the rest would hide the plan.
        for text in find_strings(contents, rb"//|\.version"):
            entries = b"\n".join(re.findall(rb"\.entry[^)]*\) ?", text)) + b"{}"
            contents = contents.replace(encode_string(text), encode_string(entries))
        yield contents
        steps = find_strings(contents, rb"[\x02\x04]")
        yield from (step for step in steps if b"axes=" in step)
