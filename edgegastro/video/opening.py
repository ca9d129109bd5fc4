"""`open_video`: the right source for what the user named."""

import math
import os
import re
from pathlib import Path

from edgegastro.aliases import PathLike
from edgegastro.errors import InputError
from edgegastro.images import SUFFIXES
from edgegastro.video.folder import FolderSource
from edgegastro.video.newest import NewestFrames
from edgegastro.video.source import DEFAULT_RATE, VideoSource


def open_video(
    source: PathLike, *, realtime: bool = False, folder_rate: float = DEFAULT_RATE
) -> VideoSource:
    """Open a file, a URL, a V4L2 device or a folder of frames.

    A file gives every frame. A live source gives the newest, and so does a file with `realtime`,
    which plays it at its own pace. Folders hold no times, so `folder_rate` gives their frame rate.
    """
    if not (math.isfinite(folder_rate) and folder_rate > 0):
        raise InputError(f"the frame rate must be above 0; got {folder_rate}")
    opened = _open(os.fspath(source), folder_rate)
    return NewestFrames(opened) if realtime or opened.live else opened


def _open(source: str, folder_rate: float) -> VideoSource:
    if re.match(r"[a-zA-Z][a-zA-Z0-9+]*://", source):
        from edgegastro.video.container import ContainerSource

        return ContainerSource(source)
    path = Path(source).expanduser()
    if not source or not os.path.exists(path):  # noqa: PTH110 - Path.exists raises on odd names
        hint = "check the cable, and list cameras with: ls /dev/video*"
        raise InputError(f"{source!r} does not exist" + f"; {hint}" * source.startswith("/dev/"))
    if path.is_char_device():
        from edgegastro.video.camera import CameraSource

        return CameraSource(path)
    if path.is_dir() or path.suffix.lower() in SUFFIXES:
        return FolderSource(path, folder_rate)
    from edgegastro.video.container import ContainerSource

    return ContainerSource(path)
