"""The engines that run a model, behind one protocol, and the choice among them."""

import logging
from threading import Event

from edgegastro.backends.base import Backend
from edgegastro.bundle import Bundle
from edgegastro.cuda.probe import gpu_is_present
from edgegastro.engines.library import INSTALL_HINT, installed_library
from edgegastro.errors import BackendError, require_extra
from edgegastro.parallel import usable_cores

BACKENDS = ("auto", "tensorrt", "onnxruntime", "torch")
log = logging.getLogger(__name__)


def choose_backend(bundle: Bundle, requested: str = "auto") -> str:
    """Settle on one back end. If it then fails, that is an error: no other is tried."""
    if requested not in BACKENDS:
        raise BackendError(f"unknown back end {requested!r}; choose from {', '.join(BACKENDS)}")
    if requested != "auto":
        return requested
    if bundle.is_run:
        return "torch"
    if not gpu_is_present():
        return "onnxruntime"
    if installed_library():
        return "tensorrt"
    log.warning(
        "There is an NVIDIA GPU but no TensorRT, so the model runs on the CPU; %s", INSTALL_HINT
    )
    return "onnxruntime"


def open_backend(
    bundle: Bundle,
    requested: str = "auto",
    cancel: Event | None = None,
    *,
    throughput: bool = False,
) -> Backend:
    """A back end that has reproduced the bundle's references. `cancel` stops an engine build.

    With `throughput`, it gives the most pictures a second to `lanes` threads, not the least delay.
    """
    name = choose_backend(bundle, requested)
    backend: Backend
    if name == "tensorrt":
        from edgegastro.engines.loading import load_engine

        backend = load_engine(bundle, cancel)
    elif name == "torch":
        require_extra("train", "torch", "timm", "safetensors")
        from edgegastro.backends.pytorch import open_torch

        backend = open_torch(bundle)
    else:
        from edgegastro.backends.onnx_runtime import OnnxRuntimeBackend

        # A picture for each core beats one picture on all of them: no core waits for another.
        backend = OnnxRuntimeBackend(bundle, lanes=usable_cores() if throughput else 1)
    log.info("Model %s on %s", bundle.manifest.name, backend)
    return backend
