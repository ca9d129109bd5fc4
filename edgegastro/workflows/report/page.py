"""`report`: one page with a case's key figures, its timeline, its lesions and its stills."""

import logging
from collections import Counter
from functools import partial
from pathlib import Path

from edgegastro.base.aliases import PathLike, Progress, no_progress
from edgegastro.base.files import check_suffix, reserve_outputs, write_atomically
from edgegastro.errors import InputError
from edgegastro.sinks.case_folders import video_beside
from edgegastro.sinks.results_reader import read_results
from edgegastro.sinks.style import PLAIN, Style, hex_colour
from edgegastro.workflows.pages import render_page
from edgegastro.workflows.report import timeline
from edgegastro.workflows.report.cautions import cautions, clock, duration, percent
from edgegastro.workflows.report.pictures import MAX_LESION_PICTURES, MAX_STILLS, gather_pictures
from edgegastro.workflows.report.procedure import Procedure, read_procedure

MAX_LISTED_LESIONS, MAX_LISTED_EVENTS = 10_000, 200
log = logging.getLogger(__name__)


def report(
    results: PathLike,
    out: PathLike,
    *,
    video: PathLike | None = None,
    case: str | int | None = None,
    stills: PathLike | None = None,
    keep_border: bool = False,
    style: Style = PLAIN,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> Procedure:
    """Sum a procedure up on one self-contained HTML page, which prints on A4.

    Args:
        results: A case's folder, or a run's results file.
        out: The page to write.
        video: The run's source or one of its recordings, for a picture of each lesion. A case's
            folder has its own; if that cannot be used, the page says so and has no such pictures.
        case: The id or the number of the case, where the results hold several.
        stills: The folder of the operator's stills, if they are neither in the video nor beside
            the results.
        keep_border: Whether the pictures show the whole screen, patient details too.
        style: The colours and the names of the classes.
        overwrite: Whether a page that exists may be replaced.
        progress: Called with the frames read and their total.

    Returns:
        The states and lesions over time, and how the run ended.

    Raises:
        InputError: A file cannot be read, the results are not of this video, or they hold several
            cases and `case` names none of them.
        OutputError: The page exists, has the wrong suffix, or cannot be written.

    Example:
        >>> report("cases/20270301-093000-001", "case.html").withdrawal_seconds
        412.3
    """
    stored = read_results(results)
    out = Path(out).expanduser()
    video, stills = (Path(path).expanduser() if path else None for path in (video, stills))
    check_suffix(out, "HTML")
    if stills and not stills.is_dir():
        raise InputError(f"{stills} is not a folder; give `stills` the one with the PNG files")
    folders = [*([stills] if stills else []), stored.path.parent]
    inputs = [stored.path, *([video] if video else [])]
    with reserve_outputs([out], inputs, overwrite=overwrite):
        procedure = read_procedure(stored, case)
        pictures_from = partial(
            gather_pictures,
            stored,
            procedure,
            still_folders=folders,
            keep_border=keep_border,
            style=style,
            progress=progress,
        )
        warnings, own_video = list(cautions(procedure)), None
        if procedure.case and not video:
            video = own_video = video_beside(stored.path)
        try:
            pictures = pictures_from(video)
        except InputError as error:
            if not own_video:
                raise
            # The user did not name it, and could not leave it out to get the figures.
            log.warning("The report has no pictures of lesions: %s", error)
            warnings.append("The case's video is damaged or is another's, so it gave no pictures.")
            video, pictures = None, pictures_from(None)
        findings = procedure.findings.values()
        content = render_page(
            "report.html",
            stored=stored,
            procedure=procedure,
            cautions=warnings,
            has_video=bool(video),
            pictures=pictures,
            pictured=[one for one in findings if one.id in pictures.lesions],
            unpictured=[one for one in findings if one.id not in pictures.lesions],
            class_counts=Counter(one.label for one in findings if one.label),
            timeline=timeline.Timeline(procedure, stored, style),
            width=timeline.WIDTH,
            states=timeline.STATES,
            most={
                "pictures": MAX_LESION_PICTURES,
                "stills": MAX_STILLS,
                "lesions": MAX_LISTED_LESIONS,
                "events": MAX_LISTED_EVENTS,
            },
            name_of=style.name_of,
            colour_of=lambda label: hex_colour(style.colour_of(label, stored.classes)),
            css_text=_css_text,
            clock=clock,
            duration=duration,
            percent=percent,
        )
        write_atomically(out, content)
    return procedure


def _css_text(text: str) -> str:
    """Escape every character, so that a user's text cannot leave a CSS string."""
    return "".join(f"\\{ord(character):06x}" for character in text)
