"""Work on a thread of its own behind a bounded queue, so that the picture never waits for it."""

import logging
import os
import sys
import threading
from collections import deque
from collections.abc import Callable
from typing import Any

from edgegastro.closing import Closing
from edgegastro.errors import one_line
from edgegastro.live.results import Summary

IDLE_SECONDS = 0.05
BACKGROUND_NICENESS = 4
log = logging.getLogger(__name__)


class StopStream(Exception):
    """A sink raises this to end `Stream.run` in good order."""


def yield_to_the_picture() -> None:
    """Lower the priority of this thread, and of those that it starts."""
    if sys.platform == "linux":  # elsewhere it would hold for the whole process
        os.nice(BACKGROUND_NICENESS)


class Relay(Closing):
    """Calling it queues the arguments for `_handle`. The hooks all run on its one thread.

    When `live`, a full queue drops its oldest entry and a failure is only reported, both in
    `summary`. Otherwise the caller waits for room, and gets the failure.
    """

    patience = 0.5  # seconds that a live one gets to finish

    def __init__(self, name: str, summary: Summary, depth: int, *, live: bool) -> None:
        self.name, self._summary, self._live = name, summary, live
        self._queue: deque[tuple[Any, ...]] = deque(maxlen=depth)
        self._changed = threading.Condition()
        self._ending = self._ended = self.asks_to_stop = False
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._run, name=f"edgegastro-{name}", daemon=True)
        self._thread.start()

    def _handle(self, *item: Any) -> None:
        raise NotImplementedError

    def _idle(self) -> None:
        """Called now and then while nothing is queued."""

    def _finish(self) -> None:
        """Called last, after a failure too."""

    def __call__(self, *item: Any) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._live or self._ended or not self._is_full())
            if self._is_full() or (self._ended and not self.asks_to_stop):
                self._summary.sink_drops[self.name] += 1
            if not self._ended:
                self._queue.append(item)
                self._changed.notify_all()
        self._raise_failure()

    def close(self) -> None:
        """Let it finish what is queued."""
        with self._changed:
            was_closed, self._ending = self._ending, True
            self._changed.notify_all()
        if not was_closed and threading.current_thread() is not self._thread:
            self._thread.join(self.patience if self._live else None)
        with self._changed:
            if self._queue:
                self._summary.sink_drops[self.name] += len(self._queue)
                self._queue.clear()
        self._raise_failure()

    def _is_full(self) -> bool:
        return len(self._queue) == self._queue.maxlen

    def _raise_failure(self) -> None:
        if self._error and not self._live:
            error, self._error = self._error, None
            raise error

    def _run(self) -> None:
        for part in (self._serve, self._finish):
            try:
                part()
            except StopStream:
                self.asks_to_stop = True
            except Exception as error:
                if self._live and not self._error:
                    self._summary.sink_errors[self.name] = one_line(error)
                    log.error("The stream goes on without its %s: %s", self.name, one_line(error))
                self._error = self._error or error
            with self._changed:
                self._ended = True
                if self.asks_to_stop:
                    self._queue.clear()
                self._changed.notify_all()

    def _serve(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queue or self._ending, IDLE_SECONDS)
                item = self._queue.popleft() if self._queue else None
                if item is None and self._ending:
                    return
                self._changed.notify_all()
            if item is None:
                self._idle()
            else:
                self._handle(*item)


class Callback(Relay):
    """A host's own sink or listener in a live stream."""

    def __init__(self, call: Callable[..., object], summary: Summary, depth: int) -> None:
        self._call = call
        name = getattr(call, "__name__", type(call).__name__)
        super().__init__(f"callback {name}", summary, depth, live=True)

    def _handle(self, *item: Any) -> None:
        self._call(*item)
