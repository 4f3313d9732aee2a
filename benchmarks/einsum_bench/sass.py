"""Finds a kernel's main loop in its SASS, and counts it."""

import math
import re
from dataclasses import dataclass

INSTRUCTION = re.compile(r"^\s*/\*([0-9a-f]{4,})\*/\s+(?:@!?U?P\w+\s+)?(\S+?)(\s.*)?;")
WARP = 32
#: The most instructions in a loop that only waits.
SPIN = 6
SCALAR_MULTIPLY_ADDS = {"FFMA": 1, "DFMA": 1, "HFMA2": 2, "IDP": 4}


@dataclass(frozen=True)
class Loop:
    instructions: int
    #: How many of the instructions are multiply-adds, and their FLOPs for a warp.
    arithmetic: int
    flops: int

    @property
    def instructions_per_mflop(self) -> float:
        return 1e6 * self.instructions / self.flops


def flops_of(opcode: str) -> int:
    """For one warp, which does a quarter of a warpgroup's instruction."""
    name, *modifiers = opcode.split(".")
    if not name.endswith("MMA"):
        # HFMA2.MMA is how ptxas moves a constant on an idle pipe.
        return 0 if "MMA" in modifiers else 2 * WARP * SCALAR_MULTIPLY_ADDS.get(name, 0)
    shape = re.fullmatch(r"(\d+)x(\d+)x(\d+)|(16|8)(8)(\d+)", modifiers[0])
    if not shape:
        raise ValueError(f"the shape of {opcode} is unknown")
    volume = math.prod(int(extent) for extent in shape.groups() if extent)
    return 2 * volume // (4 if name.endswith("GMMA") else 1)


def loops_of(function: str) -> list[Loop]:
    """The loops with arithmetic that hold no other such loop."""
    code = [match for match in map(INSTRUCTION.match, function.splitlines()) if match]
    place = {int(match[1], 16): index for index, match in enumerate(code)}
    flops = [flops_of(match[2]) for match in code]
    branches = {
        index: place[int(target[1], 16)]
        for index, match in enumerate(code)
        if match[2].startswith("BRA")
        and (target := re.search(r"0x([0-9a-f]+)\s*$", match[3] or ""))
    }
    spans = [
        (begin, end + 1)
        for end, begin in branches.items()
        if any(flops[begin:end])
        # A wait that ptxas moves out of line spins, and then branches back.
        and not end - SPIN <= branches.get(end - 1, end) < end
    ]
    return [
        Loop(end - begin, sum(map(bool, flops[begin:end])), sum(flops[begin:end]))
        for begin, end in spans
        if not any(begin < b and e < end for b, e in spans)
    ]


def main_loop(listing: str) -> Loop | None:
    """The innermost loop with the most arithmetic in `cuobjdump -sass` output."""
    functions = listing.split("Function :")
    loops = [loop for function in functions for loop in loops_of(function)]
    return max(loops, key=lambda loop: (loop.flops, loop.instructions), default=None)
