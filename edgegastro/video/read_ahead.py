"""Decoding a file's next frames while its reader works on this one."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from edgegastro.base.closing import Closing

Item = TypeVar("Item")
FRAMES_AHEAD = 4  # so that the reader need not wait for a key frame, which decodes slowly


class ReadAhead(Closing):
    """Reads a few frames ahead, on a thread of its own. Close it before what it reads from.

    FFmpeg's frame threads would do that too, but they give other frames around a damaged one.
    """

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "edgegastro-decoder")

    def repeat(self, read: Callable[[], Item]) -> Iterator[Item]:
        """Yield what one call of `read` after another gives, without end, or raise its error."""
        pending = deque(self._start(read) for _ in range(FRAMES_AHEAD))
        while True:
            item = pending.popleft()()
            pending.append(self._start(read))
            yield item

    def close(self) -> None:
        """Wait for the frames that are under way, and end the thread."""
        self._thread.shutdown()

    def _start(self, read: Callable[[], Item]) -> Callable[[], Item]:
        try:
            return self._thread.submit(read).result
        except RuntimeError:  # pools take no work once the host's main thread has ended
            return read
