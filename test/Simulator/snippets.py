"""Runs a few lines of PTX inside a standard kernel.

The kernel gives them these registers, and free ones named r0, d0, h0 and p0 up:

    t, block          the thread's and the block's number
    first, warp0      whether it is thread 0, and whether it is in warp 0
    in, out, s        the input, the uninitialised output, and shared memory
    in4, out4, s4     those addresses plus 4 t, and likewise with 16 t
    map               a tensor map of the input as 64 x 64 words, in boxes of 8 x 32
"""

import numpy as np

WORDS = 4096
HEAD = """\
.version 8.8
.target {target}
.address_size 64
.extern .shared .align 1024 .b8 memory[];
.visible .entry k(.param .u64 a, .param .u64 b, .param .align 64 .b8 c[128])
{directives}
{{
.reg .pred p<8>, first, warp0;
.reg .b16 h<8>;
.reg .b32 r<32>, t, block, s, s4, s16;
.reg .b64 d<16>, in, in4, in16, out, out4, out16, map;
mov.u32 t, %tid.x;
mov.u32 block, %ctaid.x;
setp.eq.u32 first, t, 0;
setp.lt.u32 warp0, t, 32;
ld.param.u64 in, [a];
ld.param.u64 out, [b];
mov.u64 map, c;
cvta.param.u64 map, map;
mov.u32 s, memory;
mad.lo.u32 s4, t, 4, s;
mad.lo.u32 s16, t, 16, s;
mad.wide.u32 in4, t, 4, in;
mad.wide.u32 in16, t, 16, in;
mad.wide.u32 out4, t, 4, out;
mad.wide.u32 out16, t, 16, out;
"""
FIRST_LINE = HEAD.count("\n") + 1
HEAD_INSTRUCTIONS = HEAD[HEAD.index("mov.u32 t") :].count(";")


def module(body, target="sm_90a", directives=""):
    return HEAD.format(target=target, directives=directives) + body + "\nret;\n}\n"


def run(device, body, threads=64, grid=1, shared=8192, directives="", cluster=None):
    """Gives the output and the counters. Word i of the input is i."""
    ptx = module(body, device.target, directives)
    source = device.put(np.arange(WORDS, dtype=np.uint32).reshape(64, 64))
    result = device.empty(WORDS, np.uint32)
    has_maps = int(device.target[3:].rstrip("a")) >= 90
    tensor = device.tensor_map(source, (8, 32)) if has_maps else np.zeros(128, "u1")
    function = device.function(device.load(ptx), "k")
    device.allow_shared(function, shared)
    arguments = [source, result, tensor]
    counters = device.launch(function, grid, threads, arguments, shared, cluster)
    return result.get(), counters
