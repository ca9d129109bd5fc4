"""The report's timeline: lanes of bars, whose number is bounded however much has happened."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from edgegastro.pipeline.results import State
from edgegastro.sinks.results_reader import StoredResults
from edgegastro.sinks.style import Style, hex_colour
from edgegastro.workflows.report.procedure import Procedure, Span, total_seconds

WIDTH = 880  # of a lane, in the drawing's units
NARROWEST = 1.5
MAX_NAMED = 4  # lesions in one bar
STATES = {
    State.ACTIVE: ("#3d8bd4", "The picture was moving"),
    State.FROZEN: ("#9cc4ea", "The picture was frozen"),
    State.STARTING: ("#c3cad3", "The model was not ready"),
    State.PAUSED: ("#7d8896", "Paused by the operator"),
    State.UNUSABLE: ("#f0b429", "No tissue; or dark, washed out, or against the wall"),
    State.NO_SIGNAL: ("#2b323c", "No picture came"),
    State.FAULT: ("#dc4437", "The model failed or was late"),
}
# Pale, so that a label's name can be read on each.
LABEL_COLOURS = "#bbccee", "#eeeebb", "#ffcccc", "#ccddaa", "#cceeff", "#e5ccee", "#dddddd"
GREY = "#7d8896"


@dataclass
class Bar:
    """One stretch of a lane. `x` and `width` are in the drawing's units.

    `labels` holds the numbers of its lesions.
    """

    name: str
    colour: str
    start: float
    end: float
    x: float
    width: float
    labels: list[str] = field(default_factory=list)


@dataclass
class Lane:
    """A row of the timeline.

    Attributes:
        name: What stands before it.
        kind: "plain", "lesions", whose bars get an edge, or "labels", whose bars are named.
        bars: In the order in which they are drawn.
        key: For a classifier, each label's name, colour and seconds.
    """

    name: str
    kind: str = "plain"
    bars: list[Bar] = field(default_factory=list)
    key: list[tuple[str, str, float]] = field(default_factory=list)


class Timeline:
    """Lays a procedure out along its length.

    Attributes:
        lanes: The model's state, the lesions of each class, each classifier, and hidden marks.
    """

    def __init__(self, procedure: Procedure, stored: StoredResults, style: Style) -> None:
        self._start, self._scale = procedure.start, WIDTH / (procedure.seconds or 1)
        self.lanes = [self._state_lane(procedure)]
        if procedure.seconds_in_body:
            self.lanes.append(self._plain_lane("In the body", procedure.in_body, "#d9a79c"))
        by_class: dict[str | None, list[Span]] = defaultdict(list)
        for finding in procedure.findings.values():
            spans = [replace(span, label=str(finding.number)) for span in finding.spans]
            by_class[finding.label if len(stored.classes) > 1 else None] += spans
        for label, spans in (by_class or {None: []}).items():
            name = style.name_of(label) if label else "Lesions"
            colour = hex_colour(style.colour_of(label, stored.classes))
            self.lanes.append(Lane(name, "lesions", self._bars(spans, name, colour)))
        for name in {**stored.classifiers, **procedure.labels}:
            spans = procedure.labels.get(name, [])
            self.lanes.append(
                self._label_lane(name, spans, stored.classifiers.get(name, []), style)
            )
        if procedure.hidden:
            self.lanes.append(self._plain_lane("Marks hidden", procedure.hidden, GREY))

    def x_of(self, time: float) -> float:
        """Give the place of a time along a lane."""
        return round(self._scale * (time - self._start), 1)

    def _plain_lane(self, name: str, spans: list[Span], colour: str) -> Lane:
        return Lane(name, bars=self._bars(spans, name, colour))

    def _state_lane(self, procedure: Procedure) -> Lane:
        lane = Lane("Model")
        # The breaks come last, or the long spans beside a brief one would hide it.
        for state, (colour, _) in STATES.items():
            spans = (span for span in procedure.states if span.state is state)
            lane.bars += self._bars(spans, state.value, colour)
        return lane

    def _label_lane(self, name: str, spans: list[Span], classes: list[str], style: Style) -> Lane:
        lane, by_label = Lane(style.name_of(name), "labels"), defaultdict(list)
        for span in spans:
            by_label[span.label or ""].append(replace(span, label=None))
        for order, (label, its_spans) in enumerate(by_label.items()):
            index = classes.index(label) if label in classes else order
            shown, colour = style.name_of(label), LABEL_COLOURS[index % len(LABEL_COLOURS)]
            lane.bars += self._bars(its_spans, shown, colour)
            lane.key.append((shown, colour, total_seconds(its_spans)))
        return lane

    def _bars(self, spans: Iterable[Span], name: str, colour: str) -> list[Bar]:
        """Make a bar of each span, and one of those that would touch."""
        bars: list[Bar] = []
        for span in sorted(spans, key=lambda span: span.start):
            left, right = self.x_of(span.start), self.x_of(span.end)
            if not bars or left > bars[-1].x + bars[-1].width:
                bars.append(Bar(name, colour, span.start, span.end, left, NARROWEST))
            bar = bars[-1]
            bar.end, bar.width = max(bar.end, span.end), round(max(bar.width, right - bar.x), 1)
            if span.label and span.label not in bar.labels and len(bar.labels) <= MAX_NAMED:
                bar.labels.append(span.label if len(bar.labels) < MAX_NAMED else "…")
        return bars
