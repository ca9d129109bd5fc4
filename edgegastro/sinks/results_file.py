"""Turning results into the lines of a results file, and writing each line whole.

Import this inside functions only: `import edgegastro` must work without msgspec.
"""

import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import IO

import cv2
import msgspec

from edgegastro.base.aliases import Array
from edgegastro.base.closing import Closing
from edgegastro.base.files import Syncer, writing
from edgegastro.base.json_files import to_json
from edgegastro.errors import one_line
from edgegastro.imaging.field_of_view import FieldOfView
from edgegastro.models.lesions import Lesion
from edgegastro.pipeline.frame_pipeline import FramePipeline
from edgegastro.pipeline.results import Event, State, StreamResult, Summary
from edgegastro.pipeline.scope import ScopeFollower
from edgegastro.sinks import results_schema as schema
from edgegastro.version import __version__

OUTLINE_ERROR = 0.7  # pixels
TIME_DIGITS = 6


class ResultsFile(Closing):
    """A results file that is being written. The first line creates it, with its header.

    Args:
        path: The file or pipe.
        pipeline: Whose model and settings go into the header.
        live: Whether the run is live.
        file: An open file to write to in place of `path`, which then only names it in messages.
            It is closed at the end.

    Attributes:
        has_frames: Whether a frame has been written.
    """

    def __init__(
        self, path: Path, pipeline: FramePipeline, *, live: bool, file: IO[bytes] | None = None
    ) -> None:
        self.has_frames = False
        self._path = path
        self._file, self._has_begun = file, False
        self._syncer: Syncer | None = None
        self._view: FieldOfView | None = None
        self._scope = ScopeFollower()
        self._operating_point = pipeline.controls.operating_point
        bundle, marks = pipeline.model.bundle, pipeline.marks
        self._header = schema.Header(
            edgegastro=__version__,
            started=datetime.now().astimezone().isoformat(timespec="seconds"),
            model=bundle.manifest.name,
            model_sha256=bundle.sha256,
            backend=pipeline.model.backend_name,
            settings={
                "sensitivity": self._operating_point.sensitivity,
                "threshold": self._operating_point.threshold,
                "min_area": bundle.manifest.min_area,
                "confirm": marks.tracker.confirm,
                "hold": marks.tracker.hold,
                "max_age": marks.max_age if live else None,
            },
            looking_states=tuple(state for state in State if state.is_looking),
            classes=tuple(bundle.manifest.lesion_classes),
            classifiers={
                name: one.model.bundle.manifest.classes
                for name, one in pipeline.classifiers.by_name.items()
            },
        )

    def write_frame(self, result: StreamResult, time: float, fingerprint: str | None) -> None:
        """Write a frame's line, after its sensitivity and its field of view if they are new."""
        time, self.has_frames = round(time, TIME_DIGITS), True
        if (point := result.operating_point) != self._operating_point:
            self._operating_point = point
            self._write(schema.SensitivityLine(time, point.sensitivity, point.threshold))
        if (view := result.view) is not self._view:
            self._view = view
            pictures = view.pictures if view else ()
            outlines = [one.outline.astype(float).round(2).tolist() for one in pictures]
            first, others = outlines[0] if outlines else None, outlines[1:]
            self._write(schema.ViewLine(time, first, others, bool(view and view.by_hand)))
        if (since := self._scope.update(result, time)) is not None:
            event = "scope_entered" if self._scope.is_in_body else "scope_left"
            self._write(schema.ScopeLine(event, time, since))
        self._write(frame_line(result, time, fingerprint))

    def write_event(self, event: Event, time: float) -> None:
        """Write an event. A change of sensitivity waits for the first frame that has it."""
        if event.kind != "sensitivity":
            self._write(event_line(event, time))

    def write_summary(self, summary: Summary, source_names: Sequence[str]) -> None:
        """End the file, if it has begun. Leave out the source's names, which may be a patient's."""
        if not self._has_begun:
            return
        line = msgspec.convert(summary.as_dict(), schema.SummaryLine)
        if line.ending_error:
            for name in sorted(source_names, key=len, reverse=True):
                whole_name = rf"(?<!\w){re.escape(one_line(name))}(?!\w)"
                line.ending_error = re.sub(whole_name, "the source", line.ending_error)
        self._write(line)

    def close(self) -> None:
        """Put what is written on the disk, and close the file."""
        if self._file:
            with writing(self._path), self._file:
                if self._syncer:
                    self._syncer.close()

    def _write(self, line: msgspec.Struct) -> None:
        with writing(self._path):
            if self._file is None:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._file = self._path.open("wb", buffering=0)
                self._syncer = Syncer(self._path)
            if not self._has_begun:
                self._has_begun = True
                self._write(self._header)
            text = to_json(line, indent=0)
            while text:
                written = self._file.write(text)
                text = text[written:]
                if text and self._syncer and self._path.is_file():
                    # The disk is full: leave no half of a line.
                    self._file.truncate(self._file.tell() - written)
                    raise OSError("No space left on device")
            self._file.flush()
            if self._syncer:
                self._syncer.check()


def frame_line(
    result: StreamResult, time: float, fingerprint: str | None = None
) -> schema.FrameLine:
    """Make the line of a frame's result."""
    return schema.FrameLine(
        result.frame,
        round(time, TIME_DIGITS),
        result.width,
        result.height,
        result.state,
        list(map(_mark, result.lesions)),
        result.error,
        result.reason,
        fingerprint,
        dict(result.labels),
    )


def event_line(event: Event, time: float) -> msgspec.Struct:
    """Make the line of an event."""
    kind, time = event.kind, round(time, TIME_DIGITS)
    if lesion := event.lesion:
        return schema.LesionLine(
            kind, time, event.state, lesion.id, lesion.box, event.error, lesion.label
        )
    if case := event.case:
        return schema.CaseLine(kind, time, case.number, case.id, case.started)
    if point := event.operating_point:
        return schema.SensitivityLine(time, point.sensitivity, point.threshold)
    if kind == "state":
        return schema.StateLine(time, event.state, event.error, event.reason)
    if kind == "label":
        return schema.LabelLine(time, event.name or "", event.label)
    return schema.ActionLine(kind, time, event.name)


def _mark(lesion: Lesion) -> schema.Mark:
    rings = [_flat_points(ring) for ring in (lesion.outline, *lesion.holes)]
    return schema.Mark(lesion.id, lesion.box, round(lesion.score, 3), rings, lesion.label)


def _flat_points(ring: Array) -> list[int | float]:
    simplified = cv2.approxPolyDP(ring, OUTLINE_ERROR, True)
    points: list[int | float] = simplified.round().astype(int).ravel().tolist()
    return points
