"""What happened when, gathered from a results file in one pass."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

import cv2

from edgegastro.errors import InputError
from edgegastro.models.lesions import Lesion
from edgegastro.pipeline.operating_point import OperatingPoint
from edgegastro.pipeline.results import Case, Event, State, StreamResult
from edgegastro.pipeline.scope import shows_tissue
from edgegastro.sinks.results_reader import StoredResults

ENDINGS = {
    "finished": "The run reached the end of its source.",
    "case_ended": "The case was ended.",
    "stopped": "The run was stopped. Anything after that was not analysed.",
    "frame_limit": "The run ended at its frame limit. Anything after that was not analysed.",
    "source_failed": "The source was cut short or lost. Anything after that was not analysed.",
    None: "These results do not record whether the run reached the end of its source.",
    "failed": "The run failed. Anything after that was not analysed.",
}
CAECUM = "caecum", "cecum"
BRIEF_ABSENCE = 5.0  # seconds without tissue, as in the dark or under a menu, that are not leaving
# The least shares of looking that draw no warning: of the examination, and of the whole record.
LOW_SHARE_IN_BODY, LOW_SHARE = 0.8, 0.5


@dataclass(slots=True)
class Span:
    """A stretch of time, in seconds, that was spent in one state or under one label."""

    start: float
    end: float
    state: State = State.ACTIVE
    label: str | None = None


@dataclass(frozen=True)
class Still:
    """A still that the operator took: its file's name, and its frame's time and number."""

    name: str
    time: float
    frame: int


@dataclass
class Finding:
    """One tracked lesion.

    Attributes:
        id: Its id in the results.
        number: Its place among the procedure's lesions, from 1.
        label: The class that its track settled on. None in results of release 0.1.0.
        best: Its mark with the highest score.
        best_frame: The number of that frame.
        largest_share: The share of the frame that its largest mark covers.
        first_frame: The number of the first frame with it.
        last_frame: The number of the last one.
        marked_frames: How many frames have it.
        spans: When it was marked.
    """

    id: int
    number: int
    label: str | None
    best: Lesion
    best_frame: int
    first_frame: int
    largest_share: float = 0.0
    last_frame: int = -2
    marked_frames: int = 0
    spans: list[Span] = field(default_factory=list)

    @property
    def start(self) -> float:
        """When it was first marked."""
        return self.spans[0].start

    @property
    def end(self) -> float:
        """When its last mark went."""
        return self.spans[-1].end

    @property
    def seconds(self) -> float:
        """For how long it was marked."""
        return total_seconds(self.spans)


def total_seconds(spans: Iterable[Span]) -> float:
    """Add up the lengths of spans."""
    return sum(span.end - span.start for span in spans)


def share_of_frame(lesion: Lesion, result: StreamResult) -> float:
    """Return the share of its frame that lies inside a lesion's outline."""
    return cv2.contourArea(lesion.outline) / max(1, result.width * result.height)


def read_procedures(stored: StoredResults) -> list["Procedure"]:
    """Gather each case of a results file. A file without cases gives one procedure, of it all."""
    whole = Procedure(stored)
    cases: dict[Case, Procedure] = {}
    if len(whole.cases) == 1 and not whole.frames_outside_cases:
        return [whole]
    current = None
    for entry in stored.with_events() if whole.cases else ():
        kind = entry.kind if isinstance(entry, Event) else None
        if kind == "case_started" and entry.case:
            current = cases[entry.case] = Procedure(stored, ())
        if current:
            current.add(entry)
        if kind == "case_ended":
            current = None
    inside = {id for procedure in cases.values() for id in procedure.findings}
    for procedure in cases.values():
        procedure.frames_outside_cases = whole.frames_outside_cases
        procedure.lesions_outside_cases = len(whole.findings.keys() - inside)
    return list(cases.values()) or [whole]


def read_procedure(stored: StoredResults, case: str | int | None = None) -> "Procedure":
    """Gather one case of a results file, chosen by its id or else by its number.

    Raises:
        InputError: There are several and none is chosen, or the choice fits none or several.
    """
    procedures = read_procedures(stored)
    cases = {one.case: one for one in procedures if one.case}
    if case is not None:
        by_id = [one for key, one in cases.items() if key.id == case]
        procedures = by_id or [one for key, one in cases.items() if str(key.number) == str(case)]
    if len(procedures) != 1:
        listed = ", ".join(f"{one.number} ({one.id or 'no id'})" for one in list(cases)[:20])
        remedy = f"the cases {listed}; choose one with `case`" if cases else "no cases"
        raise InputError(f"{stored.path} holds {remedy}")
    return procedures[0]


