"""The conventions of an exported graph, and the basics of editing one."""

from collections.abc import Mapping, Sequence

import onnx

OPSET, IR_VERSION = 19, 9  # every supported TensorRT parses these; 19 brought FP16 scales for Q/DQ
INPUT, OUTPUT = "picture", "logits"
STANDARD_DOMAINS = ("", "ai.onnx")


def opset_of(model: onnx.ModelProto) -> int:
    """Give the version of a model's standard operators."""
    versions = (opset.version for opset in model.opset_import if opset.domain in STANDARD_DOMAINS)
    return max(versions, default=0)


def name_nodes(model: onnx.ModelProto) -> onnx.ModelProto:
    """Give each node a name of its own, and drop the exporter's notes."""
    graph = model.graph
    for index, node in enumerate(graph.node):
        node.name = f"{node.op_type}_{index}"
    # The notes hold stack traces, and so the paths of the machine that ran the exporter.
    for part in (*graph.node, *graph.initializer, *graph.input, *graph.output):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    return model


def float_tensors(model: onnx.ModelProto) -> set[str]:
    """Name every float32 tensor of a graph, weights included."""
    graph, wanted = model.graph, onnx.TensorProto.FLOAT
    values = (*graph.input, *graph.value_info, *graph.output)
    return {
        *(value.name for value in values if value.type.tensor_type.elem_type == wanted),
        *(tensor.name for tensor in graph.initializer if tensor.data_type == wanted),
    }


def tensor_shapes(model: onnx.ModelProto) -> dict[str, tuple[int, ...]]:
    """Give the shape of each tensor that is not a weight, where the graph states it."""
    graph = model.graph
    return {
        value.name: tuple(side.dim_value for side in value.type.tensor_type.shape.dim)
        for value in (*graph.input, *graph.value_info, *graph.output)
    }


def with_nodes(
    model: onnx.ModelProto,
    nodes: Sequence[onnx.NodeProto],
    constants: Mapping[str, onnx.TensorProto],
) -> onnx.ModelProto:
    """Make a model with the same inputs and outputs from these nodes and the constants they use."""
    used = {name for node in nodes for name in node.input}
    weights = [tensor for name, tensor in constants.items() if name in used]
    old = model.graph
    graph = onnx.helper.make_graph(nodes, old.name, old.input, old.output, weights)
    domains = {node.domain for node in nodes}
    opsets = [opset for opset in model.opset_import if opset.domain in {"", *domains}]
    version = IR_VERSION if opset_of(model) <= OPSET else model.ir_version
    new = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=version)
    return onnx.shape_inference.infer_shapes(new, strict_mode=True)
