"""A foreign graph while nodes are added before and after it."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from edgegastro.base.aliases import Array
from edgegastro.errors import ModelError
from edgegastro_export.editing import INPUT, OUTPUT, name_nodes, tensor_shapes, with_nodes

BRANCHING = {"If", "Loop", "Scan"}
THEIRS = "model/"  # starts each foreign tensor's name, so that none clashes with ours


class Graph:
    """The nodes and constants of a static graph, with the means to look around and to add more.

    Attributes:
        nodes: In the order in which they run.
        input: The name of the foreign graph's input.
        outputs: The names of its outputs.
        shapes: The shape of each of its tensors, where that is known.
    """

    def __init__(self, model: onnx.ModelProto) -> None:
        self._model, graph = model, model.graph
        self.nodes = list(graph.node)
        self.input, self.outputs = graph.input[0].name, [value.name for value in graph.output]
        self.shapes = tensor_shapes(model)
        self._constants = {tensor.name: tensor for tensor in graph.initializer}
        self._makers = {name: node for node in self.nodes for name in node.output}

    def maker(self, name: str) -> onnx.NodeProto:
        """Find the node that makes a tensor. An input or a constant gets a node of no type."""
        return self._makers.get(name, onnx.NodeProto())

    def users(self, name: str) -> list[onnx.NodeProto]:
        """List the nodes that read a tensor."""
        return [node for node in self.nodes if name in node.input]

    def constant(self, name: str) -> Array | None:
        """Read a tensor's values, if it is constant."""
        return numpy_helper.to_array(self._constants[name]) if name in self._constants else None

    def needed_for(self, names: Iterable[str]) -> list[onnx.NodeProto]:
        """List in order the nodes on which these tensors depend."""
        wanted, needed = set(names), []
        for node in reversed(self.nodes):
            if wanted.intersection(filter(None, node.output)):
                needed.append(node)
                wanted.update(node.input)
        return needed[::-1]

    def bypass(self, node: onnx.NodeProto) -> None:
        """Make a node pass its input on unchanged."""
        node.op_type = "Identity"
        del node.attribute[:]

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Append a node, and name its output. An input that is no name becomes a constant."""
        name, names = f"edgegastro/{operator}_{len(self.nodes)}", []
        for index, given in enumerate(inputs):
            names.append(given if isinstance(given, str) else f"{name}_{index}")
            if not isinstance(given, str):
                values = np.asarray(given)
                values = values.astype(np.float32 if values.dtype.kind == "f" else np.int64)
                self._constants[names[-1]] = numpy_helper.from_array(values, names[-1])
        self.nodes.append(helper.make_node(operator, names, [name], name, **attributes))
        return name

    def as_model(self, output: str) -> onnx.ModelProto:
        """Make a model with the foreign input, and this tensor as its only output."""
        whole = self._model
        model = onnx.ModelProto(
            ir_version=whole.ir_version, opset_import=whole.opset_import, functions=whole.functions
        )
        model.graph.input.extend(whole.graph.input)
        model.graph.node.extend(self.needed_for([output]))
        model.graph.initializer.extend(self._constants.values())
        model.graph.output.add().name = output
        return model

    def finish(
        self, feed: str, output: str, input_shape: list[int], output_shape: list[int]
    ) -> onnx.ModelProto:
        """Make our model: the tensor `feed` replaces the input, and `output` is the only output.

        Raises:
            ModelError: The way to that output has branches or loops.
        """
        lead_in, rest = self.needed_for([feed]), self.needed_for([output])
        if branching := BRANCHING & {node.op_type for node in rest}:
            raise ModelError(
                f"the model chooses its steps as it runs, with {', '.join(sorted(branching))}; "
                "export it by tracing, with a fixed input size"
            )

        def renamed(name: str) -> str:
            return {"": "", self.input: THEIRS + feed, output: OUTPUT}.get(name, THEIRS + name)

        for node in (*lead_in, *rest):
            node.input[:], node.output[:] = map(renamed, node.input), map(renamed, node.output)
        lead_in[0].input[0] = INPUT
        for tensor in self._constants.values():
            tensor.name = renamed(tensor.name)
        graph = self._model.graph
        del graph.input[:], graph.output[:]
        graph.input.append(helper.make_tensor_value_info(INPUT, TensorProto.UINT8, input_shape))
        graph.output.append(helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, output_shape))
        constants = {tensor.name: tensor for tensor in self._constants.values()}
        return name_nodes(with_nodes(self._model, [*lead_in, *rest], constants))
