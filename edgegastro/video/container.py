"""Video files and network streams, through PyAV."""

import re
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av

from edgegastro.errors import InputError
from edgegastro.parallel import usable_cores
from edgegastro.video.capture import AS_IT_IS, Capture
from edgegastro.video.decoding import DECODER_OPTIONS, FrameConverter
from edgegastro.video.formats import check_size
from edgegastro.video.frame import Frame
from edgegastro.video.source import DEFAULT_RATE, READ_DEADLINE, VideoSource

TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}  # FFmpeg would play these as pictures of text


def without_secrets(url: str) -> str:
    """Passwords travel before the @ and in the query."""
    return re.sub(r"\?.*", "", re.sub(r"://.*@", "://", url))


class ContainerSource(VideoSource):
    def __init__(self, source: Path | str, capture: Capture = AS_IT_IS) -> None:
        is_file = isinstance(source, Path)
        super().__init__(str(source) if is_file else without_secrets(str(source)))
        self._address, self.capture = source, capture
        if isinstance(source, Path):
            self.files = [source]
            if source.is_file() and not source.stat().st_size:
                raise InputError(f"{source} is empty")
        try:
            self._container = av.open(
                f"file:{source}" if is_file else str(source),
                container_options={"rtsp_transport": "tcp"},  # UDP loses parts of frames
                timeout=None if is_file else (2 * READ_DEADLINE, READ_DEADLINE),
                metadata_errors="replace",
            )
        except av.FFmpegError as error:
            remedy = "it is not a video, or is cut short" if is_file else "check the address"
            # PyAV's own message repeats the URL, password and all.
            raise InputError(f"cannot open {self.name} ({_reason(error)}); {remedy}") from None
        try:
            self._stream = self._video_stream()
        except InputError:
            self.close()
            raise
        self._tick = float(self._stream.time_base or 0)
        self._kind = self._container.format.name.split(",")[0]
        self.live = not is_file and (self._kind == "rtsp" or not self._container.duration)
        self.live &= not self.name.lower().startswith("file:")
        self.frame_rate = float(self._stream.guessed_rate or DEFAULT_RATE)
        self.frame_count = self._stream.frames or None
        self._stream.codec_context.options = dict(DECODER_OPTIONS)
        # Each frame thread holds a frame back, which only a file can afford.
        self._stream.codec_context.thread_type = "SLICE" if self.live else "AUTO"
        self._stream.codec_context.thread_count = max(1, usable_cores() // 2)  # half for the model

    def reopen(self) -> VideoSource:
        return ContainerSource(self._address, self.capture)

    def _video_stream(self) -> av.VideoStream:
        streams = [
            stream
            for stream in self._container.streams.video
            if not stream.disposition & av.stream.Disposition.attached_pic
        ]
        if not streams or self._container.format.name in TEXT_FORMATS:
            raise InputError(f"{self.name} holds no video")
        if streams[0].codec_context is None:
            raise InputError(f"{self.name} uses a codec that FFmpeg cannot decode")
        if streams[0].width:
            check_size(streams[0].width, streams[0].height, self.name)
        return streams[0]

    def _read(self) -> Iterator[Frame]:
        convert, period = FrameConverter(), 1 / self.frame_rate
        decoder = self._stream.codec_context
        declared_size, declared_aspect = (
            (decoder.width, decoder.height),
            self._stream.sample_aspect_ratio,
        )
        offset, time = None, -period
        for decoded in self._decode():
            ticks = decoded.dts if self._kind == "avi" else decoded.pts  # AVI stores only the order
            stamp = None if ticks is None else ticks * self._tick
            # Joined recordings start their clock again; ours only goes forward.
            if stamp is None or offset is None or stamp + offset <= time:
                time += period
                offset = offset if stamp is None else time - stamp
            else:
                time = stamp + offset
            as_declared = (decoded.width, decoded.height) == declared_size
            aspect = declared_aspect if as_declared else decoder.sample_aspect_ratio
            yield convert(decoded, round(time, 6), aspect or Fraction(1))

    def _decode(self) -> Iterator[av.VideoFrame]:
        reached, damaged_before_last = 0.0, 0
        try:
            for packet in self._container.demux():
                start = packet.dts if packet.pts is None else packet.pts
                if start is not None and packet.time_base:
                    reached = max(
                        reached, float((start + (packet.duration or 0)) * packet.time_base)
                    )
                if packet.stream is self._stream:
                    if packet.size:  # an empty one only drains the decoder
                        damaged_before_last = self.damaged
                    yield from self._decode_packet(packet)
        except av.FFmpegError as error:
            raise InputError(
                f"{self.name} broke off at {reached:.1f} s ({_reason(error)})"
            ) from None
        # Only over HTTP can a stream of no stated length be a file that has simply ended.
        if self.live and (self._kind == "mpjpeg" or not self.name.lower().startswith("http")):
            raise InputError(f"{self.name} has stopped sending")
        ends_early = reached < self._promised_end() - 1.5 / self.frame_rate - 0.05
        if self.files and (ends_early or self.damaged > damaged_before_last):
            raise InputError(
                f"{self.name} is cut short or damaged at its end, {reached:.1f} s; "
                "the frames before that were read; copy it again"
            )

    def _decode_packet(self, packet: "av.Packet[Any]") -> Iterator[av.VideoFrame]:
        try:
            frames = self._stream.decode(packet)
        except av.FFmpegError:
            self.damaged += 1
            return
        for frame in frames:
            if frame.is_corrupt:
                self.damaged += 1
            else:
                yield frame

    def _promised_end(self) -> float:
        """Where the header says that the file ends. Other containers only estimate that."""
        kind, stream = self._kind, self._stream
        if kind == "avi":
            return stream.frames * self._tick
        if kind == "mov":
            return ((stream.start_time or 0) + (stream.duration or 0)) * self._tick
        return (self._container.duration or 0) / av.time_base if kind == "matroska" else 0

    def _release(self) -> None:
        self._container.close()


def _reason(error: av.FFmpegError) -> str:
    return "no answer in time" if isinstance(error, av.ExitError) else str(error.strerror)
