"""Video files and network streams, through PyAV."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO, cast

import av
from av.codec.hwaccel import HWAccel

from edgegastro.base.parallel import usable_cores
from edgegastro.errors import InputError
from edgegastro.imaging.frame import Frame
from edgegastro.imaging.pixel_formats import check_size
from edgegastro.video.capture import AS_IT_IS, Capture
from edgegastro.video.decoding import FrameConverter, PacketDecoder, decoder_options
from edgegastro.video.endings import ends_abruptly
from edgegastro.video.file_times import LONGEST_GAP, LONGEST_GAP_IN_STREAM, MAX_RATE, FrameClock
from edgegastro.video.hdr import needs_conversion, to_standard_range
from edgegastro.video.nvdec import EXACT_CODECS, gpu_decoder
from edgegastro.video.pipe import Pipe
from edgegastro.video.read_ahead import ReadAhead
from edgegastro.video.source import DEFAULT_RATE, READ_DEADLINE, VideoSource
from edgegastro.video.urls import without_secrets

TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}  # FFmpeg would play these as pictures of text
# Before release 19, PyAV refuses a file whose tags are not UTF-8 unless it is told otherwise.
LENIENT_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
)


class ContainerSource(VideoSource):
    """A video file or a network stream.

    Args:
        source: A file's path, or a URL as a string.
        capture: Colour tags that overrule the source's own.
        embedded: The video inside the file `source`, where that only wraps it. It is closed
            with this source.
        name: What messages call it, in place of its path or URL.

    Raises:
        InputError: It cannot be opened, or holds no video.
    """

    reuses_buffer = False
    _options: Mapping[str, str] = {}
    _unreadable = "it is not a video, or is cut short"

    def __init__(
        self,
        source: Path | str,
        capture: Capture = AS_IT_IS,
        embedded: BinaryIO | None = None,
        *,
        name: str | None = None,
    ) -> None:
        is_file = isinstance(source, Path)
        super().__init__(name or (str(source) if is_file else without_secrets(str(source))))
        self._address, self.capture, self._embedded = source, capture, embedded
        self._start = 0.0
        self._ahead, self._damaged_ahead = ReadAhead(), 0
        if isinstance(source, Path):
            self.files = [source]
            if source.is_file() and not source.stat().st_size:
                raise InputError(f"{self.name} is empty")
        gpu = gpu_decoder() if capture.gpu_decoding and not embedded else None
        self._open(gpu)
        if gpu and self._stream.codec_context.name not in EXACT_CODECS:
            self._container.close()
            self._open(None)
        self._tick = float(self._stream.time_base or 0)
        self._kind = self._container.format.name.split(",")[0]
        self.live = not is_file and (self._kind == "rtsp" or not self._container.duration)
        self.live &= not self.name.lower().startswith("file:")
        rate = float(self._stream.guessed_rate or 0)
        self.frame_rate = rate if 0 < rate <= MAX_RATE else DEFAULT_RATE
        self.frame_count = self._stream.frames or None
        self._stream.codec_context.options = decoder_options(self._stream.codec_context.name)
        # Each frame thread holds a frame back, which only a file can afford. Without stamps, a
        # damaged frame among those held back at the end would go unnoticed.
        is_unstamped = self._has_flag(av.format.Flags.no_timestamps)
        use_slices = self.live or not self.can_read_ahead or is_unstamped or self._kind == "avi"
        self._stream.codec_context.thread_type = "SLICE" if use_slices else "AUTO"
        self._stream.codec_context.thread_count = max(1, usable_cores() // 2)  # half for the model

    def _open(self, gpu: HWAccel | None) -> None:
        is_file = isinstance(self._address, Path)
        options = dict(self._options)
        if str(self._address).lower().startswith("rtsp") and not is_file:
            options["rtsp_transport"] = "tcp"  # UDP loses parts of frames
        try:
            self._container = av.open(
                self._embedded or (f"file:{self._address}" if is_file else str(self._address)),
                "r",
                container_options=options,
                timeout=None if is_file else (2 * READ_DEADLINE, READ_DEADLINE),
                hwaccel=gpu,
                **LENIENT_TAGS,
            )
        except av.FFmpegError as error:
            remedy = self._unreadable if is_file else "check the address"
            if gpu:
                remedy += "; if the GPU is full, pass `gpu_decoding=False`"
            # PyAV's own message repeats the URL, password and all.
            raise InputError(f"cannot open {self.name} ({_reason(error)}); {remedy}") from None
        try:
            self._stream = self._video_stream()
        except InputError:
            self.close()
            raise

    def reopen(self) -> VideoSource:
        return ContainerSource(self._address, self.capture)

    def skip_towards(self, time: float) -> None:
        if self.files and self.files[0].is_file() and self._kind in ("mov", "matroska"):
            self._start = time

    def _seek(self) -> int | None:
        """Go to a key frame before the start. Returns the first frame's stamp, which is time 0."""
        first = next(self._decode(), None)
        ticks = first.pts if first else None
        with suppress(av.FFmpegError):  # a killed recording may have no index; read on from here
            self._container.seek((ticks or 0) + int(self._start / self._tick), stream=self._stream)
        return ticks

    def _has_flag(self, flag: av.format.Flags) -> bool:
        return bool(self._container.format.flags & flag.value)

    def _video_stream(self) -> av.VideoStream:
        streams = [
            stream
            for stream in self._container.streams.video
            if not stream.disposition & av.stream.Disposition.attached_pic
        ]
        if not streams or self._container.format.name in TEXT_FORMATS:
            raise InputError(f"{self.name} holds no video")
        stream = max(streams, key=_precedence)
        if stream.codec_context is None:
            raise InputError(f"{self.name} uses a codec that FFmpeg cannot decode")
        if stream.codec_context.width:
            check_size(stream.codec_context.width, stream.codec_context.height, self.name)
        return stream

    def read_frames(self) -> Iterator[Frame]:
        frames = self._converted_frames()
        reads_ahead = self.files and self.can_read_ahead and usable_cores() > 1

        def read() -> tuple[Frame | None, int]:
            return next(frames, None), self._damaged_ahead

        reads = self._ahead.repeat(read) if reads_ahead else iter(read, None)
        try:
            for frame, damaged in reads:
                self.damaged = damaged  # only as far as the reader has come
                if frame is None:
                    return
                yield frame
        except InputError:
            self.damaged = self._damaged_ahead
            raise

    def _converted_frames(self) -> Iterator[Frame]:
        can_leap = self._has_flag(av.format.Flags.ts_discont)
        clock = FrameClock(1 / self.frame_rate, LONGEST_GAP_IN_STREAM if can_leap else LONGEST_GAP)
        convert = FrameConverter()
        decoder = self._stream.codec_context
        declared_size, declared_aspect = (
            (decoder.width, decoder.height),
            self._stream.sample_aspect_ratio,
        )
        first_ticks = self._seek() if self._start > 0 else None
        skipped: float | None = None  # the seconds before the first frame that is given
        for decoded in self._decode():
            ticks = decoded.dts if self._kind == "avi" else decoded.pts  # AVI stores only the order
            if skipped is None:
                skipped = (
                    0
                    if ticks is None or first_ticks is None
                    else (ticks - first_ticks) * self._tick
                )
            time = round(skipped + clock.time_of(None if ticks is None else ticks * self._tick), 6)
            as_declared = (decoded.width, decoded.height) == declared_size
            aspect = declared_aspect if as_declared else decoder.sample_aspect_ratio
            shape = Fraction(aspect.numerator, aspect.denominator) if aspect else Fraction(1)
            frame = convert(decoded, time, shape)
            tags = decoder.color_trc, decoder.color_primaries
            yield to_standard_range(frame, *tags) if needs_conversion(*tags) else frame

    def _decode(self) -> Iterator[av.VideoFrame]:
        reached, damaged_before_last, last_is_short = 0.0, 0, False
        decoder = PacketDecoder(self._stream, 1 / self.frame_rate)
        try:
            for packet in self._container.demux():
                # PyAV ends with an empty packet for each stream, and fails on any that began late.
                if not packet.size and packet.pos is None and packet.dts is None:
                    break
                start = packet.dts if packet.pts is None else packet.pts
                if start is not None and packet.time_base:
                    reached = max(
                        reached, float((start + (packet.duration or 0)) * packet.time_base)
                    )
                if packet.stream is self._stream and packet.size:
                    damaged_before_last, last_is_short = decoder.damaged, packet.is_corrupt
                    frames = decoder.decode(packet)
                    self._damaged_ahead = decoder.damaged
                    yield from frames
            yield from decoder.drain()
            self._damaged_ahead = decoder.damaged
        except av.FFmpegError as error:
            raise InputError(
                f"{self.name} broke off at {reached:.1f} s ({_reason(error)})"
            ) from None
        # Only over HTTP can a stream of no stated length be a file that has simply ended.
        can_end = self.files or (self.name.lower().startswith("http") and self._kind != "mpjpeg")
        if self.live and not can_end:
            raise InputError(f"{self.name} has stopped sending")
        ends_early = reached < self._promised_end() - 1.5 / self.frame_rate - 0.05
        ends_damaged = decoder.damaged > damaged_before_last
        if self.files and (ends_early or (ends_damaged and self._is_cut(last_is_short))):
            raise InputError(
                f"{self.name} is cut short at {reached:.1f} s; "
                "the frames before that were read; copy it again"
            )

    def _is_cut(self, last_is_short: bool) -> bool:
        """Whether the last frame is damaged because the file stops in the middle of it."""
        # In a transport stream, the flag means a packet lost on the way.
        return (last_is_short and self._kind != "mpegts") or ends_abruptly(
            self.files[0], self._kind
        )

    def _promised_end(self) -> float:
        """Where the header says that the file ends. Other containers only estimate that."""
        kind, stream = self._kind, self._stream
        if kind == "avi":
            return stream.frames * self._tick
        if kind == "mov":
            return ((stream.start_time or 0) + (stream.duration or 0)) * self._tick
        return (self._container.duration or 0) / av.time_base if kind == "matroska" else 0

    def release(self) -> None:
        self._ahead.close()
        self._container.close()
        if self._embedded:
            self._embedded.close()


