"""What a user may ask of a source, in place of what it has or says."""

import math
from dataclasses import dataclass, replace

from edgegastro.aliases import Size
from edgegastro.errors import InputError
from edgegastro.video.colour import Colour
from edgegastro.video.formats import check_size
from edgegastro.video.frame import Frame


@dataclass(frozen=True)
class Capture:
    """`size`, `rate` and `format` set a camera up. The other two overrule any source's tags."""

    size: Size | None = None
    rate: float | None = None
    format: str | None = None
    matrix: str | None = None
    full_range: bool | None = None

    def __post_init__(self) -> None:
        check_size(*self.size or (1, 1), "the size")
        Colour(self.matrix or "bt709")
        if self.rate is not None and not (math.isfinite(self.rate) and 0 < self.rate <= 1000):
            raise InputError(f"the rate must be above 0 and at most 1000; got {self.rate}")

    def colour(self, tagged: Colour) -> Colour:
        full_range = tagged.full_range if self.full_range is None else self.full_range
        return Colour(self.matrix or tagged.matrix, full_range)

    def retag(self, frame: Frame) -> Frame:
        colour = frame.colour and self.colour(frame.colour)
        return frame if colour == frame.colour else replace(frame, colour=colour)


AS_IT_IS = Capture()
