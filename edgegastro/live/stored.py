"""Reading a results file back, and pairing it with its video."""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from edgegastro.aliases import Box
from edgegastro.errors import InputError
from edgegastro.field_of_view import FieldOfView
from edgegastro.lesions import Lesion
from edgegastro.live.results import Event, State, StreamResult
from edgegastro.live.results_file import FORMAT, FORMAT_VERSION
from edgegastro.records import from_json
from edgegastro.video.frame import Frame
from edgegastro.video.letterbox import unboxed
from edgegastro.video.source import VideoSource

MAX_LINE = 10_000_000
TIME_SLACK = 0.002  # Matroska keeps milliseconds
log = logging.getLogger(__name__)


@dataclass
class _Mark:
    id: int
    box: Box
    score: float
    rings: list[list[float]] = field(default_factory=list)

    def lesion(self) -> Lesion:
        x0, y0, x1, y1 = self.box
        flat = self.rings or [[x0, y0, x1, y0, x1, y1, x0, y1]]
        outline, *holes = (np.array(ring, np.float32).reshape(-1, 2) for ring in flat)
        return Lesion(self.box, self.score, outline, tuple(holes), self.id)


@dataclass
class _Line:
    frame: int | None = None
    event: str | None = None
    time: float = 0
    width: int = 0
    height: int = 0
    state: State = State.STARTING
    lesions: list[_Mark] = field(default_factory=list)
    error: str | None = None
    outline: list[tuple[float, float]] | None = None


@dataclass
class _Kind:
    event: str | None = None


class StoredResults:
    """Iterates over results and changes of state. That fills `summary`, if there is one."""

    def __init__(self, path: Path) -> None:
        self.path, self.summary = path, dict[str, Any]()
        try:
            self.header = from_json(next(self._lines(), (1, ""))[1], dict[str, Any])
        except ValueError:
            self.header = {}
        if self.header.get("format") != FORMAT:
            raise InputError(f"{path} is not a results file in UTF-8; stream --results writes one")
        if self.header.get("format_version") != FORMAT_VERSION:
            raise InputError(f"{path} is of a newer format; upgrade edgegastro")

    def _lines(self) -> Iterator[tuple[int, str]]:
        try:
            with self.path.open(encoding="utf-8-sig", errors="replace") as file:
                lines = enumerate(iter(lambda: file.readline(MAX_LINE), ""), 1)
                yield from ((number, text) for number, text in lines if text.strip())
        except OSError as error:
            raise InputError(f"cannot read {self.path}: {error.strerror}") from error

    def __iter__(self) -> Iterator[StreamResult | Event]:
        outline, view = None, None
        for number, text in self._lines():
            try:
                if from_json(text, _Kind).event == "summary":
                    self.summary = from_json(text, dict[str, Any])
                    continue
                line = from_json(text, _Line)
                lesions = [mark.lesion() for mark in line.lesions]
            except ValueError as error:
                if not text.endswith("\n") and len(text) < MAX_LINE:  # torn by a power cut
                    return
                raise InputError(f"{self.path}, line {number} is damaged: {error}") from error
            if line.event == "view":
                outline, view = line.outline, None
            elif line.event == "state":
                yield Event("state", line.time, line.state)
            elif line.frame is not None:
                size, model = (line.width, line.height), str(self.header.get("model"))
                view = view or (
                    FieldOfView(np.array(outline, np.float32), size) if outline else None
                )
                yield StreamResult(
                    lesions, *size, view, line.frame, line.time, line.state, model, line.error
                )

    def with_frames(self, video: VideoSource) -> Iterator[tuple[StreamResult, Frame]]:
        """By time, since either may lack frames that the other has."""
        results = (entry for entry in self if isinstance(entry, StreamResult))
        result, paired, seen = next(results, None), 0, 0
        for frame in _up_to_a_cut(video):
            time = frame.time or 0
            while result and result.time < time - TIME_SLACK:
                result = next(results, None)
            if result is None:
                break
            seen += 1
            if math.isclose(result.time, time, abs_tol=TIME_SLACK):
                if (
                    not paired
                    and max(abs(frame.width - result.width), abs(frame.height - result.height)) > 1
                ):
                    break
                paired += 1
                yield result, unboxed(frame, (result.width, result.height))
        if not paired:
            raise InputError(f"{video.name} is not the video of {self.path}; their frames differ")
        if paired < seen:
            log.warning("%d frames of %s have no result", seen - paired, video.name)


def _up_to_a_cut(video: VideoSource) -> Iterator[Frame]:
    count = 0
    try:
        for count, frame in enumerate(video, 1):  # noqa: B007
            yield frame
    except InputError as error:
        if not count:
            raise
        log.warning("%s", error)
