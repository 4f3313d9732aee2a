"""Measures cotengra and opt_einsum on the networks that order-bench reads.

Each runs on one thread, and starts trials until it has used its CPU time. A trial that
is still running at three times the budget is abandoned. Paths are scored here, by the
same definition of cost as ours.
"""

import argparse
import json
import math
import random
import signal
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cotengra
import opt_einsum

# A path in opt_einsum's form, and the sliced labels.
Result = tuple[Sequence[Sequence[int]], set[str]]


@dataclass
class Network:
    inputs: list[tuple[str, ...]]
    output: tuple[str, ...]
    sizes: dict[str, int]


def read_shuffled(path: Path, seed: int) -> Network:
    data = json.loads(path.read_text(encoding="utf-8-sig"))
    rng = random.Random(seed)
    names = [cotengra.get_symbol(label) for label in range(len(data["sizes"]))]
    rng.shuffle(names)
    inputs = [tuple(names[label] for label in tensor) for tensor in data["inputs"]]
    rng.shuffle(inputs)
    output = tuple(names[label] for label in data["output"])
    return Network(inputs, output, dict(zip(names, data["sizes"], strict=True)))


def score(network: Network, result: Result) -> tuple[int, int]:
    """Returns the cost of all slices and the width of one."""
    path, sliced = result
    tensors = [set(tensor) - sliced for tensor in network.inputs]
    uses = Counter(label for tensor in [*tensors, network.output] for label in tensor)
    cost = width = 0
    for step in path:
        operands = [tensors.pop(position) for position in sorted(step, reverse=True)]
        uses.subtract(label for tensor in operands for label in tensor)
        labels = set().union(*operands)
        tensors.append({label for label in labels if uses[label]})
        uses.update(tensors[-1])
        cost += math.prod(network.sizes[label] for label in labels)
        width = max(width, math.prod(network.sizes[label] for label in tensors[-1]))
    return cost * math.prod(network.sizes[label] for label in sliced), width


def make_cotengra(network: Network, width: int | None) -> Callable[[], Result]:
    refine = (
        {"slicing_reconf_opts": {"target_size": width}}
        if width
        else {"reconf_opts": {}}
    )
    optimizer = cotengra.HyperOptimizer(
        methods=["greedy", "kahypar"],
        minimize="flops",
        max_repeats=1,
        parallel=False,
        **refine,
    )

    def trial() -> Result:
        tree = optimizer.search(network.inputs, network.output, network.sizes)
        return tree.get_path(), set(tree.sliced_inds)

    return trial


def make_opt_einsum(network: Network, width: int | None) -> Callable[[], Result]:
    optimizer = opt_einsum.RandomGreedy(max_repeats=1)
    inputs = [frozenset(tensor) for tensor in network.inputs]
    return lambda: (optimizer(inputs, frozenset(network.output), network.sizes), set())


class Overrun(BaseException):
    """Not an Exception, which cotengra would take for a failed trial."""


def abandon(*_: object) -> None:
    raise Overrun


def run(trial: Callable[[], Result], seconds: float) -> tuple[Result | None, float]:
    start = time.process_time()
    best = None
    signal.signal(signal.SIGPROF, abandon)
    try:
        signal.setitimer(signal.ITIMER_PROF, 3 * seconds)
        while time.process_time() - start < seconds:
            best = trial()
        signal.setitimer(signal.ITIMER_PROF, 0)
    except Overrun:
        pass
    return best, time.process_time() - start


def main() -> None:
    rivals = {"cotengra": make_cotengra, "opt_einsum": make_opt_einsum}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rival", choices=rivals)
    parser.add_argument(
        "--networks", type=Path, required=True, help="the folder of networks"
    )
    parser.add_argument("--only", help="the networks to run, separated by commas")
    parser.add_argument(
        "--seconds", type=float, default=1, help="CPU time for each network"
    )
    parser.add_argument(
        "--width", type=int, help="have cotengra slice to this many elements"
    )
    parser.add_argument("--seed", type=int, default=0, help="the seed of the shuffle")
    args = parser.parse_args()
    if args.width and args.rival != "cotengra":
        parser.error("only cotengra can slice")
    names = (
        args.only.split(",")
        if args.only
        else [p.stem for p in args.networks.glob("*.json")]
    )
    if not names:
        parser.error(f"{args.networks} holds no .json file")

    print("network            log2 cost log2 width  seconds")
    for name in sorted(names):
        network = read_shuffled(args.networks / f"{name}.json", args.seed)
        result, seconds = run(rivals[args.rival](network, args.width), args.seconds)
        figures = "no order"
        if result:
            cost, width = score(network, result)
            figures = f"{math.log2(cost):9.3f} {math.log2(width):10.2f}"
        print(f"{name:18} {figures:>20} {seconds:8.2f}", flush=True)


if __name__ == "__main__":
    main()
