"""Choosing the frames of a case that teach a model most once they are corrected."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from edgegastro.base.aliases import Array
from edgegastro.imaging.resizing import shrink
from edgegastro.pipeline.results import StreamResult
from edgegastro.pipeline.scope import shows_tissue
from edgegastro.workflows.convert.recorded_cases import RecordedCase
from edgegastro.workflows.report.key_pictures import KeyPicture
from edgegastro.workflows.report.procedure import Finding

Reason = Literal["best", "doubtful", "unmarked"]
FRAMES_A_TRACK = 3  # its best, its most doubtful, and one with no mark
FEWEST_UNMARKED = 5
TRIES = 3  # candidates for each frame that is wanted, since some will be near-duplicates
STRETCH = 0.25  # seconds; a track offers its most doubtful frame from each such stretch
AROUND_MARKS = 0.5  # seconds in which an unmarked frame most likely shows the lesion too
THUMBNAIL = 48, 32
NEAR_DUPLICATE = 6.0  # levels of 255, root mean square, between two thumbnails
SOON = 0.5  # seconds; frames this close must differ by twice as much
BLANK = 16  # a darker cell of a thumbnail was blanked


@dataclass(frozen=True)
class Plan:
    """The frames of a case that are worth a look, before any is read.

    Attributes:
        findings: The tracks whose best pictures are wanted, the longest first.
        doubtful: For each of those tracks, its frames with the lowest scores, the lowest first.
        unmarked: For each stretch of the unmarked tissue, some of its frames.
        limit: The most frames to keep.
    """

    findings: list[Finding]
    doubtful: list[list[int]]
    unmarked: list[list[int]]
    limit: int

    @property
    def frames(self) -> set[int]:
        """The numbers of all the doubtful and unmarked candidates."""
        return {number for numbers in self.doubtful + self.unmarked for number in numbers}


def plan_frames(recorded: RecordedCase, limit: int) -> Plan:
    """Find the candidates for up to `limit` frames, from a case's results alone."""
    by_length = sorted(recorded.procedure.findings.values(), key=lambda one: -one.marked_frames)
    findings = by_length[: math.ceil(limit / FRAMES_A_TRACK)]
    lowest: dict[int, dict[int, tuple[float, int]]] = {one.id: {} for one in findings}
    clear: list[tuple[float, int]] = []
    last_marked = -math.inf
    for result in filter(recorded.holds, recorded.stored):
        for lesion in result.lesions:
            if (stretches := lowest.get(lesion.id or 0)) is not None:
                at, offer = int(result.time / STRETCH), (lesion.score, result.frame)
                stretches[at] = min(offer, stretches.get(at, offer))
        is_looking = result.state in recorded.stored.looking_states
        is_usable = is_looking and shows_tissue(result) is not False
        if result.lesions:
            last_marked = result.time
            while clear and clear[-1][0] > last_marked - AROUND_MARKS:
                clear.pop()
        elif is_usable and result.time >= last_marked + AROUND_MARKS:
            clear.append((result.time, result.frame))
    doubtful = [[frame for _, frame in sorted(one.values())[:TRIES]] for one in lowest.values()]
    wanted = min(limit, max(FEWEST_UNMARKED, len(findings)))
    parts = np.array_split([frame for _, frame in clear], wanted)
    unmarked = [_middle_first(part) for part in parts if len(part)]
    return Plan(findings, doubtful, unmarked, limit)


def _middle_first(frames: Array) -> list[int]:
    return [int(frames[len(frames) * sixths // 6]) for sixths in (3, 1, 5)]


class FrameChooser:
    """Takes the pictures of a plan's candidates, and then chooses among them.

    Attributes:
        results: The result of each frame that was taken, by its number.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.results: dict[int, StreamResult] = {}
        self._thumbnails: dict[int, Array] = {}
        self._best: dict[int, list[int]] = defaultdict(list)

    def take(self, picture: KeyPicture) -> bool:
        """Note a picture, and tell whether it is a new one that may be chosen."""
        result, frame = picture.result, picture.frame
        if picture.finding:
            self._best[picture.finding.id].append(result.frame)
        if result.frame in self.results:
            return False
        small = shrink(frame, (0, 0, *frame.size), (8 * THUMBNAIL[0], 8 * THUMBNAIL[1]))
        thumbnail = cv2.resize(small, THUMBNAIL, interpolation=cv2.INTER_AREA)
        # The edge of what is blanked moves a little, which must not pass for a new picture.
        is_tissue = cv2.erode(thumbnail.max(axis=2), np.ones((3, 3), np.uint8)) > BLANK
        if not is_tissue.any():
            return False
        self.results[result.frame] = result
        self._thumbnails[result.frame] = np.where(is_tissue[..., None], thumbnail, np.nan)
        return True

    def choose(self) -> dict[int, Reason]:
        """Fill each place with its first candidate that is unlike those chosen before it."""
        plan = self._plan
        places: list[tuple[Reason, Sequence[Iterable[int]]]] = [
            ("best", [self._best[finding.id] for finding in plan.findings]),
            ("doubtful", plan.doubtful),
            ("unmarked", plan.unmarked),
        ]
        chosen: dict[int, Reason] = {}
        for reason, offers in places:
            for candidates in offers:
                novel = (number for number in candidates if self._is_novel(number, chosen))
                if len(chosen) < plan.limit and (number := next(novel, None)) is not None:
                    chosen[number] = reason
        return dict(sorted(chosen.items()))

    def _is_novel(self, number: int, chosen: Iterable[int]) -> bool:
        return number in self.results and not any(self._are_alike(number, one) for one in chosen)

    def _are_alike(self, one: int, other: int) -> bool:
        """Compare two frames where both show tissue. The rest of each thumbnail is NaN."""
        squares = (self._thumbnails[one] - self._thumbnails[other]) ** 2
        is_soon_after = abs(self.results[one].time - self.results[other].time) < SOON
        limit = 2 * NEAR_DUPLICATE if is_soon_after else NEAR_DUPLICATE
        return bool(np.nansum(squares) < limit**2 * np.isfinite(squares).sum())
