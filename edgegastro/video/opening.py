"""`open_video`: the right source for what the user named."""

import math
import os
import re
from contextlib import ExitStack
from pathlib import Path

from edgegastro.base.aliases import PathLike
from edgegastro.errors import InputError
from edgegastro.imaging.stills import SUFFIXES, is_dicom
from edgegastro.video.capture import AS_IT_IS, Capture
from edgegastro.video.folder import FolderSource
from edgegastro.video.gstreamer import pipeline_in
from edgegastro.video.live_reader import LiveReader
from edgegastro.video.pipe import STANDARD_INPUT, Pipe
from edgegastro.video.raw import RawSource, SharedMemorySource
from edgegastro.video.source import DEFAULT_RATE, VideoSource, check_frame_rate


def open_video(
    source: PathLike,
    *,
    realtime: bool = False,
    folder_rate: float = DEFAULT_RATE,
    capture: Capture = AS_IT_IS,
    give_up: float = math.inf,
    live: bool = False,
    shared_memory: PathLike | None = None,
) -> VideoSource:
    """Open a video or DICOM file, a URL, a camera, a pipe, a pipeline, a folder or a still.

    A file gives every frame. A live source gives the newest, and is opened again if it is lost.

    Args:
        source: A path or URL, such as "case.mp4", "/dev/video0" or "rtsp://camera/stream"; "-"
            for standard input; or "gst:" and a GStreamer pipeline. A pipe carries a container, or
            raw frames if `capture` gives their size and format.
        realtime: Play a file at its own pace, as if it were live.
        folder_rate: The frames a second of a folder, or of DICOM frames that state no rate.
        capture: A camera's mode, and colour tags that overrule the source's own.
        give_up: The seconds for which a lost live source is waited for.
        live: Take a pipe or a pipeline for a live source, whose sender is never kept waiting.
            Otherwise a pipe gives every frame, and a pipeline is live if GStreamer says so.
        shared_memory: A file that holds a pipe's raw frames. The pipe then carries a line for each,
            with its offset in bytes and optionally its time in seconds.

    Returns:
        An iterator of frames, whose times are seconds from the first and strictly increase in a
        file. Close it, or use it in a `with` statement.

    Raises:
        InputError: The source is missing or unreadable, or a setting does not fit it. A file that
            is cut short raises this later, after its last whole frame.
        BackendError: A pipeline is named, and GStreamer is not installed.

    Example:
        >>> with edgegastro.open_video("case.mp4") as video:
        ...     for frame in video:
        ...         print(frame.time, frame.size)
    """
    check_frame_rate(folder_rate)
    name = os.fspath(source)
    if shared_memory is not None and not is_pipe(name):
        raise InputError("`shared_memory` needs a pipe as the source, such as -")
    if (pipeline := pipeline_in(name)) is not None:
        opened = _open_pipeline(pipeline, capture, live)
    elif is_pipe(name):
        opened = _open_pipe(name, capture, shared_memory)
        opened.live = live
    else:
        opened = _open(name, folder_rate, capture)
    if live and not opened.live:
        opened.close()
        raise InputError("`live` is for pipes and pipelines; for a file, pass `realtime=True`")
    if realtime or opened.live:
        return LiveReader(opened, give_up, copy=shared_memory is not None)
    return opened


def is_pipe(name: str) -> bool:
    """Whether a source's name means standard input or a named pipe."""
    try:
        return name == "-" or Path(name).expanduser().is_fifo()
    except OSError:  # such as a URL that is too long for a path
        return False


def _open_pipe(name: str, capture: Capture, shared_memory: PathLike | None) -> VideoSource:
    path = STANDARD_INPUT if name == "-" else Path(name).expanduser()
    with ExitStack() as on_failure:
        pipe = on_failure.enter_context(Pipe(path))
        source: VideoSource
        if shared_memory is not None:
            source = SharedMemorySource(pipe, capture, Path(shared_memory).expanduser())
        elif capture.size or capture.rate or capture.format:
            source = RawSource(pipe, capture)
        else:
            from edgegastro.video.container import ContainerSource, PipedContainerSource

            if path.is_file():  # standard input is a file, in which the demuxer can seek
                return ContainerSource(path, capture, name=pipe.name)
            source = PipedContainerSource(pipe, capture)
        on_failure.pop_all()
    return source


def _open_pipeline(pipeline: str, capture: Capture, live: bool) -> VideoSource:
    if capture.size or capture.rate or capture.format:
        raise InputError("a pipeline takes its size, rate and format from its own caps")
    from edgegastro.video.gstreamer.source import GStreamerSource

    return GStreamerSource(pipeline, capture, live=live)


def _open(source: str, folder_rate: float, capture: Capture) -> VideoSource:
    is_url, path = re.match(r"[a-zA-Z][a-zA-Z0-9+]*://", source), Path(source).expanduser()
    if not (is_url or (source and os.path.exists(path))):  # noqa: PTH110 - Path's raises on odd names
        hint = "; check the cable, and list cameras with: ls /dev/video*"
        name = re.sub(r".*:.*@", "...@", source)  # a mistyped URL has a password too
        raise InputError(f"{name!r} does not exist{hint if source.startswith('/dev/') else ''}")
    if not is_url and path.is_char_device():
        from edgegastro.video.v4l2.camera import CameraSource

        return CameraSource(path, capture)
    if capture.size or capture.rate or capture.format:
        raise InputError(
            "`size`, `rate` and `format` are for cameras, and for raw frames on a pipe"
        )
    if not is_url and is_dicom(path):
        from edgegastro.video.dicom import open_dicom

        return open_dicom(path, folder_rate, capture)
    if not is_url and (path.is_dir() or path.suffix.lower() in SUFFIXES):
        return FolderSource(path, folder_rate)
    from edgegastro.video.container import ContainerSource

    return ContainerSource(source if is_url else path, capture)
