"""Looking inside a graph while it runs on real pictures."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import onnx

from edgegastro.backends.onnx_runtime import cpu_session
from edgegastro.base.aliases import Array
from edgegastro.base.parallel import usable_cores
from edgegastro_export.editing import INPUT, OUTPUT, float_tensors
from edgegastro_export.sums import with_sums


def tensor_values(
    model: onnx.ModelProto, names: Sequence[str], pictures: Iterable[Array]
) -> Iterator[dict[str, Array]]:
    """Run a graph on each picture, and yield the values of the named tensors."""
    # Protobuf merges messages that follow each other, which saves copying the weights.
    more = onnx.ModelProto()
    more.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name != OUTPUT)
    session = cpu_session(model.SerializeToString() + more.SerializeToString(), usable_cores())
    for picture in pictures:
        yield dict(zip(names, session.run(names, {INPUT: picture[None]}), strict=True))


def logit_maps(model: onnx.ModelProto, pictures: Iterable[Array]) -> Array:
    """Run a graph on each picture, and stack the logits."""
    return np.stack(
        [values[OUTPUT].squeeze() for values in tensor_values(model, [OUTPUT], pictures)]
    )


def record_peaks(model: onnx.ModelProto, pictures: Iterable[Array]) -> dict[str, float]:
    """Measure the largest magnitude of every float tensor of an FP32 graph, weights included.

    The sums inside its operators are there too, each under its `sum_name`.
    """
    floats = float_tensors(model)
    peaks = {
        tensor.name: _peak(onnx.numpy_helper.to_array(tensor))
        for tensor in model.graph.initializer
        if tensor.name in floats
    }
    computed = [name for node in model.graph.node for name in node.output if name in floats]
    probed, sums = with_sums(model)
    for values in tensor_values(probed, [*computed, *sums], pictures):
        for name, value in values.items():
            peaks[name] = max(_peak(value), peaks.get(name, 0))
    return peaks


def _peak(values: Array) -> float:
    return float(np.nan_to_num(max(values.max(initial=0), -values.min(initial=0)), nan=np.inf))
