"""A child process works, whatever another thread was doing when it was forked."""

import pytest

SCRIPT = """
    import ctypes, itertools, os, signal, threading, warnings
    import einsumc, numpy as np

    warnings.simplefilter("ignore", DeprecationWarning)
    big, sizes = np.ones((120, 120), "float32"), itertools.cycle(range(2, 120))

    def product(rows):
        assert (einsumc.einsum("ij,jk", big[:rows], big, device="sim") == 120).all()

    def simulate():
        product(120)

    def compile_and_load():
        rows = next(sizes)
        kernel = einsumc.compile("ij->i", big[:rows])
        assert (kernel(big[:rows], device="sim") == 120).all()

    driver = ctypes.CDLL(os.path.join(einsumc.__path__[0], "libeinsum_sim.so"))
    target = einsumc.to_device(np.zeros(1 << 22, "uint8"), "sim")

    def call_the_driver():
        context = ctypes.c_void_p()
        assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
        assert driver.cuCtxSetCurrent(context) == 0
        address, size = map(ctypes.c_uint64, (target.address, target.size))
        assert driver.cuMemsetD8_v2(address, 1, size) == 0

    work, is_done, has_run = {work}, threading.Event(), threading.Event()

    def repeat():
        while not is_done.is_set():
            work()
            has_run.set()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    has_run.wait()
    for _ in range(3):
        if not (child := os.fork()):
            signal.alarm(60)
            work()
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
    is_done.set()
    thread.join()
"""


@pytest.mark.parametrize("work", ["simulate", "compile_and_load", "call_the_driver"])
def test_a_fork_beside_a_busy_thread(python, work):
    python(SCRIPT.format(work=work))
