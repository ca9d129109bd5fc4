"""A stand-in for the parts of CUDA and TensorRT that need a GPU.

Every call is checked against the real bindings' signature. Like a GPU, it runs queued work only
when waited for, needs a current context, and forbids waiting or allocating during a capture. Its
"engines" are ONNX files, which ONNX Runtime runs.
"""

import ctypes
import inspect
import itertools
import re
import threading
import time
from functools import wraps
from types import SimpleNamespace

import numpy as np
import tensorrt_rtx as trt
from cuda.bindings import driver

from edgegastro.backends.onnx_runtime import cpu_session

RealRuntime = trt.Runtime


def like(real_class):
    """Methods must exist on the real class, and calls must fit one of their real signatures."""

    def checked(name, method):
        signatures = re.findall(rf"{name}\((self.*)\) ->", getattr(real_class, name).__doc__)
        parameters = [signature.split(", ")[1:] for signature in signatures]
        counts = [range(sum("=" not in p for p in one), len(one) + 1) for one in parameters]

        @wraps(method)
        def call(self, *arguments):
            assert any(len(arguments) in allowed for allowed in counts), (name, arguments)
            return method(self, *arguments)

        return call

    def decorate(fake):
        for name, member in list(vars(fake).items()):
            if not name.startswith("_"):
                assert hasattr(real_class, name), name
                if callable(member):
                    setattr(fake, name, checked(name, member))
        return fake

    return decorate


class FakeDriver:
    NEED_NO_CONTEXT = ("cuInit", "cuDevice", "cuCtxPush")

    def __init__(self):
        self.uuid, self.calls, self.failing = b"a" * 16, [], {}
        self.alive, self.retained = {}, 0
        self.queues, self.capturing = {}, {}
        self._handles, self._thread = itertools.count(100), threading.local()

    def install(self, monkeypatch):
        for name in dir(self):
            if name.startswith("cu"):
                monkeypatch.setattr(driver, name, self._checked(name, getattr(driver, name)))

    def _checked(self, name, real):
        signature = inspect.signature(real)

        def call(*arguments):
            signature.bind(*arguments)
            self.calls.append(name)
            if name in self.failing:
                return self.failing[name], None
            if not name.startswith(self.NEED_NO_CONTEXT):
                self.require_context()
            result = getattr(self, name)(*arguments)
            return (driver.CUresult.CUDA_SUCCESS,) + (() if result is None else (result,))

        return call

    @property
    def contexts(self):
        return vars(self._thread).setdefault("contexts", [])

    def require_context(self):
        assert self.contexts and self.retained, "no CUDA context is current on this thread"

    def enqueue(self, stream, work):
        self.capturing.get(int(stream), self.queues[int(stream)]).append(work)

    def _create(self, kind, content=None):
        handle = next(self._handles)
        self.alive[handle] = content
        return kind(handle)

    def _allocate(self, size):
        assert not self.capturing
        memory = ctypes.create_string_buffer(b"\xff" * size, size)
        self.alive[ctypes.addressof(memory)] = memory
        return ctypes.addressof(memory)

    def _destroy(self, handle):
        del self.alive[int(handle)]

    def _copy(self, target, source, size, stream):
        def work():
            assert len(self.alive[int(target)]) >= size <= len(self.alive[int(source)])
            ctypes.memmove(int(target), int(source), size)

        self.enqueue(stream, work)

    cuMemFree = cuMemFreeHost = cuStreamDestroy = cuGraphDestroy = cuGraphExecDestroy = _destroy
    cuMemcpyHtoDAsync = cuMemcpyDtoHAsync = _copy

    def cuInit(self, flags):
        assert flags == 0

    def cuDeviceGet(self, ordinal):
        return driver.CUdevice(ordinal)

    def cuDeviceGetName(self, length, device):
        return b"Stand-in GPU".ljust(length, b"\0")

    def cuDeviceGetUuid(self, device):
        assert hasattr(driver.CUuuid, "bytes")
        return SimpleNamespace(bytes=self.uuid)

    def cuDeviceGetAttribute(self, attribute, device):
        return {"MAJOR": 8, "MINOR": 9}[attribute.name.rsplit("_")[-1]]

    def cuDevicePrimaryCtxRetain(self, device):
        self.retained += 1
        return driver.CUcontext(1)

    def cuDevicePrimaryCtxRelease(self, device):
        self.retained -= 1

    def cuCtxPushCurrent(self, context):
        self.contexts.append(context)

    def cuCtxPopCurrent(self):
        return self.contexts.pop()

    def cuMemHostAlloc(self, size, flags):
        return self._allocate(size)

    def cuMemAlloc(self, size):
        return driver.CUdeviceptr(self._allocate(size))

    def cuStreamCreate(self, flags):
        stream = self._create(driver.CUstream)
        self.queues[int(stream)] = []
        return stream

    def cuStreamSynchronize(self, stream):
        assert not self.capturing
        queue = self.queues[int(stream)]
        while queue:
            queue.pop(0)()

    def cuStreamBeginCapture(self, stream, mode):
        assert isinstance(mode, driver.CUstreamCaptureMode)
        self.capturing[int(stream)] = []

    def cuStreamEndCapture(self, stream):
        return self._create(driver.CUgraph, self.capturing.pop(int(stream)))

    def cuGraphInstantiate(self, graph, flags):
        return self._create(driver.CUgraphExec, self.alive[int(graph)])

    def cuGraphLaunch(self, replay, stream):
        for work in self.alive[int(replay)]:
            self.enqueue(stream, work)


