"""The node ShiftedWindowAttention, and its one definition in standard operators."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.defs import OpSchema

from edgegastro.base.aliases import Array
from edgegastro.cuda.window_attention import (
    BIAS_SIDE,
    HEAD_SIZE,
    NODE_DOMAIN,
    NODE_TYPE,
    SHIFT_FIELD,
    WINDOW,
    count_blocks,
)
from edgegastro_export.editing import tensor_shapes, with_nodes

TOKENS = WINDOW * WINDOW
MASKED = -100.0


def plugin_nodes(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    """List the graph's attention plugin nodes."""
    return [node for node in model.graph.node if node.op_type == NODE_TYPE]


def portable(model: onnx.ModelProto) -> onnx.ModelProto:
    """Replace each plugin node with standard operators, so that any runtime can run the graph."""
    graph = model.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    shapes = tensor_shapes(model)
    nodes: list[onnx.NodeProto] = []
    for node in graph.node:
        is_plugin = node.op_type == NODE_TYPE
        nodes += _definition(node, shapes[node.input[0]], constants) if is_plugin else [node]
    return with_nodes(model, nodes, constants)


def _definition(
    node: onnx.NodeProto, shape: tuple[int, ...], constants: dict[str, onnx.TensorProto]
) -> list[onnx.NodeProto]:
    """Gather each window's tokens, attend within it, and put them back."""
    batch, height, width, _ = shape
    table, shift = numpy_helper.to_array(constants[node.input[1]]), node.attribute[0].ints
    count_blocks(shape, table.shape, shift)
    order, mask = _windows(height, width, *shift)
    row, column = np.divmod(np.arange(TOKENS), WINDOW)
    place = row * BIAS_SIDE + column
    bias = table[:, place[:, None] - place + place[-1]]
    nodes: list[onnx.NodeProto] = []

    def add(operator: str, *inputs: Any, **attributes: Any) -> str:
        name, names = f"{node.name}_{len(nodes)}_{operator}", []
        for index, given in enumerate(inputs):
            names.append(given if isinstance(given, str) else f"{name}_{index}")
            if not isinstance(given, str):
                constants[names[-1]] = numpy_helper.from_array(np.asarray(given), names[-1])
        nodes.append(helper.make_node(operator, names, [name], name, **attributes))
        return name

    tokens = add("Gather", add("Reshape", node.input[0], [batch, order.size, -1]), order, axis=1)
    tokens = add("Reshape", tokens, [-1, TOKENS, 3, len(table), HEAD_SIZE])
    tokens = add("Transpose", tokens, perm=[2, 0, 3, 1, 4])
    queries, keys, values = (add("Gather", tokens, part, axis=0) for part in range(3))
    queries = add("Mul", queries, table.dtype.type(HEAD_SIZE**-0.5))
    scores = add("Add", add("MatMul", queries, add("Transpose", keys, perm=[0, 1, 3, 2])), bias)
    if mask.any():
        scores = add("Add", scores, np.tile(mask[:, None], (batch, 1, 1, 1)).astype(table.dtype))
    mixed = add("MatMul", add("Softmax", scores, axis=-1), values)
    mixed = add("Reshape", add("Transpose", mixed, perm=[0, 2, 1, 3]), [batch, order.size, -1])
    add("Reshape", add("Gather", mixed, order.argsort(), axis=1), [batch, height, width, -1])
    nodes[-1].output[0] = node.output[0]
    return nodes


def _windows(height: int, width: int, shift_y: int, shift_x: int) -> tuple[Array, Array]:
    """Order the tokens window by window, and mask those that wrapped around from the others."""
    y, x = np.mgrid[shift_y : height + shift_y, shift_x : width + shift_x]
    order, region = (
        grid.reshape(height // WINDOW, WINDOW, -1, WINDOW).swapaxes(1, 2).reshape(-1, TOKENS)
        for grid in (y % height * width + x % width, 2 * (y >= height) + (x >= width))
    )
    return order.ravel(), MASKED * (region[:, :, None] != region[:, None])


def _infer_shape(context: Any) -> None:
    described = context.get_input_type(0)
    described.tensor_type.shape.dim[-1].dim_value //= 3
    context.set_output_type(0, described)


_schema = OpSchema(
    NODE_TYPE,
    NODE_DOMAIN,
    1,
    inputs=[OpSchema.FormalParameter(name, "T") for name in ("qkv", "bias")],
    outputs=[OpSchema.FormalParameter("out", "T")],
    type_constraints=[("T", ["tensor(float16)", "tensor(float)"], "")],
    attributes=[OpSchema.Attribute(SHIFT_FIELD, OpSchema.AttrType.INTS)],
)
_schema.set_type_and_shape_inference_function(_infer_shape)
onnx.defs.register_schema(_schema)
