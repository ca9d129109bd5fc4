"""Knowing a V4L2 device again after it was unplugged, and never taking another for it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fcntl import ioctl
from pathlib import Path
from typing import NamedTuple

from edgegastro.errors import InputError
from edgegastro.video.v4l2 import ioctls as v4l2

DEVICES, SYSFS_DEVICES = Path("/dev"), Path("/sys/dev/char")


class Identity(NamedTuple):
    """What a device says of itself. Makers often give a whole series one serial number."""

    card: str
    serial: bytes  # empty if it has none
    node: bytes  # which of the device's nodes
    socket: bytes

    def looks_like(self, other: "Identity") -> bool:
        """Whether only their sockets can differ."""
        return self._replace(socket=other.socket) == other


class NotACamera(InputError):
    """A V4L2 node that gives no pictures."""


class CameraFinder:
    """Finds one camera again, whatever number it comes back with.

    It is followed to another socket only by a serial number that no other device was seen to have.
    """

    def __init__(self, identity: Identity) -> None:
        self.identity = identity
        self._has_twin = False

    def look_for_twins(self) -> None:
        """Call this while the camera is known to be in its socket, or has only just left it."""
        if self.identity.serial:
            self._has_twin |= any(other != self.identity for other in self._lookalikes().values())

    def find(self, usual: Path) -> Path:
        """Find the camera's node. That is `usual`, if it still leads to this camera.

        Raises:
            InputError: It is not plugged in, or cannot be told from another.
        """
        found = self._lookalikes(usual)
        self._has_twin |= len(set(found.values())) > 1
        can_move = self.identity.serial and not self._has_twin
        for path, identity in found.items():
            if identity == self.identity or can_move:
                self.identity = identity
                return path
        advice = "; one like it is, so use the same socket as before" if found else ""
        raise InputError(f"{self.identity.card} is not plugged in{advice}")

    def _lookalikes(self, *first: Path) -> dict[Path, Identity]:
        found = {}
        for path in (*first, *sorted(DEVICES.glob("video[0-9]*"))):
            with suppress(OSError, NotACamera), open_device(path) as (_, identity):
                if identity.looks_like(self.identity):
                    found[path] = identity
        return found


@contextmanager
def open_device(path: Path) -> Iterator[tuple[int, Identity]]:
    """Open a device for a block, and give its descriptor and identity. Closing stops it too."""
    descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK | os.O_NOCTTY)
    try:
        device = v4l2.Capability()
        ioctl(descriptor, v4l2.QUERYCAP, device)
        captures = device.device_caps & (v4l2.CAP_VIDEO_CAPTURE | v4l2.CAP_VIDEO_CAPTURE_MPLANE)
        if not (captures and device.device_caps & v4l2.CAP_STREAMING):
            raise NotACamera(
                f"{path} offers no video capture (it may be a metadata node); "
                "try the device's other /dev/video number"
            )
        yield descriptor, _identity_of(descriptor, device)
    finally:
        os.close(descriptor)


def _identity_of(descriptor: int, device: v4l2.Capability) -> Identity:
    number = os.fstat(descriptor).st_rdev
    about = SYSFS_DEVICES / f"{os.major(number)}:{os.minor(number)}"
    serial, node = (
        path.read_bytes().strip() if path.is_file() else b""
        for path in (about / "device/../serial", about / "index")
    )
    return Identity(device.card.decode(errors="replace"), serial, node, device.bus_info)
