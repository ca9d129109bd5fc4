"""From PyAV's packets and frames to ours."""

from collections import deque
from fractions import Fraction
from typing import Any

import av
from av.video.reformatter import ColorRange, VideoReformatter

from edgegastro.base.aliases import Array, Size
from edgegastro.imaging.colour import Colour, untagged_matrix
from edgegastro.imaging.frame import Frame, plane_view
from edgegastro.imaging.pixel_formats import FORMATS, MAX_SIDE, Plane, check_size, is_yuv
from edgegastro.video.orientation import Orientation
from edgegastro.video.tags import MATRIX_NAMES

FRAMES_IN_FLIGHT = 64  # more than a decoder holds back, for reordering and for its threads


def decoder_options(codec: str) -> dict[str, Any]:
    """Give the options with which FFmpeg's decoder of that name owns up to a damaged frame."""
    options = {"max_pixels": str((MAX_SIDE + 64) ** 2)}
    # Without `explode`, half a JPEG comes out as if it were whole. MPEG-1 and 2 flag it anyway, and
    # with it would leave a part undecoded, which the next frames are then predicted from.
    return options if codec in ("mpeg1video", "mpeg2video") else options | {"err_detect": "explode"}


class FrameConverter:
    """Wraps a decoded frame without copying where its format is one of ours."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()
        self._rotation: int | None = None
        self._orientation = Orientation()

    def __call__(
        self, decoded: av.VideoFrame, time: float, pixel_aspect: Fraction = Fraction(1)
    ) -> Frame:
        size = decoded.width, decoded.height
        check_size(*size)
        colour = Colour(
            MATRIX_NAMES.get(decoded.colorspace) or untagged_matrix(*size),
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
        if decoded.rotation != self._rotation:  # side data is too slow to read for every frame
            self._rotation, self._orientation = decoded.rotation, Orientation.of(decoded)
        return self._orientation.apply(frame)

    def _reformat(self, decoded: av.VideoFrame, name: str, colour: Colour) -> av.VideoFrame:
        if not is_yuv(name):
            return self._reformatter.reformat(decoded, format=name)
        same = ColorRange.JPEG if colour.full_range else ColorRange.MPEG
        return self._reformatter.reformat(
            decoded, format=name, src_color_range=same, dst_color_range=same
        )


class PacketDecoder:
    """Decodes one stream, leaves out its damaged frames and counts each of them once.

    Args:
        stream: The stream that the packets come from.
        period: The seconds from one frame to the next.
    """

    def __init__(self, stream: av.VideoStream, period: float) -> None:
        self.damaged = 0
        self._stream = stream
        self._field_ticks = 0.75 * period / float(stream.time_base or 1)
        self._sent: deque[int] = deque(maxlen=FRAMES_IN_FLIGHT)  # the stamps of recent packets
        self._failed: deque[int | None] = deque(maxlen=FRAMES_IN_FLIGHT)
        self._last_stamp: int | None = None

    def decode(self, packet: "av.Packet[Any] | None") -> list[av.VideoFrame]:
        """The intact frames that `packet` completes."""
        stamp = None if packet is None else packet.pts
        try:
            frames = self._stream.decode(packet)
        except av.FFmpegError:
            self.damaged += 1
            self._failed.append(stamp)
            return []
        if packet is not None and stamp is not None and not packet.is_discard:
            if self._sent and abs(stamp - self._sent[-1]) > FRAMES_IN_FLIGHT * self._field_ticks:
                self._sent.clear()  # another recording, with another clock
            self._sent.append(stamp)
        for frame in frames:
            self._last_stamp = frame.pts
            if frame.is_corrupt and frame.pts in self._failed:
                self._failed.remove(frame.pts)  # some decoders both fail and give the frame
            elif frame.is_corrupt:
                self.damaged += 1
        return [frame for frame in frames if not frame.is_corrupt]

    def drain(self) -> list[av.VideoFrame]:
        """The intact frames that the decoder still holds at the end of the stream."""
        before = self.damaged
        frames = self.decode(None)
        # PyAV swallows an error that comes after a frame, so look for frames that never came out.
        if self._last_stamp is not None and self._last_stamp in self._sent:
            sent = list(self._sent)[::-1]
            since = sent[: sent.index(self._last_stamp)]
            lost = sum(stamp > self._last_stamp + self._field_ticks for stamp in since)
            self.damaged = max(self.damaged, before + lost)
        return frames


class JpegDecoder:
    """A camera's MJPEG buffers, one picture each."""

    def __init__(self) -> None:
        self._decoder = av.CodecContext.create("mjpeg", "r")
        self._decoder.options = decoder_options("mjpeg")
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
