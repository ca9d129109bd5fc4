"""Cameras and frame grabbers, through V4L2's memory-mapped streaming."""

import ctypes
import errno
import logging
import math
import mmap
import os
import select
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from fcntl import ioctl
from pathlib import Path
from time import monotonic
from typing import NamedTuple

import numpy as np

from edgegastro.errors import InputError
from edgegastro.video import v4l2
from edgegastro.video.camera_format import (
    current_format,
    describe,
    fourcc,
    frame_rate,
    negotiate,
    unpacker,
)
from edgegastro.video.capture import AS_IT_IS, Capture
from edgegastro.video.formats import check_size
from edgegastro.video.frame import Frame
from edgegastro.video.source import READ_DEADLINE, VideoSource

BUFFERS = 4
DEVICES = Path("/dev")
SIGNAL_CHECK = 0.25  # seconds
REMEDIES = {
    errno.EACCES: "add your user to the video group and log in again",
    errno.EBUSY: "close the program that is using it (fuser shows which)",
    errno.ENODEV: "it was unplugged",
    errno.ENOTTY: "it is not a V4L2 device",
}
log = logging.getLogger(__name__)


class Identity(NamedTuple):
    card: str
    place: bytes  # its serial number, or without one the socket that it is in
    node: bytes  # which of the device's nodes


class NotACamera(InputError):
    """A V4L2 node that gives no pictures."""


