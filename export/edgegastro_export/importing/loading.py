"""Reading a foreign ONNX file, and making it static, FP32 and of our opset."""

import ast
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, version_converter

from edgegastro.backends.fp32_graph import to_fp32
from edgegastro.backends.onnx_runtime import cpu_session
from edgegastro.base.aliases import Array
from edgegastro.base.parallel import usable_cores
from edgegastro.errors import ModelError, one_line
from edgegastro_export.editing import OPSET, opset_of

MAX_BYTES = 2**31 - 2**24  # a bundle's ONNX file holds its weights, and protobuf ends at 2 GB
MAX_IR_VERSION = 10  # what every supported ONNX Runtime reads
MAX_FOLDING_ROUNDS = 20
FIRST_MODERN_RESIZE = 11
# Rounding can change what these select, so their outputs cannot be compared.
SELECTING = {"ArgMax", "Greater", "NonMaxSuppression", "TopK"}


def read_model(path: Path) -> onnx.ModelProto:
    """Read an ONNX file with its external data, and turn any FP16 into FP32.

    Raises:
        ModelError: The file or its data is missing, damaged or too large.
    """
    if not path.is_file():
        raise ModelError(f"{path} is not a file; name an ONNX file")
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except OSError:
        raise
    except Exception:  # protobuf has error types of its own
        model = onnx.ModelProto()
    if not model.graph.node or not model.graph.output:
        raise ModelError(f"{path} is no ONNX file, or is damaged; export the model to ONNX first")
    lengths = (
        int(entry.value)
        for tensor in model.graph.initializer
        for entry in tensor.external_data
        if entry.key == "length" and entry.value.isdecimal()
    )
    if path.stat().st_size + sum(lengths) > MAX_BYTES:
        raise ModelError(f"{path} has over 2 GB of weights; import a smaller model")
    try:
        onnx.load_external_data_for_model(model, str(path.parent))
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        raise ModelError(
            f"cannot read the weights that {path} keeps in another file ({one_line(error)}); "
            "copy that file whole into the same folder"
        ) from error
    model = onnx.load_from_string(to_fp32(model.SerializeToString()))
    graph = model.graph
    # Old exporters list weights as inputs too, which keeps them from being folded.
    weights = {tensor.name for tensor in graph.initializer}
    for value in [value for value in graph.input if value.name in weights]:
        graph.input.remove(value)
    for value in graph.input:
        if value.type.tensor_type.elem_type == TensorProto.FLOAT16:
            value.type.tensor_type.elem_type = TensorProto.FLOAT
    model.ir_version = max(4, min(model.ir_version, MAX_IR_VERSION))
    return model


def metadata_of(model: onnx.ModelProto) -> dict[str, Any]:
    """Read a file's metadata. A value that spells a number, list or dictionary becomes one."""
    metadata = {}
    for entry in model.metadata_props:
        try:
            metadata[entry.key] = ast.literal_eval(entry.value)
        except (SyntaxError, TypeError, ValueError, MemoryError, RecursionError):
            metadata[entry.key] = entry.value
    return metadata


def run_graph(model: onnx.ModelProto, feeds: list[Array]) -> list[dict[str, Array]]:
    """Run a graph on each input, and give its outputs by name."""
    session = cpu_session(model.SerializeToString(), usable_cores())
    names, source = [value.name for value in model.graph.output], model.graph.input[0].name
    return [dict(zip(names, session.run(names, {source: feed}), strict=True)) for feed in feeds]


def make_static(model: onnx.ModelProto, feed: Array, path: Path) -> onnx.ModelProto:
    """Fix a graph to the shape of `feed`, bring it to our opset, and fold its constants.

    Raises:
        ModelError: It does not run on `feed`, or gives other answers after the change.
    """
    source = model.graph.input[0]
    kind = source.type.tensor_type.elem_type
    source.CopyFrom(helper.make_tensor_value_info(source.name, kind, feed.shape))
    for value in model.graph.output:
        value.ClearField("type")  # its shape may be that of another input size
    try:
        (before,) = run_graph(model, [feed])
    except Exception as error:  # ONNX Runtime has error types of its own
        raise ModelError(
            f"{path} does not run on an input of {' x '.join(map(str, feed.shape))} "
            f"({one_line(error)[:400]}); export it with standard operators and a batch of 1, and "
            "give a `size` that it takes"
        ) from error
    try:
        static = _folded(_upgraded(model))
        (after,) = run_graph(static, [feed])
    except Exception as error:
        raise _unconvertible(path, model, one_line(error)[:400]) from error
    is_comparable = not SELECTING & {node.op_type for node in model.graph.node}
    for name, expected in before.items():
        if is_comparable and not _is_close(after[name], expected):
            raise _unconvertible(path, model, f"its output {name} would change")
    return static


def _is_close(values: Array, expected: Array) -> bool:
    if np.shape(values) != np.shape(expected):
        return False
    margin = 1e-3 * (1 + np.abs(np.nan_to_num(expected)).max(initial=0))
    return np.allclose(values, expected, atol=margin, equal_nan=True)


def _unconvertible(path: Path, model: onnx.ModelProto, reason: str) -> ModelError:
    return ModelError(
        f"cannot convert {path} from opset {opset_of(model)} ({reason}); "
        f"export it again with opset {OPSET}"
    )


def _upgraded(model: onnx.ModelProto) -> onnx.ModelProto:
    """A newer opset is kept, since ONNX cannot convert most operators downwards."""
    if opset_of(model) >= OPSET:
        return model
    upgraded: onnx.ModelProto = version_converter.convert_version(model, OPSET)
    if opset_of(model) < FIRST_MODERN_RESIZE:
        # The converter leaves these at their new defaults, which shifts the map.
        old_way = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        for node in upgraded.graph.node:
            if node.op_type == "Resize":
                kept = [item for item in node.attribute if item.name not in old_way]
                kept += [helper.make_attribute(*item) for item in old_way.items()]
                del node.attribute[:]
                node.attribute.extend(kept)
    return upgraded


def _folded(model: onnx.ModelProto) -> onnx.ModelProto:
    """Apply ONNX Runtime's basic optimisations, which use only standard operators.

    Each round learns the shapes that the constants of the round before have settled.
    """
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    with TemporaryDirectory() as scratch:
        options.optimized_model_filepath = f"{scratch}/folded.onnx"
        for _ in range(MAX_FOLDING_ROUNDS):
            nodes_before = len(model.graph.node)
            onnxruntime.InferenceSession(
                model.SerializeToString(), options, providers=["CPUExecutionProvider"]
            )
            model = onnx.load(options.optimized_model_filepath)
            model.graph.ClearField("value_info")
            model = onnx.shape_inference.infer_shapes(model, data_prop=True)
            asks_shapes = any(node.op_type == "Shape" for node in model.graph.node)
            if not asks_shapes or len(model.graph.node) == nodes_before:
                break
    return model
