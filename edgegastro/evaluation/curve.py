"""A segmenter's misses, false marks and Dice at every threshold."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np

from edgegastro.evaluation.folders import folder_means
from edgegastro.models.activations import sigmoid

# A network's output is nearly always close to 0 or 1, so the steps are even in logit.
CURVE_THRESHOLDS: list[float] = sigmoid(np.linspace(-7, 7, 29)).round(6).tolist()


class ImageOutcome(NamedTuple):
    """What one image adds to a point of the curve. `dice` is None without a lesion's mask."""

    image: str
    has_lesion: bool
    is_marked: bool
    is_missed: bool
    dice: float | None


@dataclass(frozen=True)
class CurvePoint:
    """The scores at one threshold. A figure is None where no image measures it.

    Attributes:
        threshold: The probability above which a region is marked.
        dice: The mean Dice of the images with a lesion's mask.
        lesion_images_missed: The share of images with a lesion in which no mark touches one.
        lesion_free_marked: The share of lesion-free images that get a mark.
        worst_folder_marked: The same share in the folder where it is highest.
    """

    threshold: float
    dice: float | None
    lesion_images_missed: float | None
    lesion_free_marked: float | None
    worst_folder_marked: float | None


def summarise_threshold(threshold: float, outcomes: Sequence[ImageOutcome]) -> CurvePoint:
    """Combine the outcomes of all images at one threshold."""
    dices = [outcome.dice for outcome in outcomes if outcome.dice is not None]
    missed = [outcome.is_missed for outcome in outcomes if outcome.has_lesion]
    lesion_free = [outcome for outcome in outcomes if not outcome.has_lesion]
    marked_by_folder = folder_means((outcome.image, outcome.is_marked) for outcome in lesion_free)
    return CurvePoint(
        threshold=threshold,
        dice=mean_or_none(dices),
        lesion_images_missed=mean_or_none(missed),
        lesion_free_marked=mean_or_none([outcome.is_marked for outcome in lesion_free]),
        worst_folder_marked=max(marked_by_folder, default=None),
    )


def mean_or_none(values: Sequence[float]) -> float | None:
    """Average the values, or return None if there are none."""
    return fmean(values) if values else None
