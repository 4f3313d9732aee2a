"""No input ends the compiler with a signal."""

from pathlib import Path

import pytest
from compiled import run_compiler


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
