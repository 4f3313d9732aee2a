"""einsumc emits no matrix, copy or synchronisation form that is not calibrated."""

import re
import subprocess
from pathlib import Path

import ptx_text
import pytest
import snippets
from calibration import calibrated_forms

ROOT = Path(__file__).resolve().parents[2]
EVERY_KIND = "sm_75,sm_80,sm_90a"
TYPES = ["f16", "bf16", "f32 --precision tf32", "f64", "i8 --out-dtype i32"]
SQUARE = "--shapes 2048x2048,2048x2048"
QUICK = [
    *(f"ij,kj->ik {SQUARE} --dtype {name} --target {EVERY_KIND}" for name in TYPES),
    f"ji,jk->ik {SQUARE} --dtype bf16 --target sm_90a",
    f"ij,jk->ik {SQUARE} --dtype f32 --precision tf32 --target sm_90a",
    "ij,jk->ik --shapes 67x131,131x45 --dtype f32 --target sm_80",
    "ij->i --shapes 300x5001 --dtype f32 --target sm_80",
]
TCCG = ROOT / "tools" / "einsum-bench" / "suites" / "tccg.json"
SLOW = [
    *(
        f"{order} {SQUARE} --dtype {name} --target sm_90a"
        for order in ("ij,jk->ik", "ji,jk->ik", "ji,kj->ik")
        for name in ("f16", "bf16", "i8 --out-dtype i32", "u8 --out-dtype i32")
    ),
    *(
        f"ij,kj->ik {SQUARE} --dtype {name} --target {EVERY_KIND}"
        for name in ("u8 --out-dtype i32", "c64 --precision 3xtf32", "c128")
    ),
    f"--suite {TCCG} --dtype bf16 --target sm_90a",
]


def unconfirmed_forms():
    page = (ROOT / "docs" / "simulator.md").read_text()
    section = page.split("### Unconfirmed forms\n")[1].split("\n#")[0]
    return set(re.findall(r"^\| `([^`]+)`", section, re.MULTILINE))


@pytest.mark.parametrize(
    "case", QUICK + [pytest.param(case, marks=pytest.mark.full) for case in SLOW]
)
def test_emitted_forms_are_calibrated(build_dir, tmp_path, case):
    program = build_dir / "bin" / "einsum-run"
    subprocess.run(
        [program, *case.split(), "--device", "sim", "--keep", tmp_path], check=True
    )
    modules = [path.read_text() for path in tmp_path.glob("*.ptx")]
    forms = {s.form for ptx in modules for s in ptx_text.statements(ptx)} - {None}
    assert forms
    assert not forms - calibrated_forms() - unconfirmed_forms()


def test_ignore_src_is_a_source_size_of_zero(device, tmp_path):
    copy = "cp.async.cg.shared.global [s16], [in16], 16"
    finish = "cp.async.wait_all; ld.shared.u32 r1, [s16+4]; st.global.u32 [out4], r1;"
    codes = []
    for start in (f"{copy}, warp0;", f"selp.u32 r0, 0, 16, warp0; {copy}, r0;"):
        result, _ = snippets.run(device, start + finish)
        assert result[:64].tolist() == [0] * 32 + [4 * t + 1 for t in range(32, 64)]
        (tmp_path / "k.ptx").write_text(snippets.module(start + finish))
        subprocess.run(["ptxas", "-arch=sm_90a", "k.ptx"], cwd=tmp_path, check=True)
        codes.append((tmp_path / "elf.o").read_bytes())
    assert codes[0] == codes[1]


@pytest.mark.parametrize(
    "text, form",
    [
        ("add.s32 %r1, %r2, 1;", None),
        ("{ again: @!%p1 bar.sync 1, 128; }", "barrier.sync count"),
        ("barrier.cta.sync.aligned 0;", "barrier.sync"),
        (
            "ldmatrix.sync.aligned.m8n8.x4.trans.shared::cta.b16{%r1}, [a];",
            "ldmatrix.trans.x4.shared",
        ),
        (
            "cp.async.ca.shared.global.L2::128B [a], [b], 0x8, 8;",
            "cp.async.ca.shared.global 8",
        ),
        (
            "cp.async.cg.shared.global [a], [b], 16, %p2;",
            "cp.async.cg.shared.global 16 ignore-src",
        ),
        (
            "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16\n{d}, {a}, b, p, 1, -1, 1;",
            "wgmma.mma_async.m64nNk16.f32.f16.f16 a-registers negated b-transposed",
        ),
    ],
)
def test_names_of_forms(text, form):
    assert [statement.form for statement in ptx_text.statements(text)] == [form]
