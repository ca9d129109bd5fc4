"""The model on a thread of its own. The newest frame wins."""

import atexit
import threading
from time import monotonic

from edgegastro.backends.base import Backend
from edgegastro.live.relay import yield_to_the_picture
from edgegastro.live.step import Step

LONGEST_WAIT = 0.002
PATIENCE, LAST_WAIT = 0.5, 10  # for a model that is still at work: on closing, and on exit


class Analyst:
    def __init__(self, backend: Backend) -> None:
        self.passed_over = 0
        self._backend, self._changed = backend, threading.Condition()
        self._waiting: Step | None = None
        self._done: Step | None = None
        self._is_quick = self._ending = False
        self._thread = threading.Thread(target=self._run, name="edgegastro-model", daemon=True)
        self._thread.start()

    def exchange(self, step: Step) -> Step | None:
        """Hand a frame over, and take the newest analysis that has not been taken yet.

        That is the frame's own only if the model has proved quick enough to wait for.
        """
        with self._changed:
            self.passed_over += self._waiting is not None
            self._waiting = step
            self._changed.notify_all()
            if self._is_quick:
                self._is_quick = bool(
                    self._changed.wait_for(
                        lambda: self._done and self._done.frame is step.frame, LONGEST_WAIT
                    )
                )
            done, self._done = self._done, None
        return done

    def _run(self) -> None:
        yield_to_the_picture()
        while step := self._next():
            start = monotonic()
            step = step.analysed_by(self._backend)
            with self._changed:
                self._done, self._is_quick = step, monotonic() - start < LONGEST_WAIT
                self._changed.notify_all()

    def _next(self) -> Step | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._ending)
            step, self._waiting = self._waiting, None
        return None if self._ending else step

    def stop(self) -> bool:
        """False if the model hangs, so that closing its back end would too."""
        with self._changed:
            self._ending = True
            self._changed.notify_all()
        self._thread.join(PATIENCE)
        if self._thread.is_alive():
            # A thread that comes back from C++ while Python shuts down aborts the process.
            atexit.register(self._thread.join, LAST_WAIT)
        return not self._thread.is_alive()