class FakeGpu:
    """`distort` and `delay` change what the engines of a precision give and how long they take."""

    def __init__(self):
        self.driver = FakeDriver()
        self.built, self.distort, self.delay = [], {}, {}
        self.capturable, self.unloadable = True, set()
        self.build_may_finish = threading.Event()
        self.build_may_finish.set()

    def compile(self, onnx_model, target, timings, progress, cancel):
        while not (self.build_may_finish.wait(0.01) or cancel.is_set()):
            pass
        self.built.append(precision_of(onnx_model))
        return b"%04d" % len(self.built) + onnx_model, b""

    def runtime(self, logger):
        assert isinstance(logger, trt.ILogger)
        return _Runtime(self)


def precision_of(onnx_model):
    if b"QuantizeLinear" in onnx_model:
        return "int8"
    return "fp16" if b"_fp16" in onnx_model else "fp32"


@like(RealRuntime)
class _Runtime:
    def __init__(self, gpu):
        gpu.driver.require_context()
        self._gpu = gpu

    def deserialize_cuda_engine(self, plan):
        return None if int(plan[:4]) in self._gpu.unloadable else _Engine(self._gpu, plan[4:])


@like(trt.ICudaEngine)
class _Engine:
    num_io_tensors = 2

    def __init__(self, gpu, model):
        self._gpu, self._precision, self._session = gpu, precision_of(model), cpu_session(model, 1)
        tensors = [*self._session.get_outputs(), *self._session.get_inputs()]  # any order may come
        self._tensors = {tensor.name: tensor for tensor in tensors}

    def get_tensor_name(self, index):
        return list(self._tensors)[index]

    def get_tensor_shape(self, name):
        return trt.Dims(self._tensors[name].shape)

    def get_tensor_dtype(self, name):
        return {"tensor(uint8)": trt.uint8, "tensor(float)": trt.float32}[self._tensors[name].type]

    def get_tensor_mode(self, name):
        return trt.TensorIOMode.INPUT if name == "picture" else trt.TensorIOMode.OUTPUT

    def create_execution_context(self):
        return _Context(self)


@like(trt.IExecutionContext)
class _Context:
    def __init__(self, engine):
        self._engine, self._gpu, self._addresses, self._warm = engine, engine._gpu, {}, False

    def set_tensor_address(self, name, address):
        assert type(address) is int
        self._addresses[name] = address
        return True

    def is_stream_capturable(self, stream):
        return self._gpu.capturable

    def execute_async_v3(self, stream):
        cuda = self._gpu.driver
        cuda.require_context()
        cuda.calls.append("execute_async_v3")
        assert type(stream) is int
        assert not cuda.capturing or (self._warm and self._gpu.capturable)
        self._warm = True
        cuda.enqueue(stream, self._compute)
        return True

    def _compute(self):
        engine, memory = self._engine, self._gpu.driver.alive
        picture = np.frombuffer(memory[self._addresses["picture"]], np.uint8)
        picture = picture.reshape(engine._tensors["picture"].shape)
        if picture.tobytes() != vars(self).get("_last"):  # timing runs repeat one picture
            self._last = picture.tobytes()
            self._logits = engine._session.run(None, {"picture": picture})[0]
        logits = self._gpu.distort.get(engine._precision, lambda same: same)(self._logits)
        np.frombuffer(memory[self._addresses["logits"]], np.float32)[:] = logits.ravel()
        time.sleep(self._gpu.delay.get(engine._precision, 0))