class CameraSource(VideoSource):
    def __init__(self, path: Path, capture: Capture = AS_IT_IS, preferred: str = "") -> None:
        super().__init__(str(path))
        self.live, self.capture, self._path = True, capture, path
        with _explained(self.name), ExitStack() as resources:
            self._descriptor, self._identity = resources.enter_context(_opened(path))
            timings = self._follow_the_signal()
            format = negotiate(self._descriptor, capture, preferred, timings.height)
            rate = frame_rate(self._descriptor, capture.rate)
            has_rate = not capture.rate or math.isclose(rate or 0, capture.rate, rel_tol=0.02)
            if format is None or not has_rate:
                raise InputError(
                    f"{path} offers {describe(current_format(self._descriptor))} at "
                    f"{rate or 0:.4g} Hz in place of what is needed; "
                    "list its modes with v4l2-ctl --list-formats-ext"
                )
            check_size(format.width, format.height, self.name)
            self._format, self.frame_rate = format, rate or self.frame_rate
            self._memory = [resources.enter_context(memory) for memory in self._map_buffers()]
            self._resources = resources.pop_all()

    def reopen(self) -> VideoSource:
        """The same device, whatever number it has come back with, and never another."""
        for path in (self._path, *sorted(DEVICES.glob("video[0-9]*"))):
            with suppress(OSError, NotACamera), _opened(path) as (_, identity):
                if identity == self._identity:
                    break
        else:
            raise InputError(f"{self._identity.card} is not plugged in")
        size = self.capture.size
        if not self._input.capabilities & v4l2.IN_CAP_DV_TIMINGS:  # a camera forgets its mode
            size = self._format.width, self._format.height
        return CameraSource(path, replace(self.capture, size=size), fourcc(self._format))

    def _follow_the_signal(self) -> v4l2.Timings:
        """A grabber must be told the mode that it has detected, and tells when that changes."""
        self._input, self._is_in_step, timings = v4l2.Input(), True, v4l2.Timings()
        with suppress(OSError):  # cameras have none of this, and a lost signal shows later
            ioctl(self._descriptor, v4l2.G_INPUT, self._input)
            ioctl(self._descriptor, v4l2.ENUMINPUT, self._input)
            changes = v4l2.Subscription(v4l2.EVENT_SOURCE_CHANGE, self._input.index)
            ioctl(self._descriptor, v4l2.SUBSCRIBE_EVENT, changes)
        with suppress(OSError):
            ioctl(self._descriptor, v4l2.QUERY_DV_TIMINGS, timings)
            try:
                ioctl(self._descriptor, v4l2.S_DV_TIMINGS, timings)
            except OSError as error:
                self._is_in_step = error.errno not in (errno.EINVAL, errno.ERANGE)
        return timings

    def _check_signal(self) -> None:
        """Without one, some grabbers go on sending noise or their last picture."""
        with suppress(OSError):
            ioctl(self._descriptor, v4l2.ENUMINPUT, self._input)
        if self._input.status & (v4l2.IN_ST_NO_POWER | v4l2.IN_ST_NO_SIGNAL | v4l2.IN_ST_NO_H_LOCK):
            raise InputError(f"{self.name} has no signal at its input")
        if not self._is_in_step:
            raise InputError(f"{self.name} cannot capture the mode at its input")

    def _map_buffers(self) -> Iterator[mmap.mmap]:
        request = v4l2.RequestBuffers(BUFFERS, v4l2.BUF_TYPE_VIDEO_CAPTURE, v4l2.MEMORY_MMAP)
        ioctl(self._descriptor, v4l2.REQBUFS, request)
        for index in range(request.count):
            buffer = _buffer(index)
            ioctl(self._descriptor, v4l2.QUERYBUF, buffer)
            ioctl(self._descriptor, v4l2.QBUF, buffer)
            yield mmap.mmap(self._descriptor, buffer.length, offset=buffer.offset)

    def _read(self) -> Iterator[Frame]:
        unpack, start, expected = unpacker(self._format), None, None
        with _explained(self.name):
            self._check_signal()
            ioctl(self._descriptor, v4l2.STREAMON, ctypes.c_int32(v4l2.BUF_TYPE_VIDEO_CAPTURE))
            mode = describe(self._format, self.capture)
            log.info("%s: %s, %s at %.4g Hz", self.name, self._identity.card, mode, self.frame_rate)
            self._deadline = monotonic() + READ_DEADLINE
            for buffer in self._filled_buffers():
                # NumPy lets other threads run while it copies.
                content = np.frombuffer(self._memory[buffer.index], np.uint8)[
                    : buffer.bytesused
                ].copy()
                stamp = buffer.seconds + buffer.microseconds / 1e6
                intact = not buffer.flags & v4l2.BUF_FLAG_ERROR
                self.skipped += max(0, buffer.sequence - (expected or buffer.sequence))
                expected = buffer.sequence + 1
                ioctl(self._descriptor, v4l2.QBUF, buffer)
                frame = unpack(content, stamp - (start or stamp)) if intact else None
                if frame is None:
                    self.damaged += 1
                else:
                    start = start or stamp
                    yield frame
                    self._deadline = monotonic() + READ_DEADLINE

    def _filled_buffers(self) -> Iterator[v4l2.Buffer]:
        ready, checked = select.poll(), monotonic()
        ready.register(self._descriptor, select.POLLIN | select.POLLPRI)
        while monotonic() < self._deadline:
            events = sum(mask for _, mask in ready.poll(1000 * SIGNAL_CHECK))
            if events & select.POLLPRI and not events & select.POLLERR:
                raise InputError(f"the signal at {self.name} has changed")
            if monotonic() - checked > SIGNAL_CHECK:
                checked = monotonic()
                self._check_signal()
            if events:
                buffer = _buffer()
                ioctl(self._descriptor, v4l2.DQBUF, buffer)
                yield buffer
        raise InputError(f"{self.name} sent no picture for {READ_DEADLINE:.0f} s")

    def _release(self) -> None:
        self._resources.close()


def describe_camera(path: Path) -> str:
    """Its name and present format. This changes nothing, and works while it is in use."""
    with _explained(str(path)), _opened(path) as (descriptor, identity):
        return f"{path}: {identity.card}, {describe(current_format(descriptor))}"


@contextmanager
def _opened(path: Path) -> Iterator[tuple[int, Identity]]:
    """The descriptor and the device's identity. Closing it also stops the stream."""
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
        yield descriptor, _identity_of(descriptor, device)
    finally:
        os.close(descriptor)


def _identity_of(descriptor: int, device: v4l2.Capability) -> Identity:
    number = os.fstat(descriptor).st_rdev
    about = Path(f"/sys/dev/char/{os.major(number)}:{os.minor(number)}")
    serial, node = (
        path.read_bytes() if path.is_file() else b""
        for path in (about / "device/../serial", about / "index")
    )
    return Identity(device.card.decode(errors="replace"), serial or device.bus_info, node)


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = REMEDIES.get(error.errno or 0, "check the device and its cable")
        raise InputError(f"cannot read {name} ({error.strerror}); {remedy}") from error


def _buffer(index: int = 0) -> v4l2.Buffer:
    return v4l2.Buffer(index=index, type=v4l2.BUF_TYPE_VIDEO_CAPTURE, memory=v4l2.MEMORY_MMAP)
