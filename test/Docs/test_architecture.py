"""The code depends on itself only as the table in docs/architecture.md allows."""

import graphlib
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SECTION = (ROOT / "docs/architecture.md").read_text().split("\n## ")[1]
#: For each folder, the number of its row and its job.
ROWS = {
    folder: (number, job)
    for number, (folders, job) in enumerate(
        re.findall(r"^\| (`.*?) \| (.*) \|$", SECTION, re.MULTILINE)
    )
    for folder in re.findall(r"`(.*?)`", folders)
}


def folder_of(path):
    folders = [folder for folder in ROWS if Path(path).is_relative_to(folder)]
    assert folders, f"{path} is in no row of the table"
    return folders[0]


def is_allowed(folder, header):
    row, job = ROWS[folder]
    if header.startswith("mlir/"):
        return not re.search("No IR|No LLVM|shares no code", job)
    if header.startswith("llvm/"):
        return not re.search("No LLVM|shares no code", job)
    if header.startswith("einsum/"):
        other_row, other_job = ROWS[folder_of(header.removeprefix("einsum/"))]
        is_apart = "shares no code" in job + other_job
        return other_row == row or (other_row < row and not is_apart)
    return not header.startswith("../")


def test_includes_follow_the_rows():
    includes = [
        (path.relative_to(top), header)
        for top in (ROOT / "lib", ROOT / "include/einsum")
        for path in top.rglob("*")
        if path.suffix in (".h", ".cpp", ".td")
        for header in re.findall(
            r'^#?include ["<](.*)[">]', path.read_text("utf-8"), re.MULTILINE
        )
    ]
    assert {folder_of(path) for path, _ in includes} == set(ROWS)
    assert [
        pair for pair in includes if not is_allowed(folder_of(pair[0]), pair[1])
    ] == []


def test_libraries_link_in_one_direction():
    """CMake accepts a cycle of static libraries without a word."""
    links = {
        name: set(rest.partition("LINK")[2].split())
        for path in (ROOT / "lib").rglob("CMakeLists.txt")
        for name, rest in re.findall(
            r"einsum_add_library\((\w+)([^)]*)\)", path.read_text()
        )
    }
    order = list(graphlib.TopologicalSorter(links).static_order())
    assert order.index("EinsumLayout") < order.index("EinsumCompiler")
