"""Replays a main loop's SASS on a small model of one SM.

The model obeys ptxas's stall counts and scoreboards. It gives the arithmetic pipe its
datasheet rate and shared memory 128 bytes a clock, and takes global loads to have
arrived. It was not fitted, and does not cover wgmma.
"""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from .sass import Instruction

#: Multiply-adds in a clock of one scheduler. On Hopper, mma.sync in halves reaches
#: 62% of the rate of wgmma.
RATES: dict[str, dict[str, float]] = {
    "sm_80": {"DMMA": 16, "HMMA": 256, "FFMA": 16, "DFMA": 8},
    "sm_90a": {"DMMA": 32, "HMMA": 512 * 0.62, "FFMA": 32, "DFMA": 16},
}
PIPES = {
    **dict.fromkeys(
        "IADD3 LOP3 SHF ISETP SEL PRMT LEA MOV VIADD P2R R2P".split(), "alu"
    ),
    "IMAD": "imad",
}
SCHEDULERS, QUEUE, LAPS, WARM_LAPS = 4, 8, 6, 2
SHARED_LATENCY, BARRIER_LATENCY, PIPE_LATENCY, OTHER_LATENCY = 26, 24, 14, 12
#: The scoreboard number that stands for none.
NO_BOARD = 7


@dataclass(frozen=True)
class Cost:
    """The pipe that an instruction holds and for how long, and its shared passes."""

    pipe: str = ""
    clocks: float = 0
    passes: int = 0


