"""The options and fixtures that all Python tests share."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


def pytest_addoption(parser):
    parser.addoption("--build-dir", default=ROOT / "build", help="the build to test")
    parser.addoption("--shared", help="the folder of the outside suites")
    parser.addoption("--full", action="store_true", help="also run the slow tests")


def pytest_configure(config):
    os.environ.setdefault("EINSUM_SIM_STRICT", "1")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--full"):
        return
    slow = [item for item in items if item.get_closest_marker("full")]
    config.hook.pytest_deselected(items=slow)
    items[:] = [item for item in items if not item.get_closest_marker("full")]


@pytest.fixture(scope="session")
def build_dir(pytestconfig):
    """The CMake build folder, with programs in bin and libraries in lib."""
    folder = Path(pytestconfig.getoption("--build-dir")).resolve()
    if not (folder / "CMakeCache.txt").is_file():
        pytest.fail(f"{folder} holds no build: run tools/check, or pass --build-dir")
    return folder


@pytest.fixture(scope="session")
def shared_dir(pytestconfig):
    """The folder of the outside suites. Skips the test if there is none."""
    option = pytestconfig.getoption("--shared")
    if not option or not Path(option).is_dir():
        pytest.skip("needs --shared=FOLDER")
    return Path(option).resolve()
