"""The small label that names the model and says what it is for."""

from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from edgegastro.aliases import Size
from edgegastro.field_of_view import FieldOfView
from edgegastro.live.results import State, StreamResult
from edgegastro.video.colour import Colour
from edgegastro.video.frame import Frame

LONGEST_NAME = 24
NORMAL, WARNING = (225, 225, 225), (255, 196, 0)


def stamp_label(canvas: Frame, result: StreamResult) -> None:
    """Write into `canvas`, which the caller must own."""
    label = _render(result.model, result.state, canvas.size, canvas.format, canvas.colour)
    x, y = _place(label.size, canvas.size, result.view)
    for target, samples, layout in zip(canvas.planes, label.planes, canvas.layout, strict=True):
        area = target[y // layout.y_step :, x // layout.x_step :]
        area[: samples.shape[0], : samples.shape[1]] = samples[: area.shape[0], : area.shape[1]]


@lru_cache(16)
def _render(
    model: str, state: State, frame_size: Size, format: str, colour: Colour | None
) -> Frame:
    text = f"{model[:LONGEST_NAME]} · research use only"
    if state is not State.ACTIVE:
        text += f" · {state.value}: not looking"
    height = max(9, round(min(frame_size) / 54))
    font, margin = ImageFont.load_default(height), height // 3
    size = 2 * round(font.getlength(text) / 2 + margin), 2 * round(0.75 * height)
    picture = Image.new("RGB", size)
    ink = NORMAL if state is State.ACTIVE else WARNING
    ImageDraw.Draw(picture).text((margin, size[1] // 2), text, ink, font, anchor="lm")
    return Frame([np.asarray(picture)]).convert(format, colour)


@lru_cache(4)
def _place(label: Size, frame: Size, view: FieldOfView | None) -> tuple[int, int]:
    """The bottom left corner, unless another covers far less tissue. Patient text is top left."""
    right, bottom = (max(0, room - need) // 2 * 2 for room, need in zip(frame, label, strict=True))
    corners = [(0, bottom), (right, bottom), (right, 0)]
    if view is None:
        return corners[0]

    def tissue_in_halves(corner: tuple[int, int]) -> int:
        x, y = corner
        return round(2 * view.mask((x, y, x + label[0], y + label[1]), (32, 4)).mean() / 255)

    return min(corners, key=tissue_in_halves)
