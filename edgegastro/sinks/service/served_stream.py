"""`ServedStream`: what the service knows of its stream at this moment."""

from dataclasses import replace
from time import monotonic
from typing import Any

from edgegastro.errors import InputError
from edgegastro.imaging.frame import Frame
from edgegastro.pipeline.frame_pipeline import FramePipeline
from edgegastro.pipeline.operating_point import stated_sensitivities
from edgegastro.pipeline.results import State, StreamResult
from edgegastro.pipeline.run import Run
from edgegastro.sinks.output_notes import notes_on_outputs
from edgegastro.sinks.status import Status
from edgegastro.sinks.still_saver import StillSaver
from edgegastro.sinks.style import Style, hex_colour

STALLED_AFTER = 5.0  # seconds without a frame, after which no state of the stream is believed


class ServedStream:
    """The newest frame of a stream, its state, and its controls. Any thread may ask.

    Args:
        run: The run.
        pipeline: Its pipeline.
        style: Whose words describe it.

    Attributes:
        newest: The last result and its frame.
    """

    def __init__(self, run: Run, pipeline: FramePipeline, style: Style) -> None:
        self.run, self.pipeline, self.style = run, pipeline, style
        self.newest: tuple[StreamResult, Frame] | None = None
        self._newest_at = monotonic()

    def note(self, result: StreamResult, frame: Frame) -> None:
        """Take the next frame."""
        self.newest, self._newest_at = (result, frame), monotonic()

    @property
    def seconds_since_frame(self) -> float:
        """The time since the last frame, or since the start if none has come."""
        return monotonic() - self._newest_at

    @property
    def state(self) -> State:
        """The stream's state. One that has hung cannot tell that it has no signal, so this does."""
        is_stalled = self.seconds_since_frame > STALLED_AFTER
        return State.NO_SIGNAL if is_stalled else self.pipeline.marks.state

    def health(self) -> dict[str, Any]:
        """Whether it needs someone's attention. It holds no result, path or case."""
        state, failed = self.state, sorted(self.run.summary.sink_errors)
        return {
            "healthy": state not in (State.NO_SIGNAL, State.FAULT) and not failed,
            "state": state.value,
            "looking": state.is_looking,
            "seconds_since_frame": round(self.seconds_since_frame, 3),
            "failed_outputs": failed,
        }

    def status(self) -> dict[str, Any]:
        """The settings, the state and the marks, with the words that a screen would show."""
        controls, state = self.pipeline.controls, self.state
        result = StreamResult([], 1, 1, None, 0, 0, state, self.run.model)
        if (newest := self.newest) and newest[0].state is state:
            result = newest[0]
        result = replace(result, operating_point=controls.operating_point)
        shown = Status.of(result, self.style, marks_hidden=controls.marks_hidden)
        notes = [*notes_on_outputs(self.run, self.style), *shown.notes]
        return {
            **controls.status(),
            "state": state.value,
            "looking": state.is_looking,
            "reason": result.reason,
            "lesions": len(result.lesions),
            "labels": dict(result.labels),
            "model": self.run.model,
            "sensitivities": stated_sensitivities(self.pipeline.model.bundle.manifest),
            "words": {
                "state": shown.state,
                "not_looking": self.style.say("not_looking"),
                "notes": [(note.words, hex_colour(note.colour)) for note in notes],
                "labels": shown.labels,
                "footer": " · ".join(shown.footer),
            },
        }

    def apply(self, request: Any) -> dict[str, Any]:
        """Carry out a request to `/control`, and give the status afterwards.

        Raises:
            InputError: It cannot be carried out, and so nothing of it is.
        """
        if isinstance(request, dict) and request.get("still") is True and not self._saves_stills():
            raise InputError("this stream saves no stills; attach a StillSaver to it")
        self.pipeline.controls.apply(request)
        return self.status()

    def _saves_stills(self) -> bool:
        savers = [sink for sink in list(self.run.sinks) if isinstance(sink, StillSaver)]
        is_in_a_case = self.run.saves_cases and self.pipeline.controls.case is not None
        return is_in_a_case or any(saver.error is None for saver in savers)
