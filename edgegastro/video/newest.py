"""Live reading: a slow reader gets the newest frame, and a lost source is found again."""

import logging
import math
import threading
from collections.abc import Iterator
from dataclasses import replace
from time import monotonic

from edgegastro.errors import InputError
from edgegastro.video.frame import Frame
from edgegastro.video.source import VideoSource

POLL, RETRY, HEAD_START = 0.05, 0.25, 0.002
SILENCE, SILENT_FRAMES = 0.5, 3  # the longer of these without a frame is a lost signal
log = logging.getLogger(__name__)


class NewestFrames(VideoSource):
    """Reads a source on a thread. One that is not live is played at the pace of its own times.

    A live one that fails is opened again, until it has been gone for `give_up` seconds.
    """

    def __init__(self, source: VideoSource, give_up: float = math.inf) -> None:
        super().__init__(source.name)
        self.live, self.frame_rate, self.files = True, source.frame_rate, source.files
        self.reconnections = 0  # up to the frame last read
        self._source, self._give_up = source, give_up
        self._changed = threading.Condition()
        self._waiting: Frame | None = None
        self._connection, self._time, self._arrived = 0, -math.inf, monotonic()
        self._ended = False
        self._error: Exception | None = None
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._pump, name="edgegastro-reader", daemon=True)

    @property
    def is_silent(self) -> bool:
        return monotonic() - self._arrived > max(SILENCE, SILENT_FRAMES / self.frame_rate)

    def polled(self) -> Iterator[Frame | None]:
        """Like iterating, but no read blocks: None comes whenever no frame has for 50 ms."""
        if self._thread.ident is None and not self._closed:
            self._arrived = monotonic()
            self._thread.start()
        while not self._closed:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._ended, POLL)
                frame, self._waiting, has_ended = self._waiting, None, self._ended
                self.reconnections = self._connection
            if has_ended and frame is None:
                break
            yield frame
        if self._error:
            raise self._error

    def _read(self) -> Iterator[Frame]:
        return filter(None, self.polled())

    def _pump(self) -> None:
        try:
            self._follow(self._source)
        except Exception as error:  # raised again on the reader's thread
            self._error = error
        with self._changed:
            self._ended = True
            self._changed.notify()

    def _follow(self, first: VideoSource) -> None:
        source: VideoSource | None = first
        reason = ""
        while True:
            before = self._arrived
            try:
                with source or first.reopen() as opened:
                    self._deliver(opened, is_back=source is None)
                return
            except InputError as error:
                if not first.live or monotonic() - self._arrived > self._give_up:
                    raise
                if str(error) != reason or self._arrived != before:
                    log.warning("%s. Trying to reconnect", error)
                source, reason = None, str(error)
            if self._stop.wait(RETRY):
                return

    def _deliver(self, source: VideoSource, *, is_back: bool) -> None:
        start = offset = None
        self.frame_rate, damaged, skipped = source.frame_rate, self.damaged, 0
        try:
            for frame in source:
                time = frame.time or 0
                start = start or monotonic() - time
                if self._stop.wait(0 if source.live else start + time - monotonic()):
                    return
                with self._changed:
                    now = monotonic()
                    if offset is None:  # time goes on through a gap
                        has_played = self._time > -math.inf
                        offset = self._time + now - self._arrived - time if has_played else 0
                        self._connection += is_back and has_played
                    self.skipped += source.skipped - skipped + (self._waiting is not None)
                    self.damaged, skipped = damaged + source.damaged, source.skipped
                    self._time, self._arrived = round(time + offset, 6), now
                    self._waiting = replace(frame, time=self._time, arrived=now)
                    self._changed.notify()
                if not source.live:  # decoding the next at once would hold this one up
                    self._stop.wait(min(HEAD_START, 0.2 / self.frame_rate))
        finally:
            self.damaged = damaged + source.damaged

    def _release(self) -> None:
        self._stop.set()
        if self._thread.ident is None:
            self._source.close()
        else:
            self._thread.join(0.5)  # if it is inside a read, it closes the source at the deadline
