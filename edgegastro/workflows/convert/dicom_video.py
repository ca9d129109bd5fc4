"""A case's blanked video as Video Endoscopic Images, which hold H.264 in MP4."""

import math
from collections.abc import Iterator
from itertools import chain, count
from pathlib import Path

import av
import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate_buffer
from pydicom.tag import Tag
from pydicom.valuerep import DSfloat

from edgegastro.base.aliases import Progress
from edgegastro.errors import InputError, OutputError
from edgegastro.imaging.frame import Frame
from edgegastro.sinks.pairing import FramePairs
from edgegastro.sinks.redaction import Redactor
from edgegastro.video.encoders import X264, FFmpegEncoder
from edgegastro.video.opening import open_video
from edgegastro.video.track import TICK, Track
from edgegastro.workflows.convert.dicom_study import DicomStudy

# DICOM's transfer syntaxes allow H.264's High Profile up to level 4.2, with square pixels.
MAX_SIZE, MAX_RATE = (1920, 1080), 60
LEVEL_4_1_BLOCKS = 245_760  # of 16 x 16 pixels, a second
HIGH_PROFILE = X264 | {"x264-params": "cabac=1:8x8dct=1", "maxrate": "50M", "bufsize": "60M"}
MAX_BYTES = 2_000_000_000  # a video is one DICOM item, whose length must fit in 32 bits
Timed = tuple[float, Frame]


def save_video(study: DicomStudy, video: Path, progress: Progress) -> list[Dataset]:
    """Save the frames of the study's case, in as many objects as their size needs.

    Returns:
        The objects, without their pixels.

    Raises:
        InputError: The video has no frame of the case.
    """
    saved = []
    with open_video(video) as source:
        step = max(1, math.ceil(source.frame_rate / MAX_RATE - 0.01))
        rate = min(source.frame_rate / step, MAX_RATE)
        frames = _blanked_frames(study, FramePairs(study.recorded.stored, source), step, progress)
        for number in count(1):
            if (first := next(frames, None)) is None:
                break
            track = _track(first[1], rate)
            saved.append(_save_part(study, number, track, first[0], chain([first], frames)))
    if not saved:
        raise InputError(f"{video} has no frame of this case; give that case's recording")
    return saved


def _blanked_frames(
    study: DicomStudy, pairs: FramePairs, step: int, progress: Progress
) -> Iterator[Timed]:
    """Give one in every `step` of the case's frames."""
    recorded, redactor = study.recorded, Redactor()
    done = 0
    for result, frame in pairs:
        if recorded.holds(result):
            if done % step == 0:
                yield result.time, redactor.redact(frame, result)
            done += 1
            progress(done, recorded.procedure.frames)
        elif done:
            break


def _track(first: Frame, rate: float) -> Track:
    shape = first.width * float(first.pixel_aspect), first.height
    scale = min(1, MAX_SIZE[0] / shape[0], MAX_SIZE[1] / shape[1])
    width, height = (2 * round(side * scale / 2) for side in shape)
    track = Track(Frame([np.zeros((height, width, 3), np.uint8)]), rate)
    track.colour = first.colour or track.colour
    return track


def _save_part(
    study: DicomStudy, number: int, track: Track, start: float, frames: Iterator[Timed]
) -> Dataset:
    blocks = math.prod(math.ceil(side / 16) for side in track.size) * track.rate
    level, syntax = (
        ("4.1", uid.MPEG4HP41) if blocks <= LEVEL_4_1_BLOCKS else ("4.2", uid.MPEG4HP422D)
    )
    mp4 = study.folder / "video.mp4"
    try:
        frame_count = _encode(mp4, track, level, start, frames)
    except av.FFmpegError as error:
        raise OutputError(f"cannot write the video in {study.folder}: {error.strerror}") from error
    image = study.endoscopic_image(
        uid.VideoEndoscopicImageStorage, syntax, study.instance("Video", number), track.size, start
    )
    image.PhotometricInterpretation = "YBR_PARTIAL_420"
    image.LossyImageCompressionMethod = "ISO_14496_10"
    image.NumberOfFrames, image.CineRate = frame_count, round(track.rate)
    image.FrameIncrementPointer = Tag("FrameTime")
    image.FrameTime = DSfloat(float(1000 / track.rate), auto_format=True)
    with mp4.open("rb") as stream:  # it is copied piece by piece, and never all in memory
        image.PixelData = encapsulate_buffer([stream], has_bot=False)
        study.save(image, f"video-{number}.dcm")
    mp4.unlink()
    del image.PixelData
    return image


def _encode(path: Path, track: Track, level: str, start: float, frames: Iterator[Timed]) -> int:
    """Encode frames until they end or the file is large, and count them."""
    size = frame_count = 0
    with av.open(f"file:{path}", "w", container_options={"movflags": "faststart"}) as container:
        options = HIGH_PROFILE | {"level": level}
        encoder, tick = FFmpegEncoder(container, track, "libx264", options, live=False), -1

        def mux(packets: "list[av.Packet[av.VideoStream]]") -> int:
            length = sum(packet.size for packet in packets)
            for packet in packets:
                packet.duration = round(1 / track.rate / TICK)
                container.mux(packet)
            return length

        for time, frame in frames:
            tick = max(tick + 1, round((time - start) / TICK))
            size += mux(encoder.encode(track.fit(frame, "yuv420p"), tick))
            frame_count += 1
            if size > MAX_BYTES:
                break
        mux(encoder.finish())
    return frame_count
