"""Results as JSON Lines. docs/formats.md describes the lines."""

from pathlib import Path
from typing import IO, Any

from edgegastro.closing import Closing
from edgegastro.files import writing
from edgegastro.live.results import StreamResult
from edgegastro.live.stream import Stream
from edgegastro.records import to_json
from edgegastro.version import __version__
from edgegastro.video.frame import Frame

FORMAT_VERSION = 1


class ResultsFile(Closing):
    """A sink. The first frame creates the file, and each line is handed to the system whole."""

    def __init__(self, path: Path, stream: Stream) -> None:
        self.path, self._stream = path, stream
        self._file: IO[bytes] | None = None

    def __call__(self, result: StreamResult, frame: Frame) -> None:
        line = {
            "frame": result.frame,
            "time": round(result.time, 6),
            "width": result.width,
            "height": result.height,
            "state": result.state,
            "lesions": [
                {"id": lesion.id, "box": lesion.box, "score": round(lesion.score, 3)}
                for lesion in result.lesions
            ],
        }
        with writing(self.path):
            if self._file is None:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self._file = self.path.open("wb")
                _write(self._file, self._header())
            _write(self._file, line | {"error": result.error} if result.error else line)

    def close(self) -> None:
        file, self._file = self._file, None
        if file:
            summary = vars(self._stream.summary)
            with writing(self.path), file:
                _write(file, {"event": "summary", **summary, "states": dict(summary["states"])})

    def _header(self) -> dict[str, Any]:
        stream, model = self._stream, self._stream.bundle.manifest
        return {
            "format": "edgegastro-results",
            "format_version": FORMAT_VERSION,
            "edgegastro": __version__,
            "model": model.name,
            "model_sha256": stream.bundle.sha256,
            "backend": stream.backend_name,
            "settings": {
                "threshold": model.threshold,
                "min_area": model.min_area,
                "confirm": stream.tracker.confirm,
                "hold": stream.tracker.hold,
            },
        }


def _write(file: IO[bytes], line: dict[str, Any]) -> None:
    file.write(to_json(line, indent=0))
    file.flush()
