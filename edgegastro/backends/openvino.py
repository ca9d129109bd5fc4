"""OpenVINO on the CPU, in bfloat16 where the processor has that."""

import sys
from contextlib import ExitStack
from importlib import import_module
from queue import SimpleQueue
from typing import Any

from edgegastro.backends.cpu import CpuBackend
from edgegastro.backends.precision import Precision
from edgegastro.base.aliases import Array
from edgegastro.base.parallel import usable_cores
from edgegastro.models.bundle import Bundle
from edgegastro.models.manifest import Tolerance
from edgegastro.models.references import TOLERANCES

CONVERTER = "openvino.tools.ovc"
OPENVINO_TYPES = {Precision.BF16: "bf16", Precision.FP32: "f32"}


def _import_without_telemetry() -> Any:
    """Import OpenVINO without its model converter, which sends telemetry when it is imported."""
    if "openvino" in sys.modules:
        return sys.modules["openvino"]
    sys.modules[CONVERTER] = None  # type: ignore[assignment]
    try:
        return import_module("openvino")
    finally:
        del sys.modules[CONVERTER]


openvino = _import_without_telemetry()
# Each Core gives its thread a stack for signal handlers, and puts the earlier one back when it is
# freed. Two that are freed out of order leave an unmapped stack, and the next signal is a segfault.
CORE = openvino.Core()


class OpenVinoBackend(CpuBackend):
    """Runs an ONNX file with OpenVINO, in a `precision` of BF16 or FP32."""

    name = "openvino"

    def __init__(self, bundle: Bundle, precision: Precision, core_groups: int = 1) -> None:
        self.precision = precision
        super().__init__(bundle, bundle.first_precision("fp32", "fp16"), core_groups)

    def __str__(self) -> str:
        return f"{self.name} ({self.precision}, {self.device})"

    def tolerance(self) -> Tolerance:
        """Return the bundle's tolerance, or the wider one of bfloat16."""
        return TOLERANCES["bf16"] if self.precision is Precision.BF16 else super().tolerance()

    def _load(self, resources: ExitStack) -> None:
        settings = {
            # Without the hint, OpenVINO would choose a precision by itself.
            "INFERENCE_PRECISION_HINT": OPENVINO_TYPES[self.precision],
            "INFERENCE_NUM_THREADS": max(self.core_groups, usable_cores()),
            "NUM_STREAMS": self.core_groups,
            "ENABLE_CPU_PINNING": False,  # the decoder and the host need the cores too
        }
        model = CORE.read_model(self.bundle.read_variant(self.variant))
        compiled = CORE.compile_model(model, "CPU", settings)
        self._requests: SimpleQueue[Any] = SimpleQueue()
        for _ in range(self.core_groups):
            self._requests.put(compiled.create_infer_request())
        resources.callback(delattr, self, "_requests")

    def _run(self, picture: Array) -> Array:
        request = self._requests.get()
        try:
            request.get_input_tensor().data[0] = picture
            request.infer(share_outputs=True)
            return request.get_output_tensor().data.squeeze().copy()
        finally:
            self._requests.put(request)
