"""What happened when, gathered from a results file in one pass."""

from dataclasses import dataclass, field

from edgegastro.lesions import Lesion
from edgegastro.live.results import State, StreamResult
from edgegastro.live.stored import StoredResults


@dataclass
class Span:
    start: float
    end: float
    state: State = State.ACTIVE


@dataclass
class Finding:
    """One tracked lesion. Its best frame has the highest score."""

    best: Lesion
    best_frame: int
    spans: list[Span] = field(default_factory=list)
    last_frame: int = -2

    @property
    def seconds(self) -> float:
        return sum(span.end - span.start for span in self.spans)


class Procedure:
    def __init__(self, stored: StoredResults) -> None:
        self.frames = 0
        self.states: list[Span] = []
        self.findings: dict[int, Finding] = {}
        lasting: list[Span] = []  # until the next entry
        for entry in stored:
            time = max(entry.time, self.states[-1].end) if self.states else entry.time
            for span in lasting:
                span.end = time
            if not self.states or self.states[-1].state is not entry.state:
                self.states.append(Span(time, time, entry.state))
            lasting = [self.states[-1]]
            if isinstance(entry, StreamResult):
                self.frames += 1
                lasting += [self._see(lesion, entry.frame, time) for lesion in entry.lesions]

    def _see(self, lesion: Lesion, frame: int, time: float) -> Span:
        finding = self.findings.setdefault(lesion.id or 0, Finding(lesion, frame))
        if lesion.score > finding.best.score:
            finding.best, finding.best_frame = lesion, frame
        if frame != finding.last_frame + 1:
            finding.spans.append(Span(time, time))
        finding.last_frame = frame
        return finding.spans[-1]

    @property
    def seconds(self) -> float:
        return self.states[-1].end if self.states else 0

    def seconds_in(self, state: State) -> float:
        return sum(span.end - span.start for span in self.states if span.state is state)
