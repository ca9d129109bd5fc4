"""From a foreign segmenter's or classifier's output to our logits."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edgegastro.base.aliases import Array, Size
from edgegastro.errors import InputError, ModelError, first_few
from edgegastro.models.manifest import BACKGROUND
from edgegastro_export.importing.loading import run_graph
from edgegastro_export.importing.settings import (
    DEFAULT,
    FILE,
    GIVEN,
    Settings,
    first_stated,
    parse_classes,
)
from edgegastro_export.importing.surgery import Graph

REARRANGING = {"Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze"}
ACTIVATION_NODES = {"Sigmoid": "sigmoid", "Softmax": "softmax", "LogSoftmax": "softmax"}
MIN_PROBABILITY = 1e-4  # FP16 holds it, so that no logarithm is infinite
MIN_AREA = 1e-4  # drops specks of a few pixels, and leaves the masks as the model's maker has them


@dataclass(frozen=True)
class Head:
    """The tensor that becomes our output, and the manifest's fields that say how it is read."""

    tensor: str
    shape: list[int]
    fields: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class _Layout:
    """A map has a height and a width, and a classifier's output has neither."""

    channels: int
    sides: tuple[int, ...] = ()
    channels_first: bool = True

    def by_class(self, values: Array) -> Array:
        if self.channels_first:
            return values.reshape(self.channels, -1)
        return values.reshape(-1, self.channels).T


def stated_classes(metadata: dict[str, Any]) -> list[str] | None:
    """Read the class names in a file's metadata, from a list or a dictionary by number."""
    names = metadata.get("names", metadata.get("classes"))
    if isinstance(names, dict):
        names = [names.get(index, names.get(str(index), "")) for index in range(len(names))]
    try:
        return parse_classes(names) if isinstance(names, str | list | tuple) else None
    except InputError:  # the caller is then asked for names
        return None


def adapt_output(
    graph: Graph, size: Size, feeds: list[Array], metadata: dict[str, Any], settings: Settings
) -> Head:
    """Choose the output, and add the nodes that make it logits with the classes first.

    Args:
        graph: The foreign graph.
        size: The width and height of its input.
        feeds: Inputs on which to look at its output.
        metadata: The file's.
        settings: The caller's.

    Raises:
        InputError: Something that the file does not state is not given, or contradicts it.
        ModelError: No output is a map or a row of class scores.
    """
    names, source = first_stated(settings.classes, stated_classes(metadata), [])
    tensor, layout, outputs = _choose_output(graph, size, feeds, len(names), settings)
    is_map = bool(layout.sides)
    classes = _settle_classes(names, layout)
    settings.note("Classes", first_few(classes, 12), source)
    tensor, activation = _as_logits(graph, tensor, layout, outputs, classes, settings)
    if is_map and activation == "softmax" and BACKGROUND not in classes:
        raise InputError(
            "a softmax gives every pixel a class; name the one that is not to be marked "
            f"{BACKGROUND} in `classes`"
        )
    shape = [1, layout.channels, *layout.sides]
    if not layout.channels_first:
        tensor = graph.add("Reshape", tensor, [1, *layout.sides, layout.channels])
        tensor = graph.add("Transpose", tensor, perm=[0, 3, 1, 2])
    tensor = graph.add("Reshape", tensor, shape)
    overlapping = activation == "sigmoid" and layout.channels > 1
    fields = {"classes": classes, "overlapping": overlapping}
    if is_map:
        return Head(tensor, shape, fields | {"task": "segmentation", "min_area": MIN_AREA})
    if layout.channels == 1:  # a softmax over 0 and a logit is that logit's sigmoid
        tensor, shape = graph.add("Concat", [[0.0]], tensor, axis=1), [1, 2]
    return Head(tensor, shape, fields | {"task": "frame-classification"})


def _choose_output(
    graph: Graph, size: Size, feeds: list[Array], count: int, settings: Settings
) -> tuple[str, _Layout, list[Array]]:
    """Give the tensor to use, its layout, and its values for each of `feeds`."""
    if settings.output and not graph.maker(settings.output).op_type:
        raise InputError(
            f"the model has no tensor {settings.output}; "
            f"choose its `output` from {', '.join(graph.outputs)}"
        )
    found, described = {}, {}
    for name in [settings.output] if settings.output else graph.outputs:
        last = graph.maker(_walk_back(graph, name, REARRANGING))
        tensor = last.input[0] if last.op_type == "ArgMax" else name
        outputs = [np.asarray(one[tensor]) for one in run_graph(graph.as_model(tensor), feeds)]
        values = outputs[0]
        described[name] = f"{name} ({values.dtype}, {' x '.join(map(str, values.shape))})"
        layout = _layout_of(values.shape, size, count)
        is_wanted = layout and (
            not settings.task or bool(layout.sides) == (settings.task == "segmentation")
        )
        if layout and is_wanted and values.dtype == np.float32:
            found[name] = tensor, layout, outputs
    if not found:
        raise ModelError(
            f"the model gives {first_few(list(described.values()))}, and no float "
            f"{'output for ' + settings.task if settings.task else 'map or row of class scores'}; "
            "name an inner tensor as its `output`. Of detectors, only Ultralytics' own exports "
            "with their metadata are read"
        )
    for suits in (
        lambda name, layout: layout.channels == count or (layout.channels, count) == (1, 2),
        lambda name, layout: bool(layout.sides),
        lambda name, layout: "aux" not in name.lower(),
    ):
        found = {name: one for name, one in found.items() if suits(name, one[1])} or found
    if len(found) > 1:
        listed = ", ".join(described[name] for name in found)
        raise InputError(f"the model gives {listed}; choose one as its `output`")
    (name,) = found
    settings.note("Output", described[name], GIVEN if settings.output else FILE)
    return found[name]


