"""einsum-opt reads files as people save them, and refuses bad ones cleanly."""

import subprocess

import pytest

SOURCE = """// Transposes.
func.func @f(%a: tensor<2x3xf32>) -> tensor<3x2xf32> {
  %r = einsum.contract "iλ->λi" (%a) : (tensor<2x3xf32>) -> tensor<3x2xf32>
  return %r : tensor<3x2xf32>
}
"""


@pytest.fixture
def opt(build_dir, tmp_path):
    def run(data, *flags):
        path = tmp_path / "résumé 1.mlir"
        path.write_bytes(data)
        command = [build_dir / "bin" / "einsum-opt", path, *flags]
        return subprocess.run(
            command,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )

    return run


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + SOURCE,
        SOURCE.replace("\n", "\r\n"),
        SOURCE.replace("\n", "\r"),
        SOURCE.rstrip(),
    ],
)
def test_saved_forms_read_alike(opt, text):
    assert "iλ->λi" in opt(SOURCE.encode()).stdout
    assert opt(text.encode()).stdout == opt(SOURCE.encode()).stdout


def doubling_calls(depth):
    lines = ["func.func private @f0() { %c = arith.constant 0 : i32 return }"]
    for n in range(1, depth):
        call = f"call @f{n - 1}() : () -> ()"
        lines.append(f"func.func @f{n}() {{ {call} {call} return }}")
    return "\n".join(lines).encode()


BAD_INPUTS = {
    "the file is UTF-16; save it as UTF-8": SOURCE.encode("utf-16"),
    "1.mlir:2: brackets nest deeper than the limit of 200": b"\n#a = " + b"[" * 100000,
    "brackets nest deeper": b"!a = " + b"tuple<() -> " * 100000,
    "1.mlir:3:8: error: 'einsum.contract' op": SOURCE.replace("->λi", "→λi").encode(),
    "an affine map is longer": b"#m = affine_map<(i) -> (" + b"-" * 10**6 + b"i)>",
    "an alias expands past": b"#a0 = 1\n"
    + "".join(f"#a{n + 1} = [#a{n}, #a{n}]\n" for n in range(60)).encode(),
    "or 2000 levels": b"!a0 = f32\n"
    + "".join(f"!a{n + 1} = tuple<!a{n}>\n" for n in range(10**5)).encode(),
    "inlining exceeds the limit of 1000000 operations": doubling_calls(40),
}


@pytest.mark.parametrize("message", BAD_INPUTS)
def test_bad_input_leaves_the_output_alone(opt, tmp_path, message):
    output = tmp_path / "out.mlir"
    output.write_text("earlier")
    result = opt(BAD_INPUTS[message], "--einsum-simplify", "-o", output)
    assert result.returncode == 1
    assert message in result.stderr
    assert output.read_text() == "earlier"


@pytest.mark.parametrize("output", ["/dev/full", "résumé 1.mlir/out.mlir"])
def test_unwritable_output(opt, tmp_path, output):
    result = opt(SOURCE.encode(), "-o", tmp_path / output)
    assert result.returncode == 1
    assert output in result.stderr
