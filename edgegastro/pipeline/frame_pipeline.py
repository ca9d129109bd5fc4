"""What happens to one frame. The drivers decide on which threads, and to which frames."""

import logging
import math
from contextlib import AbstractContextManager, nullcontext
from time import monotonic

from edgegastro.base.aliases import Box
from edgegastro.errors import BackendError, InputError, ModelError
from edgegastro.imaging.frame import Frame, Picture, as_frame
from edgegastro.pipeline.classifiers import Classifiers
from edgegastro.pipeline.commands import CommandFollower
from edgegastro.pipeline.controls import Controls
from edgegastro.pipeline.event_log import EventLog
from edgegastro.pipeline.events import EventPublisher
from edgegastro.pipeline.lesion_model import LesionModel
from edgegastro.pipeline.marks import Marks
from edgegastro.pipeline.operating_point import OperatingPoint
from edgegastro.pipeline.results import State, StreamResult, Summary
from edgegastro.pipeline.signal_monitor import SignalMonitor
from edgegastro.pipeline.step import Stage, Step
from edgegastro.pipeline.view_source import ViewSource
from edgegastro.screen.finder import thumbnail_of
from edgegastro.video.live_times import TimeCheck

log = logging.getLogger(__name__)


class FramePipeline:
    """A frame's work in three parts: `admit`, `analyse` and `publish`.

    The first and the last take every frame in order. `analyse` keeps no state, so a driver may
    run it on several frames at once, or on only some.

    Args:
        model: The lesion model.
        marks: Tracks what it finds.
        operating_point: The sensitivity at first; by default the model's normal one.
        view: The field of view, if it is set by hand.
        classifiers: Frame classifiers, which see a few of the frames that are published.

    Attributes:
        stages: The models, in the order that they run. One that sets a state in which the model
            is not looking keeps the frame from the rest.
        view_source: Gives each frame its field of view.
        summary: The counts so far.
        event_publisher: Tells listeners of changes.
        event_log: The listener that logs them.
        time_check: Checks the times that a host gives.
        controls: What the operator may ask for, from any thread.
    """

    def __init__(
        self,
        model: LesionModel,
        marks: Marks,
        operating_point: OperatingPoint | None = None,
        view: Box | None = None,
        classifiers: Classifiers | None = None,
    ) -> None:
        manifest = model.bundle.manifest
        marks.operating_point = operating_point or OperatingPoint.of(manifest)
        self.controls = Controls(
            manifest, marks.operating_point, lambda: marks.state is not State.NO_SIGNAL
        )
        self._classes = tuple(manifest.lesion_classes)
        self._commands = CommandFollower(self.controls)
        self.model, self.marks = model, marks
        self.stages: list[Stage] = [model]
        self.summary = Summary()
        self.event_publisher, self.time_check = EventPublisher(marks), TimeCheck()
        self.event_log = EventLog(self.summary)
        self.event_publisher.listeners.append(self.event_log)
        self.classifiers = classifiers or Classifiers((), model)
        self.view_source, self._signal_monitor = ViewSource(view), SignalMonitor()
        self._created = monotonic()
        self._clock_offset = -self._created  # from time.monotonic to the frames' time
        self._time = 0.0  # of the last frame

    def head_start(self, frame: Frame) -> AbstractContextManager[None]:
        """Let a GPU start on a frame, with the last frame's view, while `admit` judges the screen.

        Admit and analyse it inside the block. If its view is another, the model runs again.
        """
        last = self.marks.analysis
        view = last.view if last else None
        will_run = self.model.is_ready and not self.controls.paused
        if not (will_run and view and view.frame_size == frame.size):
            return nullcontext()
        return self.model.backend().head_start(frame, view)

    def admit(self, picture: Picture, time: float | None = None, *, check: bool = True) -> Step:
        """Settle a frame's time, its field of view, and whether it is worth analysing.

        Args:
            picture: The next frame.
            time: Its time in seconds, in place of its own or the clock's.
            check: False for the times of a file or a camera, which the SDK has settled itself.

        Raises:
            InputError: The picture or its time cannot be used.
        """
        frame, now = as_frame(picture), monotonic()
        time = frame.time if time is None else time
        if time is None:
            time = now - self._created
        elif not math.isfinite(time):
            raise InputError(f"a frame's time must be a finite number of seconds; got {time}")
        elif check:
            self.time_check.check(float(time), now)
        thumbnail = thumbnail_of(frame)
        try:
            view = self.view_source.view_of(frame, time, thumbnail)
        except (BackendError, ModelError) as error:  # a model may not stop the picture
            step = Step(frame, float(time), now, None, State.FAULT, self.controls.operating_point)
            return step.failed(error)
        state, reason = self._signal_monitor.examine(frame, time, thumbnail, view)
        if reason == "no_tissue" and self.view_source.is_pending:
            state = State.NO_SIGNAL if self.marks.state is State.NO_SIGNAL else State.STARTING
        if self.controls.paused and state is not State.NO_SIGNAL:
            state = State.PAUSED
        elif state.is_looking and self.model.is_loading:
            state = State.STARTING
        return Step(frame, float(time), now, view, state, self.controls.operating_point, reason)

    def analyse(self, step: Step) -> Step:
        """Run the stages on a frame. An error in one gives the state `FAULT`, and is not raised."""
        try:
            for stage in self.stages:
                if step.state.is_looking:
                    step = stage(step)
        except Exception as error:  # nothing in a model may stop the picture
            return step.failed(error)
        return step

    def publish(self, step: Step, analysis: Step | None) -> StreamResult:
        """Make a frame's result, count it and tell the listeners.

        Args:
            step: The frame, as `admit` gave it.
            analysis: What `analyse` made of this frame or an earlier one, if there is any news.
        """
        marks, summary = self.marks, self.summary
        marks.update(step, analysis)
        shown, commands = marks.analysis, self._commands
        commanded = commands.advance(step.time, marks.state, has_frame=True)
        relabelled = self.classifiers.update(step, marks.state, summary)
        result = StreamResult(
            marks.lesions,
            *step.frame.size,
            step.view,
            frame=summary.frames,
            time=step.time,
            state=marks.state,
            model=self.model.bundle.manifest.name,
            error=marks.error,
            analysed=shown.time if shown else None,
            outputs=shown.outputs if shown else {},
            operating_point=marks.operating_point,
            reason=marks.reason,
            view_is_current=self.view_source.is_current,
            labels=self.classifiers.labels,
            case=commands.case,
            marks_hidden=commands.marks_hidden,
            still=commands.still,
            classes=self._classes,
        )
        summary.add(result)
        if (error := (analysis or step).error) and error != summary.last_error:
            summary.last_error = error
            log.error("The model failed: %s", error)
        if summary.backend is None and self.model.is_ready:
            summary.backend = str(self.model.backend())
        self._time, self._clock_offset = step.time, step.time - step.arrived
        self.event_publisher.send(commanded)
        self.event_publisher.update(step.time)
        self.event_publisher.send(relabelled)
        return result

    def idle(self, *, live: bool = True) -> None:
        """Carry out the operator's commands while no frame comes, so that a case can still end."""
        now = monotonic() + self._clock_offset if live else self._time
        self.event_publisher.send(self._commands.advance(now, self.marks.state, has_frame=False))

    def signal_lost(self) -> None:
        """Say that frames have stopped coming. Tracks and the field of view start afresh."""
        self._signal_monitor = SignalMonitor()
        self.view_source.reset()
        self.marks.interrupt(State.NO_SIGNAL)
        now = monotonic() + self._clock_offset
        self.event_publisher.update(now)
        self.event_publisher.send(self.classifiers.reset(now, State.NO_SIGNAL))
