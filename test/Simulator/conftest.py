import pytest
from sim_driver import Device, load_library


@pytest.fixture(scope="session")
def library(build_dir):
    return load_library(build_dir)


@pytest.fixture
def open_device(library):
    """Makes strict devices, and closes them after the test."""
    devices = []

    def make(target):
        devices.append(Device(library, target))
        return devices[-1]

    yield make
    for device in reversed(devices):
        device.close()


@pytest.fixture
def device(open_device):
    return open_device("sm_90a")
