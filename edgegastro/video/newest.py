"""Live reading: a slow reader gets the newest frame, never a backlog."""

import threading
import time
from collections.abc import Iterator

from edgegastro.video.frame import Frame
from edgegastro.video.source import VideoSource


class NewestFrames(VideoSource):
    """Reads a source on a thread. One that is not live is played at the pace of its own times."""

    def __init__(self, source: VideoSource) -> None:
        super().__init__(source.name)
        self.live, self.frame_rate, self.files = True, source.frame_rate, source.files
        self._source = source
        self._changed = threading.Condition()
        self._waiting: Frame | None = None
        self._ended = False
        self._error: Exception | None = None
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._pump, name="edgegastro-reader", daemon=True)

    def _read(self) -> Iterator[Frame]:
        self._thread.start()
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._ended)
                frame, self._waiting = self._waiting, None
            if frame is None:
                break
            yield frame
        if self._error:
            raise self._error

    def _pump(self) -> None:
        source, start, overwritten = self._source, None, 0
        try:
            with source:
                for frame in source:
                    start = start or time.monotonic()
                    early = 0 if source.live else start + (frame.time or 0) - time.monotonic()
                    if self._stop.wait(early):
                        break
                    with self._changed:
                        overwritten += self._waiting is not None
                        self.damaged, self.skipped = source.damaged, source.skipped + overwritten
                        self._waiting = frame
                        self._changed.notify()
        except Exception as error:  # raised again on the reader's thread
            self._error = error
        with self._changed:
            self.damaged, self._ended = source.damaged, True
            self._changed.notify()

    def _release(self) -> None:
        self._stop.set()
        if self._thread.ident is None:
            self._source.close()
        else:
            self._thread.join(1)  # if it is inside a read, it closes the source at the deadline
