"""The sums that operators add up inside, which can overflow FP16 though no tensor does.

A mean of 128 x 128 values of 5 is 5, but their sum is past FP16's limit. A runtime may add terms
in any order, so what counts is the most that any partial sum can reach.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from edgegastro_export.editing import float_tensors, tensor_shapes

SUMS = {"Conv", "ConvTranspose", "Einsum", "Gemm", "MatMul", "Sum", "CumSum", "ReduceSum"}
MEANS = {"AveragePool", "GlobalAveragePool", "Mean", "ReduceMean"}
NORMS = {"GroupNormalization", "InstanceNormalization", "LayerNormalization"}
SOFTMAXES = {"LogSoftmax", "Softmax"}
# ReduceL1 and ReduceSumSquare need no entry: their output is the largest of their partial sums.
SUMMING = SUMS | MEANS | NORMS | SOFTMAXES | {"ReduceL2", "LpNormalization"}


def sum_name(node: onnx.NodeProto) -> str:
    """Give the name under which the peak of a node's sums is kept."""
    return f"{node.output[0]}:sum"


def with_sums(model: onnx.ModelProto) -> tuple[onnx.ModelProto, list[str]]:
    """Copy an FP32 graph so that it also computes a bound on each node's sums, and name those."""
    probed = onnx.ModelProto()
    probed.CopyFrom(model)
    graph, floats = model.graph, float_tensors(model)
    shapes = tensor_shapes(model)
    summing = [node for node in graph.node if node.op_type in SUMMING and node.output[0] in floats]
    for node in summing:
        probed.graph.node.extend(_bounding_nodes(node, floats, shapes))
    return probed, [sum_name(node) for node in summing]


def _bounding_nodes(
    node: onnx.NodeProto, floats: set[str], shapes: Mapping[str, tuple[int, ...]]
) -> list[onnx.NodeProto]:
    operator, source, result = node.op_type, node.input[0], node.output[0]
    options = {item.name: helper.get_attribute_value(item) for item in node.attribute}
    nodes: list[onnx.NodeProto] = []

    def add(kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"{sum_name(node)}_{len(nodes)}"
        nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def constant(values: Any, dtype: type = np.float32) -> str:
        return add("Constant", value=numpy_helper.from_array(np.asarray(values, dtype)))

    def magnitudes_and_squares(values: str, axis: int) -> str:
        axes = constant([axis], np.int64)
        return add("Max", add("ReduceL1", values, axes), add("ReduceSumSquare", values, axes))

    if operator in SUMS | MEANS:
        # The terms of one sign add up to (the sum of magnitudes + the magnitude of the sum) / 2.
        magnitudes = [add("Abs", name) if name in floats else name for name in node.input]
        both = add("Add", add(operator, *magnitudes, **options), add("Abs", result))
        bound = add("Mul", both, constant(_divisor(node, options, shapes) / 2))
    elif operator in NORMS:
        rows = constant([-1, _group_size(operator, options, shapes[source])], np.int64)
        bound = magnitudes_and_squares(add("Reshape", source, rows), 1)
    elif operator in SOFTMAXES:  # the maximum is taken off first, so no term is above 1
        bound = constant(shapes[source][options.get("axis", -1)])
    elif operator == "LpNormalization":
        bound = magnitudes_and_squares(source, options.get("axis", -1))
    else:
        bound = add("Mul", result, result)
    add("ReduceMax", bound, keepdims=0)
    nodes[-1].output[0] = sum_name(node)
    return nodes


def _divisor(
    node: onnx.NodeProto, options: Mapping[str, Any], shapes: Mapping[str, tuple[int, ...]]
) -> int:
    """By how much the node's output is smaller than its sum."""
    if node.op_type in SUMS:
        return 1
    if node.op_type == "Mean":
        return len(node.input)
    if node.op_type == "AveragePool":
        return math.prod(options["kernel_shape"])
    return math.prod(shapes[node.input[0]]) // math.prod(shapes[node.output[0]])


def _group_size(operator: str, options: Mapping[str, Any], shape: tuple[int, ...]) -> int:
    """How many values share one mean and variance."""
    if operator == "LayerNormalization":
        return math.prod(shape[options.get("axis", -1) :])
    if operator == "GroupNormalization":
        return math.prod(shape[1:]) // options["num_groups"]
    return math.prod(shape[2:])
