"""Imports the package from the build, with the simulator as its CUDA driver."""

import ctypes
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest


def pytest_configure(config):
    folder = Path(config.getoption("--build-dir")).resolve() / "python"
    sys.path.insert(0, str(folder))


@pytest.fixture(scope="session")
def driver(build_dir):
    """The simulator's library. Its sm_90a is gpu:0, and its sm_80 is gpu:1."""
    import einsumc

    path = str(build_dir / "lib" / "libeinsum_sim.so")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EINSUM_CUDA_DRIVER", path)
        patch.delenv("EINSUM_SIM_TARGET", raising=False)
        assert einsumc.to_device(0, "sim:sm_80").device == "gpu:1"
    library = ctypes.CDLL(path)
    library.einsum_sim_launch_count.restype = ctypes.c_uint64
    return library


@pytest.fixture(scope="session")
def cache_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("kernels")


@pytest.fixture(autouse=True)
def isolated(driver, cache_folder, monkeypatch):
    monkeypatch.setenv("EINSUM_CACHE_DIR", str(cache_folder))
    monkeypatch.delenv("EINSUM_CACHE_SIZE", raising=False)


@pytest.fixture
def empty_cache(isolated, tmp_path, monkeypatch):
    """The folder of a disk cache that holds nothing, as memory then does."""
    import einsumc

    monkeypatch.setenv("EINSUM_CACHE_DIR", str(tmp_path / "cache"))
    einsumc.clear_cache()
    return tmp_path / "cache"


@pytest.fixture
def python(build_dir):
    """Runs a script, or a command, in a process that finds no GPU."""

    def run(script=None, command=(), check=True, **variables):
        paths = [build_dir / "python", Path(__file__).parent]
        environment = {
            **os.environ,
            "PYTHONPATH": os.pathsep.join(map(str, paths)),
            "EINSUM_CUDA_DRIVER": str(build_dir / "no-driver.so"),
            **variables,
        }
        command = command or [sys.executable, "-c", textwrap.dedent(script)]
        done = subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=300
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    return run
