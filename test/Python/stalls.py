"""Holds a stream of a GPU back, so that work which fails to wait for it runs too early.

A test runs its body twice, with new values each time. The rehearsal compiles and loads
every kernel, which may wait for the GPU. The simulator, whose streams are always idle,
has two rehearsals.
"""

import ctypes
import time
from contextlib import contextmanager, nullcontext

from array_kinds import in_context

NOT_READY = 600
#: Spins until the word at `flag` is set, or for ten seconds.
SPIN = b"""
.version 7.0
.target sm_75
.address_size 64
.visible .entry spin(.param .u64 flag) {
  .reg .u64 address, start, elapsed;
  .reg .u32 value;
  .reg .pred waiting;
  ld.param.u64 address, [flag];
  mov.u64 start, %globaltimer;
again:
  nanosleep.u32 1000;
  ld.volatile.u32 value, [address];
  mov.u64 elapsed, %globaltimer;
  sub.u64 elapsed, elapsed, start;
  setp.eq.u32 waiting, value, 0;
  setp.lt.and.u64 waiting, elapsed, 10000000000, waiting;
  @waiting bra again;
  ret;
}
"""


def rehearsal(stream):
    return nullcontext()


class Stall:
    def __init__(self, driver):
        self.driver = driver
        module, self.kernel, self.flag = (ctypes.c_void_p() for _ in range(3))
        with in_context(driver):
            assert driver.cuModuleLoadData(ctypes.byref(module), SPIN) == 0
            kernel, flag = ctypes.byref(self.kernel), ctypes.byref(self.flag)
            assert driver.cuModuleGetFunction(kernel, module, b"spin") == 0
            assert driver.cuMemAllocHost_v2(flag, ctypes.c_size_t(4)) == 0

    @contextmanager
    def __call__(self, stream):
        """Stalls the stream with that handle, and fails if the body waits for it."""
        driver, handle = self.driver, ctypes.c_void_p(stream)
        word = ctypes.c_uint32.from_address(self.flag.value)
        word.value = 0
        parameters = (ctypes.c_void_p * 1)(ctypes.addressof(self.flag))
        with in_context(driver):
            launch = (self.kernel, *[1] * 6, 0, handle, parameters, None)
            assert driver.cuLaunchKernel(*launch) == 0
        try:
            yield
            # Gives whatever is free to run the time to do so.
            time.sleep(0.02)
            with in_context(driver):
                assert driver.cuStreamQuery(handle) == NOT_READY, "the host waited"
        finally:
            word.value = 1
            with in_context(driver):
                assert driver.cuStreamSynchronize(handle) == 0