class PipedContainerSource(ContainerSource):
    """A container on a pipe. Each frame comes out as soon as its last byte has come in.

    Args:
        pipe: It is closed with this source.
        capture: Colour tags that overrule the source's own.
    """

    can_read_ahead = False
    # A playlist on the pipe may open nothing else. By default FFmpeg would first read for 5 s.
    _options: Mapping[str, str] = {"protocol_whitelist": "pipe", "analyzeduration": "500000"}
    _unreadable = "send a container such as Matroska, or give raw frames' `size` and `format`"
    reopen = VideoSource.reopen

    def __init__(self, pipe: Pipe, capture: Capture) -> None:
        pipe.wait()  # here, and not inside FFmpeg, Ctrl+C is heard
        super().__init__(pipe.path, capture, cast(BinaryIO, pipe), name=pipe.name)
        pipe.should_stop = lambda: self.is_interrupted
        if self._kind == "mov" and not self._stream.codec_context.format:
            self.close()
            raise InputError(
                f"{self.name} is an MP4 with its index at the end, which a pipe cannot reach; "
                "name the file, or send Matroska or fragmented MP4"
            )


def _precedence(stream: av.VideoStream) -> tuple[bool, bool, int]:
    """A moving track before a still, then the default one, then the largest."""
    is_default = bool(stream.disposition & av.stream.Disposition.default)
    decoder = stream.codec_context
    area = decoder.width * decoder.height if decoder else 0
    return stream.frames != 1, is_default, area


def _reason(error: av.FFmpegError) -> str:
    return "no answer in time" if isinstance(error, av.ExitError) else str(error.strerror)
