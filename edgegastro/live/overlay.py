"""Drawing results on a copy of a frame's native planes."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np

from edgegastro.errors import InputError
from edgegastro.field_of_view import FieldOfView
from edgegastro.live.label import stamp_label
from edgegastro.live.results import StreamResult
from edgegastro.outlines import SUBPIXEL_BITS, fixed_point
from edgegastro.video.colour import Colour, conversion
from edgegastro.video.formats import CHANNEL
from edgegastro.video.frame import Frame, Picture, as_frame

OUTLINE, BLACK = (0, 255, 96), (0, 0, 0)  # green is the colour that mucosa never has


def draw_overlay(picture: Picture, result: StreamResult, *, keep_border: bool = True) -> Frame:
    """A new frame in the same format, with outlines and the label; no other pixel changes.

    Without `keep_border`, all that lies outside the field of view is black.
    """
    frame = as_frame(picture)
    if frame.size != (result.width, result.height):
        raise InputError(
            f"the result is for {result.width}x{result.height}, "
            f"but the frame is {frame.width}x{frame.height}"
        )
    canvas = frame.copy() if keep_border else _blanked(frame.on_host(), result.view)
    rings = [ring for lesion in result.lesions for ring in (lesion.outline, *lesion.holes)]
    thickness = max(1, round(min(frame.size) / 360))
    for samples, (letters, x_step, y_step) in zip(canvas.planes, canvas.layout, strict=True):
        if rings:
            cv2.polylines(
                samples,
                [fixed_point(ring / (x_step, y_step)) for ring in rings],
                isClosed=True,
                color=_element(OUTLINE, frame.colour, letters),
                thickness=-(-thickness // y_step),
                shift=SUBPIXEL_BITS,
            )
    stamp_label(canvas, result)
    return canvas


def _blanked(frame: Frame, view: FieldOfView | None) -> Frame:
    planes = []
    for samples, layout in zip(frame.planes, frame.layout, strict=True):
        plane = np.empty(samples.shape, np.uint8)
        plane[0] = _element(BLACK, frame.colour, layout.letters)
        plane[1:] = plane[0]
        if view:
            rows, columns = samples.shape[:2]
            cv2.copyTo(samples, view.mask((0, 0, *frame.size), (columns, rows)), plane)
        planes.append(plane)
    return replace(frame, planes=planes)


@cache
def _element(rgb: tuple[int, int, int], colour: Colour | None, letters: str) -> tuple[int, ...]:
    """A colour as the bytes of one element of a plane."""
    channels = conversion(None, colour) @ (*rgb, 1)
    return tuple(round(channels[CHANNEL[letter]]) for letter in letters)
