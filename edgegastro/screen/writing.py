"""Finding writing over the endoscope's picture, so that it can be covered."""

import cv2
import numpy as np

from edgegastro.base.aliases import Array, Box
from edgegastro.imaging.frame import Frame
from edgegastro.imaging.resizing import shrink
from edgegastro.screen.bundled import map_writing

INPUT_SIZE = (512, 448)
# Shares of the picture's width, beside it and above it: a line that ends over the picture is known
# by the few characters before its edge.
CONTEXT = (0.04, 0.02)
SURE, LIKELY = 1.0, -1.5  # logits: a line needs the first somewhere, and extends over the second
LONGEST_HOLD = 2.0  # seconds
_MARGIN = np.ones((3, 5), np.uint8)  # wider, for a first or last letter that the map has missed
_GAP = np.ones((1, 7), np.uint8)  # for a letter within a line that a bright ground drowns


class WritingFinder:
    """Follows the writing over one picture. The model sees every frame.

    Writing stays covered for as long again as it has been seen, up to `LONGEST_HOLD`: a name that
    a highlight drowns for a moment stays hidden, and a highlight taken for a word leaves no trail.
    """

    def __init__(self) -> None:
        self._box: Box | None = None
        self._time = 0.0
        self._hold: Array = np.zeros(0, np.float32)  # seconds, for each place on the map

    def find(self, frame: Frame, time: float, picture: Box) -> list[Array]:
        """Outlines in source pixels, around all the writing in and beside the box `picture`."""
        box = _widened(picture, frame)
        logits = map_writing(shrink(frame, box, INPUT_SIZE))
        if self._box is None:
            self._hold, self._time = np.zeros_like(logits), time
        elif box != self._box:
            self._hold = _moved(self._hold, self._box, box)
        elapsed = min(abs(time - self._time), LONGEST_HOLD)
        count, labels = cv2.connectedComponents((logits > LIKELY).view(np.uint8))
        lines = np.asarray(labels, np.int32)
        is_writing = np.zeros(count, bool)
        is_writing[lines[(logits > SURE) | (self._hold > 4 * elapsed)]] = True
        is_writing[0] = False
        seen = is_writing[lines]
        self._hold = np.clip(self._hold + np.where(seen, elapsed, -elapsed), 0, LONGEST_HOLD)
        self._box, self._time = box, time
        covered = cv2.dilate((seen | (self._hold > 4 * elapsed)).view(np.uint8), _MARGIN)
        covered = cv2.morphologyEx(covered, cv2.MORPH_CLOSE, _GAP)
        # At twice the size, a contour through the outermost samples lies close to the cells' edges.
        fine = cv2.resize(covered, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
        cell = np.subtract(box[2:], box[:2]) / np.subtract(fine.shape[::-1], 1)
        contours = cv2.findContours(fine, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        return [contour[:, 0] * cell + box[:2] for contour in contours]


def _widened(box: Box, frame: Frame) -> Box:
    x0, y0, x1, y1 = box
    # Even, to keep chroma in step with luma.
    dx, dy = (2 * round(share * (x1 - x0) / 2) for share in CONTEXT)
    return max(0, x0 - dx), max(0, y0 - dy), min(frame.width, x1 + dx), min(frame.height, y1 + dy)


def _moved(values: Array, old: Box, new: Box) -> Array:
    """A map over the box `old`, as one over `new`."""
    size, old_size = values.shape[::-1], np.subtract(old[2:], old[:2])
    scale, shift = (
        np.subtract(new[2:], new[:2]) / old_size,
        np.subtract(new[:2], old[:2]) / old_size,
    )
    matrix = np.column_stack([np.diag(scale), shift * size])
    return cv2.warpAffine(values, matrix, size, flags=cv2.WARP_INVERSE_MAP | cv2.INTER_NEAREST)
