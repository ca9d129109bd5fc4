"""What the CPU needs of a frame that lives on the GPU: a thumbnail, or on request a copy."""

import threading
from functools import cache

import numpy as np

from edgegastro.aliases import Array, Box, Size
from edgegastro.closing import Closing
from edgegastro.cuda.arrays import DeviceArray
from edgegastro.cuda.device import Device, call
from edgegastro.cuda.frame_input import FrameInput
from edgegastro.cuda.work import WorkQueue
from edgegastro.video.frame import Frame


class Reader(Closing):
    def __init__(self) -> None:
        self._lock, self._gpu = threading.Lock(), Device()
        with self._gpu.current():
            self._queue = WorkQueue()
        self._frames = FrameInput(self._gpu, self._queue)

    def shrink(self, frame: Frame, box: Box, size: Size, *, nearest: bool) -> Array:
        with self._lock, self._gpu.current():
            return self._frames.shrink(frame, box, size, nearest=nearest)

    def download(self, array: DeviceArray) -> Array:
        reaches = (np.array(array.shape) - 1) * array.strides
        before = int(-reaches[reaches < 0].sum())  # a flipped view starts at its far end
        span = np.empty(int(np.abs(reaches).sum()) + array.dtype.itemsize, np.uint8)
        with self._lock, self._gpu.current():
            self._frames.await_owner(array)
            source = array.address - before
            call("cuMemcpyDtoHAsync", span.ctypes.data, source, span.size, self._queue.handle)
            self._queue.wait()
        view: Array = np.ndarray(array.shape, array.dtype, span, before, array.strides)
        return np.ascontiguousarray(view)

    def close(self) -> None:
        with self._lock, self._gpu, self._gpu.current():
            self._queue.close()


@cache
def shared_reader() -> Reader:
    """Made for the first frame on a GPU, and kept for good."""
    return Reader()
