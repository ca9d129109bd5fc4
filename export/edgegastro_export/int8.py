"""Calibrating INT8, and finding by measurement the layers that must stay in float."""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
import onnx

from edgegastro.base.aliases import Array, Progress
from edgegastro.errors import ModelError
from edgegastro.evaluation.gates import MAX_DICE_LOSS
from edgegastro.models.manifest import Manifest
from edgegastro_export.disagreement import disagreement
from edgegastro_export.probing import logit_maps, tensor_values
from edgegastro_export.qdq import LEVELS, Layer, weighted_layers, with_qdq

BINS = 2048
RANKING_PICTURES = 16
RANKING_TRIALS, RANKING_BYTES = (40, 80), 2e9  # a larger model gets fewer trials
# The share of the float model's masks that may change. About half of a change is for the better,
# so the loss in Dice stays well inside the gate.
DISAGREEMENT_BUDGET = MAX_DICE_LOSS["int8"]


@dataclass(frozen=True)
class Quantised:
    """An INT8 graph, the share of its arithmetic that is INT8, and the layers left in float."""

    model: onnx.ModelProto
    arithmetic_share: float  # of the multiplications in layers with weights
    float_layers: list[str]


def quantise(
    model: onnx.ModelProto,
    manifest: Manifest,
    pictures: Sequence[Array],
    peaks: Mapping[str, float],
    keep_in_fp32: set[str],
    progress: Progress,
) -> Quantised:
    """Quantise the layers that do least harm for their arithmetic, as far as the budget goes."""
    every_layer = weighted_layers(model)
    layers = [layer for layer in every_layer if layer.name not in keep_in_fp32]
    ranges = clipping_ranges(model, sorted({layer.activation for layer in layers}), pictures, peaks)
    expected = logit_maps(model, pictures)
    some = slice(None, None, max(1, len(pictures) // RANKING_PICTURES))
    budget = int(np.clip(RANKING_BYTES / model.ByteSize(), *RANKING_TRIALS))
    trials = count(1)

    def run(chosen: Sequence[Layer], part: slice) -> Array:
        progress(next(trials), budget + math.ceil(math.log2(len(layers) + 1)))
        return logit_maps(with_qdq(model, chosen, ranges), pictures[part])

    def is_too_many(number: int) -> bool:
        outputs = run(ranked[:number], slice(None))
        return disagreement(outputs, expected, manifest) > DISAGREEMENT_BUDGET

    def harm_of(group: list[Layer]) -> float:
        outputs = run(group, some)
        if manifest.detector:  # its boxes would be lost among the larger numbers of its scores
            return disagreement(outputs, expected[some], manifest) ** 2
        return float(np.square(outputs - expected[some]).mean())

    ranked = rank(layers, harm_of, budget)
    chosen = ranked[: bisect_left(range(1, len(ranked) + 1), True, key=is_too_many)]
    if not chosen:
        raise ModelError("no layer of this model tolerates INT8; leave int8 out of `precisions`")
    return Quantised(
        with_qdq(model, chosen, ranges),
        _work(chosen) / _work(every_layer),
        [layer.name for layer in every_layer if layer not in chosen],
    )


def rank(layers: list[Layer], harm_of: Callable[[list[Layer]], float], trials: int) -> list[Layer]:
    """Order the layers so that those which do least harm for their arithmetic come first.

    Each trial loads the whole model. So neighbours are tried together, and the most harmful group
    is halved again and again, which soon sets the few sensitive layers apart.
    """
    groups = [(math.inf, layers)] if layers else []
    for _ in range(trials // 2):
        divisible = [entry for entry in groups if len(entry[1]) > 1]
        if not divisible:
            break
        worst = max(divisible, key=lambda entry: entry[0])
        groups.remove(worst)
        middle = len(worst[1]) // 2
        groups += [(harm_of(half), half) for half in (worst[1][:middle], worst[1][middle:])]
    groups.sort(key=lambda entry: entry[0] / _work(entry[1]))
    return [layer for _, group in groups for layer in group]


def clipping_ranges(
    model: onnx.ModelProto, names: list[str], pictures: Sequence[Array], peaks: Mapping[str, float]
) -> dict[str, float]:
    """Find for each tensor the magnitude at which clipping and rounding together err least."""
    counts = {name: np.zeros(BINS) for name in names}
    for values in tensor_values(model, names, pictures):
        for name, value in values.items():
            bins = np.abs(value.ravel()) * ((BINS - 1) / (peaks[name] or 1))
            counts[name] += np.bincount(np.rint(bins).astype(np.intp), minlength=BINS)[:BINS]
    magnitudes, limits = np.linspace(0, 1, BINS), np.linspace(0.1, 1, 91)
    step = limits[:, None] / LEVELS
    errors = np.square(np.minimum(np.rint(magnitudes / step), LEVELS) * step - magnitudes)
    return {name: float(limits[(errors @ counts[name]).argmin()]) * peaks[name] for name in names}


def _work(layers: Sequence[Layer]) -> int:
    return sum(layer.multiplications for layer in layers)
