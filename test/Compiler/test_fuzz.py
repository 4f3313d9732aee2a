"""No input ends the compiler with a signal."""

import os
import subprocess
from pathlib import Path

import pytest
from compiled import run_compiler

SEEDS = [
    "...ij, jλ->...λi|7x3x5,?(typical=4, multiple_of=2)×1",
    "ii,->|?8x3,scalar",
    "a→b…",
    "sm_90a, compute_80;12.0",
    "1.5e3 GiB",
    "torch.complex64",
    '\ufeff#a = affine_map<(i) -> (i)>\r\n!b = [#a, "\\""] // c\nf {#a}',
]


@pytest.mark.full
def test_parsers_under_libfuzzer(build_dir, tmp_path):
    """EINSUM_FUZZ_RUNS asks for a longer run."""
    subprocess.run(["ninja", "-C", build_dir, "einsum-fuzz-text"], check=True)
    for number, seed in enumerate(SEEDS):
        (tmp_path / str(number)).write_text(seed, encoding="utf-8")
    runs = os.environ.get("EINSUM_FUZZ_RUNS", "20000")
    command = [build_dir / "bin" / "einsum-fuzz-text", "-seed=1", f"-runs={runs}", "."]
    subprocess.run([*command, "-max_len=256"], check=True, cwd=tmp_path)


@pytest.mark.full
@pytest.mark.parametrize("limit", [[], ["--memory-limit=0"]])
def test_all_the_ir_of_the_other_tests(build_dir, limit):
    """Much of it is invalid, or is from later in the pipeline."""
    statuses = set()
    for path in Path(__file__).parents[1].rglob("*.mlir"):
        for chunk in path.read_text(encoding="utf-8").split("// -----"):
            process = run_compiler(
                build_dir, "--emit=ptx", *limit, source=chunk + "\n", status=None
            )
            assert process.returncode == 0 or process.stderr.startswith(b"error: "), (
                chunk
            )
            statuses.add(process.returncode)
    assert statuses == {0, 1}
