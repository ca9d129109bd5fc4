"""`read_results`: a results file, read back."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from edgegastro.base.aliases import PathLike, Size
from edgegastro.base.json_files import from_json
from edgegastro.errors import InputError
from edgegastro.imaging.field_of_view import FieldOfView
from edgegastro.models.lesions import Lesion
from edgegastro.pipeline.operating_point import OperatingPoint
from edgegastro.pipeline.results import Case, Event, EventKind, State, StreamResult, Summary
from edgegastro.sinks.case_folders import results_in

if TYPE_CHECKING:
    from edgegastro.sinks.results_schema import FrameLine, Mark, SummaryLine, ViewLine

MAX_LINE = 10_000_000


def read_results(path: PathLike) -> "StoredResults":
    """Open a results file that a `ResultsWriter` wrote, in this release or an earlier one.

    Args:
        path: The JSON Lines file, or a case's folder.

    Returns:
        Its results, which are read from the file as they are needed.

    Raises:
        InputError: The file cannot be read, is no results file, or is of a newer format. A
            damaged line raises this when it is reached, unless it is a last line torn by a kill.

    Example:
        >>> results = read_results("case.jsonl")
        >>> marked = [result.time for result in results if result.lesions]
        >>> results.summary.ending
        'finished'
    """
    return StoredResults(results_in(Path(path).expanduser()))


class StoredResults:
    """A results file. Iterating gives each frame's `StreamResult`, and may be repeated.

    Attributes:
        path: The file.
        model: The name of the model that made the results.
        backend: The back end that ran it.
        settings: The thresholds and the tracker's times.
        operating_point: The sensitivity and the threshold at the start.
        started: When the run began. None in results of release 0.1.0.
        looking_states: The states in which the model was looking. Release 0.1.0 did not look at a
            frozen picture, so for stored results use this, and not `State.is_looking`.
        classes: The kinds of lesion that the model tells apart. Empty in results of release 0.1.0.
        classifiers: The classes of each frame classifier, under its name.
        live: Whether the source was live, so that `started` is the time of the examination.
    """

    def __init__(self, path: Path) -> None:
        import msgspec

        from edgegastro.sinks import results_schema as schema

        self.path = path
        self._summary: Summary | None = None
        self._is_read_through = False
        first_line = next(self._lines(), (1, ""))[1]
        try:
            kind = from_json(first_line, schema.LineKind)
        except ValueError:
            kind = schema.LineKind()
        if kind.format != schema.FORMAT:
            raise InputError(
                f"{path} is not a results file in UTF-8; edgegastro stream --results writes one"
            )
        if kind.format_version != schema.FORMAT_VERSION:
            raise InputError(f"{path} is of a newer format; upgrade edgegastro")
        try:
            header = from_json(first_line, schema.Header)
            self.started = datetime.fromisoformat(header.started) if header.started else None
            point = msgspec.convert(header.settings, OperatingPoint)
        except (ValueError, msgspec.ValidationError) as error:
            raise InputError(f"{path}, line 1 is damaged: {error}") from error
        self.model, self.backend, self.settings = header.model, header.backend, header.settings
        self.operating_point = point
        self.looking_states: tuple[State, ...] = header.looking_states
        self.classes, self.classifiers = header.classes, header.classifiers
        self.live = header.settings.get("max_age") is not None

    @property
    def summary(self) -> Summary | None:
        """The run's counts and how it ended; None if it was killed.

        In results of release 0.1.0, its `ending` is None.
        """
        if not self._is_read_through:
            for _ in self._entries():
                pass
        return self._summary

    def __iter__(self) -> Iterator[StreamResult]:
        return (result for result, _ in self.with_fingerprints())

    def with_events(self) -> Iterator[StreamResult | Event]:
        """Give the results in order with the changes of state, and with what the operator did.

        Those events also come while there are no frames.
        """
        return (entry for entry, _ in self._entries())

    def with_fingerprints(self) -> Iterator[tuple[StreamResult, str | None]]:
        """Give each result with the fingerprint of its picture, where one was stored."""
        for entry, fingerprint in self._entries():
            if isinstance(entry, StreamResult):
                yield entry, fingerprint

    def _lines(self) -> Iterator[tuple[int, str]]:
        try:
            with self.path.open(encoding="utf-8-sig", errors="replace") as file:
                lines = enumerate(iter(lambda: file.readline(MAX_LINE), ""), 1)
                yield from ((number, text) for number, text in lines if text.strip())
        except OSError as error:
            raise InputError(f"cannot read {self.path}: {error.strerror}") from error

    def _entries(self) -> Iterator[tuple[StreamResult | Event, str | None]]:
        from edgegastro.sinks import results_schema as schema

        state = _ReaderState(self.operating_point)
        for number, text in self._lines():
            try:
                kind = from_json(text, schema.LineKind)
                if kind.event == "summary":
                    self._summary = _summary(from_json(text, schema.SummaryLine))
                elif kind.event:
                    if event := state.read_event(kind.event, text):
                        yield event, None
                elif kind.frame is not None:
                    line = from_json(text, schema.FrameLine)
                    yield state.result(line, self), line.fingerprint
            except ValueError as error:
                if not text.endswith("\n") and len(text) < MAX_LINE:  # torn by a power cut
                    break
                raise InputError(f"{self.path}, line {number} is damaged: {error}") from error
        self._is_read_through = True


class _ReaderState:
    """What the events that have been read say of the frames that follow them."""

    def __init__(self, point: OperatingPoint) -> None:
        self._point, self._state, self._marks_hidden = point, State.STARTING, False
        self._view_line: ViewLine | None = None
        self._view: FieldOfView | None = None
        self._case: Case | None = None
        self._still: str | None = None

    def read_event(self, kind: str, text: str) -> Event | None:
        """Take an event's line. Those that each frame tells of too give no `Event`."""
        from edgegastro.sinks import results_schema as schema

        if kind == "view":
            self._view_line, self._view = from_json(text, schema.ViewLine), None
        elif kind == "sensitivity":
            setting = from_json(text, schema.SensitivityLine)
            self._point = OperatingPoint(setting.sensitivity, setting.threshold)
        elif kind == "state":
            change = from_json(text, schema.StateLine)
            self._state = change.state
            return Event(
                "state", change.time, change.state, None, change.error, reason=change.reason
            )
        elif kind in ("case_started", "case_ended"):
            line = from_json(text, schema.CaseLine)
            case = Case(line.number, line.id, line.started)
            self._case = case if kind == "case_started" else None
            return Event(cast(EventKind, kind), line.time, self._state, case=case)
        elif kind in ("marks_hidden", "marks_shown", "still", "landmark"):
            action = from_json(text, schema.ActionLine)
            if kind == "still":
                self._still = action.name
            elif kind != "landmark":
                self._marks_hidden = kind == "marks_hidden"
            return Event(cast(EventKind, kind), action.time, self._state, name=action.name)
        return None

    def result(self, line: "FrameLine", stored: StoredResults) -> StreamResult:
        """Make the next frame's result."""
        if self._view_line and not self._view:
            self._view = _view(self._view_line, (line.width, line.height))
        still, self._still, self._state = self._still, None, line.state
        return StreamResult(
            list(map(_lesion, line.lesions)),
            line.width,
            line.height,
            self._view,
            frame=line.frame,
            time=line.time,
            state=line.state,
            model=stored.model,
            error=line.error,
            operating_point=self._point,
            reason=line.reason,
            labels=line.labels,
            case=self._case,
            marks_hidden=self._marks_hidden,
            still=still,
            classes=stored.classes,
        )


def _view(line: "ViewLine", size: Size) -> FieldOfView | None:
    if not line.outline:
        return None
    others = tuple(FieldOfView(np.array(one, np.float32), size) for one in line.others if one)
    return FieldOfView(np.array(line.outline, np.float32), size, others, by_hand=line.by_hand)


def _lesion(mark: "Mark") -> Lesion:
    x0, y0, x1, y1 = mark.box
    rings = mark.rings or [[x0, y0, x1, y0, x1, y1, x0, y1]]
    outline, *holes = (np.array(ring, np.float32).reshape(-1, 2) for ring in rings)
    return Lesion(mark.box, mark.score, outline, tuple(holes), mark.id, mark.label)


def _summary(line: "SummaryLine") -> Summary:
    summary = Summary(**{name: getattr(line, name) for name in line.__struct_fields__})
    summary.states, summary.sink_drops = Counter(line.states), Counter(line.sink_drops)
    return summary
