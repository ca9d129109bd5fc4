"""Outlines to a fraction of a pixel: tracing them on a map, and handing them to OpenCV."""

import cv2
import numpy as np

from edgegastro.aliases import Array

SUBPIXEL_BITS = 4
_SPREAD = np.array([1, 2, 1], np.float32)


def fixed_point(points: Array) -> Array:
    """Points as OpenCV draws them, which puts whole numbers at pixel centres."""
    return np.rint((points - 0.5) * (1 << SUBPIXEL_BITS)).astype(np.int32)


def trace_regions(values: Array, level: float, min_area: float) -> list[list[Array]]:
    """Where the interpolated map is above `level`: each region's outline, then its holes.

    Points are float32 (x, y), in cells from the map's top left corner.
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

    def crossings(border: Array) -> Array:
        midpoints = border[(border[:, 0, 0] + border[:, 0, 1]) & 1 == 1, 0]
        first, step = midpoints >> 1, midpoints & 1
        second = first + step
        before, after = padded[first[:, 1], first[:, 0]], padded[second[:, 1], second[:, 0]]
        points = first + step * (before / (before - after))[:, None] - 1.5
        return np.clip(points, 0, values.shape[::-1]).astype(np.float32)

    regions = {}
    for index, border in enumerate(borders):
        _, _, width, height = cv2.boundingRect(border)
        if tree[0, index, 3] < 0 and (width + 1) * (height + 1) >= 4 * min_area:
            regions[index] = [crossings(border)]
    for index, border in enumerate(borders):
        if (parent := tree[0, index, 3]) in regions:
            regions[parent].append(crossings(border))
    return [rings for rings in regions.values() if cv2.contourArea(rings[0]) >= min_area]
