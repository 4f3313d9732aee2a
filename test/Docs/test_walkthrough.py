"""Every listing of docs/walkthrough.md is in the output of its pass, in order."""

import re
import subprocess
from pathlib import Path

import pytest

DOCS = Path(__file__).resolve().parents[2] / "docs"
EXAMPLES = DOCS / "examples/walkthrough"
SOURCES = {"einsum-slice-to-fit": "nearest.mlir"}
SECTIONS = re.findall(
    r"^## (\S+)\n.*?```\w+\n(.*?)```",
    (DOCS / "walkthrough.md").read_text(),
    re.DOTALL | re.MULTILINE,
)


def run(build_dir, program, *arguments, stage=None):
    source = EXAMPLES / SOURCES.get(stage, "project.mlir")
    command = [build_dir / "bin" / program, source, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True)


@pytest.mark.parametrize(("stage", "listing"), SECTIONS, ids=dict(SECTIONS))
def test_listing(build_dir, stage, listing):
    emit = ["ptx"] if stage == "PTX" else ["mlir", "--after", stage]
    flags = "--target=sm_80", "-o=-", "--emit", *emit
    ended = run(build_dir, "einsum-compile", *flags, stage=stage)
    rest = " ".join(ended.stdout.split())
    for piece in re.split(r"\.\.\.|\n", listing):
        piece = " ".join(piece.split())
        assert piece in rest
        rest = rest[rest.index(piece) + len(piece) :]


def test_every_pass_is_named(build_dir):
    flags = "--einsum-to-nvvm=target=sm_80", "--dump-pass-pipeline"
    pipeline = run(build_dir, "einsum-opt", *flags).stderr
    passes = re.findall(r"^ +((?:einsum|convert)-[a-z-]+)", pipeline, re.MULTILINE)
    page = (DOCS / "walkthrough.md").read_text()
    assert len(passes) > 10
    assert [name for name in passes if name not in page] == []