def _layout_of(shape: tuple[int, ...], size: Size, count: int) -> _Layout | None:
    sides = [side for side in shape if side != 1]
    if len(sides) <= 1:
        return _Layout(sides[0] if sides else 1)
    if len(sides) == 2:
        layouts = [_Layout(1, tuple(sides))]
    else:
        layouts = [
            _Layout(sides[0], tuple(sides[1:])),
            _Layout(sides[-1], tuple(sides[:-1]), False),
        ]
    fitting = [layout for layout in layouts if _covers(layout.sides, size)]
    return min(fitting, key=lambda one: (one.channels != count, one.channels), default=None)


def _covers(sides: tuple[int, ...], size: Size) -> bool:
    """Whether a map is the input at some stride. A cropped one would be drawn out of place."""
    if len(sides) != 2:
        return False
    strides = {max(1, round(size[0] / sides[1])), 8, 16, 32}
    return any(max(abs(size[0] / k - sides[1]), abs(size[1] / k - sides[0])) < 1 for k in strides)


def _settle_classes(names: list[str], layout: _Layout) -> list[str]:
    if layout.sides and layout.channels == 1:
        marked = [name for name in names if name != BACKGROUND] if names else ["lesion"]
        if len(marked) == 1:
            return marked
        raise InputError(f"the model gives one map, so name one class in `classes`; got {names}")
    if len(names) == max(2, layout.channels):
        return names
    if layout.channels == 1:
        raise InputError("the model gives one score; name what 0 and 1 mean as its two `classes`")
    example = f", with {BACKGROUND} for one that is not to be marked" if layout.sides else ""
    raise InputError(
        f"the model gives {layout.channels} {'maps' if layout.sides else 'scores'}, and "
        f"{len(names) or 'none'} are named; name each in order as its `classes`{example}"
    )


def _walk_back(graph: Graph, tensor: str, operators: set[str]) -> str:
    """Go back from a tensor through nodes of these types."""
    while graph.maker(tensor).op_type in operators:
        tensor = graph.maker(tensor).input[0]
    return tensor


def _as_logits(
    graph: Graph,
    tensor: str,
    layout: _Layout,
    outputs: list[Array],
    classes: list[str],
    settings: Settings,
) -> tuple[str, str]:
    """Give the tensor of logits, and whether `sigmoid` or `softmax` makes them probabilities."""
    values = np.hstack([layout.by_class(output) for output in outputs])
    if not np.isfinite(values).all():
        raise ModelError("the model gives NaN or infinity; check its weights, `mean` and `std`")
    are_shares = bool(values.min() >= -1e-4 and values.max() <= 1 + 1e-4)
    add_up = layout.channels > 1 and np.allclose(values.sum(axis=0), 1, atol=1e-3)
    last = graph.maker(_walk_back(graph, tensor, REARRANGING | {"Resize"}))
    asked, own = settings.activation, ACTIVATION_NODES.get(last.op_type)
    if own and asked not in (None, "none", own):
        raise InputError(f"the model ends in its own {own}; leave `activation` out")
    if layout.channels == 1 and "softmax" in (own, asked):
        raise InputError("a softmax of one class is always 1; such a model needs a sigmoid")
    if last.op_type == "Softmax" and not add_up:
        raise ModelError("the model's softmax is not over its classes; export it without")
    if last.op_type == "LogSoftmax":
        settings.note("Activation", "the model's own softmax", FILE)
        return tensor, "softmax"
    if own and last is graph.maker(_walk_back(graph, tensor, REARRANGING)):
        graph.bypass(last)
        settings.note("Activation", f"the model's own {own}", FILE)
        return tensor, own
    if own or asked == "none":
        if not are_shares:
            raise InputError(
                f"the model gives values from {values.min():.3g} to {values.max():.3g}, which are "
                "no probabilities; set `activation` to sigmoid or softmax"
            )
        settings.note("Activation", "none: it gives probabilities", FILE if own else GIVEN)
        logits = graph.add("Log", graph.add("Max", tensor, MIN_PROBABILITY))
        if own == "softmax" or (add_up and not own):
            return logits, "softmax"
        against = graph.add("Max", graph.add("Sub", 1.0, tensor), MIN_PROBABILITY)
        return graph.add("Sub", logits, graph.add("Log", against)), "sigmoid"
    if asked and are_shares and add_up:
        raise InputError("the model gives probabilities already; use `activation='none'`")
    activation, source = asked, GIVEN
    if not asked and _is_for_argmax(graph, tensor):
        activation, source = "softmax", FILE
    elif not asked and not are_shares and layout.channels == 1:
        activation, source = "sigmoid", FILE
    elif not asked and not are_shares and layout.sides and BACKGROUND in classes:
        activation, source = "softmax", DEFAULT
    if activation is None:
        raise InputError(
            "the file does not say what makes its output probabilities; set `activation` to "
            "softmax if its classes exclude each other, sigmoid if each stands alone, or none if "
            "it gives probabilities"
        )
    settings.note("Activation", activation, source)
    return tensor, activation


def _is_for_argmax(graph: Graph, tensor: str) -> bool:
    return any(node.op_type == "ArgMax" for node in graph.users(tensor))
