# lit's settings. The build folder's test/lit.site.cfg.py loads this file.
# ruff: noqa: F821
# mypy: ignore-errors

import os
import shutil
import sys

import lit.formats

config.name = "einsumc"
config.test_format = lit.formats.ShTest(execute_external=False)
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = os.path.join(config.einsum_source_dir, "test")
config.test_exec_root = os.path.join(config.einsum_build_dir, "test")

config.environment["PATH"] = os.pathsep.join(
    [
        os.path.join(config.einsum_build_dir, "bin"),
        config.llvm_tools_dir,
        os.environ["PATH"],
    ]
)
config.environment["EINSUM_SIM_STRICT"] = "1"

config.substitutions += [
    ("%{build}", config.einsum_build_dir),
    ("%{source}", config.einsum_source_dir),
    ("%{python}", sys.executable),
]

if shutil.which("ptxas"):
    config.available_features.add("ptxas")
