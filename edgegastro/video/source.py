"""What every source of frames has in common."""

from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path

from edgegastro.closing import Closing
from edgegastro.errors import InputError
from edgegastro.video.capture import AS_IT_IS
from edgegastro.video.frame import Frame

READ_DEADLINE = 5.0  # seconds that a live source may stay silent
DEFAULT_RATE = 25.0


class VideoSource(Closing):
    """Frames in order, each with its `time` in seconds from the first. It is read once."""

    def __init__(self, name: str) -> None:
        self.name = name  # never holds a password
        self.live = False
        self.frame_rate = DEFAULT_RATE
        self.frame_count: int | None = None
        self.files: list[Path] = []
        self.capture = AS_IT_IS
        self.damaged = 0  # frames dropped because they could not be decoded
        self.skipped = 0  # live frames dropped because a newer one had come
        self._frames: Iterator[Frame] | None = None
        self._closed = False

    @abstractmethod
    def _read(self) -> Iterator[Frame]: ...

    def reopen(self) -> "VideoSource":
        """A new connection to the same live source."""
        raise InputError(f"{self.name} cannot be opened again")

    def _release(self) -> None:
        """Called once, on closing."""

    def __iter__(self) -> Iterator[Frame]:
        return self

    def __next__(self) -> Frame:
        if self._closed:
            raise StopIteration
        first = self._frames is None
        self._frames = self._frames or self._read()
        try:
            return self.capture.retag(next(self._frames))
        except BaseException as ending:
            self.close()
            if first and isinstance(ending, StopIteration):
                raise InputError(f"{self.name} holds no readable frame") from None
            raise

    def close(self) -> None:
        if not self._closed:
            self._closed, self._frames = True, None
            self._release()
