"""From a training run to a bundle of ONNX files. Needs the `export` extra."""

import os

from edgegastro.errors import require_extra

require_extra("export", "torch", "timm", "onnx", "onnxscript", "onnxsim")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # the ONNX tools import ONNX Runtime themselves

from edgegastro_export.bundling import export  # noqa: E402

__all__ = ["export"]
