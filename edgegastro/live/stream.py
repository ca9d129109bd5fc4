"""`Stream`: frames in, tracked lesions out."""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from threading import Event
from time import monotonic

from edgegastro.aliases import Array, PathLike
from edgegastro.backends import choose_backend, open_backend
from edgegastro.backends.base import Backend
from edgegastro.bundle import DEFAULT_MODEL, Bundle, open_bundle
from edgegastro.closing import Closing
from edgegastro.errors import BackendError, InputError
from edgegastro.field_of_view import FieldOfView, ViewFinder
from edgegastro.lesions import Lesion
from edgegastro.live.results import State, StreamResult, Summary
from edgegastro.live.tracker import CONFIRM, HOLD, Tracker
from edgegastro.parallel import map_in_order
from edgegastro.video.frame import Frame, as_frame
from edgegastro.video.source import VideoSource

Sink = Callable[[StreamResult, Frame], object]


class StopStream(Exception):
    """A sink raises this to end `Stream.run` in good order."""


@dataclass(frozen=True)
class _Step:
    """A frame on its way through the stream."""

    frame: Frame
    time: float
    view: FieldOfView | None
    state: State = State.STARTING
    lesions: list[Lesion] = field(default_factory=list)
    error: str | None = None


class Stream(Closing):
    """Follows one video. Push its frames in order, from one thread at a time.

    `confirm` and `hold` are the seconds before a mark appears and before it goes. Without `wait`,
    the model loads in the background and frames come back in the state `starting` meanwhile.
    """

    def __init__(
        self,
        model: PathLike | Bundle = DEFAULT_MODEL,
        backend: str = "auto",
        *,
        confirm: float = CONFIRM,
        hold: float = HOLD,
        wait: bool = True,
    ) -> None:
        self.tracker = Tracker(confirm, hold)
        self.bundle = open_bundle(model, "segmentation")
        self.backend_name = choose_backend(self.bundle, backend)
        self.summary = Summary()
        self._finder = ViewFinder()
        self._size = (0, 0)
        self._created = monotonic()
        self._closed = Event()
        loader = ThreadPoolExecutor(1, "edgegastro-loader")
        self._loading = loader.submit(open_backend, self.bundle, self.backend_name, self._closed)
        loader.shutdown(wait=False)
        if wait:
            try:
                self._loading.result()
            except BaseException:
                self.close()
                raise

    @property
    def backend(self) -> Backend | None:
        """None while it loads. Raises what made it fail to load."""
        return self._loading.result() if self._loading.done() else None

    def push(self, picture: Frame | Array, time: float | None = None) -> StreamResult:
        """Analyse the next frame. Its time in seconds is `time`, its own, or else the clock's."""
        return self._track(self._look(self.backend, self._admit(picture, time)))

    def run(
        self, frames: Iterable[Frame], sinks: Sequence[Sink] = (), *, max_frames: int | None = None
    ) -> Summary:
        """Push every frame, and call each sink with the result and the untouched frame.

        A file from `open_video` is analysed several frames at a time, with the same results.
        """
        start = monotonic()
        source = frames if isinstance(frames, VideoSource) else None
        admitted = map(self._admit, islice(frames, max_frames))
        try:
            with suppress(StopStream), ExitStack() as stack:
                steps = (self._look(self.backend, step) for step in admitted)
                if source and not source.live:
                    backend = self._loading.result()
                    steps = map_in_order(partial(self._look, backend), admitted, backend.lanes)
                for step in stack.enter_context(closing(steps)):
                    result = self._track(step)
                    for sink in sinks:
                        sink(result, step.frame)
        finally:
            self.summary.seconds += monotonic() - start
            if source:
                self.summary.damaged_frames = source.damaged
                self.summary.skipped_frames = source.skipped
        return self.summary

    def close(self) -> None:
        self._closed.set()
        if self._loading.exception() is None:
            self._loading.result().close()

    def _admit(self, picture: Frame | Array, time: float | None = None) -> _Step:
        if self._closed.is_set():
            raise BackendError("the stream is closed")
        frame = as_frame(picture)
        if time is None:
            time = monotonic() - self._created if frame.time is None else frame.time
        if not math.isfinite(time):
            raise InputError(f"a frame's time must be a finite number of seconds; got {time}")
        return _Step(frame, float(time), self._finder.find(frame))

    def _look(self, backend: Backend | None, step: _Step) -> _Step:
        """The part that depends on no other frame."""
        if backend is None:
            return step
        if step.view is None:
            return replace(step, state=State.UNUSABLE)
        try:
            found = backend.detect(step.frame, step.view)
        except BackendError as fault:
            return replace(step, state=State.FAULT, error=str(fault))
        return replace(step, state=State.ACTIVE, lesions=found.lesions)

    def _track(self, step: _Step) -> StreamResult:
        if step.state is not State.ACTIVE or step.frame.size != self._size:
            self.tracker.reset()
        self._size = step.frame.size
        result = StreamResult(
            self.tracker.update(step.lesions, step.time),
            *step.frame.size,
            step.view,
            frame=self.summary.frames,
            time=step.time,
            state=step.state,
            model=self.bundle.manifest.name,
            error=step.error,
        )
        self.summary.add(result)
        if step.state is not State.STARTING:
            self.summary.backend = str(self.backend)
        return result
