"""einsum-run as its users meet it: files, flags, reports and failures."""

import fcntl
import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest

INPUTS = Path(__file__).resolve().parent / "Inputs"
MATMUL = ("ij,jk->ik", "--shapes=33x17,17x9")
CASE = {"name": "café", "subscripts": "ij->ji", "shapes": [[3, 5]]}


def test_a_wrong_kernel_fails_the_check(einsum_run, fake_gpu, tmp_path):
    (tmp_path / "report.json").write_text("earlier")
    ended = einsum_run(
        *("i,i->i", "--shapes=100,100", "--check", "--time", "--json=report.json"),
        EINSUM_CUDA_DRIVER=fake_gpu,
        TAMPER_FROM="mul.rn.f32",
        TAMPER_TO="add.rn.f32",
    )
    assert ended.returncode == 1
    assert "error: wrong result: " in ended.stderr and "should be" in ended.stderr
    assert (tmp_path / "report.json").read_text() == "earlier"


def test_says_when_it_uses_the_simulator(einsum_run):
    ended = einsum_run(*MATMUL, "--check", EINSUM_CUDA_DRIVER="missing.so")
    assert ended.returncode == 0
    assert "running on the simulator, as there is no GPU" in ended.stderr
    assert "check passed (whole): 297 elements" in ended.stdout
    for flag in ("--device=gpu", "--time"):
        assert (
            einsum_run(*MATMUL, flag, EINSUM_CUDA_DRIVER="missing.so").returncode == 1
        )


def test_the_simulator_never_gives_a_time(einsum_run):
    [result] = einsum_run.passes(*MATMUL, "--time", "--check")
    assert "time" not in result and result["flops"] == 2 * 33 * 17 * 9


def test_a_gpu_gives_a_time(einsum_run, fake_gpu, tmp_path):
    [result] = einsum_run.passes(
        *MATMUL, "--time", "--check", "--keep=.", EINSUM_CUDA_DRIVER=fake_gpu
    )
    [ptx] = tmp_path.glob("*.ptx")
    assert result["time"]["seconds"] == pytest.approx(ptx.stat().st_size * 1e-3)
    assert result["check"]["method"] == "whole"


def test_a_sum_that_is_checked_on_exact_inputs_gets_a_time(einsum_run, fake_gpu):
    case = "ik,jk->ij", "--shapes=16x20000,8x20000", "--precision=tf32"
    flags = "--disable=split-k", "--time", "--check", "--repeat=2"
    [result] = einsum_run.passes(*case, *flags, EINSUM_CUDA_DRIVER=fake_gpu)
    assert result["check"]["max_error"] == 0 and result["time"]["seconds"] > 0


def test_a_case_of_a_suite_has_its_own_memory_limit(einsum_run):
    case = {"subscripts": "ij,jk,kl", "shapes": [[64, 48], [48, 96], [96, 40]]}
    case["disable"] = ["chains"]
    limits = [{}, {"memory_limit": 4096}, {"memory_limit": "4 KiB"}]
    free, *held = einsum_run.suite([case | limit for limit in limits], "--check")
    assert free["workspace_bytes"] > 4096
    assert [x["status"] == "ok" and x["workspace_bytes"] <= 4096 for x in held] == [
        1,
        1,
    ]


