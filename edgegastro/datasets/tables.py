"""Two-column CSV files that say something of each image, as spreadsheets save them."""

import csv
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from edgegastro.errors import InputError
from edgegastro.images import SUFFIXES

IMAGE_HEADERS = ("image", "file", "filename", "path")
DELIMITERS = ",;\t|"
MAX_BYTES = 100_000_000


def read_column(path: Path, headers: Sequence[str], images: Sequence[Path]) -> list[str]:
    """For each of `images`, its value in the column that has one of `headers`.

    An image may be listed with any folder, case or extension. Rows for other images are ignored.
    """
    values: dict[str, str] = {}
    for line, name, value in _rows(path, headers):
        if not (name and value):
            continue  # a total or a note; an image left without a value is named below
        if values.setdefault(_key(name), value) != value:
            raise InputError(f"{path}, line {line}: {name} is listed again with another value")
    if missing := [image.name for image in images if image.stem.casefold() not in values]:
        raise InputError(
            f"{path} gives no {headers[0]} for {len(missing)} images, the first being {missing[0]}"
        )
    return [values[image.stem.casefold()] for image in images]


def _key(name: str) -> str:
    listed = PureWindowsPath(name)
    return (listed.stem if listed.suffix.lower() in SUFFIXES else listed.name).casefold()


def _rows(path: Path, headers: Sequence[str]) -> list[tuple[int, str, str]]:
    """Line number, image and value of each row under the header, which tells the delimiter."""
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
