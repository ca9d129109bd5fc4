"""Two-column CSV files that say something of each image, as spreadsheets save them."""

import csv
import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path, PurePath, PureWindowsPath

from edgegastro.datasets.sample import Sample
from edgegastro.errors import InputError
from edgegastro.imaging.stills import SUFFIXES

GROUPS_FILE = "groups.csv"
GROUP_HEADERS = ("group", "patient", "case", "sequence", "slide")
IMAGE_HEADERS = ("image", "file", "filename", "path")
DELIMITERS = ",;\t|"
MAX_BYTES = 100_000_000
# How `convert` names frames. Labelling tools drop groups.csv, but keep a name or add to its start.
CASE_FRAME = re.compile(r"case-(?P<case>.+)_frame-\d+")
log = logging.getLogger(__name__)


def read_column(path: Path, headers: Sequence[str], images: Sequence[Path]) -> list[str]:
    """For each of `images`, its value in the column that has one of `headers`.

    An image may be listed with any case or extension, and with any folder but those that tell it
    from others of its name. Rows for other images are ignored.
    """
    listed, depth = _look_up(path, headers, images)
    if missing := [image for image, value in zip(images, listed, strict=True) if not value]:
        raise InputError(
            f"{path} gives no {headers[0]} for {len(missing)} images, "
            f"the first being {Path(*missing[0].parts[-depth:])}"
        )
    return listed


def with_required_groups(samples: Sequence[Sample], folders: Sequence[Path]) -> list[Sample]:
    """Give each sample its patient, sequence or slide from the first `groups.csv` in `folders`.

    Without such a file, the samples keep the groups that they have.

    Raises:
        InputError: The file cannot be read, or leaves an image out.
    """
    for folder in folders:
        if path := _groups_file(folder):
            groups = read_column(path, GROUP_HEADERS, [sample.image for sample in samples])
            return [replace(one, group=group) for one, group in zip(samples, groups, strict=True)]
    return list(samples)


def with_known_groups(samples: Sequence[Sample], folder: Path) -> list[Sample]:
    """Give samples the groups that a folder's table lists for them. A faulty one only warns."""
    listed = [""] * len(samples)
    if path := _groups_file(folder):
        try:
            listed, _ = _look_up(path, GROUP_HEADERS, [sample.image for sample in samples])
        except InputError as error:
            log.warning("The images' patients or groups are not used: %s", error)
    pairs = zip(samples, listed, strict=True)
    return [replace(sample, group=group or sample.group) for sample, group in pairs]


def case_in_name(image: Path) -> str | None:
    """Give the case that a frame is from, if its name has the form `case-<id>_frame-<number>`."""
    match = CASE_FRAME.search(image.name)
    return match["case"].casefold() if match else None


def _groups_file(folder: Path) -> Path | None:
    return next((path for path in folder.iterdir() if path.name.lower() == GROUPS_FILE), None)


def _look_up(path: Path, headers: Sequence[str], images: Sequence[Path]) -> tuple[list[str], int]:
    """Give each image's value or "", and how many parts of a path it takes to tell them apart."""
    places = [_parts(image.absolute()) for image in images]
    depth = next(n for n in count(1) if len({at[-n:] for at in places}) == len(set(places)))
    values: dict[tuple[str, ...], str] = {}
    for line, name, value in _rows(path, headers):
        if not (name and value):
            continue  # a total or a note
        if values.setdefault(_parts(PureWindowsPath(name))[-depth:], value) != value:
            raise InputError(f"{path}, line {line}: {name} is listed again with another value")
    return [values.get(place[-depth:], "") for place in places], depth


def _parts(path: PurePath) -> tuple[str, ...]:
    name = path.stem if path.suffix.lower() in SUFFIXES else path.name
    return tuple(" ".join(part.split()).casefold() for part in (*path.parent.parts, name))


def _rows(path: Path, headers: Sequence[str]) -> list[tuple[int, str, str]]:
    """List the line number, image and value of each row. The header shows the delimiter."""
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is not a CSV file of at most {MAX_BYTES // 10**6} MB")
    # Values are only compared, so one in another encoding still tells its group from the others.
    text = path.read_text(encoding="utf-8-sig", errors="surrogateescape")
    lines = text.replace("\0", "").splitlines(keepends=True)
    for delimiter in DELIMITERS:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows = ([" ".join(cell.split()).casefold() for cell in row] for row in reader)
        try:
            for header in rows:
                columns = [
                    next((header.index(name) for name in names if name in header), None)
                    for names in (IMAGE_HEADERS, headers)
                ]
                if columns[0] is not None and columns[1] is not None:
                    cells = (row + [""] * len(header) for row in rows if row != header)
                    return [(reader.line_num, row[columns[0]], row[columns[1]]) for row in cells]
        except csv.Error:
            continue
    raise InputError(
        f"{path} has no header row with the columns 'image' and '{headers[0]}'; "
        "add one, and save it as CSV UTF-8"
    )
