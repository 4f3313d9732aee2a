"""einsum-compile takes input as people type it, and refuses bad input cleanly."""

import re
import resource
import shlex
import subprocess
from pathlib import Path

import pytest
from compiled import run_compiler

SOURCE = """// Multiplies.
func.func @f(%a: tensor<33x17xf32>, %b: tensor<17x5xf32>) -> tensor<33x5xf32> {
  %r = einsum.contract "ij,jk" (%a, %b) : (tensor<33x17xf32>, tensor<17x5xf32>) -> tensor<33x5xf32>
  return %r : tensor<33x5xf32>
}
"""
MATMUL = ["ij,jk", "--shapes=33x17,17x5"]


def read_folder(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_spellings_give_the_same_code(build_dir):
    spellings = [
        ["ij,jk->ik", "--shapes=33x17,17x5", "--dtype=f32", "--target=sm_90a"],
        [" ij , jk ", "--shapes", "33X17, 17×5", "--dtype=float32", "--target=sm90"],
        ["ij,\tjk", "--shapes=33 x 17 ,17x5", "--dtype=FP32", "--target=90"],
        [*MATMUL, "--optimize= Auto"],
    ]
    outputs = {
        run_compiler(build_dir, *s, "--name=f", "--emit=ptx").stdout for s in spellings
    }
    assert outputs == {run_compiler(build_dir, "--emit=ptx", source=SOURCE).stdout}


def test_saved_forms_and_odd_paths_give_the_same_files(build_dir, tmp_path):
    folders = []
    for number, text in enumerate(
        [SOURCE, "\ufeff" + SOURCE.replace("\n", "\r\n").rstrip()]
    ):
        source = tmp_path / str(number) / "résumé 100%.mlir"
        source.parent.mkdir()
        source.write_bytes(text.encode())
        folders.append(source.parent / "new ö" / "out")
        run_compiler(build_dir, source, "--cubins=never", "-o", folders[-1])
    assert {"résumé 100%.h", "résumé 100%.c"} < set(read_folder(folders[0]))
    assert read_folder(folders[0]) == read_folder(folders[1])


BAD_FLAGS = {
    "'→'": ["ij,jk→ik", "--shapes=2x3,3x4"],
    "'…'": ["…i->i", "--shapes=2x3"],
    "needs --shapes": ["ij,jk"],
    "in the shapes '2x-3'": ["ij", "--shapes=2x-3"],
    "is f32 in C and f64 in NumPy": [*MATMUL, "--dtype=float"],
    "unknown target 'sm_70'": [*MATMUL, "--target=sm_70"],
    "cannot disable 'tiling'": [*MATMUL, "--disable=tiling"],
    "is not a number of bytes": [*MATMUL, "--memory-limit=lots"],
    "the time to search": [*MATMUL, "--search-seconds=-1"],
    "--optimize must be": [*MATMUL, "--optimize=best"],
    "no kernel has that name": [*MATMUL, "--schedule=einsum_7: scalar axes=m8:0"],
    "cannot have this schedule": [
        *MATMUL,
        "--schedule=mma.m16n8k16.bf16 axes=n32:1,m32:0,k32:2",
        "--target=sm_75",
    ],
    "f(); //": [*MATMUL, "--name=f(); //"],
    "'../f' cannot name a file": [*MATMUL, "--name=../f", "--emit=package"],
    "--after needs the name": [*MATMUL, "--emit=mlir", "--after="],
    "goes with subscripts": ["missing.mlir", "--dtype=f64"],
    "cannot read 'missing.mlir'": ["missing.mlir"],
    "larger than the limit of 64 MiB": ["/dev/zero"],
    "64": ["...", "--shapes=" + "x".join(["1"] * 65)],
    "2^58": ["ij", f"--shapes={2**30}x{2**30}"],
    "10000": [",".join(["i"] * 10001), "--shapes=" + ",".join(["2"] * 10001)],
}
BAD_SOURCES = {
    "<stdin>:3:8: 'einsum.contract' op": SOURCE.replace("ij,jk", "ij,kj"),
    "<stdin>:4:": SOURCE.replace("return %r", "return %s"),
    "no public func.func": SOURCE.replace("@f", "private @f"),
    "memref<4xf32>', which is not supported": "func.func @f(%a: memref<4xf32>) { return }",
    "is not supported outside a function": SOURCE + "module {}",
    "File name too long": SOURCE.replace("@f", "@" + "f" * 250),
}


@pytest.mark.parametrize("message", [*BAD_FLAGS, *BAD_SOURCES])
def test_bad_input_leaves_earlier_files_alone(build_dir, tmp_path, message):
    for name in ["einsum.h", "kernels.c"]:
        (tmp_path / name).write_text("earlier")
    before = read_folder(tmp_path)
    flags = [*BAD_FLAGS.get(message, []), "--cubins=never", "-o", tmp_path]
    process = run_compiler(build_dir, *flags, source=BAD_SOURCES.get(message), status=1)
    assert process.stderr.startswith(b"error: ")
    assert message in process.stderr.decode()
    assert read_folder(tmp_path) == before


def test_a_full_disk_leaves_earlier_files_alone(build_dir, tmp_path):
    flags = ["--cubins=never", "-o", tmp_path]
    run_compiler(build_dir, "i", "--shapes=4", *flags)
    before = read_folder(tmp_path)
    # The header fits, and the source does not.
    room = len(before["einsum.h"]) + 1500

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    process = run_compiler(build_dir, *MATMUL, *flags, status=1, preexec_fn=limit)
    assert b"cannot write" in process.stderr
    assert read_folder(tmp_path) == before


def test_a_broken_ptxas_is_reported(build_dir, tmp_path):
    environment = {"EINSUM_PTXAS": str(tmp_path / "missing")}
    process = run_compiler(
        build_dir, *MATMUL, "-o", tmp_path, status=1, env=environment
    )
    assert b"missing failed for sm_90a" in process.stderr
    assert read_folder(tmp_path) == {}


def test_any_function_name_is_a_ptx_identifier(build_dir):
    source = SOURCE.replace("@f", '@"1 a(){}\\0A//"')
    ptx = run_compiler(build_dir, "--emit=ptx", source=source).stdout.decode()
    assert re.search(r"\.entry [\w$]+\(\n", ptx)


def test_a_failed_translation_leaves_its_output_alone(build_dir, tmp_path):
    output = tmp_path / "out.ptx"
    output.write_text("earlier")
    command = [build_dir / "bin" / "einsum-translate", "--mlir-to-ptx", "-o", output]
    process = subprocess.run(
        command, input=SOURCE.encode(), capture_output=True, check=False
    )
    assert (process.returncode, output.read_text()) == (1, "earlier")


def test_the_manual_s_commands_run(build_dir, tmp_path):
    docs = Path(__file__).parents[2] / "docs"
    page = (docs / "compiling.md").read_text(encoding="utf-8")
    (tmp_path / "ring.mlir").write_bytes(
        (docs / "examples/coupled-cluster/ring.mlir").read_bytes()
    )
    commands = re.findall(r"^einsum-compile (.*?)(?: > .*)?$", page, re.MULTILINE)
    assert len(commands) >= 5
    for command in commands:
        run_compiler(build_dir, *shlex.split(command), "--cubins=never", cwd=tmp_path)
    flags = {flag for flag in re.findall(r"`(--[a-z-]+)", page) if "einsum" not in flag}
    listed = set(
        re.findall(
            r"^  (--[a-z-]+)",
            run_compiler(build_dir, "--help").stdout.decode(),
            re.MULTILINE,
        )
    )
    assert listed - {"--help", "--help-list"} <= flags
