"""Files as editors and copying tools leave them: read alike, or refused clearly."""

import io
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

TUNING = Path(__file__).parents[1] / "Suites" / "Inputs" / "tuning-v1.json"
CHANGES = {
    "none": lambda data: data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "cr": lambda data: data.replace(b"\n", b"\r"),
    "byte-order mark": lambda data: b"\xef\xbb\xbf" + data,
    "no last newline": lambda data: data.removesuffix(b"\n"),
    "added newline": lambda data: data + b"\n",
    "utf-16": lambda data: data.decode().encode("utf-16"),
    "trailing comma": lambda data: data.replace(b"2.5", b"2.5,"),
    "empty": lambda data: b"",
}


@pytest.fixture
def run_on(build_dir, tmp_path):
    """Gives a program a file, whose path has spaces and accents, after `flag`."""

    def run(program, flag, data, *arguments):
        path = tmp_path / "résumé 漢 (copy 2).TXT"
        path.write_bytes(data)
        command = [build_dir / "bin" / program, f"{flag}={path}", *arguments]
        ended = subprocess.run(command, capture_output=True, text=True, check=False)
        if ended.returncode:
            assert ended.returncode == 1 and path.name in ended.stderr
        return ended

    return run


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("crlf", None),
        ("cr", None),
        ("byte-order mark", None),
        ("no last newline", None),
        ("utf-16", "save it as UTF-8"),
        ("trailing comma", "it is not JSON: [9:"),
        ("empty", "it is not JSON"),
    ],
)
def test_tuning_file(run_on, change, cause):
    data = TUNING.read_bytes()
    [winner] = json.loads(data)["winners"].values()
    arguments = ["ij,jk->ik", "--shapes=48x40,40x24", "--explain"]
    ended = run_on("einsum-compile", "--tuning", CHANGES[change](data), *arguments)
    assert cause in ended.stderr if cause else winner["schedule"] in ended.stdout


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("none", None),
        ("crlf", "asks for 48 bytes of elements, but 50 follow"),
        ("added newline", "asks for 48 bytes of elements, but 49 follow"),
        ("byte-order mark", "it is not a .npy file"),
        ("empty", "it is not a .npy file"),
    ],
)
def test_npy_file(run_on, tmp_path, change, cause):
    array, file = np.arange(12, dtype=np.int32).reshape(3, 4), io.BytesIO()
    np.save(file, array)
    result = tmp_path / "é sum.npy"
    arguments = ["ij->i", "--device=sim", f"--output={result}"]
    data = CHANGES[change](file.getvalue())
    ended = run_on("einsum-run", "--operands", data, *arguments)
    if cause:
        assert cause in ended.stderr and not result.exists()
    else:
        assert np.load(result).tolist() == [6, 22, 38]
