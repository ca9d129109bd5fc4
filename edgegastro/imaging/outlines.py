"""Outlines to a fraction of a pixel: tracing them on a map, and handing them to OpenCV."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import cv2
import numpy as np

from edgegastro.base.aliases import Array, Box

SUBPIXEL_BITS = 4
_SPREAD = np.array([1, 2, 1], np.float32)


class Region(NamedTuple):
    """A connected area of a map: its outline and holes, and the position of one sample in it."""

    rings: list[Array]  # its outline, then its holes
    column: int  # of a sample inside it
    row: int


def fixed_point(points: Array) -> Array:
    """Convert points to OpenCV's fixed point, in which whole numbers are pixel centres."""
    return np.rint((points - 0.5) * (1 << SUBPIXEL_BITS)).astype(np.int32)


def corners_of(box: Sequence[float]) -> Array:
    """Give the outline of a box that is stated as left, top, right and bottom."""
    x0, y0, x1, y1 = box
    return np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], np.float32)


def extent_of(points: Array) -> Box:
    """Give the box around some points, with each side rounded to a whole pixel."""
    x, y, width, height = cv2.boundingRect(np.rint(points).astype(np.int32))
    return x, y, x + width - 1, y + height - 1


def fill_rings(canvas: Array, rings: Sequence[Array]) -> None:
    """Set the pixels whose centres lie inside an outline and outside its holes.

    OpenCV's fill takes in every pixel that the border touches, which is 5% too many on a lesion of
    30 pixels across.
    """
    height, width = canvas.shape
    starts = np.concatenate(rings, dtype=float) - 0.5
    ends = (
        np.concatenate([part for ring in rings for part in (ring[1:], ring[:1])], dtype=float) - 0.5
    )
    first, last = np.sort(np.ceil([starts[:, 1], ends[:, 1]]).clip(0, height).astype(int), axis=0)
    edges = np.repeat(np.arange(len(starts)), last - first)
    rows = np.arange(len(edges)) + (last - (last - first).cumsum())[edges]
    (x, y), (across, down) = starts[edges].T, (ends - starts)[edges].T
    columns = np.ceil(x + (rows - y) * across / down).clip(0, width).astype(int)
    order = np.lexsort((columns, rows))
    spans = zip(rows[order[::2]].tolist(), columns[order].reshape(-1, 2).tolist(), strict=True)
    for row, (left, right) in spans:
        canvas[row, left:right] = True


def trace_regions(values: Array, level: float, min_area: float) -> list[Region]:
    """Outline the areas where the interpolated map is above `level`.

    Args:
        values: A float32 map. Samples that touch by a corner belong to one region.
        level: The value at which outlines run.
        min_area: The least area of a region, in cells.

    Returns:
        The regions. Their points are float32 (x, y), in cells from the map's top left corner.
    """
    # A repeated rim lets outlines reach the edge, and a low one beyond it closes them.
    padded = cv2.copyMakeBorder(values - np.float32(level), 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    padded = cv2.copyMakeBorder(padded, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=(-1,))
    # At twice the resolution, a region's border runs through the midpoints between the samples
    # inside it and those outside.
    fine = np.zeros((2 * len(padded) - 1, 2 * padded.shape[1] - 1), np.uint8)
    fine[::2, ::2] = padded > 0
    spread: Array = cv2.sepFilter2D(fine, -1, _SPREAD, _SPREAD)
    borders, tree = cv2.findContours(spread >> 1, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    if not borders:
        return []
    # This runs on every frame, and its time goes into the number of NumPy calls, not their size.
    parents = tree[0, :, 3].tolist()
    places: Array = np.concatenate(borders).reshape(-1, 2)
    (midpoints,) = ((places[:, 0] + places[:, 1]) & 1).nonzero()
    ends = midpoints.searchsorted(list(accumulate(map(len, borders)))).tolist()
    places = places.take(midpoints, axis=0)
    first, step = places >> 1, places & 1
    second = first + step
    before, after = (
        padded.take(one[:, 1] * padded.shape[1] + one[:, 0]) for one in (first, second)
    )
    points = (first + step * (before / (before - after))[:, None] - 1.5).astype(np.float32)
    np.maximum(points, 0, out=points)
    rows, columns = values.shape
    np.minimum(points[:, 0], columns, out=points[:, 0])
    np.minimum(points[:, 1], rows, out=points[:, 1])

    starts = [0, *ends[:-1]]
    rings = [points[start:end] for start, end in zip(starts, ends, strict=True)]
    regions = {}
    for index, (ring, start) in enumerate(zip(rings, starts, strict=True)):
        if parents[index] < 0 and cv2.contourArea(ring) >= min_area:
            x, y = (first if before[start] > 0 else second)[start].tolist()
            column, row = min(max(x - 2, 0), columns - 1), min(max(y - 2, 0), rows - 1)
            regions[index] = Region([ring], column, row)
    for ring, parent in zip(rings, parents, strict=True):
        if parent in regions:
            regions[parent].rings.append(ring)
    return list(regions.values())
