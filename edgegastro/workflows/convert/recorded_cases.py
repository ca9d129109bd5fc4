"""Finding the cases in a results file or a folder of them, and the video of each."""

import hashlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from edgegastro.base.files import content_digest
from edgegastro.errors import InputError
from edgegastro.pipeline.results import StreamResult
from edgegastro.sinks.case_folders import results_in, video_beside
from edgegastro.sinks.results_reader import StoredResults, read_results
from edgegastro.workflows.batch import VIDEO_SUFFIXES
from edgegastro.workflows.report.procedure import Procedure, read_procedure, read_procedures

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RecordedCase:
    """One case of a results file, or the whole of a file that has no cases.

    Attributes:
        stored: The results file.
        procedure: What happened in the case.
        name: The file's path within the folder that was given, or else its name.
    """

    stored: StoredResults
    procedure: Procedure
    name: Path

    @cached_property
    def key(self) -> str:
        """A name for it that is the same in every conversion, and tells nothing of the patient."""
        number = self.procedure.case.number if self.procedure.case else 0
        identity = f"{content_digest(self.stored.path)} {number}"
        return hashlib.sha256(identity.encode()).hexdigest()[:10]

    def holds(self, result: StreamResult) -> bool:
        """Tell whether one of the file's frames belongs to this case."""
        return result.case == self.procedure.case

    def find_video(self, given: Path | None) -> Path:
        """Find its video: the given file, one of its name in the given folder, or its recording.

        Raises:
            InputError: There is none.
        """
        if given and not given.is_dir():
            return given
        if given and (place := given / self.name.parent).is_dir():
            for path in sorted(place.iterdir()):
                if path.stem == self.name.stem and path.suffix.lower() in VIDEO_SUFFIXES:
                    return path
        if recording := video_beside(self.stored.path):
            return recording
        raise InputError(
            f"the pictures of {self.stored.path} need its video; give its source or its "
            "recording without marks, or a folder with a video of that name, as `video`"
        )


def find_results(given: Path) -> dict[Path, Path]:
    """List the results files in a folder, or the one that is given, each with a short name.

    Raises:
        InputError: A folder holds none.
    """
    if not given.is_dir():
        return {given: Path(given.name)}
    names = {
        path: path.relative_to(given) for path in sorted(given.rglob("*.[jJ][sS][oO][nN][lL]"))
    }
    found = {
        path: name
        for path, name in names.items()
        if not (name.stem.endswith(".truth") or any(part.startswith(".") for part in name.parts))
    }
    if not found:
        raise InputError(f"{given} holds no results (.jsonl); edgegastro stream writes them")
    if list(found) == [own := results_in(given)]:  # a case's folder, whose name tells it apart
        return {own: Path(given.resolve().name, own.name)}
    return found


def read_cases(files: dict[Path, Path], case: str | int | None) -> Iterator[RecordedCase]:
    """Read the cases of each file in turn, or only the one that `case` names.

    Raises:
        InputError: A file is no results file or is damaged, or it has no such case.
    """
    for path, name in files.items():
        stored = read_results(path)
        procedures = read_procedures(stored) if case is None else [read_procedure(stored, case)]
        if outside := procedures[0].lesions_outside_cases:
            log.warning("%s: %d lesions were marked outside any case; left out", path, outside)
        for procedure in procedures:
            title = f"{path}, case {procedure.case.number}" if procedure.case else path
            if procedure.looked_too_little:
                log.warning(
                    "%s: the model was looking for only %.0f%% of the time; lesions may be missed",
                    *(title, 100 * procedure.share_looking),
                )
            if not procedure.is_complete:
                log.warning("%s: %s", title, procedure.ending)
            yield RecordedCase(stored, procedure, name)