class Procedure:
    """What happened when in one run or case. Times are the results' own, in seconds.

    Args:
        stored: The results.
        entries: The part of them to gather; by default all.

    Attributes:
        frames: How many frames have a result.
        size: The width and height of the first.
        states: The spans of each state, in order.
        sensitivities: The first frame's operating point and each later change, with their times.
        findings: Each tracked lesion, by its id.
        cases: The cases that were started.
        frames_outside_cases: How many frames of the file belong to no case.
        lesions_outside_cases: How many lesions of the file were marked only in those frames.
        in_body: When the screen showed tissue, with brief absences included.
        landmarks: The time and name of each landmark that the operator marked.
        stills: The operator's stills.
        hidden: When the marks were hidden.
        labels: Each frame classifier's spans, under its name.
        looking_states: The states in which the model was looking.
    """

    def __init__(
        self, stored: StoredResults, entries: Iterable[StreamResult | Event] | None = None
    ) -> None:
        self.frames = self.frames_outside_cases = self.lesions_outside_cases = 0
        self.size = 0, 0
        self.states: list[Span] = []
        self.findings: dict[int, Finding] = {}
        self.sensitivities: list[tuple[float, OperatingPoint]] = []
        self.cases: list[Case] = []
        self.in_body: list[Span] = []
        self.landmarks: list[tuple[float, str]] = []
        self.stills: list[Still] = []
        self.hidden: list[Span] = []
        self.labels: dict[str, list[Span]] = defaultdict(list)
        self.looking_states = stored.looking_states
        self._stored = stored
        self._open_spans: list[Span] = []  # the next entry extends them to its own time
        self._is_case_ended = self._is_view_by_hand = False
        for entry in stored.with_events() if entries is None else entries:
            self.add(entry)
        self.summary = stored.summary

    def add(self, entry: StreamResult | Event) -> None:
        """Take the next frame or event."""
        time = max(entry.time, self.end) if self.states else entry.time
        for span in self._open_spans:
            span.end = time
        if isinstance(entry, Event) and entry.kind != "state":
            self._add_event(entry, time)
            return
        self._open_spans = []
        self._continue(self.states, Span(time, time, entry.state))
        if isinstance(entry, StreamResult):
            self._add_frame(entry, time)

    def _continue(self, spans: list[Span], now: Span, gap: float = 0) -> None:
        """Let the last span go on if it is alike and reaches this far, or else begin `now`."""
        last = spans[-1] if spans else None
        is_alike = last and (last.state, last.label) == (now.state, now.label)
        if not (last and is_alike) or now.start - last.end > gap:
            spans.append(now)
        spans[-1].end = now.end
        self._open_spans.append(spans[-1])

    def _add_event(self, event: Event, time: float) -> None:
        if event.kind == "landmark":
            self.landmarks.append((time, event.name or ""))
        elif event.kind == "case_started" and event.case:
            self.cases.append(event.case)
        if event.case:
            self._is_case_ended = event.kind == "case_ended"

    def _add_frame(self, result: StreamResult, time: float) -> None:
        if not self.frames:
            self.size = result.width, result.height
        self.frames += 1
        self.frames_outside_cases += result.case is None
        if not self.sensitivities or self.sensitivities[-1][1] != result.operating_point:
            self.sensitivities.append((time, result.operating_point))
        if shows_tissue(result) and result.state is not State.NO_SIGNAL:
            self._continue(self.in_body, Span(time, time), BRIEF_ABSENCE)
        self._is_view_by_hand |= bool(result.view and result.view.by_hand)
        if result.marks_hidden:
            self._continue(self.hidden, Span(time, time))
        if result.still:
            self.stills.append(Still(result.still, time, result.frame))
        for name, label in result.labels.items():
            self._continue(self.labels[name], Span(time, time, label=label))
        for lesion in result.lesions:
            self._add_sighting(lesion, result, time)

    def _add_sighting(self, lesion: Lesion, result: StreamResult, time: float) -> None:
        id, frame = lesion.id or 0, result.frame
        if id not in self.findings:
            number = len(self.findings) + 1
            self.findings[id] = Finding(id, number, None, lesion, frame, frame)
        finding = self.findings[id]
        if lesion.score > finding.best.score:
            finding.best, finding.best_frame = lesion, frame
        finding.largest_share = max(finding.largest_share, share_of_frame(lesion, result))
        finding.label, finding.last_frame = lesion.label, frame
        finding.marked_frames += 1
        self._continue(finding.spans, Span(time, time))

    @property
    def case(self) -> Case | None:
        """The case, if this is exactly one."""
        return self.cases[0] if len(self.cases) == 1 else None

    @property
    def started(self) -> datetime | None:
        """When the case or the run began. For a video file, that is when it was analysed."""
        return self.case.started if self.case else self._stored.started

    @property
    def start(self) -> float:
        """The time of the first frame or state."""
        return self.states[0].start if self.states else 0

    @property
    def end(self) -> float:
        """The time of the last frame or state."""
        return self.states[-1].end if self.states else 0

    @property
    def seconds(self) -> float:
        """The time from `start` to `end`."""
        return self.end - self.start

    @property
    def seconds_looking(self) -> float:
        """For how long the model was looking."""
        return sum(map(self.seconds_in, self.looking_states))

    @property
    def share_looking(self) -> float:
        """The share of the whole length for which the model was looking."""
        return self._share_looking(self.start, self.end)

    @property
    def share_looking_in_body(self) -> float | None:
        """The share of looking from the first tissue to the last. None if that is unknown."""
        if not self.seconds_in_body:
            return None
        return self._share_looking(self.in_body[0].start, self.in_body[-1].end)

    @property
    def looked_too_little(self) -> bool:
        """Whether so much was not looked at that the list of lesions may mislead."""
        in_body = self.share_looking_in_body
        if in_body is None:
            return self.share_looking < LOW_SHARE_IN_BODY
        return in_body < LOW_SHARE_IN_BODY or self.share_looking < LOW_SHARE

    @property
    def main_break(self) -> State:
        """The state that kept the model from looking for longest; in the body, if it did there."""
        start, end = self.start, self.end
        if (in_body := self.share_looking_in_body) is not None and in_body < LOW_SHARE_IN_BODY:
            start, end = self.in_body[0].start, self.in_body[-1].end
        breaks = defaultdict(list)
        for span in self.states:
            if span.state not in self.looking_states:
                breaks[span.state].append(span)
        seconds = {state: _seconds_between(spans, start, end) for state, spans in breaks.items()}
        return max(seconds, key=seconds.__getitem__, default=State.STARTING)

    @property
    def seconds_in_body(self) -> float | None:
        """For how long the scope was in the body. None where no screen model has judged that."""
        is_judged = self._stored.started is not None and not self._is_view_by_hand
        return total_seconds(self.in_body) if is_judged else None

    @property
    def ends_in_body(self) -> bool:
        """Whether tissue still showed at the end, so that the examination may have gone on."""
        return bool(self.in_body) and self.in_body[-1].end == self.end

    @property
    def withdrawal_landmark(self) -> tuple[float, str] | None:
        """The time and name of the last mark of the caecum, or else of the last landmark."""
        caecum = [one for one in self.landmarks if one[1].lower() in CAECUM]
        return (caecum or self.landmarks)[-1] if self.landmarks else None

    @property
    def withdrawal_seconds(self) -> float | None:
        """The time in the body after `withdrawal_landmark`. None if either is unknown."""
        if not self.withdrawal_landmark or self.seconds_in_body is None:
            return None
        return _seconds_between(self.in_body, self.withdrawal_landmark[0], self.end)

    @property
    def ending(self) -> str:
        """How the run ended, as a sentence."""
        if self._is_case_ended:
            return ENDINGS["case_ended"]
        if self.summary is None:
            return "The results stop short, as after a kill or a power cut."
        error = f" The error was: {self.summary.ending_error}" if self.summary.ending_error else ""
        return ENDINGS.get(self.summary.ending, f"The run ended as {self.summary.ending}.") + error

    @property
    def is_complete(self) -> bool:
        """Whether its case was ended, or the run is known to have reached the end of its source."""
        return self._is_case_ended or bool(self.summary and self.summary.ending == "finished")

    def seconds_in(self, state: State) -> float:
        """Return the time that was spent in a state."""
        return total_seconds(span for span in self.states if span.state is state)

    def _share_looking(self, start: float, end: float) -> float:
        looking = [span for span in self.states if span.state in self.looking_states]
        if end <= start:  # a single frame
            return float(bool(looking))
        return _seconds_between(looking, start, end) / (end - start)


def _seconds_between(spans: Iterable[Span], start: float, end: float) -> float:
    return sum(max(0.0, min(span.end, end) - max(span.start, start)) for span in spans)
