"""Explicit INT8 as TensorRT wants it: Q/DQ pairs on the inputs of the chosen layers.

Zero points are 0, activations have one scale, weights have one for each output channel, and
biases stay in float.
"""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

from edgegastro.base.aliases import Array
from edgegastro_export.editing import tensor_shapes, with_nodes

LEVELS = 127


@dataclass(frozen=True)
class Layer:
    """A convolution or matrix product with constant weights."""

    name: str
    activation: str
    channel_axis: int
    multiplications: int


def weighted_layers(model: onnx.ModelProto) -> list[Layer]:
    """List the convolutions and matrix products whose weights are constant."""
    weights = {tensor.name: list(tensor.dims) for tensor in model.graph.initializer}
    shapes = tensor_shapes(model)
    layers = []
    for node in model.graph.node:
        if node.op_type in ("Conv", "Gemm", "MatMul") and node.input[1] in weights:
            shape = weights[node.input[1]]
            transposed = any(item.name == "transB" and item.i for item in node.attribute)
            axis = 0 if node.op_type == "Conv" or transposed else len(shape) - 1
            count = math.prod(shapes[node.output[0]]) * math.prod(shape) // shape[axis]
            layers.append(Layer(node.name, node.input[0], axis, count))
    return layers


def with_qdq(
    model: onnx.ModelProto, layers: Sequence[Layer], ranges: Mapping[str, float]
) -> onnx.ModelProto:
    """Quantise `layers`. `ranges` gives the magnitude at which each activation is clipped."""
    graph, chosen = model.graph, {layer.name: layer for layer in layers}
    constants = {tensor.name: tensor for tensor in graph.initializer}
    nodes, quantised = [], set()

    def constant(name: str, values: Array) -> str:
        constants[name] = numpy_helper.from_array(values, name)
        return name

    def add(operator: str, source: str, target: str, scale: Array, axis: int | None = None) -> None:
        zero = np.zeros(scale.shape, np.int8)
        inputs = [source, constant(f"{target}_scale", scale), constant(f"{target}_zero", zero)]
        nodes.append(helper.make_node(operator, inputs, [target], target, axis=axis))

    for node in map(copy.deepcopy, graph.node):
        if layer := chosen.get(node.name):
            name = layer.activation
            if name not in quantised:
                quantised.add(name)
                scale = _scale(np.array(ranges[name]))
                add("QuantizeLinear", name, f"{name}_q", scale)
                add("DequantizeLinear", f"{name}_q", f"{name}_dq", scale)
            weight = numpy_helper.to_array(constants[node.input[1]])
            others = tuple(axis for axis in range(weight.ndim) if axis != layer.channel_axis)
            scales = _scale(np.abs(weight).max(axis=others, keepdims=True))
            steps = np.clip(np.rint(weight / scales), -LEVELS, LEVELS).astype(np.int8)
            stored, restored = constant(f"{node.name}_weight_q", steps), f"{node.name}_weight_dq"
            add("DequantizeLinear", stored, restored, scales.ravel(), axis=layer.channel_axis)
            node.input[:2] = f"{name}_dq", restored
        nodes.append(node)
    return with_nodes(model, nodes, constants)


def _scale(magnitude: Array) -> Array:
    """Compute a step that is positive and exact in FP16, which the layers around it will use."""
    smallest = np.finfo(np.float16).smallest_normal
    return np.asarray(np.maximum(magnitude / LEVELS, smallest), np.float16).astype(np.float32)
