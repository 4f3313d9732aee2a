"""Runs each parser under libFuzzer, AddressSanitizer and UBSan."""

import os
import re
import subprocess
from pathlib import Path

import fuzz_seeds
import pytest

PARSERS = ["subscripts", "spelling", "source", "npy", "package", "tuning", "ptx"]


def make_dictionary(sources):
    """The short strings in a parser's code. PTX puts a dot before most of them."""
    text = "".join(Path(path).read_text(encoding="utf-8") for path in sources)
    words = sorted(set(re.findall(r'"([!#-\[\]-~]{2,30})"', text)))
    return "".join(f'"{word}"\n".{word}"\n' for word in words)


@pytest.mark.full
@pytest.mark.parametrize("parser", PARSERS)
def test_parser(build_dir, tmp_path, parser):
    """EINSUM_FUZZ_SECONDS asks for a long run, whose corpus is kept for the next."""
    target, folder = f"einsum-fuzz-{parser}", build_dir / "test" / "Fuzz"
    subprocess.run(["cmake", "--build", build_dir, "--target", target], check=True)
    if seconds := os.environ.get("EINSUM_FUZZ_SECONDS"):
        corpus, options = folder / parser, [f"-max_total_time={seconds}"]
    else:
        corpus, options = tmp_path / parser, ["-seed=1", "-runs=10000"]
    corpus.mkdir(exist_ok=True)
    for number, seed in enumerate(getattr(fuzz_seeds, parser)(build_dir)):
        data = seed.encode() if isinstance(seed, str) else seed
        (corpus / f"seed-{number}").write_bytes(data)
    sources = (folder / f"{target}.sources").read_text(encoding="utf-8").splitlines()
    (tmp_path / "words").write_text(make_dictionary(sources))

    options += [f"-dict={tmp_path}/words", f"-artifact_prefix={folder}/{parser}-"]
    process = subprocess.run(
        [build_dir / "bin" / target, "-timeout=60", *options, corpus],
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    assert process.returncode == 0, process.stderr[-8000:]
