"""Measure how one image's marks overlap its truth at many thresholds."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edgegastro.base.aliases import Array
from edgegastro.datasets.legend import LESION
from edgegastro.datasets.truth import Truth
from edgegastro.evaluation.ignored import without_ignored_marks
from edgegastro.imaging.outlines import fill_rings
from edgegastro.models.detection import LogitMap
from edgegastro.models.lesions import Lesion, any_lesion_logits

BOX_MARGIN = 2  # pixels; a box is rounded, so its filled outline may reach past it


class Overlap(NamedTuple):
    """Whether an image has a mark, the pixels that are marked, and those of them on a lesion."""

    is_marked: bool
    marked_pixels: int
    shared_pixels: int


def sweep_thresholds(
    logit_map: LogitMap, truth: Truth, thresholds: Collection[float], exact: Collection[float]
) -> dict[float, Overlap]:
    """Measure the overlap at each threshold.

    Args:
        logit_map: The model's output for the image.
        truth: The image's annotation.
        thresholds: Where to measure.
        exact: The thresholds at which a segmenter's marks are divided by class, as in a stream. At
            the others they are left whole, which is faster and covers nearly the same pixels.
    """
    if logit_map.manifest.detector:
        return _sweep_detections(logit_map, truth, thresholds)
    merged = _merge_classes(logit_map)
    overlaps = {}
    for threshold in thresholds:
        result = (logit_map if threshold in exact else merged).result_at(threshold)
        result = without_ignored_marks(result, truth)
        overlaps[threshold] = _measure(result.mask, result.lesions, truth)
    return overlaps


def _sweep_detections(
    logit_map: LogitMap, truth: Truth, thresholds: Collection[float]
) -> dict[float, Overlap]:
    """Read the boxes once. Only a better box suppresses one, so a lower threshold only adds."""
    marks = without_ignored_marks(logit_map.result_at(min(thresholds)), truth).lesions
    mask, drawn = np.zeros_like(truth.lesion), 0
    overlaps, overlap = {}, Overlap(False, 0, 0)
    for threshold in sorted(thresholds, reverse=True):
        if added := [mark for mark in marks[drawn:] if mark.score > threshold]:
            for mark in added:
                fill_rings(mask, [mark.outline, *mark.holes])
            drawn += len(added)
            overlap = _measure(mask, marks[:drawn], truth)
        overlaps[threshold] = overlap
    return overlaps


def _merge_classes(logit_map: LogitMap) -> LogitMap:
    """Reduce a segmenter's output to that of a model with one class."""
    manifest = logit_map.manifest
    return replace(
        logit_map,
        logits=[any_lesion_logits(logits, manifest) for logits in logit_map.logits],
        manifest=replace(manifest, classes=[LESION], has_lesion_map=False, overlapping=False),
    )


def _measure(mask: Array, marks: list[Lesion], truth: Truth) -> Overlap:
    """Count the pixels of a mask, looking only around the marks that it was drawn from."""
    if not marks:
        return Overlap(False, 0, 0)
    lefts, tops, rights, bottoms = zip(*(mark.box for mark in marks), strict=True)
    rows = slice(max(0, min(tops) - BOX_MARGIN), max(bottoms) + BOX_MARGIN)
    columns = slice(max(0, min(lefts) - BOX_MARGIN), max(rights) + BOX_MARGIN)
    marked = mask[rows, columns] & ~truth.ignore[rows, columns]
    shared = marked & truth.lesion[rows, columns]
    return Overlap(True, int(np.count_nonzero(marked)), int(np.count_nonzero(shared)))