def test_waits_for_the_lock(einsum_run, tmp_path):
    """The wait does not count towards the time limit."""
    with (tmp_path / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        command = [einsum_run.program, *MATMUL, "--device=sim", f"--lock={lock.name}"]
        command.append("--time-limit=2")
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        with pytest.raises(subprocess.TimeoutExpired):
            child.wait(2.5)
    assert child.wait() == 0


def test_profile_has_the_promised_keys(einsum_run):
    tiles = (
        "--schedule=scalar axes=p64:0,p64:1 lanes=b2,b3,b4,b5,a2 warps=a3,a4 staged=0"
    )
    [result] = einsum_run.passes("ij->ji", "--shapes=2048x4096", tiles, "--profile")
    profile = result["profile"]
    assert profile["launches"] == len(profile["per_launch"]) == 1
    for key in ("load_bytes_used", "load_bytes_moved", "load_bytes_total"):
        assert profile[key] == 4 * 2048 * 4096
    assert profile["store_bytes_used"] == profile["store_bytes_moved"] == 4 << 23
    assert profile["shared_wavefronts"] == profile["shared_wavefronts_ideal"] > 0
    assert (
        profile["flops_useful"] == profile["flops_issued"] == profile["max_error"] == 0
    )
    assert profile["coalescing"] == 1


@pytest.mark.parametrize(
    ("version", "change"),
    [
        ((1, 0), np.asfortranarray),
        ((2, 0), lambda array: array.astype(">c8")),
        ((3, 0), lambda array: array[1, 2, ...]),
    ],
)
def test_reads_npy_files_however_they_were_saved(einsum_run, tmp_path, version, change):
    array = change(np.arange(12, dtype=np.complex64).reshape(3, 4) * (1 - 2j))
    with (tmp_path / "é a.npy").open("wb") as file:
        np.lib.format.write_array(file, array, version)
    einsum_run.passes("...->...", "--operands=é a.npy", "-o", "b.npy", "--check")
    np.testing.assert_array_equal(np.load(tmp_path / "b.npy"), array)


def test_refuses_an_operand_file_larger_than_memory(einsum_run, tmp_path):
    huge = tmp_path / "huge.npy"
    huge.touch()
    os.truncate(huge, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") * 4)
    done = einsum_run("i->i", "--operands=huge.npy")
    huge.unlink()
    assert done.returncode == 1
    assert "'huge.npy' is too large" in done.stderr


def test_scalars_and_the_old_result_come_from_the_user(einsum_run, tmp_path):
    a, old = np.arange(6.0).reshape(2, 3), np.array([10.0, 20, 30])
    np.save(tmp_path / "a.npy", a)
    np.save(tmp_path / "old.npy", old)
    einsum_run.passes(
        *("ij->j", "--alpha-beta", "--operands=a.npy,old.npy"),
        *("--scalars=2,beta=-1", "-o", "new.npy", "--check"),
    )
    np.testing.assert_array_equal(np.load(tmp_path / "new.npy"), 2 * a.sum(0) - old)


def test_checks_every_function_of_a_file(einsum_run):
    results = einsum_run.passes(INPUTS / "functions.mlir", "--check")
    assert [result["name"] for result in results] == ["gaussian", "foreign", "update"]
    assert all(result["check"]["elements"] > 0 for result in results)
    [result] = einsum_run.passes(
        INPUTS / "functions.mlir", "--function=gaussian", "--extents=5", "--profile"
    )
    assert result["tensor_shapes"][0] == [5, 3]


def test_an_empty_result_takes_any_layout(einsum_run):
    case = "ix,iq", "--shapes=19x5,19x0", "--layouts=c,c,fortran", "--dynamic=qx"
    assert einsum_run.passes(*case, "--check")[0]["tensor_shapes"][-1] == [0, 5]


def test_a_stretched_sum_may_be_rounded_on_its_own(einsum_run):
    """The second operand's sum over i is an intermediate in f16."""
    case = "iyc,ymi->cm", "--shapes=1x3x4,3x48x5", "--dtype=f16", "--dynamic=ycm"
    assert einsum_run.passes(*case, "--hint=512", "--check")[0]["check"]["elements"]


def test_an_unsigned_sum_may_be_rounded_on_its_own(einsum_run):
    case = "ik,kxj->ij", "--shapes=90x4,4x60x90", "--dtype=bf16,u8", "--dynamic=ijk"
    assert einsum_run.passes(*case, "--hint=512", "--check")[0]["check"]["elements"]


def test_a_link_loses_bits_as_a_factor_in_tf32(einsum_run):
    case = "erx,Uxt,teD->eUrD", "--shapes=155x17x7,3x7x8,8x155x32", "--precision=tf32"
    [result] = einsum_run.passes(*case, "--target=sm_80", "--check", "--blocks=3")
    assert result["launches"] == 1


def test_rarer_scalar_ops_match_the_reference(einsum_run):
    [result] = einsum_run.passes(INPUTS / "scalar-ops.mlir", "--check")
    assert result["check"]["elements"] == 6 * 64


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("yes | bin/einsum-run --suite -", "too large"),
        ("yes | bin/einsum-order -", "too large"),
        ("bin/einsum-run i --operands - </dev/zero", "not a file"),
        ("bin/einsum-run i --shapes 3 --device sim >/dev/full", "No space left"),
        (
            """echo '{"inputs": [[]], "output": [], "sizes": []}' |"""
            "bin/einsum-order - >/dev/full",
            "standard output: No space left",
        ),
    ],
)
def test_endless_input_and_full_output(build_dir, script, message):
    ended = subprocess.run(
        script, shell=True, cwd=build_dir, capture_output=True, text=True
    )
    assert ended.returncode == 1
    assert message in ended.stderr.partition("error: ")[2]


