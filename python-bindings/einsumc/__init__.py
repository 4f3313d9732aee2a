"""einsumc compiles tensor contractions to GPU kernels.

    einsumc.einsum("ij,jk->ik", a, b)        NumPy's einsum, on any library's arrays
    einsumc.compile("ij,jk->ik", a, b)       a kernel to inspect, save and call
    einsumc.find_order(inputs, output, sizes)    the order of a tensor network
    einsumc.jit(function)                    fuses einsums with the work around them

`python -m einsumc` says which driver and GPU are found.
"""

from typing import TYPE_CHECKING, Any

from . import _functions, _native
from ._cache import cache_info, clear_cache
from ._devices import SimulatorWarning
from ._einsum import einsum, tensordot, transpose
from ._execute import to_device
from ._functions import *  # noqa: F403
from ._jit import Jitted, jit
from ._kernel import Kernel, compile, load
from ._memory import DeviceArray
from ._order import Order, find_order
from ._request import Dynamic, TensorSpec

if TYPE_CHECKING:
    from ._optimizer import Optimizer as Optimizer

__version__ = _native.compiler_version.partition("+")[0]
__all__ = [
    "DeviceArray",
    "Dynamic",
    "Jitted",
    "Kernel",
    "Order",
    "SimulatorWarning",
    "TensorSpec",
    "cache_info",
    "clear_cache",
    "compile",
    "einsum",
    "find_order",
    "jit",
    "load",
    "tensordot",
    "to_device",
    "transpose",
]
__all__ += _functions.__all__

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        # It is a subclass of opt_einsum's, which is optional and slow to import.
        if name != "Optimizer":
            raise AttributeError(f"module 'einsumc' has no attribute '{name}'")
        from ._optimizer import Optimizer

        return Optimizer
