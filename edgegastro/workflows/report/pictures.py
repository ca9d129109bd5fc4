"""The report's pictures: blanked, cropped to the tissue, and small enough to send."""

import base64
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from edgegastro.base.aliases import Array, Box, PathLike, Progress
from edgegastro.errors import InputError
from edgegastro.imaging.frame import Frame
from edgegastro.imaging.stills import read_image
from edgegastro.models.lesions import Lesion, Result
from edgegastro.sinks.overlay import draw_in_place
from edgegastro.sinks.redaction import Redactor
from edgegastro.sinks.results_reader import StoredResults
from edgegastro.sinks.style import Style
from edgegastro.workflows.report.key_pictures import KeyPicture, key_pictures
from edgegastro.workflows.report.procedure import Procedure, Still

MAX_LESION_PICTURES, MAX_STILLS = 300, 200
MAX_BYTES = 12_000_000  # of all pictures; a page holds them at a third more
LONGEST_SIDE, QUALITY = 720, 85  # which is 300 dots an inch on the printed page
CONTEXT = 4  # a small lesion is shown in this many times its own width,
LEAST_PART = 0.4  # but in no less than this share of the view's width
LINE_WIDTH = 5.5
log = logging.getLogger(__name__)


@dataclass
class Pictures:
    """JPEG pictures, as data URLs.

    Attributes:
        lesions: Each lesion's picture and the time of its frame, under its id.
        stills: Each still's picture.
    """

    lesions: dict[int, tuple[str, float]] = field(default_factory=dict)
    stills: dict[Still, str] = field(default_factory=dict)


def gather_pictures(
    stored: StoredResults,
    procedure: Procedure,
    video: PathLike | None,
    still_folders: Sequence[Path],
    *,
    keep_border: bool,
    style: Style,
    progress: Progress,
) -> Pictures:
    """Get the pictures of the lesions that were marked for longest, and the operator's stills.

    A still comes from the video, or else from its own file in one of `still_folders`.

    Raises:
        InputError: The video cannot be read, or is not that of the results.
    """
    longest = sorted(procedure.findings.values(), key=lambda finding: -finding.seconds)
    findings = longest[:MAX_LESION_PICTURES] if video else []
    stills = {still.frame: still for still in procedure.stills[:MAX_STILLS]}
    limit, pictures = MAX_BYTES // max(1, len(findings) + len(stills)), Pictures()
    if video:
        for key in key_pictures(
            stored, video, findings, stills, keep_border=keep_border, progress=progress
        ):
            data_url = _as_data_url(_marked(key, style, keep_border=keep_border), limit)
            if key.finding:
                pictures.lesions[key.finding.id] = data_url, key.result.time
            else:
                pictures.stills[stills[key.result.frame]] = data_url
    for still in stills.values():
        rgb = None if still in pictures.stills else _read_still(still, still_folders, keep_border)
        if rgb is not None:
            pictures.stills[still] = _as_data_url(_shrunk(rgb), limit)
    return pictures


def _read_still(still: Still, folders: Sequence[Path], keep_border: bool) -> Array | None:
    paths = (folder / Path(still.name).name for folder in folders)
    if not (path := next(filter(os.path.isfile, paths), None)):
        return None
    try:
        frame = Frame([read_image(path)])
    except InputError as error:
        log.warning("%s", error)
        return None
    if keep_border:
        return frame.rgb()
    # It may have been saved with the patient's details.
    rgb = Redactor().redact(frame, Result([], *frame.size, None)).rgb()
    x, y, width, height = cv2.boundingRect(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))
    return rgb[y : y + height, x : x + width] if width else rgb


def _marked(key: KeyPicture, style: Style, *, keep_border: bool) -> Array:
    """Crop and shrink a picture, and only then draw its marks, so that their lines stay crisp."""
    result, frame = key.result, key.frame
    x0, y0, x1, y1 = (0, 0, *frame.size) if keep_border else _part_to_show(key)
    rgb = _shrunk(frame.rgb()[y0:y1, x0:x1], float(frame.pixel_aspect))
    height, width = rgb.shape[:2]
    scale = width / (x1 - x0), height / (y1 - y0)

    def moved(lesion: Lesion) -> Lesion:
        rings = lesion.outline, *lesion.holes, np.reshape(lesion.box, (2, 2))
        outline, *holes, corners = (((one - (x0, y0)) * scale).astype(np.float32) for one in rings)
        left, top, right, bottom = corners.round().astype(int).ravel().tolist()
        return replace(lesion, box=(left, top, right, bottom), outline=outline, holes=tuple(holes))

    lesions = [key.lesion] if key.lesion else [] if result.marks_hidden else result.lesions
    classes = result.classes
    if key.lesion:  # its caption names the class, so nothing need cover the tissue
        style, classes = replace(style, colour=style.colour_of(key.lesion.label, classes)), ()
    marks = Result(list(map(moved, lesions)), width, height, None, classes=classes)
    return draw_in_place(Frame([rgb]), marks, replace(style, line_width=LINE_WIDTH)).rgb()


def _part_to_show(key: KeyPicture) -> Box:
    """The endoscope's pictures; or the one with the lesion, and less of it around a small one."""
    view, whole = key.result.view, (0, 0, *key.frame.size)
    boxes = np.array([one.box for one in view.pictures] if view else [whole])
    low, high = boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)
    if view and key.lesion:
        corners = np.reshape(key.lesion.box, (2, 2))
        centre = corners.mean(axis=0)
        nearest = max(
            view.pictures, key=lambda one: cv2.pointPolygonTest(one.outline, centre.tolist(), True)
        )
        low, high = np.reshape(nearest.box, (2, 2))
        share = np.max(CONTEXT * (corners[1] - corners[0]) / np.maximum(1, high - low))
        size = (high - low) * np.clip(share, LEAST_PART, 1)
        low = np.clip(centre - size / 2, low, high - size)
        high = low + size
    x0, y0, x1, y1 = np.clip([*low, *high], 0, whole[2:] * 2).round().astype(int).tolist()
    return (x0, y0, x1, y1) if x1 > x0 and y1 > y0 else whole


def _shrunk(rgb: Array, pixel_aspect: float = 1, longest: float = LONGEST_SIDE) -> Array:
    """Give a new picture with square pixels, whose longer side is `longest`."""
    sides = np.array([rgb.shape[1] * pixel_aspect, rgb.shape[0]])
    scale = longest / sides.max()
    width, height = np.maximum(1, sides * scale).round().astype(int).tolist()
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return cv2.resize(rgb, (width, height), interpolation=method)


def _as_data_url(rgb: Array, limit: int) -> str:
    """Encode a picture in at most `limit` bytes, making it smaller if need be."""
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    while len(jpeg := cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])[1]) > limit:
        bgr = _shrunk(bgr, longest=0.8 * max(bgr.shape[:2]))
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"