def test_reads_a_suite_as_windows_saves_it(einsum_run, tmp_path):
    text = json.dumps([CASE, {**CASE, "name": "other"}], indent=1, ensure_ascii=False)
    (tmp_path / "a b.json").write_text(text.replace("\n", "\r\n"), "utf-8-sig")
    results = einsum_run.passes(
        "--suite=a b.json",
        "--case=caf*",
        "--dtype=FP64, int8",
        "--target=80",
        "--check",
    )
    assert [(r["name"], r["dtype"], r["target"]) for r in results] == [
        ("café", "f64", "sm_80"),
        ("café", "i8", "sm_80"),
    ]


def test_reads_the_first_format_of_suites(einsum_run):
    results = einsum_run.passes("--suite", INPUTS / "suite-v1.json", "--check")
    assert [result["dtype"] for result in results] == ["f16", "c64,f32", "tf32", "f32"]
    assert results[0]["target"] == "sm_75" and "extent" in results[3]["message"]


def test_a_failed_case_does_not_stop_a_suite(einsum_run, tmp_path):
    cases = [{**CASE, "subscripts": "i->i"}, {**CASE, "expect": "error"}, CASE]
    (tmp_path / "suite.json").write_text(json.dumps(cases))
    ended = einsum_run("--suite=suite.json", "--check", "--json=report.json")
    assert ended.returncode == 1 and "3 runs on the simulator: 2 failed" in ended.stdout
    results = json.loads((tmp_path / "report.json").read_text())["results"]
    assert [result["status"] for result in results] == ["error", "error", "ok"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--suite=missing.json"], "cannot read 'missing.json'"),
        (["--suite=/dev/zero"], "is not a file"),
        (["nothing.mlir", "--check"], "'f' has no tensors"),
        (["--suite=deep.json"], "nests more than"),
        (["--suite=newer.json"], "newer version"),
        (["--suite=untyped.json"], "cases[0].shapes"),
        (["--suite=good.json", "--case=nothing"], "matches no name"),
        (["--suite=good.json", "--dtype=f8"], "f8"),
        (["i->i", "--operands=good.json"], "not a .npy file"),
        (["i->i", "--operands=text.npy"], "'<U1' is not supported"),
        (["i->i", "--shapes=?", "--extents=-1"], "negative"),
        (["i->i", "--shapes=3", "--scalars=2"], "takes none"),
        (["i->i", "--shapes=3", "--layouts=sideways"], "not a layout"),
        (["i->i", "--shapes=3", "--layouts=9223372036854775807+step2"], "stride"),
        (["i->i", "--shapes=3", "--device=tpu"], "--device must be"),
        (["i->i", "--shapes=3", "--device=sim:sm_75", "--target=sm_90a"], "sm_75"),
        (["i->i", "--shapes=3", "-o", "/dev/full"], "/dev/full"),
        (["i->i", "--shapes=10000000000000"], "--whole runs them all"),
        (["i->i", "--shapes=10000000000000", "--whole"], "no room"),
    ],
)
def test_bad_input_gets_its_cause(einsum_run, tmp_path, arguments, message):
    if "/dev/full" in arguments and not os.path.exists("/dev/full"):
        pytest.skip("needs /dev/full")
    (tmp_path / "nothing.mlir").write_text("func.func @f(%x: f32) { return }")
    (tmp_path / "deep.json").write_text("[" * 100_000)
    (tmp_path / "newer.json").write_text('{"version": 2, "cases": []}')
    (tmp_path / "untyped.json").write_text('[{"subscripts": "i", "shapes": "3"}]')
    (tmp_path / "good.json").write_text(json.dumps([CASE]))
    np.save(tmp_path / "text.npy", np.array(["a"]))
    ended = einsum_run(*arguments)
    assert ended.returncode == 1
    assert message in ended.stderr.partition("error: ")[2]


@pytest.mark.full
def test_the_commands_of_the_manual_run(einsum_run):
    root = INPUTS.parents[2]
    page = (root / "docs/running.md").read_text()
    commands = re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1].splitlines()
    for _, *arguments in map(shlex.split, commands):
        einsum_run.passes(*(root / x if "/" in x else x for x in arguments))
    [case] = json.loads(re.search(r"```json\n(.*?)```", page, re.DOTALL)[1])
    assert einsum_run.suite([case], "--check")[0]["status"] == "ok"
    flags = set(
        re.findall(r"^  (--[a-z-]+)", einsum_run("--help").stdout, re.MULTILINE)
    )
    manual = page + (root / "docs/compiling.md").read_text()
    unlisted = {flag for flag in flags if flag not in manual}
    assert unlisted <= {"--help", "--help-list", "--version"}
