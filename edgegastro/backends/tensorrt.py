"""Runs a TensorRT or TensorRT-RTX engine."""

from contextlib import ExitStack
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from edgegastro.aliases import Array
from edgegastro.backends.base import Backend
from edgegastro.bundle import Bundle
from edgegastro.cuda.device import Device
from edgegastro.cuda.work import WorkQueue
from edgegastro.errors import BackendError


@cache
def _logger(library: str) -> Any:
    """TensorRT keeps the first logger that it is given, so this one lives for good."""
    trt = import_module(library)
    return trt.Logger(trt.Logger.ERROR)


class TensorRTBackend(Backend):
    """Upload, network and download replay as one CUDA graph over pinned buffers."""

    name = "tensorrt"

    def __init__(self, bundle: Bundle, variant: str, plan: bytes, library: str) -> None:
        self._plan, self._library = plan, library
        super().__init__(bundle, variant)

    def _load(self, resources: ExitStack) -> None:
        self._gpu = resources.enter_context(Device())
        self.device = self._gpu.name
        resources.callback(self._release)
        with self._gpu.current():
            self._queue = WorkQueue()
            self._create_context()
            self._enqueue()  # the first run finishes TensorRT's set-up, and cannot be captured
            self._queue.wait()
            # Only TensorRT-RTX can tell, and only it may say no.
            can_capture = getattr(self._context, "is_stream_capturable", lambda stream: True)
            captured = can_capture(self._queue.handle)
            self._launch = self._queue.capture(self._enqueue) if captured else self._enqueue

    def _create_context(self) -> None:
        trt = import_module(self._library)
        self._runtime = trt.Runtime(_logger(self._library))
        self._engine = self._runtime.deserialize_cuda_engine(self._plan)
        if self._engine is None:
            raise BackendError(f"{self} cannot load its engine")
        self._context = self._engine.create_execution_context()
        if self._context is None:
            raise BackendError(f"{self} cannot set its engine up; the GPU may be out of memory")
        for index in range(self._engine.num_io_tensors):
            name = self._engine.get_tensor_name(index)
            shape = tuple(self._engine.get_tensor_shape(name))
            buffer = self._queue.allocate(shape, trt.nptype(self._engine.get_tensor_dtype(name)))
            if not self._context.set_tensor_address(name, buffer.device_address):
                raise BackendError(f"{self} cannot bind the tensor {name}")
            if self._engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT:
                self._input = buffer
            else:
                self._output = buffer

    def _enqueue(self) -> None:
        self._queue.upload(self._input)
        if not self._context.execute_async_v3(self._queue.handle):
            raise BackendError(f"{self} refused to run; TensorRT's own message is on stderr")
        self._queue.download(self._output)

    def _run(self, picture: Array) -> Array:
        self._input.host[0] = picture
        with self._gpu.current():
            self._launch()
            self._queue.wait()
        return self._output.host[0, 0].astype(np.float32)

    def _release(self) -> None:
        with self._gpu.current():
            if queue := vars(self).pop("_queue", None):
                queue.close()
            # TensorRT frees an object with its last reference, and each needs the next.
            for name in ("_launch", "_context", "_engine", "_runtime"):
                vars(self).pop(name, None)
