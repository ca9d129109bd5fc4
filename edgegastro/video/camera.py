"""Cameras and frame grabbers, through V4L2's memory-mapped streaming."""

import ctypes
import errno
import logging
import mmap
import os
import select
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from fcntl import ioctl
from pathlib import Path

from edgegastro.errors import InputError
from edgegastro.video import v4l2
from edgegastro.video.camera_format import (
    PIXEL_FORMATS,
    current_format,
    describe,
    frame_rate,
    negotiate,
    unpacker,
)
from edgegastro.video.formats import check_size
from edgegastro.video.frame import Frame
from edgegastro.video.source import READ_DEADLINE, VideoSource

BUFFERS = 4
REMEDIES = {
    errno.EACCES: "add your user to the video group and log in again",
    errno.EBUSY: "close the program that is using it (fuser shows which)",
    errno.ENODEV: "it was unplugged",
    errno.ENOTTY: "it is not a V4L2 device",
}
log = logging.getLogger(__name__)


class NotACamera(InputError):
    """A V4L2 node that gives no pictures."""


class CameraSource(VideoSource):
    def __init__(self, path: Path) -> None:
        super().__init__(str(path))
        self.live = True
        with _explained(self.name), ExitStack() as resources:
            self._descriptor, card = resources.enter_context(_opened(path))
            format = negotiate(self._descriptor)
            if format is None:
                raise InputError(f"{path} offers none of the formats {', '.join(PIXEL_FORMATS)}")
            check_size(format.width, format.height, self.name)
            self._format, self.frame_rate = format, frame_rate(self._descriptor) or self.frame_rate
            self._memory = [resources.enter_context(memory) for memory in self._map_buffers()]
            self._resources = resources.pop_all()
        log.info("%s: %s, %s at %.4g Hz", path, card, describe(format), self.frame_rate)

    def _map_buffers(self) -> Iterator[mmap.mmap]:
        request = v4l2.RequestBuffers(BUFFERS, v4l2.BUF_TYPE_VIDEO_CAPTURE, v4l2.MEMORY_MMAP)
        ioctl(self._descriptor, v4l2.REQBUFS, request)
        for index in range(request.count):
            buffer = _buffer(index)
            ioctl(self._descriptor, v4l2.QUERYBUF, buffer)
            ioctl(self._descriptor, v4l2.QBUF, buffer)
            yield mmap.mmap(self._descriptor, buffer.length, offset=buffer.offset)

    def _read(self) -> Iterator[Frame]:
        unpack = unpacker(self._format)
        ready = select.poll()
        ready.register(self._descriptor, select.POLLIN)
        start, expected, bad_in_a_row = None, None, 0
        with _explained(self.name):
            ioctl(self._descriptor, v4l2.STREAMON, ctypes.c_int32(v4l2.BUF_TYPE_VIDEO_CAPTURE))
            while bad_in_a_row < READ_DEADLINE * self.frame_rate and ready.poll(
                READ_DEADLINE * 1000
            ):
                buffer = _buffer()
                ioctl(self._descriptor, v4l2.DQBUF, buffer)
                content = self._memory[buffer.index][: buffer.bytesused]  # a copy
                stamp = buffer.seconds + buffer.microseconds / 1e6
                intact = not buffer.flags & v4l2.BUF_FLAG_ERROR
                self.skipped += max(0, buffer.sequence - (expected or buffer.sequence))
                expected = buffer.sequence + 1
                ioctl(self._descriptor, v4l2.QBUF, buffer)
                frame = unpack(content, stamp - (start or stamp)) if intact else None
                if frame is None:
                    self.damaged, bad_in_a_row = self.damaged + 1, bad_in_a_row + 1
                else:
                    start, bad_in_a_row = start or stamp, 0
                    yield frame
        raise InputError(f"{self.name} sent no picture for {READ_DEADLINE:.0f} s; check its input")

    def _release(self) -> None:
        self._resources.close()


def describe_camera(path: Path) -> str:
    """Its name and present format. This changes nothing, and works while it is in use."""
    with _explained(str(path)), _opened(path) as (descriptor, card):
        return f"{path}: {card}, {describe(current_format(descriptor))}"


@contextmanager
def _opened(path: Path) -> Iterator[tuple[int, str]]:
    """The descriptor and the device's name. Closing it also stops the stream."""
    descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK | os.O_NOCTTY)
    try:
        device = v4l2.Capability()
        ioctl(descriptor, v4l2.QUERYCAP, device)
        needed = v4l2.CAP_VIDEO_CAPTURE | v4l2.CAP_STREAMING
        if device.device_caps & needed != needed:
            raise NotACamera(
                f"{path} offers no single-planar video capture (it may be a metadata node); "
                "try the device's other /dev/video number"
            )
        yield descriptor, device.card.decode(errors="replace")
    finally:
        os.close(descriptor)


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = REMEDIES.get(error.errno or 0, "check the device and its cable")
        raise InputError(f"cannot read {name} ({error.strerror}); {remedy}") from error


def _buffer(index: int = 0) -> v4l2.Buffer:
    return v4l2.Buffer(index=index, type=v4l2.BUF_TYPE_VIDEO_CAPTURE, memory=v4l2.MEMORY_MMAP)
