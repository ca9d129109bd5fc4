"""Writing results as JSON Lines. docs/formats.md describes the lines."""

from pathlib import Path
from typing import IO, Any

import cv2

from edgegastro.aliases import Array
from edgegastro.field_of_view import FieldOfView
from edgegastro.files import Syncer, writing
from edgegastro.live.relay import Relay
from edgegastro.live.results import Event, StreamResult
from edgegastro.live.stream import Stream
from edgegastro.records import to_json
from edgegastro.version import __version__
from edgegastro.video.frame import Frame

FORMAT, FORMAT_VERSION = "edgegastro-results", 1
BACKLOG = 2000
OUTLINE_ERROR = 0.7  # pixels


class ResultsFile(Relay):
    """A sink and a listener. Its first line creates the file, and each line is written whole."""

    patience = 1.5

    def __init__(self, path: Path, stream: Stream) -> None:
        self.path, self._stream = path, stream
        self._file: IO[bytes] | None = None
        self._view: FieldOfView | None = None
        super().__init__("results file", stream.summary, BACKLOG, live=stream.live)
        stream.subscribe(self)

    def __call__(self, entry: StreamResult | Event, frame: Frame | None = None) -> None:
        super().__call__(entry)  # a queue of frames would take gigabytes

    def _handle(self, entry: StreamResult | Event) -> None:
        time = round(entry.time, 6)
        if isinstance(entry, Event):
            lesion = {"id": entry.lesion.id, "box": entry.lesion.box} if entry.lesion else {}
            self._write({"event": entry.kind, "time": time, "state": entry.state, **lesion})
            return
        if entry.view is not self._view:
            self._view = entry.view
            outline = entry.view and entry.view.outline.astype(float).round(2).tolist()
            self._write({"event": "view", "time": time, "outline": outline})
        lesions = [
            {
                "id": lesion.id,
                "box": lesion.box,
                "score": round(lesion.score, 3),
                "rings": [_flat(ring) for ring in (lesion.outline, *lesion.holes)],
            }
            for lesion in entry.lesions
        ]
        line = {"frame": entry.frame, "time": time, "width": entry.width, "height": entry.height}
        error = {"error": entry.error} if entry.error else {}
        self._write({**line, "state": entry.state, "lesions": lesions, **error})

    def _finish(self) -> None:
        if self._file:
            with writing(self.path), self._file, self._syncer:
                if self.name not in self._summary.sink_errors:
                    self._write({"event": "summary", **self._summary.as_dict()})

    def _write(self, line: dict[str, Any]) -> None:
        with writing(self.path):
            if self._file is None:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self._file = self.path.open("wb", buffering=0)
                self._syncer = Syncer(self.path)
                self._write(self._header())
            text = to_json(line, indent=0)
            while text:
                written = self._file.write(text)
                text = text[written:]
                if text and self.path.is_file():  # the disk is full: leave no half of a line
                    self._file.truncate(self._file.tell() - written)
                    raise OSError("No space left on device")
            self._syncer.check()

    def _header(self) -> dict[str, Any]:
        stream, model = self._stream, self._stream.bundle.manifest
        return {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "edgegastro": __version__,
            "model": model.name,
            "model_sha256": stream.bundle.sha256,
            "backend": stream.backend_name,
            "settings": {
                "threshold": model.threshold,
                "min_area": model.min_area,
                "confirm": stream.marks.tracker.confirm,
                "hold": stream.marks.tracker.hold,
                "max_age": stream.marks.max_age if stream.live else None,
            },
        }


def _flat(ring: Array) -> list[int]:
    return cv2.approxPolyDP(ring, OUTLINE_ERROR, True).round().astype(int).ravel().tolist()
