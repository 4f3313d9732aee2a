"""The options and fixtures that all Python tests share."""

import ctypes
import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


def pytest_addoption(parser):
    parser.addoption("--build-dir", default=ROOT / "build", help="the build to test")
    parser.addoption("--shared", help="the folder of the outside suites")
    parser.addoption("--full", action="store_true", help="also run the slow tests")
    parser.addoption(
        "--device",
        choices=["sim", "gpu"],
        default="sim",
        help="gpu runs the tests that are marked `device`, and no others, on GPU 0",
    )


def pytest_configure(config):
    os.environ.setdefault("EINSUM_SIM_STRICT", "1")


def pytest_collection_modifyitems(config, items):
    def is_wanted(item):
        if item.get_closest_marker("full") and not config.getoption("--full"):
            return False
        on_simulator = config.getoption("--device") == "sim"
        return on_simulator or item.get_closest_marker("device")

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)


@pytest.fixture(scope="session")
def on_gpu(pytestconfig):
    return pytestconfig.getoption("--device") == "gpu"


@pytest.fixture(scope="session")
def build_dir(pytestconfig):
    """A CMake build folder or a GPU kit, with programs in bin and libraries in lib."""
    folder = Path(pytestconfig.getoption("--build-dir")).resolve()
    if not (folder / "lib/libeinsum_sim.so").is_file():
        pytest.fail(f"{folder} holds no build: run tools/check, or pass --build-dir")
    return folder


@pytest.fixture(scope="session", autouse=True)
def first_simulated_devices(build_dir):
    """All folders share one simulator, which numbers chips as they are asked for."""
    simulator = ctypes.CDLL(str(build_dir / "lib/libeinsum_sim.so"))
    device = ctypes.c_int()
    for number, chip in enumerate([b"sm_90a", b"sm_80"]):
        assert simulator.einsum_sim_find_device(chip, ctypes.byref(device)) == 0
        assert device.value == number, "unset EINSUM_SIM_TARGET to run the tests"


@pytest.fixture(scope="session")
def shared_dir(pytestconfig):
    """The folder of the outside suites. Skips the test if there is none."""
    option = pytestconfig.getoption("--shared")
    if not option or not Path(option).is_dir():
        pytest.skip("needs --shared=FOLDER")
    return Path(option).resolve()


@pytest.fixture
def mpirun(monkeypatch):
    """The path of mpirun, kept to this machine. Skips the test if there is none."""
    program = shutil.which("mpirun") or pytest.skip("needs mpirun")
    # Open MPI's settings for a container with few cores. Others ignore them.
    for name, value in {
        "ALLOW_RUN_AS_ROOT": "1",
        "ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "MCA_btl": "self,vader",
        "MCA_btl_vader_single_copy_mechanism": "none",
        "MCA_mpi_yield_when_idle": "1",
        "MCA_oob_tcp_if_include": "lo",
        "MCA_plm": "isolated",
        "MCA_pml": "ob1",
        "MCA_rmaps_base_oversubscribe": "1",
    }.items():
        monkeypatch.setenv(f"OMPI_{name}", value)
    return program
