"""Encoding frames into an H.264 file, each with its own time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange

from edgegastro.aliases import Size
from edgegastro.closing import Closing
from edgegastro.errors import OutputError
from edgegastro.files import writing
from edgegastro.video.colour import Colour
from edgegastro.video.frame import Frame, plane_view

CONTAINERS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska"}
TICK = Fraction(1, 90_000)
FFMPEG_MATRIX = {"bt709": 1, "bt601": 6, "bt2020": 9}


class VideoWriter(Closing):
    """The first frame creates the file, and sets its size, pixel shape and colour tags."""

    def __init__(self, path: Path, frame_rate: float) -> None:
        if path.suffix.lower() not in CONTAINERS:
            raise OutputError(f"cannot write {path}: the name must end in {', '.join(CONTAINERS)}")
        self.path, self._frame_rate = path, frame_rate
        self._container: av.container.OutputContainer | None = None
        self._last_tick = -1

    def write(self, frame: Frame) -> None:
        with self._explained():
            container = self._container or self._open(frame)
            if (frame.size, frame.pixel_aspect) != (self._size, self._pixel_aspect):
                frame = _letterboxed(frame, self._size, self._pixel_aspect)
            frame = frame.convert("yuv420p", self._colour)
            encoded = av.VideoFrame(self._stream.width, self._stream.height, "yuv420p")
            size = encoded.width, encoded.height
            for plane, layout, samples in zip(
                encoded.planes, frame.layout, frame.planes, strict=True
            ):
                target = plane_view(plane, layout, size, plane.line_size)
                if target.shape != samples.shape:  # H.264 needs even sides: repeat the last line
                    rows, columns = np.subtract(target.shape, samples.shape)
                    samples = np.pad(samples, ((0, rows), (0, columns)), "edge")
                target[:] = samples
            self._last_tick = max(self._last_tick + 1, round((frame.time or 0) / TICK))
            encoded.pts, encoded.time_base = self._last_tick, TICK
            self._mux(container, self._stream.encode(encoded))

    def close(self) -> None:
        container, self._container = self._container, None
        if container:
            with self._explained(), container:
                self._mux(container, self._stream.encode(None))

    def _mux(
        self, container: av.container.OutputContainer, packets: list["av.Packet[av.VideoStream]"]
    ) -> None:
        for packet in packets:
            packet.duration = round(1 / self._frame_rate / TICK)  # or MP4 hides the last frame
            container.mux(packet)

    def _open(self, first: Frame) -> av.container.OutputContainer:
        self._size, self._pixel_aspect = first.size, first.pixel_aspect
        self._colour = first.colour or Colour()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        container = av.open(f"file:{self.path}", "w", CONTAINERS[self.path.suffix.lower()])
        self._stream = container.add_stream(
            "libx264",
            rate=Fraction(self._frame_rate).limit_denominator(1001),
            options={"preset": "ultrafast", "crf": "19"},
        )
        encoder = self._stream.codec_context
        encoder.width, encoder.height = (side + side % 2 for side in first.size)
        encoder.pix_fmt, encoder.time_base, encoder.thread_type = "yuv420p", TICK, "AUTO"
        encoder.sample_aspect_ratio = first.pixel_aspect
        encoder.colorspace = FFMPEG_MATRIX[self._colour.matrix]
        encoder.color_range = ColorRange.JPEG if self._colour.full_range else ColorRange.MPEG
        container.start_encoding()
        self._container = container
        return container

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            with writing(self.path):
                yield
        except av.FFmpegError as error:
            raise OutputError(f"cannot write {self.path}: {error.strerror}") from error


def _letterboxed(frame: Frame, size: Size, pixel_aspect: Fraction) -> Frame:
    """All of `frame`, in its true shape, on black."""
    shown_width = frame.width * float(frame.pixel_aspect / pixel_aspect)
    scale = min(size[0] / shown_width, size[1] / frame.height)
    width, height = max(1, round(shown_width * scale)), max(1, round(frame.height * scale))
    x, y = (size[0] - width) // 2, (size[1] - height) // 2
    canvas = np.zeros((size[1], size[0], 3), np.uint8)
    canvas[y : y + height, x : x + width] = cv2.resize(
        frame.rgb(), (width, height), interpolation=cv2.INTER_AREA
    )
    return replace(frame, planes=[canvas], format="rgb24")
