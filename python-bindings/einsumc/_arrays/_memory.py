"""The package's own device array, and copies between the host and a device."""

from __future__ import annotations

import builtins
import math
import operator
import types
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._native import Device, View
from . import _devices, _layout, _loans, _types
from ._layout import Shape, Strides

#: What the driver aligns allocations to, in bytes.
_ALLOCATION_ALIGNMENT = 256
_DLPACK_HOST, _DLPACK_CUDA = 1, 2
#: The handles of CUDA's default streams, beside 0.
_LEGACY_STREAM, _PER_THREAD_STREAM = 1, 2


def _interface(view: View) -> dict[str, Any]:
    """The fields that NumPy's and CUDA's array interfaces share."""
    size = _types.size_of(view.type)
    return {
        "version": 3,
        "shape": view.shape,
        "typestr": _types.to_numpy(_types.storage_of(view.type)).str,
        "data": (0 if 0 in view.shape else view.address, view.read_only),
        "strides": tuple(size * stride for stride in view.steps),
    }


def view_of(array: NDArray[Any]) -> View:
    """Describes a NumPy array, or a copy if a kernel could not read it."""
    type = _types.from_numpy(array.dtype)
    read_only = not array.flags.writeable
    if not array.dtype.isnative or any(s % array.itemsize for s in array.strides):
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    strides = [stride // array.itemsize for stride in array.strides]
    address = array.__array_interface__["data"][0]
    return View(address, type, array.shape, strides, None, 0, array, read_only)


def as_numpy(view: View) -> NDArray[Any]:
    """The elements of a host view. A bfloat16 appears as its bits."""
    fields = _interface(view)
    if 0 in view.shape:
        return np.empty(view.shape, fields["typestr"])
    return np.asarray(types.SimpleNamespace(__array_interface__=fields, view=view))


def _byte_span(view: View) -> tuple[int, int]:
    """The offset of the lowest element, and the bytes up to the highest's end."""
    size, span = _types.size_of(view.type), _layout.span(view.shape, view.steps)
    return size * span.start, size * len(span)


def _allocate_on_host(type: str, shape: Shape, strides: Strides) -> View:
    size, span = _types.size_of(type), _layout.span(shape, strides)
    buffer = np.zeros(size * len(span), np.uint8)
    address = buffer.ctypes.data - size * span.start
    return View(address, type, shape, strides, None, 0, buffer)


def refuse_capture(device: Device, stream: int) -> None:
    """A graph would replay neither a copy from the host nor a lasting allocation."""
    if device.is_capturing(stream):
        raise ValueError(
            "during the capture of a graph, every array must be on the GPU, and "
            "results need out= unless the first operand is PyTorch's or CuPy's"
        )


def allocate(
    type: str, shape: Shape, strides: Strides, device: Device, stream: int
) -> DeviceArray:
    """An array whose element (0, ..., 0) is aligned as an allocation is."""
    refuse_capture(device, stream)
    _loans.collect()
    # That handle names another stream on each thread that may use or free the
    # array. The legacy stream is ordered with all of them.
    stream = 0 if stream == _PER_THREAD_STREAM else stream
    size, span = _types.size_of(type), _layout.span(shape, strides)
    before = -(size * span.start // _ALLOCATION_ALIGNMENT) * _ALLOCATION_ALIGNMENT
    total = before + size * span.stop
    if total >= 2**63:
        raise MemoryError(f"cannot allocate {total} bytes on {device.name}")
    memory = _native.Memory(device, total, stream)
    address = memory.address + before
    return DeviceArray(address, type, shape, strides, device, stream, memory)


def upload(view: View, strides: Strides, device: Device, stream: int) -> DeviceArray:
    """Copies a host view. Strides other than its own must not overlap."""
    array = allocate(view.type, view.shape, strides, device, stream)
    if not _layout.same(view.shape, view.steps, strides):
        packed = _allocate_on_host(view.type, view.shape, strides)
        as_numpy(packed)[...] = as_numpy(view)
        view = packed
    start, size = _byte_span(array)
    if size:
        device.upload(array.address + start, view.address + start, size, stream)
    return array


def download(view: View, to: NDArray[Any]) -> None:
    """Copies a device view into an array of its shape and element size."""
    start, size = _byte_span(view)
    if not size or view.place is None:
        return
    stream = view.stream or 0
    order = _layout.nearest_order(view.shape, view.steps)
    fits = to.flags.f_contiguous if order == "F" else to.flags.c_contiguous
    if fits and to.dtype.isnative and _layout.is_dense(view.shape, view.steps, order):
        view.place.download(to.ctypes.data, view.address, size, stream)
        return
    host = _allocate_on_host(view.type, view.shape, view.steps)
    view.place.download(host.address + start, view.address + start, size, stream)
    to[...] = as_numpy(host).view(to.dtype.newbyteorder("="))


class DeviceArray(View):
    """An array on a GPU or on the simulator, for programs with no GPU library.

    `einsumc.to_device` makes one. It has views and the exchange protocols, and
    no arithmetic. Its memory is freed in the order of its `stream`.
    """

    place: Device
    stream: int

    @property
    def dtype(self) -> np.dtype[Any]:
        return _types.to_numpy(self.type)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def strides(self) -> tuple[int, ...]:
        """In bytes, as NumPy's are."""
        return tuple(_types.size_of(self.type) * stride for stride in self.steps)

    @property
    def device(self) -> str:
        return _devices.name_of(self.place)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array of rank 0 has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        return bool(self.numpy())

    def __repr__(self) -> str:
        dtype = _types.LONG_NAMES[self.type]
        return f"DeviceArray(shape={self.shape}, dtype={dtype}, device={self.device!r})"

    def numpy(self) -> NDArray[Any]:
        """Waits for the array's stream, and gives a copy on the host."""
        is_fortran = _layout.nearest_order(self.shape, self.steps) == "F"
        result = np.empty(self.shape, self.dtype, "F" if is_fortran else "C")
        download(self, result)
        return result

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a DeviceArray cannot reach the host without a copy")
        return np.asarray(self.numpy(), dtype)

    def _view(
        self, offset: int, shape: Sequence[int], strides: Sequence[int]
    ) -> DeviceArray:
        address = self.address + _types.size_of(self.type) * offset * (self.size > 0)
        return DeviceArray(
            address, self.type, shape, strides, self.place, self.stream, self.owner
        )

    def transpose(self, axes: Sequence[int] | None = None) -> DeviceArray:
        """A view with its axes permuted, or reversed by default."""
        order = range(self.ndim)[::-1] if axes is None else axes
        order = np.lib.array_utils.normalize_axis_tuple(tuple(order), self.ndim)
        if len(order) != self.ndim:
            raise ValueError(f"{axes} does not name each of {self.ndim} axes")
        return self._view(
            0, [self.shape[i] for i in order], [self.steps[i] for i in order]
        )

    @property
    def T(self) -> DeviceArray:
        return self.transpose()

    def __getitem__(self, key: Any) -> DeviceArray:
        """A view by integers, slices, `None` and `...`."""
        offset, shape, strides = 0, [], []
        axes = iter(zip(self.shape, self.steps))
        for item in _layout.expand_index(key, self.ndim):
            extent, stride = (1, 0) if item is None else next(axes)
            if item is None or isinstance(item, slice):
                taken = range(extent)[item or slice(None)]
                offset += taken.start * stride if taken else 0
                shape.append(len(taken))
                strides.append(taken.step * stride if len(taken) > 1 else stride)
            else:
                offset += range(extent)[operator.index(item)] * stride
        return self._view(offset, shape, strides)

    def _check_exportable(self, error: builtins.type[Exception]) -> None:
        if not self.place.has_default_driver:
            raise error("the array is on the simulator, which no other library sees")

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        self._check_exportable(AttributeError)
        if not (row := _types.ROWS[self.type]).is_in_numpy:
            raise AttributeError(f"the CUDA array interface has no {row.long_name}")
        return {**_interface(self), "stream": self.stream or _LEGACY_STREAM}

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CUDA, self.place.ordinal

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        versioned = bool(max_version and max_version[0])
        if dl_device == (_DLPACK_HOST, 0):
            if copy is False:
                raise BufferError("a DeviceArray cannot reach the host without a copy")
            host = _allocate_on_host(self.type, self.shape, _layout.dense(self.shape))
            download(self, as_numpy(host))
            return _native.export_view(host, versioned, is_copy=True)
        self._check_exportable(BufferError)
        if dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("a DeviceArray is exported to its own GPU or the host")
        stream = _LEGACY_STREAM if stream is None else operator.index(stream)
        if stream < -1:
            raise ValueError(f"{stream} is not a CUDA stream")
        array: View = self._copy() if copy else self
        # With -1, the consumer orders its own work.
        if stream != -1:
            self.place.order_after(stream, self.stream)
            # The consumer may give the array back on another thread.
            consumer = 0 if stream in (_LEGACY_STREAM, _PER_THREAD_STREAM) else stream
            if consumer != self.stream:
                array = _loans.lend(array, self.place, self.stream, consumer)
        return _native.export_view(array, versioned, is_copy=bool(copy))

    def _copy(self) -> DeviceArray:
        array = allocate(self.type, self.shape, self.steps, self.place, self.stream)
        start, size = _byte_span(self)
        self.place.copy(array.address + start, self.address + start, size, self.stream)
        return array


class HostExport:
    """A NumPy array as DLPack, which NumPy itself refuses for bfloat16."""

    def __init__(self, array: NDArray[Any]) -> None:
        self._view = view_of(array)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_HOST, 0

    def __dlpack__(
        self, *, max_version: tuple[int, int] | None = None, **ignored: Any
    ) -> Any:
        versioned = bool(max_version and max_version[0])
        return _native.export_view(self._view, versioned, is_copy=False)
