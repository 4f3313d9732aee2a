"""The code depends on itself only as the tables in docs/architecture.md allow."""

import ast
import graphlib
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = ROOT / "python-bindings/einsumc"


def read_table(heading):
    """For each name in the first column, the number of its row and its job."""
    page = (ROOT / "docs/architecture.md").read_text()
    section = page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (`.*?) \| (.*) \|$", section, re.MULTILINE)
    return {
        name: (number, job)
        for number, (names, job) in enumerate(rows)
        for name in re.findall(r"`(.*?)`", names)
    }


ROWS = read_table("Libraries")
LAYERS = read_table("The Python package")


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


def read_imports():
    """For each file of the package, those that it imports, anywhere in its text."""
    files = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path
        for path in PACKAGE.rglob("*.py*")
        if path.suffix in (".py", ".pyi")
    }

    def named_by(node, importer):
        if isinstance(node, ast.Import):
            return [alias.name for alias in node.names]
        if not isinstance(node, ast.ImportFrom):
            return []
        base = importer.split(".")[: -node.level] if node.level else []
        module = ".".join(base + ([node.module] if node.module else []))
        members = [f"{module}.{alias.name}" for alias in node.names]
        return [member if member in files else module for member in members]

    imports = {
        importer: {
            name if name in files else f"{name}.__init__"
            for node in ast.walk(ast.parse(path.read_text("utf-8")))
            for name in named_by(node, importer)
            if name.partition(".")[0] == "einsumc"
        }
        for importer, path in files.items()
    }
    for path in (PACKAGE.parent / "native").iterdir():
        names = re.findall(
            r'[iI]mport\w*\(\s*"(einsumc[\w.]*)"', path.read_text("utf-8")
        )
        imports["einsumc._native"] |= {
            name if name in files else f"{name}.__init__" for name in names
        }
    return imports


def test_python_imports_follow_the_layers():
    imports = read_imports()
    assert {module.split(".")[1] for module in imports} == set(LAYERS)
    row = {module: LAYERS[module.split(".")[1]][0] for module in imports}
    assert [
        (importer, module)
        for importer, modules in imports.items()
        for module in modules
        if row[module] > row[importer]
    ] == []


def test_python_imports_have_no_circle():
    imports = read_imports()
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("einsumc._native") < order.index("einsumc.__init__")
    # An import inside a function counts too.
    assert "einsumc._adapters._mpi" in imports["einsumc._adapters._registry"]
    # Importing a module first runs the `__init__` of each folder above it.
    inner = [name for name in imports if re.fullmatch(r"einsumc\..+\.__init__", name)]
    assert inner and not any(imports[name] for name in inner)