def passes_of(instruction: Instruction, is_scalar_loop: bool) -> int:
    name, opcode = instruction.name, instruction.opcode
    if name in ("LDSM", "STSM"):
        return int(opcode[-1]) if opcode.endswith((".2", ".4")) else 1
    if (
        name not in ("LDS", "STS", "LDGSTS", "LDG", "STG")
        or instruction.guard == "@!PT"
    ):
        return 0
    size = 16 if ".128" in opcode else 8 if ".64" in opcode else 4
    # The lanes of a scalar tile share their reads.
    return max(1, size // (8 if is_scalar_loop and name == "LDS" else 4))


def cost_of(instruction: Instruction, target: str, is_scalar_loop: bool) -> Cost:
    name, rates = instruction.name, RATES[target]
    if name in ("DMMA", "HMMA"):
        # tf32 has half the rate of the halves.
        terms = instruction.flops / (1 if "TF32" in instruction.opcode else 2)
        return Cost("math", terms / rates[name])
    if re.fullmatch("[FD](FMA|MUL|ADD)", name):
        return Cost("math", 32 / rates[name[0] + "FMA"])
    if name in PIPES:
        return Cost(PIPES[name], 2)
    return Cost(passes=passes_of(instruction, is_scalar_loop))


@dataclass(eq=False)
class Warp:
    block: int
    ready: float
    issued: int = 0
    boards: list[float] = field(default_factory=lambda: [0.0] * (NO_BOARD + 1))


@dataclass
class Scheduler:
    warps: list[Warp]
    #: The warp that issued last has the first turn.
    last: list[Warp] = field(default_factory=list)
    pipes: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    #: When each of its shared-memory instructions is done.
    queue: list[float] = field(default_factory=list)


class Multiprocessor:
    def __init__(
        self, body: Sequence[Instruction], target: str, warps: int, blocks: int
    ) -> None:
        is_scalar = not any(each.name.endswith("MMA") for each in body)
        self.body = body
        self.costs = [cost_of(each, target, is_scalar) for each in body]
        self.useful = [c.clocks * bool(i.flops) for i, c in zip(body, self.costs)]
        # Blocks start out of step.
        stagger = 1.37 * sum(self.useful) * max(warps / SCHEDULERS, 1) / blocks
        self.blocks = [
            [Warp(b, b * stagger) for _ in range(warps)] for b in range(blocks)
        ]
        everyone = [warp for block in self.blocks for warp in block]
        self.schedulers = [
            Scheduler(everyone[s::SCHEDULERS]) for s in range(SCHEDULERS)
        ]
        self.now, self.shared_free, self.done = 0, 0.0, 0.0
        #: The clock and the work done, whenever a block's first warp ends a lap.
        self.marks: list[tuple[int, float]] = []

    def can_issue(self, scheduler: Scheduler, warp: Warp) -> bool:
        if warp.ready > self.now:
            return False
        place = warp.issued % len(self.body)
        waits, cost = self.body[place].waits, self.costs[place]
        if any(warp.boards[board] > self.now for board in waits):
            return False
        if cost.passes:
            scheduler.queue = [end for end in scheduler.queue if end > self.now]
            return len(scheduler.queue) < QUEUE
        return scheduler.pipes[cost.pipe] < self.now + 1

    def issue(self, scheduler: Scheduler, warp: Warp) -> None:
        now, place = self.now, warp.issued % len(self.body)
        instruction, cost = self.body[place], self.costs[place]
        written, read = now + float(OTHER_LATENCY), now + OTHER_LATENCY / 2
        if cost.pipe:
            scheduler.pipes[cost.pipe] = (
                max(scheduler.pipes[cost.pipe], now) + cost.clocks
            )
            written, read = now + cost.clocks + PIPE_LATENCY, now + cost.clocks
        if cost.passes:
            self.shared_free = max(self.shared_free, now) + cost.passes
            scheduler.queue.append(self.shared_free)
            written, read = self.shared_free + SHARED_LATENCY, self.shared_free + 2
        if instruction.name in ("LDGDEPBAR", "LDG"):
            written = 0
        for board, time in (instruction.writes, written), (instruction.reads, read):
            warp.boards[board] = max(warp.boards[board], time)
        warp.ready, warp.issued = now + max(instruction.stall, 1), warp.issued + 1
        scheduler.last = [warp]
        self.done += self.useful[place]
        block = self.blocks[warp.block]
        if place == len(self.body) - 1 and warp is block[0]:
            self.marks.append((now, self.done))
        if instruction.name == "BAR":
            warp.ready = math.inf
            if all(math.isinf(each.ready) for each in block):
                for each in block:
                    each.ready = now + BARRIER_LATENCY

    def run(self) -> float:
        """The share of the time in which the arithmetic pipes do multiply-adds."""
        while len(self.marks) <= LAPS * len(self.blocks):
            for scheduler in self.schedulers:
                for warp in scheduler.last + scheduler.warps:
                    if self.can_issue(scheduler, warp):
                        self.issue(scheduler, warp)
                        break
            self.now += 1
        start, before = self.marks[WARM_LAPS * len(self.blocks)]
        end, after = self.marks[-1]
        return (after - before) / SCHEDULERS / (end - start)


def share_of_clashes(body: Sequence[Instruction]) -> float | None:
    """The FFMAs that read two registers of one bank, neither from the reuse cache."""
    cache: dict[tuple[int, int], int | None] = {}
    clashes = []
    for instruction in (each for each in body if each.name == "FFMA"):
        banks: list[set[int]] = [set(), set()]
        for slot, operand in enumerate(instruction.operands.split(",")[1:]):
            if found := re.search(r"\bR(\d+)", operand):
                register = int(found[1])
                if cache.get((slot, register % 2)) != register:
                    banks[register % 2].add(register)
                cache[slot, register % 2] = register if "reuse" in operand else None
        clashes.append(max(map(len, banks)) > 1)
    return sum(clashes) / len(clashes) if clashes else None


def count_after_barrier(body: Sequence[Instruction]) -> int | None:
    """The instructions from the first barrier to the next multiply-add."""
    names = [each.name for each in body]
    if "BAR" not in names:
        return None
    start = names.index("BAR")
    return [bool(each.flops) for each in [*body[start:], *body[:start]]].index(True)
