"""From a training run, or from someone else's ONNX file, to a bundle of checked ONNX files.

Exporting a run needs the `export` extra. `import_model` needs the extra `import`.
"""

import os

from edgegastro.errors import require_extra

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # the ONNX tools import ONNX Runtime themselves
require_extra("import", "onnx")

from edgegastro_export.bundling import export  # noqa: E402
from edgegastro_export.importing.workflow import Imported, import_model  # noqa: E402

__all__ = ["Imported", "export", "import_model"]
