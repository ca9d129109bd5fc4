"""Writing chosen frames and their outlines as a COCO folder, in the layout that CVAT imports."""

import logging
import pickle
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import cv2
import numpy as np

from edgegastro.base.aliases import Progress
from edgegastro.base.files import write_atomically, writing
from edgegastro.base.json_files import to_json
from edgegastro.datasets.coco import MODEL_LABELLED
from edgegastro.datasets.legend import LESION
from edgegastro.errors import InputError
from edgegastro.imaging.stills import encode_png
from edgegastro.models.lesions import Lesion
from edgegastro.pipeline.results import StreamResult
from edgegastro.sinks.overlay import draw_key
from edgegastro.sinks.style import MARKS, Style
from edgegastro.version import __version__
from edgegastro.workflows.convert.frame_choice import FrameChooser, Reason, plan_frames
from edgegastro.workflows.convert.recorded_cases import RecordedCase
from edgegastro.workflows.report.key_pictures import KeyPicture, key_pictures

ANNOTATIONS = "annotations/instances_default.json"
OWN_FILES = (ANNOTATIONS, "images/case-*_frame-*.png")
VIVID = 100  # a mark's channels differ by more than this, and those of its dark rim by less
SAME_COLOUR = 80  # what an encoder leaves of a thin line is this near to it
log = logging.getLogger(__name__)


class CocoFolder:
    """Gathers the frames of several cases in a folder.

    Attributes:
        images: COCO's entries for the frames so far.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.images: list[dict[str, Any]] = []
        self._annotations: list[dict[str, Any]] = []
        self._categories: dict[str, int] = {}
        self._models: dict[str, None] = {}
        self._cases: set[str] = set()

    def add_case(self, recorded: RecordedCase, video: Path, limit: int, progress: Progress) -> None:
        """Choose up to `limit` frames of a case, and save them blanked.

        Raises:
            InputError: The video is not that of the results, or has marks drawn in.
        """
        if recorded.key in self._cases:
            log.warning("%s is a copy of other results; left out", recorded.stored.path)
            return
        self._cases.add(recorded.key)
        self._models[recorded.stored.model] = None
        for name in recorded.stored.classes:
            self._category(name)
        plan = plan_frames(recorded, limit)
        if (left := len(recorded.procedure.findings) - len(plan.findings)) > 0:
            log.warning(
                "%s: the %d briefest tracks are left out; raise `max_frames` to have them",
                *(recorded.stored.path, left),
            )
        chooser, stored = FrameChooser(plan), recorded.stored
        pictures = key_pictures(stored, video, plan.findings, plan.frames, progress=progress)
        is_checked, offsets = False, {}
        # Most candidates are not chosen. They wait on disk as they are, since PNG is slow to make.
        with writing(self._folder), TemporaryFile(dir=self._folder) as candidates:
            for picture in filter(chooser.take, pictures):
                if picture.finding and not is_checked:
                    is_checked = True
                    _check_unmarked(picture, video)
                offsets[picture.result.frame] = candidates.tell()
                pickle.dump(picture.frame, candidates, pickle.HIGHEST_PROTOCOL)
            chosen = chooser.choose()
            for number, reason in chosen.items():
                candidates.seek(offsets[number])
                png = encode_png(pickle.load(candidates).rgb())
                write_atomically(self._path(recorded, number), png, sync=False)
                self._add_image(recorded, chooser.results[number], reason)
        if not chosen:
            log.warning("%s has no frame of tissue that the model looked at", stored.path)

    def finish(self) -> None:
        """Write the annotations.

        Raises:
            InputError: No case gave a frame.
        """
        if not self.images:
            raise InputError("the results have no frame to export; give a case that shows tissue")
        description = (
            f"These outlines are {MODEL_LABELLED}, by {', '.join(self._models)}, and no person has "
            "checked them. Correct them before training or scoring. Research use only."
        )
        categories = self._categories or {LESION: 1}
        content = {
            "info": {"description": description, "version": f"edgegastro {__version__}"},
            "licenses": [],
            "categories": [
                {"id": id, "name": name, "supercategory": ""} for name, id in categories.items()
            ],
            "images": self.images,
            "annotations": self._annotations,
        }
        write_atomically(self._folder / ANNOTATIONS, to_json(content, indent=0))

    def _path(self, recorded: RecordedCase, number: int) -> Path:
        return self._folder / "images" / f"case-{recorded.key}_frame-{number:06}.png"

    def _category(self, name: str) -> int:
        return self._categories.setdefault(name, len(self._categories) + 1)

    def _add_image(self, recorded: RecordedCase, result: StreamResult, reason: Reason) -> None:
        image_id = len(self.images) + 1
        self.images.append(
            {
                "id": image_id,
                "file_name": self._path(recorded, result.frame).name,
                "width": result.width,
                "height": result.height,
                "frame": result.frame,
                "seconds": round(result.time - recorded.procedure.start, 3),
                "chosen_as": reason,
            }
        )
        for lesion in result.lesions:
            finding = recorded.procedure.findings[lesion.id or 0]
            x0, y0, x1, y1 = lesion.box
            self._annotations.append(
                {
                    "id": len(self._annotations) + 1,
                    "image_id": image_id,
                    "category_id": self._category(finding.label or LESION),
                    "segmentation": _polygons(lesion),
                    "bbox": [x0, y0, x1 - x0, y1 - y0],
                    "area": round(cv2.contourArea(lesion.outline), 1),
                    "iscrowd": 0,
                    "score": round(lesion.score, 4),
                    "lesion": finding.number,
                }
            )


def _polygons(lesion: Lesion) -> list[list[float]]:
    """Give an outline in few enough points to edit. A detector's box is no outline."""
    x0, y0, x1, y1 = lesion.box
    box_area = (x1 - x0) * (y1 - y0)
    is_box = len(lesion.outline) == 4 and cv2.contourArea(lesion.outline) >= 0.9 * box_area
    points = cv2.approxPolyDP(lesion.outline, 0.005 * min(x1 - x0, y1 - y0), closed=True)
    return [] if is_box or len(points) < 3 else [points.ravel().astype(float).round(1).tolist()]


def _check_unmarked(picture: KeyPicture, video: Path) -> None:
    """Refuse a recording with marks: a model would learn to find the drawn lines."""
    assert picture.lesion  # it is a finding's picture
    x0, y0, x1, y1 = picture.lesion.box
    margin = picture.frame.height // 50
    around = np.s_[max(y0 - margin, 0) : y1 + margin, max(x0 - margin, 0) : x1 + margin]
    seen = picture.frame.rgb()[around].astype(int)
    for marks in MARKS:
        key = draw_key(picture.result, Style(marks))[around].astype(int)  # type: ignore[arg-type]
        is_line = (key[..., 3] == 255) & (np.ptp(key[..., :3], axis=2) > VIVID)
        if not is_line.any():
            continue
        is_same = np.abs(seen - np.median(key[is_line, :3], axis=0)).max(axis=2) < SAME_COLOUR
        # Stored outlines are rounded. Tissue of the mark's own colour would lie all over.
        is_near = cv2.dilate(is_same.view(np.uint8), np.ones((5, 5), np.uint8))
        if is_near[is_line].mean() > 0.5 + is_near.mean():
            raise InputError(
                f"{video} has the marks drawn in, which a model would learn; "
                "give the source, or a recording without marks, as `video`"
            )
