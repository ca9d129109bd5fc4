"""`Stream`: frames in, tracked lesions out."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from difflib import get_close_matches
from typing import Any

from edgegastro.backends.base import Backend
from edgegastro.base.aliases import Box, PathLike
from edgegastro.base.closing import Closing
from edgegastro.base.files import check_outputs
from edgegastro.errors import BackendError, InputError
from edgegastro.imaging.frame import Frame, Picture, as_frame
from edgegastro.models.bundle import Bundle
from edgegastro.pipeline.classifiers import ClassifierModel, Classifiers
from edgegastro.pipeline.controls import DEFAULT_LANDMARK, Controls
from edgegastro.pipeline.driver import Driver
from edgegastro.pipeline.events import Listener
from edgegastro.pipeline.file_driver import FileDriver
from edgegastro.pipeline.frame_pipeline import FramePipeline
from edgegastro.pipeline.lesion_model import LesionModel
from edgegastro.pipeline.live_driver import LIVE_CORE_GROUPS, LiveDriver
from edgegastro.pipeline.marks import MAX_AGE, Marks
from edgegastro.pipeline.operating_point import OperatingPoint
from edgegastro.pipeline.results import Case, State, StreamResult, Summary
from edgegastro.pipeline.run import Run
from edgegastro.pipeline.sink import Sink
from edgegastro.pipeline.sink_group import SinkFunction, SinkGroup
from edgegastro.pipeline.tracker import CONFIRM, HOLD, Tracker
from edgegastro.video.source import VideoSource


class Stream(Closing):
    """Finds and tracks one video's lesions. Give it frames in order, from one thread at a time.

    Args:
        model: A bundled model's name, a bundle or a training run. By default it is the model of
            an open `backend`, or else "polyp".
        backend: A back end's name, or one that is open already; the stream leaves that open, and
            any number of streams may share it.
        classifier: A frame classifier, or several, to run beside the lesion model: a bundle, its
            folder, or a back end that is open already. Results then have its `labels`.
        sensitivity: "low", "normal" or "high": an operating point that the model states.
        threshold: Any probability above which a region is marked, in place of `sensitivity`.
        view: The field of view as x0, y0, x1, y1, in place of the one that is looked for. All of
            it then counts as tissue, whatever it shows.
        confirm: The seconds that a lesion must be in view before it is marked.
        hold: The seconds that a mark stays after its lesion was last seen.
        live: Never let a frame wait for the model, but give it the newest marks.
        max_age: In a live stream, the seconds after which marks are too old to show.
        wait: Whether to wait for the model to load. If not, frames are `starting` meanwhile.
        lanes: How many frames of a file a CPU back end is set up to run at once. The default
            serves both `push` and `run`; more favours `run` at the cost of `push`.

    Raises:
        InputError: A setting is out of range, the model does not state that `sensitivity`, or an
            open `backend` runs another `model`.
        ModelError: The model is missing, damaged, or not one for lesions.
        BackendError: The back end is absent, or fails its check.

    Example:
        >>> with Stream() as stream, open_video("case.mp4") as video:
        ...     summary = stream.run(video, [lambda result, frame: print(result.lesions)])
    """

    def __init__(
        self,
        model: PathLike | Bundle | None = None,
        backend: str | Backend = "auto",
        *,
        classifier: ClassifierModel | Sequence[ClassifierModel] = (),
        sensitivity: str | None = None,
        threshold: float | None = None,
        view: Box | None = None,
        confirm: float = CONFIRM,
        hold: float = HOLD,
        live: bool = False,
        max_age: float = MAX_AGE,
        wait: bool = True,
        lanes: int = 1,
    ) -> None:
        self._model = LesionModel(model, backend)
        operating_point = OperatingPoint.of(self.bundle.manifest, sensitivity, threshold)
        tracker = Tracker(confirm, hold, operating_point.threshold)
        marks = Marks(tracker, max_age, self.bundle.manifest.outline_threshold)
        classifiers = Classifiers(classifier, self._model)
        models = [self._model, *classifiers.models]
        self._pipeline = FramePipeline(self._model, marks, operating_point, view, classifiers)
        self._attached = SinkGroup(
            Run(
                model=self.bundle.manifest.name,
                live=live,
                summary=self.summary,
                pipeline=self._pipeline,
                other_inputs=[path for one in models for path in one.bundle.paths],
            )
        )
        self._driver: Driver = (LiveDriver if live else FileDriver)(self._pipeline)
        self._is_closed = self._is_stopping = False
        self._model.load(LIVE_CORE_GROUPS if live else lanes)
        classifiers.load()
        if wait:
            try:
                self._pipeline.view_source.load()
                for one in models:
                    one.backend()
            except BaseException:
                self.close()
                raise

    def __setattr__(self, name: str, value: object) -> None:
        # A misspelt setting would otherwise be taken in silence. Subclasses may add what they like.
        if type(self) is Stream and not (name.startswith("_") or hasattr(Stream, name)):
            hint = "".join(
                f"; did you mean {near!r}?" for near in get_close_matches(name, dir(self), 1)
            )
            raise AttributeError(f"a Stream has no attribute {name!r}{hint}")
        super().__setattr__(name, value)

    @property
    def bundle(self) -> Bundle:
        """The model that runs."""
        return self._model.bundle

    @property
    def backend_name(self) -> str:
        """The kind of back end, which is known before it has loaded."""
        return self._model.backend_name

    @property
    def backend(self) -> Backend | None:
        """The back end, or None while it loads. Raises what made it fail to load."""
        return None if self._model.is_loading else self._model.backend()

    @property
    def pipeline(self) -> FramePipeline:
        """What is done to each frame. A further model goes into its `stages`."""
        return self._pipeline

    @property
    def marks(self) -> Marks:
        """The tracker and `max_age`, with the last frame's marks."""
        return self._pipeline.marks

    @property
    def sinks(self) -> list[Sink]:
        """The `Sink` objects that are open."""
        return self._attached.open_sinks

    @property
    def summary(self) -> Summary:
        """The counts so far."""
        return self._pipeline.summary

    @property
    def state(self) -> State:
        """The last frame's state, or `NO_SIGNAL` if frames have stopped since."""
        return self.marks.state

    @property
    def live(self) -> bool:
        """Whether frames go on without waiting for the model. Running a live source sets it."""
        return isinstance(self._driver, LiveDriver)

    @property
    def paused(self) -> bool:
        """Set it, from any thread, to let frames pass without being analysed."""
        return self.controls.paused

    @paused.setter
    def paused(self, paused: bool) -> None:
        self.controls.paused = paused

    @property
    def sensitivity(self) -> str | None:
        """The operating point: "low", "normal" or "high", or None after a `threshold` was given.

        Any thread may set it while the stream runs. It holds for the frames that are read from
        then on, and the first result with it comes with a "sensitivity" event. A name that the
        model does not state raises `InputError`, and changes nothing.
        """
        return self.controls.operating_point.sensitivity

    @sensitivity.setter
    def sensitivity(self, sensitivity: str) -> None:
        self.controls.set_sensitivity(sensitivity)

    @property
    def threshold(self) -> float:
        """The probability above which a region is marked. It can be set as `sensitivity` can."""
        return self.controls.operating_point.threshold

    @threshold.setter
    def threshold(self, threshold: float) -> None:
        self.controls.set_sensitivity(threshold=threshold)

    @property
    def controls(self) -> Controls:
        """All that any thread may ask of the stream while it runs."""
        return self._pipeline.controls

    @property
    def marks_hidden(self) -> bool:
        """Set it, from any thread, to have screens leave the marks out. Results keep them."""
        return self.controls.marks_hidden

    @marks_hidden.setter
    def marks_hidden(self, hidden: bool) -> None:
        self.controls.marks_hidden = hidden

    @property
    def case(self) -> Case | None:
        """The case that is open, if one is."""
        return self.controls.case

    def start_case(self, id: str | None = None) -> Case:
        """Start a case at the next frame, and end the open one. See `Controls.start_case`."""
        return self.controls.start_case(id)

    def end_case(self) -> Case | None:
        """End the open case before the next frame, and return it; or None if there is none."""
        return self.controls.end_case()

    def mark_landmark(self, name: str = DEFAULT_LANDMARK) -> None:
        """Note that the scope has reached a landmark. See `Controls.mark_landmark`."""
        self.controls.mark_landmark(name)

    def take_still(self) -> None:
        """Have the next frame saved as a still. See `Controls.take_still`."""
        self.controls.take_still()

    def attach(self, *sinks: SinkFunction, source: VideoSource | None = None) -> None:
        """Open sinks that get every frame from now on, from `push` or `run`.

        They are closed with the stream. To end one earlier, such as a recording, close it.

        Args:
            *sinks: `Sink` objects, or functions of a result and its frame.
            source: The source of the frames, if there is one. The sinks take its frame rate, and
                refuse to replace its files.

        Raises:
            OutputError: A sink cannot be opened.
            BackendError: The stream is closed.

        Example:
            >>> with Stream(live=True) as stream:
            ...     stream.attach(Recorder("case.mp4"), ResultsWriter("case.jsonl"))
            ...     while frame := grab():
            ...         result = stream.push(frame)
        """
        self._check_open()
        if source:
            self._attached.run.source = source
        for sink in sinks:
            self._attached.add(sink)

    def subscribe(self, listener: Listener) -> None:
        """Have a function called with each `Event`.

        Args:
            listener: Takes the event. In a live stream it runs on a thread of its own.
        """
        self._driver.subscribe(listener)

    def push(self, picture: Picture, time: float | None = None) -> StreamResult:
        """Take the next frame, and give it with its result to the sinks that are attached.

        A live stream that gets no frame for 0.5 s, or for three of its usual gaps if that is
        longer, goes to `NO_SIGNAL` by itself.

        Args:
            picture: A `Frame`, or H x W x 3 uint8 RGB in NumPy or on the GPU. Its memory may be
                overwritten once the call returns.
            time: Its time in seconds. By default that is the frame's own, or else the clock's.

        Returns:
            The frame's state and marks. A model's failure is the state `FAULT`, and is not raised.

        Raises:
            InputError: The picture cannot be used; or the times stand still, keep going
                backwards, or are not in seconds.
            BackendError: The stream is closed; or it is not live, and its model failed to load.
            OutputError: An attached sink that never misses a frame has failed.
        """
        self._check_open()
        frame = as_frame(picture)
        result = self._driver.push(frame, time)
        if self._attached.keeps_frames:
            frame = frame.copy(keep_on_gpu=True)
        self._attached.deliver(result, frame)
        return result

    def run(
        self,
        frames: Iterable[Frame],
        sinks: Sequence[SinkFunction] = (),
        *,
        max_frames: int | None = None,
    ) -> Summary:
        """Push every frame, and call each sink with the result and the untouched frame.

        A file from `open_video` is analysed several frames at a time, with the same results. A
        live source makes the stream `live`. If it is the host's own, it is read on a thread,
        opened again by its `reopen` after an `InputError`, and closed when the run ends.

        Args:
            frames: A `VideoSource`, or any other iterable of frames. It may reuse one buffer.
            sinks: `Sink` objects, which are opened first and closed at the end, or functions of a
                result and its frame. One may raise `StopStream` to end the run. In a live stream
                each function has a thread of its own, and a slow one misses frames.
            max_frames: End after this many frames.

        Returns:
            The stream's `summary`, whose `ending` says how the run ended. It is filled in even
            when the run raises.

        Raises:
            InputError: The source failed, or as for `push`.
            BackendError: As for `push`; or the model failed in a run that was to replace a file.
            OutputError: A sink cannot be opened, or one that never misses a frame has failed.
        """
        self._check_open()
        source = frames if isinstance(frames, VideoSource) else None
        shared = self._attached.run
        if source and source.live and not self.live:
            self._become_live()
        shared.source = source
        if source and not source.can_read_ahead:  # its sender waits for each result, to show it
            self._pipeline.classifiers.waits = False
        check_outputs(shared.outputs, shared.inputs, overwrite=True)
        try:
            with SinkGroup(shared, outer=self._attached) as group:
                for sink in sinks:
                    group.add(sink)
                self._driver.run(frames, group, max_frames, self._should_stop)
        finally:
            self._is_stopping = False
        return self.summary

    def signal_lost(self) -> None:
        """Say that frames have stopped coming. Tracks and the field of view start afresh."""
        self._driver.signal_lost()

    def stop(self) -> None:
        """End `run` between frames. Any thread may call this, and so may a signal handler."""
        self._is_stopping = True
        if source := self._attached.run.source:
            source.interrupt()

    def close(self) -> None:
        """Close the attached sinks, end the threads, and close a back end that it opened."""
        self.__exit__(None, None, None)

    def __exit__(self, *exception: Any) -> None:
        self._is_closed = True
        is_model_free = self._driver.stop_threads()
        stack = ExitStack()
        if is_model_free:
            stack.callback(self._model.close)
        stack.callback(self._pipeline.classifiers.close)
        stack.callback(self._driver.close_listeners)
        stack.push(self._attached)  # it keeps the old files if the host's block has failed
        stack.callback(self._driver.send_commands)
        stack.__exit__(*exception)

    def _become_live(self) -> None:
        if not self._attached.is_empty:
            raise InputError(
                "the source is live, but sinks were attached to a stream that is not; "
                "make it with Stream(live=True)"
            )
        self._driver = LiveDriver(self._pipeline)
        self._attached.run.live = True

    def _should_stop(self) -> bool:
        self._check_open()
        return self._is_stopping

    def _check_open(self) -> None:
        if self._is_closed:
            raise BackendError("the stream is closed")
