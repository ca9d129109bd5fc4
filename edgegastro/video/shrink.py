"""Small RGB pictures straight from native planes: colour is converted after shrinking."""

import cv2

from edgegastro.aliases import Array, Box, Size
from edgegastro.video.colour import conversion
from edgegastro.video.formats import CHANNEL
from edgegastro.video.frame import Frame


def smooth_resize(samples: Array, size: Size) -> Array:
    """Bilinear; where that would skip pixels, via twice the size, which is nearly an area mean."""
    width, height = size
    if samples.shape[1] > 2 * width or samples.shape[0] > 2 * height:
        samples = cv2.resize(samples, (2 * width, 2 * height))
    return cv2.resize(samples, size)


def _sample(samples: Array, size: Size) -> Array:
    return cv2.resize(samples, size, interpolation=cv2.INTER_NEAREST)


def shrink(frame: Frame, box: Box, size: Size, *, nearest: bool = False) -> Array:
    """The part of `frame` in `box` as a new RGB array of `size`."""
    x0, y0, x1, y1 = box
    channels: dict[int, Array] = {}
    for samples, (letters, x_step, y_step) in zip(frame.planes, frame.layout, strict=True):
        part = samples[y0 // y_step : -(-y1 // y_step), x0 // x_step : -(-x1 // x_step)]
        # Chroma has too little detail to alias, so one bilinear step does.
        resize = cv2.resize if letters in ("U", "V", "UV") else smooth_resize
        # One field alone shows no combing.
        field = part[::2] if frame.interlaced else part
        small = _sample(field, size) if nearest else resize(field, size)
        if letters == "RGB":
            return small
        parts = cv2.split(small) if len(letters) > 1 else [small]
        for letter, channel in zip(letters, parts, strict=True):
            twin = channels.get(CHANNEL[letter])  # packed 4:2:2 has two lumas an element
            channels[CHANNEL[letter]] = (
                channel if twin is None else cv2.addWeighted(twin, 0.5, channel, 0.5, 0)
            )
    merged = cv2.merge([channels[index] for index in range(3)])
    return cv2.transform(merged, conversion(frame.colour, None)) if frame.colour else merged
