"""From PyAV's packets and frames to ours."""

from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from edgegastro.aliases import Array, Size
from edgegastro.video.colour import Colour, untagged_matrix
from edgegastro.video.formats import FORMATS, MAX_SIDE, Plane, check_size, is_yuv
from edgegastro.video.frame import Frame, plane_view

# Without `explode`, half a JPEG comes out as if it were whole.
DECODER_OPTIONS = {"err_detect": "explode", "max_pixels": str((MAX_SIDE + 64) ** 2)}
MATRICES = {1: "bt709", 4: "bt601", 5: "bt601", 6: "bt601", 7: "bt709", 9: "bt2020", 10: "bt2020"}


class FrameConverter:
    """Wraps a decoded frame without copying where its format is one of ours."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()

    def __call__(
        self, decoded: av.VideoFrame, time: float, pixel_aspect: Fraction = Fraction(1)
    ) -> Frame:
        size = decoded.width, decoded.height
        check_size(*size)
        colour = Colour(
            MATRICES.get(decoded.colorspace) or untagged_matrix(*size),
            decoded.color_range == ColorRange.JPEG or decoded.format.name.startswith("yuvj"),
        )
        stored, name = decoded, decoded.format.name.replace("yuvj", "yuv")
        is_bottom_up = decoded.planes[0].line_size < 0  # uncompressed AVI
        if name not in FORMATS or decoded.width % FORMATS[name][0].x_step or is_bottom_up:
            name = _nearest_format(decoded.format)
            stored = self._reformat(decoded, name, colour)
        planes = [
            _rows(plane, layout, size)
            for plane, layout in zip(stored.planes, FORMATS[name], strict=True)
        ]
        frame = Frame(
            planes,
            name,
            time=time,
            colour=colour,
            interlaced=bool(decoded.interlaced_frame),
            pixel_aspect=pixel_aspect,
        )
        quarter_turns = round(decoded.rotation / 90) % 4
        return _turned(frame, quarter_turns) if quarter_turns else frame

    def _reformat(self, decoded: av.VideoFrame, name: str, colour: Colour) -> av.VideoFrame:
        if not is_yuv(name):
            return self._reformatter.reformat(decoded, format=name)
        same = ColorRange.JPEG if colour.full_range else ColorRange.MPEG
        return self._reformatter.reformat(
            decoded, format=name, src_color_range=same, dst_color_range=same
        )


class JpegDecoder:
    """A camera's MJPEG buffers, one picture each."""

    def __init__(self) -> None:
        self._decoder = av.CodecContext.create("mjpeg", "r")
        self._decoder.options = dict(DECODER_OPTIONS)
        self._convert = FrameConverter()

    def __call__(self, content: bytes | Array, time: float) -> Frame | None:
        """None for a damaged picture."""
        if not len(content):  # an empty packet would end the decoder's stream
            return None
        try:
            frames = self._decoder.decode(av.Packet(bytes(content)))
        except av.FFmpegError:
            return None
        return self._convert(frames[0], time) if frames else None


def _rows(plane: av.video.plane.VideoPlane, layout: Plane, size: Size) -> Array:
    samples = plane_view(plane, layout, size, plane.line_size)
    samples.flags.writeable = False  # the decoder predicts later frames from these
    return samples


def _nearest_format(stored: av.VideoFormat) -> str:
    if stored.is_rgb or stored.has_palette or len(stored.components) < 3:
        return "rgb24"
    return "yuv420p" if stored.chroma_height(2) == 1 else "yuv444p"


def _turned(frame: Frame, quarter_turns: int) -> Frame:
    """Turned anticlockwise, as a rotation tag asks."""
    if frame.interlaced:  # the fields are about to become columns
        planes = [plane[::2].repeat(2, axis=0)[: len(plane)] for plane in frame.planes]
        frame = replace(frame, planes=planes, interlaced=False)
    if any(plane.x_step != plane.y_step for plane in frame.layout):
        frame = frame.convert("yuv444p")
    return replace(
        frame,
        planes=[np.ascontiguousarray(np.rot90(plane, quarter_turns)) for plane in frame.planes],
        pixel_aspect=1 / frame.pixel_aspect if quarter_turns % 2 else frame.pixel_aspect,
    )
