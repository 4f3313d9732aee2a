"""Rewrites the fusion suite from docs/examples/python/fused.py.

usage: PYTHONPATH=build/python python benchmarks/trace_examples.py

The suite is kept as IR so that it runs where there is no Python package.
"""

import json
import re
import runpy
import shutil
from pathlib import Path

HERE = Path(__file__).resolve().parent
SUITES = HERE / "suites"
EXAMPLES = "docs/examples/python/fused.py"
NOTICE = f"Traced from {EXAMPLES} by benchmarks/trace_examples.py."
HUGE = ("rbf-million",)
#: Without these, the files change only when a function does.
LOCATION = re.compile(r' loc\("[^"]*":\d+:\d+\)')


def trace_suite() -> dict[str, str]:
    """The text of each file, by its path under `SUITES`."""
    files, lines = {}, []
    examples = runpy.run_path(str(HERE.parent / EXAMPLES))["AT_FULL_SIZE"]
    for name, (function, shapes, dtype, keywords) in examples.items():
        text = function.trace(*shapes, dtype=dtype, **keywords)
        files[f"fusion/{name}.mlir"] = f"// {NOTICE}\n{LOCATION.sub('', text)}"
        case = {
            "name": name,
            "file": f"fusion/{name}.mlir",
            "dtype": dtype,
            "huge": name in HUGE,
            "example": function.__name__,
            "shapes": shapes,
            "keywords": keywords,
        }
        lines.append(f"  {json.dumps(case)}")
    head = f'{{\n "version": 1,\n "about": "{NOTICE}",\n "cases": [\n'
    return {**files, "fusion.json": head + ",\n".join(lines) + "\n ]\n}\n"}


if __name__ == "__main__":
    traced = trace_suite()
    shutil.rmtree(SUITES / "fusion", ignore_errors=True)
    (SUITES / "fusion").mkdir()
    for path, contents in traced.items():
        (SUITES / path).write_text(contents)
