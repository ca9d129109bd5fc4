"""`convert`: results as a table, as frames to relabel, or as a DICOM study."""

import logging
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from edgegastro.base.aliases import PathLike, Progress, no_progress
from edgegastro.base.csv_files import encode_csv
from edgegastro.base.files import check_suffix, reserve_outputs, write_atomically
from edgegastro.errors import InputError, require_extra
from edgegastro.workflows.convert.coco_folder import OWN_FILES, CocoFolder
from edgegastro.workflows.convert.lesion_table import COLUMNS, lesion_rows
from edgegastro.workflows.convert.output_folder import staged_folder
from edgegastro.workflows.convert.recorded_cases import RecordedCase, find_results, read_cases
from edgegastro.workflows.convert.study_fields import StudyFields, settle_fields
from edgegastro.workflows.report.key_pictures import key_pictures

FORMATS = ("csv", "coco", "dicom")
MAX_FRAMES = 150
DICOM_FILES = ("lesion-[0-9]*.dcm", "video-[0-9]*.dcm", "report.dcm")
log = logging.getLogger(__name__)


@dataclass
class Conversion:
    """What `convert` wrote.

    Attributes:
        cases: How many cases were read, with those that have no lesion.
        lesions: How many tracked lesions they have.
        pictures: How many frames or key pictures were saved.
    """

    cases: int = 0
    lesions: int = 0
    pictures: int = 0

    def count(self, recorded: RecordedCase) -> None:
        """Add a case and its lesions."""
        self.cases += 1
        self.lesions += len(recorded.procedure.findings)


def convert(
    results: PathLike,
    out: PathLike,
    *,
    to: str,
    video: PathLike | None = None,
    case: str | int | None = None,
    max_frames: int | None = None,
    study: StudyFields | None = None,
    worklist: PathLike | None = None,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> Conversion:
    """Convert results for statistics, for relabelling or for a PACS. Every picture is blanked.

    Args:
        results: A results file, a case's folder, or a folder of either. DICOM takes one case.
        out: The CSV file, or the folder for COCO or DICOM.
        to: `"csv"` for a row a lesion, `"coco"` for chosen frames with their model-labelled
            outlines, or `"dicom"` for a study with key pictures, outlines, the video and a report.
        video: The run's source or its recording without marks, or a folder of videos that are named
            as their results are. By default, the recording in each case's folder.
        case: The id or number of one case, in a file that holds several.
        max_frames: The most COCO frames from each case; by default 150.
        study: DICOM's patient and study fields.
        worklist: A DICOM file with one worklist item, for the fields that `study` leaves empty.
        overwrite: Whether an earlier conversion may be replaced. One that fails changes nothing.
        progress: Called with the frames done and their total.

    Returns:
        The counts of what was written.

    Raises:
        InputError: A file cannot be read, a video is not that of its results, or an argument does
            not suit `to`.
        OutputError: The output exists, has the wrong suffix, or cannot be written.
        BackendError: DICOM is asked for, and the `dicom` extra is not installed.

    Example:
        >>> convert("cases", "lesions.csv", to="csv")
        >>> convert("cases/first", "study", to="dicom", study=StudyFields(patient_id="7"))
    """
    if to not in FORMATS:
        raise InputError(f"`to` must be one of {', '.join(FORMATS)}")
    study = study or StudyFields()
    unsuited = {
        "video": to == "csv" and video,
        "max_frames": to != "coco" and max_frames is not None,
        "worklist": to != "dicom" and worklist,
        **{name: to != "dicom" and value for name, value in vars(study).items()},
    }
    if name := next((name for name in unsuited if unsuited[name]), None):
        raise InputError(f"`{name}` has no use with `to={to!r}`; leave it out")
    if max_frames is not None and max_frames < 1:
        raise InputError("`max_frames` must be at least 1")
    files, out = find_results(Path(results).expanduser()), Path(out).expanduser()
    video_path, worklist_path = (
        Path(one).expanduser() if one else None for one in (video, worklist)
    )
    if len(files) > 1 and (case is not None or (video_path and not video_path.is_dir())):
        name = "video" if case is None else "case"
        raise InputError(
            f"{results} holds {len(files)} results files, and `{name}` suits one; name it"
        )
    inputs = [*files, *filter(None, (video_path, worklist_path))]
    cases = read_cases(files, case)
    if to == "csv":
        check_suffix(out, "CSV")
        with reserve_outputs([out], inputs, overwrite=overwrite):
            return _to_csv(cases, out)
    if to == "coco":
        with staged_folder(out, OWN_FILES, inputs, overwrite=overwrite) as folder:
            return _to_coco(cases, video_path, folder, max_frames or MAX_FRAMES, progress)
    require_extra("dicom", "highdicom")
    fields = settle_fields(study, worklist_path)
    recorded, *others = islice(cases, 2)
    if others:
        remedy = "name one case's folder or file" if len(files) > 1 else "choose one with `case`"
        raise InputError(f"{results} holds several cases, and a study is of one patient; {remedy}")
    with (
        staged_folder(out, DICOM_FILES, inputs, overwrite=overwrite) as folder,
        warnings.catch_warnings(),
    ):
        # DICOM allows a name of one part, and a worklist's must stay as the hospital spells it.
        warnings.filterwarnings("ignore", ".* the intended person name")
        return _to_dicom(recorded, recorded.find_video(video_path), folder, fields, progress)


def _to_csv(cases: Iterable[RecordedCase], out: Path) -> Conversion:
    done, rows = Conversion(), []
    for recorded in cases:
        done.count(recorded)
        rows += lesion_rows(recorded)
    write_atomically(out, encode_csv(COLUMNS, rows))
    return done


def _to_coco(
    cases: Iterable[RecordedCase], video: Path | None, folder: Path, limit: int, progress: Progress
) -> Conversion:
    done, coco = Conversion(), CocoFolder(folder)
    videos = [(recorded, recorded.find_video(video)) for recorded in cases]  # before any long work
    for recorded, own_video in videos:
        done.count(recorded)
        coco.add_case(recorded, own_video, limit, progress)
    coco.finish()
    done.pictures = len(coco.images)
    return done


def _to_dicom(
    recorded: RecordedCase, video: Path, folder: Path, fields: StudyFields, progress: Progress
) -> Conversion:
    from edgegastro.workflows.convert.dicom_pictures import save_lesion
    from edgegastro.workflows.convert.dicom_report import save_report
    from edgegastro.workflows.convert.dicom_study import DicomStudy
    from edgegastro.workflows.convert.dicom_video import save_video

    if not fields.patient_id:
        log.warning("The study has no patient id; a PACS needs `patient_id` or `worklist`")
    study, findings = DicomStudy(recorded, fields, folder), recorded.procedure.findings
    lesions = {
        picture.finding.id: save_lesion(study, picture)
        for picture in key_pictures(recorded.stored, video, findings.values(), progress=progress)
        if picture.finding
    }
    if missing := len(findings) - len(lesions):
        log.warning("%s has no frame of %d lesions; only the report lists them", video, missing)
    save_report(study, lesions, save_video(study, video, progress))
    return Conversion(1, len(findings), len(lesions))
