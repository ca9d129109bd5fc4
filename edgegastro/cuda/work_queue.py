"""A CUDA stream with the buffers and graphs that are used on it. Needs a current context."""

import ctypes
import math
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from cuda.bindings import driver
from numpy.typing import DTypeLike

from edgegastro.base.aliases import Array
from edgegastro.base.closing import Closing
from edgegastro.cuda.device import call
from edgegastro.errors import BackendError


@dataclass(frozen=True)
class Buffer:
    """A pinned host array, and device memory of the same size. Its queue frees both.

    Where it is mapped, the two are one and the same memory, and need no copy.
    """

    host: Array
    host_address: int
    device_address: int
    is_mapped: bool = False


class WorkQueue(Closing):
    """A CUDA stream that owns its buffers and graphs. `handle` is the stream's raw handle."""

    def __init__(self) -> None:
        self._owned = ExitStack()
        self._reusable: dict[str, Buffer] = {}
        # A blocking stream would wait for whatever the host runs on the default one.
        self._stream = call("cuStreamCreate", int(driver.CUstream_flags.CU_STREAM_NON_BLOCKING))
        self._own("cuStreamDestroy", self._stream)
        self.handle = int(self._stream)
        self._event: Any = None
        self._rows = driver.CUDA_MEMCPY2D()
        self._rows.srcMemoryType = driver.CUmemorytype.CU_MEMORYTYPE_HOST
        self._rows.dstMemoryType = driver.CUmemorytype.CU_MEMORYTYPE_DEVICE

    def allocate(self, shape: tuple[int, ...], dtype: DTypeLike, *, mapped: bool = False) -> Buffer:
        """Allocate a pinned array of this shape and type, and as much memory on the GPU.

        With `mapped`, the GPU uses the pinned array itself.
        """
        size = math.prod(shape) * np.dtype(dtype).itemsize
        flags = driver.CU_MEMHOSTALLOC_DEVICEMAP if mapped else 0
        pinned = int(call("cuMemHostAlloc", size, flags))
        self._own("cuMemFreeHost", pinned)
        if mapped:
            on_device = int(call("cuMemHostGetDevicePointer", pinned, 0))
        else:
            on_device = self.allocate_on_gpu(size)
        memory = memoryview((ctypes.c_uint8 * size).from_address(pinned))
        return Buffer(np.frombuffer(memory, dtype).reshape(shape), pinned, on_device, mapped)

    def allocate_on_gpu(self, size: int) -> int:
        """Allocate `size` bytes on the GPU alone, and return their address."""
        address = call("cuMemAlloc", size)
        self._own("cuMemFree", address)
        return int(address)

    def reusable(self, role: str, size: int, *, mapped: bool = False) -> Buffer:
        """Return a buffer of at least `size` bytes, which later calls for `role` get again.

        One that is outgrown is kept until the end, because freeing stalls the whole GPU.
        """
        buffer = self._reusable.get(role)
        if buffer is None or buffer.host.size < size:
            capacity = 1 << (size - 1).bit_length()
            buffer = self._reusable[role] = self.allocate((capacity,), np.uint8, mapped=mapped)
        return buffer

    def upload(self, target: int, source: int, size: int) -> None:
        """Queue a copy from the host's pinned memory to the GPU."""
        call("cuMemcpyHtoDAsync", target, source, size, self._stream)

    def upload_rows(self, target: int, source: int, rows: int, length: int, stride: int) -> None:
        """Queue a copy of rows of `length` bytes, `stride` apart, that packs them on the GPU."""
        copy = self._rows
        copy.srcHost, copy.srcPitch = source, stride
        copy.dstDevice, copy.dstPitch = target, length
        copy.WidthInBytes, copy.Height = length, rows
        call("cuMemcpy2DAsync", copy, self._stream)

    def download(self, target: int, source: int, size: int) -> None:
        """Queue a copy from the GPU to the host."""
        call("cuMemcpyDtoHAsync", target, source, size, self._stream)

    def copy_on_gpu(self, target: int, source: int, size: int) -> None:
        """Queue a copy within the GPU."""
        call("cuMemcpyDtoDAsync", target, source, size, self._stream)

    def follow(self, stream: int) -> None:
        """Let later work wait for what is on another stream now."""
        if self._event is None:
            self._event = call("cuEventCreate", int(driver.CUevent_flags.CU_EVENT_DISABLE_TIMING))
            self._own("cuEventDestroy", self._event)
        # A wait is for the record before it, whatever is recorded later, so one event serves all.
        call("cuEventRecord", self._event, stream)
        call("cuStreamWaitEvent", self._stream, self._event, 0)

    def wait(self) -> None:
        """Block until all queued work is done."""
        call("cuStreamSynchronize", self._stream)

    def capture(self, enqueue: Callable[[], None]) -> Callable[[], None]:
        """Record what `enqueue` puts on the stream, and return a call that replays it."""
        # In the global mode, CUDA calls on the host's other threads would fail meanwhile.
        mode = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        call("cuStreamBeginCapture", self._stream, mode)
        try:
            enqueue()
        except BaseException:
            with suppress(BackendError):  # it only says that an earlier error spoilt the capture
                self._end_capture()
            raise
        replay = call("cuGraphInstantiate", self._end_capture(), 0)
        self._own("cuGraphExecDestroy", replay)
        return lambda: call("cuGraphLaunch", replay, self._stream)

    def close(self) -> None:
        """Free the graphs, the buffers and the stream."""
        # After a GPU fault every call repeats that fault, which has been reported already.
        with suppress(BackendError), self._owned:
            self.wait()

    def _end_capture(self) -> Any:
        graph = call("cuStreamEndCapture", self._stream)
        self._own("cuGraphDestroy", graph)
        return graph

    def _own(self, release: str, resource: object) -> None:
        self._owned.callback(call, release, resource)
