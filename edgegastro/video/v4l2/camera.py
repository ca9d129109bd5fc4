"""Cameras and frame grabbers, through V4L2's memory-mapped streaming."""

import errno
import logging
import math
import select
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from time import monotonic

import numpy as np

from edgegastro.errors import InputError
from edgegastro.imaging.frame import Frame
from edgegastro.imaging.pixel_formats import check_size
from edgegastro.video.capture import AS_IT_IS, Capture
from edgegastro.video.source import READ_DEADLINE, VideoSource
from edgegastro.video.v4l2 import ioctls as v4l2
from edgegastro.video.v4l2.buffers import CaptureBuffers
from edgegastro.video.v4l2.formats import (
    current_format,
    describe,
    fourcc,
    frame_rate,
    negotiate,
    unpacker,
)
from edgegastro.video.v4l2.identity import CameraFinder, open_device
from edgegastro.video.v4l2.input_signal import InputSignal

MEASURED_BUFFERS = 7  # timed where a device states no rate
SIGNAL_CHECK = 0.25  # seconds
REMEDIES = {
    errno.EACCES: "add your user to the video group and log in again",
    errno.EBUSY: "close the program that is using it (fuser shows which)",
    errno.ENODEV: "it was unplugged",
    errno.ENOTTY: "it is not a V4L2 device",
}
log = logging.getLogger(__name__)


class CameraSource(VideoSource):
    """A V4L2 camera or frame grabber.

    Args:
        path: Its node, such as /dev/video0.
        capture: The mode to ask for; by default it keeps its own.
        preferred: The four-letter pixel format to try first.
        finder: That of an earlier connection to the same device.

    Raises:
        InputError: It cannot be opened, or does not offer the mode.
    """

    reuses_buffer = False

    def __init__(
        self,
        path: Path,
        capture: Capture = AS_IT_IS,
        preferred: str = "",
        finder: CameraFinder | None = None,
    ) -> None:
        super().__init__(str(path))
        self.live, self.capture, self._path = True, capture, path
        with _as_input_error(self.name), ExitStack() as resources:
            self._descriptor, self._identity = resources.enter_context(open_device(path))
            self._finder = finder or CameraFinder(self._identity)
            self._finder.look_for_twins()
            self._signal = InputSignal(self._descriptor, self.name)
            format = negotiate(self._descriptor, capture, preferred, self._signal.lines)
            rate = frame_rate(self._descriptor, capture.rate)
            if format is not None:
                check_size(format.width, format.height, self.name)
                self._buffers = resources.enter_context(
                    CaptureBuffers(self._descriptor, format.type)
                )
                rate = rate or self._rate_of_signal(format) or self._measure_rate()
            has_rate = not capture.rate or math.isclose(rate or 0, capture.rate, rel_tol=0.02)
            if format is None or not has_rate:
                raise InputError(
                    f"{path} offers {describe(current_format(self._descriptor))} at "
                    f"{rate or 0:.4g} Hz in place of what is needed; "
                    "list its modes with v4l2-ctl --list-formats-ext"
                )
            self._format, self.frame_rate = format, rate or self.frame_rate
            self._resources = resources.pop_all()

    def reopen(self) -> VideoSource:
        """Open the same device again, whatever number it has come back with."""
        path, size = self._finder.find(self._path), self.capture.size
        if not self._signal.sets_the_size:  # a camera forgets its mode
            size = self._format.width, self._format.height
        capture = replace(self.capture, size=size)
        return CameraSource(path, capture, fourcc(self._format), self._finder)

    def _rate_of_signal(self, format: v4l2.AnyFormat) -> float | None:
        rate = self._signal.frame_rate
        return 2 * rate if rate and format.field == v4l2.FIELD_ALTERNATE else rate

    def _measure_rate(self) -> float | None:
        """Time a few buffers. Without a signal this gives None, and reading says why."""
        times = []
        with suppress(InputError):
            self._start_streaming()
            for buffer in islice(self._filled_buffers(), MEASURED_BUFFERS):
                times.append((buffer.seconds + buffer.microseconds / 1e6, monotonic()))
                self._buffers.give_back(buffer.index)
        self._buffers.stop()
        if len(times) < 2:
            return None
        by_stamp, by_arrival = np.median(np.diff(times, axis=0), axis=0).tolist()
        return 1 / (by_stamp if 0.001 < by_stamp < READ_DEADLINE else max(by_arrival, 0.001))

    def _start_streaming(self) -> None:
        self._signal.check()
        self._buffers.start()
        self._deadline = monotonic() + READ_DEADLINE

    def read_frames(self) -> Iterator[Frame]:
        unpack, start, expected = unpacker(self._format), None, None
        with _as_input_error(self.name):
            self._start_streaming()
            mode = describe(self._format, self.capture)
            log.info("%s: %s, %s at %.4g Hz", self.name, self._identity.card, mode, self.frame_rate)
            for buffer in self._filled_buffers():
                contents = self._buffers.take(buffer)
                stamp = buffer.seconds + buffer.microseconds / 1e6
                intact = not buffer.flags & v4l2.BUF_FLAG_ERROR
                self.skipped += max(0, buffer.sequence - (expected or buffer.sequence))
                expected = buffer.sequence + 1
                frame = unpack(contents, stamp - (start or stamp)) if intact else None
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
                self._signal.check()
            if events:
                yield self._buffers.dequeue()
        raise InputError(f"{self.name} sent no picture for {READ_DEADLINE:.0f} s")

    def release(self) -> None:
        self._resources.close()
        self._finder.look_for_twins()  # one may have been plugged in meanwhile


def describe_camera(path: Path) -> str:
    """Give a device's name and format. This changes nothing, and works while it is in use."""
    with _as_input_error(str(path)), open_device(path) as (descriptor, identity):
        return f"{path}: {identity.card}, {describe(current_format(descriptor))}"


@contextmanager
def _as_input_error(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = REMEDIES.get(error.errno or 0, "check the device and its cable")
        raise InputError(f"cannot read {name} ({error.strerror}); {remedy}") from error
