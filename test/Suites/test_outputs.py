"""What einsum-run and einsum-bench may replace, and what a replaced file keeps."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from einsum_bench import jobs

INPUTS = Path(__file__).resolve().parent / "Inputs"
CASE = {"subscripts": "i->", "shapes": [[4]]}
NETWORK = {"inputs": [[0], [0]], "output": [], "sizes": [2]}
SOURCE = """func.func @f(%a: tensor<4xf32>) -> tensor<f32> {
  %r = einsum.contract "i->" (%a) : (tensor<4xf32>) -> tensor<f32>
  return %r : tensor<f32>
}"""
SUM = "i-> --shapes=4"
COMPILE_ONLY = "--measure=compile --target=90"


@pytest.fixture
def run(build_dir, tmp_path):
    """Runs a command among the files of a user."""
    for name, text in {
        "suite.json": json.dumps([CASE]),
        "results.json": json.dumps([CASE]),
        "network.json": json.dumps(NETWORK),
        "records": "{}",
        "f.mlir": SOURCE,
        "keep/einsum.f32.sm_90a.fast.ptx": "mine",
        "keep/i-_.f32.sm_90a.general.cubin": "mine",
        **{f"{end}/results.{end}": "mine" for end in ("json", "md", "svg")},
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    shutil.copy(INPUTS / "tuning-v1.json", tmp_path / "t.json")
    np.save(tmp_path / "a.npy", np.arange(4, dtype="float32"))
    (tmp_path / "link").symlink_to("suite.json")
    simulator = build_dir / "lib/libeinsum_sim.so"

    def run(command, status=0):
        name, *arguments = command.split()
        python = [sys.executable] if name == "einsum-bench" else []
        with (tmp_path / "suite.json").open() as suite:
            ended = subprocess.run(
                [*python, build_dir / "bin" / name, *arguments],
                stdin=suite,
                capture_output=True,
                text=True,
                cwd=tmp_path,
                env={**os.environ, "EINSUM_CUDA_DRIVER": simulator},
            )
        assert ended.returncode == status, ended.stderr
        return ended

    return run


def describe(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("einsum-run --suite=suite.json --json=link", "the input 'suite.json'"),
        ("einsum-run --suite=- --json=suite.json", "standard input"),
        ("einsum-run f.mlir --json=f.mlir", "the input"),
        ("einsum-run f.mlir -o new/../f.mlir", "the input"),
        ("einsum-run i-> --operands=a.npy -o a.npy", "the input"),
        (f"einsum-run {SUM} --tuning=t.json --json=t.json", "the input"),
        (f"einsum-run {SUM} --lock=lock --json=./lock", "the input 'lock'"),
        (f"einsum-run {SUM} -o r --json=r", "also the output"),
        (f"einsum-run {SUM} --keep=new --json=new", "also the folder"),
        (f"einsum-run {SUM} --keep=. -o einsum.f32.sm_90a.fast.ptx", "also the output"),
        (f"einsum-run {SUM} --keep=f.mlir -o new.npy", "Not a directory"),
        (f"einsum-run {SUM} --keep=keep -o new.npy", "einsumc did not write"),
        ("einsum-run --suite=link --ptxas --keep=keep --json=r", "did not write"),
        ("einsum-bench results.json -o .", "the input 'results.json'"),
        ("einsum-bench link -o json", "results.json': einsumc did not write"),
        ("einsum-bench link -o md", "results.md': einsumc did not write"),
        ("einsum-bench link -o svg", "results.svg': einsumc did not write"),
        ("einsum-bench link -o new/../svg", "einsumc did not write"),
        ("einsum-bench link -o f.mlir", "Not a directory"),
        ("einsum-bench orders network.json --peers -o network.json", "the input"),
        ("einsum-bench orders network.json --records records -o records", "the input"),
    ],
)
def test_a_refusal_comes_first_and_changes_nothing(run, tmp_path, command, message):
    before = describe(tmp_path)
    ended = run(command, status=1)
    assert message in ended.stderr and not ended.stdout
    assert describe(tmp_path) == before


def test_a_second_run_keeps_the_modes(run, tmp_path):
    ptxas = "--ptxas" if jobs.find_cuda_tool("ptxas") else ""
    commands = [
        f"einsum-run f.mlir {ptxas} --keep=out -o out/r.npy --json=out/r.json",
        f"einsum-bench link {COMPILE_ONLY} -o out",
        "einsum-bench orders network.json --peers -o out/orders.json",
    ]
    for command in commands:
        run(command)
    paths = sorted((tmp_path / "out").iterdir())
    assert len(paths) == 6 + bool(ptxas)
    for path in paths:
        path.chmod(0o640)
        os.utime(path, (0, 0))
    for command in commands:
        run(command)
    assert sorted((tmp_path / "out").iterdir()) == paths
    for path in paths:
        assert path.stat().st_mode & 0o777 == 0o640 and path.stat().st_mtime > 0


def test_cases_with_one_name_are_all_kept(run, tmp_path):
    (tmp_path / "suite.json").write_text(json.dumps([CASE, {**CASE, "shapes": [[8]]}]))
    for _ in range(2):
        run("einsum-run --suite=link --keep=keep --lock=link")
    kept = [path.read_text() for path in tmp_path.glob("keep/i-_.*.ptx")]
    assert len(kept) == len(set(kept)) == 2


def test_the_benchmark_follows_links(run, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/results.md").symlink_to("../page.md")
    run(f"einsum-bench link {COMPILE_ONLY} -o out")
    assert (tmp_path / "page.md").read_text().startswith("# einsumc ")
