"""Read a detector's output: choose among its candidate boxes, and outline their masks.

The output is one row of numbers, so that back ends need know nothing of detectors. It starts with
a table that has a column for each candidate. Its rows are left, top, right and bottom as shares of
the input's size, a logit for each class, and a weight for each prototype. The prototypes follow.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from edgegastro.base.aliases import Array
from edgegastro.imaging.outlines import corners_of, trace_regions
from edgegastro.models.activations import logit, sigmoid
from edgegastro.models.manifest import BACKGROUND, Detector, Manifest

# A mask of so few cells is enlarged first, as straight lines between them would cut its curves.
COARSE_CELLS, ZOOM = 24, 3


class Detection(NamedTuple):
    """A box that was kept. Points are (x, y), as shares of the input's width and height."""

    corners: Array  # top left and bottom right
    score: float
    label: str
    rings: list[Array]  # the outline of its mask, or of the box itself; then any holes


class Candidates(NamedTuple):
    """The parts of a detector's output."""

    boxes: Array  # 4 x candidates
    logits: Array  # classes x candidates
    weights: Array  # prototypes x candidates
    prototypes: Array  # prototypes x height x width


def output_length(manifest: Manifest) -> int:
    """Count the numbers in a detector's output."""
    assert manifest.detector
    shape = manifest.detector.prototypes or (0, 0, 0)
    return (4 + len(manifest.classes) + shape[0]) * manifest.detector.candidates + math.prod(shape)


def split_output(output: Array, manifest: Manifest) -> Candidates:
    """Take a detector's output apart, without copying it."""
    assert manifest.detector
    shape, classes = manifest.detector.prototypes or (0, 0, 0), len(manifest.classes)
    end = len(output) - math.prod(shape)
    table = output[:end].reshape(-1, manifest.detector.candidates)
    prototypes = output[end:].reshape(shape)
    return Candidates(table[:4], table[4 : 4 + classes], table[4 + classes :], prototypes)


def read_boxes(output: Array, manifest: Manifest, threshold: float) -> list[Detection]:
    """List the boxes that score above `threshold` and survive suppression, best first."""
    assert manifest.detector
    boxes, logits, weights, prototypes = split_output(output, manifest)
    is_marked = logits > logit(threshold)
    if not manifest.overlapping:
        is_marked &= logits == logits.max(axis=0)
    if BACKGROUND in manifest.classes:
        is_marked[manifest.classes.index(BACKGROUND)] = False
    classes, columns = np.nonzero(is_marked)
    scores = logits[classes, columns]
    found = []
    for index in _suppress(boxes[:, columns].T, scores, classes, manifest.detector):
        corners = boxes[:, columns[index]].reshape(2, 2)
        if len(prototypes):
            rings = _mask_rings(weights[:, columns[index]], prototypes, corners)
        else:
            rings = [corners_of(corners.ravel().tolist())]
        if rings:
            label, score = manifest.classes[classes[index]], float(sigmoid(scores[index]))
            found.append(Detection(corners, score, label, rings))
    return found


def _suppress(boxes: Array, scores: Array, classes: Array, detector: Detector) -> list[int]:
    """Greedy non-maximum suppression, which stops as soon as it has kept enough."""
    order = np.argsort(-scores, kind="stable")
    if detector.max_overlap >= 1:
        return list(order[: detector.max_lesions])
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    kept: list[int] = []
    while len(order) and len(kept) < detector.max_lesions:
        best, order = order[0], order[1:]
        kept.append(best)
        rest = boxes[order]
        sides = np.minimum(rest[:, 2:], boxes[best, 2:]) - np.maximum(rest[:, :2], boxes[best, :2])
        shared = sides.clip(0).prod(axis=1)
        is_dropped = shared > detector.max_overlap * (areas[best] + areas[order] - shared)
        if not detector.across_classes:
            is_dropped &= classes[order] == classes[best]
        order = order[~is_dropped]
    return kept


def _mask_rings(weights: Array, prototypes: Array, corners: Array) -> list[Array]:
    """Outline a box's mask, which is mixed only where the box is. An empty one has no rings."""
    size = np.array(prototypes.shape[:0:-1], np.float32)
    low, high = corners * size
    start = np.clip(np.floor(low) - 1, 0, size - 1).astype(int)
    stop = np.clip(np.ceil(high) + 1, start + 1, size).astype(int)
    window = prototypes[:, start[1] : stop[1], start[0] : stop[0]]
    logits = np.einsum("p,pyx->yx", weights, window)
    zoom = ZOOM if min(logits.shape) < COARSE_CELLS else 1
    regions = trace_regions(cv2.resize(logits, None, fx=zoom, fy=zoom), 0, 0)
    pieces = [
        [(ring / zoom + start).clip(low, high).astype(np.float32) for ring in region.rings]
        for region in regions
    ]
    pieces = [rings for rings in pieces if cv2.contourArea(rings[0]) > 0]
    if not pieces:
        return []
    holes = [hole for rings in pieces for hole in rings[1:]]
    return [ring / size for ring in (_join([rings[0] for rings in pieces]), *holes)]


def _join(outlines: list[Array]) -> Array:
    """Make one outline of several, with bridges of no width between points that lie close.

    Comparing all pairs of points would take seconds for a mask of hundreds of specks.
    """
    # As complex numbers, the points' distances take one NumPy call.
    whole, *others = (outline[:, 0] + 1j * outline[:, 1] for outline in outlines)
    for other in others:
        there = np.abs(other - whole[np.abs(whole - other[0]).argmin()]).argmin()
        here = np.abs(whole - other[there]).argmin()
        whole = np.concatenate([whole[: here + 1], other[there:], other[: there + 1], whole[here:]])
    return np.column_stack([whole.real, whole.imag])
