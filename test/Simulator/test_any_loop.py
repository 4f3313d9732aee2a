"""Pipelining and barriers are right for loops that tiling does not make."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

SOURCE = (Path(__file__).parent / "Inputs/two-products.mlir").read_text()
TILES = 5


def with_mma_sync(source):
    return re.sub(
        r'%(\w+) = tile.wgmma "\S+" %qt as #a, (%\w+) as #b, (%\w+) : .*',
        r"""%\1_a = tile.read %qt : !halves -> !tile.registers<f16, #a>
        %\1_b = tile.read \2 : !halves -> !tile.registers<f16, #b>
        %\1 = tile.mma "mma.m16n8k16.f16" %\1_a, %\1_b, \3
            : !tile.registers<f16, #a>, !tile.registers<f16, #b>, !sums""",
        source,
    )


@pytest.mark.parametrize("stages", [1, 2, 3])
@pytest.mark.parametrize("instruction", ["wgmma", "mma.sync"])
def test_two_products_in_nested_loops(build_dir, device, instruction, stages):
    def run(program, text, *flags):
        command = [build_dir / "bin" / program, *flags]
        return subprocess.check_output(command, input=text, text=True)

    source = SOURCE.replace("tile.stages = 3", f"tile.stages = {stages}")
    if instruction == "mma.sync":
        source = with_mma_sync(source)
    passes = "--einsum-pipeline", "--convert-tile-to-nvvm", "--einsum-finish-kernels"
    lowered = run("einsum-opt", source, *passes)
    ptx = run("einsum-translate", lowered, "--mlir-to-ptx")
    assert instruction in ptx

    generator = np.random.default_rng(stages)
    q, b, c = (
        generator.integers(-4, 5, shape).astype(np.float16)
        for shape in [(64 * TILES, 64), (8, 48), (8, 48)]
    )
    out = device.empty((64 * TILES, 8), np.float32)
    buffers = [device.put(q), device.put(b), device.put(c), out]
    # With a producer, two blocks share the tiles, and take both counts.
    blocks, threads = (2, 256) if instruction == "wgmma" else (TILES, 128)
    counts = iter([TILES, blocks])
    shared, names = re.search(r"size %c(\d+)\w* args\((.*)\)", lowered).groups()
    arguments = [
        buffers[int(number)] if number else next(counts)
        for number in re.findall(r"%arg(\d)|%\d+", names)
    ]
    kernel = device.function(device.load(ptx), "products")
    device.launch(kernel, blocks, threads, arguments, shared=int(shared))

    steps = q.astype(int).reshape(-1, 4, 16), (b + c).astype(int).reshape(8, 3, 16)
    expected = np.einsum("mjk,nik,ji->mn", *steps, np.tri(4, 3, -1, int))
    np.testing.assert_array_equal(out.get(), expected)
