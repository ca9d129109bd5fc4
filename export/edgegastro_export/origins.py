"""What a bundle is made from: a training run's network, or an imported FP32 graph."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import onnx

from edgegastro.backends.onnx_runtime import cpu_session
from edgegastro.base.parallel import usable_cores
from edgegastro.errors import require_extra
from edgegastro.models.bundle import Bundle
from edgegastro.models.manifest import Manifest
from edgegastro.models.references import Infer
from edgegastro_export.editing import INPUT


@dataclass(frozen=True)
class Origin:
    """A model at full precision, which every file of a bundle must match.

    Attributes:
        name: What the export report calls it.
        manifest: Its description.
        infer: Gives its logits for a model input.
        trace: Gives its FP32 graph.
        paths: Its files, which no output may replace.
        run: The folder whose `split.json` lists its images, if it was trained here.
    """

    name: str
    manifest: Manifest
    infer: Infer
    trace: Callable[[], onnx.ModelProto]
    paths: list[Path]
    run: Path | None = None


def origin_of(source: Bundle) -> Origin:
    """Load a training run, or an imported bundle that has its FP32 file.

    Raises:
        BackendError: A run needs packages that are not installed.
        ModelError: It is neither.
    """
    manifest = source.manifest
    if manifest.network is None and "fp32" in manifest.variants:
        graph = onnx.load_from_string(source.read_variant("fp32"))
        return graph_origin(graph, manifest, source.paths)
    require_extra("export", "torch", "timm", "onnxscript", "onnxsim")
    from edgegastro.networks import load_network, run_network
    from edgegastro_export.graph import to_onnx

    network = load_network(source)
    infer, trace = partial(run_network, network), partial(to_onnx, network, manifest.input_size)
    return Origin("pytorch", manifest, infer, trace, source.paths, source.folder)


def graph_origin(graph: onnx.ModelProto, manifest: Manifest, paths: list[Path]) -> Origin:
    """Wrap an FP32 graph that follows our conventions."""
    return Origin("original", manifest, open_graph(graph.SerializeToString()), lambda: graph, paths)


def open_graph(content: bytes) -> Infer:
    """Make a function that runs a graph of our conventions on one model input, on the CPU."""
    session = cpu_session(content, usable_cores())
    return lambda picture: session.run(None, {INPUT: picture[None]})[0].squeeze()
